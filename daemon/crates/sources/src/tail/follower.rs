//! One file that is being followed, and read from its position.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use weir_decode::{DecodeError, Decoded, Decoder, DocumentFormat, HEAD_BYTES, Layout, Rereading};
use weir_schemas::Time;

use super::GRACE;
use super::content::{Content, ReadEnd};
use super::detached::PositionKey;
use super::document::{self, RecordCount};
use super::lines::Lines;
use super::listing::{FollowReason, ListedFile};
use super::position::{ContentMatch, FilePosition, Fingerprint, Origin, Progress};
use crate::files::Stamp;
use crate::link::store;
use crate::{Delivery, InputState, Link, Stopped};

/// How long a file that was renamed to an unmatched name is still followed, for a writer that reopens late.
const LINGER: Duration = Duration::from_secs(60);

/// How long a document must stay unchanged before it is decoded.
const DOCUMENT_PAUSE: Duration = Duration::from_millis(500);

/// How much of a file of lines is decoded to tell when it begins.
const PEEK_BYTES: usize = 128 << 10;

/// How a file's turn went.
#[derive(Debug, PartialEq)]
pub(super) enum ReadOutcome {
    /// There is more to read.
    More,
    /// So many bytes are left that make no whole record.
    End(u64),
    /// It may not be read just yet.
    Held,
    /// Its content no longer matches its position.
    Lost,
}

/// Why a turn failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file cannot be decoded as it is. The text names it.
    #[error("{0}")]
    Content(String),
    /// It ends too soon, as it does while it is being written. The text names it.
    #[error("{0}")]
    CutOff(String),
    #[error(transparent)]
    Stopped(#[from] Stopped),
}

impl From<DecodeError> for ReadError {
    fn from(error: DecodeError) -> Self {
        if error.is_incomplete() { Self::CutOff(error.to_string()) } else { Self::Content(error.to_string()) }
    }
}

pub(super) struct Follower {
    /// Its name as an input, which a rotation does not change.
    pub(super) input: String,
    pub(super) path: PathBuf,
    pub(super) stamp: Stamp,
    pub(super) reason: FollowReason,
    pub(super) content: Option<Content>,
    /// The key of its position, reserved from the start. The position exists from the first record on.
    pub(super) key: PositionKey,
    pub(super) position: Option<FilePosition>,
    pub(super) seen_at: Instant,
    pub(super) changed_at: Instant,
    /// Whether the position has been checked against the file since it last changed.
    pub(super) checked: bool,
    /// When to look at it next; never, if nothing can happen until it changes.
    pub(super) due: Option<Instant>,
    /// Whether all that it held when it was first seen has been read or rejected.
    pub(super) backlog_read: bool,
    /// The event time that the reading of that backlog has come to, once that is known.
    pub(super) backlog_time: Option<Time>,
    /// The files whose events it may repeat.
    pub(super) origin: Option<Origin>,
    /// Whether it is among the files that stay open between turns.
    pub(super) keep_open: bool,
    /// Why it could not be decoded, if that has been reported since its last delivery.
    pub(super) refusal: Option<String>,
    /// What the daemon was last told, unless a delivery has followed.
    pub(super) reported: Option<(InputState, u64)>,
}

impl Follower {
    pub(super) fn new(
        input: String,
        key: PositionKey,
        ListedFile { path, stamp, reason }: ListedFile,
        now: Instant,
    ) -> Self {
        let changed_at = now.checked_sub(stamp.age().min(GRACE)).unwrap_or(now);
        Self {
            input,
            path,
            stamp,
            reason,
            content: None,
            key,
            position: None,
            seen_at: now,
            changed_at,
            checked: false,
            due: Some(now),
            backlog_read: false,
            backlog_time: None,
            origin: None,
            keep_open: false,
            refusal: None,
            reported: None,
        }
    }

    /// Takes over a position, which its next turn checks.
    pub(super) fn adopt(&mut self, (key, mut position): (PositionKey, FilePosition)) {
        let same_file = position.stamp.inode == self.stamp.inode;
        position.rotated = (position.rotated && same_file) || !position.has_name_of(&self.path);
        self.key = key;
        self.origin = position.origin;
        self.position = Some(position);
        self.checked = false;
    }

    /// Gives up its position and starts afresh under a new `key`.
    pub(super) fn take_position(&mut self, key: PositionKey, now: Instant) -> Option<(PositionKey, FilePosition)> {
        self.seen_at = now;
        self.due = Some(now);
        self.checked = false;
        self.backlog_read = false;
        self.backlog_time = None;
        self.origin = None;
        self.content.iter_mut().for_each(Content::release_memory);
        Some((std::mem::replace(&mut self.key, key), self.position.take()?))
    }

    /// Notes where the latest scan found it.
    pub(super) fn found(&mut self, ListedFile { path, stamp, reason }: ListedFile, now: Instant) {
        if let Some(position) = &mut self.position {
            position.rotated |= path.file_name() != self.path.file_name();
        }
        if reason != self.reason {
            self.changed_at = now;
            self.due = Some(now);
        }
        self.path = path;
        self.reason = reason;
        self.restamp(stamp, now);
    }

    /// Looks for a file that no pattern matches any more, and says whether it can still be read.
    pub(super) fn locate(&mut self, now: Instant) -> bool {
        let stamp = match &self.content {
            Some(content) => content.file().metadata().ok().map(|metadata| Stamp::of(&metadata)),
            None => Stamp::at(&self.path).filter(|stamp| stamp.inode == self.stamp.inode),
        };
        stamp
            .inspect(|&stamp| {
                self.found(ListedFile { path: self.path.clone(), stamp, reason: FollowReason::Unlisted }, now)
            })
            .is_some()
    }

    /// Whether no path matches it, it has been read, and will not be written again.
    pub(super) fn is_drained(&self, now: Instant) -> bool {
        let is_deleted = |content: &Content| content.file().metadata().is_ok_and(|metadata| metadata.nlink() == 0);
        let is_done = self.reason == FollowReason::Unlisted && self.due.is_none();
        is_done && (self.quiet_for(now) >= LINGER || self.content.as_ref().is_some_and(is_deleted))
    }

    pub(super) fn is_due(&self, now: Instant) -> bool {
        self.due.is_some_and(|due| due <= now)
    }

    /// Whether its next turn reads what it held when it was first seen, and need not check its position first.
    pub(super) fn has_backlog(&self) -> bool {
        !self.backlog_read && (self.checked || self.position.is_none())
    }

    pub(super) fn is_streaming(&self) -> bool {
        self.content.as_ref().is_some_and(Content::is_streaming)
    }

    pub(super) fn quiet_for(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.changed_at)
    }

    /// Opens it, unless another file has taken its name since the scan.
    pub(super) fn open(&mut self, now: Instant) -> io::Result<&mut Content> {
        let content = match self.content.take() {
            Some(content) => content,
            None => Content::new(File::open(&self.path)?)?,
        };
        let stamp = Stamp::of(&content.file().metadata()?);
        if stamp.inode != self.stamp.inode {
            return Err(io::ErrorKind::NotFound.into());
        }
        self.restamp(stamp, now);
        let content = self.content.insert(content);
        if (!self.checked || self.position.is_none()) && !content.is_streaming() {
            content.look_again()?;
        }
        Ok(content)
    }

    /// Whether it is an archive or a document that was read to its end and has not been touched since.
    pub(super) fn is_finished(&self) -> bool {
        self.position.as_ref().is_some_and(|position| position.finished && position.stamp == self.stamp)
    }

    /// How many bytes have not been read.
    pub(super) fn lag(&self) -> u64 {
        match (&self.content, &self.position) {
            (Some(content), Some(FilePosition { progress: Progress::Lines { cursor, .. }, .. })) => {
                content.unread(cursor.offset, self.stamp.size)
            }
            _ => self.stamp.size,
        }
    }

    pub(super) fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    fn restamp(&mut self, stamp: Stamp, now: Instant) {
        if stamp != self.stamp {
            self.stamp = stamp;
            self.changed_at = now;
            self.checked = false;
            self.due.get_or_insert(now);
        }
    }

    /// The time of its first events, if any can be read. Nothing is delivered, and it is closed again.
    pub(super) fn peek(&self, decoder: &Decoder) -> Option<Time> {
        let decoder = decoder.detached();
        let name = self.name();
        let mut content = File::open(&self.path).and_then(Content::new).ok()?;
        let (head, read_end) = content.read(0..HEAD_BYTES as u64).ok()?;
        let is_whole = read_end != ReadEnd::More;
        let mut first = None;
        let mut take = |batch: Decoded| {
            first = oldest(&batch);
            if first.is_some() { Err(ReadError::Stopped(Stopped)) } else { Ok(()) }
        };
        let outcome = match decoder.layout(&name, head, is_whole).ok()?? {
            Layout::Lines(layout) => {
                let mut cursor = layout.first();
                let lines = head.get(cursor.offset as usize..)?;
                let few = &lines[..lines.len().min(PEEK_BYTES)];
                take(decoder.decode_lines(&layout, &name, &mut cursor, few, is_whole && few.len() == lines.len()))
            }
            Layout::Document(format) => document::read(format, &name, &content, &decoder, take),
        };
        outcome.err().and(first)
    }

    /// Delivers the next batch of lines, or a whole document. The file must have been opened.
    pub(super) fn read(&mut self, decoder: &Decoder, link: &Link, now: Instant) -> Result<ReadOutcome, ReadError> {
        let Some(mut content) = self.content.take() else { return Ok(ReadOutcome::Held) };
        let turn = self.read_from(&mut content, decoder, link, now);
        self.content = Some(content);
        turn
    }

    fn read_from(
        &mut self,
        content: &mut Content,
        decoder: &Decoder,
        link: &Link,
        now: Instant,
    ) -> Result<ReadOutcome, ReadError> {
        let rotated =
            self.reason != FollowReason::Configured || self.position.as_ref().is_some_and(|position| position.rotated);
        let sealed = link.once || (rotated && self.quiet_for(now) >= GRACE);
        let mut position = match &self.position {
            Some(position) if self.checked || content.is_streaming() => position.clone(),
            Some(position) if position.fingerprint.compare(content)? == ContentMatch::Same => position.clone(),
            Some(_) => return Ok(ReadOutcome::Lost),
            None => match self.first_position(content, decoder, sealed)? {
                Some(position) => position,
                None => return Ok(ReadOutcome::End(self.stamp.size)),
            },
        };
        self.checked = true;
        position.stamp = self.stamp;
        position.finished = false;
        match position.progress {
            Progress::Lines { .. } => self.read_lines(position, content, decoder, link, sealed),
            Progress::Document { .. } if !link.once && self.quiet_for(now) < DOCUMENT_PAUSE => Ok(ReadOutcome::Held),
            Progress::Document { format, taken } => {
                self.read_document(position, (format, taken), content, decoder, link)
            }
        }
    }

    /// A position before the first record, once the file has enough to tell its layout.
    fn first_position(
        &self,
        content: &mut Content,
        decoder: &Decoder,
        sealed: bool,
    ) -> Result<Option<FilePosition>, ReadError> {
        let (head, read_end) = content.read(0..HEAD_BYTES as u64)?;
        let whole = read_end == ReadEnd::Sealed || (sealed && read_end == ReadEnd::End);
        let layout = if head.is_empty() { None } else { decoder.layout(&self.name(), head, whole)? };
        let progress = match (layout, read_end) {
            (Some(Layout::Lines(layout)), _) => Progress::Lines { cursor: layout.first(), layout },
            (Some(Layout::Document(format)), _) => Progress::Document { format, taken: RecordCount::default() },
            (None, ReadEnd::Broken(cause)) => return Err(self.broken(&cause)),
            (None, _) => return Ok(None),
        };
        let path = String::new();
        let stamp = self.stamp;
        let fingerprint = Fingerprint::default();
        Ok(Some(FilePosition {
            path,
            stamp,
            fingerprint,
            progress,
            unread: true,
            finished: false,
            rotated: false,
            detach_reason: None,
            newest: None,
            origin: None,
        }))
    }

    fn read_lines(
        &mut self,
        mut position: FilePosition,
        content: &mut Content,
        decoder: &Decoder,
        link: &Link,
        sealed: bool,
    ) -> Result<ReadOutcome, ReadError> {
        let FilePosition { progress: Progress::Lines { layout, cursor }, fingerprint, .. } = &mut position else {
            return Ok(ReadOutcome::Lost);
        };
        let before = cursor.offset;
        let batch = Lines { decoder, name: &self.name(), layout, cursor, fingerprint }.read(content, sealed)?;
        let Some(batch) = batch else { return Ok(ReadOutcome::Lost) };
        let moved = cursor.offset > before;
        position.finished = batch.read_end == ReadEnd::Sealed && batch.pending == 0;
        position.unread = batch.pending > 0 || !matches!(batch.read_end, ReadEnd::End | ReadEnd::Sealed);
        if moved || (position.finished && self.position.is_some()) {
            self.deliver(position, batch.decoded, link)?;
        }
        match batch.read_end {
            ReadEnd::More => Ok(ReadOutcome::More),
            ReadEnd::End | ReadEnd::Sealed => Ok(ReadOutcome::End(batch.pending)),
            ReadEnd::Broken(cause) => Err(self.broken(&cause)),
        }
    }

    fn read_document(
        &mut self,
        mut position: FilePosition,
        (format, delivered): (DocumentFormat, RecordCount),
        content: &mut Content,
        decoder: &Decoder,
        link: &Link,
    ) -> Result<ReadOutcome, ReadError> {
        position.fingerprint = document::fingerprint(content)?;
        position.unread = true;
        self.backlog_read = false;
        let name = self.name();
        let mut taken = RecordCount::default();
        let sink = |batch: Decoded| {
            let fresh = taken.add(batch, delivered);
            position.progress = Progress::Document { format, taken: taken.max(delivered) };
            let is_old = fresh.events.is_empty() && fresh.rejects.is_empty() && fresh.skipped == 0;
            if is_old { link.check() } else { self.deliver(position.clone(), fresh, link) }.map_err(ReadError::from)
        };
        document::read(format, &name, content, decoder, sink)?;
        // A document with no record gets no position, as all such begin alike.
        if self.position.is_some() {
            position.unread = false;
            position.finished = true;
            self.deliver(position, Decoded::default(), link)?;
        }
        Ok(ReadOutcome::End(0))
    }

    fn deliver(&mut self, mut position: FilePosition, decoded: Decoded, link: &Link) -> Result<(), Stopped> {
        position.path = std::path::absolute(&self.path).unwrap_or_default().to_string_lossy().into_owned();
        let read_before = self.position.as_ref().map(FilePosition::newest);
        let newest = decoded.events.times().iter().copied().max().map(Time);
        position.newest = read_before.max(newest).or(Some(Time::MIN));
        position.origin = self.origin;
        self.backlog_time = oldest(&decoded).or(self.backlog_time);
        let until = self
            .origin
            .map(|origin| origin.newest)
            .filter(|&until| oldest(&decoded).is_some_and(|oldest| oldest <= until));
        let positions = vec![(self.key.to_string(), Some(store(&position)))];
        self.position = Some(position);
        self.reported = None;
        self.refusal = None;
        link.deliver(Delivery {
            input: self.input.clone(),
            decoded,
            positions,
            backfill: !self.backlog_read,
            rereading: until.map(|until| Rereading { key: self.key.to_string(), until }),
            on_commit: None,
        })
    }

    fn broken(&self, cause: &str) -> ReadError {
        ReadError::CutOff(format!("{}: the archive is cut off or damaged: {cause}", self.name()))
    }
}

fn oldest(batch: &Decoded) -> Option<Time> {
    batch.events.times().iter().copied().min().map(Time)
}
