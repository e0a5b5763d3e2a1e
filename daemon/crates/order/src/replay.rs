//! Runs instances again from history: those that late events belong to, and those that a stream has forgotten.

use std::io;
use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};
use weir_schemas::{Event, Events, Lifecycle, Time};

use crate::key::Key;
use crate::{History, Instance, Outcome, Pairer, Reorder, RunError, RunnerState, Shelf, Spill, Stream};

/// A whole file may be late, so instances are replayed about this many at a time.
pub(crate) const ROUND_INSTANCES: usize = 100_000;

/// Replays up to `watermark`, which the stream has reached.
pub(crate) struct Replay<'a, S: Spill> {
    pub state: &'a mut RunnerState,
    pub watermark: Time,
    pub stream: &'a mut dyn Stream,
    pub history: &'a mut dyn History,
    pub shelf: &'a mut dyn Shelf,
    pub reorder: Reorder<S>,
    pub max_duration: Option<i64>,
}

/// What one round has to read from history.
#[derive(Default)]
struct Round {
    instances: HashMap<Key, Instance>,
    /// Cases that are read whole for the sake of pairing. Only a stream that correlates has any beyond `instances`.
    cases: HashSet<Key>,
    /// The pairings that late events have upset.
    upset: HashSet<Key>,
    /// The instances that turned out not to be whole in history.
    set_aside: HashSet<Key>,
}

impl<S: Spill> Replay<'_, S> {
    /// Replays for the late events in the entries `from` on, and returns those that no replay could take, sorted.
    pub fn late(
        mut self,
        from: u64,
        report: &mut dyn FnMut(Outcome) -> io::Result<()>,
    ) -> Result<Reorder<S>, RunError> {
        let late = self.state.index.blocks_from(from).filter(|block| block.oldest <= self.watermark.0);
        let late: Vec<_> = late.map(|block| block.entries).collect();
        let (mut round, mut set_aside) = (Round::default(), HashSet::default());
        for (entries, count) in late.iter().zip(1..) {
            self.note_late(entries.clone(), &mut round)?;
            if round.instances.len() >= ROUND_INSTANCES || count == late.len() {
                report(self.play(&mut round)?)?;
                set_aside.extend(std::mem::take(&mut round).set_aside);
            }
        }
        for entries in late.into_iter().filter(|_| !set_aside.is_empty()) {
            self.fetch_unreplayed(entries, &set_aside)?;
        }
        Ok(self.reorder)
    }

    /// Replays `instances`.
    pub fn these(mut self, instances: HashMap<Key, Instance>) -> Result<Outcome, RunError> {
        self.play(&mut Round { instances, ..Round::default() })
    }

    fn note_late(&mut self, entries: RangeInclusive<u64>, round: &mut Round) -> io::Result<()> {
        let correlates = self.stream.correlates();
        self.history.scan(entries, &mut |events| {
            for event in events.iter().filter(|event| event.time() <= self.watermark) {
                round.add_instances(event, self.stream);
                if correlates && may_pair(self.state, event) {
                    round.cases.insert(Key::of_case(event));
                    round.upset.insert(Key::of_pairing(event));
                }
            }
            Ok(())
        })
    }

    fn play(&mut self, round: &mut Round) -> Result<Outcome, RunError> {
        self.follow_upset_pairings(round)?;
        self.set_aside_incomplete(round)?;
        self.add_cases_for_pairing(round)?;
        self.fetch(round)?;

        let mut replayed: Vec<Instance> = std::mem::take(&mut round.instances).into_values().collect();
        replayed.sort_unstable();
        for instance in &replayed {
            self.stream.reset(instance.process.as_deref(), &instance.case)?;
        }
        let (mut pairer, mut findings) = (Pairer::default(), Vec::new());
        while let Some(events) = self.reorder.pop(self.watermark)? {
            self.state.pairer.forget(&events);
            let events = pairer.pair(&events, self.max_duration);
            // With no reset before them, the stream would take old events for new ones.
            if !replayed.is_empty() {
                findings.extend(self.stream.events(&events)?.findings);
            }
        }
        self.state.pairer.adopt(pairer);
        findings.extend(self.stream.advance(self.watermark)?.findings);
        self.state.counts.replayed += replayed.len() as u64;
        Ok(Outcome { findings, replayed })
    }

    /// A late start or end changes the `start` of other ends, which may belong to other instances.
    fn follow_upset_pairings(&mut self, round: &mut Round) -> io::Result<()> {
        for entries in self.entries_with(round.cases.iter())? {
            self.history.scan(entries, &mut |events| {
                for event in events.iter().filter(|event| event.time() <= self.watermark) {
                    if round.upset.contains(&Key::of_pairing(event)) {
                        round.add_instances(event, self.stream);
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Half of an instance would give false findings and withdraw true ones, so it is not replayed.
    fn set_aside_incomplete(&mut self, round: &mut Round) -> io::Result<()> {
        let mentions = self.state.index.find(round.instances.keys().copied(), Time::MAX, self.shelf)?;
        for of_one in mentions.chunk_by(|a, b| a.0 == b.0) {
            let (key, mut blocks) = (of_one[0].0, of_one.iter().map(|(_, block)| block));
            let Instance { process, case } = &round.instances[&key];
            let earliest = self.stream.earliest_event(process.as_deref(), case);
            let predates_index = earliest.is_some_and(|time| blocks.clone().all(|block| time.0 < block.oldest));
            if predates_index || blocks.any(|block| *block.entries.start() < self.history.first()) {
                round.instances.remove(&key);
                round.set_aside.insert(key);
                self.state.counts.set_aside += 1;
            }
        }
        Ok(())
    }

    /// The start of an instance's event may be in another instance, but is always in the same case.
    fn add_cases_for_pairing(&mut self, round: &mut Round) -> io::Result<()> {
        if !self.stream.correlates() || self.state.has_starts == [false; 2] {
            return Ok(());
        }
        for entries in self.entries_with(round.instances.keys())? {
            self.history.scan(entries, &mut |events| {
                for event in events.iter().filter(|&event| may_pair(self.state, event)) {
                    if round.is_replayed(event, self.stream) {
                        round.cases.insert(Key::of_case(event));
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn fetch(&mut self, round: &Round) -> io::Result<()> {
        for entries in self.entries_with(round.instances.keys().chain(&round.cases))? {
            self.history.scan(entries, &mut |events: Events| {
                self.reorder.push(events.filter(|event| {
                    let for_pairing = !round.cases.is_empty() && round.cases.contains(&Key::of_case(event));
                    event.time() <= self.watermark && (for_pairing || round.is_replayed(event, self.stream))
                }))
            })?;
        }
        Ok(())
    }

    /// A start is left out: its end may have been given already, and would then leave it open for ever.
    fn fetch_unreplayed(&mut self, entries: RangeInclusive<u64>, set_aside: &HashSet<Key>) -> io::Result<()> {
        self.history.scan(entries, &mut |events| {
            self.reorder.push(events.filter(|event| {
                let (mut any, mut all) = (false, true);
                instances(self.stream, event, &mut |process, case| {
                    (any, all) = (true, all && set_aside.contains(&Key::of_instance(process, case)));
                });
                any && all && event.time() <= self.watermark && event.lifecycle() != Lifecycle::Start
            }))
        })
    }

    fn entries_with<'k>(&mut self, keys: impl Iterator<Item = &'k Key>) -> io::Result<Vec<RangeInclusive<u64>>> {
        self.state.index.entries_with(keys.copied(), self.shelf)
    }
}

impl Round {
    fn add_instances(&mut self, event: Event<'_>, stream: &mut dyn Stream) {
        instances(stream, event, &mut |process, case| {
            let key = Key::of_instance(process, case);
            let instance = || Instance { process: process.map(String::from), case: case.into() };
            self.instances.entry(key).or_insert_with(instance);
        });
    }

    fn is_replayed(&self, event: Event<'_>, stream: &mut dyn Stream) -> bool {
        let mut found = false;
        instances(stream, event, &mut |process, case| {
            found |= self.instances.contains_key(&Key::of_instance(process, case));
        });
        found
    }
}

fn instances(stream: &mut dyn Stream, event: Event<'_>, each: &mut dyn FnMut(Option<&str>, &str)) {
    if stream.correlates() {
        stream.instances(event, each);
    } else {
        each(event.process(), event.case().unwrap_or_default());
    }
}

fn may_pair(state: &RunnerState, event: Event<'_>) -> bool {
    let is_half = matches!(event.lifecycle(), Lifecycle::Start | Lifecycle::End) && event.start().is_none();
    is_half && state.has_starts[usize::from(event.case().is_some())]
}
