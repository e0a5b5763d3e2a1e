//! All the files of a source: which there are, and whose turn it is.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::Instant;

use weir_schemas::Time;

use super::follower::Follower;
use super::listing::{Claim, Listed, Patterns};
use super::loose::{Key, LooseMarks};
use super::mark::{Fate, Mark};
use crate::link::{restore, store};
use crate::{Delivery, Link, Report, SourceError};
use weir_decode::Decoder;

/// How many files stay open between turns. The others are found again by what they hold.
pub(super) const MAX_OPEN: usize = 128;
/// The key of the time at which the source first ran.
const SINCE: &str = "since";

/// Call [`Self::scan`] to look for changes and [`Self::round`] to act on them. Neither sleeps.
pub(super) struct Tailer<'a> {
    patterns: &'a Patterns,
    pub(super) decoder: &'a Decoder,
    pub(super) link: &'a Link,
    since: Time,
    pub(super) files: Vec<Follower>,
    pub(super) loose: LooseMarks,
    next_key: Key,
    /// How many archives are being unpacked.
    pub(super) streams: usize,
    /// Why the first file that could not be decoded could not.
    pub(super) first_refusal: Option<String>,
    /// Gaps that have yet to be reported.
    missed: Vec<String>,
    announced: bool,
    caught_up: bool,
}

impl<'a> Tailer<'a> {
    pub(super) fn restore(
        patterns: &'a Patterns,
        decoder: &'a Decoder,
        link: &'a Link,
        now: Instant,
    ) -> Result<Self, SourceError> {
        let mut tailer = Self {
            patterns,
            decoder,
            link,
            since: crate::now(),
            files: Vec::new(),
            loose: LooseMarks::default(),
            next_key: 0,
            streams: 0,
            first_refusal: None,
            missed: Vec::new(),
            announced: false,
            caught_up: false,
        };
        match link.saved.get(SINCE) {
            Some(since) => tailer.since = restore(SINCE, since)?,
            None => tailer.loose.changes.push((SINCE.into(), Some(store(&tailer.since)))),
        }
        for (key, position) in &link.saved {
            if let Ok(number) = key.parse() {
                tailer.loose.restore(number, restore(key, position)?);
                tailer.next_key = tailer.next_key.max(number + 1);
            }
        }
        tailer.scan(now);
        let hints = tailer.loose.hints();
        for file in &mut tailer.files {
            if let Some(mark) = hints.get(&file.stamp.inode).and_then(|&key| tailer.loose.take(key)) {
                file.adopt(mark);
            }
        }
        Ok(tailer)
    }

    pub(super) fn caught_up(&self) -> bool {
        self.caught_up
    }

    pub(super) fn scan(&mut self, now: Instant) {
        let known: HashMap<_, _> =
            self.files.iter().enumerate().map(|(index, file)| (file.stamp.inode, index)).collect();
        let mut listed = vec![false; self.files.len()];
        let mut new = Vec::new();
        for file in self.patterns.list(self.since) {
            match known.get(&file.stamp.inode) {
                Some(&index) => {
                    listed[index] = true;
                    self.files[index].found(file, now);
                }
                None => new.push((file, None)),
            }
        }
        for index in (0..listed.len()).rev().filter(|&index| !listed[index]) {
            if !self.files[index].trace(now) {
                self.remove(index, Fate::Vanished, now);
            } else if self.files[index].is_spent(now) {
                self.remove(index, Fate::Drained, now);
            }
        }
        self.follow(new, now);
    }

    /// Gives each file a turn, and says whether there is more to do at once.
    pub(super) fn round(&mut self, now: Instant) -> Result<bool, SourceError> {
        if !std::mem::replace(&mut self.announced, true) {
            self.link.send(Report::Inputs(self.files.iter().map(|file| file.input.clone()).collect()))?;
        }
        self.streams = self.files.iter().filter(|file| file.is_streaming()).count();
        let mut busy = false;
        // Files with marks go first, so that a mark comes loose before its copy is looked at.
        for marked in [true, false] {
            for index in 0..self.files.len() {
                let file = &self.files[index];
                if file.mark.is_some() == marked && file.due.is_some_and(|due| due <= now) {
                    busy |= self.take_turn(index, now)?;
                }
            }
        }
        if self.loose.search_is_due() {
            let found = self.loose.search(self.files.iter().map(|file| file.stamp.inode).collect(), now);
            let found = found.into_iter().map(|(key, file)| (file, self.loose.take(key))).collect();
            self.follow(found, now);
        }
        self.end_round(now)?;
        Ok(busy || !self.announced)
    }

    fn end_round(&mut self, now: Instant) -> Result<(), SourceError> {
        let through = self.files.iter().all(|file| file.through);
        for gap in self.missed.drain(..).chain(self.loose.give_up(now, through && self.link.once)) {
            self.link.send(Report::Gap(gap))?;
        }
        if !self.loose.changes.is_empty() {
            self.link
                .deliver(Delivery { positions: std::mem::take(&mut self.loose.changes), ..Delivery::default() })?;
        }
        if through && !std::mem::replace(&mut self.caught_up, true) {
            // One odd file among others stops nothing. When nothing at all could be read, the settings are wrong.
            let has_read = self.files.iter().any(|file| file.mark.is_some()) || self.loose.iter().next().is_some();
            if let Some(refusal) = self.first_refusal.take().filter(|_| !has_read) {
                return Err(SourceError::Failed(refusal));
            }
            self.link.send(Report::CaughtUp)?;
        }
        Ok(())
    }

    /// Takes a file's mark from it.
    pub(super) fn unmark(&mut self, index: usize, now: Instant) -> Option<(Key, Mark)> {
        let key = self.new_key();
        self.files[index].give_up_mark(key, now)
    }

    /// Puts a mark among the loose ones, and has the files without a mark look at it.
    pub(super) fn let_loose(&mut self, key: Key, mark: Mark, fate: Fate, now: Instant) {
        self.loose.add(key, mark, fate);
        self.files.iter_mut().filter(|file| file.mark.is_none()).for_each(|file| file.due = Some(now));
    }

    fn remove(&mut self, index: usize, fate: Fate, now: Instant) {
        let file = self.files.remove(index);
        self.announced = false;
        if let Some(mut mark) = file.mark {
            mark.unread |= file.stamp.size > mark.stamp.size;
            self.let_loose(file.key, mark, fate, now);
        } else if file.stamp.size > 0 && file.claim == Claim::Named && !file.through {
            self.missed.push(format!("{} went away before it could be read", file.path.display()));
        }
    }

    fn follow(&mut self, new: Vec<(Listed, Option<(Key, Mark)>)>, now: Instant) {
        let mut taken = HashSet::new();
        for (file, mark) in new {
            if taken.is_empty() {
                taken.extend(self.files.iter().map(|file| file.input.clone()));
            }
            let key = self.new_key();
            let path = file.path.display();
            let input = if taken.insert(path.to_string()) { path.to_string() } else { format!("{path}#{key}") };
            let mut follower = Follower::new(input, key, file, now);
            match mark {
                Some(mark) => follower.adopt(mark),
                None => self.loose.make_room(),
            }
            self.files.push(follower);
            self.announced = false;
        }
        self.limit_handles();
    }

    /// Keeps open the files that could not be opened again, and then those that changed last.
    fn limit_handles(&mut self) {
        let mut files: Vec<_> = self.files.iter_mut().collect();
        files.sort_by_key(|file| Reverse((file.claim == Claim::Departed && file.content.is_some(), file.changed_at)));
        for (rank, file) in files.into_iter().enumerate() {
            file.keep_open = rank < MAX_OPEN;
            if !file.keep_open && !file.is_streaming() {
                file.content = None;
            }
        }
    }

    fn new_key(&mut self) -> Key {
        self.next_key += 1;
        self.next_key - 1
    }
}
