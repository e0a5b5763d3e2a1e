//! Runs instances again from the log: those that late events belong to, and those that a stream has forgotten.

use std::io;

use foldhash::{HashMap, HashSet};
use weir_schemas::{Event, Events, Time};
use weir_stream::{Output, Stream};

use crate::index::Index;
use crate::key::Key;
use crate::sequencer::HasPairs;
use crate::{EventLog, Instance, Outcome, PairingStage, Reorder, RunError, Setup, VolumeStore};

/// A whole file may be late, so instances are replayed about this many at a time.
pub(crate) const ROUND_INSTANCES: usize = 100_000;

/// Instances by their keys.
pub(crate) type Instances = HashMap<Key, Instance>;

/// One round of replays.
pub(crate) struct Replay<'a> {
    pub setup: &'a Setup,
    pub index: &'a Index,
    pub has_pairs: HasPairs,
    pub volumes: &'a mut dyn VolumeStore,
    pub stream: &'a mut dyn Stream,
    pub log: &'a mut dyn EventLog,
    /// How far the stream has come.
    pub reached: Time,
    /// How far it is going. Ends up to there decide whether the filter keeps their starts.
    pub watermark: Time,
}

impl Replay<'_> {
    /// Takes out of `instances` those that the log has lost part of, and returns them.
    ///
    /// Part of an instance would give false findings and withdraw true ones.
    pub fn set_aside(&mut self, instances: &mut Instances) -> io::Result<Vec<Key>> {
        let mut incomplete = Vec::new();
        let mentions = self.index.find(instances.keys().copied(), Time::MAX, self.volumes)?;
        for of_one in mentions.chunk_by(|a, b| a.0 == b.0) {
            let key = of_one[0].0;
            let mut blocks = of_one.iter().map(|(_, block)| block);
            let Instance { process, case } = &instances[&key];
            let earliest = self.stream.earliest_event(process.as_deref(), case);
            let predates_index = earliest.is_some_and(|time| blocks.clone().all(|block| time.0 < block.oldest));
            if predates_index || blocks.any(|block| *block.entries.start() < self.log.first()) {
                instances.remove(&key);
                incomplete.push(key);
            }
        }
        Ok(incomplete)
    }

    /// Resets `instances`, and gives the stream their events again.
    pub fn play(mut self, instances: Instances) -> Result<Outcome, RunError> {
        let until = if self.setup.filter.judges_executions() { self.watermark } else { self.reached };
        let mut rows = self.fetch(&instances, until)?;
        let mut replayed = Vec::from_iter(instances.into_values());
        replayed.sort_unstable();
        for instance in &replayed {
            self.stream.reset(instance.process.as_deref(), &instance.case)?;
        }
        let mut out = Output::default();
        PairingStage::new(self.setup.clone()).drain(&mut rows, until, |events| {
            let events = events.filter(|event| event.time() <= self.reached);
            if events.is_empty() { Ok(()) } else { self.stream.events(&events, &mut out).map_err(RunError::Stream) }
        })?;
        self.stream.advance(self.reached, &mut out)?;
        Ok(Outcome { findings: out.findings, replayed })
    }

    /// The rows of `instances` up to `until`, and those that they may pair with.
    fn fetch(&mut self, instances: &Instances, until: Time) -> io::Result<Reorder> {
        let cases = self.cases_for_pairing(instances)?;
        let mut rows = self.setup.reorder();
        for entries in self.index.entries_with(instances.keys().chain(&cases).copied(), self.volumes)? {
            self.log.scan(entries, &mut |events: Events| {
                rows.push(events.filter(|event| {
                    let for_pairing = !cases.is_empty() && cases.contains(&Key::of_case(event));
                    event.time() <= until && (for_pairing || belongs_to(instances, event, self.stream))
                }))
            })?;
        }
        Ok(rows)
    }

    /// The start of an instance's event may be in another instance, but is always in the same case.
    fn cases_for_pairing(&mut self, instances: &Instances) -> io::Result<HashSet<Key>> {
        let mut cases = HashSet::default();
        if self.stream.correlates() && self.has_pairs.any() {
            for entries in self.index.entries_with(instances.keys().copied(), self.volumes)? {
                self.log.scan(entries, &mut |events| {
                    let paired = events.iter().filter(|&event| self.has_pairs.may_pair(event));
                    cases.extend(paired.filter(|&event| belongs_to(instances, event, self.stream)).map(Key::of_case));
                    Ok(())
                })?;
            }
        }
        Ok(cases)
    }
}

fn belongs_to(instances: &Instances, event: Event<'_>, stream: &mut dyn Stream) -> bool {
    let mut found = false;
    stream.instances(event, &mut |process, case| found |= instances.contains_key(&Key::of_instance(process, case)));
    found
}
