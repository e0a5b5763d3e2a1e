//! The log in blocks of consecutive entries, each with the span of its events' times.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// A block closes with the entry that takes it to this many events, or to this many entries.
const BLOCK_EVENTS: usize = 8192;
const BLOCK_ENTRIES: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Block {
    pub number: u64,
    /// The positions of its first and last entry.
    pub entries: RangeInclusive<u64>,
    /// The time of its oldest event.
    pub oldest: i64,
    /// The time of its newest event.
    pub newest: i64,
}

/// Oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Blocks {
    blocks: VecDeque<Block>,
    /// The size of the last block, if it is still open.
    open: Option<Size>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Size {
    events: usize,
    entries: usize,
}

impl Blocks {
    /// Adds the entry at `position`, whose events have these `times`, and returns its block.
    pub fn add(&mut self, position: u64, times: &[i64]) -> Block {
        let mut block = self.blocks.pop_back_if(|_| self.open.is_some()).unwrap_or_else(|| {
            let number = self.blocks.back().map_or(0, |last| last.number + 1);
            Block { number, entries: position..=position, oldest: i64::MAX, newest: i64::MIN }
        });
        block.entries = *block.entries.start()..=position;
        block.oldest = times.iter().copied().fold(block.oldest, i64::min);
        block.newest = times.iter().copied().fold(block.newest, i64::max);
        self.blocks.push_back(block.clone());

        let size = self.open.get_or_insert_default();
        size.events += times.len();
        size.entries += 1;
        self.open.take_if(|size| size.events >= BLOCK_EVENTS || size.entries >= BLOCK_ENTRIES);
        block
    }

    /// Closes the last block if it began before `position`.
    pub fn close_if_before(&mut self, position: u64) {
        if self.blocks.back().is_some_and(|block| *block.entries.start() < position) {
            self.open = None;
        }
    }

    /// Whether the next entry goes into the last block.
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// A position just past the start of the last entry.
    pub fn end(&self) -> u64 {
        self.blocks.back().map_or(0, |block| block.entries.end() + 1)
    }

    /// The blocks, less their entries before `position`.
    pub fn since(&self, position: u64) -> impl Iterator<Item = Block> {
        let first = self.blocks.partition_point(|block| *block.entries.end() < position);
        let rest = move |entries: &RangeInclusive<u64>| position.max(*entries.start())..=*entries.end();
        self.blocks.range(first..).map(move |block| Block { entries: rest(&block.entries), ..*block })
    }

    /// The block with this number, if it is kept.
    pub fn get(&self, number: u64) -> Option<&Block> {
        self.blocks.get(self.blocks.binary_search_by_key(&number, |block| block.number).ok()?)
    }

    /// Drops the blocks that are not `needed`. The last one stays, as it knows where the log ends.
    pub fn retain(&mut self, needed: impl Fn(&Block) -> bool) {
        let last = self.blocks.back().map(|block| block.number);
        self.blocks.retain(|block| Some(block.number) == last || needed(block));
    }
}
