//! Runs the pipeline on stored logs for commands: it shows progress, and says what became of the records.

use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use weir_decode::{Decoded, Decoder};
use weir_pipeline::{Budget, Coverage, Error, Filter, Input, Latest, Pipeline, Reading, Risk, RiskOptions, Stretch};
use weir_report::escape;
use weir_report::wording::counted;
use weir_risk::Counting;
use weir_schemas::{Events, Time};

use crate::settings::Settings;

/// Has `analyse` read the logs at `patterns`, under the mapping and filter of `settings`.
pub fn read<T>(
    patterns: &[String],
    settings: &Settings,
    analyse: impl FnOnce(&Pipeline, ShownLogs<'_>, &mut Reading) -> Result<T, Error>,
) -> Result<T> {
    read_with(Decoder::new(&settings.mapping)?, patterns, settings, analyse)
}

fn read_with<T>(
    decoder: Decoder,
    patterns: &[String],
    settings: &Settings,
    analyse: impl FnOnce(&Pipeline, ShownLogs<'_>, &mut Reading) -> Result<T, Error>,
) -> Result<T> {
    let logs = ShownLogs { decoder, patterns, progress: Progress::new()? };
    let pipeline = Pipeline::new(Filter::new(&settings.filter)?, std::env::temp_dir());
    let mut reading = Reading::default();
    let outcome = analyse(&pipeline, logs, &mut reading);
    pipeline.filter().warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    report(&reading);
    let outcome = outcome?;
    reading.ensure_events()?;
    reading.lifecycles.advice().iter().for_each(|advice| tracing::warn!("{}", escape::terminal(advice)));
    Ok(outcome)
}

/// Gives `each` the events as a stream gets them.
pub fn events(
    patterns: &[String],
    settings: &Settings,
    each: impl FnMut(&Events) -> weir_sdk::Result<()>,
) -> Result<()> {
    read(patterns, settings, |pipeline, logs, reading| pipeline.events(logs, Time::MAX, reading, each))
}

/// The same, for a command that needs steps to end but not their times. A log with no times is taken in its own order.
pub fn steps(
    patterns: &[String],
    settings: &Settings,
    each: impl FnMut(&Events) -> weir_sdk::Result<()>,
) -> Result<()> {
    read_with(Decoder::new(&settings.mapping)?.accepting_untimed(), patterns, settings, |pipeline, logs, reading| {
        pipeline.events(logs, Time::MAX, reading, each)?;
        reading.lifecycles.ensure_understood()
    })
}

/// The matrix of the settings' first scope. What was left out, and why a matrix is empty, go to the log.
pub fn risk(patterns: &[String], settings: &Settings, stretch: Stretch, latest: Option<Budget>) -> Result<Risk> {
    let options = RiskOptions {
        counting: Counting { scopes: [settings.risk.scope()].into(), ..settings.risk.counting() },
        limits: settings.risk.limits(),
        weights: settings.risk.weights,
        stretch,
        latest,
    };
    let risk = read(patterns, settings, |pipeline, logs, reading| pipeline.risk(logs, &options, reading))?;
    report_coverage(risk.coverage);
    if let Some(why) = &risk.why_empty {
        tracing::warn!("the matrix is empty: {why}");
    }
    Ok(risk)
}

/// The executions that risk counts, or as many of the latest as fit in memory.
pub fn executions(patterns: &[String], settings: &Settings, stretch: Stretch) -> Result<Latest> {
    let (latest, coverage) = read(patterns, settings, |pipeline, logs, reading| {
        pipeline.executions(logs, stretch, Budget::GENEROUS, reading)
    })?;
    report_coverage(coverage);
    if latest.is_truncated {
        tracing::warn!("only the last {} executions fit in memory; --until chooses earlier ones", latest.rows());
    }
    Ok(latest)
}

fn report(reading: &Reading) {
    for (reason, rejects) in &reading.rejects {
        let positions = Vec::from_iter(rejects.examples.iter().map(|reject| reject.position.as_str())).join(", ");
        let line =
            format!("{} rejected as {reason}, first at {positions}: {}", rejects.count, rejects.examples[0].message);
        tracing::warn!("{}", escape::terminal(&line));
    }
    let &Reading { events, duplicates, skipped, expired_starts, .. } = reading;
    if duplicates + skipped > 0 {
        tracing::info!(
            "{} read; {} dropped, {skipped} skipped",
            counted(events, "event"),
            counted(duplicates, "duplicate")
        );
    }
    if expired_starts > 0 {
        tracing::warn!("too many starts waited for an end at once, so the oldest {expired_starts} were given up");
    }
}

fn report_coverage(coverage: Coverage) {
    let left_out = [
        (coverage.instants, "end", "with no start"),
        (coverage.unfinished, "start", "with no end"),
        (coverage.too_long, "execution", "over --max-duration"),
    ];
    let describe = |(count, noun, why)| (count > 0).then(|| format!("{} {why}", counted(count, noun)));
    let left_out = Vec::from_iter(left_out.into_iter().filter_map(describe));
    if !left_out.is_empty() {
        tracing::info!("{}; not counted: {}", counted(coverage.executions, "execution"), left_out.join(", "));
    }
}

/// Logs that show a progress bar while they are read.
pub struct ShownLogs<'a> {
    decoder: Decoder,
    patterns: &'a [String],
    progress: Progress,
}

impl Input for ShownLogs<'_> {
    fn read(self, each: &mut dyn FnMut(Decoded) -> Result<(), Error>) -> Result<(), Error> {
        let outcome = self.decoder.read_logs(self.patterns, |done, total| self.progress.show(done, total), each);
        self.progress.bar.finish_and_clear();
        outcome
    }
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
