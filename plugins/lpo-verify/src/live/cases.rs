//! The cases that a checker knows, by name and by age.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use weir_schemas::Time;

use super::case::Case;

/// A case of one model.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub model: usize,
    pub process: Option<String>,
    pub name: String,
    pub case: Case,
    /// The time of its newest step, or of its first event.
    pub newest: Time,
    /// The finding that it is incomplete, while that stands: its time, occurrence and message.
    pub overdue: Option<Box<(Time, u64, String)>>,
    is_closed: bool,
    /// Its time in its queue. For an open case that is brought up to `newest` only at the front of the queue.
    queued: Time,
}

/// Entries stay in their slot, and unless one is removed slots are in order of arrival.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Cases {
    slots: Vec<Option<Entry>>,
    free: Vec<usize>,
    #[serde(skip)]
    by_name: HashMap<Box<[u8]>, usize>,
    #[serde(skip)]
    open: BTreeSet<(Time, usize)>,
    #[serde(skip)]
    closed: BTreeSet<(Time, usize)>,
    #[serde(skip)]
    key: Vec<u8>,
}

impl Cases {
    /// The slot of a case, which is opened at `now` if it is new.
    pub fn slot(&mut self, model: usize, process: Option<&str>, name: &str, now: Time) -> usize {
        if let Some(&slot) = self.by_name.get(key(&mut self.key, model, process, name)) {
            return slot;
        }
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        let (process, name, case) = (process.map(String::from), name.to_owned(), Case::begin());
        self.slots[slot] =
            Some(Entry { model, process, name, case, newest: now, overdue: None, is_closed: false, queued: now });
        self.by_name.insert(self.key.as_slice().into(), slot);
        self.open.insert((now, slot));
        slot
    }

    pub fn entry(&mut self, slot: usize) -> &mut Entry {
        self.slots[slot].as_mut().expect("a slot is used only while its case is known")
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.slots.iter().flatten()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.slots.iter_mut().flatten()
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
            self.requeue(slot, false, newest);
        }
    }

    pub fn close(&mut self, slot: usize, now: Time) {
        self.requeue(slot, true, now);
    }

    pub fn reopen(&mut self, slot: usize, now: Time) {
        if self.entry(slot).is_closed {
            self.requeue(slot, false, now);
        }
    }

    /// Forgets the cases that closed first, until `kept` are left.
    pub fn forget_closed(&mut self, kept: usize) {
        while let Some(&(_, slot)) = self.closed.first().filter(|_| self.closed.len() > kept) {
            self.remove(slot);
        }
    }

    pub fn forget(&mut self, model: usize, process: Option<&str>, name: &str) {
        if let Some(&slot) = self.by_name.get(key(&mut self.key, model, process, name)) {
            self.remove(slot);
        }
    }

    /// Rebuilds what is not saved.
    pub fn index(&mut self) {
        for (slot, entry) in self.slots.iter().enumerate().filter_map(|(slot, entry)| Some((slot, entry.as_ref()?))) {
            self.by_name.insert(key(&mut self.key, entry.model, entry.process.as_deref(), &entry.name).into(), slot);
            if entry.is_closed { &mut self.closed } else { &mut self.open }.insert((entry.queued, slot));
        }
    }

    fn remove(&mut self, slot: usize) {
        let Some(entry) = self.slots[slot].take() else { return };
        self.queue(entry.is_closed).remove(&(entry.queued, slot));
        self.by_name.remove(key(&mut self.key, entry.model, entry.process.as_deref(), &entry.name));
        self.free.push(slot);
    }

    fn requeue(&mut self, slot: usize, is_closed: bool, time: Time) {
        let entry = self.entry(slot);
        let (was_closed, queued) = (entry.is_closed, entry.queued);
        (entry.is_closed, entry.queued) = (is_closed, time);
        self.queue(was_closed).remove(&(queued, slot));
        self.queue(is_closed).insert((time, slot));
    }

    fn queue(&mut self, is_closed: bool) -> &mut BTreeSet<(Time, usize)> {
        if is_closed { &mut self.closed } else { &mut self.open }
    }
}

impl Entry {
    pub fn is_open(&self) -> bool {
        !self.is_closed
    }
}

/// The byte 0xff, which UTF-8 never has, ends the process.
fn key<'a>(buffer: &'a mut Vec<u8>, model: usize, process: Option<&str>, name: &str) -> &'a [u8] {
    buffer.clear();
    buffer.extend((model as u32).to_le_bytes());
    if let Some(process) = process {
        buffer.extend(process.as_bytes());
        buffer.push(0xff);
    }
    buffer.extend(name.as_bytes());
    buffer
}
