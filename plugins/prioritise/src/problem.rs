//! The matrix and the catalogue, joined and numbered.

use std::collections::HashMap;

use weir_collisions::{Analysis, SuspectRow};
use weir_report::wording::first_of;
use weir_schemas::{Cell, Events};
use weir_sdk::Result;

use crate::catalogue::{Catalogue, Test};

/// Why there is nothing to rank.
pub const EMPTY_MATRIX: &str = "the risk matrix is empty, so there is nothing to rank; `weir risk` says why";

/// How many unknown activities a message names.
const NAMED: usize = 10;

/// Which pairs of activities overlap, and which tests run them. Activities and tests go by their index.
#[derive(Debug)]
pub struct Problem<'a> {
    /// The catalogue.
    pub tests: &'a [Test],
    /// The activities that some test runs, then the others; each part by name.
    pub activities: Vec<&'a str>,
    /// For each test, its activities in ascending order.
    pub runs: Vec<Vec<u32>>,
    /// For each activity that has any, the tests that run it.
    pub runners: Vec<Vec<usize>>,
    /// Each overlapping pair once: suspects first, then those that go with failure, then by exposure.
    pub pairs: Vec<Pair>,
    /// The catalogue's activities that the matrix lacks.
    pub unknown: Vec<usize>,
    /// What the user should know about the catalogue.
    pub notes: Vec<String>,
}

/// Two activities that overlapped, or one that overlapped itself.
#[derive(Clone, Debug, Default)]
pub struct Pair {
    /// The lower index.
    pub u: usize,
    /// The higher index, or the same.
    pub v: usize,
    /// The weighted count of overlaps.
    pub overlaps: f64,
    /// The exposure of `u` to `v` and of `v` to `u`. The second is 0 for a same-activity pair, which has one cell.
    pub exposures: [f64; 2],
    /// The lower end of the failure lift, in the worse direction, if it is above 1.
    pub lift_low: Option<f64>,
    /// The key on which they are a proven suspect, if they are.
    pub suspect_key: Option<String>,
}

impl<'a> Problem<'a> {
    /// Fails when the matrix is empty, or has no activity that any test runs.
    pub fn new(matrix: &'a [Cell], catalogue: &'a Catalogue) -> Result<Self> {
        let (tests, mut numbers) = (&catalogue.tests, Numbers::default());
        let mut runs: Vec<Vec<u32>> =
            tests.iter().map(|test| test.activities.iter().map(|name| numbers.of(name) as u32).collect()).collect();
        let tested = numbers.names.len();
        let cells: Vec<_> = matrix
            .iter()
            .filter(|cell| cell.exposure > 0.0)
            .map(|cell| (numbers.of(&cell.activity), numbers.of(&cell.other), cell))
            .collect();
        if cells.is_empty() {
            return Err(EMPTY_MATRIX.into());
        }

        let (activities, renumber) = numbers.sorted(tested);
        let mut runners = vec![Vec::new(); tested];
        for (test, run) in runs.iter_mut().enumerate() {
            run.iter_mut().for_each(|activity| *activity = renumber[*activity as usize] as u32);
            run.sort_unstable();
            run.dedup();
            run.iter().for_each(|&activity| runners[activity as usize].push(test));
        }
        let pairs = fold_cells(cells.into_iter().map(|(row, column, cell)| (renumber[row], renumber[column], cell)));
        let mut problem =
            Self { tests, activities, runs, runners, pairs, unknown: Vec::new(), notes: catalogue.notes.clone() };
        if !catalogue.is_variants {
            problem.find_unknown_activities()?;
        }
        Ok(problem)
    }

    /// Puts first the pairs that are proven suspects among `executions`.
    #[must_use]
    pub fn with_suspects(mut self, executions: &[Events]) -> Self {
        let analysis = Analysis::of_failures(executions).unwrap_or_default();
        // The weakest is moved first, so that the strongest ends up in front.
        for SuspectRow { activity, other, key, .. } in analysis.proven().map(|suspect| &suspect.row).rev() {
            let is_theirs = |pair: &Pair| {
                let names = [self.activities[pair.u], self.activities[pair.v]];
                names == [activity, other] || names == [other, activity]
            };
            if let Some(place) = self.pairs.iter().position(is_theirs) {
                self.pairs[place].suspect_key = Some(key.clone());
                self.pairs[..=place].rotate_right(1);
            }
        }
        self
    }

    /// How many activities some test runs. They have the lowest indices.
    pub fn tested(&self) -> usize {
        self.runners.len()
    }

    /// Whether some group could cover the pair.
    pub fn is_coverable(&self, pair: &Pair) -> bool {
        pair.v < self.tested()
    }

    /// The cost of a group.
    pub fn seconds(&self, members: &[usize]) -> f64 {
        members.iter().map(|&test| self.tests[test].seconds).sum()
    }

    fn find_unknown_activities(&mut self) -> Result<()> {
        let mut is_known = vec![false; self.activities.len()];
        self.pairs.iter().flat_map(|pair| [pair.u, pair.v]).for_each(|activity| is_known[activity] = true);
        let unknown: Vec<usize> = (0..self.tested()).filter(|&activity| !is_known[activity]).collect();
        let describe = |(position, &activity): (usize, &usize)| {
            let (name, test) = (self.activities[activity], &self.tests[self.runners[activity][0]].id);
            let candidates = self.activities.iter().zip(&is_known).filter_map(|(&name, &known)| known.then_some(name));
            match (position < NAMED).then(|| look_alike(name, candidates)).flatten() {
                Some(meant) => format!("{name:?} in test {test:?} (did you mean {meant:?}?)"),
                None => format!("{name:?} in test {test:?}"),
            }
        };
        let list = first_of(unknown.iter().enumerate().map(describe), NAMED);
        if unknown.len() == self.tested() {
            return Err(format!("no test runs an activity of the risk matrix; unknown activities: {list}").into());
        }
        if !unknown.is_empty() {
            self.notes.push(format!("unknown activities, which are not in the log or never overlap: {list}"));
        }
        self.unknown = unknown;
        Ok(())
    }
}

impl Pair {
    /// The higher of its two exposures, as top lists show it.
    pub fn exposure(&self) -> f64 {
        self.exposures[0].max(self.exposures[1])
    }

    /// Its part of the sum of all the matrix's exposures.
    pub fn mass(&self) -> f64 {
        self.exposures[0] + self.exposures[1]
    }
}

/// Numbers names in the order that they are met.
#[derive(Default)]
struct Numbers<'a> {
    names: Vec<&'a str>,
    numbers: HashMap<&'a str, usize, foldhash::fast::RandomState>,
}

impl<'a> Numbers<'a> {
    fn of(&mut self, name: &'a str) -> usize {
        *self.numbers.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.names.len() - 1
        })
    }

    /// The names, sorted on either side of `split`, and the new number for each old one.
    fn sorted(mut self, split: usize) -> (Vec<&'a str>, Vec<usize>) {
        self.names[..split].sort_unstable();
        self.names[split..].sort_unstable();
        let mut renumber = vec![0; self.names.len()];
        for (new, name) in self.names.iter().enumerate() {
            renumber[self.numbers[name]] = new;
        }
        (self.names, renumber)
    }
}

fn fold_cells<'a>(cells: impl Iterator<Item = (usize, usize, &'a Cell)>) -> Vec<Pair> {
    let mut pairs = HashMap::<_, _, foldhash::fast::RandomState>::default();
    for (row, column, cell) in cells {
        let (u, v) = (row.min(column), row.max(column));
        let pair = pairs.entry((u, v)).or_insert(Pair { u, v, ..Pair::default() });
        pair.overlaps = pair.overlaps.max(cell.exposure * cell.executions.max(1) as f64);
        pair.exposures[usize::from(row > column)] = cell.exposure;
        pair.lift_low = pair.lift_low.into_iter().chain(cell.lift_low).filter(|&low| low > 1.0).reduce(f64::max);
    }
    let mut pairs: Vec<Pair> = pairs.into_values().collect();
    pairs.sort_unstable_by(|a, b| {
        let by_lift = b.lift_low.unwrap_or(0.0).total_cmp(&a.lift_low.unwrap_or(0.0));
        by_lift.then(b.exposure().total_cmp(&a.exposure())).then((a.u, a.v).cmp(&(b.u, b.v)))
    });
    pairs
}

/// The candidate that differs from `name` by a slip, by letter case or by having a process.
fn look_alike<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let has_process = candidate.strip_suffix(&name).is_some_and(|process| process.ends_with('/'));
        if has_process { 1.0 } else { strsim::jaro_winkler(&name, &candidate) }
    };
    let best = candidates.map(|candidate| (likeness(candidate), candidate)).max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|&(likeness, _)| likeness > 0.9).map(|(_, candidate)| candidate)
}
