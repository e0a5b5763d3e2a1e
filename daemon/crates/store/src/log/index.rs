//! What is known of a segment without reading it: its stretch of time, and which events with ids it holds.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use weir_schemas::{Events, Time};

use crate::durable::remove_if_present;
use crate::{AtPath, Checkpoint, StoreError, write_atomically};

/// Fingerprints in one read of 4 KiB.
const PAGE: usize = 256;

/// The index of the segment that is being written.
pub struct OpenIndex {
    times: (Time, Time),
    fingerprints: HashSet<u128>,
}

impl Default for OpenIndex {
    fn default() -> Self {
        Self { times: (Time::MAX, Time::MIN), fingerprints: HashSet::default() }
    }
}

impl OpenIndex {
    /// Notes an event's fingerprint, and says whether it is new to this segment.
    pub fn insert(&mut self, fingerprint: u128) -> bool {
        self.fingerprints.insert(fingerprint)
    }

    pub fn cover_times(&mut self, events: &Events) {
        let widen = |(oldest, newest): (Time, Time), &time: &i64| (oldest.min(Time(time)), newest.max(Time(time)));
        self.times = events.times().iter().fold(self.times, widen);
    }

    /// Indexes events that are already in the segment.
    pub fn recover(&mut self, events: &Events) {
        self.cover_times(events);
        self.fingerprints.extend(events.iter().filter_map(|event| event.fingerprint()));
    }

    /// Its oldest and newest event.
    pub fn times(&self) -> (Time, Time) {
        self.times
    }

    pub fn newest(&self) -> Option<Time> {
        (self.times.0 <= self.times.1).then_some(self.times.1)
    }

    /// Stores the index beside `segment`: the sorted fingerprints, and a summary that stays in memory.
    pub fn seal(self, segment: &Path) -> Result<SealedIndex, StoreError> {
        let mut sorted = Vec::from_iter(self.fingerprints);
        sorted.sort_unstable();
        let path = segment.with_extension("ids");
        if !sorted.is_empty() {
            write_atomically(&path, |file| {
                let mut out = BufWriter::with_capacity(1 << 20, file);
                sorted.iter().try_for_each(|fingerprint| out.write_all(&fingerprint.to_le_bytes()))?;
                out.flush()
            })?;
        }
        let fences = sorted.iter().copied().step_by(PAGE).collect();
        let summary = Summary { times: self.times, count: sorted.len(), fences };
        Checkpoint::new(segment.with_extension("summary")).save(&summary)?;
        Ok(SealedIndex { summary, path, file: None })
    }
}

/// The index of a finished segment.
pub struct SealedIndex {
    summary: Summary,
    path: PathBuf,
    file: Option<File>,
}

#[derive(Serialize, Deserialize)]
struct Summary {
    times: (Time, Time),
    count: usize,
    /// The first fingerprint of each page.
    fences: Vec<u128>,
}

impl SealedIndex {
    /// The stored index of `segment`, unless it is missing or damaged and must be made again.
    pub fn load(segment: &Path) -> Option<Self> {
        let summary: Summary = Checkpoint::new(segment.with_extension("summary")).load().ok()??;
        let index = Self { summary, path: segment.with_extension("ids"), file: None };
        (index.path.metadata().map_or(0, |found| found.len()) == index.bytes()).then_some(index)
    }

    pub fn remove(&self) -> Result<(), StoreError> {
        Self::remove_beside(&self.path)
    }

    /// The summary is removed last, since a start finds half-removed indexes by their summaries.
    pub fn remove_beside(segment: &Path) -> Result<(), StoreError> {
        remove_if_present(&segment.with_extension("ids"))?;
        Checkpoint::new(segment.with_extension("summary")).clear()
    }

    pub fn bytes(&self) -> u64 {
        (self.summary.count * size_of::<u128>()) as u64
    }

    /// Its oldest and newest event.
    pub fn times(&self) -> (Time, Time) {
        self.summary.times
    }

    pub fn newest(&self) -> Option<Time> {
        (self.summary.times.0 <= self.summary.times.1).then_some(self.summary.times.1)
    }

    /// Whether the segment has events in the given stretch of time.
    pub fn spans(&self, (from, to): (Time, Time)) -> bool {
        self.summary.times.0 <= to && from <= self.summary.times.1
    }

    /// Whether it holds the event at `time` with this fingerprint. The file stays open until [`Self::close`].
    pub fn contains(&mut self, time: Time, fingerprint: u128) -> Result<bool, StoreError> {
        if !self.spans((time, time)) {
            return Ok(false);
        }
        let Some(page) = self.summary.fences.partition_point(|&first| first <= fingerprint).checked_sub(1) else {
            return Ok(false);
        };
        let file = match &mut self.file {
            Some(file) => file,
            closed => closed.insert(File::open(&self.path).at(&self.path)?),
        };
        let mut buffer = [[0; size_of::<u128>()]; PAGE];
        let found = &mut buffer[..PAGE.min(self.summary.count - page * PAGE)];
        file.read_exact_at(found.as_flattened_mut(), (page * PAGE * size_of::<u128>()) as u64).at(&self.path)?;
        Ok(found.binary_search_by_key(&fingerprint, |&bytes| u128::from_le_bytes(bytes)).is_ok())
    }

    pub fn close(&mut self) {
        self.file = None;
    }
}
