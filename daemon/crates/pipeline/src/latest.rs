//! The executions that ended last, for an analysis that needs them all in memory.

use std::collections::BTreeMap;

use weir_risk::{Counter, Removal, RiskError};
use weir_schemas::{Events, Time};

/// How much to hold. It goes by whole batches.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// At least this many executions, if there are so many.
    pub rows: usize,
    /// But no more than about this many bytes.
    pub bytes: usize,
}

impl Budget {
    /// For what a daemon works out, or a command besides its main result.
    pub const MODEST: Self = Self { rows: 1_000_000, bytes: 384 << 20 };
    /// For a command's main result.
    pub const GENEROUS: Self = Self { rows: 20_000_000, bytes: 4 << 30 };
}

/// Executions that are work, each as one row with the attributes of its start and its end.
#[derive(Clone, Debug, Default)]
pub struct Latest {
    /// In no order.
    pub batches: Vec<Events>,
    /// Whether older ones were left out.
    pub is_truncated: bool,
}

/// Gathers a [`Latest`].
pub struct Gatherer {
    budget: Budget,
    /// By their newest end, and their number.
    batches: BTreeMap<(Time, u64), Events>,
    added: u64,
    rows: usize,
    bytes: usize,
    removal: Removal,
}

impl Latest {
    /// As many of the batches, which come `newest_first`, as the `budget` allows.
    pub fn of<E>(newest_first: impl Iterator<Item = Result<Events, E>>, budget: Budget) -> Result<Self, E> {
        let mut gatherer = Gatherer::new(budget);
        for batch in newest_first {
            gatherer.keep(&batch?);
            if gatherer.is_truncated() {
                break;
            }
        }
        Ok(gatherer.finish(None))
    }

    /// How many executions it holds.
    pub fn rows(&self) -> usize {
        self.batches.iter().map(Events::len).sum()
    }
}

impl Gatherer {
    /// One that holds nothing yet.
    pub fn new(budget: Budget) -> Self {
        Self { budget, batches: BTreeMap::new(), added: 0, rows: 0, bytes: 0, removal: Removal::default() }
    }

    /// What it holds that ends less than `window` before the newest does.
    pub fn finish(mut self, window: Option<i64>) -> Latest {
        let newest = self.batches.last_key_value().map_or(Time::MIN, |((newest, _), _)| *newest);
        let after = window.map_or(Time::MIN, |window| newest.plus(-window));
        let reaches_window = self.batches.first_key_value().is_some_and(|((oldest, _), _)| *oldest <= after);
        let is_truncated = self.is_truncated() && !reaches_window;
        let standing =
            self.batches.values().map(|batch| batch.filter(|row| !self.removal.takes(row) && row.time() > after));
        Latest { batches: standing.filter(|batch| !batch.is_empty()).collect(), is_truncated }
    }

    fn is_truncated(&self) -> bool {
        self.added > self.batches.len() as u64
    }

    fn keep(&mut self, executions: &Events) {
        let work = executions.filter(|execution| !execution.verify_only());
        let Some(&newest) = work.times().iter().max() else { return };
        self.added += 1;
        self.rows += work.len();
        self.bytes += work.bytes();
        self.batches.insert((Time(newest), self.added), work);
        while self.batches.len() > 1
            && let Some(oldest) = self.batches.first_entry()
            && (self.rows - oldest.get().len() >= self.budget.rows || self.bytes > self.budget.bytes)
        {
            let oldest = oldest.remove();
            self.rows -= oldest.len();
            self.bytes -= oldest.bytes();
        }
    }
}

impl Counter for Gatherer {
    fn add(&mut self, executions: &Events) -> Result<(), RiskError> {
        self.keep(executions);
        Ok(())
    }

    fn remove(&mut self, executions: &Events) -> Result<(), RiskError> {
        self.removal.add(executions);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use weir_schemas::NewEvent;

    use super::*;

    #[test]
    fn the_batches_that_end_last_stay_in_whatever_order_they_come() {
        let batch =
            |ends: [i64; 2]| Events::from_iter(ends.map(|end| NewEvent { time: Time(end), ..NewEvent::default() }));
        let mut gatherer = Gatherer::new(Budget { rows: 3, bytes: usize::MAX });
        [[5, 6], [1, 2], [7, 8], [3, 4]].into_iter().for_each(|ends| gatherer.keep(&batch(ends)));
        gatherer.remove(&batch([2, 7])).unwrap();
        let latest = gatherer.finish(None);
        assert_eq!(Vec::from_iter(latest.batches.iter().flat_map(Events::times).copied()), [5, 6, 8]);
        assert!(latest.is_truncated);
    }
}
