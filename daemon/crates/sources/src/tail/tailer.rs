//! All the files of a source: which there are, and whose turn it is.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use weir_decode::{Decoded, Decoder, Reason, Reject};
use weir_schemas::Time;

use super::GRACE;
use super::content::Content;
use super::follower::{Fault, Follower, Turn};
use super::listing::{Claim, Listed, Patterns};
use super::loose::{Key, LooseMarks};
use super::mark::{Fate, Likeness, Mark};
use crate::link::{restore, store};
use crate::{Delivery, InputState, Link, Report, SourceError};

/// How many files stay open between turns. The others are found again by what they hold.
pub(super) const MAX_OPEN: usize = 128;
/// The key of the time at which the source first ran.
const SINCE: &str = "since";

/// How many archives are unpacked at a time.
const MAX_STREAMS: usize = 8;

/// How long a file that keeps growing like another is taken for a copy in the making.
const MAX_COPY_TIME: Duration = Duration::from_secs(60);
/// Enough for the header and first record of nearly any file.
const GLIMPSE_BYTES: u64 = 1 << 16;

/// Who has a mark.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    File(usize),
    Nobody(Key, Option<Fate>),
}

/// Call [`Self::scan`] to look for changes and [`Self::round`] to act on them. Neither sleeps.
pub(super) struct Tailer<'a> {
    patterns: &'a Patterns,
    decoder: &'a Decoder,
    link: &'a Link,
    since: Time,
    pub(super) files: Vec<Follower>,
    loose: LooseMarks,
    next_key: Key,
    /// How many archives are being unpacked.
    streams: usize,
    /// Why the first file that could not be decoded could not.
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
    fn unmark(&mut self, index: usize, now: Instant) -> Option<(Key, Mark)> {
        let key = self.new_key();
        self.files[index].give_up_mark(key, now)
    }

    /// Puts a mark among the loose ones, and has the files without a mark look at it.
    fn let_loose(&mut self, key: Key, mark: Mark, fate: Fate, now: Instant) {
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

    /// Says whether the file has more to read at once.
    fn take_turn(&mut self, index: usize, now: Instant) -> Result<bool, SourceError> {
        let started = Instant::now();
        let was_streaming = self.files[index].is_streaming();
        let outcome = self.read(index, now);
        let file = &mut self.files[index];
        // Archives and documents are read from their start each time, which must not crowd out the other files.
        let is_dear = outcome.is_err() || file.content.as_ref().is_some_and(Content::is_encoded);
        let more = matches!(outcome, Ok(Turn::More));
        file.due = Some(now + if is_dear && !more { GRACE.min(started.elapsed() * 4) } else { Duration::ZERO });
        let lag = file.lag();
        if !(more && file.is_streaming()) {
            file.content.iter_mut().for_each(Content::rest);
            file.content.take_if(|_| !file.keep_open);
        }
        self.streams = (self.streams + usize::from(file.is_streaming())).saturating_sub(was_streaming.into());
        match outcome {
            Ok(Turn::More | Turn::Held) => self.report(index, InputState::Reading, lag)?,
            Ok(Turn::End(pending)) => self.reach_end(index, pending, now)?,
            Ok(Turn::Lost) => {
                tracing::info!(source = &*self.link.name, "{} was truncated or rewritten", self.files[index].name());
                self.link.send(Report::Truncation)?;
                if let Some((key, mark)) = self.unmark(index, now) {
                    self.let_loose(key, mark, Fate::Truncated, now);
                }
            }
            Err(fault) => self.deal_with(fault, index, lag, now)?,
        }
        Ok(more)
    }

    fn read(&mut self, index: usize, now: Instant) -> Result<Turn, Fault> {
        let file = &mut self.files[index];
        if file.is_finished() {
            file.checked = true;
            return Ok(Turn::End(0));
        }
        let content = file.open(now)?;
        if content.is_encoded() && !content.is_streaming() && self.streams >= MAX_STREAMS {
            return Ok(Turn::Held);
        }
        if file.mark.is_none()
            && let Some(turn) = self.identify(index, now)?
        {
            return Ok(turn);
        }
        self.files[index].read(self.decoder, self.link, now)
    }

    fn reach_end(&mut self, index: usize, pending: u64, now: Instant) -> Result<(), SourceError> {
        let file = &mut self.files[index];
        file.through = true;
        // Until then it is read again though its stamp is the same, as two writes can fall within one tick of the clock.
        if file.quiet_for(now) >= GRACE || file.is_finished() {
            file.due = None;
        }
        self.report(index, InputState::AtEnd, pending)
    }

    fn deal_with(&mut self, fault: Fault, index: usize, lag: u64, now: Instant) -> Result<(), SourceError> {
        let file = &self.files[index];
        let is_wanted = file.claim == Claim::Named || file.mark.is_some();
        match fault {
            Fault::Stopped(stopped) => Err(stopped.into()),
            // It has moved since the scan.
            Fault::Io(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Fault::CutOff(_) if !self.link.once && file.quiet_for(now) < GRACE => {
                self.report(index, InputState::Reading, lag)
            }
            _ if !is_wanted => self.reach_end(index, 0, now),
            Fault::Io(error) => match format!("cannot read {}: {error}", file.name()) {
                reason if self.link.once => Err(SourceError::Failed(reason)),
                reason => self.report(index, InputState::Unreachable(reason), lag),
            },
            Fault::Content(message) | Fault::CutOff(message) if self.link.once => Err(SourceError::Failed(message)),
            Fault::Content(message) | Fault::CutOff(message) => {
                self.refuse(index, message)?;
                self.reach_end(index, lag, now)
            }
        }
    }

    /// Reports a whole file as one reject. It is tried again when it changes, or after a restart.
    fn refuse(&mut self, index: usize, message: String) -> Result<(), SourceError> {
        let file = &mut self.files[index];
        if std::mem::replace(&mut file.refused, true) {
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

    /// Gives the file the mark that fits it, if any. When it may not be read, says how its turn ends instead.
    fn identify(&mut self, index: usize, now: Instant) -> io::Result<Option<Turn>> {
        let Some(mut content) = self.files[index].content.take() else { return Ok(Some(Turn::Held)) };
        let best = self.best_match(&mut content);
        self.files[index].content = Some(content);
        let Some((likeness, holder)) = best? else { return Ok(None) };

        let file = &self.files[index];
        let mark = match (likeness, holder) {
            (Likeness::Same, Holder::Nobody(key, _)) => self.loose.take(key),
            _ if file.claim != Claim::Named => return Ok(Some(Turn::End(0))),
            // The original is on its way out: it was compressed, or replaced by a longer version of itself.
            (Likeness::Same, Holder::File(other)) if self.files[other].claim != Claim::Named => {
                if !matches!(self.files[other].reported, Some((InputState::AtEnd, _))) {
                    return Ok(Some(Turn::Held));
                }
                self.unmark(other, now)
            }
            (_, Holder::File(other)) if !self.files[other].checked => return Ok(Some(Turn::Held)),
            (_, Holder::Nobody(key, Some(Fate::Truncated))) if self.is_short_copy(index, key) => {
                return Ok(Some(Turn::End(0)));
            }
            // Only time tells a copy or a rewrite in the making from a second file that begins alike.
            _ => {
                let longest = if likeness == Likeness::Begins { GRACE } else { MAX_COPY_TIME };
                let may_be_in_the_making = file.quiet_for(now) < GRACE && now < file.seen_at + longest;
                return Ok(may_be_in_the_making.then_some(Turn::Held));
            }
        };
        mark.into_iter().for_each(|mark| self.files[index].adopt(mark));
        Ok(None)
    }

    /// Whether it is the copy of a file that was read further, between the copying and the truncation.
    fn is_short_copy(&self, index: usize, key: Key) -> bool {
        self.loose.iter().any(|(other, mark)| other == key && !mark.has_name_of(&self.files[index].path))
    }

    fn best_match(&self, content: &mut Content) -> io::Result<Option<(Likeness, Holder)>> {
        let glimpse = content.read(0..GLIMPSE_BYTES)?.0.to_vec();
        let held =
            self.files.iter().enumerate().filter_map(|(index, file)| Some((Holder::File(index), file.mark.as_ref()?)));
        let loose = self.loose.iter().map(|(key, mark)| (Holder::Nobody(key, mark.fate), mark));
        let is_candidate = |(_, mark): &(Holder, &Mark)| !glimpse.is_empty() && mark.fingerprint.may_begin(&glimpse);
        let mut best = None;
        for (holder, mark) in held.chain(loose).filter(is_candidate) {
            best = best.max(Some((mark.fingerprint.compare(content)?, mark.fingerprint.tail.end, holder)));
        }
        Ok(best.map(|(likeness, _, holder)| (likeness, holder)).filter(|&(likeness, _)| likeness != Likeness::Other))
    }
}
