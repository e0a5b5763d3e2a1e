//! The steps that make executions, count them, and look for suspects among them.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use serde::{Deserialize, Serialize};
use weir_collisions::{Analysis, Part};
use weir_pipeline::{Budget, Gatherer, Input, unread_in};
use weir_risk::{Counter, Ends, PartialCount, RECENT, RiskError, SliceCounter, Slices};
use weir_schemas::{Event, Events, Row, Status, Time};

use super::{Inbox, Task};
use crate::spark::parcel::{Kind, MAX_ROWS, Outbox};
use crate::spark::plan::{Plan, Purpose};
use crate::spark::report::{Report, Summary};

/// What a task holds to look for suspects. Only a hot value has more.
const SUSPECTS: Budget = Budget { rows: 5_000_000, bytes: 1 << 30 };

/// Some executions whose counts go to a window.
#[derive(Clone, Serialize, Deserialize)]
pub struct View {
    pub window: i64,
    pub ends: Ends,
    /// Whether it takes away the counts as they were before the new executions, whose `batch` is 1, had come.
    pub is_earlier: bool,
}

/// A counter that hands on the executions that are work, in batches of about a parcel's size.
pub struct Emitter<F> {
    send: F,
    gathered: Vec<Events>,
    rows: usize,
}

impl<F: FnMut(Kind, &Events) -> Result<()>> Emitter<F> {
    pub fn new(send: F) -> Self {
        Self { send, gathered: Vec::new(), rows: 0 }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.rows = 0;
        (self.send)(Kind::Added, &Events::concat(&std::mem::take(&mut self.gathered))?)
    }
}

impl<F: FnMut(Kind, &Events) -> Result<()>> Counter for Emitter<F> {
    fn add(&mut self, executions: &Events) -> Result<(), RiskError> {
        self.gathered.push(work_of(executions));
        self.rows += executions.work();
        Ok(if self.rows >= MAX_ROWS / 2 { self.flush() } else { Ok(()) }.map_err(io::Error::other)?)
    }

    fn remove(&mut self, executions: &Events) -> Result<(), RiskError> {
        Ok((self.send)(Kind::Removed, &work_of(executions)).map_err(io::Error::other)?)
    }
}

fn work_of(executions: &Events) -> Events {
    executions.filter(|execution| !execution.verify_only()).without(&["id", "instance"])
}

/// Sends the executions of `input`.
pub fn emit(plan: &Plan, input: impl Input, out: &RefCell<Outbox<'_>>, summary: &mut Summary) -> Result<()> {
    let Summary { reading, counted, newest_end, has_failures, activities, .. } = summary;
    let mut emitter = Emitter::new(|kind, executions: &Events| {
        *newest_end = executions.times().iter().copied().max().map(Time).max(*newest_end);
        *has_failures = *has_failures || executions.iter().any(|execution| execution.status() == Status::Failed);
        if plan.purpose == Purpose::Risk {
            return out.borrow_mut().events(0, kind, &executions.without(unread_in(plan.risk.scope())));
        }
        for label in executions.iter().map(Event::label) {
            if !activities.contains(&*label) {
                activities.insert(label.into());
            }
        }
        out.borrow_mut().events(0, kind, executions)
    });
    let pipeline = plan.pipeline()?;
    *counted = pipeline.count(input, plan.stretch, &mut emitter, reading)?;
    pipeline.filter().warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    emitter.flush()
}

pub fn pair(Task { plan, input, out, .. }: Task<'_>, summary: &mut Summary) -> Result<()> {
    emit(plan, input, &RefCell::new(out), summary)
}

pub fn sample(Task { number, input, mut out, .. }: Task<'_>, weight: usize) -> Result<()> {
    // A fixed stride could fall in step with a log that repeats itself.
    const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
    let mut position = (number as u64).wrapping_mul(GOLDEN).rotate_left(32);
    let mut is_sampled = || {
        position = position.wrapping_add(GOLDEN);
        position <= u64::MAX / weight as u64
    };
    let mut sample = Vec::new();
    input.for_each(|parcel, events| {
        sample.extend((parcel.kind == Kind::Added).then(|| events.filter(|_| is_sampled())));
        Ok(())
    })?;
    out.value(0, Kind::Report, &Report::Sample(Events::concat(&sample)?))
}

pub fn count(Task { plan, number, input, mut out }: Task<'_>, slices: &Slices, views: &[View]) -> Result<()> {
    let counter = || SliceCounter::new(slices.clone(), number, plan.risk.counting(), plan.risk.limits());
    let mut now = counter();
    let mut earlier = views.iter().any(|view| view.is_earlier).then(counter);
    input.for_each(|parcel, events| {
        let mut counters = earlier.iter_mut().filter(|_| parcel.batch == 0).chain([&mut now]);
        counters.try_for_each(|counter| apply(counter, parcel.kind, &events))
    })?;
    for view in views {
        let counter = earlier.as_mut().filter(|_| view.is_earlier).unwrap_or(&mut now);
        let counts = PartialCount::to_batch(&counter.counts(&view.ends)?);
        let constant = |value| Arc::new(Int64Array::from_value(value, counts.num_rows())) as ArrayRef;
        let names = counts.schema_ref().fields().iter().map(|field| field.name().as_str());
        let more = [("window", constant(view.window)), ("sign", constant(if view.is_earlier { -1 } else { 1 }))];
        let columns = names.zip(counts.columns().to_vec()).chain(more);
        out.rows(RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))?)?;
    }
    Ok(())
}

pub fn latest(Task { input, mut out, .. }: Task<'_>) -> Result<()> {
    let (mut added, mut removed) = (Vec::new(), Vec::new());
    let rows = |batches: &[Events]| batches.iter().map(Events::len).sum::<usize>();
    input.for_each(|parcel, events| {
        if parcel.kind == Kind::Added { &mut added } else { &mut removed }.push(events);
        if rows(&added) > 2 * RECENT + rows(&removed) {
            added = newest(&added, RECENT + rows(&removed));
        }
        Ok(())
    })?;
    let added =
        newest(&added, RECENT + rows(&removed)).into_iter().map(|added| Report::Latest(added, Events::default()));
    let removed = removed.into_iter().map(|removed| Report::Latest(Events::default(), removed));
    added.chain(removed).try_for_each(|report| out.value(0, Kind::Report, &report))
}

/// The `rows` executions that ended last.
pub fn newest(batches: &[Events], rows: usize) -> Vec<Events> {
    let order = |execution: Event<'_>| (execution.time(), execution.start(), execution.case_hash());
    let mut places = Vec::from_iter(batches.iter().flat_map(Events::iter).map(order));
    let Some(surplus) = places.len().checked_sub(rows).filter(|&surplus| surplus > 0) else { return batches.into() };
    let first = *places.select_nth_unstable(surplus).1;
    let mut ties = places[surplus..].iter().filter(|&&place| place == first).count();
    let mut is_kept = |execution: Event<'_>| match order(execution).cmp(&first) {
        std::cmp::Ordering::Equal if ties > 0 => {
            ties -= 1;
            true
        }
        order => order.is_gt(),
    };
    batches.iter().map(|batch| batch.filter(&mut is_kept)).filter(|batch| !batch.is_empty()).collect()
}

pub fn suspects(Task { plan, input, mut out, .. }: Task<'_>) -> Result<()> {
    let analysis = Analysis::of(&gather(input)?, &plan.keys());
    if let Some(unknown) = analysis.keys.unknown_message() {
        bail!(unknown);
    }
    if let Some(blind_spot) = analysis.keys.blind_spot(analysis.failures > 0) {
        tracing::warn!("{blind_spot}");
    }
    out.value(0, Kind::Report, &Report::Suspects(analysis.suspects.into_iter().map(|suspect| suspect.row).collect()))
}

pub fn judge_part(task: Task<'_>, plan: &weir_collisions::Plan, report: impl Fn(&Part<'_>) -> Report) -> Result<()> {
    let Task { number, input, mut out, .. } = task;
    out.value(0, Kind::Report, &report(&Part::new(&gather(input)?, plan, number)))
}

fn gather(input: Inbox) -> Result<Vec<Events>> {
    let mut gatherer = Gatherer::new(SUSPECTS);
    input.for_each(|parcel, events| apply(&mut gatherer, parcel.kind, &events))?;
    let latest = gatherer.finish(None);
    if latest.is_truncated {
        tracing::warn!(
            "only the last {} executions of a hot value fit in a task; --until chooses earlier ones",
            latest.rows()
        );
    }
    Ok(latest.batches)
}

fn apply(counter: &mut impl Counter, kind: Kind, executions: &Events) -> Result<()> {
    Ok(if kind == Kind::Removed { counter.remove(executions) } else { counter.add(executions) }?)
}
