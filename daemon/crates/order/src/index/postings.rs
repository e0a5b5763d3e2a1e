//! Pairs of a key and a block that mentions it: the newest in memory, the others in volumes in a [`VolumeStore`].
//!
//! A posting is 44 bits of the key above the low 20 bits of the block's number, so sorted postings are grouped by key.
//! Among 100 million of them, one look-up in 170,000 finds a block that it does not need.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use weir_schemas::Time;

use crate::key::Key;

const BLOCK_BITS: u64 = (1 << 20) - 1;
/// Postings are sorted this many at a time. A look-up goes through the unsorted ones one by one.
const RUN: usize = 1 << 16;
/// Runs go to the store once there are this many, 16 MiB, or once they cover this many blocks.
const VOLUME_RUNS: usize = 32;
const VOLUME_BLOCKS: u64 = 4096;
/// Postings in one read from the store.
const PAGE: usize = 256;
const RECENT: usize = 4096;

/// Somewhere to keep the older parts of the index.
pub trait VolumeStore {
    /// Stores a volume durably, and returns a name that no volume with other contents has.
    fn store(&mut self, volume: &[u64]) -> io::Result<u64>;
    /// Reads part of one.
    fn load(&mut self, name: u64, part: Range<usize>) -> io::Result<Vec<u64>>;
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Postings {
    unsorted: Run,
    runs: Vec<Run>,
    volumes: VecDeque<Volume>,
    last_block: u64,
    /// The last block at the time of the newest volume.
    stored_through: u64,
    /// A case's events come close together, so this spares most of their postings.
    #[serde(skip)]
    recent: Vec<Option<u64>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Run {
    /// The oldest event in its blocks.
    oldest: Option<Time>,
    postings: Vec<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Volume {
    name: u64,
    oldest: Option<Time>,
    last_block: u64,
    len: usize,
    /// The first posting of each page.
    fences: Vec<u64>,
}

impl Postings {
    /// Adds postings for a block whose oldest event is at `oldest`.
    pub fn add(&mut self, block: u64, oldest: Time, keys: &[Key]) {
        self.last_block = self.last_block.max(block);
        self.unsorted.oldest = Some(self.unsorted.oldest.map_or(oldest, |other| other.min(oldest)));
        self.recent.resize(RECENT, None);
        for &key in keys {
            let posting = mark(key) | (block & BLOCK_BITS);
            if self.recent[key.short() as usize % RECENT].replace(posting) != Some(posting) {
                self.unsorted.postings.push(posting);
            }
        }
    }

    /// Sorts and stores what is due. Called between blocks, so that a run knows the oldest event of each.
    pub fn tidy(&mut self, store: &mut dyn VolumeStore) -> io::Result<()> {
        let is_wide = self.last_block - self.stored_through >= VOLUME_BLOCKS;
        if is_wide || self.unsorted.postings.len() >= RUN {
            let mut run = std::mem::take(&mut self.unsorted);
            run.postings.sort_unstable();
            run.postings.dedup();
            run.postings.shrink_to_fit();
            self.runs.push(run);
        }
        if is_wide || self.runs.len() >= VOLUME_RUNS { self.store_volume(store) } else { Ok(()) }
    }

    /// The last block that the oldest volume speaks of.
    pub fn oldest_volume_ends_at(&self) -> Option<u64> {
        self.volumes.front().map(|volume| volume.last_block)
    }

    pub fn drop_oldest_volume(&mut self) {
        self.volumes.pop_front();
    }

    pub fn volumes(&self) -> Vec<u64> {
        self.volumes.iter().map(|volume| volume.name).collect()
    }

    /// Each of `keys` with the number of each block that mentions it, sorted. Blocks after `until` may be left out.
    pub fn find(
        &self,
        keys: impl Iterator<Item = Key>,
        until: Time,
        store: &mut dyn VolumeStore,
    ) -> io::Result<Vec<(Key, u64)>> {
        let mut keys = Vec::from_iter(keys);
        keys.sort_unstable();
        keys.dedup();
        let reaches = |oldest: Option<Time>| !keys.is_empty() && oldest.is_some_and(|oldest| oldest <= until);
        let mut found = Vec::new();
        for volume in self.volumes.iter().filter(|volume| reaches(volume.oldest)) {
            volume.find(&keys, store, &mut found)?;
        }
        for run in self.runs.iter().filter(|run| reaches(run.oldest)) {
            found.extend(keys.iter().flat_map(|&key| blocks_of(key, &run.postings, self.last_block)));
        }
        if reaches(self.unsorted.oldest) {
            for &posting in &self.unsorted.postings {
                let alike = equal_range(&keys, posting & !BLOCK_BITS, mark);
                found.extend(alike.iter().map(|&key| (key, block_of(posting, self.last_block))));
            }
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    fn store_volume(&mut self, store: &mut dyn VolumeStore) -> io::Result<()> {
        let oldest = self.runs.iter().filter_map(|run| run.oldest).min();
        let mut postings = Vec::with_capacity(self.runs.iter().map(|run| run.postings.len()).sum());
        self.runs.drain(..).for_each(|run| postings.extend(run.postings));
        postings.sort_unstable();
        let name = store.store(&postings)?;
        let fences = postings.iter().copied().step_by(PAGE).collect();
        self.volumes.push_back(Volume { name, oldest, last_block: self.last_block, len: postings.len(), fences });
        self.stored_through = self.last_block;
        Ok(())
    }
}

impl Volume {
    /// `keys` are sorted, so those on one page share a read.
    fn find(&self, keys: &[Key], store: &mut dyn VolumeStore, found: &mut Vec<(Key, u64)>) -> io::Result<()> {
        let mut loaded = 0..0;
        let mut postings = Vec::new();
        for &key in keys {
            let first = self.fences.partition_point(|&fence| fence < mark(key)).saturating_sub(1);
            let pages = first..self.fences.partition_point(|&fence| fence <= mark(key) | BLOCK_BITS);
            if pages != loaded {
                postings = store.load(self.name, first * PAGE..self.len.min(pages.end * PAGE))?;
                if !postings.iter().step_by(PAGE).eq(&self.fences[pages.clone()]) {
                    return Err(io::Error::other("the index of cases is damaged; `weir rebuild` makes it again"));
                }
                loaded = pages;
            }
            found.extend(blocks_of(key, &postings, self.last_block));
        }
        Ok(())
    }
}

/// The high bits, so that marks sort as their keys do.
fn mark(key: Key) -> u64 {
    key.short() & !BLOCK_BITS
}

/// The latest block up to `last` whose number ends in the posting's bits.
fn block_of(posting: u64, last: u64) -> u64 {
    last.wrapping_sub(last.wrapping_sub(posting) & BLOCK_BITS)
}

fn blocks_of(key: Key, sorted: &[u64], last: u64) -> impl Iterator<Item = (Key, u64)> {
    let own = equal_range(sorted, mark(key), |posting| posting & !BLOCK_BITS);
    own.iter().map(move |&posting| (key, block_of(posting, last)))
}

fn equal_range<T: Copy>(sorted: &[T], wanted: u64, mark: impl Fn(T) -> u64) -> &[T] {
    let from = &sorted[sorted.partition_point(|&item| mark(item) < wanted)..];
    &from[..from.iter().take_while(|&&item| mark(item) == wanted).count()]
}
