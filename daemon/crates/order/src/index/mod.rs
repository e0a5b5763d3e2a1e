//! Which parts of history mention an instance, so that a replay reads little else.

mod postings;

use std::io;
use std::ops::RangeInclusive;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use weir_schemas::Time;

use self::postings::Postings;
pub use self::postings::VolumeStore;
use crate::blocks::{Block, Blocks};
use crate::key::Key;

/// The keys in each block of history. It outlives the history, and so can tell that an instance has lost events.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Index {
    pub blocks: Blocks,
    postings: Postings,
}

impl Index {
    /// Adds the entry at `position`, whose events have these `times` and mention `keys`.
    pub fn add(&mut self, position: u64, times: &[i64], keys: &[Key], store: &mut dyn VolumeStore) -> io::Result<()> {
        if !self.blocks.is_open() {
            self.postings.tidy(store)?;
        }
        let block = self.blocks.add(position, times);
        self.mention(&block, keys);
        Ok(())
    }

    /// Notes that `block` mentions `keys`.
    pub fn mention(&mut self, block: &Block, keys: &[Key]) {
        self.postings.add(block.number, Time(block.oldest), keys);
    }

    /// Lets go of blocks before `position`, a volume at a time.
    pub fn forget_before(&mut self, position: u64) {
        while let Some(last) = self.postings.oldest_volume_ends_at() {
            if self.blocks.get(last).is_some_and(|block| *block.entries.end() >= position) {
                return;
            }
            self.postings.drop_oldest_volume();
            self.blocks.retain(|block| block.number > last);
        }
    }

    pub fn volumes(&self) -> Vec<u64> {
        self.postings.volumes()
    }

    /// Each of `keys` with each block that mentions it, by key. Blocks wholly after `until` may be left out.
    pub fn find(
        &self,
        keys: impl Iterator<Item = Key>,
        until: Time,
        store: &mut dyn VolumeStore,
    ) -> io::Result<Vec<(Key, &Block)>> {
        let found = self.postings.find(keys, until, store)?;
        Ok(found.into_iter().filter_map(|(key, number)| Some((key, self.blocks.get(number)?))).collect())
    }

    /// Those of `keys` that are mentioned, and only in a log that begins at `first`.
    pub fn whole(
        &self,
        keys: impl Iterator<Item = Key>,
        first: u64,
        store: &mut dyn VolumeStore,
    ) -> io::Result<HashSet<Key>> {
        let mentions = self.find(keys, Time::MAX, store)?;
        let by_key = mentions.chunk_by(|a, b| a.0 == b.0);
        let whole = by_key.filter(|of_one| of_one.iter().all(|(_, block)| *block.entries.start() >= first));
        Ok(whole.map(|of_one| of_one[0].0).collect())
    }

    /// The entries of the blocks that mention any of `keys`, oldest first.
    pub fn entries_with(
        &self,
        keys: impl Iterator<Item = Key>,
        store: &mut dyn VolumeStore,
    ) -> io::Result<Vec<RangeInclusive<u64>>> {
        let mut blocks = Vec::from_iter(self.find(keys, Time::MAX, store)?.into_iter().map(|(_, block)| block));
        blocks.sort_unstable_by_key(|block| block.number);
        blocks.dedup_by_key(|block| block.number);
        Ok(blocks.into_iter().map(|block| block.entries.clone()).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use rand::prelude::*;

    use super::*;

    impl VolumeStore for Vec<Vec<u64>> {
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
    fn long_index(store: &mut dyn VolumeStore) -> (Index, Vec<Vec<u32>>) {
        let rng = &mut StdRng::seed_from_u64(1);
        let mut index = Index::default();
        let cases = |_| Vec::from_iter((0..20).map(|i| if i == 0 { 0 } else { rng.random_range(1..30_000) }));
        let blocks = Vec::from_iter((0..9000).map(cases));
        for (position, cases) in (0..).zip(&blocks) {
            index.blocks.close_if_before(position);
            index.add(position, &[position as i64], &Vec::from_iter(cases.iter().copied().map(key)), store).unwrap();
        }
        (index, blocks)
    }

    #[test]
    fn a_key_is_found_in_memory_and_in_the_store_until_its_volume_is_let_go() {
        let store = &mut Vec::new();
        let (mut index, blocks) = long_index(store);
        assert_eq!(index.volumes().len(), 2);
        for (forgotten_before, first_known) in [(0, 0), (4096, 0), (4097, 4097)] {
            index.forget_before(forgotten_before);
            for case in (0..30_000).step_by(1000) {
                let holding = (first_known..9000).filter(|&at| blocks[at as usize].contains(&case)).map(|at| at..=at);
                assert_eq!(index.entries_with([key(case)].into_iter(), store).unwrap(), Vec::from_iter(holding));
            }
        }
    }

    #[test]
    fn a_damaged_volume_is_an_error() {
        let store = &mut Vec::new();
        let (index, _) = long_index(store);
        store[0].fill(0);
        let error = index.entries_with([key(7)].into_iter(), store).unwrap_err();
        assert!(error.to_string().contains("weir rebuild"));
    }
}
