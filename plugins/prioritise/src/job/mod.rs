//! The daemon's `ranking` job.

mod metrics;

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_expr::Period;
use weir_schemas::{Cell, Row, Time};
use weir_sdk::{Input, Inputs, Job, Level, Output, Result};

use crate::catalogue::{Catalogue, TEST_ATTRIBUTE, TestRun, Times, Variants};
use crate::changes::Changes;
use crate::problem::{EMPTY_MATRIX, Problem};
use crate::ranking::{MadeFrom, Ranking};
use crate::strategy::{Options, Shape, Strategy};
use crate::tables::{PairRow, group_rows, pair_rows};

const NIGHTLY: &str = "0 2 * * *";

/// The keys of `[plugins.prioritise]`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The test catalogue, in JSON, CSV or TOML. With neither this nor `test_log`, each case variant is a test.
    tests: Option<PathBuf>,
    /// The log of a test run, from which to learn the catalogue.
    test_log: Option<PathBuf>,
    /// The attribute of `test_log` that names an event's test; by default `test.id`.
    test_attribute: Option<String>,
    /// A JUnit XML report, or a folder of them, whose times replace the catalogue's.
    times: Option<PathBuf>,
    /// Which of the daemon's scopes to rank; by default its first.
    scope: Option<String>,
    /// Only executions that end this close to the newest, such as "7d"; by default all.
    window: Option<Period>,
    /// How groups are built and ordered; by default `cover`.
    strategy: Strategy,
    /// The most tests in a group; by default 4 for `cover`.
    group_size: Option<usize>,
    /// The most test time in all, such as "2h".
    budget: Option<Period>,
    /// Whether `cover` ignores pairs that are likely but were never seen, which count in groups of 7 or more.
    seen_only: bool,
    /// The seed for the strategies other than `cover`.
    seed: u64,
    /// For the paper's groups, the partners that each activity brings in (gDist); by default 5.
    partners: Option<usize>,
    /// For the paper's groups, the levels of partners (gLvl); by default 3.
    levels: Option<usize>,
}

impl Settings {
    fn options(&self) -> Options {
        let usual = Shape::default();
        let shape =
            Shape { partners: self.partners.unwrap_or(usual.partners), levels: self.levels.unwrap_or(usual.levels) };
        let Self { strategy, group_size, budget, seed, seen_only, .. } = *self;
        Options { strategy, group_size, budget, seed, shape, seen_only }
    }
}

/// The job and its inputs.
pub fn plan(settings: &Settings) -> Result<Job> {
    settings.options().check()?;
    let window_micros = settings.window.map(Period::micros);
    let job = Job::new("ranking")
        .schedule(NIGHTLY)
        .input("matrix", Input::Matrix { scope: settings.scope.clone(), window_micros })
        .input("executions", Input::Executions { window_micros })
        .input("previous", Input::Previous { output: "ranking.json".into() })
        .input("previous_pairs", Input::Previous { output: "pairs".into() });
    let job = match (settings.tests.clone(), settings.test_log.clone()) {
        (Some(_), Some(_)) => return Err("set `tests` or `test_log`, not both".into()),
        (Some(path), None) => job.input("tests", Input::File { path }),
        (None, Some(path)) => job.input("events", Input::Log { path }),
        (None, None) if settings.times.is_some() => return Err("`times` needs `tests` or `test_log`".into()),
        (None, None) => job.input("events", Input::History { window_micros }),
    };
    Ok(match settings.times.clone() {
        Some(path) => job.input("times", Input::Tree { path, extensions: vec!["xml".into()] }),
        None => job,
    })
}

/// Reads the files, to find their faults before the first night does.
pub fn check(inputs: &Inputs) -> Result<()> {
    let times = Times::read(inputs.files("times"))?;
    inputs.file("tests").map_or(Ok(()), |file| Catalogue::read(file, &times).map(drop))
}

/// Makes `ranking.json`, the tables `ranking` and `pairs`, and the metrics.
pub fn run(settings: &Settings, now: Time, inputs: &Inputs, out: &mut Output) -> Result<()> {
    let (mut ranking, pairs) = rank(settings, inputs)?;
    ranking.created = Some(now);
    // This ranking is served, and a command may hold a password.
    ranking.catalogue.iter_mut().for_each(|test| test.command = None);
    // A previous ranking that cannot be read must not block every later one.
    match previous(inputs) {
        Ok(previous) => {
            ranking.changes = previous.map(|(old, old_pairs)| Changes::between((&old, &old_pairs), (&ranking, &pairs)));
        }
        Err(error) => ranking.notes.push(format!("the previous ranking cannot be compared: {error}")),
    }

    for note in &ranking.notes {
        out.log(Level::Warning, note);
    }
    let changes = ranking.changes.as_ref().map(|changes| format!("; since the previous run: {}", changes.summary));
    out.log(Level::Info, format!("ranked {}{}", ranking.summary(), changes.unwrap_or_default()));
    metrics::report(&ranking, out);
    out.table("ranking", Row::to_batch(&group_rows(&ranking.groups)));
    out.table("pairs", Row::to_batch(&pairs));
    out.file("ranking.json", ranking.json());
    Ok(())
}

fn rank(settings: &Settings, inputs: &Inputs) -> Result<(Ranking, Vec<PairRow>)> {
    let matrix = inputs.rows::<Cell>("matrix")?;
    if !matrix.iter().any(|cell| cell.exposure > 0.0) {
        // A daemon with nothing concurrent to watch is not unhealthy.
        let notes = vec![EMPTY_MATRIX.into()];
        return Ok((Ranking { strategy: settings.strategy, notes, ..Ranking::default() }, Vec::new()));
    }
    let (catalogue, options) = (catalogue(settings, inputs)?, settings.options());
    let problem = Problem::new(&matrix, &catalogue)?.with_suspects(&inputs.events("executions")?);
    let (ranking, ranks) = Ranking::new(&problem, &options, options.groups(&problem)?);
    let made_from = Some(made_from(settings, &matrix, problem.tests.len()));
    Ok((Ranking { made_from, ..ranking }, pair_rows(&problem, &ranks)))
}

fn made_from(settings: &Settings, matrix: &[Cell], tests: usize) -> MadeFrom {
    let executions = BTreeMap::from_iter(matrix.iter().map(|cell| (&cell.activity, cell.executions)));
    let file = settings.tests.as_ref().or(settings.test_log.as_ref());
    MadeFrom {
        scope: settings.scope.clone(),
        window: settings.window.map(|window| window.to_string()),
        activities: executions.len(),
        executions: executions.values().sum(),
        tests,
        tests_file: file.and_then(|path| path.file_name()).map(|name| name.to_string_lossy().into()),
    }
}

fn catalogue(settings: &Settings, inputs: &Inputs) -> Result<Catalogue> {
    let (times, events) = (Times::read(inputs.files("times"))?, inputs.events("events")?);
    if let Some(file) = inputs.file("tests") {
        Catalogue::read(file, &times)
    } else if settings.test_log.is_some() {
        let mut run = TestRun::new(settings.test_attribute.as_deref().unwrap_or(TEST_ATTRIBUTE));
        events.iter().for_each(|batch| run.add(batch));
        run.finish(&times)
    } else {
        let mut variants = Variants::default();
        events.iter().for_each(|batch| variants.add(batch));
        variants.finish()
    }
}

fn previous(inputs: &Inputs) -> Result<Option<(Ranking, Vec<PairRow>)>> {
    let Some(file) = inputs.file("previous") else { return Ok(None) };
    Ok(Some((serde_json::from_slice(&file.bytes)?, inputs.rows("previous_pairs")?)))
}
