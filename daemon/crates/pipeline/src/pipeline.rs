//! The pipeline for a finished log.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use weir_order::{Filter as _, PairingStage, Reorder, Setup};
use weir_pairing::needs_pairing;
use weir_schemas::{Events, Finding, Time};
use weir_spill::TempFiles;
use weir_stream::{Output, Stream};

use crate::{Error, Filter, Input, Reading};

/// Answers for a finished log, in bounded memory. Each method also fills in a [`Reading`].
#[derive(Clone)]
pub struct Pipeline {
    pub(crate) filter: Filter,
    pub(crate) setup: Setup,
}

impl Pipeline {
    /// A pipeline that spills what does not fit in memory to nameless files in `scratch`.
    pub fn new(filter: Filter, scratch: PathBuf) -> Self {
        Self { setup: Setup::new(Arc::new(filter.clone()), Arc::new(TempFiles::new(scratch))), filter }
    }

    /// Its filter.
    pub fn filter(&self) -> &Filter {
        &self.filter
    }

    /// What orders the events of a log that grows, and can be relied on to keep its last `history` bytes.
    pub fn setup(&self, history: u64) -> Setup {
        Setup { history, ..self.setup.clone() }
    }

    /// Runs `stream` until `until`, by default the last event. Gives the last word on each finding, in order of time.
    pub fn findings(
        &self,
        input: impl Input,
        stream: &mut dyn Stream,
        until: Option<Time>,
        reading: &mut Reading,
    ) -> Result<Vec<Finding>, Error> {
        let mut out = Output::default();
        self.events(input, until.unwrap_or(Time::MAX), reading, |events| stream.events(events, &mut out))?;
        if let Some(end) = until.or(reading.last) {
            stream.advance(end, &mut out)?;
        }
        Ok(last_words(out.findings))
    }

    /// Gives `each` the events up to and including `until` as a stream gets them: sorted, paired and filtered.
    pub fn events(
        &self,
        input: impl Input,
        until: Time,
        reading: &mut Reading,
        mut each: impl FnMut(&Events) -> weir_stream::Result<()>,
    ) -> Result<(), Error> {
        let mut sorted = self.setup.reorder();
        self.read(input, reading, |events| Ok(sorted.push(events)?))?;
        self.drain(sorted, until, reading, |events| Ok(each(&events)?))
    }

    /// Gives `each` the events that pass, unpaired and in input order.
    ///
    /// If the filter needs whole executions, starts and ends come last and in order of time.
    pub fn rows(
        &self,
        input: impl Input,
        reading: &mut Reading,
        mut each: impl FnMut(&Events) -> weir_stream::Result<()>,
    ) -> Result<(), Error> {
        let mut unjudged = self.setup.reorder();
        let mut given = 0;
        self.read(input, reading, |mut events| {
            if self.filter.judges_executions() {
                unjudged.push(events.filter(needs_pairing))?;
                events = events.filter(|event| !needs_pairing(event));
            }
            given += events.len() as u64;
            Ok(each(&events)?)
        })?;
        reading.events += given;
        self.drain(unjudged, Time::MAX, reading, |events| Ok(each(&events.with_starts(vec![None; events.len()]))?))
    }

    /// Sorts, pairs and filters a few `rows` that have been through [`Filter::before_pairing`].
    pub fn pair(&self, rows: impl IntoIterator<Item = Events>) -> io::Result<Vec<Events>> {
        let mut sorted = self.setup.reorder();
        rows.into_iter().try_for_each(|rows| sorted.push(rows))?;
        let mut paired = Vec::new();
        PairingStage::new(self.setup.clone()).drain(&mut sorted, Time::MAX, |events| {
            paired.push(events);
            io::Result::Ok(())
        })?;
        Ok(paired)
    }

    /// Gives `each` the events that pass as far as can be told before pairing.
    fn read(
        &self,
        input: impl Input,
        reading: &mut Reading,
        mut each: impl FnMut(Events) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut filtered = 0;
        let read = reading.read(input, self.setup.reorder(), |events| {
            let kept = self.filter.before_pairing(&events);
            filtered += (events.len() - kept.len()) as u64;
            each(kept)
        });
        reading.skipped += filtered;
        read
    }

    fn drain(
        &self,
        mut sorted: Reorder,
        until: Time,
        reading: &mut Reading,
        mut each: impl FnMut(Events) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut stage = PairingStage::new(self.setup.clone());
        stage.drain(&mut sorted, until, |events| {
            reading.events += events.len() as u64;
            each(events)
        })?;
        reading.duplicates += stage.dropped().repeats;
        reading.skipped += stage.dropped().filtered;
        reading.expired_starts = stage.expired_starts();
        Ok(())
    }
}

/// The last word on each of the findings that a stream has reported, in order of time.
pub fn last_words(reported: Vec<Finding>) -> Vec<Finding> {
    let by_id: HashMap<_, _> = reported.into_iter().map(|finding| (finding.id.clone(), finding)).collect();
    let mut findings = Vec::from_iter(by_id.into_values());
    findings.sort_unstable_by(|a, b| (a.time, &a.rule, &a.case, &a.id).cmp(&(b.time, &b.rule, &b.case, &b.id)));
    findings
}
