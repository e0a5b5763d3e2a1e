//! A suite's results as text, rows and JUnit XML.

mod page;

use weir_report::wording::abridged;
use weir_report::{escape, junit};

pub use self::page::page;
use crate::roadmap::{FeatureResult, Standing, TestResult};
use crate::suite::Suite;

/// How many of a test's objections are spelt out. One fault repeats itself in every instance.
const SHOWN: usize = 10;
const UNTESTED: &str = "the feature has no test";

weir_schemas::table! {
    /// A test, or a feature that has none.
    pub struct VerdictRow {
        pub feature: Option<String>,
        pub test: Option<String>,
        pub verdict: Standing,
        pub seconds: f64,
        pub instances: u64,
        pub message: String,
        pub stderr: String,
    }
}

pub fn rows(results: &[FeatureResult<'_>]) -> Vec<VerdictRow> {
    let mut rows = Vec::new();
    for feature in results {
        let row = |result: Option<&TestResult<'_>>| {
            let trial = result.and_then(|result| result.trial.as_ref());
            VerdictRow {
                feature: feature.name.map(Into::into),
                test: result.map(|result| result.test.name.clone()),
                verdict: result.map_or(Standing::Untested, |result| result.standing),
                seconds: result.map_or(0.0, |result| result.seconds),
                instances: trial.map_or(0, |trial| trial.crowd.instances().len() as u64),
                message: result.map_or(UNTESTED.into(), |result| reasons(feature, result).join("\n")),
                stderr: trial.map(|trial| trial.stderr.clone()).unwrap_or_default(),
            }
        };
        rows.extend(feature.tests.iter().map(Some).chain(feature.tests.is_empty().then_some(None)).map(row));
    }
    rows
}

pub fn summary(results: &[FeatureResult<'_>]) -> String {
    let (rows, mut lines) = (rows(results), Vec::new());
    let width = results.iter().filter_map(|feature| feature.name).map(|name| name.chars().count()).max().unwrap_or(0);
    for VerdictRow { feature, test, verdict, message, stderr, .. } in &rows {
        let (feature, test) = (feature.as_deref().unwrap_or(""), test.as_deref().unwrap_or(""));
        lines.push(format!("{verdict:<12} {feature:<width$}  {test}"));
        lines.extend(message.lines().map(|line| format!("{:13}{line}", "")));
        if *verdict > Standing::Blocked {
            lines.extend(stderr.lines().map(|line| format!("{:13}stderr: {line}", "")));
        }
    }
    lines.extend([String::new(), totals(&rows)]);
    escape::lines(lines.iter().map(|line| line.trim_end()))
}

pub fn junit(suite: &Suite, results: &[FeatureResult<'_>]) -> String {
    let case = |row: VerdictRow| junit::Case {
        name: row.test.unwrap_or_else(|| UNTESTED.into()),
        seconds: row.seconds,
        outcome: match row.verdict {
            Standing::Pass => junit::Outcome::Pass,
            Standing::Fail => junit::Outcome::Fail(row.message),
            Standing::Inconclusive => junit::Outcome::Error(row.message),
            Standing::Blocked | Standing::Untested => junit::Outcome::Skipped(row.message),
        },
        stdout: String::new(),
        stderr: row.stderr,
    };
    let of_feature = |feature: &FeatureResult<'_>| junit::Suite {
        name: feature.name.map_or(suite.name.clone(), |name| format!("{}.{name}", suite.name)),
        cases: rows(std::slice::from_ref(feature)).into_iter().map(case).collect(),
    };
    junit::document(&results.iter().map(of_feature).collect::<Vec<_>>())
}

/// Why a test stands as it does; nothing if it passed.
fn reasons(feature: &FeatureResult<'_>, result: &TestResult<'_>) -> Vec<String> {
    let Some(trial) = &result.trial else {
        return vec![format!("blocked by {}", Vec::from_iter(feature.blocked_by.iter().copied()).join(", "))];
    };
    abridged(&trial.objections, SHOWN)
}

fn totals(rows: &[VerdictRow]) -> String {
    let count = |&standing| (rows.iter().filter(|row| row.verdict == standing).count(), standing);
    let counts = Standing::ALL.iter().rev().map(count).filter(|(count, _)| *count > 0);
    counts.map(|(count, standing)| format!("{standing}: {count}")).collect::<Vec<_>>().join(", ")
}
