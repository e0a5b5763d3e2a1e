//! Chooses the branches of each run. A run replays the choices of an earlier one up to a point and then departs.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};

use foldhash::HashSet;
use foldhash::fast::FixedState;

/// When to stop. Each goal includes those before it.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Goal {
    /// Every branch has gone both ways, which shows every access.
    #[default]
    Branches,
    /// That is so again for each round of a loop and each number of subtasks, which shows what runs in parallel.
    Situations,
    /// Every combination of the shown branches has been taken.
    Paths,
}

/// Decides which runs are still needed.
#[derive(Default)]
pub struct Explorer {
    pub goal: Goal,
    /// The choices of each run so far; the last is under way.
    runs: Vec<Vec<bool>>,
    position: usize,
    /// A hash of the current run's shown choices.
    path: u64,
    taken: HashSet<(u64, bool)>,
    paths: HashSet<u64>,
    for_branches: VecDeque<Departure>,
    for_paths: VecDeque<Departure>,
}

#[derive(Clone, Copy)]
struct Departure {
    run: usize,
    position: usize,
    /// The branch with its outcome, and the same in its situation.
    branch: (u64, bool),
    situated: (u64, bool),
    path: u64,
}

pub fn fingerprint(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl Explorer {
    pub fn new(goal: Goal) -> Self {
        Self { goal, ..Self::default() }
    }

    /// Prepares the next run, if one is needed.
    pub fn advance(&mut self) -> bool {
        let mut script = Vec::new();
        if !self.runs.is_empty() {
            self.for_branches.retain(|departure| !self.taken.contains(&departure.situated));
            let next = self.for_branches.iter().position(|departure| !self.taken.contains(&departure.branch));
            let Some(departure) = self.for_branches.remove(next.unwrap_or(0)).or_else(|| self.next_path()) else {
                return false;
            };
            script.extend(&self.runs[departure.run][..departure.position]);
            script.push(departure.branch.1);
        }
        self.runs.push(script);
        (self.position, self.path) = (0, 0);
        true
    }

    /// Whether some branch has been taken one way only.
    pub fn has_branches_left(&self) -> bool {
        self.for_branches.iter().any(|departure| !self.taken.contains(&departure.branch))
    }

    pub fn has_paths_left(&self) -> bool {
        self.for_paths.iter().any(|departure| !self.paths.contains(&departure.path))
    }

    /// How many choices the current run has made.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Which way `branch` goes in this run.
    pub fn choose(&mut self, branch: u64, situation: impl Hash, shown: bool) -> bool {
        let situated = if self.goal >= Goal::Situations { fingerprint((branch, situation)) } else { branch };
        let (run, position) = (self.runs.len() - 1, self.position);
        let on_path = shown && self.goal == Goal::Paths;
        if position == self.runs[run].len() {
            let untried = [branch, situated]
                .into_iter()
                .flat_map(|key| [(key, true), (key, false)])
                .find(|way| !self.taken.contains(way));
            let other = untried.is_some_and(|way| !way.1);
            let path = fingerprint((self.path, branch, other));
            let departure = Departure { run, position, branch: (branch, other), situated: (situated, other), path };
            if !self.taken.contains(&departure.situated) {
                self.for_branches.push_back(departure);
            }
            if on_path {
                self.for_paths.push_back(departure);
            }
            self.runs[run].push(!other);
        }
        let choice = self.runs[run][position];
        self.position += 1;
        self.taken.extend([(branch, choice), (situated, choice)]);
        if on_path {
            self.path = fingerprint((self.path, branch, choice));
            self.paths.insert(self.path);
        }
        choice
    }

    fn next_path(&mut self) -> Option<Departure> {
        std::iter::from_fn(|| self.for_paths.pop_front()).find(|departure| !self.paths.contains(&departure.path))
    }
}
