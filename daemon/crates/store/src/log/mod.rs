//! The event log: an append-only series of entries, in segment files named after their first position.
//!
//! One thread writes, through [`Log`]. Any number read what it has committed, through [`LogView`].
//!
//! A commit is itself a frame of the log, so one `fdatasync` makes events and the [`Notes`] that go with them (source
//! positions, accounts) durable together. Each segment opens with all notes, so recovery reads only the last one.
//!
//! While nothing happens, steps of the watermark are only *promised*: readers see the latest, and the next entry will be
//! a step that goes at least as far. It is written when a reader depends on it, so an idle log neither grows nor syncs.

mod frame;
mod index;
mod recovery;
#[cfg(test)]
mod tests;
mod view;
mod writer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
pub use view::{LogReader, LogView, Pin};
use weir_schemas::{Events, Time};
pub use writer::Log;

/// A place in the log: the number of bytes ever written before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position(pub u64);

/// What consumers read.
#[derive(Clone, Debug)]
pub enum Entry {
    /// Accepted events, before any filter, so that a rebuild can apply another.
    Events {
        /// The events, in the order of their input.
        events: Box<Events>,
        /// Whether their source already held them when it was first read. What is found in them is not news.
        backfill: bool,
    },
    /// Events that came for a time before the horizon. They are not counted, but may still meet an open deadline.
    SetAside(Box<Events>),
    /// Every event up to this time is taken to have arrived.
    Watermark(Time),
    /// History before this time is being dropped. No later entry has an accepted event before it.
    Horizon(Time),
}

/// An entry and its place.
#[derive(Clone, Debug)]
pub struct Stored {
    /// Where to read it again.
    pub at: Position,
    /// Where to go on after it.
    pub next: Position,
    /// The entry.
    pub entry: Entry,
}

/// Small values that are committed along with the entries, by owner and key.
pub type Notes = BTreeMap<String, BTreeMap<String, serde_json::Value>>;

fn segment_path(folder: &Path, base: u64) -> PathBuf {
    folder.join(format!("{base:020}.log"))
}
