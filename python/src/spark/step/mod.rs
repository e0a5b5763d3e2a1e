//! What one task of a stage does.

mod cases;
mod decode;
mod executions;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};
use weir_collisions::Claim;
use weir_decode::Decoded;
use weir_pipeline::{Error, Input};
use weir_risk::Slices;
use weir_schemas::{Events, Time};

pub use self::executions::{Emitter, View, newest};
use super::parcel::{Kind, Outbox, Parcel};
use super::plan::Plan;
use super::report::{Report, Summary};
use super::route::{Dealer, Route};

#[derive(Serialize, Deserialize)]
pub enum Step {
    /// Rows of a DataFrame to events. The settings are checked on this head of the frame, an Arrow stream.
    Decode(Vec<u8>),
    /// Sends on the events from this time on.
    Route(Route, Time),
    /// Starts and ends to executions.
    Pair,
    /// Reports one execution in so many.
    Sample(usize),
    /// Executions to partial counts.
    Count(Slices, Vec<View>),
    /// Reports the executions that ended last.
    Latest,
    /// Reports the suspects of a whole log.
    Suspects,
    Pool(weir_collisions::Plan),
    /// Reports what bears out these claims, and which of these failures that is.
    Strikes(weir_collisions::Plan, Vec<Claim>, BTreeSet<u64>),
    /// Sorts, pairs and filters cases, and routes their events to so many tasks by instance.
    Order(usize),
    /// Runs the rules, as one of `tasks`, from the `first` event of the log to its `last`.
    Verify {
        tasks: usize,
        first: Time,
        last: Time,
    },
    /// Checks cases, as one of `tasks`, beside specimens of the whole log's events.
    Conform {
        tasks: usize,
        specimens: Box<Events>,
    },
}

/// What a task works with.
pub struct Task<'a> {
    pub plan: &'a Plan,
    /// The number of its partition.
    pub number: usize,
    pub input: Inbox,
    pub out: Outbox<'a>,
}

/// A task's input.
pub struct Inbox(pub Box<dyn Iterator<Item = RecordBatch> + Send>);

impl Step {
    pub fn run(self, task: Task<'_>, summary: &mut Summary) -> Result<()> {
        match self {
            Self::Decode(head) => decode::run(task, &head, summary),
            Self::Route(route, from) => deal(task, &route, from),
            Self::Pair => executions::pair(task, summary),
            Self::Sample(weight) => executions::sample(task, weight),
            Self::Count(slices, views) => executions::count(task, &slices, &views),
            Self::Latest => executions::latest(task),
            Self::Suspects => executions::suspects(task),
            Self::Pool(plan) => executions::judge_part(task, &plan, |part| Report::Pool(part.pool())),
            Self::Strikes(plan, claims, ids) => executions::judge_part(task, &plan, |part| {
                Report::Strikes(claims.iter().map(|&claim| part.strikes(claim, |id| ids.contains(&id))).collect())
            }),
            Self::Order(tasks) => cases::order(task, tasks, summary),
            Self::Verify { tasks, first, last } => cases::verify(task, tasks, first..=last, summary),
            Self::Conform { tasks, specimens } => cases::conform(task, tasks, &specimens, summary),
        }
    }
}

impl Inbox {
    /// Gives `each` the parcels, with their events.
    fn for_each(self, mut each: impl FnMut(&Parcel, Events) -> Result<()>) -> Result<()> {
        for batch in self.0 {
            Parcel::from_batch(&batch)?.iter().try_for_each(|parcel| each(parcel, parcel.events()?))?;
        }
        Ok(())
    }
}

impl Input for Inbox {
    fn read(self, each: &mut dyn FnMut(Decoded) -> Result<(), Error>) -> Result<(), Error> {
        self.for_each(|_, events| Ok(each(Decoded { events, ..Decoded::default() })?)).map_err(as_pipeline_error)
    }
}

fn as_pipeline_error(error: anyhow::Error) -> Error {
    error.downcast().unwrap_or_else(|error: anyhow::Error| Error::Stream(error.into()))
}

/// Parcels keep their kind and their batch.
fn deal(Task { input, mut out, .. }: Task<'_>, route: &Route, from: Time) -> Result<()> {
    let mut dealers = BTreeMap::<(Kind, i64), Dealer>::new();
    let mut deal = |(kind, batch), dealer: &mut Dealer| {
        out.batch = batch;
        dealer.deal(|event, each| route.visit(event, each), |task, events| out.events(task, kind, &events))
    };
    input.for_each(|&Parcel { kind, batch, .. }, events| {
        let dealer = dealers.entry((kind, batch)).or_default();
        if dealer.push(events.filter(|event| event.time() >= from)) { deal((kind, batch), dealer) } else { Ok(()) }
    })?;
    dealers.iter_mut().try_for_each(|(&lane, dealer)| deal(lane, dealer))
}
