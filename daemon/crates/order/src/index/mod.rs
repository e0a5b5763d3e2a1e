//! Which parts of history mention an instance, so that a replay reads little else.

mod postings;

use std::collections::VecDeque;
use std::io;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use weir_schemas::Time;

use self::postings::Postings;
pub use self::postings::Shelf;
use crate::key::Key;

/// A block closes with the entry that takes it to this many events, or to this many entries.
const BLOCK_EVENTS: usize = 8192;
const BLOCK_ENTRIES: usize = 256;

/// Consecutive entries of history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Block {
    number: u64,
    /// The positions of its first and last entry.
    pub entries: RangeInclusive<u64>,
    /// The time of its oldest event.
    pub oldest: i64,
    /// The time of its newest event.
    pub newest: i64,
}

/// The keys in each block of history. It outlives the history, and so can tell that an instance has lost events.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Index {
    blocks: VecDeque<Block>,
    /// The events and entries in the last block, if it is still open.
    open: Option<(usize, usize)>,
    postings: Postings,
}

impl Index {
    /// Adds the entry at `position`, whose events have these `times` and mention `keys`.
    pub fn add(&mut self, position: u64, times: &[i64], keys: &[Key], shelf: &mut dyn Shelf) -> io::Result<()> {
        let mut block = self.blocks.pop_back_if(|_| self.open.is_some()).unwrap_or_else(|| {
            let number = self.blocks.back().map_or(0, |last| last.number + 1);
            Block { number, entries: position..=position, oldest: i64::MAX, newest: i64::MIN }
        });
        block.entries = *block.entries.start()..=position;
        block.oldest = times.iter().copied().fold(block.oldest, i64::min);
        block.newest = times.iter().copied().fold(block.newest, i64::max);
        self.mention(&block, keys);
        self.blocks.push_back(block);

        let (events, entries) = self.open.get_or_insert_default();
        (*events, *entries) = (*events + times.len(), *entries + 1);
        if *events >= BLOCK_EVENTS || *entries >= BLOCK_ENTRIES { self.close(shelf) } else { Ok(()) }
    }

    /// Closes the last block if it began before `position`.
    pub fn close_if_before(&mut self, position: u64, shelf: &mut dyn Shelf) -> io::Result<()> {
        let is_old = self.blocks.back().is_some_and(|block| *block.entries.start() < position);
        if is_old && self.open.is_some() { self.close(shelf) } else { Ok(()) }
    }

    /// Notes that `block` mentions `keys`.
    pub fn mention(&mut self, block: &Block, keys: &[Key]) {
        self.postings.add(block.number, Time(block.oldest), keys);
    }

    /// Lets go of blocks before `position`, a volume at a time.
    pub fn forget_before(&mut self, position: u64) {
        while let Some(last) = self.postings.oldest_volume_ends_at() {
            if self.block(last).is_some_and(|block| *block.entries.end() >= position) {
                return;
            }
            self.postings.drop_oldest_volume();
            self.blocks.retain(|block| block.number > last);
        }
    }

    /// A position just past the start of the last entry.
    pub fn end(&self) -> u64 {
        self.blocks.back().map_or(0, |block| block.entries.end() + 1)
    }

    pub fn volumes(&self) -> Vec<u64> {
        self.postings.volumes()
    }

    /// The blocks, oldest first, less their entries before `position`.
    pub fn blocks_from(&self, position: u64) -> impl Iterator<Item = Block> {
        let first = self.blocks.partition_point(|block| *block.entries.end() < position);
        let rest = move |entries: &RangeInclusive<u64>| position.max(*entries.start())..=*entries.end();
        self.blocks.range(first..).map(move |block| Block { entries: rest(&block.entries), ..*block })
    }

    /// Each of `keys` with each block that mentions it, by key. Blocks wholly after `until` may be left out.
    pub fn find(
        &self,
        keys: impl Iterator<Item = Key>,
        until: Time,
        shelf: &mut dyn Shelf,
    ) -> io::Result<Vec<(Key, &Block)>> {
        let found = self.postings.find(keys, until, shelf)?;
        Ok(found.into_iter().filter_map(|(key, number)| Some((key, self.block(number)?))).collect())
    }

    /// The entries of the blocks that mention any of `keys`, oldest first.
    pub fn entries_with(
        &self,
        keys: impl Iterator<Item = Key>,
        shelf: &mut dyn Shelf,
    ) -> io::Result<Vec<RangeInclusive<u64>>> {
        let mut blocks = Vec::from_iter(self.find(keys, Time::MAX, shelf)?.into_iter().map(|(_, block)| block));
        blocks.sort_unstable_by_key(|block| block.number);
        blocks.dedup_by_key(|block| block.number);
        Ok(blocks.into_iter().map(|block| block.entries.clone()).collect())
    }

    fn close(&mut self, shelf: &mut dyn Shelf) -> io::Result<()> {
        self.open = None;
        self.postings.tidy(shelf)
    }

    fn block(&self, number: u64) -> Option<&Block> {
        self.blocks.get(number.checked_sub(self.blocks.front()?.number)? as usize)
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use rand::prelude::*;

    use super::*;

    impl Shelf for Vec<Vec<u64>> {
        fn store(&mut self, volume: &[u64]) -> io::Result<u64> {
            self.push(volume.into());
            Ok(self.len() as u64 - 1)
        }

        fn load(&mut self, name: u64, part: Range<usize>) -> io::Result<Vec<u64>> {
            Ok(self[name as usize][part].into())
        }
    }

    fn key(case: u32) -> Key {
        Key::of_instance(None, &case.to_string())
    }

    /// An index of 9,000 blocks, each of one entry, and the cases in each. Case 0 is in all of them.
    fn long_index(shelf: &mut dyn Shelf) -> (Index, Vec<Vec<u32>>) {
        let (rng, mut index) = (&mut StdRng::seed_from_u64(1), Index::default());
        let cases = |_| Vec::from_iter((0..20).map(|i| if i == 0 { 0 } else { rng.random_range(1..30_000) }));
        let blocks = Vec::from_iter((0..9000).map(cases));
        for (position, cases) in (0..).zip(&blocks) {
            index.close_if_before(position, shelf).unwrap();
            index.add(position, &[position as i64], &Vec::from_iter(cases.iter().copied().map(key)), shelf).unwrap();
        }
        (index, blocks)
    }

    #[test]
    fn a_key_is_found_in_memory_and_on_the_shelf_until_its_volume_is_let_go() {
        let shelf = &mut Vec::new();
        let (mut index, blocks) = long_index(shelf);
        assert_eq!(index.volumes().len(), 2);
        for (forgotten_before, first_known) in [(0, 0), (4096, 0), (4097, 4097)] {
            index.forget_before(forgotten_before);
            for case in (0..30_000).step_by(1000) {
                let holding = (first_known..9000).filter(|&at| blocks[at as usize].contains(&case)).map(|at| at..=at);
                assert_eq!(index.entries_with([key(case)].into_iter(), shelf).unwrap(), Vec::from_iter(holding));
            }
        }
    }

    #[test]
    fn a_damaged_volume_is_an_error() {
        let shelf = &mut Vec::new();
        let (index, _) = long_index(shelf);
        shelf[0].fill(0);
        let error = index.entries_with([key(7)].into_iter(), shelf).unwrap_err();
        assert!(error.to_string().contains("weir rebuild"));
    }
}
