//! What a [`Runner`](crate::Runner) keeps across a restart.

use serde::{Deserialize, Serialize};
use weir_schemas::Time;

use crate::Pairer;
use crate::index::{Block, Index};
use crate::stragglers::Stragglers;

/// A runner's state. Events that wait for the watermark are read from history again, unless they have waited long.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RunnerState {
    pub(crate) watermark: Option<Time>,
    pub(crate) pairer: Pairer,
    pub(crate) index: Index,
    pub(crate) stragglers: Stragglers,
    pub(crate) counts: Counts,
    /// Whether a start has been seen, without and with a case. Until then a replay has no pairing to think of.
    pub(crate) has_starts: [bool; 2],
    /// The first entry with a late event that has not been replayed.
    pub(crate) late_from: Option<u64>,
}

/// What has become of the events so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Events that the watermark has passed in good time.
    pub verified: u64,
    /// Events that wait for it.
    pub buffered: u64,
    /// Events that came at or before the watermark.
    pub late: u64,
    /// Replays of an instance.
    pub replayed: u64,
    /// Replays that were not made, because history no longer holds all of the instance.
    pub set_aside: u64,
}

impl RunnerState {
    /// The last watermark.
    pub fn watermark(&self) -> Option<Time> {
        self.watermark
    }

    /// What has become of the events so far.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// The number of starts that were given up for want of an end.
    pub fn expired_starts(&self) -> u64 {
        self.pairer.expired()
    }

    /// The oldest entry that a restore reads, if any. History should keep it.
    pub fn oldest_needed(&self) -> Option<u64> {
        self.first_waiting().into_iter().chain(self.late_from).min()
    }

    /// The volumes that the [`Shelf`](crate::Shelf) must keep for this state.
    pub fn volumes(&self) -> Vec<u64> {
        self.index.volumes()
    }

    /// The first entry that may hold a waiting event which is not among the stragglers.
    pub(crate) fn first_waiting(&self) -> Option<u64> {
        self.waiting_from(self.stragglers.before).next().map(|block| *block.entries.start())
    }

    /// The blocks from `position` on that hold events which wait for the watermark.
    pub(crate) fn waiting_from(&self, position: u64) -> impl Iterator<Item = Block> {
        self.index.blocks_from(position).filter(|block| Some(Time(block.newest)) > self.watermark)
    }
}
