//! Reads the risk state that was saved in a data directory of format 1.

use serde::Deserialize;
use weir_pairing::{Key, PairingState, needs_pairing};
use weir_risk::Limits;
use weir_schemas::{Events, EventsBuilder, Lifecycle, NewEvent, Status, Time};

use crate::executions::{Counts, add_rows};
use crate::{Error, Filter, IncrementalRisk, RiskState, RowCounts, Stores};

/// The counts, and the pairing behind them.
#[derive(Deserialize)]
pub struct State {
    counts: weir_risk::format_1::Counts,
    /// The starts that had no end, by a wider key.
    open: Vec<(u128, Vec<Row>)>,
    _recent_pairs: Vec<(u128, Row, Option<Row>)>,
    _stored_pairs: Vec<(u64, Time)>,
    instants: i64,
    too_long: i64,
    set_aside: u64,
    expired: u64,
}

/// A start or an end. Its names were in its key alone.
#[derive(Deserialize)]
struct Row {
    time: Time,
    _is_end: bool,
    _status: Status,
    /// Those that it may write, and those that it only reads.
    resources: Option<(Vec<String>, Vec<String>)>,
}

impl State {
    /// Goes on with the same counts, which `rows` made. `history` is what the log still has of those.
    ///
    /// The stored pairs lack the names and attributes of their rows, so the rows are paired again from `history`.
    pub fn migrate(
        self,
        rows: RowCounts,
        history: impl Iterator<Item = std::io::Result<Events>>,
        filter: Filter,
        limits: Limits,
        stores: Stores,
    ) -> Result<IncrementalRisk, Error> {
        let open: usize = self.open.iter().map(|(_, starts)| starts.len()).sum();
        let counts = Counts {
            rows,
            instants: self.instants.unsigned_abs(),
            unfinished: self.expired + open as u64,
            too_long: self.too_long.unsigned_abs(),
        };
        let counter = self.counts.migrate(self.set_aside);
        let state = RiskState { counts, pairing: PairingState::default(), counter };
        let mut risk = IncrementalRisk::new(state, filter.clone(), limits, stores)?;
        for events in history {
            add_rows(&mut risk.pairing, risk.executions.strip(&filter.by_name(&events?).filter(needs_pairing)));
            if risk.pairing.is_full() {
                risk.pairing.settle()?;
            }
        }
        risk.pairing.settle()?;
        add_older_starts(&mut risk, &self.open)?;
        risk.counter.mark_unsaved();
        Ok(risk)
    }
}

/// Adds the `open` starts that the log no longer has. Their ends bring the names.
fn add_older_starts(risk: &mut IncrementalRisk, open: &[(u128, Vec<Row>)]) -> Result<(), Error> {
    let known = risk.pairing.open_keys();
    let mut starts = EventsBuilder::default();
    let mut keys = Vec::new();
    for (key, rows) in open.iter().map(|(key, rows)| (Key(*key as u64), rows)).filter(|(key, _)| !known.contains(key)) {
        for Row { time, resources, .. } in rows {
            let written = resources.iter().flat_map(|(written, _)| written).map(String::as_str);
            let read = resources.iter().flat_map(|(_, read)| read).map(String::as_str);
            starts.push_using(
                NewEvent { lifecycle: Lifecycle::Start, time: *time, ..NewEvent::default() },
                written,
                read,
            );
            keys.push(key);
        }
    }
    risk.pairing.add_with_keys(starts.finish(), keys, Vec::new());
    risk.pairing.settle()?;
    Ok(())
}
