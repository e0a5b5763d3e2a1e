//! Reads stored logs for one-shot commands: decoded, without duplicates, filtered, with the rejects summed up.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use foldhash::HashSet;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use weir_decode::{Decoded, Decoder, Reason, Reject};
use weir_pipeline::{Filter, WholeExecutions};
use weir_report::escape;
use weir_report::wording::counted;
use weir_runtime::streams::Sorter;
use weir_schemas::Events;

use crate::settings::Settings;

/// Hands the events of `patterns` to `sink`, with those of one time in input order. Fails if most records are rejected.
pub fn read(patterns: &[String], settings: &Settings, mut sink: impl FnMut(&Events) -> Result<()>) -> Result<Reading> {
    let (decoder, filter) = (Decoder::new(&settings.mapping)?, Filter::new(&settings.filter)?);
    let (mut reading, mut seen) = (Reading::default(), HashSet::default());
    let (mut fresh_count, mut kept_count) = (0, 0);
    let mut keep = |events: &Events| {
        kept_count += events.len() as u64;
        sink(events)
    };
    // From the first row that may be half of an execution, `where` can judge only once all are sorted.
    let mut unjudged: Option<Sorter> = None;
    let progress = Progress::new()?;
    let take = |Decoded { events, rejects, skipped }| {
        rejects.into_iter().for_each(|reject| reading.reject(reject));
        let is_new = |event: weir_schemas::Event<'_>| event.fingerprint().is_none_or(|print| seen.insert(print));
        let fresh = if events.has_ids() { events.filter(is_new) } else { events.clone() };
        reading.duplicates += (events.len() - fresh.len()) as u64;
        reading.skipped += skipped;
        fresh_count += fresh.len() as u64;
        if filter.has_conditions() && (unjudged.is_some() || WholeExecutions::is_needed(&fresh)) {
            unjudged.get_or_insert_with(|| Sorter::new(None)).push(filter.select(&fresh))
        } else {
            keep(&filter.apply(&fresh))
        }
    };
    let outcome = decoder.read_logs(patterns, |done, total| progress.show(done, total), take);
    progress.bar.finish_and_clear();
    outcome?;
    if let Some(sorter) = unjudged {
        let mut executions = WholeExecutions::new(&filter);
        sorter.unpaired(|events| keep(&executions.push(events)?))?;
        keep(&executions.finish())?;
    }
    (reading.events, reading.skipped) = (kept_count, reading.skipped + fresh_count - kept_count);
    reading.report()?;
    Ok(reading)
}

/// What became of the records.
#[derive(Debug, Default)]
pub struct Reading {
    pub events: u64,
    pub duplicates: u64,
    pub skipped: u64,
    rejects: BTreeMap<Reason, (u64, Vec<Reject>)>,
}

impl Reading {
    const EXAMPLES: usize = 3;

    fn reject(&mut self, reject: Reject) {
        let (count, first) = self.rejects.entry(reject.reason).or_default();
        *count += 1;
        if first.len() < Self::EXAMPLES {
            first.push(reject);
        }
    }

    fn report(&self) -> Result<()> {
        for (reason, (count, first)) in &self.rejects {
            let positions: Vec<&str> = first.iter().map(|reject| reject.position.as_str()).collect();
            let line = format!("{count} rejected as {reason}, first at {}: {}", positions.join(", "), first[0].message);
            tracing::warn!("{}", escape::terminal(&line));
        }
        if self.duplicates + self.skipped > 0 {
            let (events, duplicates) = (counted(self.events, "event"), counted(self.duplicates, "duplicate"));
            tracing::info!("{events} read; {duplicates} dropped, {} skipped", self.skipped);
        }
        let rejected: u64 = self.rejects.values().map(|(count, _)| count).sum();
        ensure_mostly_read(rejected, rejected + self.events + self.duplicates + self.skipped)
    }
}

/// Input of which most records are rejected is unusable.
pub fn ensure_mostly_read(rejected: u64, records: u64) -> Result<()> {
    ensure!(rejected <= records / 2, "most records were rejected: {rejected} of {records}");
    Ok(())
}

/// Shows only on a terminal, and only once reading has taken a while.
struct Progress {
    bar: ProgressBar,
    began: Instant,
    /// For when more has been read than the files hold, as from a pipe, so that the end is unknown.
    endless: ProgressStyle,
}

impl Progress {
    const PATIENCE: Duration = Duration::from_millis(500);

    fn new() -> Result<Self> {
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
        let endless = ProgressStyle::with_template("{bytes} read, at {bytes_per_sec}")?;
        Ok(Self { bar: ProgressBar::hidden().with_style(style), began: Instant::now(), endless })
    }

    fn show(&self, done: u64, total: u64) {
        if done > total {
            self.bar.set_style(self.endless.clone());
        }
        self.bar.set_length(total);
        self.bar.set_position(done);
        if self.bar.is_hidden() && self.began.elapsed() > Self::PATIENCE {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }
}
