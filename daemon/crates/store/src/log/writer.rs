//! Appends to the log, commits, and keeps it within its size.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::Write;
use std::mem::take;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::Value;
use weir_schemas::{Events, Time};

use super::frame::{Commit, Frame};
use super::index::{OpenIndex, SealedIndex};
use super::recovery::{apply, recover};
use super::{Entry, LogView, Notes, Position, segment_path};
use crate::{AtPath, StoreError, numbered_files, write_atomically};

const MAX_SEGMENT_BYTES: u64 = 64 << 20;

/// The writing end of the event log. After an error it must be dropped and opened again.
pub struct Log {
    folder: PathBuf,
    view: LogView,
    sealed: VecDeque<Sealed>,
    /// The indexes of dropped segments that had events after the horizon, whose duplicates may yet come.
    dropped_indexes: Vec<SealedIndex>,
    open: Open,
    horizon: Option<Time>,
    /// The horizon is not moved past this.
    horizon_limit: Time,
    /// The step of the watermark that must be written before anything else.
    promised: Option<Time>,
    notes: Notes,
    changed_notes: Notes,
    frame: Vec<u8>,
}

struct Sealed {
    base: u64,
    end: u64,
    index: SealedIndex,
}

struct Open {
    base: u64,
    end: u64,
    path: PathBuf,
    file: File,
    index: OpenIndex,
}

impl Log {
    /// Opens the log in `folder` as of its last commit. It will keep about `limit` bytes.
    pub fn open(folder: PathBuf, limit: u64) -> Result<Self, StoreError> {
        let mut bases = numbered_files(&folder, "log")?;
        if bases.is_empty() {
            create_segment(&segment_path(&folder, 0), Commit::default())?;
            bases.push(0);
        }
        let mut sealed = VecDeque::new();
        for pair in bases.windows(2) {
            let path = segment_path(&folder, pair[0]);
            let index = SealedIndex::load(&path).map_or_else(|| recover(&path)?.index.seal(&path), Ok)?;
            sealed.push_back(Sealed { base: pair[0], end: pair[1], index });
        }
        let dropped_indexes = load_dropped_indexes(&folder, bases[0])?;
        let base = bases[bases.len() - 1];
        let path = segment_path(&folder, base);
        let last = recover(&path)?;
        let file = File::options().append(true).open(&path).at(&path)?;
        // The last commit may have reached only the page cache before a kill.
        file.set_len(last.length).and_then(|()| file.sync_data()).at(&path)?;
        let open = Open { base, end: base + last.length, path, file, index: last.index };
        Ok(Self {
            view: LogView::new(folder.clone(), limit, bases, Position(open.end)),
            folder,
            sealed,
            dropped_indexes,
            open,
            horizon: last.horizon,
            horizon_limit: Time::MAX,
            promised: None,
            notes: last.notes,
            changed_notes: Notes::new(),
            frame: Vec::new(),
        })
    }

    /// A handle for readers.
    pub fn view(&self) -> LogView {
        self.view.clone()
    }

    /// The notes of the last commit.
    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    /// The notes of one owner, as the next commit will leave them.
    pub fn notes_of(&self, owner: &str) -> BTreeMap<String, Value> {
        let own = |notes: &Notes| notes.get_key_value(owner).map(|(owner, notes)| (owner.clone(), notes.clone()));
        let mut notes = Notes::from_iter(own(&self.notes));
        apply(&mut notes, Notes::from_iter(own(&self.changed_notes)));
        notes.remove(owner).unwrap_or_default()
    }

    /// The time before which history has been dropped, if any has.
    pub fn horizon(&self) -> Option<Time> {
        self.horizon
    }

    /// Keeps the horizon from moving past `time`, from which many events are still to come.
    pub fn limit_horizon(&mut self, time: Option<Time>) {
        self.horizon_limit = time.unwrap_or(Time::MAX);
    }

    /// The committed part of each segment that may have an event at one of `times`, which are sorted.
    pub fn segments_with(&self, times: &[i64]) -> Vec<Range<Position>> {
        let has_any = |(oldest, newest): (Time, Time)| {
            times.get(times.partition_point(|&time| time < oldest.0)).is_some_and(|&time| time <= newest.0)
        };
        let sealed = self.sealed.iter().map(|segment| (segment.base..segment.end, segment.index.times()));
        let open = (self.open.base..self.view.end().0, self.open.index.times());
        let wanted = sealed.chain([open]).filter(|(_, times)| has_any(*times));
        wanted.map(|(segment, _)| Position(segment.start)..Position(segment.end)).collect()
    }

    /// The size on disk.
    pub fn bytes(&self) -> u64 {
        self.sealed.iter().map(Sealed::bytes).sum::<u64>() + self.open.end - self.open.base
    }

    /// The size of the entries that wait for a commit.
    pub fn uncommitted_bytes(&self) -> u64 {
        self.open.end - self.view.end().0
    }

    /// Appends those of `events` that history does not already hold, and returns them.
    pub fn append_events(&mut self, events: &Events, backfill: bool) -> Result<Events, StoreError> {
        let fresh = if events.has_ids() { self.without_duplicates(events)? } else { events.clone() };
        if !fresh.is_empty() {
            self.open.index.cover_times(&fresh);
            self.write(&Frame::Entry(Entry::Events { events: fresh.clone().into(), backfill }))?;
        }
        Ok(fresh)
    }

    /// Appends events from before the horizon. That goes first, for a reader that starts after its own entry.
    pub fn append_set_aside(&mut self, events: Events) -> Result<(), StoreError> {
        let Some(horizon) = self.horizon.filter(|_| !events.is_empty()) else { return Ok(()) };
        self.write(&Frame::Entry(Entry::Horizon(horizon)))?;
        self.write(&Frame::Entry(Entry::SetAside(events.into())))
    }

    /// Appends a step of the watermark.
    pub fn append_watermark(&mut self, watermark: Time) -> Result<(), StoreError> {
        self.write(&Frame::Entry(Entry::Watermark(watermark)))
    }

    /// Shows readers a step of the watermark without writing it, unless there is something to commit anyway.
    pub fn promise_watermark(&mut self, watermark: Time) -> Result<(), StoreError> {
        if !self.has_nothing_to_commit() {
            return self.append_watermark(watermark);
        }
        self.promised = Some(watermark);
        self.view.promise(watermark);
        Ok(())
    }

    /// Has the next commit write the promised step, if there is one.
    pub fn keep_promise(&mut self) -> Result<(), StoreError> {
        self.promised.take().map_or(Ok(()), |watermark| self.append_watermark(watermark))
    }

    /// Whether a commit would write nothing.
    pub fn has_nothing_to_commit(&self) -> bool {
        self.uncommitted_bytes() == 0 && self.changed_notes.is_empty() && !self.view.is_awaited()
    }

    /// Sets a note for the next commit. Null removes it.
    pub fn note(&mut self, owner: &str, key: &str, value: Value) {
        let committed = self.notes.get(owner).and_then(|notes| notes.get(key)).unwrap_or(&Value::Null);
        if value != *committed || self.changed_notes.get(owner).is_some_and(|notes| notes.contains_key(key)) {
            self.changed_notes.entry(owner.into()).or_default().insert(key.into(), value);
        }
    }

    /// Makes the entries and notes so far durable, and shows them to readers. With none, it writes nothing.
    pub fn commit(&mut self) -> Result<(), StoreError> {
        if self.has_nothing_to_commit() {
            return Ok(());
        }
        let surplus = self.surplus_segments();
        if let Some(horizon) = self.horizon_without(surplus).filter(|&horizon| Some(horizon) > self.horizon) {
            self.horizon = Some(horizon);
            self.write(&Frame::Entry(Entry::Horizon(horizon)))?;
        }
        self.write(&Frame::Commit(Commit { horizon: self.horizon, notes: self.changed_notes.clone() }))?;
        self.open.file.sync_data().at(&self.open.path)?;
        apply(&mut self.notes, take(&mut self.changed_notes));
        if self.open.end - self.open.base >= (self.view.limit() / 16).min(MAX_SEGMENT_BYTES) {
            self.roll()?;
        }
        let dropped: Vec<Sealed> = self.sealed.drain(..surplus).collect();
        let bases = self.sealed.iter().map(|segment| segment.base).chain([self.open.base]).collect();
        self.view.publish(bases, Position(self.open.end));
        for segment in dropped {
            fs::remove_file(segment_path(&self.folder, segment.base)).at(&self.folder)?;
            self.dropped_indexes.push(segment.index);
        }
        let is_obsolete = |index: &mut SealedIndex| index.bytes() == 0 || index.newest() < self.horizon;
        self.dropped_indexes.extract_if(.., is_obsolete).try_for_each(|index| index.remove())
    }

    fn without_duplicates(&mut self, events: &Events) -> Result<Events, StoreError> {
        let times = events.times().iter().fold((Time::MAX, Time::MIN), |(a, b), &t| (a.min(Time(t)), b.max(Time(t))));
        let mut fresh: Vec<Option<u128>> = events.iter().map(|event| event.fingerprint()).collect();
        let mut duplicate = vec![false; events.len()];
        let indexes = self.sealed.iter_mut().map(|segment| &mut segment.index).chain(&mut self.dropped_indexes);
        for index in indexes.filter(|index| index.spans(times)) {
            for (row, slot) in fresh.iter_mut().enumerate() {
                if let Some(fingerprint) = *slot
                    && index.contains(Time(events.times()[row]), fingerprint)?
                {
                    *slot = None;
                    duplicate[row] = true;
                }
            }
            index.close();
        }
        Ok(events
            .filter(|event| !duplicate[event.row()] && fresh[event.row()].is_none_or(|f| self.open.index.insert(f))))
    }

    fn write(&mut self, frame: &Frame) -> Result<(), StoreError> {
        self.keep_promise()?;
        frame.encode(&mut self.frame).and_then(|()| self.open.file.write_all(&self.frame)).at(&self.open.path)?;
        self.open.end += self.frame.len() as u64;
        Ok(())
    }

    fn roll(&mut self) -> Result<(), StoreError> {
        let index = take(&mut self.open.index).seal(&self.open.path)?;
        let base = self.open.end;
        let path = segment_path(&self.folder, base);
        let length = create_segment(&path, Commit { horizon: self.horizon, notes: self.notes.clone() })?;
        let file = File::options().append(true).open(&path).at(&path)?;
        self.sealed.push_back(Sealed { base: self.open.base, end: base, index });
        self.open = Open { base, end: base + length, path, file, index: OpenIndex::default() };
        Ok(())
    }

    /// How many of the oldest segments should go. Pins hold them until the log is twice its limit.
    fn surplus_segments(&self) -> usize {
        let pinned = self.view.oldest_pin();
        let limit = self.view.limit();
        let mut bytes = self.bytes();
        let is_surplus = |segment: &&Sealed| {
            let limit = if pinned.is_some_and(|pin| pin.0 < segment.end) { limit.saturating_mul(2) } else { limit };
            let over = bytes > limit;
            bytes -= segment.bytes();
            over
        };
        self.sealed.iter().take_while(is_surplus).count()
    }

    /// The horizon once the oldest `count` segments are dropped: just past their newest event. It is capped at the
    /// newest event of each segment that stays, so that one event from the future cannot get present ones set aside.
    fn horizon_without(&self, count: usize) -> Option<Time> {
        let newest = |segment: &Sealed| segment.index.newest();
        let dropped = self.sealed.iter().take(count).filter_map(newest).max()?.plus(1);
        let kept = self.sealed.iter().skip(count).filter_map(newest).chain(self.open.index.newest()).min();
        Some(kept.map_or(dropped, |kept| kept.min(dropped)).min(self.horizon_limit))
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.view.close();
    }
}

impl Sealed {
    fn bytes(&self) -> u64 {
        self.end - self.base + self.index.bytes()
    }
}

/// The indexes of the segments before `first`. Any that a crash left half removed goes.
fn load_dropped_indexes(folder: &Path, first: u64) -> Result<Vec<SealedIndex>, StoreError> {
    let mut indexes = Vec::new();
    for base in numbered_files(folder, "summary")?.into_iter().filter(|&base| base < first) {
        let segment = segment_path(folder, base);
        match SealedIndex::load(&segment) {
            Some(index) => indexes.push(index),
            None => SealedIndex::remove_beside(&segment)?,
        }
    }
    Ok(indexes)
}

fn create_segment(path: &Path, opening: Commit) -> Result<u64, StoreError> {
    let mut bytes = Vec::new();
    Frame::Commit(opening).encode(&mut bytes).at(path)?;
    write_atomically(path, |file| file.write_all(&bytes))?;
    Ok(bytes.len() as u64)
}
