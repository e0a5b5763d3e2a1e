//! Finds the earlier rows whose pairs some new rows may change.
//!
//! Executions of one key that overlap in a chain form a *cluster*, which pairs by itself. New rows can change only the
//! clusters that end at or after them, and those that follow an open start which they close.

use std::cmp::Reverse;
use std::io;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::chunks::{Chunks, Mark};
use crate::rule::Row;
use crate::{Key, RowStore, Rows};

/// What the new rows need, by key.
pub(crate) struct Recall(HashMap<Key, Need>);

struct Need {
    /// Where the key's rows lie among the new ones.
    rows: Range<usize>,
    /// Clusters that end at or after this time are needed.
    closed_from: i64,
    /// So are the open starts from this time on.
    open_from: i64,
    has_instance: bool,
    has_end: bool,
    /// Whether it has open starts that are not needed.
    has_others_open: bool,
}

impl Recall {
    /// For `rows`, which are sorted.
    pub fn new(rows: &[Row]) -> Self {
        let mut needs = HashMap::default();
        let mut first = 0;
        for rows in rows.chunk_by(|a, b| a.key == b.key) {
            let Row { key, time, has_instance, .. } = rows[0];
            let need = Need {
                rows: first..first + rows.len(),
                closed_from: time,
                open_from: i64::MAX,
                has_instance,
                has_end: rows.iter().any(|row| row.is_end),
                has_others_open: false,
            };
            needs.insert(key, need);
            first += rows.len();
        }
        Self(needs)
    }

    /// Takes out of `open` the starts that the new `rows` may close or repeat. Clusters follow those of `covered` keys.
    pub fn open_starts(
        &mut self,
        rows: &[Row],
        open: &mut Chunks,
        covered: &HashSet<Key>,
        store: Option<&dyn RowStore>,
    ) -> io::Result<Vec<Rows>> {
        let mut starts = Vec::new();
        let mut chunks = Vec::new();
        for (index, chunk) in open.0.iter().enumerate() {
            let before = starts.len();
            for (row, mark) in (0..).zip(chunk.marks().unwrap_or_default()) {
                let Some(need) = self.0.get_mut(&mark.key).filter(|_| chunk.has(row)) else { continue };
                // Starts alone close nothing, and one key may have millions of them.
                if need.has_instance || need.has_end {
                    starts.push((mark.key, Reverse(mark.until)));
                } else {
                    need.has_others_open = true;
                }
            }
            chunks.extend((starts.len() > before).then_some(index));
        }
        starts.sort_unstable();
        for starts in starts.chunk_by(|a, b| a.0 == b.0) {
            let key = starts[0].0;
            let need = self.0.get_mut(&key).expect("only starts that are needed were gathered");
            need.choose(rows, &Vec::from_iter(starts.iter().map(|(_, time)| time.0)), covered.contains(&key));
        }
        let is_needed = |mark: Mark| self.0.get(&mark.key).is_some_and(|need| mark.until >= need.open_from);
        chunks.into_iter().filter_map(|index| open.0[index].extract(store, is_needed).transpose()).collect()
    }

    /// Takes out of `closed` the clusters that may change, and those of any instance whose marks are in memory.
    pub fn clusters(&self, closed: &mut Chunks, store: Option<&dyn RowStore>) -> io::Result<Vec<Rows>> {
        let earliest = self.earliest();
        let has_instances = self.0.values().any(|need| need.has_instance);
        let is_needed =
            |mark: Mark| self.0.get(&mark.key).is_some_and(|need| need.has_instance || mark.until >= need.closed_from);
        (closed.0.iter_mut())
            .filter(|chunk| chunk.newest >= earliest || (has_instances && chunk.marks().is_some()))
            .filter_map(|chunk| chunk.extract(store, is_needed).transpose())
            .collect()
    }

    /// How far back clusters are needed.
    pub fn earliest(&self) -> i64 {
        self.0.values().map(|need| need.closed_from).min().unwrap_or(i64::MAX)
    }

    /// Whether `key` has open starts that were not recalled.
    pub fn has_others_open(&self, key: Key) -> bool {
        self.0.get(&key).is_some_and(|need| need.has_others_open)
    }
}

impl Need {
    /// Works out which of its open `starts`, newest first, the new ends close.
    ///
    /// Clusters are left out, which can only make it choose more: each has as many starts as ends.
    fn choose(&mut self, rows: &[Row], starts: &[i64], is_covered: bool) {
        if self.has_instance {
            self.open_from = i64::MIN;
            return;
        }
        // Going back in time, each start that is met while an end is owed one is closed by it.
        let mut rows = rows[self.rows.clone()].iter().rev().peekable();
        let mut owed = 0usize;
        for &start in starts {
            while let Some(row) = rows.next_if(|row| row.time > start || (row.time == start && row.is_end)) {
                owed = if row.is_end { owed + 1 } else { owed.saturating_sub(1) };
            }
            if owed > 0 {
                owed -= 1;
                self.open_from = start;
            }
        }
        self.has_others_open = starts.last().is_some_and(|&oldest| oldest < self.open_from);
        if is_covered {
            self.closed_from = self.closed_from.min(self.open_from);
        }
    }
}
