//! Failure lift with no key: how many times more often an activity fails when it meets another at all.

use rayon::prelude::*;

use crate::controls::{Effort, compare, failures_of};
use crate::evidence::{Evidence, FALSE_ALARM, threshold};
use crate::exposure::During;
use crate::log::Load;
use crate::timeline::{Timeline, Use};
use crate::{Estimate, Execution};

/// Meetings are common, so a few controls tell nearly as much as many.
const CONTROLS: usize = 8;
const FAILURES: usize = 20_000;

/// What the failures of one activity met.
#[derive(Clone, Debug, Default)]
pub struct Lifts {
    /// The failures that were compared.
    pub failures: usize,
    /// One for each activity that any of them met.
    pub others: Vec<Lift>,
}

/// What meeting one other activity does.
#[derive(Clone, Copy, Debug)]
pub struct Lift {
    /// Its number.
    pub other: u32,
    /// The failures that met it.
    pub met: usize,
    /// Absent with too little evidence. The intervals hold for all pairs at once.
    pub estimate: Option<Estimate>,
}

/// For each of as many `activities`, what its failures among `executions` met.
pub fn failure_lifts(mut executions: Vec<Execution>, activities: usize) -> Vec<Lifts> {
    executions.par_sort_unstable();
    let load = Load::of(&executions);
    let in_its_environment = |(execution, Execution { environment, .. }): (u32, &Execution)| Use {
        value: u64::from(*environment),
        execution,
        only_reads: false,
        siblings: 1,
    };
    let uses = (0..).zip(&executions).map(in_its_environment);
    let timeline = Timeline::new(uses.collect(), &executions, activities);
    let effort = Effort::shared(CONTROLS, FAILURES, &timeline);

    let weigh = |victim| {
        if failures_of(&timeline, victim) == 0 {
            return (0, Vec::new());
        }
        let compared = compare(&timeline, &load, victim, &During::new(&timeline, victim), effort);
        let rare = compared.rare_causes.iter().map(|&(other, met)| (other, met as usize, None));
        let common = compared.by_cause.iter().map(|(other, comparisons)| {
            let met = comparisons.iter().filter(|comparison| comparison.is_exposed).count();
            (*other, met, Evidence::of(comparisons.iter()))
        });
        (compared.failures, Vec::from_iter(rare.chain(common)))
    };
    let weighed: Vec<_> = (0..activities as u32).into_par_iter().map(weigh).collect();
    let threshold = threshold(weighed.iter().map(|(_, others)| others.len()).sum(), FALSE_ALARM);
    let lift = |(other, met, evidence): (_, _, Option<Evidence>)| Lift {
        other,
        met,
        estimate: evidence.map(|evidence| evidence.estimate(threshold)),
    };
    weighed
        .into_par_iter()
        .map(|(failures, others)| Lifts { failures, others: others.into_iter().map(lift).collect() })
        .collect()
}
