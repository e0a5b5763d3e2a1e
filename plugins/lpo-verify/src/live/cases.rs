//! The cases that a checker knows, by name and by age.

use std::collections::{BTreeSet, VecDeque};

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use weir_schemas::{Doubt, Time, digest};

use super::case::Case;

/// A case of one model.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub model: usize,
    pub process: Option<Box<str>>,
    pub name: Box<str>,
    pub case: Case,
    /// The time of its newest step, or of its first event.
    pub newest: Time,
    /// The finding that it is incomplete, while that stands: its time, occurrence and message.
    pub overdue: Option<Box<(Time, u64, String)>>,
    /// If it may have been forgotten before: when it began, and the latest time at which it can have been seen.
    doubt: Option<(Time, Time)>,
    /// Its time in the queue of open cases, which is brought up to `newest` only at the front. None if it is closed.
    queued: Option<Time>,
}

/// Entries stay in their slot, and unless one is removed slots are in order of arrival.
///
/// A live checker forgets a case once it is closed, and has the host replay it from history if it comes back.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Cases {
    slots: Vec<Option<Box<Entry>>>,
    free: Vec<usize>,
    /// The half keys and newest steps of the cases that were forgotten last, oldest first.
    departed: VecDeque<(u64, Time)>,
    /// The newest step of any case that has left no such trace.
    forgotten: Option<Time>,
    /// Whether events are those of a replay, which gives its cases whole.
    #[serde(skip)]
    pub is_replaying: bool,
    #[serde(skip)]
    by_key: HashMap<Key, usize>,
    #[serde(skip)]
    departed_keys: HashSet<u64>,
    #[serde(skip)]
    open: BTreeSet<(Time, usize)>,
    /// Slots whose cases have just been closed, and may have been opened again.
    #[serde(skip)]
    closing: Vec<usize>,
}

/// A hash of model, process and name, wide enough that collisions need no handling. A `u128` would be padded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key(u64, u64);

impl Key {
    pub fn new(model: usize, process: Option<&str>, name: &str) -> Self {
        let hash = digest(model as u128, process.into_iter().chain([name]));
        Self(hash as u64, (hash >> 64) as u64)
    }
}

impl Cases {
    pub fn find(&self, key: Key) -> Option<usize> {
        self.by_key.get(&key).copied()
    }

    /// Whether a case that has no slot had one not long ago.
    pub fn has_departed(&self, key: Key) -> bool {
        !self.is_replaying && self.departed_keys.contains(&key.0)
    }

    /// Opens a case that has no slot at `now`.
    pub fn begin(&mut self, model: usize, process: Option<&str>, name: &str, now: Time) -> usize {
        let key = Key::new(model, process, name);
        let seen_by = if self.has_departed(key) { Some(now) } else { self.forgotten.filter(|_| !self.is_replaying) };
        let (process, name, doubt) = (process.map(Box::from), name.into(), seen_by.map(|seen_by| (now, seen_by)));
        let entry =
            Entry { model, process, name, case: Case::begin(), newest: now, overdue: None, doubt, queued: Some(now) };
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(entry.into());
        self.by_key.insert(key, slot);
        self.open.insert((now, slot));
        slot
    }

    pub fn entry(&mut self, slot: usize) -> &mut Entry {
        self.slots[slot].as_mut().expect("a slot is used only while its case is known")
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.slots.iter().filter_map(Option::as_deref)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.slots.iter_mut().filter_map(Option::as_deref_mut)
    }

    pub fn open_count(&self) -> usize {
        self.open.len()
    }

    /// The open case that has been idle longest, if that is since before `limit`.
    pub fn idle_since_before(&mut self, limit: Time) -> Option<usize> {
        loop {
            let (queued, slot) = *self.open.first().filter(|(queued, _)| *queued < limit)?;
            let newest = self.entry(slot).newest;
            if newest == queued {
                return Some(slot);
            }
            self.requeue(slot, Some(newest));
        }
    }

    pub fn close(&mut self, slot: usize) {
        self.requeue(slot, None);
        self.closing.push(slot);
    }

    pub fn reopen(&mut self, slot: usize, now: Time) {
        if !self.entry(slot).is_open() {
            self.requeue(slot, Some(now));
        }
    }

    /// Keeps the cases that have been closed, in little memory.
    pub fn pack_closed(&mut self) {
        while let Some(slot) = self.next_closed() {
            self.entry(slot).case.pack();
        }
    }

    /// Forgets the cases that have been closed, all but a trace of the last `traces`.
    pub fn forget_closed(&mut self, traces: usize) {
        while let Some(slot) = self.next_closed() {
            let (key, newest) = (self.entry(slot).key(), self.entry(slot).newest);
            self.remove(key);
            self.departed.push_back((key.0, newest));
            self.departed_keys.insert(key.0);
        }
        for (key, newest) in self.departed.drain(..self.departed.len().saturating_sub(traces)) {
            self.departed_keys.remove(&key);
            self.forgotten = self.forgotten.max(Some(newest));
        }
    }

    pub fn remove(&mut self, key: Key) {
        if let Some(slot) = self.by_key.remove(&key) {
            self.requeue(slot, None);
            self.slots[slot] = None;
            self.free.push(slot);
        }
    }

    /// Rebuilds what is not saved.
    pub fn index(&mut self) {
        for (slot, entry) in self.slots.iter().enumerate().filter_map(|(slot, entry)| Some((slot, entry.as_ref()?))) {
            self.by_key.insert(entry.key(), slot);
            self.open.extend(entry.queued.map(|queued| (queued, slot)));
        }
        self.departed_keys.extend(self.departed.iter().map(|&(key, _)| key));
    }

    fn next_closed(&mut self) -> Option<usize> {
        let is_closed = |&slot: &usize| self.slots[slot].as_ref().is_some_and(|entry| !entry.is_open());
        std::iter::from_fn(|| self.closing.pop()).find(is_closed)
    }

    fn requeue(&mut self, slot: usize, time: Option<Time>) {
        if let Some(queued) = std::mem::replace(&mut self.entry(slot).queued, time) {
            self.open.remove(&(queued, slot));
        }
        self.open.extend(time.map(|time| (time, slot)));
    }
}

impl Entry {
    pub fn is_open(&self) -> bool {
        self.queued.is_some()
    }

    /// What to tell the host, if the case may have been met before.
    pub fn doubt(&self) -> Option<Doubt> {
        let (since, forgotten) = self.doubt?;
        let (process, case) = (self.process.as_deref().map(String::from), self.name.to_string());
        Some(Doubt { process, case, since, forgotten })
    }

    fn key(&self) -> Key {
        Key::new(self.model, self.process.as_deref(), &self.name)
    }
}
