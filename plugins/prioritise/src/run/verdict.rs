//! What the runs of a group show, as rows and as JUnit cases.

use std::collections::HashMap;

use indexmap::IndexSet;
use weir_report::junit::{Case, Outcome, Suite};
use weir_report::wording::{counted, first_of};

use super::meetings::{Executions, Meeting};
use super::process::{Attempt, Ending};
use super::{Alone, GroupRuns, Run};
use crate::ranking::{RankedGroup, RiskyPair};

weir_schemas::words! {
    /// What a test did in a group.
    pub enum Verdict {
        /// It never failed.
        Passed = "passed",
        /// It failed in the group and passes alone.
        Race = "fails-only-with-others",
        /// It passes alone, and fails in the group even when no pair meets.
        Disturbed = "disturbed",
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
            Self::Disturbed => "disturbed by other tests",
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
        /// The group's pairs that met on one entity, if there are events to tell by.
        pub pairs_met: Vec<String>,
        /// Those that did not, each with what happened instead.
        pub pairs_missed: Vec<String>,
    }
}

/// What one group did.
pub struct GroupReport {
    pub rank: usize,
    /// One for each distinct test.
    pub tests: Vec<Report>,
    /// Empty without events.
    pub pairs: Vec<PairReport>,
}

/// How near one of a group's pairs came.
pub struct PairReport {
    pub name: String,
    pub is_covered: bool,
    pub message: String,
}

impl GroupReport {
    pub(super) fn new(runs: &GroupRuns<'_>, alone: &HashMap<String, Alone>, executions: Option<&Executions>) -> Self {
        let group = runs.group;
        let pair_report = |pair| Some(PairReport::new(pair, &runs.repeats, executions?));
        let pairs = Vec::from_iter(group.adds.iter().filter(|_| !runs.repeats.is_empty()).filter_map(pair_report));
        let report = |test: &String| {
            let evidence = Evidence { runs, test, executions };
            let (verdict, message, output) = evidence.judge(alone.get(test));
            Report {
                group: group.rank as u64,
                test: test.clone(),
                verdict,
                runs: evidence.in_repeats().count() as u64,
                failures: evidence.in_repeats().filter(|attempt| attempt.has_failed()).count() as u64,
                seconds: evidence.in_repeats().fold(0.0, |sum, attempt| sum + attempt.seconds),
                others: evidence.others(),
                message,
                output,
                pairs_met: pairs.iter().filter(|pair| pair.is_covered).map(|pair| pair.name.clone()).collect(),
                pairs_missed: pairs.iter().filter(|pair| !pair.is_covered).map(PairReport::to_string).collect(),
            }
        };
        let tests = IndexSet::<&String>::from_iter(&group.tests).into_iter().map(report).collect();
        Self { rank: group.rank, tests, pairs }
    }

    /// A pair that did not meet is a skipped case.
    pub fn suite(&self) -> Suite {
        let pair_case = |pair: &PairReport| {
            let outcome = if pair.is_covered { Outcome::Pass } else { Outcome::Skipped(pair.message.clone()) };
            Case { name: pair.name.clone(), outcome, ..Case::default() }
        };
        let cases = self.tests.iter().map(Report::case).chain(self.pairs.iter().map(pair_case)).collect();
        Suite { name: format!("group {}", self.rank), cases }
    }
}

impl Report {
    fn case(&self) -> Case {
        let message = self.message.clone();
        let outcome = match self.verdict {
            Verdict::Passed => Outcome::Pass,
            Verdict::Race | Verdict::Undecided => Outcome::Fail(message),
            Verdict::Broken | Verdict::Disturbed => Outcome::Error(message),
            Verdict::Skipped => Outcome::Skipped(message),
        };
        Case { name: self.test.clone(), seconds: self.seconds, outcome, stdout: self.output.clone(), ..Case::default() }
    }
}

impl PairReport {
    fn new(pair: &RiskyPair, repeats: &[Run], executions: &Executions) -> Self {
        let meetings = Vec::from_iter(repeats.iter().map(|run| executions.meeting(pair, &run.window)));
        let best = meetings.iter().copied().max().unwrap_or(Meeting::Absent);
        let times = meetings.iter().filter(|&&meeting| meeting == best).count();
        let share = format!("{times} of {}", counted(repeats.len(), "run"));
        let message = match best {
            Meeting::OnOneEntity => format!("met on one entity in {share}"),
            Meeting::OnUnknownEntities => {
                format!("overlapped in {share}, but the events show no entity of both; see --key")
            }
            Meeting::OnDifferentEntities => {
                format!("overlapped in {share}, but on different entities; have the tests share WEIR_ENTITY")
            }
            Meeting::Apart => "never overlapped".into(),
            Meeting::Absent => "are not both in the events of any run".into(),
        };
        Self {
            name: format!("{} ∥ {}", pair.activity, pair.other), is_covered: best == Meeting::OnOneEntity, message
        }
    }
}

impl std::fmt::Display for PairReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.name, self.message)
    }
}

/// What is known of one test in one group.
struct Evidence<'a> {
    runs: &'a GroupRuns<'a>,
    test: &'a str,
    executions: Option<&'a Executions>,
}

impl<'a> Evidence<'a> {
    /// The verdict, its reason, and the output that shows it.
    fn judge(&self, alone: Option<&Alone>) -> (Verdict, String, String) {
        let runs = self.in_repeats().count();
        let failures = Vec::from_iter(self.in_repeats().filter(|attempt| attempt.has_failed()));
        let Some(&failure) = failures.first() else {
            return match runs {
                0 => (Verdict::Skipped, "the budget ran out".into(), String::new()),
                _ => (Verdict::Passed, String::new(), String::new()),
            };
        };
        let others = self.others();
        let share = format!("{} of {}", failures.len(), counted(runs, "run"));
        let evidence = format!("{} in {share} beside {}", failure.ending, first_of(&others, 10));
        let broken = |attempt: &Attempt| format!("is just broken: it fails alone too ({})", attempt.ending);
        let (verdict, message, shown) = match (alone, self.failure_apart()) {
            (Some(Alone::Failed(alone)), _) => (Verdict::Broken, broken(alone), alone),
            _ if others.is_empty() => (Verdict::Broken, broken(failure), failure),
            (Some(Alone::Passed(_)), Some(apart)) => {
                let cause = "also when no pair meets, so the tests disturb each other";
                (Verdict::Disturbed, format!("shows no race: {evidence}, and {cause}"), apart)
            }
            (Some(&Alone::Passed(runs)), None) => {
                let passes = counted(runs, "run");
                (Verdict::Race, format!("fails only with others: {evidence}, and passed {passes} alone"), failure)
            }
            (Some(Alone::OutOfBudget) | None, _) => {
                (Verdict::Undecided, format!("failed, with no time left to run alone: {evidence}"), failure)
            }
        };
        (verdict, message, shown.output.clone())
    }

    /// A failure in a run in which no pair met. Without events, only a near miss that fails every time is taken for one.
    fn failure_apart(&self) -> Option<&'a Attempt> {
        let failure = |run: &'a Run| self.in_run(run).find(|attempt| attempt.has_failed());
        let seen = |run: &Run| self.executions.filter(|executions| executions.has_any_in(&run.window));
        let is_apart = |run: &&Run| seen(run).is_some_and(|executions| !may_have_met(self.runs.group, run, executions));
        let always_fails = |side: &&'a Vec<Run>| {
            side.len() > 1 && side.iter().all(|run| seen(run).is_none() && failure(run).is_some())
        };
        let mut unseen = self.runs.apart.iter().filter(always_fails).flatten();
        self.runs.runs().filter(is_apart).find_map(failure).or_else(|| unseen.find_map(failure))
    }

    fn in_repeats(&self) -> impl Iterator<Item = &'a Attempt> {
        self.runs.repeats.iter().flat_map(|run| self.in_run(run))
    }

    /// The attempt of each copy of the test, unless the budget stopped it.
    fn in_run(&self, run: &'a Run) -> impl Iterator<Item = &'a Attempt> {
        let attempts = self.runs.group.tests.iter().zip(&run.attempts);
        attempts.filter(|(id, it)| *id == self.test && it.ending != Ending::OutOfBudget).map(|(_, attempt)| attempt)
    }

    fn others(&self) -> Vec<String> {
        let mut others = self.runs.group.tests.clone();
        if let Some(own) = others.iter().position(|other| other == self.test) {
            others.remove(own);
        }
        others
    }
}

/// A group lists only its riskiest pairs. If it has others, or none, any meeting may be the cause of a failure.
fn may_have_met(group: &RankedGroup, run: &Run, executions: &Executions) -> bool {
    let is_listed_whole = !group.adds.is_empty() && group.new_pairs <= group.adds.len();
    group.adds.iter().any(|pair| executions.meeting(pair, &run.window) >= Meeting::OnUnknownEntities)
        || (!is_listed_whole && executions.has_any_meeting(&run.window))
}
