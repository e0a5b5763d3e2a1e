//! Runs groups so that their pairs meet, and runs whatever fails in them again: alone, and with the pairs apart.

mod alignment;
mod gate;
mod meetings;
mod process;
mod template;
mod verdict;

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use weir_expr::Period;

use crate::catalogue::{Invocation, Test};
use crate::figures::time_of;
use crate::ranking::RankedGroup;
use alignment::{Alignment, from_zero};
pub use meetings::{Executions, Window};
use process::{Attempt, Delay, Ending, Place};
pub use template::Template;
pub use verdict::{GroupReport, Report, Verdict};

/// Without `--timeout` a test gets this long, or three times its group's summed time if that is more.
const LEAST_TIMEOUT: Duration = Duration::from_secs(600);
/// How far apart a near miss keeps a pair, in seconds: if the members wait at the gate, and if start-up blurs them.
const GATED_MARGIN: f64 = 0.02;
const UNGATED_MARGIN: f64 = 0.15;
/// Runs on each side of a near miss. In one, jitter may make the pair meet after all.
const RUNS_APART: u32 = 2;

/// A test that can be run.
#[derive(Debug)]
pub struct Member {
    /// What the catalogue says of it.
    pub test: Test,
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
    /// How each test that has run starts.
    start_ups: HashMap<String, StartUp>,
}

/// All runs of one group.
pub struct GroupRuns<'a> {
    group: &'a RankedGroup,
    repeats: Vec<Run>,
    /// For each side of a near miss, its runs.
    apart: Vec<Vec<Run>>,
}

struct Run {
    window: Window,
    /// For each member.
    attempts: Vec<Attempt>,
}

enum Alone {
    /// It passed this many times.
    Passed(u32),
    Failed(Attempt),
    OutOfBudget,
}

#[derive(Clone, Copy)]
struct StartUp {
    uses_gate: bool,
    /// The least that its command has taken beyond its traced time.
    seconds: Option<f64>,
}

impl Runner {
    /// Starts the clock.
    pub fn new(limits: Limits) -> Self {
        let deadline = limits.budget.and_then(|budget| Instant::now().checked_add(budget.duration()));
        Self { limits, deadline, alone: HashMap::new(), start_ups: HashMap::new() }
    }

    /// `members` are the group's tests, in their order.
    pub fn run<'a>(&mut self, group: &'a RankedGroup, members: &[&Member]) -> GroupRuns<'a> {
        let alignment = Alignment::new(&group.adds, &Vec::from_iter(members.iter().map(|it| &it.test.steps[..])));
        let mut repeats = Vec::new();
        for repeat in 1..=self.limits.repeat {
            let Some(run) = self.attempt(group, members, repeat, alignment.meeting(repeat)) else { break };
            repeats.push(run);
        }

        let mut may_race = false;
        for (index, member) in members.iter().enumerate() {
            if repeats.iter().any(|run| run.attempts[index].has_failed()) {
                if !self.alone.contains_key(&member.test.id) {
                    let alone = self.run_alone(group, member);
                    self.alone.insert(member.test.id.clone(), alone);
                }
                may_race |= matches!(self.alone[&member.test.id], Alone::Passed(_));
            }
        }
        let mut apart = Vec::new();
        if may_race && alignment.is_known() {
            let margin = if self.is_gated(members) == Some(true) { GATED_MARGIN } else { UNGATED_MARGIN };
            for delays in alignment.near_misses(margin) {
                apart.push(
                    (1..=RUNS_APART).map_while(|run| self.attempt(group, members, run, delays.clone())).collect(),
                );
            }
        }
        GroupRuns { group, repeats, apart }
    }

    /// What the runs show, by themselves or with the service's `executions`.
    pub fn report(&self, runs: &GroupRuns<'_>, executions: Option<&Executions>) -> GroupReport {
        GroupReport::new(runs, &self.alone, executions)
    }

    fn run_alone(&mut self, group: &RankedGroup, member: &Member) -> Alone {
        // A flaky test passes now and then, so it gets as many chances to fail alone as it had in the group.
        let runs = self.limits.repeat_alone.unwrap_or(self.limits.repeat.max(3));
        for repeat in 1..=runs {
            match self.attempt(group, &[member], repeat, vec![0.0]).and_then(|mut run| run.attempts.pop()) {
                Some(Attempt { ending: Ending::Passed, .. }) => {}
                Some(Attempt { ending: Ending::OutOfBudget, .. }) | None => return Alone::OutOfBudget,
                Some(failed) => return Alone::Failed(failed),
            }
        }
        Alone::Passed(runs)
    }

    /// Runs the members once, each test beginning after its delay in seconds, unless the budget is spent.
    fn attempt(&mut self, group: &RankedGroup, members: &[&Member], repeat: u32, delays: Vec<f64>) -> Option<Run> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return None;
        }
        let usual = Duration::try_from_secs_f64(3.0 * group.seconds).unwrap_or_default().max(LEAST_TIMEOUT);
        let timeout = self.limits.timeout.map_or(usual, Period::duration);
        let entity = format!("weir{:012x}", rand::random::<u64>() >> 16);
        let place = Place { group: group.rank, repeat, entity: &entity };

        let start = time_of(SystemTime::now());
        let attempts = process::run_together(members, &self.delays(members, delays), place, timeout, self.deadline);
        members.iter().zip(&attempts).for_each(|(member, attempt)| self.note_start_up(&member.test, attempt));
        Some(Run { window: Window { time: start..=time_of(SystemTime::now()), entity }, attempts })
    }

    /// When to launch each command and open its gate, for its test to begin after its delay.
    fn delays(&self, members: &[&Member], delays: Vec<f64>) -> Vec<Delay> {
        let start_ups = members.iter().map(|member| self.start_ups.get(&member.test.id)?.seconds);
        let start_ups = Option::<Vec<f64>>::from_iter(start_ups).unwrap_or(vec![0.0; members.len()]);
        let launches = from_zero(delays.iter().zip(start_ups).map(|(delay, start_up)| delay - start_up).collect());
        let duration = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let is_gated = self.is_gated(members);
        let delay = |(launch, gate)| Delay {
            launch: if is_gated == Some(true) { Duration::ZERO } else { duration(launch) },
            gate: (is_gated != Some(false)).then(|| duration(gate)),
        };
        launches.into_iter().zip(delays).map(delay).collect()
    }

    /// Whether all members wait at the gate, once that is known.
    fn is_gated(&self, members: &[&Member]) -> Option<bool> {
        let uses_gate = Vec::from_iter(members.iter().map(|it| Some(self.start_ups.get(&it.test.id)?.uses_gate)));
        if uses_gate.contains(&Some(false)) { Some(false) } else { uses_gate.into_iter().min().flatten() }
    }

    fn note_start_up(&mut self, test: &Test, attempt: &Attempt) {
        let known = self.start_ups.entry(test.id.clone()).or_insert(StartUp { uses_gate: false, seconds: None });
        known.uses_gate |= attempt.used_gate;
        let traced = test.traced_seconds.filter(|_| attempt.ending == Ending::Passed);
        known.seconds = traced.map(|traced| attempt.seconds - traced).into_iter().chain(known.seconds).reduce(f64::min);
    }
}

impl GroupRuns<'_> {
    /// When each run took place, and on what.
    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.runs().map(|run| &run.window)
    }

    /// Whether the executions of every pair in every run have come.
    pub fn is_seen_in(&self, executions: &Executions) -> bool {
        let has_pairs =
            |window| self.group.adds.iter().all(|pair| executions.meeting(pair, window) > meetings::Meeting::Absent);
        self.windows().all(has_pairs)
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        self.repeats.iter().chain(self.apart.iter().flatten())
    }
}
