//! The daemon's job: the same analysis on a schedule, and the coverage of its sequences by the daemon's events.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_expr::Period;
use weir_schemas::Row;
use weir_sdk::{Input, Inputs, Job, Level, Output, Plan, Result};

use crate::output::{FindingRow, findings, graph_files, sarif};
use crate::report::{LintKind, Report};
use crate::{Coverage, LARGEST_FILE, Observations, Options, SequenceCoverage, Source, analyse};

/// The keys of `[plugins.forkjoin]`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The folder of Java sources, such as "src/main/java". Without it there is no job.
    sources: Option<PathBuf>,
    /// The most sequences to list for one task.
    max_sequences: NonZeroUsize,
    /// Whether to list orders that differ on no dependence too.
    all_orders: bool,
    /// Whether to compare the sequences with the daemon's events.
    coverage: bool,
    /// How far back from the newest event coverage looks, such as "7d"; by default over all history.
    window: Option<Period>,
    /// Whether to store each task's graphs, as SVG and DOT.
    graphs: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let max_sequences = crate::command::default_cap();
        Self { sources: None, max_sequences, all_orders: false, coverage: true, window: None, graphs: false }
    }
}

pub fn plan(settings: &Settings) -> Plan {
    let Some(path) = settings.sources.clone() else { return Plan::default() };
    let job = Job::new("forkjoin")
        .schedule("0 * * * *")
        .input("sources", Input::Tree { path, extensions: vec!["java".into()] });
    let history = Input::History { window_micros: settings.window.map(Period::micros) };
    Plan::default().job(if settings.coverage { job.input("events", history) } else { job })
}

pub fn check(inputs: &Inputs) -> Result<()> {
    inputs.file("sources").map(drop).ok_or_else(|| "sources: there are no .java files in this folder".into())
}

pub fn run(settings: &Settings, inputs: &Inputs, out: &mut Output) -> Result<()> {
    check(inputs)?;
    let (large, files): (Vec<_>, Vec<_>) = inputs.files("sources").partition(|file| file.bytes.len() > LARGEST_FILE);
    let sources: Vec<Source> =
        files.into_iter().map(|file| Source::new(file.path.to_string_lossy(), &file.bytes)).collect();
    let mut report =
        analyse(&sources, Options { max_sequences: settings.max_sequences.get(), all_orders: settings.all_orders })?;
    report.problems.extend(large.into_iter().map(|file| crate::unread(&file.path, crate::too_large())));

    out.file("report.json", serde_json::to_vec(&report)?);
    out.file("report.sarif", serde_json::to_vec(&sarif(&report))?);
    out.table("findings", FindingRow::to_batch(&findings(&report)));
    if settings.graphs {
        graph_files(&report).into_iter().for_each(|(name, graph)| out.file(&name, graph));
    }
    measure(&report, out);
    if settings.coverage {
        let mut observations = Observations::default();
        inputs.events("events")?.iter().for_each(|events| observations.add(&report, events));
        publish(&observations.coverage(&report), out);
    }
    Ok(())
}

fn measure(report: &Report, out: &mut Output) {
    let tasks = || report.tasks.iter();
    out.gauge("tasks", "Task classes in the sources", &[], tasks().count() as f64);
    let conflicts = tasks().flat_map(|task| &task.conflicts).count();
    out.gauge("conflicts", "Pairs of accesses that may race", &[], conflicts as f64);
    for &kind in LintKind::ALL {
        let count = tasks().flat_map(|task| &task.lints).filter(|lint| lint.kind == kind).count();
        out.gauge("lints", "Misuses of the framework", &[("kind", kind.as_str())], count as f64);
    }
    let problems = report.all_problems();
    out.gauge("problems", "Places that could not be read or followed", &[], problems.len() as f64);
    if let Some(first) = problems.first() {
        out.log(Level::Warning, format!("{first} (1 of {})", problems.len()));
    }
}

fn publish(coverage: &Coverage, out: &mut Output) {
    out.table("coverage", SequenceCoverage::to_batch(&coverage.sequences));
    let seen = coverage.sequences.iter().filter(|sequence| sequence.seen > 0).count();
    for (state, count) in [("seen", seen), ("never", coverage.sequences.len() - seen)] {
        let help = "Generated sequences, by whether a run has followed them";
        out.gauge("sequences", help, &[("state", state)], count as f64);
    }
    for (verdict, &runs) in &coverage.runs {
        let help = "Reported runs of compute(), by how they compare";
        out.gauge("runs", help, &[("verdict", verdict.as_str())], runs as f64);
    }
}
