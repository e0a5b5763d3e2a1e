//! Works out the watermark from what the inputs do.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_schemas::Time;

use crate::input::{Activity, Input};

/// A stream whose newest event is older than this is a replay.
const WEEK: i64 = 7 * 86_400_000_000;
/// A gap between steps this long means that the caller was stalled and has not heard from its inputs.
const STALL: i64 = 1_000_000;

/// What moves time on while every input is idle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Clock {
    /// The wall clock, unless the newest event is over a week old.
    #[default]
    Auto,
    /// The wall clock.
    Wall,
    /// Nothing: only events do.
    Event,
}

/// The watermark: the minimum over the inputs that are not idle, each less its lateness. It never retreats.
///
/// Register every source, pass on all that they report, and call [`Self::step`] several times a second.
#[derive(Debug)]
pub struct Tracker {
    clock: Clock,
    scheduled: bool,
    sources: BTreeMap<String, Source>,
    state: TrackerState,
    last_step: Option<Time>,
}

#[derive(Debug)]
struct Source {
    lateness: i64,
    /// Until its inputs are known, and once it has failed, a source holds the watermark.
    known: bool,
}

/// What a [`Tracker`] keeps across a restart. Commit it with the events that it has seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrackerState {
    watermark: Option<i64>,
    /// The newest event of all.
    newest: Option<i64>,
    /// The furthest that any input, present or gone, has reached.
    reached: Option<i64>,
    /// Whether late events wait for a step to have them replayed.
    replay_owed: bool,
    /// The sources that have delivered all that they held when first read.
    caught_up: BTreeSet<String>,
    inputs: BTreeMap<String, BTreeMap<String, Input>>,
}

/// What was learned from a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    /// How many events were at or before the watermark.
    pub late: usize,
    /// The `lateness`, in microseconds, with which none would have been. A backfill says nothing about that.
    pub lateness: Option<i64>,
}

impl Tracker {
    /// A tracker of the named `sources`, each with its lateness in microseconds.
    pub fn new(clock: Clock, sources: impl IntoIterator<Item = (String, i64)>, mut state: TrackerState) -> Self {
        let sources: BTreeMap<_, _> =
            sources.into_iter().map(|(name, lateness)| (name, Source { lateness, known: false })).collect();
        state.inputs.retain(|name, _| sources.contains_key(name));
        Self { clock, scheduled: false, sources, state, last_step: None }
    }

    /// What to save. It stays small however many inputs there are, as only those in mid-backfill are part of it.
    pub fn state(&self) -> TrackerState {
        let backfilling = |inputs: &BTreeMap<String, Input>| {
            let backfilling = inputs.iter().filter(|(_, input)| input.backfilling);
            backfilling.map(|(name, input)| (name.clone(), input.clone())).collect()
        };
        let inputs = self.state.inputs.iter().map(|(source, inputs)| (source.clone(), backfilling(inputs))).collect();
        TrackerState { inputs, caught_up: self.state.caught_up.clone(), ..self.state }
    }

    /// The watermark, once there is one.
    pub fn watermark(&self) -> Option<Time> {
        self.state.watermark.map(Time)
    }

    /// Says whether anything falls due without an event. Only then is a stream with no event yet taken to be live,
    /// for what comes first may be an old log.
    pub fn set_scheduled(&mut self, scheduled: bool) {
        self.scheduled = scheduled;
    }

    /// Adds a source that was not known at the start, and so has no first backfill.
    pub fn admit(&mut self, source: &str, lateness: i64) {
        if !self.sources.contains_key(source) {
            self.sources.insert(source.into(), Source { lateness, known: false });
            self.set_inputs(source, &[]);
            self.set_caught_up(source);
        }
    }

    /// Sets the full list of a source's inputs. A new one holds the watermark until it delivers or is idle.
    pub fn set_inputs(&mut self, source: &str, names: &[String]) {
        let Some(known) = self.sources.get_mut(source) else { return };
        known.known = true;
        let inputs = self.state.inputs.entry(source.into()).or_default();
        *inputs = names.iter().map(|name| (name.clone(), inputs.remove(name).unwrap_or_default())).collect();
    }

    /// Notes how an input is doing.
    pub fn set_activity(&mut self, source: &str, input: &str, activity: Activity, now: Time) {
        // Other inputs may be ahead of this host's clock, and an idle one keeps pace with them.
        let reached = self.state.reached.unwrap_or(i64::MIN);
        if let Some(input) = self.state.input(source, input) {
            input.set_activity(activity, now);
            input.silent_through =
                if let Activity::WasAtEnd(then) = activity { Some(reached.max(then.0)) } else { None };
        }
    }

    /// Notes that a source has delivered all that it held when it started.
    pub fn set_caught_up(&mut self, source: &str) {
        self.state.caught_up.insert(source.into());
    }

    /// Whether what the source delivers now is part of what it held when it was first read.
    pub fn is_first_backfill(&self, source: &str) -> bool {
        !self.state.caught_up.contains(source)
    }

    /// Notes that a source has given up. Its events are missing, so time stands still.
    pub fn set_failed(&mut self, source: &str) {
        if let Some(source) = self.sources.get_mut(source) {
            source.known = false;
        }
    }

    /// Notes a delivery of events with these `times`. A `backfill` may be in any order.
    pub fn observe(&mut self, source: &str, input: &str, times: &[i64], backfill: bool, now: Time) -> Arrival {
        let allowed = self.sources.get(source).map_or(0, |source| source.lateness);
        let oldest = times.iter().copied().min();
        let mut disorder = 0;
        if let Some(input) = self.state.input(source, input) {
            input.set_activity(Activity::Reading, now);
            input.backfilling = backfill;
            if backfill {
                input.backfill(times, allowed);
            } else {
                disorder = input.follow(times, allowed);
            }
            if oldest.is_some() {
                input.break_silence();
            }
            let reached = input.reached;
            self.state.reached = self.state.reached.max(reached);
        }
        let state = &mut self.state;
        state.newest = state.newest.max(times.iter().copied().max());
        let late = times.iter().filter(|&&time| Some(time) <= state.watermark).count();
        state.replay_owed |= late > 0;
        let expected = state.watermark.map_or(i64::MIN, |watermark| Time(watermark).plus(allowed).plus(1).0);
        let lateness = oldest.filter(|_| !backfill).map(|oldest| disorder.max(expected.saturating_sub(oldest)));
        Arrival { late, lateness }
    }

    /// The next watermark to record, if any. It repeats when late events wait to be replayed.
    pub fn step(&mut self, now: Time) -> Option<Time> {
        let stalled = self.last_step.replace(now).is_some_and(|last| now > last.plus(STALL) || now < last);
        if stalled {
            self.state.all_inputs().for_each(Input::break_silence);
        }
        // Half of a backfill would give findings that its other half disproves, in a replay too.
        if self.state.all_inputs().any(|input| input.backfilling) {
            return None;
        }
        // An event exactly `lateness` behind is still on time.
        let target = self.earliest_expected(now).map(|time| time.saturating_sub(1));
        self.state.move_to(target)
    }

    /// The watermark that ends time at the last event, if one is needed. Every input has been read to its end.
    pub fn finish(&mut self) -> Option<Time> {
        self.state.move_to(self.state.newest)
    }

    /// The earliest time that an event may still have without being late, if anything is known about that.
    fn earliest_expected(&mut self, now: Time) -> Option<i64> {
        let mut slowest = None;
        let mut earliest = i64::MAX;
        let mut idle_lateness = 0;
        for (name, source) in &self.sources {
            let inputs = self.state.inputs.get_mut(name).filter(|_| source.known)?;
            let mut has_idle = inputs.is_empty();
            for input in inputs.values_mut() {
                if input.check_idle(now, self.state.reached) {
                    has_idle = true;
                    earliest = earliest
                        .min(input.silent_through.map_or(i64::MAX, |time| time.saturating_sub(source.lateness)));
                    self.state.reached = self.state.reached.max(input.reached);
                } else {
                    let reached = input.reached?;
                    slowest = Some(reached.min(slowest.unwrap_or(reached)));
                    earliest = earliest.min(reached.saturating_sub(source.lateness));
                }
            }
            if has_idle {
                idle_lateness = idle_lateness.max(source.lateness);
            }
        }
        // An idle input keeps pace with the others, and keeps its own lateness for when it wakes.
        let pace = slowest.or_else(|| self.state.reached.max(self.is_live(now).then_some(now.0)))?;
        Some(earliest.min(pace.saturating_sub(idle_lateness)))
    }

    fn is_live(&self, now: Time) -> bool {
        match self.clock {
            Clock::Wall => true,
            Clock::Event => false,
            // Counting the watermark keeps a stream live through a week of silence.
            Clock::Auto => {
                let newest = self.state.newest.max(self.state.watermark);
                newest.map_or(self.scheduled, |newest| now <= Time(newest).plus(WEEK))
            }
        }
    }
}

impl TrackerState {
    fn input(&mut self, source: &str, input: &str) -> Option<&mut Input> {
        Some(self.inputs.get_mut(source)?.entry(input.into()).or_default())
    }

    fn all_inputs(&mut self) -> impl Iterator<Item = &mut Input> {
        self.inputs.values_mut().flat_map(BTreeMap::values_mut)
    }

    fn move_to(&mut self, target: Option<i64>) -> Option<Time> {
        let is_news = std::mem::take(&mut self.replay_owed) || target > self.watermark;
        self.watermark = self.watermark.max(target);
        self.watermark.filter(|_| is_news).map(Time)
    }
}
