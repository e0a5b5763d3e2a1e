//! What the runs of a test show, as rows and as JUnit cases.

use weir_report::junit::{Case, Outcome, Suite};
use weir_report::wording::{counted, first_of};

use super::{Alone, Tally};
use crate::ranking::RankedGroup;

weir_schemas::words! {
    /// What a test did in a group.
    pub enum Verdict {
        /// It never failed.
        Passed = "passed",
        /// It failed in the group and passes alone.
        Race = "fails-only-with-others",
        /// It fails alone too.
        Broken = "broken",
        /// It failed, and the budget left no time to run it alone.
        Undecided = "failed",
        /// The budget left no time for it.
        Skipped = "skipped",
    }
}

impl Verdict {
    /// Whether the test failed.
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Passed | Self::Skipped)
    }

    /// What follows a count of such tests.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Race => "failed only with others",
            Self::Undecided => "failed with no time to run alone",
            other => other.as_str(),
        }
    }
}

weir_schemas::table! {
    /// One test in one group.
    #[derive(Debug)]
    pub struct Report {
        /// The group's rank.
        pub group: u64,
        pub test: String,
        pub verdict: Verdict,
        /// How often it ran in the group, each copy counted.
        pub runs: u64,
        /// How many of those runs failed.
        pub failures: u64,
        /// How long those runs took.
        pub seconds: f64,
        /// The group's other members.
        pub others: Vec<String>,
        pub message: String,
        /// The end of what a failing run printed.
        pub output: String,
    }
}

impl Report {
    pub(super) fn new(group: &RankedGroup, test: &str, tally: &Tally, alone: Option<&Alone>) -> Self {
        let mut others = group.tests.clone();
        if let Some(own) = others.iter().position(|other| other == test) {
            others.remove(own);
        }
        let (verdict, message, output) = judge(tally, alone, &others);
        let Tally { runs, failures, seconds, .. } = *tally;
        let (group, test, output) = (group.rank as u64, test.into(), output.into());
        Self { group, test, verdict, runs, failures, seconds, others, message, output }
    }

    fn case(&self) -> Case {
        let message = self.message.clone();
        let outcome = match self.verdict {
            Verdict::Passed => Outcome::Pass,
            Verdict::Race | Verdict::Undecided => Outcome::Fail(message),
            Verdict::Broken => Outcome::Error(message),
            Verdict::Skipped => Outcome::Skipped(message),
        };
        Case { name: self.test.clone(), seconds: self.seconds, outcome, stdout: self.output.clone(), ..Case::default() }
    }
}

/// One suite for each group.
pub fn suites(reports: &[Report]) -> Vec<Suite> {
    let suite = |group: &[Report]| Suite {
        name: format!("group {}", group[0].group),
        cases: group.iter().map(Report::case).collect(),
    };
    reports.chunk_by(|a, b| a.group == b.group).map(suite).collect()
}

/// The verdict, its reason, and the output that shows it.
fn judge<'a>(tally: &'a Tally, alone: Option<&'a Alone>, others: &[String]) -> (Verdict, String, &'a str) {
    let Some(failure) = &tally.first_failure else {
        return match tally.runs {
            0 => (Verdict::Skipped, "the budget ran out".into(), ""),
            _ => (Verdict::Passed, String::new(), ""),
        };
    };
    let evidence = format!(
        "{} in {} of {} beside {}",
        failure.ending,
        tally.failures,
        counted(tally.runs, "run"),
        first_of(others, 10),
    );
    let broken = |ending| format!("is just broken: it fails alone too ({ending})");
    match alone {
        Some(Alone::Failed(alone)) => (Verdict::Broken, broken(&alone.ending), &alone.output),
        _ if others.is_empty() => (Verdict::Broken, broken(&failure.ending), &failure.output),
        Some(&Alone::Passed(runs)) => {
            let passes = counted(runs, "run");
            (Verdict::Race, format!("fails only with others: {evidence}, and passed {passes} alone"), &failure.output)
        }
        Some(Alone::OutOfBudget) | None => {
            (Verdict::Undecided, format!("failed, with no time left to run alone: {evidence}"), &failure.output)
        }
    }
}
