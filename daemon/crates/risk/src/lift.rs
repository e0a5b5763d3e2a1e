//! Failure lift by the names of activities: how many times more often one fails when it meets another.

use std::collections::BTreeMap;

use weir_collisions::{Estimate, Execution, Lift, failure_lifts};
use weir_schemas::{Cell, Status};

use crate::span::Span;

/// Estimates by activity and other.
#[derive(Debug, Default)]
pub struct Lifts(BTreeMap<String, Compared>);

#[derive(Debug)]
struct Compared {
    failures: usize,
    others: BTreeMap<String, Lift>,
}

impl Lifts {
    /// Compares the failures among `spans`, whose activities are numbers into `labels`.
    pub fn estimate(spans: Vec<Span>, labels: &[String]) -> Self {
        if !spans.iter().any(|span| span.status == Status::Failed) {
            return Self::default();
        }
        let execution = |Span { start, end, case, activity, environment, status, .. }| Execution {
            start,
            end,
            case,
            activity,
            environment,
            status,
        };
        let lifts = failure_lifts(spans.into_iter().map(execution).collect(), labels.len());
        let named = lifts.into_iter().zip(labels).filter(|(lifts, _)| lifts.failures > 0).map(|(lifts, label)| {
            let others = lifts.others.into_iter().map(|lift| (labels[lift.other as usize].clone(), lift));
            (label.clone(), Compared { failures: lifts.failures, others: others.collect() })
        });
        Self(named.collect())
    }

    /// Those that `cells` were annotated with.
    pub fn of_cells(cells: &[Cell]) -> Self {
        let mut lifts = BTreeMap::new();
        for cell in cells.iter().filter(|cell| cell.failures > 0) {
            let first = || Compared { failures: cell.failures as usize, others: BTreeMap::new() };
            let bounds = cell.lift_low.zip(cell.lift_high);
            let estimate = cell.lift.zip(bounds).map(|(lift, (low, high))| Estimate { lift, low, high });
            let lift = Lift { other: 0, met: cell.failed_meetings as usize, estimate };
            lifts.entry(cell.activity.clone()).or_insert_with(first).others.insert(cell.other.clone(), lift);
        }
        Self(lifts)
    }

    pub fn annotate(&self, cell: &mut Cell) {
        let Some(compared) = self.0.get(&cell.activity) else { return };
        cell.failures = compared.failures as i64;
        let Some(&Lift { met, estimate, .. }) = compared.others.get(&cell.other) else { return };
        cell.failed_meetings = met as i64;
        if let Some(Estimate { lift, low, high }) = estimate {
            cell.lift = Some(lift);
            cell.lift_low = Some(low);
            cell.lift_high = Some(high);
        }
    }

    /// The pairs whose whole interval lies above 1, the surest first.
    pub fn harmful(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut harmful = Vec::new();
        for (activity, compared) in &self.0 {
            for (other, lift) in &compared.others {
                let estimate = lift.estimate.filter(|estimate| estimate.low > 1.0);
                harmful.extend(estimate.map(|estimate| (estimate.low, &**activity, &**other)));
            }
        }
        harmful.sort_by(|a, b| b.0.total_cmp(&a.0));
        harmful.into_iter().map(|(_, activity, other)| (activity, other))
    }
}
