//! Which parts of history mention an instance, so that a replay reads little else.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::key::Key;

/// A block closes with the entry that takes it past this many mentions.
const BLOCK_MENTIONS: usize = 8192;
/// Past this many marks, 60 MB, the oldest blocks are forgotten.
const MAX_MARKS: usize = 12_000_000;

/// 40 bits of a key. In a full index one look-up in 100,000 finds a block that it does not need.
type Mark = [u8; 5];

/// Consecutive entries of history.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Block {
    /// The positions of its first and last entry.
    pub entries: RangeInclusive<u64>,
    /// The time of its newest event.
    pub newest: i64,
    /// Sorted. Empty while the block is open.
    marks: Vec<Mark>,
}

/// The keys in each block of history. It outlives the history, and so can tell that an instance has lost events.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Index {
    blocks: VecDeque<Block>,
    /// The keys of the last block, if it is still open.
    open: Vec<u64>,
    marks: usize,
    /// The newest event in the blocks that were forgotten.
    forgotten_through: Option<i64>,
}

impl Index {
    /// Adds the entry at `position`, which mentions `keys`, at least one.
    pub fn add(&mut self, position: u64, newest: i64, keys: &[Key]) {
        match self.blocks.back_mut().filter(|block| block.marks.is_empty()) {
            Some(block) => {
                block.entries = *block.entries.start()..=position;
                block.newest = block.newest.max(newest);
            }
            None => self.blocks.push_back(Block { entries: position..=position, newest, marks: Vec::new() }),
        }
        self.open.extend(keys.iter().map(|key| key.short()));
        if self.open.len() >= BLOCK_MENTIONS {
            self.close();
        }
    }

    /// Oldest first.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter()
    }

    /// Whether an event at `time` may belong with events that the index has forgotten.
    pub fn has_forgotten(&self, time: i64) -> bool {
        Some(time) <= self.forgotten_through
    }

    /// The blocks that may mention any of `keys`, oldest first.
    pub fn find(&self, keys: impl Iterator<Item = Key>) -> impl Iterator<Item = &Block> {
        let wanted = marks(keys.map(Key::short).collect());
        self.blocks.iter().filter(move |block| {
            let (few, many) =
                if wanted.len() < block.marks.len() { (&wanted, &block.marks) } else { (&block.marks, &wanted) };
            block.marks.is_empty() || few.iter().any(|mark| many.binary_search(mark).is_ok())
        })
    }

    /// Whether `block` mentions `key`.
    pub fn mentions(&self, block: &Block, key: Key) -> bool {
        if block.marks.is_empty() {
            self.open.contains(&key.short())
        } else {
            block.marks.binary_search(&mark(key.short())).is_ok()
        }
    }

    fn close(&mut self) {
        let Some(block) = self.blocks.back_mut() else { return };
        block.marks = marks(std::mem::take(&mut self.open));
        self.marks += block.marks.len();
        while let Some(block) = self.blocks.pop_front_if(|_| self.marks > MAX_MARKS) {
            self.marks -= block.marks.len();
            self.forgotten_through = self.forgotten_through.max(Some(block.newest));
        }
    }
}

fn marks(mut keys: Vec<u64>) -> Vec<Mark> {
    keys.sort_unstable();
    keys.dedup();
    keys.iter().map(|&key| mark(key)).collect()
}

/// The high bytes, so that marks sort as their keys do.
fn mark(key: u64) -> Mark {
    let [mark @ .., _, _, _] = key.to_be_bytes();
    mark
}
