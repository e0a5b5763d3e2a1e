//! A folder of scenarios as a test suite.

use std::path::{Path, PathBuf};
use std::time::Instant;

use weir_report::junit::{self, Case, Outcome, Suite};
use weir_schemas::Row;
use weir_sdk::{Console, Exit, Result, say};

use super::lpo::Subject;
use super::{answer, files};
use crate::scenario::Expectation;

const EXTENSIONS: [&str; 4] = ["json", "run", "lpo", "xml"];

weir_schemas::words! {
    /// Whether a scenario did as expected.
    enum TestResult {
        Pass = "pass",
        Fail = "fail",
        Error = "error",
    }
}

weir_schemas::table! {
    struct TestRow {
        scenario: String,
        expect: Option<String>,
        executable: Option<bool>,
        result: TestResult,
        message: String,
    }
}

pub(super) fn run(
    subject: &Subject,
    root: &Path,
    pictures: Option<&Path>,
    junit: Option<&Path>,
    console: &dyn Console,
) -> Result<Exit> {
    let (mut rows, mut cases) = (Vec::new(), Vec::new());
    for path in scenarios(root, junit)? {
        let name = path.strip_prefix(root).ok().filter(|name| *name != Path::new(""));
        let name = name.map_or_else(|| files::title(&path), |name| name.display().to_string());
        let began = Instant::now();
        let (row, outcome) = test(subject, &path, &name, pictures.map(|folder| folder.join(&name)).as_deref());
        cases.push(Case { name, seconds: began.elapsed().as_secs_f64(), outcome, ..Case::default() });
        rows.push(row);
    }
    let count = |result| rows.iter().filter(|row| row.result == result).count();
    let [passed, failed, unusable] = [TestResult::Pass, TestResult::Fail, TestResult::Error].map(count);
    if let Some(path) = junit {
        weir_sdk::write_side_file(path, junit::document(&[Suite { name: subject.title.clone(), cases }]))?;
    }
    console.write_table(&TestRow::to_batch(&rows))?;
    say(&format!("{passed} passed, {failed} failed, {unusable} unusable"));
    if let Some(row) = rows.iter().find(|row| row.result == TestResult::Error) {
        return Err(row.message.clone().into());
    }
    Ok(if failed == 0 { Exit::Fine } else { Exit::Findings })
}

/// The scenario files in and below a folder, other than hidden ones and an earlier run's `report`.
fn scenarios(root: &Path, report: Option<&Path>) -> Result<Vec<PathBuf>> {
    let report = report.and_then(|path| path.canonicalize().ok());
    let mut paths = files::list(root, &EXTENSIONS)?;
    paths.retain(|path| report.is_none() || path.canonicalize().ok() != report);
    if paths.is_empty() {
        return Err(format!("{} has no scenarios (.{})", root.display(), EXTENSIONS.join(", .")).into());
    }
    Ok(paths)
}

fn test(subject: &Subject, path: &Path, name: &str, pictures: Option<&Path>) -> (TestRow, Outcome) {
    let row = |result, text: &str| {
        let message = text.lines().next().unwrap_or_default().into();
        TestRow { scenario: name.into(), expect: None, executable: None, result, message }
    };
    let (scenario, verdict) = match subject.judge(path, pictures) {
        Ok(judged) => judged,
        Err(error) => return (row(TestResult::Error, &error.to_string()), Outcome::Error(error.to_string())),
    };
    let is_required = scenario.expect.or_else(|| marked(path, name)) != Some(Expectation::Forbidden);
    let expect = if is_required { "required" } else { "forbidden" };
    let text = answer::text(&subject.net, &scenario, &verdict);
    let (row, outcome) = if is_required == verdict.is_executable() {
        (row(TestResult::Pass, &text), Outcome::Pass)
    } else {
        (row(TestResult::Fail, &text), Outcome::Fail(format!("{expect}, but {text}")))
    };
    (TestRow { expect: Some(expect.into()), executable: Some(verdict.is_executable()), ..row }, outcome)
}

/// The innermost mark in a file's `name` within the suite, or in the folder that it lies in: a folder called `required`
/// or `forbidden`, or that word first in the file's name or between its dots.
fn marked(path: &Path, name: &str) -> Option<Expectation> {
    let (folder, file) = (path.parent().map(files::title).unwrap_or_default(), files::title(path));
    let words = name.split(std::path::is_separator).chain([folder.as_str()]);
    let words = words.chain(file.split(['-', '_', ' ']).next()).chain(file.split('.'));
    words.rev().find_map(|word| match word.to_lowercase().as_str() {
        "required" => Some(Expectation::Required),
        "forbidden" => Some(Expectation::Forbidden),
        _ => None,
    })
}
