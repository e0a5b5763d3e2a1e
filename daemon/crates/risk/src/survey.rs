//! The matrix of a finished log.

use std::sync::Arc;

use weir_schemas::{Events, Time};

use crate::lift::Lifts;
use crate::pairing::{Arrivals, OpenStarts, Role};
use crate::span::is_too_long;
use crate::spans::Spans;
use crate::tally::Tally;
use crate::{Counting, Coverage, Limits, Matrix, RiskError, Scope};

/// Gathers events in any order, at 40 bytes an execution.
///
/// ```
/// use weir_risk::{Counting, Limits, Scope, Survey};
/// use weir_schemas::{NewEvent, Time};
///
/// let charge = |case, start, end| NewEvent {
///     case: Some(case),
///     activity: "charge",
///     start: Some(Time(start)),
///     time: Time(end),
///     ..NewEvent::default()
/// };
/// let mut survey = Survey::new(Counting::default(), Limits::default());
/// survey.add(&[charge("a", 0, 10), charge("b", 5, 15)].into_iter().collect())?;
/// let top = survey.finish()?.matrix(Scope::CrossCase)?.top_rare(1);
/// assert_eq!((top[0].partial, top[0].exposure), (2, 0.8));
/// # Ok::<(), weir_risk::RiskError>(())
/// ```
#[derive(Debug)]
pub struct Survey {
    tally: Tally,
    spans: Spans,
    arrivals: Arrivals,
    too_long: u64,
}

impl Survey {
    /// An empty survey. Resources are gathered only if `counting` has the same-resource scope.
    pub fn new(counting: Counting, limits: Limits) -> Self {
        Self {
            tally: Tally::new(counting, limits),
            spans: Spans::default(),
            arrivals: Arrivals::default(),
            too_long: 0,
        }
    }

    /// Takes more events.
    pub fn add(&mut self, events: &Events) -> Result<(), RiskError> {
        let max_duration = self.tally.counting().max_duration;
        let executions = events.iter().filter(|&event| match Role::of(event) {
            Role::Execution => {
                let too_long = is_too_long(event, max_duration);
                self.too_long += u64::from(too_long);
                !too_long
            }
            Role::Half => {
                self.arrivals.push(event);
                false
            }
            Role::None => false,
        });
        self.tally.measure(executions, &mut self.spans)
    }

    /// Pairs the starts and ends.
    pub fn finish(mut self) -> Result<Executions, RiskError> {
        let mut open = OpenStarts::default();
        let paired = std::mem::take(&mut self.arrivals).pair(Vec::new(), &mut open);
        self.add(&paired.added)?;
        let coverage = Coverage {
            executions: self.spans.len() as u64,
            instants: paired.instants.unsigned_abs(),
            unfinished: open.values().map(|starts| starts.len() as u64).sum(),
            too_long: self.too_long,
            set_aside: 0,
        };
        Ok(Executions { tally: self.tally, spans: self.spans, coverage })
    }
}

/// All executions of a log, from which any scope can be counted.
#[derive(Debug)]
pub struct Executions {
    tally: Tally,
    spans: Spans,
    coverage: Coverage,
}

impl Executions {
    /// What became of the log's starts and ends.
    pub fn coverage(&self) -> Coverage {
        self.coverage
    }

    /// Whether any execution is known to use a resource.
    pub fn has_resources(&self) -> bool {
        !self.spans.uses.is_empty()
    }

    /// Keeps only the executions that end less than `micros` before the newest does.
    pub fn keep_window(&mut self, micros: i64) {
        if let Some(newest) = self.spans.executions.iter().map(|span| Time(span.end)).max() {
            self.spans.retain(|span| Time(span.end) > newest.plus(-micros));
        }
    }

    /// The matrix of `scope`, with failure lift.
    pub fn matrix(&mut self, scope: Scope) -> Result<Matrix, RiskError> {
        let mut tally = self.tally.emptied([scope]);
        tally.count_executions(&self.spans, 1);
        tally.count_pairs(&mut self.spans, 1)?;
        let lifts = Lifts::estimate(&self.spans.executions, tally.labels());
        Ok(tally.matrix(scope).unwrap_or_default().with_lifts(Arc::new(lifts)))
    }
}
