//! The matrix of a log that grows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_pairing::{Arrival, ChunkId, Pairing, PairingState, RowStore};
use weir_risk::{Counter, CounterState, Counting, ExecutionStore, IncrementalCounter, Limits};
use weir_schemas::{Events, Time};

use crate::executions::{Counts, Executions, add_rows};
use crate::{Coverage, Error, Filter, RowCounts};

const PAIRING: weir_pairing::Limits = weir_pairing::Limits { new: 8 << 20, kept: 32 << 20 };

/// Where an [`IncrementalRisk`] keeps what is not in memory.
#[derive(Clone)]
pub struct Stores {
    /// For starts and ends.
    pub rows: Arc<dyn RowStore>,
    /// For the executions that have been counted.
    pub executions: Arc<dyn ExecutionStore>,
}

/// What an [`IncrementalRisk`] needs, beside its stores, to go on after a restart.
#[derive(Debug, Deserialize)]
pub struct RiskState {
    pub(crate) counts: Counts,
    pub(crate) pairing: PairingState,
    pub(crate) counter: CounterState,
}

impl RiskState {
    /// The state before any event that is still known. `earlier` rows count as applied.
    pub fn new(counting: Counting, earlier: u64) -> Self {
        let counts = Counts { rows: RowCounts { applied: earlier, ..RowCounts::default() }, ..Counts::default() };
        Self { counts, pairing: PairingState::default(), counter: CounterState::new(counting) }
    }
}

/// Pairs, filters and counts events in any order of arrival. After an error, restore it afresh.
pub struct IncrementalRisk {
    pub(crate) executions: Executions,
    pub(crate) pairing: Pairing,
    pub(crate) counter: IncrementalCounter,
}

impl IncrementalRisk {
    /// Goes on from `state`, which was counted under the same `filter`.
    pub fn new(state: RiskState, filter: Filter, limits: Limits, stores: Stores) -> Result<Self, Error> {
        Ok(Self {
            executions: Executions::new(filter, state.counts, &["id"]),
            pairing: Pairing::new(state.pairing, Arrival::AnyOrder, PAIRING, Some(stores.rows)),
            counter: IncrementalCounter::new(state.counter, limits, stores.executions)?,
        })
    }

    /// Takes more events. They are counted by the next [`Self::settle`] at the latest.
    pub fn add(&mut self, events: &Events) -> Result<(), Error> {
        add_rows(&mut self.pairing, self.executions.take(events, &mut self.counter)?);
        if self.pairing.is_full() { self.pair() } else { Ok(()) }
    }

    /// Brings the counts up to date with every event given.
    pub fn settle(&mut self) -> Result<(), Error> {
        self.pair()?;
        Ok(self.counter.settle()?)
    }

    /// Does a short piece of the work that makes long executions cheap to count. Says whether there was any.
    pub fn prepare(&mut self) -> Result<bool, Error> {
        Ok(self.counter.prepare()?)
    }

    /// Lets go of history before `horizon`. The counts stay.
    pub fn forget_before(&mut self, horizon: Time) -> Result<(), Error> {
        self.pair()?;
        self.pairing.forget_before(horizon);
        Ok(self.counter.forget_before(horizon)?)
    }

    /// Settles, stores what is only in memory, and returns what deserializes as a [`RiskState`].
    pub fn save(&mut self) -> Result<impl Serialize, Error> {
        self.pair()?;
        self.pairing.flush()?;
        Ok((self.executions.counts, self.pairing.state(), self.counter.save()?))
    }

    /// The matrices and their executions, as of the last settling.
    pub fn counter(&self) -> &IncrementalCounter {
        &self.counter
    }

    /// What became of the rows, as of the last settling.
    pub fn rows(&self) -> RowCounts {
        self.executions.counts.rows
    }

    /// What became of the starts and ends, as of the last settling.
    pub fn coverage(&self) -> Coverage {
        self.executions.coverage(self.counter.executions(), self.counter.set_aside())
    }

    /// Everything in either store that it still needs.
    pub fn chunk_ids(&self) -> impl Iterator<Item = ChunkId> {
        self.counter.history().parts().map(|(_, id)| id).chain(self.pairing.chunk_ids())
    }

    fn pair(&mut self) -> Result<(), Error> {
        let changes = self.pairing.settle()?;
        self.executions.apply(&changes, &mut self.counter)
    }
}

/// The pairing of an [`IncrementalRisk`] by itself, for a part of a log whose executions are counted elsewhere.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PairedSoFar {
    counts: Counts,
    pairing: PairingState,
}

impl PairedSoFar {
    /// Gives `counter` the executions that `batches` add or take back, and lets go of paired rows before `horizon`.
    pub fn add(
        &mut self,
        filter: Filter,
        batches: &[Events],
        horizon: Time,
        counter: &mut dyn Counter,
    ) -> Result<(), Error> {
        let mut executions = Executions::new(filter, self.counts, &["id"]);
        let limits = weir_pairing::Limits { new: usize::MAX, kept: 256 << 20 };
        let mut pairing = Pairing::new(std::mem::take(&mut self.pairing), Arrival::AnyOrder, limits, None);
        for events in batches {
            add_rows(&mut pairing, executions.take(events, counter)?);
        }
        executions.apply(&pairing.settle()?, counter)?;
        pairing.forget_before(horizon);
        *self = Self { counts: executions.counts, pairing: pairing.into_state() };
        Ok(())
    }

    /// What became of the rows, and of the starts and ends that are in no execution.
    pub fn counts(&self) -> (RowCounts, Coverage) {
        let Counts { rows, instants, unfinished, too_long } = self.counts;
        (rows, Coverage { instants, unfinished, too_long, ..Coverage::default() })
    }
}
