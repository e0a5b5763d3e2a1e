//! All the files of a source: which there are, and whose turn it is.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use weir_decode::{Decoded, Decoder, Reason, Reject};
use weir_schemas::Time;

use super::GRACE;
use super::content::Content;
use super::detached::{DetachedPositions, PositionKey};
use super::follower::{Follower, ReadError, ReadOutcome};
use super::listing::{FollowReason, ListedFile, Patterns};
use super::position::{ContentMatch, DetachReason, FilePosition, Origin};
use crate::link::{restore, store};
use crate::{BATCH_BYTES, Delivery, InputState, Link, SourceError, SourceReport};

/// How many files stay open between turns. The others are found again by what they hold.
pub(super) const MAX_OPEN: usize = 128;
/// The key of the time at which the source first ran.
const SINCE: &str = "since";

/// How many archives are unpacked at a time.
const MAX_STREAMS: usize = 8;

/// How long a file that grows with the same content as another is taken for an unfinished copy.
const MAX_COPY_TIME: Duration = Duration::from_secs(60);
/// Enough for the header and first record of nearly any file.
const MATCH_HEAD_BYTES: u64 = 1 << 16;

/// The followed file that has a position, if any does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    File(usize),
    Nobody(PositionKey, Option<DetachReason>),
}

/// Call [`Self::scan`] to look for changes and [`Self::round`] to act on them. Neither sleeps.
pub(super) struct Tailer<'a> {
    patterns: &'a Patterns,
    decoder: &'a Decoder,
    link: &'a Link,
    since: Time,
    pub(super) files: Vec<Follower>,
    detached: DetachedPositions,
    next_key: PositionKey,
    /// How many archives are being unpacked.
    streams: usize,
    /// The error of the first file that could not be decoded.
    first_refusal: Option<String>,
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
            detached: DetachedPositions::default(),
            next_key: 0,
            streams: 0,
            first_refusal: None,
            missed: Vec::new(),
            announced: false,
            caught_up: false,
        };
        match link.saved.get(SINCE) {
            Some(since) => tailer.since = restore(SINCE, since)?,
            None => tailer.detached.changes.push((SINCE.into(), Some(store(&tailer.since)))),
        }
        for (key, position) in &link.saved {
            if let Ok(number) = key.parse() {
                tailer.detached.restore(number, restore(key, position)?);
                tailer.next_key = tailer.next_key.max(number + 1);
            }
        }
        tailer.scan(now);
        let hints = tailer.detached.hints();
        for file in &mut tailer.files {
            if let Some(position) = hints.get(&file.stamp.inode).and_then(|&key| tailer.detached.take(key)) {
                file.adopt(position);
            }
        }
        Ok(tailer)
    }

    pub(super) fn caught_up(&self) -> bool {
        self.caught_up
    }

    /// Why each file that could not be decoded was refused.
    pub(super) fn refusals(&self) -> impl Iterator<Item = String> {
        self.files.iter().filter_map(|file| file.refusal.clone())
    }

    /// Gives the paths that match no file.
    pub(super) fn scan(&mut self, now: Instant) -> Vec<String> {
        let known: HashMap<_, _> =
            self.files.iter().enumerate().map(|(index, file)| (file.stamp.inode, index)).collect();
        let mut listed = vec![false; self.files.len()];
        let mut new = Vec::new();
        let (files, unmatched) = self.patterns.list(self.since);
        for file in files {
            match known.get(&file.stamp.inode) {
                Some(&index) => {
                    listed[index] = true;
                    self.files[index].found(file, now);
                }
                None => new.push((file, None)),
            }
        }
        for index in (0..listed.len()).rev().filter(|&index| !listed[index]) {
            if !self.files[index].locate(now) {
                self.remove(index, DetachReason::Vanished, now);
            } else if self.files[index].is_drained(now) {
                self.remove(index, DetachReason::Drained, now);
            }
        }
        self.follow(new, now);
        unmatched
    }

    /// Gives each file a turn, and says whether there is more to do at once.
    pub(super) fn round(&mut self, now: Instant) -> Result<bool, SourceError> {
        if !std::mem::replace(&mut self.announced, true) {
            self.link.send(SourceReport::Inputs(self.files.iter().map(|file| file.input.clone()).collect()))?;
        }
        self.streams = self.files.iter().filter(|file| file.is_streaming()).count();
        let mut busy = false;
        // Files with positions go first, so that one is detached before a copy of its file is examined.
        for has_position in [true, false] {
            for index in 0..self.files.len() {
                let file = &self.files[index];
                if file.position.is_some() == has_position && file.is_due(now) && !file.has_backlog() {
                    busy |= self.take_turn(index, now)?;
                }
            }
        }
        busy |= self.read_oldest_backlog(now)?;
        if self.detached.search_is_due() {
            let found = self.detached.search(self.files.iter().map(|file| file.stamp.inode).collect(), now);
            let found = found.into_iter().map(|(key, file)| (file, self.detached.take(key))).collect();
            self.follow(found, now);
        }
        self.end_round(now)?;
        Ok(busy || !self.announced)
    }

    /// Reads backlogs in the order of event time, so that history drops the oldest first. Says whether there is more.
    fn read_oldest_backlog(&mut self, now: Instant) -> Result<bool, SourceError> {
        let has_backlog = |&index: &usize| self.files[index].is_due(now) && self.files[index].has_backlog();
        let mut waiting = Vec::from_iter((0..self.files.len()).filter(has_backlog));
        if waiting.len() > 1 && waiting.iter().map(|&index| self.files[index].lag()).sum::<u64>() > BATCH_BYTES as u64 {
            for &index in &waiting {
                self.link.check()?;
                let file = &mut self.files[index];
                if file.backlog_time.is_none() {
                    file.backlog_time = file.peek(self.decoder).or(Some(Time::MIN));
                }
            }
            waiting.sort_by_key(|&index| self.files[index].backlog_time);
        }
        let mut is_busy = false;
        for index in waiting {
            if is_busy {
                self.report(index, InputState::Reading, self.files[index].lag())?;
            } else {
                is_busy = self.take_turn(index, now)?;
            }
        }
        Ok(is_busy)
    }

    fn end_round(&mut self, now: Instant) -> Result<(), SourceError> {
        let backlog_read = self.files.iter().all(|file| file.backlog_read);
        for gap in self.missed.drain(..).chain(self.detached.give_up(now, backlog_read && self.link.once)) {
            self.link.send(SourceReport::Gap(gap))?;
        }
        if !self.detached.changes.is_empty() {
            self.link
                .deliver(Delivery { positions: std::mem::take(&mut self.detached.changes), ..Delivery::default() })?;
        }
        if backlog_read && !std::mem::replace(&mut self.caught_up, true) {
            // One odd file among others stops nothing. When nothing at all could be read, the settings are wrong.
            let has_read =
                self.files.iter().any(|file| file.position.is_some()) || self.detached.iter().next().is_some();
            if let Some(refusal) = self.first_refusal.take().filter(|_| !has_read) {
                return Err(SourceError::Failed(refusal));
            }
            self.link.send(SourceReport::CaughtUp)?;
        }
        Ok(())
    }

    /// Takes a file's position from it.
    fn take_position(&mut self, index: usize, now: Instant) -> Option<(PositionKey, FilePosition)> {
        let key = self.new_key();
        self.files[index].take_position(key, now)
    }

    /// Adds a detached position, and schedules the files that have none to be compared with it.
    fn detach(&mut self, key: PositionKey, position: FilePosition, detach_reason: DetachReason, now: Instant) {
        self.detached.add(key, position, detach_reason);
        self.files.iter_mut().filter(|file| file.position.is_none()).for_each(|file| file.due = Some(now));
    }

    fn remove(&mut self, index: usize, detach_reason: DetachReason, now: Instant) {
        let file = self.files.remove(index);
        self.announced = false;
        if let Some(mut position) = file.position {
            position.unread |= file.stamp.size > position.stamp.size;
            self.detach(file.key, position, detach_reason, now);
        } else if file.stamp.size > 0 && file.reason == FollowReason::Configured && !file.backlog_read {
            self.missed.push(format!("{} went away before it could be read", file.path.display()));
        }
    }

    fn follow(&mut self, new: Vec<(ListedFile, Option<(PositionKey, FilePosition)>)>, now: Instant) {
        let mut taken = HashSet::new();
        for (file, position) in new {
            if taken.is_empty() {
                taken.extend(self.files.iter().map(|file| file.input.clone()));
            }
            let key = self.new_key();
            let path = file.path.display();
            let input = if taken.insert(path.to_string()) { path.to_string() } else { format!("{path}#{key}") };
            let mut follower = Follower::new(input, key, file, now);
            match position {
                Some(position) => follower.adopt(position),
                None => self.detached.make_room(),
            }
            self.files.push(follower);
            self.announced = false;
        }
        self.limit_handles();
    }

    /// Keeps open the files that could not be opened again, and then those that changed last.
    fn limit_handles(&mut self) {
        let mut files: Vec<_> = self.files.iter_mut().collect();
        files.sort_by_key(|file| {
            Reverse((file.reason == FollowReason::Unlisted && file.content.is_some(), file.changed_at))
        });
        for (rank, file) in files.into_iter().enumerate() {
            file.keep_open = rank < MAX_OPEN;
            if !file.keep_open && !file.is_streaming() {
                file.content = None;
            }
        }
    }

    fn new_key(&mut self) -> PositionKey {
        self.next_key += 1;
        self.next_key - 1
    }

    /// Says whether the file has more to read at once.
    fn take_turn(&mut self, index: usize, now: Instant) -> Result<bool, SourceError> {
        let started = Instant::now();
        let was_streaming = self.files[index].is_streaming();
        let outcome = self.read(index, now);
        let file = &mut self.files[index];
        // Archives and documents are read from their start each time, which must not crowd out the other files.
        let is_costly = outcome.is_err() || file.content.as_ref().is_some_and(Content::is_encoded);
        let more = matches!(outcome, Ok(ReadOutcome::More));
        file.due = Some(now + if is_costly && !more { GRACE.min(started.elapsed() * 4) } else { Duration::ZERO });
        let lag = file.lag();
        if !(more && file.is_streaming()) {
            file.content.iter_mut().for_each(Content::release_memory);
            file.content.take_if(|_| !file.keep_open);
        }
        self.streams = (self.streams + usize::from(file.is_streaming())).saturating_sub(was_streaming.into());
        match outcome {
            Ok(ReadOutcome::More | ReadOutcome::Held) => self.report(index, InputState::Reading, lag)?,
            Ok(ReadOutcome::End(pending)) => self.reach_end(index, pending, now)?,
            Ok(ReadOutcome::Lost) => {
                tracing::info!(source = &*self.link.name, "{} was truncated or rewritten", self.files[index].name());
                self.link.send(SourceReport::Truncation)?;
                if let Some((key, position)) = self.take_position(index, now) {
                    self.detach(key, position, DetachReason::Truncated, now);
                }
            }
            Err(error) => self.handle_error(error, index, lag, now)?,
        }
        Ok(more)
    }

    fn read(&mut self, index: usize, now: Instant) -> Result<ReadOutcome, ReadError> {
        let file = &mut self.files[index];
        if file.is_finished() {
            file.checked = true;
            return Ok(ReadOutcome::End(0));
        }
        let content = file.open(now)?;
        if content.is_encoded() && !content.is_streaming() && self.streams >= MAX_STREAMS {
            return Ok(ReadOutcome::Held);
        }
        if file.position.is_none()
            && let Some(turn) = self.identify(index, now)?
        {
            return Ok(turn);
        }
        self.keep_up_with_twins(index);
        self.files[index].read(self.decoder, self.link, now)
    }

    fn reach_end(&mut self, index: usize, pending: u64, now: Instant) -> Result<(), SourceError> {
        let file = &mut self.files[index];
        file.backlog_read = true;
        // A file that changed lately is read again even with the same stamp, as two writes can share a clock tick.
        if file.quiet_for(now) >= GRACE || file.is_finished() {
            file.due = None;
        }
        self.report(index, InputState::AtEnd, pending)
    }

    fn handle_error(&mut self, error: ReadError, index: usize, lag: u64, now: Instant) -> Result<(), SourceError> {
        let file = &self.files[index];
        let is_wanted = file.reason == FollowReason::Configured || file.position.is_some();
        match error {
            ReadError::Stopped(stopped) => Err(stopped.into()),
            // It has moved since the scan.
            ReadError::Io(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            ReadError::CutOff(_) if !self.link.once && file.quiet_for(now) < GRACE => {
                self.report(index, InputState::Reading, lag)
            }
            _ if !is_wanted => self.reach_end(index, 0, now),
            ReadError::Io(error) => match format!("cannot read {}: {error}", file.name()) {
                reason if self.link.once => Err(SourceError::Failed(reason)),
                reason => self.report(index, InputState::Unreachable(reason), lag),
            },
            ReadError::Content(message) | ReadError::CutOff(message) if self.link.once => {
                Err(SourceError::Failed(message))
            }
            ReadError::Content(message) | ReadError::CutOff(message) => {
                self.refuse(index, message)?;
                self.reach_end(index, lag, now)
            }
        }
    }

    /// Reports a whole file as one reject. It is tried again when it changes, or after a restart.
    fn refuse(&mut self, index: usize, message: String) -> Result<(), SourceError> {
        let file = &mut self.files[index];
        if file.refusal.replace(message.clone()).is_some() {
            return Ok(());
        }
        tracing::error!(source = &*self.link.name, "{message}");
        self.first_refusal.get_or_insert_with(|| message.clone());
        let reject = Reject { position: file.name(), reason: Reason::Malformed, message, record: Vec::new() };
        let decoded = Decoded { rejects: vec![reject], ..Decoded::default() };
        file.reported = None;
        Ok(self.link.deliver(Delivery { input: file.input.clone(), decoded, ..Delivery::default() })?)
    }

    fn report(&mut self, index: usize, state: InputState, lag: u64) -> Result<(), SourceError> {
        let file = &mut self.files[index];
        let progress = Some((state.clone(), lag));
        if file.reported != progress {
            file.reported = progress;
            self.link.progress(&file.input, state, lag)?;
        }
        Ok(())
    }

    /// Gives the file the position that fits it, if any. When it may not be read, says how its turn ends instead.
    fn identify(&mut self, index: usize, now: Instant) -> io::Result<Option<ReadOutcome>> {
        let Some(mut content) = self.files[index].content.take() else { return Ok(Some(ReadOutcome::Held)) };
        let compared = content.read(0..MATCH_HEAD_BYTES).map(|(head, _)| head.to_vec());
        let compared = compared.and_then(|head| Ok((self.best_match(&head, &mut content)?, head)));
        self.files[index].content = Some(content);
        let (best, head) = compared?;
        let Some((content_match, owner)) = best else {
            self.note_origin(index, &head, None);
            return Ok(None);
        };

        let file = &self.files[index];
        let position = match (content_match, owner) {
            (ContentMatch::Same, Owner::Nobody(key, _)) => self.detached.take(key),
            _ if file.reason != FollowReason::Configured => return Ok(Some(ReadOutcome::End(0))),
            // The original is about to be removed: it was compressed, or replaced by a longer version of itself.
            (ContentMatch::Same, Owner::File(other)) if self.files[other].reason != FollowReason::Configured => {
                if !matches!(self.files[other].reported, Some((InputState::AtEnd, _))) {
                    return Ok(Some(ReadOutcome::Held));
                }
                self.take_position(other, now)
            }
            (_, Owner::File(other)) if !self.files[other].checked => return Ok(Some(ReadOutcome::Held)),
            (_, Owner::Nobody(key, Some(DetachReason::Truncated))) if self.is_short_copy(index, key) => {
                return Ok(Some(ReadOutcome::End(0)));
            }
            // An unfinished copy or rewrite looks like a second file that begins alike, so wait until it settles.
            _ => {
                let longest = if content_match == ContentMatch::Begins { GRACE } else { MAX_COPY_TIME };
                if file.quiet_for(now) < GRACE && now < file.seen_at + longest {
                    return Ok(Some(ReadOutcome::Held));
                }
                self.note_origin(index, &head, if let Owner::File(other) = owner { Some(other) } else { None });
                return Ok(None);
            }
        };
        position.into_iter().for_each(|position| self.files[index].adopt(position));
        Ok(None)
    }

    /// Whether it is the copy of a file that was read further, between the copying and the truncation.
    fn is_short_copy(&self, index: usize, key: PositionKey) -> bool {
        self.detached.iter().any(|(other, position)| other == key && !position.has_name_of(&self.files[index].path))
    }

    /// Notes the files whose events a new one may repeat: those that begin as it does, and one that it has replaced.
    fn note_origin(&mut self, index: usize, head: &[u8], twin: Option<usize>) {
        let path = std::path::absolute(&self.files[index].path).unwrap_or_default();
        let mut newest = None;
        let mut rewritten = Vec::new();
        for (owner, position) in self.positions().filter(|_| !head.is_empty()) {
            let begins_alike = position.fingerprint.begins(head);
            let is_replaced = !position.rotated && path.as_os_str() == position.path.as_str();
            if begins_alike || is_replaced {
                newest = newest.max(Some(position.newest()));
            }
            if let Owner::Nobody(key, _) = owner {
                rewritten.extend((begins_alike && is_replaced).then_some(key));
            }
        }
        rewritten.into_iter().for_each(|key| self.detached.supersede(key));
        self.files[index].origin = newest.map(|newest| Origin { newest, is_twin: twin.is_some() });
        if let Some(twin) = twin {
            self.files[twin].origin.get_or_insert(Origin { newest: Time::MIN, is_twin: true }).is_twin = true;
        }
    }

    /// A file and its copy may both go on to get the same lines, in either order.
    fn keep_up_with_twins(&mut self, index: usize) {
        let file = &self.files[index];
        let Some(own) = file.position.as_ref().filter(|_| file.origin.is_some_and(|origin| origin.is_twin)) else {
            return;
        };
        let others = self.positions().filter(|(owner, _)| *owner != Owner::File(index)).map(|(_, position)| position);
        let twins = others.filter(|other| other.fingerprint.first == own.fingerprint.first);
        let newest = twins.map(FilePosition::newest).max().unwrap_or(Time::MIN);
        self.files[index].origin.iter_mut().for_each(|origin| origin.newest = origin.newest.max(newest));
    }

    /// Every position, with or without a file.
    fn positions(&self) -> impl Iterator<Item = (Owner, &FilePosition)> {
        let held = self
            .files
            .iter()
            .enumerate()
            .filter_map(|(index, file)| Some((Owner::File(index), file.position.as_ref()?)));
        held.chain(self.detached.iter().map(|(key, position)| (Owner::Nobody(key, position.detach_reason), position)))
    }

    fn best_match(&self, head: &[u8], content: &mut Content) -> io::Result<Option<(ContentMatch, Owner)>> {
        let is_candidate =
            |(_, position): &(Owner, &FilePosition)| !head.is_empty() && position.fingerprint.may_begin(head);
        let mut best = None;
        for (owner, position) in self.positions().filter(is_candidate) {
            best = best.max(Some((position.fingerprint.compare(content)?, position.fingerprint.tail.end, owner)));
        }
        Ok(best
            .map(|(content_match, _, owner)| (content_match, owner))
            .filter(|&(content_match, _)| content_match != ContentMatch::Other))
    }
}
