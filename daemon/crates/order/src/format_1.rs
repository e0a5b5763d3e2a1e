//! Reads what a stream saved in a data directory of format 1, where each had an ordering of its own.

use std::io;

use serde::Deserialize;
use weir_pairing::StartTimes;
use weir_schemas::Time;

use crate::index::Index;
use crate::key::Key;
use crate::sequencer::HasPairs;
use crate::stage::StageState;
use crate::waiting::{Stragglers, WaitingState};
use crate::{Counts, Progress, RunnerState, Snapshot};

/// The state of one stream's ordering.
#[derive(Deserialize)]
pub struct State {
    watermark: Option<Time>,
    /// For each key the oldest open start, and any others.
    open: Vec<(Key, i64, Option<Vec<i64>>)>,
    _open_count: usize,
    expired_starts: u64,
    index: Index,
    stragglers: Stragglers,
    counts: Counts,
    has_pairs: HasPairs,
    late_from: Option<u64>,
}

impl State {
    /// The same state as it is saved now.
    pub fn migrate(self) -> io::Result<(Snapshot, RunnerState)> {
        let Self { watermark, open, expired_starts, index, stragglers, counts, has_pairs, late_from, .. } = self;
        let starts = open.into_iter().flat_map(|(key, oldest, others)| {
            let times = [oldest].into_iter().chain(others.unwrap_or_default());
            times.map(move |time| (weir_pairing::Key(key.short()), time))
        });
        let stage = StageState { start_times: StartTimes::with_open(starts, expired_starts), ..StageState::default() };
        let origin = index.blocks.since(0).next().map_or(u64::MAX, |block| *block.entries.start());
        let waiting = WaitingState { watermark, blocks: index.blocks.clone(), stragglers };
        let snapshot = Snapshot::of(Progress { origin, watermark, late_from }, has_pairs, &waiting, &stage)?;
        Ok((snapshot, RunnerState { watermark, counts, expired_starts, index, has_pairs }))
    }
}
