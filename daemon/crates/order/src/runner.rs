//! Drives one stream over a log of events and watermarks.

use std::io;
use std::ops::RangeInclusive;

use weir_schemas::{Events, Finding, Lifecycle, Time};

use crate::doubts::Forgotten;
use crate::key::Key;
use crate::replay::{ROUND_INSTANCES, Replay};
use crate::waiting::Waiting;
use crate::{Found, Reorder, RunnerState, Shelf, Spill, Stream, StreamError};

/// The entries that a [`Runner`] was given, to read again.
pub trait History {
    /// The position of the oldest entry that is still kept.
    fn first(&self) -> u64;
    /// Visits the events of the entries that are kept at `positions`, in order.
    fn scan(
        &mut self,
        positions: RangeInclusive<u64>,
        each: &mut dyn FnMut(Events) -> io::Result<()>,
    ) -> io::Result<()>;
}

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
    Stream(#[from] StreamError),
    /// History, spilled events or findings could not be read or written.
    #[error(transparent)]
    Storage(#[from] io::Error),
}

/// What a [`Runner`] keeps within.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// The bytes of waiting events to hold in memory.
    pub memory: usize,
    /// How far back from its newest entry history can be relied on to keep events that wait.
    pub history: u64,
    /// See [`Pairer::pair`](crate::Pairer::pair).
    pub max_duration: Option<i64>,
}

type Report<'a> = dyn FnMut(Outcome) -> io::Result<()> + 'a;

/// Gives a [`Stream`] its events in order, and replays the instances that late events belong to.
///
/// What it reports depends on the entries alone, so running them again after a restore reports the same.
pub struct Runner<S: Spill> {
    state: RunnerState,
    waiting: Waiting<S>,
    forgotten: Forgotten,
    spill: S,
    shelf: Box<dyn Shelf>,
    bounds: Bounds,
}

impl<S: Spill + Clone> Runner<S> {
    /// Goes on from `state`.
    pub fn new(
        mut state: RunnerState,
        stream: &mut dyn Stream,
        history: &mut dyn History,
        (spill, shelf): (S, Box<dyn Shelf>),
        bounds: Bounds,
    ) -> io::Result<Self> {
        // A stream that was reloaded may give other names to the instances of the events that it has yet to see.
        if stream.correlates() {
            for block in Vec::from_iter(state.waiting_from(0)) {
                history.scan(block.entries.clone(), &mut |events| {
                    state.index.mention(&block, &mentions(&events, stream));
                    Ok(())
                })?;
            }
        }
        let waiting = Waiting::new(Reorder::new(spill.clone(), bounds.memory), &state)?;
        Ok(Self { state, waiting, forgotten: Forgotten::default(), spill, shelf, bounds })
    }

    /// What to save, along with the stream's own state.
    pub fn state(&self) -> &RunnerState {
        &self.state
    }

    /// The entries that may hold events of an instance or a case.
    pub fn entries_of(&mut self, instance: &Instance) -> io::Result<Vec<RangeInclusive<u64>>> {
        let key = Key::of_instance(instance.process.as_deref(), &instance.case);
        self.state.index.entries_with([key].into_iter(), &mut *self.shelf)
    }

    /// Takes the events of the entry of `history` at `position`. The stream sees them at a later [`Self::advance`].
    pub fn accept(
        &mut self,
        position: u64,
        events: &Events,
        stream: &mut dyn Stream,
        history: &mut dyn History,
    ) -> io::Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let state = &mut self.state;
        // History keeps a block whole for as long as any of its events wait, so bulky ones make small blocks.
        state.index.close_if_before(position.saturating_sub(self.bounds.history / 2), &mut *self.shelf)?;
        state.index.add(position, events.times(), &mentions(events, stream), &mut *self.shelf)?;
        // The index reaches through history and as far back again.
        let kept = position.saturating_sub(history.first());
        state.index.forget_before(position.saturating_sub(2 * kept));
        for start in events.iter().filter(|event| event.lifecycle() == Lifecycle::Start) {
            state.has_starts[usize::from(start.case().is_some())] = true;
        }

        let late = events.times().iter().filter(|&&time| Some(Time(time)) <= state.watermark).count();
        state.counts.late += late as u64;
        state.counts.buffered += (events.len() - late) as u64;
        if late > 0 {
            state.late_from.get_or_insert(position);
        }
        self.waiting.add(position, self.bounds.history, state, history)
    }

    /// Replays for the late events since the last call, then moves the stream on to `watermark`.
    pub fn advance(
        &mut self,
        watermark: Time,
        stream: &mut dyn Stream,
        history: &mut dyn History,
        report: &mut Report<'_>,
    ) -> Result<(), RunError> {
        if let (Some(from), Some(reached)) = (self.state.late_from.take(), self.state.watermark) {
            let mut unreplayed = self.replay(reached, stream, history).late(from, report)?;
            // Out of order is better than never, which would have the step reported as missing.
            while let Some(events) = unreplayed.pop(reached)? {
                let found = stream.events(&self.state.pairer.pair(&events, self.bounds.max_duration))?;
                self.pass_on(found, history, report)?;
                self.pass_on(stream.advance(reached)?, history, report)?;
            }
            self.recall(reached, stream, history, report)?;
        }
        if Some(watermark) <= self.state.watermark {
            return Ok(());
        }
        self.waiting.plan(&self.state);
        while let Some(events) = self.waiting.pop(watermark, &self.state, history)? {
            self.state.counts.verified += events.len() as u64;
            self.state.counts.buffered = self.state.counts.buffered.saturating_sub(events.len() as u64);
            let found = stream.events(&self.state.pairer.pair(&events, self.bounds.max_duration))?;
            self.pass_on(found, history, report)?;
            // Lets the stream retire instances in the course of a long backfill.
            let reached = events.get(events.len() - 1).time();
            self.pass_on(stream.advance(reached)?, history, report)?;
            if self.forgotten.len() >= ROUND_INSTANCES {
                self.recall(reached, stream, history, report)?;
            }
        }
        self.pass_on(stream.advance(watermark)?, history, report)?;
        self.recall(watermark, stream, history, report)?;
        self.state.watermark = Some(watermark);
        self.state.stragglers.drop_through(watermark);
        Ok(self.waiting.note_stragglers(self.bounds.history, &mut self.state, &mut *self.shelf)?)
    }

    fn pass_on(&mut self, found: Found, history: &dyn History, report: &mut Report<'_>) -> io::Result<()> {
        let findings = self.forgotten.sift(found, &self.state.index, history.first(), &mut *self.shelf)?;
        report(Outcome { findings, replayed: Vec::new() })
    }

    /// Replays the instances that the stream has turned out to have forgotten.
    fn recall(
        &mut self,
        reached: Time,
        stream: &mut dyn Stream,
        history: &mut dyn History,
        report: &mut Report<'_>,
    ) -> Result<(), RunError> {
        let instances = self.forgotten.take();
        if !instances.is_empty() {
            report(self.replay(reached, stream, history).these(instances)?)?;
        }
        Ok(())
    }

    fn replay<'a>(
        &'a mut self,
        watermark: Time,
        stream: &'a mut dyn Stream,
        history: &'a mut dyn History,
    ) -> Replay<'a, S> {
        let (state, shelf, max_duration) = (&mut self.state, &mut *self.shelf, self.bounds.max_duration);
        let reorder = Reorder::new(self.spill.clone(), self.bounds.memory);
        Replay { state, watermark, stream, history, shelf, reorder, max_duration }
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
