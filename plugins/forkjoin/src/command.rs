//! `weir forkjoin`.

use std::collections::BTreeSet;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;
use weir_schemas::Row;
use weir_sdk::{Console, Exit, Format, Order, Result, say};

use crate::output::{FindingRow, findings, graph_files, sarif, text};
use crate::{LARGEST_FILE, Observations, Options, Report, SequenceCoverage, Source, Verdict, analyse};

/// List test sequences, conflicts and lints for Java fork/join tasks
#[derive(clap::Args)]
pub struct Args {
    /// Java files, and folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print each task's dependences and sequences even when there are several tasks
    #[arg(long)]
    sequences: bool,
    /// List only a few sequences that together visit every node
    #[arg(long, conflicts_with_all = ["all_orders", "events"])]
    all_nodes: bool,
    /// Also list orders that differ on no dependence
    #[arg(long)]
    all_orders: bool,
    /// The most sequences to list for one task
    #[arg(long, value_name = "N", default_value_t = default_cap())]
    max_sequences: NonZeroUsize,
    /// Write each task's flow graph and dependence graph to this folder, as SVG and DOT
    #[arg(long, value_name = "FOLDER")]
    graphs: Option<PathBuf>,
    /// Write the conflicts and lints to this file as SARIF
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Report instead which sequences the runs in this log have followed
    #[arg(long, value_name = "LOG")]
    events: Vec<PathBuf>,
}

pub fn default_cap() -> NonZeroUsize {
    NonZeroUsize::new(Options::default().max_sequences).unwrap_or(NonZeroUsize::MIN)
}

pub fn run(args: Args, console: &dyn Console) -> Result<Exit> {
    let options = Options { max_sequences: args.max_sequences.get(), all_orders: args.all_orders };
    let (sources, unread) = read_sources(&args.paths)?;
    let mut report = analyse(&sources, options)?;
    report.problems.extend(unread);
    if args.all_nodes {
        report.tasks.iter_mut().for_each(|task| task.sequences.retain(|sequence| sequence.all_nodes));
    }
    if let Some(folder) = &args.graphs {
        for (name, graph) in graph_files(&report) {
            weir_sdk::write_side_file(&folder.join(name), graph)?;
        }
    }
    if let Some(path) = &args.sarif {
        weir_sdk::write_side_file(path, json(&sarif(&report))?)?;
    }
    if console.format() != Format::Table || !args.events.is_empty() {
        report.all_problems().into_iter().for_each(|problem| say(&problem.to_string()));
    }
    if !args.events.is_empty() {
        return coverage(&report, &args.events, console);
    }
    let details = args.sequences || args.all_nodes || report.tasks.len() == 1;
    match console.format() {
        Format::Table => console.write_document(text(&report, details).as_bytes())?,
        Format::Json => console.write_document(json(&report)?.as_bytes())?,
        Format::Csv | Format::Parquet => console.write_table(&FindingRow::to_batch(&findings(&report)))?,
    }
    Ok(if report.has_findings() { Exit::Findings } else { Exit::Fine })
}

fn coverage(report: &Report, logs: &[PathBuf], console: &dyn Console) -> Result<Exit> {
    let mut observations = Observations::default();
    console.events(logs, Order::EventTime, &mut |events| {
        observations.add(report, events);
        Ok(())
    })?;
    let coverage = observations.coverage(report);
    if coverage.runs.values().all(|&runs| runs == 0) {
        return Err(
            "no event names a step of these tasks; give each a case and an activity such as `Sum/37:fork`".into()
        );
    }
    console.write_table(&SequenceCoverage::to_batch(&coverage.sequences))?;
    let counts: Vec<String> = coverage.runs.iter().map(|(verdict, runs)| format!("{runs} {verdict}")).collect();
    say(&format!("runs: {}", counts.join(", ")));
    Ok(if coverage.runs[&Verdict::Impossible] > 0 { Exit::Findings } else { Exit::Fine })
}

/// Reads the named files, and the `.java` files in and below the named folders. Those that cannot be read are problems.
pub fn read_sources(paths: &[PathBuf]) -> Result<(Vec<Source>, Vec<crate::report::Problem>)> {
    let (mut files, mut problems) = (BTreeSet::new(), Vec::new());
    for path in paths {
        fs::metadata(path).map_err(|error| about(path, error))?;
        for entry in WalkDir::new(path) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() || entry.path().is_dir() => {}
                Ok(entry)
                    if entry.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("java")) =>
                {
                    files.insert(entry.into_path());
                }
                Ok(entry) if entry.depth() == 0 => return Err(about(path, "not a .java file or a folder").into()),
                Ok(_) => {}
                Err(error) => problems.push(crate::unread(error.path().unwrap_or(path), &error)),
            }
        }
    }
    let mut sources = Vec::new();
    for (path, source) in files.par_iter().map(|path| (path, read_source(path))).collect::<Vec<_>>() {
        match source {
            Ok(source) => sources.push(source),
            Err(error) => problems.push(crate::unread(path, error)),
        }
    }
    match problems.first() {
        _ if !sources.is_empty() => Ok((sources, problems)),
        Some(problem) => Err(format!("{}: {}", problem.at.file, problem.message).into()),
        None => Err(about(&paths[0], "there are no .java files here").into()),
    }
}

fn read_source(path: &Path) -> Result<Source> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > LARGEST_FILE as u64 {
        return Err(crate::too_large().into());
    }
    Ok(Source::new(path.to_string_lossy(), &fs::read(path)?))
}

fn json(value: &impl serde::Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)? + "\n")
}

fn about(path: &Path, error: impl std::fmt::Display) -> String {
    format!("{}: {error}", path.display())
}
