//! What a preset remembers of the latest instances, jobs or runs.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// At least this many are remembered, and at most twice as many.
const REMEMBERED: usize = 200_000;

/// A map that evicts the entries that were least recently used.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Recent<T> {
    newer: HashMap<i64, T>,
    older: HashMap<i64, T>,
}

impl<T: Default> Recent<T> {
    pub fn get(&self, key: i64) -> Option<&T> {
        self.newer.get(&key).or_else(|| self.older.get(&key))
    }

    pub fn entry(&mut self, key: i64) -> &mut T {
        if self.newer.len() >= REMEMBERED {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.entry(key).or_insert_with(|| self.older.remove(&key).unwrap_or_default())
    }

    pub fn remove(&mut self, key: i64) {
        self.newer.remove(&key);
        self.older.remove(&key);
    }
}
