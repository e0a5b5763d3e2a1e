//! What the intake keeps in the log's commits: each source's positions and account.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_decode::Reason;
use weir_schemas::Time;
use weir_sources::Positions;
use weir_store::Log;

use crate::accounts::IntakeCounts;

const ACCOUNTS: &str = "accounts";
const RECENT_GAPS: usize = 20;

/// What became of a source's records. Each one decoded is counted under exactly one of the other heads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    /// Read from the source.
    pub decoded: u64,
    /// Written to the log.
    pub accepted: u64,
    /// Already in history.
    pub duplicate: u64,
    /// Sent to the dead letters as unusable.
    pub rejected: BTreeMap<Reason, u64>,
    /// Passed over by the preset.
    pub skipped: u64,
    /// From before the start of history.
    pub set_aside: u64,
    /// The time of its newest event.
    pub newest: Option<Time>,
    /// How often events may have been lost before they reached weir.
    pub gaps: u64,
    /// The latest such losses.
    pub recent_gaps: Vec<Gap>,
    /// How often a file was truncated under weir, with or without a copy.
    pub truncations: u64,
}

/// A possible loss of events outside weir.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gap {
    /// When weir learnt of it.
    pub noticed: Time,
    /// What may be lost.
    pub message: String,
}

impl Account {
    /// Notes a gap that has just been noticed.
    pub fn record_gap(&mut self, message: &str) {
        self.gaps += 1;
        self.recent_gaps.insert(0, Gap { noticed: crate::clock::now(), message: message.into() });
        self.recent_gaps.truncate(RECENT_GAPS);
    }
}

/// Each source's account, as of the last commit.
pub fn accounts(log: &Log) -> Result<BTreeMap<String, Account>> {
    let stored = log.notes().get(ACCOUNTS).into_iter().flatten();
    stored
        .map(|(name, account)| {
            Ok((name.clone(), Account::deserialize(account).context("a stored account is unreadable")?))
        })
        .collect()
}

/// Sets a source's account for the next commit.
pub fn set_account(log: &mut Log, source: &str, account: &Account) -> Result<()> {
    log.note(ACCOUNTS, source, serde_json::to_value(account)?);
    Ok(())
}

/// A source's positions, with any change that waits for the next commit.
pub fn positions(log: &Log, source: &str) -> Positions {
    log.notes_of(&owner(source))
}

pub(super) fn change_positions(
    log: &mut Log,
    source: &str,
    changes: impl IntoIterator<Item = (String, Option<Value>)>,
) {
    let owner = owner(source);
    changes.into_iter().for_each(|(key, position)| log.note(&owner, &key, position.unwrap_or_default()));
}

/// Sets all of a source's positions for the next commit.
pub fn replace_positions(log: &mut Log, source: &str, new: Positions) {
    let removed = positions(log, source).into_keys().map(|key| (key, None));
    change_positions(log, source, removed.chain(new.into_iter().map(|(key, position)| (key, Some(position)))));
}

fn owner(source: &str) -> String {
    format!("source/{source}")
}

impl IntakeCounts {
    /// The sum of some `accounts`.
    pub(crate) fn of(accounts: &BTreeMap<String, Account>) -> Self {
        let sum = |term: fn(&Account) -> u64| accounts.values().map(term).sum();
        Self {
            decoded: sum(|account| account.decoded),
            accepted: sum(|account| account.accepted),
            duplicate: sum(|account| account.duplicate),
            rejected: sum(|account| account.rejected.values().sum()),
            skipped: sum(|account| account.skipped),
            set_aside: sum(|account| account.set_aside),
        }
    }
}
