//! How a ranking differs from the one before.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use weir_report::wording::counted;
use weir_schemas::Time;

use crate::figures::percent;
use crate::ranking::{RankedGroup, Ranking};
use crate::tables::PairRow;

/// How many of each kind of change are listed.
const EXAMPLES: usize = 20;

/// What came and went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    /// When the previous ranking was made.
    pub since: Option<Time>,
    /// All of it in a sentence.
    pub summary: String,
    /// The share that the previous ranking covered.
    pub covered_before: f64,
    /// Groups, by their members.
    pub groups: Difference<Vec<String>>,
    /// Tests that any group uses.
    pub tests: Difference<String>,
    /// Pairs that overlap.
    pub pairs: Difference<[String; 2]>,
    /// Pairs that no test can cover.
    pub uncoverable: Difference<[String; 2]>,
}

/// How many came and went, and the foremost of each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Difference<T> {
    /// How many came.
    pub added: usize,
    /// How many went.
    pub removed: usize,
    /// The first of those that came.
    pub first_added: Vec<T>,
    /// The first of those that went.
    pub first_removed: Vec<T>,
}

impl Changes {
    /// Compares two rankings, each with its pairs.
    pub fn between(before: (&Ranking, &[PairRow]), after: (&Ranking, &[PairRow])) -> Self {
        let (old, new) = (before.0, after.0);
        let groups = [old, new].map(|ranking| ranking.groups.iter().map(members).collect());
        let is_reordered = groups[0] != groups[1];
        let tests = [old, new].map(|ranking| ranking.catalogue.iter().map(|test| test.id.clone()).collect());
        let pairs = |keep: fn(&&PairRow) -> bool| {
            let names = |pair: &PairRow| [pair.activity.clone(), pair.other.clone()];
            Difference::of([before.1, after.1].map(|pairs| pairs.iter().filter(keep).map(names).collect()))
        };
        let changes = Self {
            since: old.created,
            summary: String::new(),
            covered_before: old.covered,
            groups: Difference::of(groups),
            tests: Difference::of(tests),
            pairs: pairs(|_| true),
            uncoverable: pairs(|pair| !pair.coverable),
        };
        Self { summary: changes.describe(new.covered, is_reordered), ..changes }
    }

    fn describe(&self, covered: f64, is_reordered: bool) -> String {
        let (before, after) = (percent(self.covered_before), percent(covered));
        let parts = [
            self.groups.describe("group").or_else(|| is_reordered.then(|| "the same groups in a new order".into())),
            self.tests.describe("test"),
            self.pairs.describe("risky pair"),
            self.uncoverable.describe("uncoverable pair"),
            (before != after).then(|| format!("coverage went from {before} to {after}")),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        if parts.is_empty() { "nothing changed".into() } else { parts.join("; ") }
    }
}

impl<T: Clone + Eq + std::hash::Hash> Difference<T> {
    fn of([before, after]: [Vec<T>; 2]) -> Self {
        let only_in = |these: &[T], those: &[T]| {
            let those: HashSet<&T> = those.iter().collect();
            let only = these.iter().filter(|item| !those.contains(item));
            (only.clone().count(), only.take(EXAMPLES).cloned().collect())
        };
        let ((added, first_added), (removed, first_removed)) = (only_in(&after, &before), only_in(&before, &after));
        Self { added, removed, first_added, first_removed }
    }

    fn describe(&self, noun: &str) -> Option<String> {
        (self.added + self.removed > 0)
            .then(|| format!("{} added, {} removed", counted(self.added, noun), self.removed))
    }
}

fn members(group: &RankedGroup) -> Vec<String> {
    let mut members = group.tests.clone();
    members.sort_unstable();
    members
}
