//! Reads the counts that were saved in a data directory of format 1.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use weir_schemas::Time;

use crate::count::Cells;
use crate::spans::Activities;
use crate::tally::Tally;
use crate::{CounterState, Counting, Scope, history};

/// The first fields of its checkpoint. Those of pairing followed.
#[derive(Deserialize)]
pub struct Counts {
    scopes: BTreeSet<Scope>,
    factor: f64,
    _max_duration: Option<i64>,
    resources: BTreeMap<String, Vec<String>>,
    activities: Activities,
    executions: Vec<i64>,
    cells: BTreeMap<Scope, Cells>,
    history: history::Saved,
    horizon: Time,
}

impl Counts {
    /// The same counts as they are saved now.
    pub fn migrate(self, set_aside: u64) -> CounterState {
        let Self { scopes, factor, resources, activities, executions, cells, history, horizon, .. } = self;
        let tally = Tally::with_counts(Counting { scopes, factor, resources }, activities, executions, cells);
        CounterState { tally, history, horizon, set_aside }
    }
}
