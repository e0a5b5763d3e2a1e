//! Positions that match no followed file, and the search for their files.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Instant;

use serde_json::Value;

use super::GRACE;
use super::content::Content;
use super::listing::{self, ListedFile};
use super::position::{ContentMatch, DetachReason, FilePosition, Progress};
use crate::files::{Inode, Stamp};
use crate::link::store;

/// How many positions of files that are gone are kept, in case one comes back compressed or under another name.
const KEPT: usize = 1000;

/// The key under which a position is saved. Later files have higher ones.
pub(super) type PositionKey = u64;

#[derive(Default)]
pub(super) struct DetachedPositions {
    positions: BTreeMap<PositionKey, Detached>,
    /// Changes that have yet to be delivered.
    pub(super) changes: Vec<(String, Option<Value>)>,
}

struct Detached {
    position: FilePosition,
    search: SearchState,
}

/// The state of the search for a position's file.
#[derive(Clone, Copy, PartialEq)]
enum SearchState {
    Due,
    /// Its directory was searched at this time. The file may still turn up, as when it is being rewritten.
    Waiting(Instant),
    Over,
}

impl DetachedPositions {
    /// Takes in a saved position.
    pub(super) fn restore(&mut self, key: PositionKey, mut position: FilePosition) {
        let search = if position.detach_reason.is_some() { SearchState::Over } else { SearchState::Due };
        position.detach_reason.get_or_insert(DetachReason::Vanished);
        self.positions.insert(key, Detached { position, search });
    }

    pub(super) fn add(&mut self, key: PositionKey, mut position: FilePosition, detach_reason: DetachReason) {
        position.detach_reason = Some(detach_reason);
        if detach_reason == DetachReason::Drained {
            self.changes.push((key.to_string(), Some(store(&position))));
        }
        self.positions.insert(
            key,
            Detached {
                position,
                search: if detach_reason == DetachReason::Drained { SearchState::Over } else { SearchState::Due },
            },
        );
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (PositionKey, &FilePosition)> {
        self.positions.iter().map(|(&key, detached)| (key, &detached.position))
    }

    pub(super) fn take(&mut self, key: PositionKey) -> Option<(PositionKey, FilePosition)> {
        let mut position = self.positions.remove(&key)?.position;
        position.detach_reason = None;
        Some((key, position))
    }

    /// Stops looking for the file of a position that had been read to its end, since another has taken its place.
    pub(super) fn supersede(&mut self, key: PositionKey) {
        if let Some(detached) = self.positions.get_mut(&key).filter(|detached| !detached.position.unread) {
            detached.search = SearchState::Over;
            self.changes.push((key.to_string(), Some(store(&detached.position))));
        }
    }

    /// The positions that had a file when they were saved, by its inode.
    pub(super) fn hints(&self) -> BTreeMap<Inode, PositionKey> {
        let due = self.positions.iter().filter(|(_, detached)| detached.search == SearchState::Due);
        due.map(|(&key, detached)| (detached.position.stamp.inode, key)).collect()
    }

    /// Forgets the oldest position if there are too many. That happens once for each new file, so that a
    /// directory which is unmounted for a while loses none.
    pub(super) fn make_room(&mut self) {
        let oldest =
            self.positions.iter().find(|(_, detached)| detached.search == SearchState::Over).map(|(&key, _)| key);
        if let Some(key) = oldest.filter(|_| self.positions.len() > KEPT) {
            self.positions.remove(&key);
            self.changes.push((key.to_string(), None));
        }
    }

    pub(super) fn search_is_due(&self) -> bool {
        self.positions.values().any(|detached| detached.search == SearchState::Due)
    }

    /// Looks beside each newly lost file for its content, passing over the files that are `followed`.
    pub(super) fn search(&mut self, mut followed: HashSet<Inode>, now: Instant) -> Vec<(PositionKey, ListedFile)> {
        let mut found = Vec::new();
        let mut directories = BTreeMap::new();
        for (&key, Detached { position, search }) in
            self.positions.iter_mut().filter(|(_, detached)| detached.search == SearchState::Due)
        {
            *search = SearchState::Waiting(now);
            let directory = Path::new(&position.path).parent().unwrap_or(Path::new("/"));
            let files = directories.entry(directory.to_owned()).or_insert_with(|| listing::entries(directory));
            let is_it =
                |file: &ListedFile| !followed.contains(&file.stamp.inode) && holds(file, position).unwrap_or(false);
            let same_inode = files.iter().position(|file| file.stamp.inode == position.stamp.inode && is_it(file));
            if let Some(index) = same_inode.or_else(|| files.iter().position(is_it)) {
                followed.insert(files[index].stamp.inode);
                found.push((key, files.swap_remove(index)));
            }
        }
        found
    }

    /// Gives up on files that have not turned up in time, or at all when `last`, and says what may be lost with them.
    pub(super) fn give_up(&mut self, now: Instant, last: bool) -> Vec<String> {
        let mut gaps = Vec::new();
        for (key, Detached { position, search }) in &mut self.positions {
            if matches!(*search, SearchState::Waiting(since) if last || now >= since + GRACE) {
                *search = SearchState::Over;
                self.changes.push((key.to_string(), Some(store(position))));
                gaps.extend(loss(position));
            }
        }
        gaps
    }
}

fn holds(file: &ListedFile, position: &FilePosition) -> io::Result<bool> {
    let stem = |path: &Path| Some(path.file_name()?.to_str()?.split('.').next()?.to_owned());
    // A copy is no older than what it holds, but some tools round its time down.
    let is_candidate =
        file.stamp.modified() >= position.stamp.modified() || stem(&file.path) == stem(Path::new(&position.path));
    Ok(is_candidate && position.fingerprint.compare(&mut Content::new(File::open(&file.path)?)?)? == ContentMatch::Same)
}

fn loss(position: &FilePosition) -> Option<String> {
    let replaced = !position.finished && !position.rotated && Stamp::at(Path::new(&position.path)).is_some();
    let what = match (position.unread, replaced) {
        (_, true) => "was truncated or replaced, and no copy was found",
        (true, false) => "went away before it had been read to its end",
        (false, false) => return None,
    };
    Some(match &position.progress {
        Progress::Lines { cursor, .. } => {
            format!("{} {what}; anything after byte {} is lost", position.path, cursor.offset)
        }
        Progress::Document { .. } => format!("{} {what}", position.path),
    })
}
