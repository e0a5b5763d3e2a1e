//! Takes one stream through the steps of a [`Sequencer`](crate::Sequencer).

use std::io;
use std::ops::RangeInclusive;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Events, Finding, Time};
use weir_stream::{Output, Stream};

use crate::doubts;
use crate::index::Index;
use crate::key::Key;
use crate::replay::{Instances, Instants, ROUND_INSTANCES, Replay, is_isolated};
use crate::sequencer::HasPairs;
use crate::{EventLog, Setup, Step, VolumeStore};

/// The name that an instance's findings carry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instance {
    /// Its process, if any.
    pub process: Option<String>,
    /// Its case, or the value that correlates it.
    pub case: String,
}

/// What a stream has concluded.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// Findings, new or changed. A later one with the same id replaces an earlier one.
    pub findings: Vec<Finding>,
    /// Instances that were replayed. Any earlier finding of theirs that is not in `findings` has been disproved.
    pub replayed: Vec<Instance>,
}

/// Why a [`Runner`] stopped. It must be restored from saved state, with its stream.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The stream failed.
    #[error("{0}")]
    Stream(#[from] weir_stream::Error),
    /// The log, spilled events or findings could not be read or written.
    #[error(transparent)]
    Storage(#[from] io::Error),
}

/// What has become of the events so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Events that the watermark has passed in good time.
    pub verified: u64,
    /// Events that wait for it.
    pub buffered: u64,
    /// Events that came at or before the watermark.
    pub late: u64,
    /// Replays of an instance.
    pub replayed: u64,
    /// Replays that were not made, because history no longer holds all of the instance.
    pub set_aside: u64,
}

/// What a [`Runner`] keeps across a restart.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RunnerState {
    /// The last watermark.
    pub watermark: Option<Time>,
    /// What has become of the events so far.
    pub counts: Counts,
    /// The number of starts that were given up for want of an end.
    pub expired_starts: u64,
    pub(crate) index: Index,
    pub(crate) has_pairs: HasPairs,
}

impl RunnerState {
    /// The volumes that the [`VolumeStore`] must keep for this state.
    pub fn volumes(&self) -> Vec<u64> {
        self.index.volumes()
    }

    /// Those of `instances` that a log which begins at `first` no longer has all of.
    pub fn cut_from_the_log(
        &self,
        mut instances: Vec<Instance>,
        first: u64,
        volumes: &mut dyn VolumeStore,
    ) -> io::Result<Vec<Instance>> {
        let key = |instance: &Instance| Key::of_instance(instance.process.as_deref(), &instance.case);
        let whole = self.index.whole(instances.iter().map(key), first, volumes)?;
        instances.retain(|instance| !whole.contains(&key(instance)));
        Ok(instances)
    }
}

type OnOutcome<'a> = dyn FnMut(Outcome) -> io::Result<()> + 'a;

/// Gives a stream its events, and replays the instances whose past has changed.
///
/// A replay is [`Stream::reset`] for some instances, then [`Stream::events`] with their history, then
/// [`Stream::advance`] with an unchanged watermark. What the stream finds meanwhile must be all that holds of those
/// instances, and it must leave other instances alone.
pub struct Runner {
    state: RunnerState,
    setup: Setup,
    volumes: Box<dyn VolumeStore>,
    /// Where the watermark is moving to, and how far the stream has come on the way.
    target: Time,
    reached: Time,
    /// Instances to replay: for revised rows, and because the stream has forgotten them.
    revised: Instances,
    forgotten: Instances,
    /// Likewise for events with no case.
    revised_instants: Instants,
    /// The instances that could not be replayed in this move.
    set_aside: HashSet<Key>,
    /// The log has dropped what came before this time.
    horizon: Time,
}

impl Runner {
    /// Goes on from `state`.
    pub fn new(
        mut state: RunnerState,
        setup: Setup,
        volumes: Box<dyn VolumeStore>,
        stream: &mut dyn Stream,
        log: &mut dyn EventLog,
    ) -> io::Result<Self> {
        let reached = state.watermark.unwrap_or(Time::MIN);
        // A stream that was reloaded may give other names to the instances of the events that it has yet to see.
        if stream.correlates() {
            for block in Vec::from_iter(state.index.blocks.since(0).filter(|block| Time(block.newest) > reached)) {
                log.scan(block.entries.clone(), &mut |events| {
                    state.index.mention(&block, &mentions(&events, stream));
                    Ok(())
                })?;
            }
        }
        Ok(Self {
            state,
            setup,
            volumes,
            target: reached,
            reached,
            revised: Instances::default(),
            forgotten: Instances::default(),
            revised_instants: Instants::new(),
            set_aside: HashSet::default(),
            horizon: Time::MIN,
        })
    }

    /// Notes that the log has dropped what came before `horizon`. A late event from then is given by itself.
    pub fn set_horizon(&mut self, horizon: Time) {
        self.horizon = horizon;
    }

    /// What to save between two moves of the watermark, along with the stream's own state.
    pub fn state(&self) -> &RunnerState {
        &self.state
    }

    /// The entries that may hold events of an instance or a case.
    pub fn entries_of(&mut self, instance: &Instance) -> io::Result<Vec<RangeInclusive<u64>>> {
        let key = Key::of_instance(instance.process.as_deref(), &instance.case);
        self.state.index.entries_with([key].into_iter(), &mut *self.volumes)
    }

    /// Indexes the entry at `position`, in a log that begins at `first`. The stream sees its events in a later step.
    pub fn accept(&mut self, position: u64, first: u64, events: &Events, stream: &mut dyn Stream) -> io::Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let state = &mut self.state;
        // An instance is lost with the first entry of any block that mentions it, so bulky entries make small blocks.
        state.index.blocks.close_if_before(position.saturating_sub(self.setup.history / 16));
        state.index.add(position, events.times(), &mentions(events, stream), &mut *self.volumes)?;
        // The index reaches through the log and as far back again.
        let kept = position.saturating_sub(first);
        state.index.forget_before(position.saturating_sub(2 * kept));
        state.has_pairs.observe(events);

        let late = events.times().iter().filter(|&&time| Some(Time(time)) <= state.watermark).count();
        state.counts.late += late as u64;
        state.counts.buffered += (events.len() - late) as u64;
        Ok(())
    }

    /// Takes the next step.
    pub fn take(
        &mut self,
        step: &Step,
        stream: &mut dyn Stream,
        log: &mut dyn EventLog,
        report: &mut OnOutcome<'_>,
    ) -> Result<(), RunError> {
        let mut run = Run { runner: self, stream, log, report };
        match step {
            Step::Begin(watermark) => run.runner.target = *watermark,
            Step::Revised(events) => run.revise(events)?,
            Step::Late(events) => run.give_unreplayed(events)?,
            Step::Events(events) => run.give(events)?,
            &Step::End { passed, expired_starts } => {
                run.end()?;
                let state = &mut self.state;
                state.watermark = Some(self.target);
                state.counts.verified += passed;
                state.counts.buffered = state.counts.buffered.saturating_sub(passed);
                state.expired_starts = expired_starts;
            }
        }
        Ok(())
    }

    /// Those of `cases` that a log which begins at `first` has all of, and the entries that mention them.
    pub(crate) fn whole_cases(
        &mut self,
        cases: impl Iterator<Item = Key>,
        first: u64,
    ) -> io::Result<(HashSet<Key>, Vec<RangeInclusive<u64>>)> {
        let index = &self.state.index;
        let whole = index.whole(cases, first, &mut *self.volumes)?;
        let entries = index.entries_with(whole.iter().copied(), &mut *self.volumes)?;
        Ok((whole, entries))
    }
}

/// A runner with what it needs for one step.
struct Run<'a, 'r> {
    runner: &'a mut Runner,
    stream: &'a mut dyn Stream,
    log: &'a mut dyn EventLog,
    report: &'a mut OnOutcome<'r>,
}

impl Run<'_, '_> {
    fn revise(&mut self, events: &Events) -> Result<(), RunError> {
        for event in events.iter() {
            if event.time() < self.runner.horizon {
                self.set_aside_open_instances(event)?;
                continue;
            }
            if is_isolated(event, self.runner.state.has_pairs, self.stream) {
                self.runner.revised_instants.insert((event.time(), Key::of_activity(event)));
                continue;
            }
            self.stream.instances(event, &mut |process, case| {
                let instance = || Instance { process: process.map(String::from), case: case.into() };
                self.runner.revised.entry(Key::of_instance(process, case)).or_insert_with(instance);
            });
        }
        let waiting = self.runner.revised.len() + self.runner.revised_instants.len();
        if waiting >= ROUND_INSTANCES { self.replay_revised() } else { Ok(()) }
    }

    /// An event from before history matters only to the instances that were open then and still are. To any other it
    /// would be a part without the rest.
    fn set_aside_open_instances(&mut self, event: Event<'_>) -> Result<(), RunError> {
        let mut instances = Vec::new();
        self.stream.instances(event, &mut |process, case| instances.push((process.map(String::from), case.to_owned())));
        for (process, case) in &instances {
            let began = self.stream.earliest_event(process.as_deref(), case)?;
            let was_open = began.is_some_and(|began| began <= event.time());
            if was_open && self.runner.set_aside.insert(Key::of_instance(process.as_deref(), case)) {
                self.runner.state.counts.set_aside += 1;
            }
        }
        Ok(())
    }

    /// Out of order is better than never, which would have the step reported as missing.
    fn give_unreplayed(&mut self, late: &Events) -> Result<(), RunError> {
        self.replay_revised()?;
        if self.runner.set_aside.is_empty() {
            return Ok(());
        }
        let unreplayed = late.filter(|event| {
            let mut any = false;
            let mut all = true;
            self.stream.instances(event, &mut |process, case| {
                any = true;
                all &= self.runner.set_aside.contains(&Key::of_instance(process, case));
            });
            any && all
        });
        if !unreplayed.is_empty() {
            self.call(|stream, out| stream.events(&unreplayed, out))?;
            self.advance(self.runner.reached)?;
            self.replay_forgotten()?;
        }
        Ok(())
    }

    fn give(&mut self, events: &Events) -> Result<(), RunError> {
        self.replay_revised()?;
        self.call(|stream, out| stream.events(events, out))?;
        // Lets the stream retire instances in the course of a long backfill.
        self.advance(events.get(events.len() - 1).time())?;
        if self.runner.forgotten.len() >= ROUND_INSTANCES { self.replay_forgotten() } else { Ok(()) }
    }

    fn end(&mut self) -> Result<(), RunError> {
        self.replay_revised()?;
        self.runner.set_aside.clear();
        if Some(self.runner.target) > self.runner.state.watermark {
            self.advance(self.runner.target)?;
        }
        self.replay_forgotten()
    }

    fn advance(&mut self, time: Time) -> Result<(), RunError> {
        self.runner.reached = time;
        self.call(|stream, out| stream.advance(time, out))
    }

    /// Makes a call into the stream, and reports the findings that can be trusted.
    fn call(
        &mut self,
        call: impl FnOnce(&mut dyn Stream, &mut Output) -> weir_stream::Result<()>,
    ) -> Result<(), RunError> {
        let mut out = Output::default();
        call(self.stream, &mut out)?;
        let Runner { state, volumes, forgotten, .. } = self.runner;
        forgotten.extend(doubts::well_founded(out.doubts, &state.index, self.log.first(), &mut **volumes)?);
        let mut findings = out.findings;
        if !forgotten.is_empty() {
            findings.retain(|found| !forgotten.contains_key(&Key::of_instance(found.process.as_deref(), &found.case)));
        }
        Ok((self.report)(Outcome { findings, replayed: Vec::new() })?)
    }

    fn replay_revised(&mut self) -> Result<(), RunError> {
        let instants = std::mem::take(&mut self.runner.revised_instants);
        if !instants.is_empty() {
            let findings = self.new_replay().play_instants(&instants)?;
            (self.report)(Outcome { findings, replayed: Vec::new() })?;
        }
        let instances = std::mem::take(&mut self.runner.revised);
        self.replay(instances)
    }

    fn replay_forgotten(&mut self) -> Result<(), RunError> {
        let instances = std::mem::take(&mut self.runner.forgotten);
        self.replay(instances)
    }

    fn replay(&mut self, instances: Instances) -> Result<(), RunError> {
        if instances.is_empty() {
            return Ok(());
        }
        let (outcome, set_aside) = self.new_replay().play(instances)?;
        let runner = &mut *self.runner;
        runner.state.counts.set_aside += set_aside.len() as u64;
        runner.state.counts.replayed += outcome.replayed.len() as u64;
        runner.set_aside.extend(set_aside);
        Ok((self.report)(outcome)?)
    }

    fn new_replay(&mut self) -> Replay<'_> {
        let runner = &mut *self.runner;
        Replay {
            setup: &runner.setup,
            index: &runner.state.index,
            has_pairs: runner.state.has_pairs,
            volumes: &mut *runner.volumes,
            stream: self.stream,
            log: self.log,
            reached: runner.reached,
            watermark: runner.target,
        }
    }
}

/// The keys of the events' cases, and of any other instances that they bear on.
fn mentions(events: &Events, stream: &mut dyn Stream) -> Vec<Key> {
    let mut keys = Vec::from_iter(events.iter().map(Key::of_case));
    if stream.correlates() {
        for event in events.iter() {
            stream.instances(event, &mut |process, name| keys.push(Key::of_instance(process, name)));
        }
    }
    keys
}
