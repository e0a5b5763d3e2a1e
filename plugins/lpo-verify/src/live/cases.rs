//! The cases that a checker knows, by name and by age.

use std::collections::{BTreeSet, VecDeque};

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use weir_schemas::Time;

use super::case::Case;
use super::entry::{Entry, Key};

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
    is_replaying: bool,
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

impl Cases {
    pub fn find(&self, key: Key) -> Option<usize> {
        self.by_key.get(&key).copied()
    }

    pub fn is_replaying(&self) -> bool {
        self.is_replaying
    }

    /// Drops a case of each of `models`, for a replay. The empty name stands for all the executions that have no case.
    pub fn reset(&mut self, models: usize, process: Option<&str>, name: &str) {
        self.is_replaying = true;
        if name.is_empty() {
            let caseless = self.iter().filter(|entry| entry.is_caseless && entry.process.as_deref() == process);
            Vec::from_iter(caseless.map(Entry::key)).into_iter().for_each(|key| drop(self.remove(key)));
        }
        for key in (0..models).map(|model| Key::new(model, process, name)) {
            self.remove(key);
        }
    }

    pub fn end_replay(&mut self) {
        self.is_replaying = false;
    }

    /// The time at or before which a case had its first event, under any of `models`.
    pub fn since(&self, models: usize, process: Option<&str>, name: &str) -> Option<Time> {
        let slots = (0..models).filter_map(|model| self.find(Key::new(model, process, name)));
        slots.filter_map(|slot| self.slots[slot].as_ref()).map(|entry| entry.since).min()
    }

    /// Whether a case that has no slot had one not long ago.
    pub fn has_departed(&self, key: Key) -> bool {
        !self.is_replaying && self.departed_keys.contains(&key.half())
    }

    /// Opens a case that has no slot at `now`. One that is known to have begun earlier is not judged.
    pub fn begin(&mut self, model: usize, process: Option<&str>, name: &str, now: Time) -> usize {
        let key = Key::new(model, process, name);
        let mut entry = Entry::new(model, process, name, now);
        if self.has_departed(key) {
            entry.since = now.plus(-1);
            entry.forgotten = Some(now);
            entry.case = Case::without_beginning();
        } else if !self.is_replaying {
            entry.forgotten = self.forgotten;
        }
        self.insert(key, entry)
    }

    /// Opens the case of an execution that has none. One with the same `name` is the same execution, given again.
    pub fn begin_caseless(&mut self, model: usize, process: Option<&str>, name: &str, now: Time) -> usize {
        let entry = Entry { is_caseless: true, ..Entry::new(model, process, name, now) };
        self.remove(entry.key());
        self.insert(entry.key(), entry)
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

    /// The slots of the cases of `model` that `wanted` picks.
    pub fn pick(&mut self, model: usize, mut wanted: impl FnMut(&mut Case) -> bool) -> Vec<usize> {
        let entries = self.slots.iter_mut().enumerate().filter_map(|(slot, entry)| Some((slot, entry.as_mut()?)));
        entries.filter_map(|(slot, entry)| (entry.model == model && wanted(&mut entry.case)).then_some(slot)).collect()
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
            self.departed.push_back((key.half(), newest));
            self.departed_keys.insert(key.half());
        }
        for (key, newest) in self.departed.drain(..self.departed.len().saturating_sub(traces)) {
            self.departed_keys.remove(&key);
            self.forgotten = self.forgotten.max(Some(newest));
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

    fn insert(&mut self, key: Key, entry: Entry) -> usize {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.by_key.insert(key, slot);
        self.open.insert((entry.newest, slot));
        self.slots[slot] = Some(entry.into());
        slot
    }

    pub fn remove(&mut self, key: Key) -> Option<Box<Entry>> {
        let slot = self.by_key.remove(&key)?;
        self.requeue(slot, None);
        self.free.push(slot);
        self.slots[slot].take()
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
