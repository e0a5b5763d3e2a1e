//! The running counts of each scope.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_schemas::Event;

use crate::count::{Cells, Overlaps, Pairs};
use crate::spans::{self, Activities, Spans};
use crate::{Counting, Limits, Matrix, PartialCount, RiskError, Scope};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tally {
    counting: Counting,
    #[serde(skip)]
    limits: Limits,
    activities: Activities,
    /// By activity.
    executions: Vec<i64>,
    cells: BTreeMap<Scope, Cells>,
}

impl Tally {
    pub fn new(counting: Counting, limits: Limits) -> Self {
        let cells = counting.scopes.iter().map(|&scope| (scope, Cells::new(limits.cells))).collect();
        Self { counting, limits, activities: Activities::default(), executions: Vec::new(), cells }
    }

    pub fn with_counts(
        counting: Counting,
        activities: Activities,
        executions: Vec<i64>,
        cells: BTreeMap<Scope, Cells>,
    ) -> Self {
        Self { counting, limits: Limits::default(), activities, executions, cells }
    }

    /// No counts, with the same settings and activity numbers, for other scopes.
    pub fn emptied(&self, scopes: impl IntoIterator<Item = Scope>) -> Self {
        let counting = Counting { scopes: scopes.into_iter().collect(), ..self.counting.clone() };
        Self { activities: self.activities.clone(), ..Self::new(counting, self.limits) }
    }

    pub fn counting(&self) -> &Counting {
        &self.counting
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
        self.cells.values_mut().for_each(|cells| cells.set_limit(limits.cells));
    }

    pub fn labels(&self) -> &[String] {
        self.activities.labels()
    }

    pub fn executions(&self) -> u64 {
        self.executions.iter().sum::<i64>().unsigned_abs()
    }

    /// Appends the spans of `executions` to `spans`. Nothing is counted yet.
    pub fn measure<'a>(
        &mut self,
        executions: impl Iterator<Item = Event<'a>>,
        spans: &mut Spans,
    ) -> Result<(), RiskError> {
        spans::measure(executions, &self.counting, &mut self.activities, self.limits.activities, spans)
    }

    /// Adds `spans` to the executions of their activities, `times` over.
    pub fn count_executions(&mut self, spans: &Spans, times: i64) {
        self.executions.resize(self.labels().len(), 0);
        spans.executions.iter().for_each(|span| self.executions[span.activity as usize] += times);
    }

    /// Adds the pairs within `spans` to each scope, `times` over.
    pub fn count_pairs(&mut self, spans: &mut Spans, times: i64) -> Result<(), RiskError> {
        self.add_pairs(spans, times).map_err(|error| self.explain(error))
    }

    /// Adds `times` pairs of different cases and no shared resource, in each of which one execution contains the other.
    pub fn count_nested(&mut self, outer: u32, inner: u32, times: i64) -> Result<(), RiskError> {
        let nested = Overlaps { nested: 1, meeting: 1, near: 1 };
        let mut cells = self.cells.iter_mut().filter(|(scope, _)| **scope != Scope::SameResource);
        cells.try_for_each(|(_, cells)| cells.add(outer, inner, nested, times)).map_err(|error| self.explain(error))
    }

    /// Its counts by name.
    pub fn partial_counts(&self) -> Vec<PartialCount> {
        let labels = self.labels();
        let executions = labels.iter().zip(&self.executions).filter(|&(_, &executions)| executions != 0);
        let executions = executions.map(|(label, &executions)| PartialCount {
            activity: label.clone(),
            executions,
            ..PartialCount::default()
        });
        let pairs = self.cells.iter().flat_map(|(&scope, cells)| {
            cells.iter().map(move |(a, b, Overlaps { nested, meeting, near })| {
                let [a, b] = [a, b].map(|number| &labels[number as usize]);
                let (activity, other) = (a.min(b).clone(), a.max(b).clone());
                PartialCount { scope: Some(scope), activity, other, executions: 0, nested, meeting, near }
            })
        });
        executions.chain(pairs).collect()
    }

    pub fn add_partial(&mut self, count: &PartialCount) -> Result<(), RiskError> {
        let &PartialCount { scope, executions, nested, meeting, near, .. } = count;
        let activity = self.activities.number(&count.activity, None, self.limits.activities)?;
        self.executions.resize(self.labels().len(), 0);
        self.executions[activity as usize] += executions;
        let Some(cells) = scope.and_then(|scope| self.cells.get_mut(&scope)) else { return Ok(()) };
        let other = self.activities.number(&count.other, None, self.limits.activities)?;
        cells.add(activity, other, Overlaps { nested, meeting, near }, 1).map_err(|error| self.explain(error))
    }

    pub fn matrix(&self, scope: Scope) -> Option<Matrix> {
        Some(Matrix::new(scope, self.labels(), &self.executions, self.cells.get(&scope)?))
    }

    pub fn matrices(&self) -> BTreeMap<Scope, Matrix> {
        self.cells.keys().filter_map(|&scope| Some((scope, self.matrix(scope)?))).collect()
    }

    fn explain(&self, error: RiskError) -> RiskError {
        match error {
            RiskError::TooManyCells { limit, .. } => {
                RiskError::TooManyCells { limit, ids: self.activities.id_pattern() }
            }
            other => other,
        }
    }

    fn add_pairs(&mut self, spans: &mut Spans, times: i64) -> Result<(), RiskError> {
        let mut pairs = Pairs::new(self.limits.cells);
        let mut by_resource = Pairs::new(self.limits.cells);
        if self.cells.keys().any(|&scope| scope != Scope::SameResource) {
            pairs.count(&mut spans.executions, times)?;
        }
        if self.cells.contains_key(&Scope::SameResource) {
            by_resource.count_by_resource(&mut spans.uses, times)?;
        }
        for (&scope, cells) in &mut self.cells {
            let pairs = if scope == Scope::SameResource { &by_resource } else { &pairs };
            cells.add_all(&pairs.all, 1)?;
            if scope != Scope::All {
                cells.add_all(&pairs.same_case, -1)?;
            }
        }
        Ok(())
    }
}
