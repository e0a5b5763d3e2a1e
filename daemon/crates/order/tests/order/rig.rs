//! A runner with everything around it in memory.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use weir_order::{EventLog, Outcome, RunError, Runner, RunnerState, Sequencer, Setup, Snapshot, VolumeStore};
use weir_schemas::{Doubt, Event, Events, Finding, FindingKind, FindingStatus, Severity, Time};
use weir_stream::{Output, Result, State, Stream};

use crate::model::{Row, to_row};

/// Reports each event with its place in its instance, so any slip in order, pairing or replay shows in the findings.
#[derive(Clone, Default)]
pub struct Witness {
    pub by_tag: bool,
    /// How many instances it remembers, if not all.
    pub memory: Option<usize>,
    seen: BTreeMap<String, Seen>,
    forgotten: Option<Time>,
    /// Those that it will give with its next findings.
    pub doubts: Vec<Doubt>,
    replaying: BTreeSet<String>,
}

#[derive(Clone)]
struct Seen {
    events: usize,
    oldest: Time,
    newest: Time,
    doubt: Option<Doubt>,
}

impl Witness {
    pub fn new(by_tag: bool) -> Self {
        Self { by_tag, ..Self::default() }
    }

    fn name(&self, row: &Row) -> String {
        if self.by_tag { row.tag.clone() } else { row.case.clone().unwrap_or_default() }
    }

    pub fn witness(&mut self, row: &Row) -> Option<Finding> {
        let case = self.name(row);
        if !self.replaying.is_empty() && !self.replaying.contains(&case) {
            return None;
        }
        let since = Time(row.time);
        let forgotten = self.forgotten.filter(|_| self.replaying.is_empty());
        let doubt = forgotten.map(|forgotten| Doubt { process: None, case: case.clone(), since, forgotten });
        let seen = self.seen.entry(case.clone()).or_insert(Seen { events: 0, oldest: since, newest: since, doubt });
        seen.events += 1;
        seen.newest = since;
        self.doubts.extend(seen.doubt.clone());
        let place = seen.events;
        Some(Finding {
            id: format!("{case} {place} {} {:?}", row.id, row.start),
            time: Time(row.time),
            rule: String::new(),
            case,
            step: String::new(),
            kind: FindingKind::Check,
            severity: Severity::Info,
            status: FindingStatus::Open,
            message: String::new(),
            process: None,
        })
    }
}

impl Stream for Witness {
    fn events(&mut self, events: &Events, out: &mut Output) -> Result<()> {
        out.findings.extend(events.iter().filter_map(|event| self.witness(&to_row(event))));
        out.doubts.append(&mut self.doubts);
        Ok(())
    }

    fn advance(&mut self, _: Time, _: &mut Output) -> Result<()> {
        self.replaying.clear();
        while self.memory.is_some_and(|memory| self.seen.len() > memory) {
            self.forgotten = self.forgotten.max(self.seen.pop_first().map(|(_, seen)| seen.newest));
        }
        Ok(())
    }

    fn reset(&mut self, _: Option<&str>, case: &str) -> Result<()> {
        self.seen.remove(case);
        self.replaying.insert(case.into());
        Ok(())
    }

    fn save(&self) -> Result<State> {
        Err("a runner saves no stream".into())
    }

    fn restore(&mut self, _: &State) -> Result<()> {
        Err("a runner restores no stream".into())
    }

    fn earliest_event(&self, _: Option<&str>, case: &str) -> Result<Option<Time>> {
        Ok(self.seen.get(case).map(|seen| seen.oldest))
    }

    fn correlates(&self) -> bool {
        self.by_tag
    }

    fn instances(&mut self, event: Event<'_>, each: &mut dyn FnMut(Option<&str>, &str)) {
        each(None, &self.name(&to_row(event)));
    }
}

/// Positions are this far apart, and as in a file there is nothing to read between them.
const ENTRY: u64 = 2;

#[derive(Default)]
pub struct Log {
    entries: Vec<Events>,
    /// How many entries have been dropped.
    pub first: u64,
    pub rows_read: usize,
}

impl EventLog for Log {
    fn first(&self) -> u64 {
        self.first * ENTRY
    }

    fn scan(&mut self, at: RangeInclusive<u64>, each: &mut dyn FnMut(Events) -> io::Result<()>) -> io::Result<()> {
        assert_eq!(at.start() % ENTRY, 0, "a scan began inside an entry");
        for events in (self.first.max(at.start() / ENTRY)..=at.end() / ENTRY).map(|at| &self.entries[at as usize]) {
            self.rows_read += events.len();
            each(events.clone())?;
        }
        Ok(())
    }
}

/// Clones share their volumes.
#[derive(Clone, Default)]
struct Volumes(Rc<RefCell<Vec<Vec<u64>>>>);

impl VolumeStore for Volumes {
    fn store(&mut self, volume: &[u64]) -> io::Result<u64> {
        self.0.borrow_mut().push(volume.into());
        Ok(self.0.borrow().len() as u64 - 1)
    }

    fn load(&mut self, name: u64, part: Range<usize>) -> io::Result<Vec<u64>> {
        Ok(self.0.borrow()[name as usize][part].into())
    }
}

/// A sequencer and a runner with their log, their stream and the findings that stand, by id.
pub struct Rig {
    pub sequencer: Sequencer,
    pub runner: Runner,
    pub log: Log,
    pub stream: Witness,
    setup: Setup,
    volumes: Volumes,
    pub standing: BTreeMap<String, String>,
    /// The ids of the findings that stood at some time.
    pub raised: BTreeSet<String>,
}

impl Rig {
    pub fn new(mut stream: Witness, setup: Setup) -> Self {
        let mut log = Log::default();
        let volumes = Volumes::default();
        let runner =
            Runner::new(RunnerState::default(), setup.clone(), Box::new(volumes.clone()), &mut stream, &mut log);
        Self {
            sequencer: Sequencer::restore(&Snapshot::first(0).expect("no I/O"), setup.clone()).expect("no I/O"),
            runner: runner.expect("no I/O"),
            log,
            stream,
            setup,
            volumes,
            standing: BTreeMap::new(),
            raised: BTreeSet::new(),
        }
    }

    pub fn accept(&mut self, events: Events) {
        let position = self.log.entries.len() as u64 * ENTRY;
        self.log.entries.push(events.clone());
        self.sequencer.accept(position, &events, &mut self.log).expect("no I/O");
        self.runner.accept(position, self.log.first(), &events, &mut self.stream).expect("no I/O");
    }

    pub fn advance(&mut self, watermark: i64) {
        self.try_advance(watermark).expect("no I/O");
    }

    fn try_advance(&mut self, watermark: i64) -> Result<(), RunError> {
        let mut report = |outcome: Outcome| {
            self.raised.extend(outcome.findings.iter().map(|finding| finding.id.clone()));
            if !outcome.replayed.is_empty() {
                self.standing.retain(|_, case| outcome.replayed.iter().all(|instance| instance.case != *case));
            }
            self.standing.extend(outcome.findings.into_iter().map(|finding| (finding.id, finding.case)));
            Ok(())
        };
        let mut next = Some(self.sequencer.begin(Time(watermark), &mut self.runner, &mut self.log)?);
        while let Some(step) = next {
            self.runner.take(&step, &mut self.stream, &mut self.log, &mut report)?;
            next = self.sequencer.next(&mut self.log)?;
        }
        Ok(())
    }

    pub fn restore(&mut self) {
        let saved = postcard::to_stdvec(self.runner.state()).expect("state can be saved");
        let state = postcard::from_bytes(&saved).expect("and read");
        let volumes = Box::new(self.volumes.clone());
        self.runner = Runner::new(state, self.setup.clone(), volumes, &mut self.stream, &mut self.log).expect("no I/O");
        let snapshot = self.sequencer.snapshot().expect("state can be saved");
        self.sequencer = Sequencer::restore(&snapshot, self.setup.clone()).expect("and read");
    }
}
