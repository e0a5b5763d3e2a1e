//! `weir rank`, `weir evaluate` and `weir run-groups`, and the flags that they share.

mod evaluate;
mod events;
mod fetch;
mod rank;
mod run_groups;

use std::path::{Path, PathBuf};

use weir_expr::Period;
use weir_report::escape;
use weir_schemas::{Cell, Events, Row};
use weir_sdk::{Command, Console, File, Order, Result, say};

use crate::catalogue::{Catalogue, TEST_ATTRIBUTE, TestRun, Times, Variants};
use crate::problem::EMPTY_MATRIX;
use crate::strategy::{Options, Shape, Strategy};

/// The plugin's commands.
pub fn all() -> Vec<Command> {
    vec![
        Command::new("rank", rank::run).reads_matrix().writes_results(),
        Command::new("evaluate", evaluate::run).reads_matrix().writes_results(),
        Command::new("run-groups", run_groups::run).reads_logs().writes_results(),
    ]
}

#[derive(Debug, clap::Args)]
struct Sources {
    /// The event logs that give the risk matrix
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    /// The test catalogue, in JSON, CSV or TOML; without one, each case variant of the logs is a test
    #[arg(long, value_name = "FILE", group = "catalogue")]
    tests: Option<PathBuf>,
    /// Learn the catalogue from the log of a test run
    #[arg(long, value_name = "LOG", group = "catalogue")]
    test_log: Vec<PathBuf>,
    /// The attribute of that log which names an event's test
    #[arg(long, value_name = "NAME", default_value = TEST_ATTRIBUTE)]
    test_attribute: String,
    /// A JUnit XML report, or a folder of them, whose times replace the catalogue's
    #[arg(long, value_name = "PATH", requires = "catalogue")]
    times: Vec<PathBuf>,
}

#[derive(Debug, clap::Args)]
struct Grouping {
    /// The most tests in a group [default: 4 when ranking by cover, else as many as the paper's groups have]
    #[arg(long, value_name = "N")]
    group_size: Option<usize>,
    /// Cut the list where its summed test time would pass this, such as 2h
    #[arg(long, value_name = "TIME")]
    budget: Option<Period>,
    /// Have cover ignore pairs that are likely but were never seen, which count in groups of 7 or more
    #[arg(long)]
    seen_only: bool,
    /// The seed for random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    shape: Shape,
}

impl Sources {
    fn load(&self, console: &dyn Console) -> Result<(Vec<Cell>, Catalogue)> {
        // The catalogue's faults show before a long log is read.
        let given = self.given_catalogue(console)?;
        let matrix = Cell::from_batch(&console.matrix(&self.logs)?)?;
        if matrix.is_empty() {
            return Err(EMPTY_MATRIX.into());
        }
        let catalogue = given.map_or_else(|| self.variants(console), Ok)?;
        Ok((matrix, catalogue))
    }

    /// What suspects are sought among. With no failure in the `matrix` there are none, and the logs are not read again.
    fn executions(&self, matrix: &[Cell], console: &dyn Console) -> Result<Vec<Events>> {
        let mut batches = Vec::new();
        if matrix.iter().any(|cell| cell.failures > 0) {
            console.events(&self.logs, Order::Executions, &mut |executions| {
                batches.push(executions.clone());
                Ok(())
            })?;
        }
        Ok(batches)
    }

    fn given_catalogue(&self, console: &dyn Console) -> Result<Option<Catalogue>> {
        let reports = self.times.iter().map(|path| read_reports(path)).collect::<Result<Vec<_>>>()?;
        let times = Times::read(reports.iter().flatten())?;
        if self.test_log.is_empty() {
            return self
                .tests
                .as_deref()
                .map(|path| Catalogue::read(&read(path, Catalogue::MAX_BYTES)?, &times))
                .transpose();
        }
        let mut run = TestRun::new(&self.test_attribute);
        console.events(&self.test_log, Order::EventTime, &mut |events| {
            run.add(events);
            Ok(())
        })?;
        run.finish(&times).map(Some)
    }

    fn variants(&self, console: &dyn Console) -> Result<Catalogue> {
        let mut variants = Variants::default();
        console.events(&self.logs, Order::EventTime, &mut |events| {
            variants.add(events);
            Ok(())
        })?;
        variants.finish()
    }
}

impl Grouping {
    fn options(&self, strategy: Strategy) -> Result<Options> {
        let Self { group_size, budget, seen_only, seed, shape } = *self;
        let options = Options { strategy, group_size, budget, seed, shape, seen_only };
        options.check().map(|()| options)
    }
}

fn read(path: &Path, limit: usize) -> Result<File> {
    let bytes = weir_sdk::read_file(path, limit).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(File { path: path.into(), bytes })
}

/// The file, or the XML files in and below the folder.
fn read_reports(path: &Path) -> Result<Vec<File>> {
    let mut reports = Vec::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
        let entry = entry?;
        let is_xml = entry.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"));
        if !entry.path().is_dir() && (is_xml || entry.depth() == 0) {
            reports.push(read(entry.path(), Times::MAX_BYTES)?);
        }
    }
    if reports.is_empty() { Err(format!("{} has no .xml files", path.display()).into()) } else { Ok(reports) }
}

fn warn<'a>(notes: impl IntoIterator<Item = &'a String>) {
    notes.into_iter().for_each(|note| say(&format!("warning: {note}")));
}

/// Lines for people, in which names cannot drive the terminal.
fn write_lines(console: &dyn Console, lines: &[String]) -> Result<()> {
    console.write_document(escape::lines(lines).as_bytes())
}
