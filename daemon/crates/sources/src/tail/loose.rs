//! Marks that have no file just now.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Instant;

use serde_json::Value;

use super::GRACE;
use super::content::Content;
use super::listing::{self, Listed};
use super::mark::{Fate, Likeness, Mark, Place};
use crate::files::{Inode, Stamp};
use crate::link::store;

/// How many marks of files that are gone are kept, in case one comes back compressed or under another name.
const KEPT: usize = 1000;

/// The key of a mark among the positions. Later files have higher ones.
pub(super) type Key = u64;

#[derive(Default)]
pub(super) struct LooseMarks {
    marks: BTreeMap<Key, Loose>,
    /// Changes that have yet to be delivered.
    pub(super) changes: Vec<(String, Option<Value>)>,
}

struct Loose {
    mark: Mark,
    search: Search,
}

/// How the search for a mark's file stands.
#[derive(Clone, Copy, PartialEq)]
enum Search {
    Due,
    /// Its directory was searched at this time. The file may still turn up, as when it is being rewritten.
    Waiting(Instant),
    Over,
}

impl LooseMarks {
    /// Takes in a saved mark.
    pub(super) fn restore(&mut self, key: Key, mut mark: Mark) {
        let search = if mark.fate.is_some() { Search::Over } else { Search::Due };
        mark.fate.get_or_insert(Fate::Vanished);
        self.marks.insert(key, Loose { mark, search });
    }

    pub(super) fn add(&mut self, key: Key, mut mark: Mark, fate: Fate) {
        mark.fate = Some(fate);
        if fate == Fate::Drained {
            self.changes.push((key.to_string(), Some(store(&mark))));
        }
        self.marks.insert(key, Loose { mark, search: if fate == Fate::Drained { Search::Over } else { Search::Due } });
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Key, &Mark)> {
        self.marks.iter().map(|(&key, loose)| (key, &loose.mark))
    }

    pub(super) fn take(&mut self, key: Key) -> Option<(Key, Mark)> {
        let mut mark = self.marks.remove(&key)?.mark;
        mark.fate = None;
        Some((key, mark))
    }

    /// The marks that had a file when they were saved, by its inode.
    pub(super) fn hints(&self) -> BTreeMap<Inode, Key> {
        let due = self.marks.iter().filter(|(_, loose)| loose.search == Search::Due);
        due.map(|(&key, loose)| (loose.mark.stamp.inode, key)).collect()
    }

    /// Forgets the oldest mark if there are too many. That happens once for each new file, so that a directory which is
    /// away for a while loses none.
    pub(super) fn make_room(&mut self) {
        let oldest = self.marks.iter().find(|(_, loose)| loose.search == Search::Over).map(|(&key, _)| key);
        if let Some(key) = oldest.filter(|_| self.marks.len() > KEPT) {
            self.marks.remove(&key);
            self.changes.push((key.to_string(), None));
        }
    }

    pub(super) fn search_is_due(&self) -> bool {
        self.marks.values().any(|loose| loose.search == Search::Due)
    }

    /// Looks beside each newly lost file for its content, passing over the files that are `followed`.
    pub(super) fn search(&mut self, mut followed: HashSet<Inode>, now: Instant) -> Vec<(Key, Listed)> {
        let mut found = Vec::new();
        let mut directories = BTreeMap::new();
        for (&key, Loose { mark, search }) in self.marks.iter_mut().filter(|(_, loose)| loose.search == Search::Due) {
            *search = Search::Waiting(now);
            let directory = Path::new(&mark.path).parent().unwrap_or(Path::new("/"));
            let files = directories.entry(directory.to_owned()).or_insert_with(|| listing::entries(directory));
            let is_it = |file: &Listed| !followed.contains(&file.stamp.inode) && holds(file, mark).unwrap_or(false);
            let same_inode = files.iter().position(|file| file.stamp.inode == mark.stamp.inode && is_it(file));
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
        for (key, Loose { mark, search }) in &mut self.marks {
            if matches!(*search, Search::Waiting(since) if last || now >= since + GRACE) {
                *search = Search::Over;
                self.changes.push((key.to_string(), Some(store(mark))));
                gaps.extend(loss(mark));
            }
        }
        gaps
    }
}

fn holds(file: &Listed, mark: &Mark) -> io::Result<bool> {
    let stem = |path: &Path| Some(path.file_name()?.to_str()?.split('.').next()?.to_owned());
    // A copy is no older than what it holds, but some tools round its time down.
    let is_candidate =
        file.stamp.modified() >= mark.stamp.modified() || stem(&file.path) == stem(Path::new(&mark.path));
    Ok(is_candidate && mark.fingerprint.compare(&mut Content::new(File::open(&file.path)?)?)? == Likeness::Same)
}

fn loss(mark: &Mark) -> Option<String> {
    let replaced = !mark.finished && !mark.rotated && Stamp::at(Path::new(&mark.path)).is_some();
    let what = match (mark.unread, replaced) {
        (_, true) => "was truncated or replaced, and no copy was found",
        (true, false) => "went away before it had been read to its end",
        (false, false) => return None,
    };
    Some(match &mark.place {
        Place::Lines { cursor, .. } => format!("{} {what}; anything after byte {} is lost", mark.path, cursor.offset),
        Place::Document { .. } => format!("{} {what}", mark.path),
    })
}
