//! Drops the repeated starts and ends of instances from a sorted log.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Events, Lifecycle};

use crate::key::by_content;
use crate::{Key, needs_pairing};

/// At least this many of the newest rows are remembered, and at most twice as many.
const GENERATION: usize = 500_000;

/// The starts and ends of instances that have been seen lately.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Repeats {
    newer: HashSet<u64>,
    older: HashSet<u64>,
}

impl Repeats {
    /// `events` less the repeats. Batches must come in time order, each instant whole.
    ///
    /// An instance that `is_open` has had its start, however long ago.
    pub fn drop_from(&mut self, events: &Events, is_open: impl Fn(Key) -> bool) -> Events {
        if !events.has_instances() {
            return events.clone();
        }
        let mut rows =
            Vec::from_iter(events.iter().filter(|&event| event.instance().is_some() && needs_pairing(event)));
        for instant in rows.chunk_by_mut(|a, b| a.time() == b.time()) {
            instant.sort_by(|&a, &b| by_content(a, b));
        }
        let mut is_repeat = vec![false; events.len()];
        for event in rows {
            is_repeat[event.row()] = self.has_seen(event, &is_open);
        }
        events.filter(|event| !is_repeat[event.row()])
    }

    /// Remembers what `other` has seen too.
    pub fn extend(&mut self, other: Self) {
        other.older.into_iter().chain(other.newer).for_each(|row| _ = self.insert(row));
    }

    fn has_seen(&mut self, event: Event<'_>, is_open: impl Fn(Key) -> bool) -> bool {
        let key = Key::of(event);
        let is_start = event.lifecycle() == Lifecycle::Start;
        let is_new = self.insert(key.0 ^ u64::from(is_start));
        !is_new || (is_start && is_open(key))
    }

    fn insert(&mut self, row: u64) -> bool {
        if self.newer.len() >= GENERATION {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(row) && !self.older.contains(&row)
    }
}
