//! Runs instances again from the log: those that late events belong to, and those that a stream has forgotten.

use std::collections::BTreeSet;
use std::io;

use foldhash::{HashMap, HashSet};
use weir_schemas::{Event, Events, Finding, Time};
use weir_stream::{Output, Stream};

use crate::index::Index;
use crate::key::Key;
use crate::sequencer::HasPairs;
use crate::{EventLog, Instance, Outcome, PairingStage, Reorder, RunError, Setup, VolumeStore};

/// A whole file may be late, so instances are replayed about this many at a time.
pub(crate) const ROUND_INSTANCES: usize = 100_000;

/// Instances by their keys.
pub(crate) type Instances = HashMap<Key, Instance>;

/// Instants at which events with no case came late, each with the key of their process and activity.
pub(crate) type Instants = BTreeSet<(Time, Key)>;

/// The time of each instance's first row in the log, whether or not the filter keeps its execution.
type FirstRows = HashMap<Key, Time>;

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
    /// Resets `instances`, and gives the stream their events again. Also returns those that it set aside instead.
    ///
    /// It sets aside those that the log has lost part of, as they would give false findings and withdraw true ones.
    pub fn play(mut self, mut instances: Instances) -> Result<(Outcome, HashSet<Key>), RunError> {
        let mut set_aside = self.cut_from_the_log(&instances)?;
        instances.retain(|key, _| !set_aside.contains(key));
        let until = if self.setup.filter.judges_executions() { self.watermark } else { self.reached };
        let (mut rows, first_rows) = self.fetch(&instances, until)?;
        let lost = self.older_than_the_index(&instances, &first_rows)?;
        instances.retain(|key, _| !lost.contains(key));

        let mut replayed = Vec::from_iter(instances.values().cloned());
        replayed.sort_unstable();
        let mut out = Output::default();
        // With no reset before them, the stream would take old events for new ones.
        if !replayed.is_empty() {
            for instance in &replayed {
                self.stream.reset(instance.process.as_deref(), &instance.case)?;
            }
            PairingStage::new(self.setup.clone()).drain(&mut rows, until, |events| {
                let events = events.filter(|event| {
                    event.time() <= self.reached && (lost.is_empty() || belongs_to(&instances, event, self.stream))
                });
                if events.is_empty() { Ok(()) } else { self.stream.events(&events, &mut out).map_err(RunError::Stream) }
            })?;
            self.stream.advance(self.reached, &mut out)?;
        }
        set_aside.extend(lost);
        Ok((Outcome { findings: out.findings, replayed }, set_aside))
    }

    /// Gives the stream its isolated events of `instants` again. That can add findings, but disprove none.
    pub fn play_instants(self, instants: &Instants) -> Result<Vec<Finding>, RunError> {
        let mut rows = self.setup.reorder();
        let first_from = |time| instants.range((Time(time), Key::MIN)..).next().map(|&(time, _)| time.0);
        let blocks = self.index.blocks.since(self.log.first());
        for block in blocks.filter(|block| first_from(block.oldest).is_some_and(|time| time <= block.newest)) {
            self.log.scan(block.entries, &mut |events| {
                let is_wanted = |event: Event<'_>| instants.contains(&(event.time(), Key::of_activity(event)));
                rows.push(events.filter(|event| is_wanted(event) && is_isolated(event, self.has_pairs, self.stream)))
            })?;
        }
        let mut out = Output::default();
        PairingStage::new(self.setup.clone())
            .drain(&mut rows, self.reached, |events| self.stream.events(&events, &mut out).map_err(RunError::Stream))?;
        self.stream.advance(self.reached, &mut out)?;
        Ok(out.findings)
    }

    /// The instances that the index mentions in entries which the log no longer has.
    fn cut_from_the_log(&mut self, instances: &Instances) -> io::Result<HashSet<Key>> {
        let mentions = self.index.find(instances.keys().copied(), Time::MAX, self.volumes)?;
        let lost = mentions.into_iter().filter(|(_, block)| *block.entries.start() < self.log.first());
        Ok(lost.map(|(key, _)| key).collect())
    }

    /// The instances of which the stream remembers an event from before their first row in the log.
    fn older_than_the_index(&self, instances: &Instances, first_rows: &FirstRows) -> Result<HashSet<Key>, RunError> {
        let mut lost = HashSet::default();
        for (key, Instance { process, case }) in instances {
            let earliest = self.stream.earliest_event(process.as_deref(), case)?;
            if earliest.is_some_and(|earliest| first_rows.get(key).is_none_or(|&first| earliest < first)) {
                lost.insert(*key);
            }
        }
        Ok(lost)
    }

    /// The rows of `instances` up to `until`, and those that they may pair with.
    fn fetch(&mut self, instances: &Instances, until: Time) -> io::Result<(Reorder, FirstRows)> {
        let cases = self.cases_for_pairing(instances)?;
        let mut rows = self.setup.reorder();
        let mut first_rows = FirstRows::default();
        let mut is_wanted = |event: Event<'_>| {
            let mut is_wanted = !cases.is_empty() && cases.contains(&Key::of_case(event));
            self.stream.instances(event, &mut |process, case| {
                let key = Key::of_instance(process, case);
                if instances.contains_key(&key) {
                    let first = first_rows.entry(key).or_insert(Time::MAX);
                    *first = event.time().min(*first);
                    is_wanted = true;
                }
            });
            is_wanted
        };
        for entries in self.index.entries_with(instances.keys().chain(&cases).copied(), self.volumes)? {
            self.log.scan(entries, &mut |events: Events| {
                rows.push(events.filter(|event| event.time() <= until && is_wanted(event)))
            })?;
        }
        Ok((rows, first_rows))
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

/// Whether `event` has no case, and can be verified without the history of all such events.
pub(crate) fn is_isolated(event: Event<'_>, has_pairs: HasPairs, stream: &mut dyn Stream) -> bool {
    if event.case().is_some() || has_pairs.may_pair(event) || !stream.isolates_caseless_events() {
        return false;
    }
    let mut any = false;
    let mut all = true;
    stream.instances(event, &mut |_, name| {
        any = true;
        all &= name.is_empty();
    });
    any && all
}

fn belongs_to(instances: &Instances, event: Event<'_>, stream: &mut dyn Stream) -> bool {
    let mut found = false;
    stream.instances(event, &mut |process, case| found |= instances.contains_key(&Key::of_instance(process, case)));
    found
}
