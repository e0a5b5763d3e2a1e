//! Splits the counting of a log into tasks of a bounded size, whose counts add up by name.
//!
//! Executions are ordered by where their reach begins, and cut into slices. A pair counts in the slice of its later one.
//! So a slice needs its *own* executions and the earlier ones that reach into it, which are *carried*. Where many are
//! carried, as in a burst, they are dealt out among several tasks, each of which gets all the slice's own.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Events, Time, digest};

use crate::estimates::{Estimates, keep_recent};
use crate::sorted_spans::Signed;
use crate::span::{Padding, Reach};
use crate::spans::Spans;
use crate::tally::Tally;
use crate::{Counter, Counting, Ends, Limits, Matrix, RiskError, Scope};

weir_schemas::table! {
    /// The executions of an activity, or the unordered pairs of two. Each count of pairs includes the one before it.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct PartialCount {
        /// Null in a row of executions.
        pub scope: Option<Scope>,
        /// The first by name.
        pub activity: String,
        /// The second, or empty in a row of executions.
        pub other: String,
        /// Executions of `activity`.
        pub executions: i64,
        /// Pairs in which one contains the other.
        pub nested: i64,
        /// Pairs that share an instant.
        pub meeting: i64,
        /// Pairs whose reaches touch.
        pub near: i64,
    }
}

/// Where time is cut, and which tasks count each slice. Any cuts give the same sum.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slices {
    factor: f64,
    /// The place at which each slice after the first begins.
    cuts: Vec<Place>,
    /// The first task of each slice, and then the number of tasks.
    first_tasks: Vec<usize>,
}

/// Where an execution's reach begins, and a hash that tells those of a burst apart.
type Place = (i64, u64);

impl Slices {
    /// Slices for tasks of up to about twice `size` executions. Each in the `sample` stands for `weight`.
    pub fn plan(factor: f64, sample: &[Events], weight: usize, size: usize) -> Self {
        let padding = Padding::new(factor);
        let measure = |execution| {
            let Reach { lo, hi } = padding.reach(execution);
            ((lo, tie_break(execution)), hi)
        };
        let (mut places, mut his): (Vec<Place>, Vec<i64>) = sample.iter().flat_map(Events::iter).map(measure).unzip();
        places.sort_unstable();
        his.sort_unstable();
        let sampled = (size / weight).max(1);
        let mut cuts = Vec::from_iter(places.iter().copied().step_by(sampled).skip(1));
        cuts.dedup();
        let mut first_tasks = vec![0, 1];
        for cut in &cuts {
            let carried = places.partition_point(|place| place < cut) - his.partition_point(|&hi| hi <= cut.0);
            first_tasks.push(first_tasks[first_tasks.len() - 1] + carried.div_ceil(sampled).max(1));
        }
        Self { factor, cuts, first_tasks }
    }

    /// How many tasks there are.
    pub fn tasks(&self) -> usize {
        self.first_tasks[self.cuts.len() + 1]
    }

    /// Visits the tasks that need `execution`.
    pub fn route(&self, execution: Event<'_>, each: &mut dyn FnMut(usize)) {
        let reach = Padding::new(self.factor).reach(execution);
        let own = self.slice_of(execution, reach);
        self.tasks_of(own).for_each(&mut *each);
        let mut hash = None;
        for (_, slice) in self.cuts[own..].iter().take_while(|cut| cut.0 < reach.hi).zip(own + 1..) {
            let tasks = self.tasks_of(slice);
            each(tasks.start + *hash.get_or_insert_with(|| tie_break(execution)) as usize % tasks.len());
        }
    }

    fn tasks_of(&self, slice: usize) -> std::ops::Range<usize> {
        self.first_tasks[slice]..self.first_tasks[slice + 1]
    }

    fn slice_of(&self, execution: Event<'_>, reach: Reach) -> usize {
        self.cuts.partition_point(|&(lo, hash)| lo < reach.lo || (lo == reach.lo && hash <= tie_break(execution)))
    }
}

/// Counts what [`Slices`] route to one task.
pub struct SliceCounter {
    slices: Slices,
    slice: usize,
    /// Whether it counts the slice's own executions and their pairs with each other, too.
    is_first: bool,
    tally: Tally,
    own: Signed,
    carried: Signed,
}

impl SliceCounter {
    /// An empty counter for a `task` of `slices`.
    pub fn new(slices: Slices, task: usize, counting: Counting, limits: Limits) -> Self {
        let slice = slices.first_tasks.partition_point(|&first| first <= task) - 1;
        let is_first = slices.first_tasks[slice] == task;
        let (own, carried) = Default::default();
        Self { slices, slice, is_first, tally: Tally::new(counting, limits), own, carried }
    }

    /// Its part of the counts of the executions that have one of these `ends`.
    pub fn counts(&mut self, ends: &Ends) -> Result<Vec<PartialCount>, RiskError> {
        let [mut own, mut carried] = [&mut self.own, &mut self.carried].map(|signed| {
            signed.cancel();
            let mut spans = signed.added.clone();
            spans.retain(|span| ends.contains(&Time(span.end)));
            spans
        });
        let mut tally = self.tally.clone();
        if self.is_first {
            tally.count_executions(&own, 1);
        } else {
            tally.count_pairs(&mut own, -1)?;
        }
        tally.count_pairs(&mut carried, -1)?;
        own.extend(&carried);
        tally.count_pairs(&mut own, 1)?;
        Ok(tally.partial_counts())
    }

    fn measure(&mut self, executions: &Events, side: fn(&mut Signed) -> &mut Spans) -> Result<(), RiskError> {
        let padding = Padding::new(self.slices.factor);
        let is_own = |execution| self.slices.slice_of(execution, padding.reach(execution)) == self.slice;
        let is_own = Vec::from_iter(executions.iter().map(is_own));
        self.tally.measure(executions.iter().filter(|row| is_own[row.row()]), side(&mut self.own))?;
        self.tally.measure(executions.iter().filter(|row| !is_own[row.row()]), side(&mut self.carried))
    }
}

impl Counter for SliceCounter {
    fn add(&mut self, executions: &Events) -> Result<(), RiskError> {
        self.measure(executions, |signed| &mut signed.added)
    }

    fn remove(&mut self, executions: &Events) -> Result<(), RiskError> {
        self.measure(executions, |signed| &mut signed.removed)
    }
}

/// The matrices that some `counts` add up to. Failure lift comes from those of the `latest` executions that have one
/// of these `ends`.
pub fn matrices_of<'a>(
    counting: Counting,
    limits: Limits,
    counts: impl IntoIterator<Item = &'a PartialCount>,
    latest: &[Events],
    ends: &Ends,
) -> Result<BTreeMap<Scope, Matrix>, RiskError> {
    let mut tally = Tally::new(counting, limits);
    counts.into_iter().try_for_each(|count| tally.add_partial(count))?;
    let mut spans = Spans::default();
    tally.measure(latest.iter().flat_map(Events::iter).filter(|row| ends.contains(&row.time())), &mut spans)?;
    keep_recent(&mut spans);
    let estimates = Arc::new(Estimates::of(spans, tally.labels()));
    Ok(tally.matrices().into_iter().map(|(scope, matrix)| (scope, matrix.with_estimates(estimates.clone()))).collect())
}

/// The first and the last instant at which `execution` may overlap another.
pub fn reach_of(factor: f64, execution: Event<'_>) -> (Time, Time) {
    Padding::new(factor).reach(execution).times()
}

fn tie_break(execution: Event<'_>) -> u64 {
    let names = digest(0, [execution.case().unwrap_or_default(), execution.activity()]);
    digest(names, [execution.time().0.to_le_bytes()]) as u64
}
