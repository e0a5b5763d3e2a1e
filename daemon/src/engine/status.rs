//! How the sources and the intake are doing, for health, metrics and the API.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;
use weir_schemas::Time;
use weir_sources::InputState;
use weir_store::Position;

use super::notes::Account;
use super::{Hub, Locked};

#[derive(Clone, Debug, Default)]
pub struct SourceStatus {
    /// Whether it has a thread in this run. Others are pushed to, or were once configured.
    pub running: bool,
    pub caught_up: bool,
    /// Why it stopped, if it did.
    pub failure: Option<String>,
    /// The state of each input, and how much of it is unread.
    pub inputs: BTreeMap<String, (InputState, u64)>,
    /// As of the last commit.
    pub account: Account,
}

impl SourceStatus {
    pub fn lag(&self) -> u64 {
        self.inputs.values().map(|(_, lag)| lag).sum()
    }

    /// Why it has stopped, or cannot reach one of its inputs.
    pub fn problem(&self) -> Option<String> {
        let unreachable = |(input, (state, _)): (&String, &(InputState, u64))| match state {
            InputState::Unreachable(why) => Some(format!("{input}: {why}")),
            InputState::Reading | InputState::AtEnd | InputState::WasAtEnd(_) => None,
        };
        self.failure.clone().or_else(|| self.inputs.iter().find_map(unreachable))
    }
}

#[derive(Clone, Debug, Default)]
pub struct IntakeStatus {
    /// The end of the log when every source had first caught up or failed.
    pub caught_up_at: Option<Position>,
    /// When everything taken in was last known to be durable.
    pub committed_at: Option<Time>,
    pub snapshot_at: Option<Time>,
    pub log_bytes: u64,
    pub horizon: Option<Time>,
    /// The latest of this run, newest first.
    pub dead_letters: VecDeque<DeadLetter>,
}

/// A record that was not applied.
#[derive(Clone, Debug, Serialize)]
pub struct DeadLetter {
    pub time: Time,
    pub source: String,
    pub position: String,
    pub reason: &'static str,
    pub message: String,
    /// The record, if it is text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<String>,
    /// Otherwise, its bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record_hex: Option<String>,
}

/// The accounts of all sources together. `decoded` is always the sum of the rest.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Totals {
    pub decoded: u64,
    pub applied: u64,
    pub duplicate: u64,
    pub rejected: u64,
    pub skipped: u64,
    pub set_aside: u64,
    /// In the log, and not yet in the matrix.
    pub buffered: u64,
}

impl Totals {
    pub fn of(hub: &Hub) -> Self {
        let progress = hub.risk.progress();
        let mut totals = Self::default();
        for SourceStatus { account, .. } in hub.sources.locked().values() {
            totals.decoded += account.decoded;
            totals.buffered += account.accepted;
            totals.duplicate += account.duplicate;
            totals.rejected += account.rejected.values().sum::<u64>();
            totals.skipped += account.skipped;
            totals.set_aside += account.set_aside;
        }
        // The consumer may read a commit a moment before its accounts are shown.
        let read = progress.events.min(totals.buffered);
        let filtered = progress.filtered.min(read);
        Self {
            applied: read - filtered,
            skipped: totals.skipped + filtered,
            buffered: totals.buffered - read,
            ..totals
        }
    }
}
