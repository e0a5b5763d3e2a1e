//! What the executions of some values show. An analysis has one such part or, on a cluster, many.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;
use weir_schemas::{Events, Time, digest};

use crate::collisions::{self, Collision, Collisions};
use crate::controls::{Effort, compare, failures_of};
use crate::evidence::{Comparison, MIN_EXPOSED};
use crate::exposure::{During, Later};
use crate::log::{Load, Log};
use crate::plan::FAILURES;
use crate::pool::{EXAMPLES, KeyPool, PairPool, Shown};
use crate::timeline::{Timeline, Use};
use crate::{Claim, Example, Execution, Party, Plan, Pool, ReadThenWrite, Strikes, Verdict, keys};

const CONTROLS: usize = 32;

/// The collisions on the values of one part of a [`Plan`].
pub struct Part<'a> {
    plan: &'a Plan,
    pub(crate) log: Log<'a>,
    /// One for each key.
    pub(crate) trials: Vec<Trial>,
}

/// The uses of one key, and the collisions on it.
pub(crate) struct Trial {
    pub timeline: Timeline,
    collisions: Collisions,
}

/// A collision, and the entry that failed in it or next after it.
struct Strike {
    collision: Collision,
    failure: usize,
}

impl<'a> Part<'a> {
    /// `batches` hold the executions that the `plan` routes to the part with this `number`.
    pub fn new(batches: &'a [Events], plan: &'a Plan, number: usize) -> Self {
        Self::of_log(Log::new(batches, &plan.activities), plan, number)
    }

    pub(crate) fn of_log(log: Log<'a>, plan: &'a Plan, number: usize) -> Self {
        let trial = |mut uses: Vec<Use>| {
            if plan.parts() > 1 {
                uses.retain(|used| plan.part_of(used.value) == number);
            }
            let timeline = Timeline::new(uses, &log.executions, log.activities.len());
            Trial { collisions: Collisions::of(&timeline), timeline }
        };
        let trials = keys::uses(&log, &plan.keys).into_par_iter().map(trial).collect();
        Self { plan, log, trials }
    }

    /// Its counts, and its failures beside their controls.
    pub fn pool(&self) -> Pool {
        let load = Load::of(&self.log.executions);
        Pool((0..self.trials.len()).into_par_iter().map(|key| self.pool_key(key, &load)).collect())
    }

    /// What bears out a `claim`. Only the failures that are `wanted` are listed by their ids.
    pub fn strikes(&self, claim: Claim, wanted: impl Fn(u64) -> bool) -> Strikes {
        let trial = &self.trials[claim.key];
        let entries = &trial.timeline.entries;
        let (collisions, strikes) = trial.strikes(claim);
        let seen = |strike: &Strike| Time(entries[strike.failure].execution.end);
        let have_failed =
            |strike: &&Strike| strike.collision.iter().all(|&entry| entries[entry].execution.has_failed());
        let show = |strike: &Strike| self.show(claim.key, claim.activities[0], strike.collision, Some(strike.failure));
        let ids = strikes.iter().map(|strike| self.id(entries[strike.failure].number));
        Strikes {
            collisions,
            failures: strikes.len() as u64,
            both_failed: strikes.iter().filter(have_failed).count(),
            ids: ids.filter(|&id| wanted(id)).collect(),
            first_seen: strikes.first().map(seen),
            latest: strikes.iter().rev().take(EXAMPLES).map(|strike| (seen(strike), show(strike))).collect(),
        }
    }

    fn pool_key(&self, key: usize, load: &Load) -> KeyPool {
        let Trial { timeline, collisions } = &self.trials[key];
        let failures =
            Vec::from_iter((0..timeline.by_activity.len() as u32).map(|victim| failures_of(timeline, victim)));
        let whole_effort = Effort::shared(CONTROLS, FAILURES, timeline);
        let effort = |failures: usize| match self.plan.compared {
            None => (failures >= MIN_EXPOSED as usize).then_some(whole_effort),
            // What is rare here may be common over all parts.
            Some(share) => (failures > 0).then(|| Effort {
                failures: (failures as f64 * share).ceil() as usize,
                least_exposed: 0,
                ..whole_effort
            }),
        };
        let of_victim = |(victim, &failures): (usize, &usize)| {
            effort(failures).map(|effort| self.comparisons(key, victim as u32, load, effort)).unwrap_or_default()
        };
        let pair = |pair: &collisions::Pair| {
            let &collisions::Pair { activities, count, with_failure, first_seen, last_seen, latest } = pair;
            let latest = self.show(key, activities[0], latest, None);
            (activities, PairPool { count, with_failure, first_seen, last_seen, latest })
        };
        KeyPool {
            sharing: keys::Sharing::of(timeline),
            pairs: collisions.pairs.iter().map(pair).collect(),
            comparisons: failures.par_iter().enumerate().flat_map_iter(of_victim).collect::<BTreeMap<_, _>>(),
            failures,
        }
    }

    fn comparisons(&self, key: usize, victim: u32, load: &Load, effort: Effort) -> Vec<(Claim, Vec<Comparison>)> {
        let Trial { timeline, collisions } = &self.trials[key];
        let during = compare(timeline, load, victim, &During::new(timeline, victim), effort).by_cause;
        let during = during.into_iter().map(|(other, found)| (Verdict::FailsDuring, [victim, other], found));
        let later = compare(timeline, load, victim, &Later { timeline, collisions }, effort).by_cause;
        let activities = |pair: u32| collisions.pairs[pair as usize].activities;
        let later = later.into_iter().map(|(pair, found)| (Verdict::FailsLater, activities(pair), found));
        let claim = |(verdict, activities, mut found): (_, _, Vec<Comparison>)| {
            found.iter_mut().for_each(|comparison| comparison.failure = self.id(comparison.failure as u32));
            (Claim { key, victim, verdict, activities }, found)
        };
        during.chain(later).filter(|(.., found)| !found.is_empty()).map(claim).collect()
    }

    /// What an execution is known by in every part.
    fn id(&self, number: u32) -> u64 {
        if self.plan.parts() == 1 {
            return number.into();
        }
        let Execution { start, end, case, activity, .. } = self.log.executions[number as usize];
        digest(0, [start, end, case.cast_signed(), activity.into()].map(i64::to_le_bytes)) as u64
    }

    /// A collision and perhaps its failure, with the activity `first` first.
    fn show(&self, key: usize, first: u32, mut collision: Collision, failure: Option<usize>) -> Shown {
        let Timeline { entries, values, .. } = &self.trials[key].timeline;
        let event = |entry: usize| self.log.event(entries[entry].number);
        collision.sort_by_key(|&entry| (entries[entry].execution.activity != first, Some(entry) != failure));
        let [activity, other] = collision.map(|entry| Party::of(event(entry)));
        let (value, _) = values[entries[collision[0]].value as usize];
        let example = Example {
            value: keys::text_of(event(collision[0]), &self.plan.keys[key].name, value),
            offset_seconds: Time(other.start.0.saturating_sub(activity.start.0)).seconds(),
            activity,
            other,
            failure: failure.map(|entry| Party::of(event(entry))),
        };
        Shown {
            example,
            read_then_write: collision.into_iter().flat_map(|entry| ReadThenWrite::of(event(entry))).collect(),
        }
    }
}

impl Trial {
    /// How many collisions there were, and one strike for each failure that they reached, in order of time.
    fn strikes(&self, claim: Claim) -> (u64, Vec<Strike>) {
        let timeline = &self.timeline;
        let execution = |entry: usize| &timeline.entries[entry].execution;
        let victims = &timeline.by_activity[claim.victim as usize];
        let next_victim = |[a, b]: Collision| {
            let of_value = timeline.of_same_value(a);
            let ended = execution(a).end.max(execution(b).end);
            let is_before =
                |entry: usize| entry < of_value.start || (entry < of_value.end && execution(entry).start <= ended);
            let next = victims.get(victims.partition_point(|&entry| is_before(entry as usize)));
            next.map(|&entry| entry as usize).filter(|entry| of_value.contains(entry))
        };
        let mut count = 0;
        let mut strikes = Vec::new();
        for collision in collisions::between(timeline, claim.activities) {
            count += 1;
            let exposed = match claim.verdict {
                Verdict::FailsDuring => {
                    collision.map(|entry| (execution(entry).activity == claim.victim).then_some(entry))
                }
                _ => [next_victim(collision), None],
            };
            let failures = exposed.into_iter().flatten().filter(|&entry| execution(entry).has_failed());
            strikes.extend(failures.map(|failure| Strike { collision, failure }));
        }
        let number = |strike: &Strike| timeline.entries[strike.failure].number;
        strikes
            .sort_unstable_by_key(|strike| (execution(strike.failure).end, number(strike), Reverse(strike.collision)));
        strikes.dedup_by_key(|strike| number(strike));
        (count, strikes)
    }
}
