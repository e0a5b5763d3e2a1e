//! Counts and latencies, by rule.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::Rule;

/// What a rule has seen since the engine was made. Replays of late events add nothing to the counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleStatistics {
    /// The rule's name.
    pub rule: String,
    /// Instances that are running now.
    pub open: u64,
    /// Those of them that have missed a deadline, and still wait for that step.
    pub overdue: u64,
    /// Instances that began.
    pub started: u64,
    /// Instances that reached a final step.
    pub finished: u64,
    /// Those of them that missed a deadline on the way.
    pub late: u64,
    /// Instances whose case was ended from outside.
    pub cancelled: u64,
    /// Instances that were given up, for their age or for the limit on their number.
    pub expired: u64,
    /// Events that were passed over because they name no instance or an expression failed on them.
    pub errors: u64,
    /// The cause of the last of those.
    pub last_error: Option<String>,
    /// For each step that an event causes, its name and how many events matched it.
    pub matches: Vec<(String, u64)>,
    /// One for each link.
    pub latencies: Vec<Latency>,
}

/// A histogram of the time from one step to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    /// The earlier step.
    pub from: String,
    /// The later step.
    pub to: String,
    /// How many took at most each of [`Self::BOUNDS`] and more than the one before; the last took longer than all.
    pub counts: [u64; Latency::BOUNDS.len() + 1],
    /// The sum of them all.
    pub seconds: f64,
}

impl Latency {
    /// The upper ends of the buckets, in seconds: from ten milliseconds to thirty days.
    pub const BOUNDS: [f64; 17] = [
        0.01,
        0.1,
        0.5,
        1.0,
        2.5,
        5.0,
        15.0,
        30.0,
        60.0,
        120.0,
        300.0,
        900.0,
        3600.0,
        14_400.0,
        86_400.0,
        604_800.0,
        2_592_000.0,
    ];

    #[inline]
    pub(super) fn observe(&mut self, micros: i64) {
        let seconds = micros as f64 / 1e6;
        // Counting needs no branch, and is quicker than a search.
        self.counts[Self::BOUNDS.iter().filter(|&&bound| bound < seconds).count()] += 1;
        self.seconds += seconds;
    }
}

impl RuleStatistics {
    /// Zeroes, indexed like the rule's steps and links.
    pub(super) fn new(rule: &Rule) -> Self {
        let name = |step: usize| rule.steps[step].name.clone();
        let links = rule.flow.links.iter();
        Self {
            rule: rule.name.clone(),
            matches: rule.steps.iter().map(|step| (step.name.clone(), 0)).collect(),
            latencies: links
                .map(|link| Latency { from: name(link.from), to: name(link.to), ..Latency::default() })
                .collect(),
            ..Self::default()
        }
    }

    pub(super) fn error(&mut self, step: &str, cause: impl Display) {
        self.errors += 1;
        self.last_error = Some(format!("step `{step}`: {cause}"));
    }

    /// Adds the figures of another engine with the same rule.
    pub fn merge(&mut self, other: &Self) {
        self.add_outcomes(other);
        self.add_events(other, other.matches.iter());
    }

    /// Adds the figures of `rule`, a version of this one.
    pub(super) fn add(&mut self, rule: &Rule, other: &Self) {
        self.add_outcomes(other);
        self.add_matches(rule, other);
    }

    /// Adds only the events that matched its steps, or could not be used.
    pub(super) fn add_matches(&mut self, rule: &Rule, other: &Self) {
        let steps = rule.steps.iter().zip(&other.matches);
        self.add_events(other, steps.filter(|(step, _)| step.trigger.is_some()).map(|(_, matches)| matches));
    }

    fn add_outcomes(&mut self, other: &Self) {
        self.open += other.open;
        self.overdue += other.overdue;
        self.late += other.late;
        self.cancelled += other.cancelled;
        self.started += other.started;
        self.finished += other.finished;
        self.expired += other.expired;
        for latency in &other.latencies {
            match self.latencies.iter_mut().find(|total| total.from == latency.from && total.to == latency.to) {
                Some(total) => {
                    total.counts.iter_mut().zip(latency.counts).for_each(|(total, count)| *total += count);
                    total.seconds += latency.seconds;
                }
                None => self.latencies.push(latency.clone()),
            }
        }
    }

    fn add_events<'a>(&mut self, other: &Self, matches: impl Iterator<Item = &'a (String, u64)>) {
        self.errors += other.errors;
        self.last_error = other.last_error.clone().or(self.last_error.take());
        for (step, count) in matches {
            match self.matches.iter_mut().find(|(name, _)| name == step) {
                Some((_, total)) => *total += count,
                None => self.matches.push((step.clone(), *count)),
            }
        }
    }
}
