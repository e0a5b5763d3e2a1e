//! Drives one stream over a log of events and watermarks.

use std::io;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use weir_schemas::{Events, Finding, Lifecycle, Time};

use crate::index::Index;
use crate::key::Key;
use crate::replay::Replay;
use crate::{Pairer, Reorder, Spill, Stream, StreamError};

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

/// What has become of the events so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Events that the watermark has passed in good time.
    pub verified: u64,
    /// Events that came at or before the watermark.
    pub late: u64,
    /// Replays of an instance.
    pub replayed: u64,
    /// Replays that were not made, because history no longer holds all of the instance.
    pub set_aside: u64,
}

/// What a [`Runner`] keeps across a restart. Events that wait for the watermark are read from history again.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RunnerState {
    pub(crate) watermark: Option<i64>,
    pub(crate) pairer: Pairer,
    pub(crate) index: Index,
    pub(crate) counts: Counts,
    /// Whether a start has been seen, without and with a case. Until then a replay has no pairing to think of.
    pub(crate) has_starts: [bool; 2],
    /// The first entry with a late event that has not been replayed.
    late_from: Option<u64>,
}

/// Gives a [`Stream`] its events in order, and replays the instances that late events belong to.
///
/// What it reports depends on the entries alone, so running them again after a restore reports the same.
pub struct Runner<S: Spill> {
    state: RunnerState,
    reorder: Reorder<S>,
    spill: S,
    budget: usize,
    max_duration: Option<i64>,
    mentions: Vec<Key>,
}

impl<S: Spill + Clone> Runner<S> {
    /// Goes on from `state`, with `budget` bytes for waiting events. See [`Pairer::pair`] for `max_duration`.
    pub fn new(
        state: RunnerState,
        history: &mut dyn History,
        spill: S,
        budget: usize,
        max_duration: Option<i64>,
    ) -> io::Result<Self> {
        let mut reorder = Reorder::new(spill.clone(), budget);
        for entries in state.waiting() {
            history.scan(entries, &mut |events| reorder.push(state.on_time(&events)))?;
        }
        Ok(Self { state, reorder, spill, budget, max_duration, mentions: Vec::new() })
    }

    /// What to save, along with the stream's own state.
    pub fn state(&self) -> &RunnerState {
        &self.state
    }

    /// The number of events that wait for the watermark.
    pub fn buffered(&self) -> usize {
        self.reorder.len()
    }

    /// Takes the events of the entry at `position`. The stream sees them at a later [`Self::advance`].
    pub fn accept(&mut self, position: u64, events: &Events, stream: &mut dyn Stream) -> io::Result<()> {
        let Some(&newest) = events.times().iter().max() else { return Ok(()) };
        self.mentions.clear();
        let correlates = stream.correlates();
        for event in events.iter() {
            let case = Key::of_case(event);
            self.mentions.push(case);
            if correlates {
                stream.instances(event, &mut |process, name| {
                    self.mentions.extend(Some(Key::of_instance(process, name)).filter(|&key| key != case));
                });
            }
            self.state.has_starts[usize::from(event.case().is_some())] |= event.lifecycle() == Lifecycle::Start;
        }
        self.state.index.add(position, newest, &self.mentions);

        let on_time = self.state.on_time(events);
        if on_time.len() < events.len() {
            self.state.counts.late += (events.len() - on_time.len()) as u64;
            self.state.late_from.get_or_insert(position);
        }
        self.reorder.push(on_time)
    }

    /// Replays for the late events since the last call, then moves the stream on to `watermark`.
    pub fn advance(
        &mut self,
        watermark: Time,
        stream: &mut dyn Stream,
        history: &mut dyn History,
        report: &mut dyn FnMut(Outcome) -> io::Result<()>,
    ) -> Result<(), RunError> {
        if let (Some(from), Some(reached)) = (self.state.late_from.take(), self.state.watermark()) {
            let reorder = Reorder::new(self.spill.clone(), self.budget);
            Replay::new(&mut self.state, reached, stream, history, reorder, self.max_duration).run(from, report)?;
        }
        if Some(watermark.0) <= self.state.watermark {
            return Ok(());
        }
        let mut found = |findings| report(Outcome { findings, replayed: Vec::new() });
        while let Some(events) = self.reorder.pop(watermark)? {
            self.state.counts.verified += events.len() as u64;
            found(stream.events(&self.state.pairer.pair(&events, self.max_duration))?)?;
            // Lets the stream retire instances in the course of a long backfill.
            found(stream.advance(events.get(events.len() - 1).time())?)?;
        }
        found(stream.advance(watermark)?)?;
        self.state.watermark = Some(watermark.0);
        Ok(())
    }
}

impl RunnerState {
    /// The last watermark.
    pub fn watermark(&self) -> Option<Time> {
        self.watermark.map(Time)
    }

    /// What has become of the events so far.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// The number of starts that were given up for want of an end.
    pub fn expired_starts(&self) -> u64 {
        self.pairer.expired()
    }

    /// The oldest entry that a restore reads, if any. History should keep it.
    pub fn oldest_needed(&self) -> Option<u64> {
        self.waiting().next().map(|entries| *entries.start()).into_iter().chain(self.late_from).min()
    }

    /// The entries that may hold events of an instance or a case.
    pub fn entries_of(&self, instance: &Instance) -> Vec<RangeInclusive<u64>> {
        let key = Key::of_instance(instance.process.as_deref(), &instance.case);
        self.index.find([key].into_iter()).map(|block| block.entries.clone()).collect()
    }

    /// The entries that may hold events that wait for the watermark.
    fn waiting(&self) -> impl Iterator<Item = RangeInclusive<u64>> {
        self.index.blocks().filter(|block| Some(block.newest) > self.watermark).map(|block| block.entries.clone())
    }

    fn on_time(&self, events: &Events) -> Events {
        events.filter(|event| Some(event.time().0) > self.watermark)
    }
}
