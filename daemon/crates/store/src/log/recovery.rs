//! Reads a segment back to its last commit.

use std::fs;
use std::path::Path;

use weir_schemas::Time;

use super::frame::{Commit, Frame, MAGIC};
use super::index::OpenIndex;
use super::{Entry, Notes};
use crate::{AtPath, StoreError};

/// A segment as of its last commit.
#[derive(Default)]
pub struct Recovered {
    pub length: u64,
    pub index: OpenIndex,
    pub horizon: Option<Time>,
    pub notes: Notes,
}

/// Passes over a tail that a crash cut short, but refuses damage to anything that was committed.
pub fn recover(path: &Path) -> Result<Recovered, StoreError> {
    let bytes = fs::read(path).at(path)?;
    let decode = |at: usize| Frame::decode(&mut &bytes[at..], (bytes.len() - at) as u64);
    let mut recovered = Recovered::default();
    let mut at = 0;
    let mut uncommitted = Vec::new();
    while let Ok((frame, size)) = decode(at) {
        at += size as usize;
        match frame {
            Frame::Entry(Entry::Events { events, .. }) => uncommitted.push(events),
            Frame::Entry(_) => {}
            Frame::Commit(Commit { horizon, notes }) => {
                uncommitted.drain(..).for_each(|events| recovered.index.recover(&events));
                apply(&mut recovered.notes, notes);
                recovered.horizon = horizon;
                recovered.length = at as u64;
            }
        }
    }
    // A crash can keep a commit's frame and lose data before it, so a later commit alone is no sign of damage. A frame
    // after that commit is: it was written once the commit had been synced.
    let mut later = memchr::memmem::find_iter(&bytes[at..], &MAGIC).filter_map(|offset| decode(at + offset).ok());
    let was_committed = later.any(|(frame, _)| matches!(frame, Frame::Commit(_))) && later.next().is_some();
    if recovered.length == 0 || was_committed {
        let advice = "restore it from a backup, or start from an empty data directory to read the sources again";
        return Err(StoreError::damaged(path, format!("committed data at byte {at} cannot be read; {advice}")));
    }
    Ok(recovered)
}

/// Folds the `changes` of a commit into `notes`.
pub fn apply(notes: &mut Notes, changes: Notes) {
    for (owner, changes) in changes {
        let values = notes.entry(owner).or_default();
        for (key, value) in changes {
            if value.is_null() {
                values.remove(&key);
            } else {
                values.insert(key, value);
            }
        }
    }
}
