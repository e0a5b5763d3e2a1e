//! Runs the pipeline on stored logs for commands: it shows progress, and says what became of the records.

use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use weir_decode::{Decoded, Decoder};
use weir_pipeline::{Budget, Coverage, Error, Filter, Input, Latest, Pipeline, Reading, Risk, RiskOptions, Stretch};
use weir_report::escape;
use weir_report::wording::counted;
use weir_risk::Counting;
use weir_rules::RuleStatistics;
use weir_schemas::{Events, Time};

use crate::settings::Settings;

/// Reads the logs that a command names.
pub trait Reader {
    /// Gives `each` their records in order, and stops at the first error.
    fn read(
        &self,
        decoder: &Decoder,
        names: &[String],
        each: &mut dyn FnMut(Decoded) -> Result<(), Error>,
    ) -> Result<(), Error>;
}

/// Some logs, with the settings that map and filter them.
#[derive(Clone, Copy)]
pub(crate) struct Logs<'a> {
    pub reader: &'a dyn Reader,
    pub names: &'a [String],
    pub settings: &'a Settings,
}

/// [`Logs`] as a pipeline takes them.
pub(crate) struct Decoding<'a>(Logs<'a>, Decoder);

impl Input for Decoding<'_> {
    fn read(self, each: &mut dyn FnMut(Decoded) -> Result<(), Error>) -> Result<(), Error> {
        self.0.reader.read(&self.1, self.0.names, each)
    }
}

impl Logs<'_> {
    /// Has `analyse` read them.
    pub fn read<T>(self, analyse: impl FnOnce(&Pipeline, Decoding<'_>, &mut Reading) -> Result<T, Error>) -> Result<T> {
        self.read_with(Decoder::new(&self.settings.mapping)?, analyse)
    }

    fn read_with<T>(
        self,
        decoder: Decoder,
        analyse: impl FnOnce(&Pipeline, Decoding<'_>, &mut Reading) -> Result<T, Error>,
    ) -> Result<T> {
        let pipeline = Pipeline::new(Filter::new(&self.settings.filter)?, std::env::temp_dir());
        let mut reading = Reading::default();
        let outcome = analyse(&pipeline, Decoding(self, decoder), &mut reading);
        pipeline.filter().warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        conclude(&reading, outcome)
    }

    /// Gives `each` the events as a stream gets them.
    pub fn events(self, each: impl FnMut(&Events) -> weir_sdk::Result<()>) -> Result<()> {
        self.read(|pipeline, logs, reading| pipeline.events(logs, Time::MAX, reading, each))
    }

    /// The same, for a command that needs steps to end but not their times. A log with no times is taken in its own order.
    pub fn steps(self, each: impl FnMut(&Events) -> weir_sdk::Result<()>) -> Result<()> {
        self.read_with(Decoder::new(&self.settings.mapping)?.accepting_untimed(), |pipeline, logs, reading| {
            pipeline.events(logs, Time::MAX, reading, each)?;
            reading.lifecycles.ensure_understood()
        })
    }

    /// The matrix of the settings' first scope. What was left out, and why a matrix is empty, go to the log.
    pub fn risk(self, stretch: Stretch, latest: Option<Budget>) -> Result<Risk> {
        let settings = self.settings;
        let options = RiskOptions {
            counting: Counting { scopes: [settings.risk.scope()].into(), ..settings.risk.counting() },
            limits: settings.risk.limits(),
            weights: settings.risk.weights,
            stretch,
            latest,
        };
        let risk = self.read(|pipeline, logs, reading| pipeline.risk(logs, &options, reading))?;
        report_coverage(risk.coverage);
        if let Some(why) = &risk.why_empty {
            tracing::warn!("the matrix is empty: {why}");
        }
        Ok(risk)
    }

    /// The executions that risk counts, or as many of the latest as fit in memory.
    pub fn executions(self, stretch: Stretch) -> Result<Latest> {
        let (latest, coverage) =
            self.read(|pipeline, logs, reading| pipeline.executions(logs, stretch, Budget::GENEROUS, reading))?;
        report_coverage(coverage);
        if latest.is_truncated {
            tracing::warn!("only the last {} executions fit in memory; --until chooses earlier ones", latest.rows());
        }
        Ok(latest)
    }
}

/// Says what became of the records of a whole log. Gives the `outcome` of its analysis, unless that was given nothing.
pub fn conclude<T>(reading: &Reading, outcome: Result<T, Error>) -> Result<T> {
    report(reading);
    let outcome = outcome?;
    reading.ensure_events()?;
    reading.lifecycles.advice().iter().for_each(|advice| tracing::warn!("{}", escape::terminal(advice)));
    Ok(outcome)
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

/// Says which starts and ends are in no execution.
pub fn report_coverage(coverage: Coverage) {
    let left_out = [
        (coverage.instants, "end", "with no start"),
        (coverage.unfinished, "start", "with no end"),
        (coverage.too_long, "execution", "over --max-duration"),
    ];
    let describe = |(count, noun, why)| (count > 0).then(|| format!("{} {why}", counted(count, noun)));
    let left_out = Vec::from_iter(left_out.into_iter().filter_map(describe));
    let line = format!("{}; not counted: {}", counted(coverage.executions, "execution"), left_out.join(", "));
    // Any log has a few at its edges.
    if coverage.instants + coverage.unfinished > coverage.executions / 10 {
        tracing::warn!("{line}");
    } else if !left_out.is_empty() {
        tracing::info!("{line}");
    }
}

/// Points out what would make an empty result mean nothing.
pub fn report_rule(rule: &RuleStatistics) {
    weir_runtime::rules::warn_of_errors(rule, rule.errors);
    let unmatched = rule.matches.iter().filter(|(_, count)| *count == 0).map(|(step, _)| step.as_str());
    let unmatched = unmatched.collect::<Vec<_>>().join(", ");
    if !unmatched.is_empty() {
        tracing::warn!("{}", escape::terminal(&format!("rule {}: no event matched {unmatched}", rule.rule)));
    }
}

/// Files, globs and `-` for standard input, with a progress bar.
pub(crate) struct Files;

impl Reader for Files {
    fn read(
        &self,
        decoder: &Decoder,
        patterns: &[String],
        each: &mut dyn FnMut(Decoded) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let progress = Progress::new();
        let outcome = decoder.read_logs(patterns, |done, total| progress.show(done, total), each);
        progress.bar.finish_and_clear();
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

    fn new() -> Self {
        let templates = ["{wide_bar} {bytes}/{total_bytes}, {eta} left", "{bytes} read, at {bytes_per_sec}"];
        let [style, endless] = templates.map(|text| ProgressStyle::with_template(text).expect("a valid template"));
        Self { bar: ProgressBar::hidden().with_style(style), began: Instant::now(), endless }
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
