//! Runs groups, and runs whatever fails in them again alone.

mod process;
mod template;
mod verdict;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use weir_expr::Period;

use crate::catalogue::Invocation;
use crate::ranking::RankedGroup;
use process::{Attempt, Ending, Place};
pub use template::Template;
pub use verdict::{Report, Verdict, suites};

/// Without `--timeout` a test gets this long, or three times its group's summed time if that is more.
const LEAST_TIMEOUT: Duration = Duration::from_secs(600);

/// A test that can be run.
#[derive(Debug)]
pub struct Member {
    /// Its id.
    pub id: String,
    /// Its activities, with commas between.
    pub activities: String,
    /// Its command.
    pub invocation: Invocation,
}

/// How often and how long.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Limits {
    /// Run each group this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub repeat: u32,
    /// Runs alone that a failing test must pass to count as a race [default: --repeat, and at least 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub repeat_alone: Option<u32>,
    /// Kill and fail a test after this long [default: three times its group's time, and at least 10m]
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<Period>,
    /// Stop after this long by the clock, and skip what is left
    #[arg(long, value_name = "TIME")]
    pub budget: Option<Period>,
}

/// Runs one group at a time. The budget counts from when it is made.
pub struct Runner {
    limits: Limits,
    deadline: Option<Instant>,
    /// How each test that has failed in a group did alone.
    alone: HashMap<String, Alone>,
}

/// What one test did in one group.
#[derive(Default)]
struct Tally {
    runs: u64,
    failures: u64,
    seconds: f64,
    first_failure: Option<Attempt>,
}

enum Alone {
    /// It passed this many times.
    Passed(u32),
    Failed(Attempt),
    OutOfBudget,
}

impl Runner {
    /// Starts the clock.
    pub fn new(limits: Limits) -> Self {
        let deadline = limits.budget.and_then(|budget| Instant::now().checked_add(budget.duration()));
        Self { limits, deadline, alone: HashMap::new() }
    }

    /// One report for each distinct test of the group.
    pub fn run(&mut self, group: &RankedGroup, members: &[&Member]) -> Vec<Report> {
        let mut tallies: IndexMap<&str, (&Member, Tally)> =
            members.iter().map(|&member| (member.id.as_str(), (member, Tally::default()))).collect();
        for repeat in 1..=self.limits.repeat {
            let Some(attempts) = self.attempt(group, members, repeat) else { break };
            for (member, attempt) in members.iter().zip(attempts) {
                tallies[member.id.as_str()].1.add(attempt);
            }
        }
        let report = |(member, tally): (&Member, Tally)| {
            if tally.failures > 0 && !self.alone.contains_key(&member.id) {
                self.alone.insert(member.id.clone(), self.run_alone(group, member));
            }
            Report::new(group, &member.id, &tally, self.alone.get(&member.id))
        };
        tallies.into_values().map(report).collect()
    }

    fn run_alone(&self, group: &RankedGroup, member: &Member) -> Alone {
        // A flaky test passes now and then, so it gets as many chances to fail alone as it had in the group.
        let runs = self.limits.repeat_alone.unwrap_or(self.limits.repeat.max(3));
        for repeat in 1..=runs {
            match self.attempt(group, &[member], repeat).and_then(|mut attempts| attempts.pop()) {
                Some(Attempt { ending: Ending::Passed, .. }) => {}
                Some(Attempt { ending: Ending::OutOfBudget, .. }) | None => return Alone::OutOfBudget,
                Some(failed) => return Alone::Failed(failed),
            }
        }
        Alone::Passed(runs)
    }

    /// Runs the members together once, unless the budget is spent.
    fn attempt(&self, group: &RankedGroup, members: &[&Member], repeat: u32) -> Option<Vec<Attempt>> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return None;
        }
        let usual = Duration::try_from_secs_f64(3.0 * group.seconds).unwrap_or_default().max(LEAST_TIMEOUT);
        let timeout = self.limits.timeout.map_or(usual, Period::duration);
        Some(process::run_together(members, Place { group: group.rank, repeat }, timeout, self.deadline))
    }
}

impl Tally {
    fn add(&mut self, attempt: Attempt) {
        if attempt.ending == Ending::OutOfBudget {
            return;
        }
        self.runs += 1;
        self.seconds += attempt.seconds;
        if attempt.ending != Ending::Passed {
            self.failures += 1;
            self.first_failure.get_or_insert(attempt);
        }
    }
}
