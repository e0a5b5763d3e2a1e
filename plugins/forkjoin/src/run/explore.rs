//! Chooses the branches of each run. A run replays the choices of an earlier one up to a point and then departs.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};

use foldhash::HashSet;
use foldhash::fast::FixedState;

/// Takes every branch both ways first. With `all_paths` it goes on to every combination of the shown branches.
#[derive(Default)]
pub struct Explorer {
    all_paths: bool,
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
    branch: (u64, bool),
    path: u64,
}

pub fn fingerprint(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl Explorer {
    pub fn new(all_paths: bool) -> Self {
        Self { all_paths, ..Self::default() }
    }

    /// Prepares the next run, if one is needed.
    pub fn advance(&mut self) -> bool {
        let mut script = Vec::new();
        if !self.runs.is_empty() {
            let departure = if self.has_branches_left() { self.for_branches.pop_front() } else { self.next_path() };
            let Some(departure) = departure else { return false };
            script.extend(&self.runs[departure.run][..departure.position]);
            script.push(departure.branch.1);
        }
        self.runs.push(script);
        (self.position, self.path) = (0, 0);
        true
    }

    /// Whether some branch has been taken one way only.
    pub fn has_branches_left(&mut self) -> bool {
        while self.for_branches.pop_front_if(|departure| self.taken.contains(&departure.branch)).is_some() {}
        !self.for_branches.is_empty()
    }

    pub fn has_paths_left(&self) -> bool {
        self.for_paths.iter().any(|departure| !self.paths.contains(&departure.path))
    }

    pub fn wants_paths(&self) -> bool {
        self.all_paths
    }

    /// How many choices the current run has made.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Which way `branch` goes in this run.
    pub fn choose(&mut self, branch: u64, shown: bool) -> bool {
        let (run, position) = (self.runs.len() - 1, self.position);
        if position == self.runs[run].len() {
            let choice = !self.taken.contains(&(branch, true)) || self.taken.contains(&(branch, false));
            let other =
                Departure { run, position, branch: (branch, !choice), path: fingerprint((self.path, branch, !choice)) };
            if !self.taken.contains(&other.branch) {
                self.for_branches.push_back(other);
            }
            if shown && self.all_paths {
                self.for_paths.push_back(other);
            }
            self.runs[run].push(choice);
        }
        let choice = self.runs[run][position];
        self.position += 1;
        self.taken.insert((branch, choice));
        if shown && self.all_paths {
            self.path = fingerprint((self.path, branch, choice));
            self.paths.insert(self.path);
        }
        choice
    }

    fn next_path(&mut self) -> Option<Departure> {
        std::iter::from_fn(|| self.for_paths.pop_front()).find(|departure| !self.paths.contains(&departure.path))
    }
}
