//! The matrix of a finished log.

use std::sync::Arc;

use weir_schemas::{Events, Status, Time};
use weir_spill::Spill;

use crate::estimates::{Estimates, keep_recent};
use crate::sorted_spans::SortedSpans;
use crate::spans::Spans;
use crate::tally::Tally;
use crate::{Counter, Counting, Limits, Matrix, RiskError, Scope};

/// Gathers executions in any order, at 40 bytes each, and counts any scope from them. Past four million it spills.
///
/// ```
/// use weir_risk::{BatchCounter, Counter, Counting, Limits, Scope};
/// use weir_schemas::{NewEvent, Time};
///
/// let charge = |case, start, end| NewEvent {
///     case: Some(case),
///     activity: "charge",
///     start: Some(Time(start)),
///     time: Time(end),
///     ..NewEvent::default()
/// };
/// let spill = std::sync::Arc::new(weir_spill::InMemory);
/// let mut counter = BatchCounter::new(Counting::default(), Limits::default(), spill);
/// counter.add(&[charge("a", 0, 10), charge("b", 5, 15)].into_iter().collect())?;
/// let top = counter.matrix(Scope::CrossCase, None)?.top_rare(1);
/// assert_eq!((top[0].partial, top[0].exposure), (2, 0.8));
/// # Ok::<(), weir_risk::RiskError>(())
/// ```
pub struct BatchCounter {
    tally: Tally,
    spans: SortedSpans,
    executions: u64,
    has_resources: bool,
    has_failures: bool,
}

impl BatchCounter {
    /// An empty counter. Resources are gathered only if `counting` has the same-resource scope.
    pub fn new(counting: Counting, limits: Limits, spill: Arc<dyn Spill>) -> Self {
        let tally = Tally::new(counting, limits);
        Self { tally, spans: SortedSpans::new(spill), executions: 0, has_resources: false, has_failures: false }
    }

    /// How many executions it holds.
    pub fn executions(&self) -> u64 {
        self.executions
    }

    /// Whether any execution is known to use a resource.
    pub fn has_resources(&self) -> bool {
        self.has_resources
    }

    /// The matrix of `scope`, with failure lift, of the executions that end less than `window` before the newest does.
    pub fn matrix(&mut self, scope: Scope, window: Option<i64>) -> Result<Matrix, RiskError> {
        let after = window.map(|window| self.newest().map(|newest| newest.plus(-window))).transpose()?;
        let mut tally = self.tally.emptied([scope]);
        let mut running = Spans::default();
        let mut recent = Spans::default();
        self.spans.for_each_slice(|slice, later_from| {
            let mut inside;
            let slice = match after {
                Some(after) => {
                    inside = slice.clone();
                    inside.retain(|span| Time(span.end) > after);
                    &mut inside
                }
                None => slice,
            };
            if scope == Scope::SameResource || self.has_failures {
                recent.extend(slice);
                keep_recent(&mut recent);
            }
            count_slice(slice, &mut running, later_from, &mut tally)
        })?;
        let estimates = Estimates::of(recent, tally.labels());
        Ok(tally.matrix(scope).unwrap_or_default().with_estimates(Arc::new(estimates)))
    }

    fn newest(&mut self) -> Result<Time, RiskError> {
        let mut newest = Time::MIN;
        self.spans.for_each_slice(|slice, _| {
            newest = slice.executions.iter().map(|span| Time(span.end)).fold(newest, Time::max);
            Ok(())
        })?;
        Ok(newest)
    }
}

impl Counter for BatchCounter {
    fn add(&mut self, executions: &Events) -> Result<(), RiskError> {
        let added = &mut self.spans.held.added;
        let before = added.len();
        self.tally.measure(executions.iter(), added)?;
        self.executions += executions.work() as u64;
        self.has_resources |= !added.uses.is_empty();
        self.has_failures |= added.executions[before..].iter().any(|span| span.status == Status::Failed);
        self.spans.keep_within_memory()
    }

    fn remove(&mut self, executions: &Events) -> Result<(), RiskError> {
        self.tally.measure(executions.iter(), &mut self.spans.held.removed)?;
        self.executions = self.executions.saturating_sub(executions.work() as u64);
        self.spans.keep_within_memory()
    }
}

/// Counts the pairs of `slice` with itself and with the earlier spans that are still `running`, and then updates those.
fn count_slice(slice: &mut Spans, running: &mut Spans, later_from: i64, tally: &mut Tally) -> Result<(), RiskError> {
    tally.count_executions(slice, 1);
    if running.len() == 0 && later_from == i64::MAX {
        return tally.count_pairs(slice, 1);
    }
    tally.count_pairs(running, -1)?;
    running.extend(slice);
    tally.count_pairs(running, 1)?;
    running.retain(|span| span.reach().hi > later_from);
    Ok(())
}
