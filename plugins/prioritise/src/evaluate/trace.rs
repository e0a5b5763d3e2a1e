//! One ranking followed group by group, and the measures taken from that.

use crate::coverage::Coverage;
use crate::problem::{Pair, Problem};
use crate::strategy::Group;

/// What a ranking had done after each group, and where it found each of some sets of faults.
#[derive(Debug)]
pub struct Trace {
    /// The test time spent and the share of the coverable exposure covered.
    pub steps: Vec<(f64, f64)>,
    /// The members of the largest group.
    pub group_size: usize,
    /// For each set and each fault in it, the index of the first group that covers its pair.
    found: Vec<Vec<Option<usize>>>,
}

/// A ranking's search for one set of faults.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    steps: &'a [(f64, f64)],
    found: &'a [Option<usize>],
}

/// The longest of the rankings compared. APFD is relative to a list's length, so all are measured against this one.
#[derive(Clone, Copy, Debug)]
pub struct Horizon {
    /// The most groups.
    pub groups: usize,
    /// The most test time.
    pub seconds: f64,
    /// The earliest that any first group ends.
    pub first_seconds: f64,
}

impl Trace {
    /// Follows `groups`. Faults are indices of the problem's pairs.
    pub fn of(problem: &Problem<'_>, groups: &[Group], fault_sets: &[&Vec<usize>]) -> Self {
        let total: f64 = problem.pairs.iter().filter(|pair| problem.is_coverable(pair)).map(Pair::mass).sum();
        let (mut coverage, mut first_covered) = (Coverage::new(problem), vec![None; problem.pairs.len()]);
        let (mut steps, mut seconds, mut mass) = (Vec::new(), 0.0, 0.0);
        for (index, group) in groups.iter().enumerate() {
            for pair in coverage.add(&group.members) {
                first_covered[pair] = Some(index);
                mass += problem.pairs[pair].mass();
            }
            seconds += problem.seconds(&group.members);
            steps.push((seconds, (mass / total).min(1.0)));
        }
        Self {
            steps,
            group_size: groups.iter().map(|group| group.members.len()).max().unwrap_or(0),
            found: fault_sets.iter().map(|faults| faults.iter().map(|&pair| first_covered[pair]).collect()).collect(),
        }
    }

    /// One for each set of faults.
    pub fn searches(&self) -> impl Iterator<Item = Search<'_>> {
        self.found.iter().map(|found| Search { steps: &self.steps, found })
    }

    /// When the share was reached, if ever.
    pub fn seconds_to_cover(&self, share: f64) -> Option<f64> {
        self.steps.iter().find(|&&(_, covered)| covered >= share).map(|&(seconds, _)| seconds)
    }

    /// The share covered by the groups that have ended by then.
    pub fn covered_by(&self, seconds: f64) -> f64 {
        let ended = self.steps.partition_point(|&(end, _)| end <= seconds);
        self.steps[..ended].last().map_or(0.0, |&(_, covered)| covered)
    }
}

impl Search<'_> {
    /// The average percentage of faults detected. A fault never found has position n + 1.
    pub fn apfd(self, horizon: Horizon) -> f64 {
        let positions: usize = self.found.iter().map(|group| group.unwrap_or(horizon.groups) + 1).sum();
        let (n, m) = (horizon.groups as f64, self.found.len() as f64);
        1.0 - positions as f64 / (n * m) + 1.0 / (2.0 * n)
    }

    /// The same by test time: a fault shows halfway through its group, and one never found adds nothing.
    pub fn cost_apfd(self, horizon: Horizon) -> f64 {
        let start = |group: usize| self.steps[..group].last().map_or(0.0, |step| step.0);
        let credit = |&group: &usize| 1.0 - f64::midpoint(start(group), self.steps[group].0) / horizon.seconds;
        self.found.iter().flatten().map(credit).fold(0.0, |sum, credit| sum + credit) / self.found.len() as f64
    }

    /// The groups and the test time that it took to find every fault, if it did.
    pub fn found_all(self) -> Option<(usize, f64)> {
        let last = self.found.iter().try_fold(0, |last, &group| Some(group?.max(last)))?;
        Some((last + 1, self.steps.get(last)?.0))
    }
}

impl Horizon {
    /// The shortest time on a curve, whose scale is logarithmic.
    const LEAST_SECONDS: f64 = 1e-3;

    /// Far enough for all the traces.
    pub fn of<'a>(traces: impl Iterator<Item = &'a Trace>) -> Self {
        let mut horizon = Self { groups: 1, seconds: Self::LEAST_SECONDS, first_seconds: f64::INFINITY };
        for Trace { steps, .. } in traces {
            horizon.groups = horizon.groups.max(steps.len());
            for &(seconds, _) in steps.first().into_iter().chain(steps.last()) {
                horizon.seconds = horizon.seconds.max(seconds);
                horizon.first_seconds = horizon.first_seconds.min(seconds);
            }
        }
        Self { first_seconds: horizon.first_seconds.clamp(Self::LEAST_SECONDS, horizon.seconds), ..horizon }
    }

    /// Times in equal ratios, from before any group has ended until all have.
    pub fn times(self, count: u32) -> impl Iterator<Item = f64> {
        let span = self.seconds / (self.first_seconds / 2.0);
        (0..count).rev().map(move |left| self.seconds / span.powf(f64::from(left) / f64::from(count - 1)))
    }
}
