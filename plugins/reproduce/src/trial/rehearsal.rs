//! Runs both serial orders, and finds the set-up and the data with which they work.

use std::collections::HashSet;

use super::run::{Failure, Runner, Schedule};
use crate::client::Client;
use crate::outcome::Baseline;
use crate::plan::{Draft, Freshness, Plan};
use crate::race::{Race, Values};

/// Runs of each order. Two would not outvote a request that failed by chance.
const RUNS: usize = 3;
/// The most sets of data that are tried with one draft.
const MAX_REVISIONS: usize = 12;

/// What the serial orders do.
pub struct Rehearsal {
    pub baseline: Baseline,
    /// How long each of the two takes when it goes first.
    pub millis: [f64; 2],
    /// How many of the two succeed, over both orders.
    successes: usize,
}

/// Fails unless each of the two requests succeeds in some order, on a new entity each time.
pub fn rehearse(runner: &Runner<'_>) -> Result<Rehearsal, Failure> {
    let mut baseline = Baseline::default();
    let mut times = [Vec::new(), Vec::new()];
    let mut entities = HashSet::new();
    for first in [0, 1].repeat(RUNS) {
        let run = super::persist(runner, Schedule::Serial(first))?;
        entities.extend(run.entity);
        times[first].push(run.millis[first]);
        baseline.add(first, run.outcome);
    }
    if entities.len() == 1 {
        let key = &runner.race.key;
        return Err(Failure::Unfit(format!("every run gets the same {key}; record a request that creates one")));
    }
    let usual = baseline.usual();
    let successes = [0, 1].map(|index| usual.iter().filter(|order| order.statuses[index].is_success()).count());
    if let Some(index) = successes.iter().position(|&successes| successes == 0) {
        return Err(runner.refusal(runner.race.before.len() + index, usual[index].statuses[index]));
    }
    let median = |mut times: Vec<f64>| *times.select_nth_unstable_by(RUNS / 2, f64::total_cmp).1;
    Ok(Rehearsal { baseline, millis: times.map(median), successes: successes.iter().sum() })
}

/// A race that works serially.
pub struct Prepared {
    pub race: Race,
    pub secrets: Values,
    pub rehearsal: Rehearsal,
}

/// The draft in which the two succeed most, since a request that is refused cannot lose an update.
pub fn prepare(plan: &Plan<'_>, drafts: &[Draft], client: &Client, environment: &Values) -> Result<Prepared, Failure> {
    let mut best: Option<Prepared> = None;
    let mut first_failure = None;
    for draft in drafts {
        match revise(plan, draft, client, environment) {
            Ok(found) if found.rehearsal.successes == 4 => return Ok(found),
            Ok(found) if best.as_ref().is_some_and(|best| best.rehearsal.successes >= found.rehearsal.successes) => {}
            Ok(found) => best = Some(found),
            Err(fatal @ Failure::Fatal(_)) => return Err(fatal),
            Err(failure) => _ = first_failure.get_or_insert(failure),
        }
    }
    best.ok_or(first_failure.unwrap_or(Failure::Unfit("there is nothing to send".into())))
}

/// Changes the data of whichever step is refused, until none is. The error is the first refusal of the last such step.
fn revise(plan: &Plan<'_>, draft: &Draft, client: &Client, environment: &Values) -> Result<Prepared, Failure> {
    let mut freshness = vec![Freshness::default(); draft.steps().len()];
    let mut refused = Vec::<(Race, usize, String)>::new();
    loop {
        let script = plan.script(draft, &freshness);
        let mut secrets = script.secrets;
        if plan.was_recorded_at(&client.address.origin) {
            secrets.extend(script.credentials);
        }
        secrets.extend(environment.clone());

        let step = match refused.iter().find(|(race, ..)| *race == script.race) {
            Some(&(_, step, _)) => step,
            None => match rehearse(&Runner { client, race: &script.race, secrets: &secrets }) {
                Ok(rehearsal) => return Ok(Prepared { race: script.race, secrets, rehearsal }),
                Err(Failure::Refused { step, reason }) => {
                    refused.push((script.race, step, reason));
                    step
                }
                Err(failure) => return Err(failure),
            },
        };
        match freshness[step].next().filter(|_| refused.len() < MAX_REVISIONS) {
            Some(next) => freshness[step] = next,
            None => {
                let reason = refused.into_iter().find(|refusal| refusal.1 == step).map(|(.., reason)| reason);
                return Err(Failure::Refused { step, reason: reason.unwrap_or_default() });
            }
        }
    }
}
