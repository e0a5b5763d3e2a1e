//! Follows event time from what sources report, and writes the steps of the watermark into the log.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use prometheus::{HistogramOpts, HistogramVec};
use serde::{Deserialize, Serialize};
use weir_expr::Period;
use weir_order::{Activity, Allowance, Clock, Hold, Tracker, TrackerState};
use weir_schemas::{Events, Time};
use weir_sources::{InputState, SourceReport};
use weir_store::{Log, Position};

use super::ConsumerStatus;
use crate::clock::now;
use crate::mode::Mode;

/// Commits can be far more frequent than steps need be.
const SHORTEST_STEP: Duration = Duration::from_millis(100);
/// An idle daemon only promises steps, but writes one this often so that a crash loses little of its time.
const LONGEST_PROMISE: Duration = Duration::from_secs(3600);
/// How far ahead an event may be before its input is named, and how often that is said.
const MOST_AHEAD_MICROS: i64 = 60_000_000;
const AHEAD_WARNING_EVERY: Duration = Duration::from_secs(600);
const OWNER: &str = "verification";
const TRACKER: &str = "watermark";
const REWIND: &str = "rewind";

/// How event time moves.
#[derive(Clone, Debug)]
pub struct WatermarkSettings {
    /// What moves it on while every input is idle.
    pub clock: Clock,
    /// The configured sources. Time waits for each until it has said how its inputs are doing.
    pub sources: BTreeSet<String>,
    /// How far out of order each source's events may come.
    pub lateness: BTreeMap<String, Period>,
    /// The same for any other source.
    pub default_lateness: Period,
    /// How long an input of each source may hold time back. Any other source may do so for ever.
    pub max_hold: BTreeMap<String, Period>,
}

impl WatermarkSettings {
    fn allowance(&self, source: &str) -> Allowance {
        Allowance {
            lateness: self.lateness.get(source).unwrap_or(&self.default_lateness).micros(),
            max_hold: self.max_hold.get(source).map(|max_hold| max_hold.micros()),
        }
    }
}

/// Steps of the watermark that were taken back, because they had passed the host's clock.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Rewind {
    /// The end of the log at that moment.
    before: Position,
    /// The clock at that moment.
    to: Time,
}

impl Rewind {
    /// The last rewind of `log`, which is a new one if its watermark is in the future.
    pub fn of(log: &mut Log) -> Result<Self> {
        let mut state: TrackerState = stored(log, TRACKER)?;
        let now = now();
        if state.rewind(now) {
            tracing::warn!(
                "the watermark is ahead of this host's clock, so time goes back and history is verified again"
            );
            log.note(OWNER, TRACKER, serde_json::to_value(state)?);
            log.note(OWNER, REWIND, serde_json::to_value(Self { before: log.view().end(), to: now })?);
            log.commit()?;
        }
        stored(log, REWIND)
    }

    /// Whether it takes back a step to `watermark` at `position`.
    pub fn voids(self, position: Position, watermark: Time) -> bool {
        self.is_after(position) && watermark > self.to
    }

    /// Whether time went back after the entry at `position` was written.
    pub fn is_after(self, position: Position) -> bool {
        position <= self.before && self.before > Position(0)
    }

    /// `watermark`, or the time that it went back to if it was taken back.
    pub fn limit(self, position: Position, watermark: Time) -> Time {
        if self.voids(position, watermark) { self.to } else { watermark }
    }
}

fn stored<T: Default + for<'a> Deserialize<'a>>(log: &Log, key: &str) -> Result<T> {
    let note = log.notes().get(OWNER).and_then(|notes| notes.get(key));
    Ok(note.map(T::deserialize).transpose().context("the stored watermark is unreadable")?.unwrap_or_default())
}

/// Follows event time always, since a stream may be added later, but writes steps only while one runs.
pub struct Watermark {
    mode: Mode,
    settings: WatermarkSettings,
    tracker: Tracker,
    /// Sources that say how their inputs are doing. Any other is taken to be at its end after each delivery.
    reporting: BTreeSet<String>,
    has_streams: bool,
    last_step: Instant,
    last_noted: Instant,
    /// The tracker's state at the last commit, of which the log lacks only the promised steps.
    recorded: TrackerState,
    lateness: HistogramVec,
    /// When each source was last said to have events from the future.
    warned_ahead: BTreeMap<String, Instant>,
}

impl Watermark {
    /// Goes on from the log's last commit. The `running` sources are waited for, configured or not.
    pub fn open(
        settings: WatermarkSettings,
        mode: Mode,
        running: impl Iterator<Item = String>,
        log: &Log,
    ) -> Result<Self> {
        let reporting: BTreeSet<String> = settings.sources.iter().cloned().chain(running).collect();
        let sources = reporting.iter().map(|name| (name.clone(), settings.allowance(name)));
        let clock = if mode == Mode::Live { settings.clock } else { Clock::Event };
        let mut tracker = Tracker::new(clock, sources, stored(log, TRACKER)?);
        if reporting.is_empty() {
            // Events can then only come through the inbox. Allow for lateness before the first of them too.
            tracker.admit("", settings.allowance(""));
        }

        let help = "For each delivery, the lateness with which none of its events would have been late.";
        let buckets = vec![0.1, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 300.0, 1800.0, 10800.0];
        let options = HistogramOpts::new("weir_source_lateness_seconds", help).buckets(buckets);
        let lateness = HistogramVec::new(options, &["source"])?;
        Ok(Self {
            mode,
            settings,
            recorded: tracker.state(),
            tracker,
            reporting,
            has_streams: false,
            last_step: Instant::now(),
            last_noted: Instant::now(),
            lateness,
            warned_ahead: BTreeMap::new(),
        })
    }

    /// For each delivery, the lateness with which none of its events would have been late.
    pub fn lateness_histogram(&self) -> HistogramVec {
        self.lateness.clone()
    }

    /// Takes every report first. The events of a delivery follow through [`Self::observe_events`].
    pub fn observe_report(&mut self, source: &str, report: &SourceReport) {
        if !self.reporting.contains(source) {
            self.tracker.admit(source, self.settings.allowance(source));
        }
        match report {
            SourceReport::Inputs(names) => self.tracker.set_inputs(source, names),
            SourceReport::Progress { input, state, .. } => {
                let activity = match state {
                    InputState::Reading => Activity::Reading,
                    InputState::AtEnd => Activity::AtEnd,
                    InputState::WasAtEnd(then) => Activity::WasAtEnd(*then),
                    InputState::Withheld => Activity::Withheld,
                    InputState::Unreachable(_) => Activity::Unreachable,
                };
                self.tracker.set_activity(source, input, activity, now());
            }
            SourceReport::CaughtUp => return self.tracker.set_caught_up(source),
            SourceReport::Delivery(_) | SourceReport::Gap(_) | SourceReport::Truncation | SourceReport::Warnings(_) => {
                return;
            }
        }
        self.reporting.insert(source.into());
    }

    /// A source's `own` problem with what that does to time, or else the input that has long held the watermark back.
    pub fn problem(&self, source: &str, own: Option<String>) -> Option<String> {
        match own {
            Some(own) if self.has_streams && !self.settings.max_hold.contains_key(source) => {
                Some(format!("{}. Meanwhile no rule or model is checked, for any source", own.trim_end_matches('.')))
            }
            _ => own.or_else(|| self.tracker.holds().get(source).map(Hold::to_string)),
        }
    }

    /// Whether what the source delivers now is part of what it held when it was first read.
    pub fn is_first_backfill(&self, source: &str) -> bool {
        self.tracker.is_first_backfill(source)
    }

    /// Notes the events of a delivery that went into the log.
    pub fn observe_events(&mut self, source: &str, input: &str, events: &Events, backfill: bool) {
        if input.is_empty() && events.is_empty() {
            return;
        }
        self.warn_if_ahead(source, input, events);
        let arrival = self.tracker.observe(source, input, events.times(), backfill, now());
        if let Some(micros) = arrival.lateness {
            self.lateness.with_label_values(&[source]).observe(micros as f64 / 1e6);
        }
        if !self.reporting.contains(source) {
            self.tracker.set_activity(source, input, Activity::AtEnd, now());
        }
    }

    /// Notes events from before history, which streams get with the next step.
    pub fn observe_set_aside(&mut self, events: &Events) {
        self.tracker.note_late(events.times());
    }

    /// Takes a step that is due, and adds it and the tracker's state to the coming commit. If there is nothing else to
    /// commit the step is only promised, so call this just before the commit.
    pub fn record(
        &mut self,
        log: &mut Log,
        consumers: &ConsumerStatus,
        failed: &[String],
        is_stopping: bool,
    ) -> Result<()> {
        let is_idle = self.tracker.state() == self.recorded && self.last_noted.elapsed() < LONGEST_PROMISE;
        let is_due = self.mode != Mode::Rebuild && self.last_step.elapsed() >= SHORTEST_STEP;
        if is_due && let Some(watermark) = self.step(consumers, failed, false) {
            log.promise_watermark(watermark)?;
        }
        self.recorded = self.tracker.state();
        log.limit_horizon(self.tracker.backfill_time());
        // A promised step vanishes with the intake, and a stream that is behind would miss it.
        let may_be_last = is_stopping || self.mode != Mode::Live;
        if !is_idle || !log.has_nothing_to_commit() || may_be_last {
            log.keep_promise()?;
            log.note(OWNER, TRACKER, serde_json::to_value(&self.recorded)?);
            self.last_noted = Instant::now();
        }
        Ok(())
    }

    /// Takes a step now that every source has caught up or failed. Unless the daemon is live, it ends time.
    pub fn catch_up(&mut self, log: &mut Log, consumers: &ConsumerStatus, failed: &[String]) -> Result<()> {
        // A rebuild reads no source, so it leaves time where it stood.
        if self.mode == Mode::Rebuild && self.tracker.watermark().is_some() {
            return Ok(());
        }
        let is_end = self.mode != Mode::Live && failed.is_empty();
        Ok(self.step(consumers, failed, is_end).map_or(Ok(()), |watermark| log.append_watermark(watermark))?)
    }

    fn warn_if_ahead(&mut self, source: &str, input: &str, events: &Events) {
        let allowed = now().plus(self.settings.allowance(source).lateness).plus(MOST_AHEAD_MICROS);
        let Some(newest) = events.times().iter().copied().max().map(Time).filter(|&newest| newest > allowed) else {
            return;
        };
        if self.warned_ahead.get(source).is_none_or(|warned| warned.elapsed() >= AHEAD_WARNING_EVERY) {
            self.warned_ahead.insert(source.into(), Instant::now());
            let input = if input.is_empty() { String::new() } else { format!(" in {input:?}") };
            tracing::warn!(
                "source {source} has events from the future{input}, up to {newest}, as from a fast clock or a wrong \
                 time zone; rules and models wait for their time"
            );
        }
    }

    fn step(&mut self, consumers: &ConsumerStatus, failed: &[String], is_end: bool) -> Option<Time> {
        self.has_streams = consumers.has_streams;
        if !consumers.has_streams {
            self.tracker.forget_holds();
            return None;
        }
        self.last_step = Instant::now();
        self.tracker.set_scheduled(consumers.has_schedule);
        failed.iter().for_each(|source| self.tracker.set_failed(source));
        if is_end { self.tracker.finish(now()) } else { self.tracker.step(now()) }
    }
}
