//! Pairs rows in any order of arrival, and revises its pairs as more come.

use std::io;
use std::mem::take;
use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use weir_schemas::{Events, Lifecycle, Time};

use crate::chunks::{Chunks, Mark};
use crate::key::by_content;
use crate::recall::Recall;
use crate::rule::{Outcome, Row, Rule};
use crate::{Changes, ChunkId, Key, Pair, RowId, RowStore, Rows};

/// Open starts take 16 bytes each in memory. Past this many the oldest are given up.
const MAX_OPEN: usize = 16_000_000;
/// The same for starts from before the horizon.
const MAX_OLD_OPEN: usize = 500_000;
/// A repeat that comes after its instance has ended is recognised among this many of the newest rows.
const RECENT_ROWS: usize = 1_000_000;
/// Fewer rows are not worth a second core.
const PARALLEL_ROWS: usize = 1 << 15;
/// A whole log is paired in parts of about this many rows, which need little memory beside it. Each reads every key.
const PART_ROWS: usize = if cfg!(test) { 8 } else { 1 << 19 };

/// The order in which rows come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrival {
    /// Any. Every row is kept, since a late one may change its pair.
    AnyOrder,
    /// By time, each instant whole, and through [`Repeats`](crate::Repeats). Only the rows behind an open start are kept.
    InOrder,
}

/// How many bytes a [`Pairing`] holds in memory.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Of new rows, after which it asks to be settled. It allows four times as much while it is reading its store.
    pub new: usize,
    /// Of open starts, and again of paired rows. Older ones go to the store, or without one are given up.
    pub kept: usize,
}

/// What a [`Pairing`] needs, beside its store, to go on after a restart.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PairingState {
    /// Starts that have no end so far.
    open: Chunks,
    /// Paired rows, and ends that have no start.
    closed: Chunks,
    /// The keys that have paired rows after an open start. An end that closes it pairs those anew.
    covered: HashSet<Key>,
}

/// Rows gather until [`Self::settle`], which costs in proportion to them and to the rows that they reach back over.
///
/// ```
/// use weir_pairing::{Arrival, Limits, Pairing};
/// use weir_schemas::{Lifecycle, NewEvent, Time};
///
/// let row = |lifecycle, time| NewEvent { activity: "poll", lifecycle, time: Time(time), ..NewEvent::default() };
/// // The first poll has lost its end, which costs only that one.
/// let rows = [row(Lifecycle::Start, 0), row(Lifecycle::Start, 10), row(Lifecycle::End, 11)];
/// let mut pairing = Pairing::new(Default::default(), Arrival::AnyOrder, Limits { new: 1 << 20, kept: 1 << 20 }, None);
/// pairing.add(rows.into_iter().collect(), vec![0, 1, 2]);
/// let changes = pairing.settle()?;
/// let executions = changes.merge(&changes.added);
/// assert_eq!(Vec::from_iter(executions.iter().map(|row| row.start())), [None, Some(Time(10))]);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Pairing {
    state: PairingState,
    arrival: Arrival,
    limits: Limits,
    store: Option<Arc<dyn RowStore>>,
    new: Vec<Rows>,
    new_bytes: usize,
    /// Whether the last rows were late enough to read the store. A larger batch then shares one reading.
    is_reading: bool,
}

/// The rows to keep after a settling, each with its `until`.
#[derive(Default)]
struct Kept {
    open: Vec<(RowId, i64)>,
    closed: Vec<(RowId, i64)>,
}

impl Pairing {
    /// Goes on from `state`, whose chunks are in `store`.
    pub fn new(state: PairingState, arrival: Arrival, limits: Limits, store: Option<Arc<dyn RowStore>>) -> Self {
        Self { state, arrival, limits, store, new: Vec::new(), new_bytes: 0, is_reading: false }
    }

    /// Takes starts and ends, each with a number by which the caller will know it, or else always with none.
    pub fn add(&mut self, events: Events, numbers: Vec<u64>) {
        let keys = Vec::from_iter(events.iter().map(Key::of));
        self.add_with_keys(events, keys, numbers);
    }

    /// The same for rows that lack the names which their keys were made from.
    pub fn add_with_keys(&mut self, events: Events, keys: Vec<Key>, numbers: Vec<u64>) {
        if !events.is_empty() {
            let marks = keys.into_iter().zip(events.times()).map(|(key, &until)| Mark { key, until }).collect();
            self.new_bytes += events.bytes();
            self.new.push(Rows { events, marks, numbers });
        }
    }

    /// Whether so many rows have gathered that they should be settled.
    pub fn is_full(&self) -> bool {
        self.new_bytes / if self.is_reading { 4 } else { 1 } >= self.limits.new
    }

    /// Whether no start waits for an end, and no row to be settled.
    pub fn is_idle(&self) -> bool {
        self.new.is_empty() && self.state.open.0.is_empty()
    }

    /// Pairs the rows that have gathered. After an error the pairing must be restored from saved state.
    pub fn settle(&mut self) -> io::Result<Changes> {
        if self.new.is_empty() {
            return Ok(Changes::default());
        }
        let mut kept = Kept::default();
        let changes = self.pair(Some(&mut kept))?;
        let store = self.store.as_deref();
        let PairingState { open, closed, .. } = &mut self.state;
        open.append(gather(kept.open, &changes.batches), store)?;
        closed.append(gather(kept.closed, &changes.batches), store)?;
        open.drop_oldest(MAX_OPEN, |_| true);
        self.keep_within(self.limits.kept)?;
        Ok(changes)
    }

    /// Like [`Self::settle`] for the last rows of all, which need not be kept.
    pub fn finish(mut self) -> io::Result<Changes> {
        if !self.state.open.0.is_empty() || !self.state.closed.0.is_empty() {
            return self.pair(None);
        }
        let rows: usize = self.new.iter().map(|rows| rows.marks.len()).sum();
        let parts = rows.div_ceil(PART_ROWS).next_power_of_two();
        let mut changes = Changes { batches: self.new, ..Changes::default() };
        let pair_part = |part: usize| {
            let mut rows = Vec::new();
            extend_sorted(&mut rows, &changes, 0, |key| key.0 as usize & (parts - 1) == part);
            pair_rows(&mut rows, &changes, u32::MAX, |_, _| {})
        };
        let found: Vec<Changes> = (0..parts).into_par_iter().map(pair_part).collect();
        changes.added.reserve_exact(found.iter().map(|found| found.added.len()).sum());
        for Changes { added, repeats, .. } in found {
            changes.added.extend(added);
            changes.repeats += repeats;
        }
        // The stable sort merges the sorted parts.
        changes.added.par_sort_by_key(|pair| pair.last.rank());
        Ok(changes)
    }

    /// The rows that have gathered, which it then no longer pairs.
    pub fn take_unsettled(&mut self) -> Vec<Events> {
        self.new_bytes = 0;
        self.new.drain(..).map(|rows| rows.events).collect()
    }

    /// Lets go of the paired rows before `horizon`. An older start still takes its end, within a limit.
    pub fn forget_before(&mut self, horizon: Time) {
        self.state.closed.drop_oldest(0, |chunk| chunk.newest < horizon.0);
        self.state.open.drop_oldest(MAX_OLD_OPEN, |chunk| chunk.newest < horizon.0);
    }

    /// Puts the rows of `other`, which has no store, in place of its own of these `keys`. Both must be settled.
    pub fn replace(&mut self, keys: &HashSet<Key>, mut other: Self) -> io::Result<()> {
        let store = self.store.as_deref();
        for (own, others) in
            [(&mut self.state.open, &mut other.state.open), (&mut self.state.closed, &mut other.state.closed)]
        {
            for chunk in &mut own.0 {
                chunk.extract(store, |mark| keys.contains(&mark.key))?;
            }
            let rows = others.0.iter_mut().filter_map(|chunk| chunk.extract(None, |_| true).transpose());
            own.append(rows.collect::<Result<_, _>>()?, store)?;
        }
        self.state.covered.retain(|key| !keys.contains(key));
        self.state.covered.extend(other.state.covered);
        Ok(())
    }

    /// The keys that have an open start.
    pub fn open_keys(&self) -> HashSet<Key> {
        let chunks = self.state.open.0.iter();
        let marks =
            chunks.flat_map(|chunk| (0..).zip(chunk.marks().unwrap_or_default()).filter(|(row, _)| chunk.has(*row)));
        marks.map(|(_, mark)| mark.key).collect()
    }

    /// Puts what is only in memory in the store, if there is one. It must be settled.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.store.is_some() { self.keep_within(0) } else { Ok(()) }
    }

    /// What to save, as of the last settling.
    pub fn state(&self) -> &PairingState {
        &self.state
    }

    /// The same, once it is no longer needed.
    pub fn into_state(self) -> PairingState {
        self.state
    }

    /// Everything in the store that it still needs.
    pub fn chunk_ids(&self) -> impl Iterator<Item = ChunkId> {
        self.state.open.ids().chain(self.state.closed.ids())
    }

    fn keep_within(&mut self, memory: usize) -> io::Result<()> {
        let store = self.store.as_deref();
        self.state.open.keep_within(memory, store)?;
        self.state.closed.keep_within(memory, store)?;
        self.state.open.keep_marks(usize::MAX, store)?;
        self.state.closed.keep_marks(RECENT_ROWS, store)
    }

    fn pair(&mut self, mut kept: Option<&mut Kept>) -> io::Result<Changes> {
        self.keep_within(usize::MAX)?;
        self.new_bytes = 0;
        let mut changes = Changes { batches: take(&mut self.new), ..Changes::default() };
        let new_batches = changes.batches.len() as u32;
        let mut rows = Vec::with_capacity(changes.batches.iter().map(|batch| batch.marks.len()).sum());
        extend_sorted(&mut rows, &changes, 0, |_| true);
        let recall = self.recall(&rows, &mut changes.batches)?;
        extend_sorted(&mut rows, &changes, new_batches, |_| true);
        let found = pair_rows(&mut rows, &changes, new_batches, |rows, outcomes| {
            if let Some(kept) = &mut kept {
                let has_others_open = recall.as_ref().is_some_and(|recall| recall.has_others_open(rows[0].key));
                self.keep(rows, outcomes, has_others_open, kept);
            }
        });
        Ok(Changes { batches: changes.batches, ..found })
    }

    /// Adds to `batches` the earlier rows that the new `rows` may pair anew.
    fn recall(&mut self, rows: &[Row], batches: &mut Vec<Rows>) -> io::Result<Option<Recall>> {
        let PairingState { open, closed, covered } = &mut self.state;
        if open.0.is_empty() && closed.0.is_empty() {
            return Ok(None);
        }
        let store = self.store.as_deref();
        let mut recall = Recall::new(rows);
        batches.extend(recall.open_starts(rows, open, covered, store)?);
        let earliest = recall.earliest();
        self.is_reading = closed.0.iter().any(|chunk| chunk.newest >= earliest && chunk.marks().is_none());
        batches.extend(recall.clusters(closed, store)?);
        Ok(Some(recall))
    }

    /// Notes which of one key's `rows` a later row may need.
    fn keep(&mut self, rows: &[Row], outcomes: &[Outcome], has_others_open: bool, kept: &mut Kept) {
        let first_closed = kept.closed.len();
        let mut cluster = first_closed;
        let mut running = 0;
        let mut has_open = has_others_open;
        let mut is_covered = false;
        for (row, outcome) in rows.iter().zip(outcomes) {
            match outcome {
                Outcome::Absent | Outcome::Repeat => continue,
                Outcome::Alone if !row.is_end => {
                    kept.open.push((row.id, row.time));
                    has_open = true;
                    continue;
                }
                Outcome::Alone => {}
                Outcome::Paired(_) => running += if row.is_end { -1 } else { 1 },
            }
            is_covered |= has_open;
            kept.closed.push((row.id, row.time));
            if running == 0 {
                kept.closed[cluster..].iter_mut().for_each(|(_, until)| *until = row.time);
                cluster = kept.closed.len();
            }
        }
        if is_covered {
            self.state.covered.insert(rows[0].key);
        } else if !has_open {
            self.state.covered.remove(&rows[0].key);
        }
        if self.arrival == Arrival::InOrder && !is_covered {
            kept.closed.truncate(first_closed);
        }
    }
}

/// What becomes of the sorted `rows` of `given`, whose batches from `recalled` on were paired before.
///
/// It visits the rows of each key with their outcomes.
fn pair_rows(rows: &mut [Row], given: &Changes, recalled: u32, mut visit: impl FnMut(&[Row], &[Outcome])) -> Changes {
    let mut changes = Changes::default();
    let mut before = Rule::default();
    let mut after = Rule::default();
    for rows in rows.chunk_by_mut(|a, b| a.key == b.key) {
        for tied in rows.chunk_by_mut(|a, b| (a.time, a.is_end) == (b.time, b.is_end)).filter(|tied| tied.len() > 1) {
            // Rows that are alike keep their order from one settling to the next.
            let by_number = |a: &Row, b: &Row| given.number(a.id).cmp(&given.number(b.id));
            tied.sort_by(|a, b| by_content(given.event(a.id), given.event(b.id)).then_with(|| by_number(a, b)));
        }
        before.apply(rows, |row| row.id.batch >= recalled);
        after.apply(rows, |_| true);
        note_changes(rows, &before.outcomes, &after.outcomes, &mut changes);
        visit(rows, &after.outcomes);
    }
    sort_by_key(&mut changes.added, |pair| pair.last.rank());
    changes
}

/// Adds to `rows` those of the batches from `first` on whose keys are `wanted`, and sorts them all.
fn extend_sorted(rows: &mut Vec<Row>, changes: &Changes, first: u32, wanted: impl Fn(Key) -> bool) {
    let sorted = rows.len();
    for (batch, Rows { events, marks, .. }) in (first..).zip(&changes.batches[first as usize..]) {
        rows.extend(events.iter().zip(marks).filter(|(_, mark)| wanted(mark.key)).map(|(event, mark)| Row {
            key: mark.key,
            time: event.time().0,
            is_end: event.lifecycle() == Lifecycle::End,
            has_instance: event.instance().is_some(),
            id: RowId { batch, row: event.row() as u32 },
        }));
    }
    // Most keys have two rows, and keys alone are much quicker to compare.
    sort_by_key(&mut rows[sorted..], |row| row.key);
    rows[sorted..].chunk_by_mut(|a, b| a.key == b.key).for_each(<[Row]>::sort_unstable);
    if sorted > 0 {
        // The stable sort merges two runs in one pass.
        rows.sort();
    }
}

fn sort_by_key<T: Send, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K + Sync) {
    if items.len() < PARALLEL_ROWS { items.sort_unstable_by_key(key) } else { items.par_sort_unstable_by_key(key) }
}

fn note_changes(rows: &[Row], before: &[Outcome], after: &[Outcome], changes: &mut Changes) {
    let pair = |row: &Row, outcome| match outcome {
        Outcome::Alone => Some(Pair { last: row.id, start: None }),
        Outcome::Paired(start) if row.is_end => Some(Pair { last: row.id, start: Some(rows[start].id) }),
        Outcome::Paired(_) | Outcome::Absent | Outcome::Repeat => None,
    };
    for ((row, &before), &after) in rows.iter().zip(before).zip(after) {
        if before == after {
            changes.unchanged.extend(pair(row, after));
            continue;
        }
        changes.removed.extend(pair(row, before));
        changes.added.extend(pair(row, after));
        changes.repeats += u64::from(after == Outcome::Repeat);
    }
}

/// The `kept` rows of each of `batches`.
fn gather(mut kept: Vec<(RowId, i64)>, batches: &[Rows]) -> Vec<Rows> {
    sort_by_key(&mut kept, |(id, _)| id.rank());
    let of_batch = |kept: &[(RowId, i64)]| {
        let mut rows = batches[kept[0].0.batch as usize].take(kept.iter().map(|(id, _)| id.row).collect());
        rows.marks.iter_mut().zip(kept).for_each(|(mark, &(_, until))| mark.until = until);
        rows
    };
    kept.chunk_by(|a, b| a.0.batch == b.0.batch).map(of_batch).collect()
}
