//! The suspects among executions that are all at hand.

use weir_schemas::{Events, Status};

use crate::log::Log;
use crate::{KeyChoice, Part, Plan, Suspect, keys};

/// The suspects among some executions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Analysis {
    /// The proven ones, strongest first, and then the unproven ones by their collisions.
    pub suspects: Vec<Suspect>,
    /// Which keys were tried.
    pub keys: KeyChoice,
    /// How many executions there were.
    pub executions: usize,
    /// How many of them failed.
    pub failures: usize,
}

impl Analysis {
    /// Analyses the executions among `batches` on the keys that are `wanted`, or with none on those that it finds.
    pub fn of(batches: &[Events], wanted: &[String]) -> Self {
        let log = Log::new(batches, &[]);
        let plan = Plan::whole(&log, wanted);
        let part = Part::of_log(log, &plan, 0);
        let judgement = part.pool().judge(&plan, |claim| Some(part.strikes(claim, |_| true)));
        let executions = &part.log.executions;
        Self {
            suspects: judgement.suspects,
            keys: KeyChoice {
                writers_without_key: writers_without_key(&part, &judgement.of_entities),
                ..judgement.keys
            },
            executions: executions.len(),
            failures: executions.iter().filter(|execution| execution.has_failed()).count(),
        }
    }

    /// The same with no key asked for, or `None` if nothing failed and so no suspect could be proven.
    pub fn of_failures(batches: &[Events]) -> Option<Self> {
        let has_failure = batches.iter().flat_map(Events::iter).any(|event| event.status() == Status::Failed);
        has_failure.then(|| Self::of(batches, &[]))
    }

    /// The suspects that a failure is tied to.
    pub fn proven(&self) -> impl DoubleEndedIterator<Item = &Suspect> {
        self.suspects.iter().filter(|suspect| suspect.is_proven())
    }
}

fn writers_without_key(part: &Part<'_>, keys: &[usize]) -> Vec<String> {
    let log = &part.log;
    let lacks_key =
        |activity: usize| keys.iter().all(|&key| part.trials[key].timeline.by_activity[activity].is_empty());
    let lacks_key = Vec::from_iter((0..log.activities.len()).map(lacks_key));
    let mut is_listed = vec![false; log.activities.len()];
    for (number, execution) in (0..).zip(&log.executions) {
        let activity = execution.activity as usize;
        is_listed[activity] = is_listed[activity] || (lacks_key[activity] && !keys::only_reads(log.event(number)));
    }
    log.activities.iter().zip(is_listed).filter(|&(_, is_listed)| is_listed).map(|(name, _)| name.clone()).collect()
}
