//! `weir conform`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use weir_schemas::{Events, Row};
use weir_sdk::{Console, Exit, Format, Order, Output, Result, Stream, say};

use super::files;
use crate::live::{
    CaseReport, Checker, Conformance, DeviationCount, EXTENSIONS, Failures, Model, Options, Ties, Touching,
    count_deviations,
};
use crate::picture;

const MAX_SUMMED_UP: usize = 10;

const EXAMPLES: &str = "Examples:
  weir conform order.bpmn events.jsonl
  weir conform claims.pnml claims.xes.gz --ignore 'audit *' -o verdicts.csv";

/// Check every case of a log against a Petri net or BPMN model
///
/// A case fits, is incomplete, was cancelled, violates the model, or is unknown. Steps that overlap must be able to do so in the model.
/// The commonest deviations are summed up on stderr. Exits with 1 if a case violates the model or is unknown.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// A PNML, .pn or BPMN file, or a folder of them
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
    /// In which order a Petri net takes steps of one instant
    #[arg(long, value_enum, default_value_t)]
    ties: Ties,
    /// What an execution that fails means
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
    let Arguments { model: path, logs, for_process, ignore, touching, ties, failures, budget, pictures } = arguments;
    let paths = files::list(&path, &EXTENSIONS)?;
    let contents = paths.iter().map(|path| files::read(path)).collect::<Result<Vec<_>>>()?;
    let read = Vec::from_iter(paths.iter().zip(&contents).map(|(path, bytes)| (path.as_path(), bytes.as_slice())));
    let models = files::models(&path, &read, for_process.as_deref(), &ignore)?;
    let options = Options { touching, ties, failures, budget: budget as usize, ..Options::default() };
    let open = |models| Model::tell_apart(models).map(|models| (Checker::new(models.clone(), options), models));
    // Whether the numbers in the files' names are the engine's versions shows only once the log has been read.
    let mut numbered = Model::numbered_by_name(&models).and_then(|models| open(models).ok());
    let mut plain = open(models)?;
    let mut versions = BTreeSet::new();
    console.events(&logs, Order::Steps, &mut |events| {
        note_versions(events, &mut versions);
        numbered
            .iter_mut()
            .chain([&mut plain])
            .try_for_each(|(checker, _)| checker.events(events, &mut Output::default()))
    })?;
    let (mut checker, models) = numbered.filter(|(_, models)| are_all_versions(models, &versions)).unwrap_or(plain);
    let reports = checker.reports();
    if reports.is_empty() && checker.unchecked() > 0 {
        let versioned = |model: &Model| match &model.version {
            Some(version) => format!("{}` in version `{version}", model.process()),
            None => model.process().into(),
        };
        let processes = Vec::from_iter(models.iter().map(versioned)).join("` or `");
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
    notes(&models, &versions)
        .iter()
        .chain(&summary(&reports, &deviations, checker.unchecked()))
        .for_each(|line| say(line));
    let is_fine = |report: &CaseReport| {
        matches!(report.verdict, Conformance::Fits | Conformance::Incomplete | Conformance::Cancelled)
    };
    Ok(if reports.iter().all(is_fine) { Exit::Fine } else { Exit::Findings })
}

/// Gathers each process with its version.
fn note_versions(events: &Events, versions: &mut BTreeSet<(String, String)>) {
    let mut last = None;
    for event in events.iter().take(if events.has_elements() { events.len() } else { 0 }) {
        let process = event.process().or(event.qualified().map(|(process, _)| process));
        if let Some((process, version)) =
            process.zip(event.version()).filter(|&named| last.replace(named) != Some(named))
        {
            versions.insert((process.into(), version.into()));
        }
    }
}

/// Whether the models that have versions have just those of the log.
fn are_all_versions(models: &[Model], logged: &BTreeSet<(String, String)>) -> bool {
    let own = BTreeSet::from_iter(
        models.iter().filter_map(|model| Some((model.process().to_owned(), model.version.clone()?))),
    );
    own.iter().eq(logged.iter().filter(|(process, _)| own.iter().any(|(other, _)| other == process)))
}

/// Where the models allow more than they say, and where their versions are not those of the log.
fn notes(models: &[Model], versions: &BTreeSet<(String, String)>) -> Vec<String> {
    let mut notes = Vec::from_iter(models.iter().flat_map(Model::notes));
    for process in BTreeSet::from_iter(models.iter().map(Model::process)) {
        let own = Vec::from_iter(models.iter().filter(|model| model.process() == process).map(|m| m.version.as_ref()));
        let logged = Vec::from_iter(versions.iter().filter(|(other, _)| other == process).map(|(_, version)| version));
        if models.len() == 1 && notes.is_empty() && own == [None] && logged.len() > 1 {
            let count = logged.len();
            notes.push(format!("the log has {count} versions of `{process}`; give a folder with a model of each"));
        } else if !own.contains(&None) {
            let lacking = logged.into_iter().filter(|&version| !own.contains(&Some(version)));
            notes.extend(
                lacking.map(|version| format!("version {version} of `{process}` has no model, and is not checked")),
            );
        }
    }
    notes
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
    let is_shown =
        |&&verdict: &&Conformance| verdict != Conformance::Cancelled || reports.iter().any(|r| r.verdict == verdict);
    let counts: Vec<String> = Conformance::ALL.iter().filter(is_shown).map(count).collect();
    let mut lines = vec![format!("cases: {}", counts.join(", "))];
    lines.extend((unchecked > 0).then(|| format!("events of other processes or versions, not checked: {unchecked}")));
    lines.extend((!deviations.is_empty()).then(|| "commonest deviations:".to_owned()));
    let has_several_models = reports.iter().any(|report| report.model != reports[0].model);
    for DeviationCount { model, step, cause, cases, example } in deviations.iter().take(MAX_SUMMED_UP) {
        let of_model = if has_several_models { format!(" of {model}") } else { String::new() };
        lines.push(format!("{cases:>8}  `{step}` {cause} (as in case {example}{of_model})"));
    }
    lines
}
