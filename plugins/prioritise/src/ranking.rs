//! A ranking as it is published: the groups, why each is there, and what none can cover.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use weir_report::wording::{counted, first_of};
use weir_schemas::Time;

use crate::catalogue::Test;
use crate::changes::Changes;
use crate::coverage::Coverage;
use crate::figures::{lasting, percent};
use crate::problem::{Pair, Problem};
use crate::strategy::{Group, MAX_GROUPS, Metrics, Options, Strategy};

/// How many of the pairs that it adds a group lists, and how many its reason names.
const LISTED_PAIRS: usize = 10;
const NAMED_PAIRS: usize = 3;

/// Groups of tests, best first. Shares are of the sum of all the matrix's exposures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ranking {
    /// When it was made.
    pub created: Option<Time>,
    /// What the job made it from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub made_from: Option<MadeFrom>,
    /// How it was made.
    pub strategy: Strategy,
    /// The budget that cut it, if any.
    pub budget_seconds: Option<f64>,
    /// The test time of all its groups.
    pub seconds: f64,
    /// The share that its groups cover.
    pub covered: f64,
    /// The share that the catalogue could cover.
    pub coverable: f64,
    /// The pairs of activities that overlap.
    pub pairs: usize,
    /// How many of those its groups cover.
    pub covered_pairs: usize,
    /// What the user should know.
    pub notes: Vec<String>,
    /// The catalogue's activities that the matrix lacks.
    pub unknown_activities: Vec<String>,
    /// How it differs from the job's previous ranking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    /// The groups.
    pub groups: Vec<RankedGroup>,
    /// The pairs that need a test to be written, riskiest first.
    pub uncoverable: Vec<RiskyPair>,
    /// The tests that the groups use.
    pub catalogue: Vec<Test>,
}

/// The matrix and the tests behind one of the job's rankings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MadeFrom {
    /// The matrix's scope, unless it is the daemon's first.
    pub scope: Option<String>,
    /// Its window, unless it is of all time.
    pub window: Option<String>,
    /// Its activities that overlap.
    pub activities: usize,
    /// Their executions.
    pub executions: i64,
    /// The tests to choose from.
    pub tests: usize,
    /// The name of the file that gave those, unless they are the variants of cases.
    pub tests_file: Option<String>,
}

/// A group and its reasons.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RankedGroup {
    /// Its position, from 1.
    pub rank: usize,
    /// The ids of its members.
    pub tests: Vec<String>,
    /// The sum of its members' times.
    pub seconds: f64,
    /// The share covered by it and all before it.
    pub covered: f64,
    /// How many pairs it is first to cover.
    pub new_pairs: usize,
    /// What it adds, in a sentence.
    pub reason: String,
    /// The riskiest of the pairs that it is first to cover.
    pub adds: Vec<RiskyPair>,
    /// The paper's metrics.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metrics: Option<Metrics>,
}

/// Two activities that overlap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RiskyPair {
    /// The first by name.
    pub activity: String,
    /// The second, or the same.
    pub other: String,
    /// The higher of the two exposures.
    pub exposure: f64,
    /// The lower end of the failure lift, if it is above 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lift_low: Option<f64>,
    /// The key on which they are a proven suspect, if they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspect_key: Option<String>,
    /// Those of the two that no test runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub untested: Vec<String>,
}

impl Ranking {
    /// Explains `groups`. Also gives, for each of the problem's pairs, the rank of the first group to cover it.
    pub fn new(problem: &Problem<'_>, options: &Options, groups: Vec<Group>) -> (Self, Vec<Option<usize>>) {
        let total: f64 = problem.pairs.iter().map(Pair::mass).sum();
        let (coverable, uncoverable): (Vec<_>, Vec<_>) = problem.pairs.iter().partition(|p| problem.is_coverable(p));
        let used: BTreeSet<usize> = groups.iter().flat_map(|group| &group.members).copied().collect();
        let mut ranking = Self {
            strategy: options.strategy,
            budget_seconds: options.budget.map(|budget| budget.duration().as_secs_f64()),
            coverable: coverable.iter().fold(0.0, |sum, pair| sum + pair.mass()) / total,
            pairs: problem.pairs.len(),
            notes: problem.notes.clone(),
            unknown_activities: problem.unknown.iter().map(|&activity| problem.activities[activity].into()).collect(),
            uncoverable: uncoverable.into_iter().map(|pair| RiskyPair::new(problem, pair)).collect(),
            catalogue: used.into_iter().map(|test| problem.tests[test].clone()).collect(),
            ..Self::default()
        };

        let (mut coverage, mut ranks) = (Coverage::new(problem), vec![None; problem.pairs.len()]);
        for (rank, group) in (1..).zip(groups) {
            let added = coverage.add(&group.members);
            added.iter().for_each(|&pair| ranks[pair] = Some(rank));
            ranking.seconds += problem.seconds(&group.members);
            ranking.covered_pairs += added.len();
            ranking.covered += added.iter().map(|&pair| problem.pairs[pair].mass()).sum::<f64>() / total;
            if coverage.is_complete() {
                // The same sum in another order would differ in its last digits.
                ranking.covered = ranking.coverable;
            }
            let explained = RankedGroup::new(problem, options.strategy, group, &added);
            ranking.groups.push(RankedGroup { rank, covered: ranking.covered, ..explained });
        }
        ranking.notes.extend(ranking.shortfall(coverable.len()));
        (ranking, ranks)
    }

    /// The whole in a sentence.
    pub fn summary(&self) -> String {
        let budget = self.budget_seconds.map(|budget| format!(" of a budget of {}", lasting(budget)));
        format!(
            "{} in {}{}: {} of the exposure covered, and {} of {}",
            counted(self.groups.len(), "group"),
            lasting(self.seconds),
            budget.unwrap_or_default(),
            percent(self.covered),
            self.covered_pairs,
            counted(self.pairs, "risky pair"),
        )
    }

    /// The text of `ranking.json`.
    pub fn json(&self) -> Vec<u8> {
        let mut json = serde_json::to_vec_pretty(self).expect("every key is a field's name");
        json.push(b'\n');
        json
    }

    fn shortfall(&self, coverable_pairs: usize) -> Option<String> {
        match self.groups.len() {
            0 if coverable_pairs == 0 => Some("no risky pair has tests for both of its activities".into()),
            0 => Some("no group fits in the budget".into()),
            MAX_GROUPS if self.strategy == Strategy::Cover => {
                Some(format!("the ranking ends at its limit of {MAX_GROUPS} groups; larger groups would cover more"))
            }
            _ => None,
        }
    }
}

impl RankedGroup {
    fn new(problem: &Problem<'_>, strategy: Strategy, group: Group, added: &[usize]) -> Self {
        let describe = |&pair: &usize| RiskyPair::new(problem, &problem.pairs[pair]);
        let adds: Vec<RiskyPair> = added.iter().take(LISTED_PAIRS).map(describe).collect();
        let named = first_of(adds.iter().take(NAMED_PAIRS).map(RiskyPair::to_string), NAMED_PAIRS);
        let reason = match added.len() {
            0 if strategy == Strategy::Cover => "adds pairs that have not overlapped yet but are likely to".into(),
            0 => "adds no risky pair".into(),
            count @ ..=NAMED_PAIRS => format!("adds {}: {named}", counted(count, "risky pair")),
            count => format!("adds {count} risky pairs, above all {named}"),
        };
        Self {
            tests: group.members.iter().map(|&test| problem.tests[test].id.clone()).collect(),
            seconds: problem.seconds(&group.members),
            new_pairs: added.len(),
            reason,
            adds,
            metrics: group.metrics,
            ..Self::default()
        }
    }
}

impl RiskyPair {
    /// The pair by its names.
    pub fn new(problem: &Problem<'_>, pair: &Pair) -> Self {
        let name = |activity: usize| problem.activities[activity].to_owned();
        let mut untested: Vec<String> =
            [pair.u, pair.v].into_iter().filter(|&activity| activity >= problem.tested()).map(name).collect();
        untested.dedup();
        let mut names = [pair.u, pair.v].map(name);
        names.sort_unstable();
        let [activity, other] = names;
        Self {
            activity,
            other,
            exposure: pair.exposure(),
            lift_low: pair.lift_low,
            suspect_key: pair.suspect_key.clone(),
            untested,
        }
    }
}

impl std::fmt::Display for RiskyPair {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ∥ {}", self.activity, self.other)?;
        match (&self.suspect_key, self.lift_low) {
            (Some(key), _) => write!(f, " (a suspect on one {key})"),
            (None, Some(low)) => write!(f, " (failure lift {low:.1} or more)"),
            (None, None) => Ok(()),
        }
    }
}
