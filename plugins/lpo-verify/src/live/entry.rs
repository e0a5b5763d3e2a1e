//! A case, with its name and its age.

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
    /// Whether it is an execution that has no case, under a name that was made up.
    pub is_caseless: bool,
    /// Its first event was at this time, or before.
    pub since: Time,
    /// If it may have been forgotten before, the latest time at which it can have been seen.
    pub forgotten: Option<Time>,
    /// Its time in the queue of open cases, which is brought up to `newest` only at the front. None if it is closed.
    pub queued: Option<Time>,
}

impl Entry {
    pub fn new(model: usize, process: Option<&str>, name: &str, now: Time) -> Self {
        Self {
            model,
            process: process.map(Box::from),
            name: name.into(),
            case: Case::begin(),
            newest: now,
            overdue: None,
            is_caseless: false,
            since: now,
            forgotten: None,
            queued: Some(now),
        }
    }

    pub fn is_open(&self) -> bool {
        self.queued.is_some()
    }

    /// What to tell the host, if the case may have been met before.
    pub fn doubt(&self) -> Option<Doubt> {
        let (since, forgotten) = (self.since, self.forgotten?);
        let (process, case) = (self.process.as_deref().map(String::from), self.name.to_string());
        Some(Doubt { process, case, since, forgotten })
    }

    pub fn key(&self) -> Key {
        Key::new(self.model, self.process.as_deref(), &self.name)
    }
}

/// A hash of model, process and name, wide enough that collisions need no handling. A `u128` would be padded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key(u64, u64);

impl Key {
    pub fn new(model: usize, process: Option<&str>, name: &str) -> Self {
        // Seeds that differ in a few bits give short names that differ in the same bits one half key.
        let seed = (model as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let hash = digest(seed.into(), process.into_iter().chain([name]));
        Self(hash as u64, (hash >> 64) as u64)
    }

    /// 64 bits of it.
    pub fn half(self) -> u64 {
        self.0
    }
}
