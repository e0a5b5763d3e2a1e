//! The intake's part in verification: it passes on what sources report, and writes the watermark into the log.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use prometheus::{HistogramOpts, HistogramVec};
use serde::Deserialize;
use weir_expr::Period;
use weir_order::{Activity, Clock, Tracker, TrackerState};
use weir_schemas::{Events, Time};
use weir_sources::{InputState, Report};
use weir_store::Log;

use crate::clock::now;
use crate::engine::{Hub, Locked, Mode};
use crate::settings::{OtlpSettings, Settings, SourceSettings};

const DEFAULT_LATENESS: Period = Period::from_secs(5);
/// Commits can be far more frequent than steps need be.
const SHORTEST_STEP: Duration = Duration::from_millis(100);
/// An idle daemon writes a step this often, so that after a crash its stream is still known to be live.
const LONGEST_PROMISE: Duration = Duration::from_secs(3600);
const NOTE: (&str, &str) = ("verification", "watermark");

/// Follows event time always, since a stream may be added later, but writes steps only while one runs.
pub struct Watermark {
    tracker: Tracker,
    /// Sources that say how their inputs are doing. Any other only pushes events, and is at its end after each push.
    reporting: BTreeSet<String>,
    last_step: Instant,
    last_noted: Instant,
    /// The tracker's state at the last commit, of which the log lacks only the promised steps.
    recorded: TrackerState,
    lateness: HistogramVec,
}

impl Watermark {
    /// Goes on from the log's last commit. Every source that will run must be in `hub.sources`.
    pub fn open(hub: &Hub, log: &Log) -> Result<Self> {
        let stored = log.notes().get(NOTE.0).and_then(|notes| notes.get(NOTE.1));
        let state = stored.map(TrackerState::deserialize).transpose().context("the stored watermark is unreadable")?;
        let mut reporting: BTreeSet<String> = hub.settings.sources.keys().cloned().collect();
        reporting
            .extend(hub.sources.locked().iter().filter(|(_, source)| source.running).map(|(name, _)| name.clone()));
        let sources = reporting.iter().map(|name| (name.clone(), lateness(&hub.settings, name)));
        let clock = if hub.mode == Mode::Live { hub.settings.clock } else { Clock::Event };
        let mut tracker = Tracker::new(clock, sources, state.unwrap_or_default());
        if reporting.is_empty() {
            // Events can then only be pushed, and the first of them are owed their lateness too.
            tracker.admit("", lateness(&hub.settings, ""));
        }

        let help = "For each delivery, the lateness with which none of its events would have been late.";
        let buckets = vec![0.1, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 300.0, 1800.0, 10800.0];
        let options = HistogramOpts::new("weir_source_lateness_seconds", help).buckets(buckets);
        let lateness = HistogramVec::new(options, &["source"])?;
        hub.registry.register(Box::new(lateness.clone()))?;
        let (last_step, last_noted) = (Instant::now(), Instant::now());
        Ok(Self { recorded: tracker.state(), tracker, reporting, last_step, last_noted, lateness })
    }

    /// Takes every report first. The events of a delivery follow through [`Self::observe`].
    pub fn hear(&mut self, hub: &Hub, source: &str, report: &Report) {
        if !self.reporting.contains(source) {
            self.tracker.admit(source, lateness(&hub.settings, source));
        }
        match report {
            Report::Inputs(names) => self.tracker.set_inputs(source, names),
            Report::Progress { input, state, .. } => {
                let activity = match state {
                    InputState::Reading => Activity::Reading,
                    InputState::AtEnd => Activity::AtEnd,
                    InputState::WasAtEnd(then) => Activity::WasAtEnd(*then),
                    InputState::Unreachable(_) => Activity::Unreachable,
                };
                self.tracker.set_activity(source, input, activity, now());
            }
            Report::CaughtUp => return self.tracker.set_caught_up(source),
            Report::Delivery(_) | Report::Gap(_) | Report::Truncation => return,
        }
        self.reporting.insert(source.into());
    }

    /// Whether what the source delivers now is part of what it held when it was first read.
    pub fn is_first_backfill(&self, source: &str) -> bool {
        self.tracker.is_first_backfill(source)
    }

    /// Notes the events of a delivery that went into the log.
    pub fn observe(&mut self, source: &str, input: &str, events: &Events, backfill: bool) {
        if input.is_empty() && events.is_empty() {
            return;
        }
        let arrival = self.tracker.observe(source, input, events.times(), backfill, now());
        if let Some(micros) = arrival.lateness {
            self.lateness.with_label_values(&[source]).observe(micros as f64 / 1e6);
        }
        if !self.reporting.contains(source) {
            self.tracker.set_activity(source, input, Activity::AtEnd, now());
        }
    }

    /// Takes a step that is due, and adds it and the tracker's state to the coming commit. It is called last before
    /// that, for when nothing else has happened the step is only promised.
    pub fn record(&mut self, hub: &Hub, log: &mut Log) -> Result<()> {
        let is_idle = self.tracker.state() == self.recorded && self.last_noted.elapsed() < LONGEST_PROMISE;
        let is_due = hub.mode != Mode::Rebuild && self.last_step.elapsed() >= SHORTEST_STEP;
        if is_due && let Some(watermark) = self.step(hub, false) {
            log.promise_watermark(watermark)?;
        }
        self.recorded = self.tracker.state();
        // A stream that is behind would never see a promise that outlived the intake.
        let may_be_last = hub.is_stopping() || hub.mode != Mode::Live;
        if !is_idle || !log.is_settled() || may_be_last {
            log.keep_promise()?;
            log.note(NOTE.0, NOTE.1, serde_json::to_value(&self.recorded)?);
            self.last_noted = Instant::now();
        }
        Ok(())
    }

    /// Takes a step now that every source has caught up or failed. Unless the daemon is live, it ends time.
    pub fn catch_up(&mut self, hub: &Hub, log: &mut Log) -> Result<()> {
        // A rebuild reads no source, so it leaves time where it stood.
        if hub.mode == Mode::Rebuild && self.tracker.watermark().is_some() {
            return Ok(());
        }
        let is_end = hub.mode != Mode::Live && hub.sources.locked().values().all(|source| source.failure.is_none());
        Ok(self.step(hub, is_end).map_or(Ok(()), |watermark| log.append_watermark(watermark))?)
    }

    fn step(&mut self, hub: &Hub, is_end: bool) -> Option<Time> {
        let scheduled = hub.verification.workers.locked().values().map(|worker| worker.scheduled).max()?;
        self.last_step = Instant::now();
        self.tracker.set_scheduled(scheduled);
        for (name, _) in hub.sources.locked().iter().filter(|(_, source)| source.failure.is_some()) {
            self.tracker.set_failed(name);
        }
        if is_end { self.tracker.finish() } else { self.tracker.step(now()) }
    }
}

fn lateness(settings: &Settings, source: &str) -> i64 {
    if source == OtlpSettings::SOURCE {
        return settings.otlp.lateness.micros();
    }
    let source = settings.sources.get(source);
    let mapping = source.map(SourceSettings::own_mapping).unwrap_or_default().or(settings.mapping.clone());
    source.and_then(|source| source.lateness).or(mapping.lateness()).unwrap_or(DEFAULT_LATENESS).micros()
}
