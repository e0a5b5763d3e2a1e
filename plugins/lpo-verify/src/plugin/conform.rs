//! `weir conform`.

use std::path::{Path, PathBuf};

use weir_schemas::Row;
use weir_sdk::{Console, Exit, Format, Order, Output, Result, Stream, say};

use super::files;
use crate::live::{
    CaseReport, Checker, Conformance, DeviationCount, Failures, Model, Options, Touching, count_deviations,
};
use crate::picture;

const MAX_SUMMED_UP: usize = 10;

const EXAMPLES: &str = "Examples:
  weir conform order.bpmn events.jsonl
  weir conform claims.pnml claims.xes.gz --ignore 'audit *' -o verdicts.csv";

/// Check every case of a log against a Petri net or BPMN model
///
/// A case fits, is incomplete, violates the model, or is unknown. Steps that overlap must be able to do so in the model.
/// The commonest deviations are summed up on stderr. Exits with 1 if a case violates the model or is unknown.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// A PNML, .pn or BPMN file
    model: PathBuf,
    /// Event logs
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Check only this process, with the model of that id or name if the file has several
    #[arg(long, value_name = "NAME")]
    for_process: Option<String>,
    /// An activity that the model need not have, or a pattern with *
    #[arg(long, value_name = "ACTIVITY")]
    ignore: Vec<String>,
    /// How a step that ends stands to one that starts at the same instant
    #[arg(long, value_enum, default_value_t)]
    touching: Touching,
    /// What an execution that fails or is cancelled means
    #[arg(long, value_enum, default_value_t)]
    failures: Failures,
    /// The most markings to visit for one step, before a case is unknown
    #[arg(long, value_name = "N", default_value_t = Options::default().budget as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    budget: u32,
    /// Draw the model with its deviations in this folder, as SVG and DOT
    #[arg(long, value_name = "FOLDER")]
    pictures: Option<PathBuf>,
}

pub(super) fn run(arguments: Arguments, console: &dyn Console) -> Result<Exit> {
    let Arguments { model: path, logs, for_process, ignore, touching, failures, budget, pictures } = arguments;
    let models = Model::read(&path, &files::read(&path)?, for_process.as_deref(), &ignore)?;
    let mut checker =
        Checker::new(models.clone(), Options { touching, failures, budget: budget as usize, ..Options::default() });
    console.events(&logs, Order::Steps, &mut |events| checker.events(events, &mut Output::default()))?;
    let reports = checker.reports();
    if reports.is_empty() && checker.unchecked() > 0 {
        let processes: Vec<&str> =
            models.iter().map(|model| model.process.as_deref().unwrap_or(&model.net.id)).collect();
        let processes = processes.join("` or `");
        return Err(format!("no event belongs to the process `{processes}`; choose one with --for-process").into());
    }
    if reports.is_empty() {
        return Err("no event is a step of a case, so nothing was checked; see --ignore and --lifecycle".into());
    }
    let deviations = count_deviations(&reports);
    if let Some(folder) = pictures {
        draw(&folder, &models, &deviations)?;
    }
    write(&reports, console)?;
    summary(&reports, &deviations, checker.unchecked()).iter().for_each(|line| say(line));
    let is_fine = |report: &CaseReport| matches!(report.verdict, Conformance::Fits | Conformance::Incomplete);
    Ok(if reports.iter().all(is_fine) { Exit::Fine } else { Exit::Findings })
}

/// People get fewer columns, since the message holds the rest.
fn write(reports: &[CaseReport], console: &dyn Console) -> Result<()> {
    let mut table = CaseReport::to_batch(reports);
    if reports.iter().all(|report| report.time.is_ordinal()) {
        table.remove_column(table.schema().index_of("time")?);
    }
    if console.format() != Format::Table {
        return console.write_table(&table);
    }
    let has_processes = reports.iter().any(|report| report.process.is_some());
    let shown = ["case", "verdict"].into_iter().chain(has_processes.then_some("process")).chain(["time", "message"]);
    let columns: Vec<usize> = shown.filter_map(|name| table.schema().index_of(name).ok()).collect();
    console.write_table(&table.project(&columns)?)
}

fn draw(folder: &Path, models: &[Model], deviations: &[DeviationCount]) -> Result<()> {
    models.iter().zip(1..).try_for_each(|(model, number)| {
        let graph = picture::deviations(&model.net, &model.name, deviations.iter().filter(|d| d.model == model.name));
        files::write_picture(folder, &if models.len() == 1 { "net".into() } else { format!("net-{number}") }, &graph)
    })
}

fn summary(reports: &[CaseReport], deviations: &[DeviationCount], unchecked: u64) -> Vec<String> {
    let count =
        |verdict: &Conformance| format!("{} {verdict}", reports.iter().filter(|r| r.verdict == *verdict).count());
    let counts: Vec<String> = Conformance::ALL.iter().map(count).collect();
    let mut lines = vec![format!("cases: {}", counts.join(", "))];
    lines.extend((unchecked > 0).then(|| format!("events of other processes, not checked: {unchecked}")));
    lines.extend((!deviations.is_empty()).then(|| "commonest deviations:".to_owned()));
    for DeviationCount { step, cause, cases, example, .. } in deviations.iter().take(MAX_SUMMED_UP) {
        lines.push(format!("{cases:>8}  `{step}` {cause} (as in case {example})"));
    }
    lines
}
