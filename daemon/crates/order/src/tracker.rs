//! Works out the watermark from what the inputs do.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_schemas::Time;

use crate::hold::{Delay, Hold, HoldCause, PATIENCE};
use crate::input::{Activity, Input};

/// A stream whose newest event is older than this is a replay.
const WEEK: i64 = 7 * 86_400_000_000;
/// A gap between steps this long means that the caller was stalled and has not heard from its inputs.
const STALL: i64 = 1_000_000;
/// Inputs are asked about once a second, so one that trails by less than this is not behind.
const JITTER: i64 = 2_000_000;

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

/// The watermark: the minimum over the inputs that are not idle, each less its lateness. It never retreats, and never
/// passes the wall clock.
///
/// Register every source, pass on all that they report, and call [`Self::step`] several times a second.
#[derive(Debug)]
pub struct Tracker {
    clock: Clock,
    scheduled: bool,
    sources: BTreeMap<String, Source>,
    state: TrackerState,
    last_step: Option<Time>,
    holds: BTreeMap<String, Hold>,
}

/// How far behind a source may be, in microseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowance {
    /// How far out of order its events may come.
    pub lateness: i64,
    /// How long one of its inputs may hold the watermark back before time goes on without it.
    pub max_hold: Option<i64>,
}

#[derive(Debug, Default)]
struct Source {
    allowance: Allowance,
    /// Until its inputs are known, and once it has failed, a source holds the watermark.
    known: bool,
    delay: Delay,
}

/// What a [`Tracker`] keeps across a restart. Commit it with the events that it has seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrackerState {
    watermark: Option<i64>,
    /// The newest event that was not from the future when it came.
    newest: Option<i64>,
    /// The newest that was.
    #[serde(default)]
    ahead: Option<i64>,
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
    /// A tracker of the named `sources`.
    pub fn new(clock: Clock, sources: impl IntoIterator<Item = (String, Allowance)>, mut state: TrackerState) -> Self {
        let source = |(name, allowance)| (name, Source { allowance, ..Source::default() });
        let sources: BTreeMap<_, _> = sources.into_iter().map(source).collect();
        state.inputs.retain(|name, _| sources.contains_key(name));
        Self { clock, scheduled: false, sources, state, last_step: None, holds: BTreeMap::new() }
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

    /// By source, an input that held the watermark back at the last step, and has done so for long.
    pub fn holds(&self) -> &BTreeMap<String, Hold> {
        &self.holds
    }

    /// Notes that no more steps are taken for now, so that nothing is held back.
    pub fn forget_holds(&mut self) {
        self.holds.clear();
    }

    /// The oldest event time that a backfill is at just now.
    pub fn backfill_time(&self) -> Option<Time> {
        let working = self.sources.iter().filter(|(_, source)| source.known);
        let inputs = working.filter_map(|(name, _)| self.state.inputs.get(name)).flat_map(BTreeMap::values);
        let backfilling = inputs.filter(|input| input.backfilling && input.activity == Activity::Reading);
        backfilling.filter_map(|input| input.last_delivery).min().map(Time)
    }

    /// Says whether anything falls due without an event. Only then is a stream with no event yet taken to be live,
    /// for what comes first may be an old log.
    pub fn set_scheduled(&mut self, scheduled: bool) {
        self.scheduled = scheduled;
    }

    /// Adds a source that was not known at the start, and so has no first backfill.
    pub fn admit(&mut self, source: &str, allowance: Allowance) {
        if !self.sources.contains_key(source) {
            self.sources.insert(source.into(), Source { allowance, ..Source::default() });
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
        if let Some(input) = self.state.input(source, input) {
            input.set_activity(activity, now);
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
    ///
    /// An event from the future says nothing of how far its input has come. It waits for its time.
    pub fn observe(&mut self, source: &str, input: &str, times: &[i64], backfill: bool, now: Time) -> Arrival {
        let allowed = self.sources.get(source).map_or(0, |source| source.allowance.lateness);
        let is_present = |time: &i64| *time <= now.plus(allowed).0;
        let present = Vec::from_iter(times.iter().copied().filter(is_present).map(|time| time.min(now.0)));
        let oldest = present.iter().copied().min();
        let mut disorder = 0;
        if let Some(input) = self.state.input(source, input) {
            input.set_activity(Activity::Reading, now);
            input.backfilling = backfill;
            if backfill {
                input.backfill(&present, allowed);
            } else {
                disorder = input.follow(&present, allowed);
            }
            if oldest.is_some() {
                input.last_delivery = oldest;
                input.break_silence();
            }
            let reached = input.reached;
            self.state.reached = self.state.reached.max(reached);
        }
        let state = &mut self.state;
        state.newest = state.newest.max(present.into_iter().max());
        state.ahead = state.ahead.max(times.iter().copied().max().filter(|&time| time > now.0));
        let expected = state.watermark.map_or(i64::MIN, |watermark| Time(watermark).plus(allowed).plus(1).0);
        let lateness = oldest.filter(|_| !backfill).map(|oldest| disorder.max(expected.saturating_sub(oldest)));
        Arrival { late: self.note_late(times), lateness }
    }

    /// Counts those of `times` that the watermark has passed. If there are any, the next step repeats it if need be.
    pub fn note_late(&mut self, times: &[i64]) -> usize {
        let late = times.iter().filter(|&&time| Some(time) <= self.state.watermark).count();
        self.state.replay_owed |= late > 0;
        late
    }

    /// The next watermark to record, if any. It repeats when late events wait to be replayed.
    pub fn step(&mut self, now: Time) -> Option<Time> {
        let stalled = self.last_step.replace(now).is_some_and(|last| now > last.plus(STALL) || now < last);
        if stalled {
            self.state.all_inputs().for_each(Input::break_silence);
        }
        self.measure_delays(now);
        // Half of a backfill would give findings that its other half disproves, in a replay too.
        if self.awaits_backfill(now) {
            return None;
        }
        // An event exactly `lateness` behind is still on time.
        let target = self.earliest_expected(now).map(|time| time.min(now.0).saturating_sub(1));
        self.state.move_to(target)
    }

    /// The watermark that ends time at the last event that is not in the future, if one is needed. Every input has been
    /// read to its end.
    pub fn finish(&mut self, now: Time) -> Option<Time> {
        let TrackerState { newest, ahead, .. } = self.state;
        let last = newest.max(ahead.filter(|&ahead| ahead <= now.0));
        // A rewind forgets the last event, which is then only known to be before now.
        self.state.move_to(last.or(ahead.map(|_| now.0)))
    }

    /// Notes which inputs are behind where time would be without them, and which of those are to be named.
    fn measure_delays(&mut self, now: Time) {
        let front = self.state.reached.max(self.is_live(now).then_some(now.0));
        let is_replay = front.is_none_or(|front| now > Time(front).plus(WEEK));
        self.holds.clear();
        for (name, source) in &mut self.sources {
            source.delay.update(!source.known, now);
            if !is_replay && source.delay.has_lasted(PATIENCE, now) && !source.gives_up(source.delay, now) {
                self.holds.insert(name.clone(), Hold { input: String::new(), cause: HoldCause::Unreachable });
            }
            for (input_name, input) in self.state.inputs.get_mut(name).into_iter().flatten() {
                let is_idle = input.check_idle(now, self.state.reached);
                let at = if is_idle { input.silent_through().or(front).or(Some(now.0)) } else { input.reached };
                let allowed = source.allowance.lateness;
                let trails_by =
                    |slack: i64| at.map(|at| Time(at).plus(allowed).plus(slack).0) < front.or(Some(i64::MIN));
                let is_cut_off = matches!(input.activity, Activity::Withheld | Activity::Unreachable);
                input.delay.update(is_cut_off || input.backfilling || trails_by(JITTER), now);

                let cause = match input.activity {
                    Activity::Withheld => HoldCause::Withheld,
                    Activity::Unreachable => HoldCause::Unreachable,
                    _ if is_idle => HoldCause::OldAnswer,
                    _ if input.delay.outlasts_backlog(now) => HoldCause::SlowClock,
                    _ => HoldCause::Backlog,
                };
                // Any start begins with a backlog, and any outage with an input whose last event may be old.
                let is_lasting = matches!(cause, HoldCause::OldAnswer | HoldCause::SlowClock)
                    || input.delay.has_lasted(PATIENCE, now);
                let is_far = input.backfilling || trails_by(PATIENCE);
                // Before the first event nothing shows that the stream is live, but an open transaction does.
                let is_current = !is_replay || (front.is_none() && cause == HoldCause::Withheld);
                if is_current && is_lasting && is_far && source.known && !source.gives_up(input.delay, now) {
                    self.holds.entry(name.clone()).or_insert_with(|| Hold { input: input_name.clone(), cause });
                }
            }
        }
    }

    fn awaits_backfill(&self, now: Time) -> bool {
        self.sources.iter().any(|(name, source)| {
            let mut inputs = self.state.inputs.get(name).into_iter().flat_map(BTreeMap::values);
            inputs.any(|input| input.backfilling && !source.gives_up(input.delay, now))
        })
    }

    /// The earliest time that an event may still have without being late, if anything is known about that.
    fn earliest_expected(&mut self, now: Time) -> Option<i64> {
        let mut slowest = None;
        let mut earliest = i64::MAX;
        let mut idle_lateness = 0;
        for (name, source) in &self.sources {
            let lateness = source.allowance.lateness;
            if source.gives_up(source.delay, now) {
                idle_lateness = idle_lateness.max(lateness);
                continue;
            }
            let inputs = self.state.inputs.get_mut(name).filter(|_| source.known)?;
            let mut has_idle = inputs.is_empty();
            for input in inputs.values_mut() {
                if source.gives_up(input.delay, now) {
                    has_idle = true;
                } else if input.check_idle(now, self.state.reached) {
                    has_idle = true;
                    earliest =
                        earliest.min(input.silent_through().map_or(i64::MAX, |time| time.saturating_sub(lateness)));
                    self.state.reached = self.state.reached.max(input.reached);
                } else {
                    let reached = input.reached?;
                    slowest = Some(reached.min(slowest.unwrap_or(reached)));
                    earliest = earliest.min(reached.saturating_sub(lateness));
                }
            }
            if has_idle {
                idle_lateness = idle_lateness.max(lateness);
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
                let newest = self.state.newest.or(self.state.ahead).max(self.state.watermark);
                newest.map_or(self.scheduled, |newest| now <= Time(newest).plus(WEEK))
            }
        }
    }
}

impl Source {
    /// Whether time goes on without what has been behind for this long.
    fn gives_up(&self, delay: Delay, now: Time) -> bool {
        self.allowance.max_hold.is_some_and(|max_hold| delay.has_lasted(max_hold, now))
    }
}

impl TrackerState {
    /// Takes back a watermark that lies after `now`, and says whether there was one.
    pub fn rewind(&mut self, now: Time) -> bool {
        let is_future = |time: &mut i64| *time > now.0;
        if self.watermark.take_if(is_future).is_none() {
            return false;
        }
        self.ahead = self.ahead.max(self.newest.take_if(is_future));
        self.reached.take_if(is_future);
        self.all_inputs().for_each(|input| input.forget_future(now));
        true
    }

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
