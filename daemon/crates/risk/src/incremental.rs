//! The matrix of a stream, exact for any order of arrival.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_schemas::{Events, Time};

use crate::history::{self, BATCH};
use crate::span::{Padding, Reach};
use crate::spans::Spans;
use crate::tally::Tally;
use crate::{Counter, Counting, ExecutionStore, History, Limits, Matrix, RiskError, Scope};

/// The most bytes of executions that gather, however few they are.
const GATHERED_BYTES: usize = 64 << 20;

/// Keeps the counts of everything it was given, and a history against which to count what comes late.
///
/// Executions gather until [`Self::settle`]. Settling costs in proportion to what gathered plus the history that it
/// reaches back over, so it pays to settle less often when they are very late or long. After an error, restore it afresh.
pub struct IncrementalCounter {
    state: CounterState,
    history: History,
    gathered: Vec<Events>,
    gathered_rows: usize,
    gathered_bytes: usize,
}

/// What an [`IncrementalCounter`] needs, beside its store, to go on after a restart.
#[derive(Debug, Serialize, Deserialize)]
pub struct CounterState {
    pub(crate) tally: Tally,
    pub(crate) history: history::Saved,
    pub(crate) horizon: Time,
    pub(crate) set_aside: u64,
}

impl CounterState {
    /// The state before any event.
    pub fn new(counting: Counting) -> Self {
        let tally = Tally::new(counting, Limits::default());
        Self { tally, history: history::Saved::default(), horizon: Time::MIN, set_aside: 0 }
    }
}

impl IncrementalCounter {
    /// A counter that goes on from `state`, whose chunks are in `store`.
    pub fn new(mut state: CounterState, limits: Limits, store: Arc<dyn ExecutionStore>) -> Result<Self, RiskError> {
        state.tally.set_limits(limits);
        let history = History::restore(store, &state.tally, take(&mut state.history))?;
        Ok(Self { state, history, gathered: Vec::new(), gathered_rows: 0, gathered_bytes: 0 })
    }

    /// Brings the counts and history up to date with every execution given.
    pub fn settle(&mut self) -> Result<(), RiskError> {
        if take(&mut self.gathered_rows) == 0 {
            return Ok(());
        }
        self.gathered_bytes = 0;
        let gathered = take(&mut self.gathered);
        let before = self.history.clone();
        let count = || {
            let mut spans = Spans::default();
            gathered.iter().try_for_each(|executions| self.state.tally.measure(executions.iter(), &mut spans))?;
            before.count(&mut spans, 1, &mut self.state.tally)
        };
        let (counted, appended) = rayon::join(count, || self.history.append(&gathered));
        counted.and(appended)
    }

    /// Does a short piece of the work that makes long executions cheap to count. Says whether there was any.
    pub fn prepare(&mut self) -> Result<bool, RiskError> {
        self.history.summarise_one(&mut self.state.tally)
    }

    /// Lets go of history before `horizon`. The counts stay; executions that reach back past it will be set aside.
    pub fn forget_before(&mut self, horizon: Time) -> Result<(), RiskError> {
        self.settle()?;
        self.state.horizon = self.state.horizon.max(horizon);
        self.history.forget_before(horizon);
        Ok(())
    }

    /// Settles, stores what is only in memory, and returns the state to save.
    pub fn save(&mut self) -> Result<&CounterState, RiskError> {
        self.settle()?;
        self.state.history = self.history.save()?;
        Ok(&self.state)
    }

    /// Has the next save store the newest executions again, so that one chunk has all of today's columns.
    pub fn mark_unsaved(&mut self) {
        self.history.mark_unsaved();
    }

    /// The matrix of each scope as of the last settling, without failure lift.
    pub fn matrices(&self) -> BTreeMap<Scope, Matrix> {
        self.state.tally.matrices()
    }

    /// The executions as of the last settling.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// The settings under which it counts.
    pub fn counting(&self) -> &Counting {
        self.state.tally.counting()
    }

    /// How many executions the matrices hold.
    pub fn executions(&self) -> u64 {
        self.state.tally.executions()
    }

    /// How many reached back past the history kept, and so could not be counted exactly.
    pub fn set_aside(&self) -> u64 {
        self.state.set_aside
    }

    fn within_history(&self, executions: &Events) -> Events {
        if self.state.horizon == Time::MIN {
            return executions.clone();
        }
        let padding = Padding::new(self.counting().factor);
        let forgotten = Reach::before(self.state.horizon);
        executions.filter(|execution| !padding.reach(execution).touches(forgotten))
    }
}

impl Counter for IncrementalCounter {
    /// It settles if many have gathered.
    fn add(&mut self, executions: &Events) -> Result<(), RiskError> {
        let countable = self.within_history(&executions.without(&["id", "instance"]));
        self.state.set_aside += (executions.work() - countable.work()) as u64;
        if !countable.is_empty() {
            self.gathered_rows += countable.len();
            self.gathered_bytes += countable.bytes();
            self.gathered.push(countable);
        }
        if self.gathered_rows >= BATCH || self.gathered_bytes >= GATHERED_BYTES { self.settle() } else { Ok(()) }
    }

    /// One that reaches past the horizon stays counted: its partners are gone, so it cannot be taken back exactly.
    fn remove(&mut self, executions: &Events) -> Result<(), RiskError> {
        let countable = self.within_history(executions);
        if countable.is_empty() {
            return Ok(());
        }
        self.settle()?;
        let mut spans = Spans::default();
        self.state.tally.measure(self.history.remove(&countable)?.iter(), &mut spans)?;
        self.history.count(&mut spans, -1, &mut self.state.tally)
    }
}
