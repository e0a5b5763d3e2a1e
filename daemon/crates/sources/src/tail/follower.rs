//! One file that is being followed, and read from its mark.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use weir_decode::{DecodeError, Decoded, Decoder, DocumentFormat, HEAD_BYTES, Layout};

use super::GRACE;
use super::content::{Content, Edge};
use super::document::{self, Taken};
use super::lines::Lines;
use super::listing::{Claim, Listed};
use super::loose::Key;
use super::mark::{Fingerprint, Likeness, Mark, Place};
use crate::files::Stamp;
use crate::link::store;
use crate::{Delivery, InputState, Link, Stopped};

/// How long a file that was renamed out of sight is still followed, for a writer that reopens late.
const LINGER: Duration = Duration::from_secs(60);

/// How long a document must stay unchanged before it is decoded.
const DOCUMENT_PAUSE: Duration = Duration::from_millis(500);

/// How a file's turn went.
#[derive(Debug, PartialEq)]
pub(super) enum Turn {
    /// There is more to read.
    More,
    /// So many bytes are left that make no whole record.
    End(u64),
    /// It may not be read just yet.
    Held,
    /// It no longer fits its mark.
    Lost,
}

/// Why a turn failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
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

impl From<DecodeError> for Fault {
    fn from(error: DecodeError) -> Self {
        if error.is_incomplete() { Self::CutOff(error.to_string()) } else { Self::Content(error.to_string()) }
    }
}

pub(super) struct Follower {
    /// Its name as an input, which a rotation does not change.
    pub(super) input: String,
    pub(super) path: PathBuf,
    pub(super) stamp: Stamp,
    pub(super) claim: Claim,
    pub(super) content: Option<Content>,
    /// Its key is set aside from the start; the mark itself comes with the first record.
    pub(super) key: Key,
    pub(super) mark: Option<Mark>,
    pub(super) seen_at: Instant,
    pub(super) changed_at: Instant,
    /// Whether the mark has been held against the file since it last changed.
    pub(super) checked: bool,
    /// When to look at it next; never, if nothing can happen until it changes.
    pub(super) due: Option<Instant>,
    /// Whether what it held when it was first seen has been dealt with.
    pub(super) through: bool,
    /// Whether it is among the files that stay open between turns.
    pub(super) keep_open: bool,
    /// Whether it has been reported as undecodable since its last delivery.
    pub(super) refused: bool,
    /// What the daemon was last told, unless a delivery has followed.
    pub(super) reported: Option<(InputState, u64)>,
}

impl Follower {
    pub(super) fn new(input: String, key: Key, Listed { path, stamp, claim }: Listed, now: Instant) -> Self {
        let changed_at = now.checked_sub(stamp.age().min(GRACE)).unwrap_or(now);
        Self {
            input,
            path,
            stamp,
            claim,
            content: None,
            key,
            mark: None,
            seen_at: now,
            changed_at,
            checked: false,
            due: Some(now),
            through: false,
            keep_open: false,
            refused: false,
            reported: None,
        }
    }

    /// Takes over a mark, which its next turn checks.
    pub(super) fn adopt(&mut self, (key, mut mark): (Key, Mark)) {
        let same_file = mark.stamp.inode == self.stamp.inode;
        mark.rotated = (mark.rotated && same_file) || !mark.has_name_of(&self.path);
        self.key = key;
        self.mark = Some(mark);
        self.checked = false;
    }

    /// Gives up its mark and starts afresh under a new `key`.
    pub(super) fn give_up_mark(&mut self, key: Key, now: Instant) -> Option<(Key, Mark)> {
        self.seen_at = now;
        self.due = Some(now);
        self.checked = false;
        self.through = false;
        self.content.iter_mut().for_each(Content::rest);
        Some((std::mem::replace(&mut self.key, key), self.mark.take()?))
    }

    /// Notes where the latest scan found it.
    pub(super) fn found(&mut self, Listed { path, stamp, claim }: Listed, now: Instant) {
        if let Some(mark) = &mut self.mark {
            mark.rotated |= path.file_name() != self.path.file_name();
        }
        if claim != self.claim {
            self.changed_at = now;
            self.due = Some(now);
        }
        self.path = path;
        self.claim = claim;
        self.restamp(stamp, now);
    }

    /// Looks for a file that no pattern matches any more, and says whether it can still be read.
    pub(super) fn trace(&mut self, now: Instant) -> bool {
        let stamp = match &self.content {
            Some(content) => content.file().metadata().ok().map(|metadata| Stamp::of(&metadata)),
            None => Stamp::at(&self.path).filter(|stamp| stamp.inode == self.stamp.inode),
        };
        stamp
            .inspect(|&stamp| self.found(Listed { path: self.path.clone(), stamp, claim: Claim::Departed }, now))
            .is_some()
    }

    /// Whether it has departed, has been read, and will not be written again.
    pub(super) fn is_spent(&self, now: Instant) -> bool {
        let is_deleted = |content: &Content| content.file().metadata().is_ok_and(|metadata| metadata.nlink() == 0);
        let is_done = self.claim == Claim::Departed && self.due.is_none();
        is_done && (self.quiet_for(now) >= LINGER || self.content.as_ref().is_some_and(is_deleted))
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
        if (!self.checked || self.mark.is_none()) && !content.is_streaming() {
            content.look_again()?;
        }
        Ok(content)
    }

    /// Whether it is an archive or a document that was read to its end and has not been touched since.
    pub(super) fn is_finished(&self) -> bool {
        self.mark.as_ref().is_some_and(|mark| mark.finished && mark.stamp == self.stamp)
    }

    /// How many bytes have not been read.
    pub(super) fn lag(&self) -> u64 {
        match (&self.content, &self.mark) {
            (Some(content), Some(Mark { place: Place::Lines { cursor, .. }, .. })) => {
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

    /// Delivers the next batch of lines, or a whole document. The file must have been opened.
    pub(super) fn read(&mut self, decoder: &Decoder, link: &Link, now: Instant) -> Result<Turn, Fault> {
        let Some(mut content) = self.content.take() else { return Ok(Turn::Held) };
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
    ) -> Result<Turn, Fault> {
        let rotated = self.claim != Claim::Named || self.mark.as_ref().is_some_and(|mark| mark.rotated);
        let sealed = link.once || (rotated && self.quiet_for(now) >= GRACE);
        let mut mark = match &self.mark {
            Some(mark) if self.checked || content.is_streaming() => mark.clone(),
            Some(mark) if mark.fingerprint.compare(content)? == Likeness::Same => mark.clone(),
            Some(_) => return Ok(Turn::Lost),
            None => match self.first_mark(content, decoder, sealed)? {
                Some(mark) => mark,
                None => return Ok(Turn::End(self.stamp.size)),
            },
        };
        self.checked = true;
        mark.stamp = self.stamp;
        mark.finished = false;
        match mark.place {
            Place::Lines { .. } => self.read_lines(mark, content, decoder, link, sealed),
            Place::Document { .. } if !link.once && self.quiet_for(now) < DOCUMENT_PAUSE => Ok(Turn::Held),
            Place::Document { format, taken } => self.read_document(mark, (format, taken), content, decoder, link),
        }
    }

    /// A mark before the first record, once the file has enough to tell its layout.
    fn first_mark(&self, content: &mut Content, decoder: &Decoder, sealed: bool) -> Result<Option<Mark>, Fault> {
        let (head, edge) = content.read(0..HEAD_BYTES as u64)?;
        let whole = edge == Edge::Sealed || (sealed && edge == Edge::End);
        let layout = if head.is_empty() { None } else { decoder.layout(&self.name(), head, whole)? };
        let place = match (layout, edge) {
            (Some(Layout::Lines(layout)), _) => Place::Lines { cursor: layout.first(), layout },
            (Some(Layout::Document(format)), _) => Place::Document { format, taken: Taken::default() },
            (None, Edge::Broken(cause)) => return Err(self.broken(&cause)),
            (None, _) => return Ok(None),
        };
        let path = String::new();
        let stamp = self.stamp;
        let fingerprint = Fingerprint::default();
        Ok(Some(Mark { path, stamp, fingerprint, place, unread: true, finished: false, rotated: false, fate: None }))
    }

    fn read_lines(
        &mut self,
        mut mark: Mark,
        content: &mut Content,
        decoder: &Decoder,
        link: &Link,
        sealed: bool,
    ) -> Result<Turn, Fault> {
        let Mark { place: Place::Lines { layout, cursor }, fingerprint, .. } = &mut mark else { return Ok(Turn::Lost) };
        let before = cursor.offset;
        let batch = Lines { decoder, name: &self.name(), layout, cursor, fingerprint }.read(content, sealed)?;
        let Some(batch) = batch else { return Ok(Turn::Lost) };
        let moved = cursor.offset > before;
        mark.finished = batch.edge == Edge::Sealed && batch.pending == 0;
        mark.unread = batch.pending > 0 || !matches!(batch.edge, Edge::End | Edge::Sealed);
        if moved || (mark.finished && self.mark.is_some()) {
            self.deliver(mark, batch.decoded, link)?;
        }
        match batch.edge {
            Edge::More => Ok(Turn::More),
            Edge::End | Edge::Sealed => Ok(Turn::End(batch.pending)),
            Edge::Broken(cause) => Err(self.broken(&cause)),
        }
    }

    fn read_document(
        &mut self,
        mut mark: Mark,
        (format, delivered): (DocumentFormat, Taken),
        content: &mut Content,
        decoder: &Decoder,
        link: &Link,
    ) -> Result<Turn, Fault> {
        mark.fingerprint = document::fingerprint(content)?;
        mark.unread = true;
        self.through = false;
        let name = self.name();
        let mut taken = Taken::default();
        let sink = |batch: Decoded| {
            let fresh = taken.add(batch, delivered);
            mark.place = Place::Document { format, taken: taken.max(delivered) };
            let is_old = fresh.events.is_empty() && fresh.rejects.is_empty() && fresh.skipped == 0;
            if is_old { link.check() } else { self.deliver(mark.clone(), fresh, link) }.map_err(Fault::from)
        };
        match format {
            DocumentFormat::Parquet if !content.is_encoded() => {
                decoder.read_parquet(&name, content.file().try_clone()?, sink)?
            }
            _ => decoder.read_document(format, &name, content.reader()?, sink)?,
        }
        // A document with no record gets no mark, as all such begin alike.
        if self.mark.is_some() {
            mark.unread = false;
            mark.finished = true;
            self.deliver(mark, Decoded::default(), link)?;
        }
        Ok(Turn::End(0))
    }

    fn deliver(&mut self, mut mark: Mark, decoded: Decoded, link: &Link) -> Result<(), Stopped> {
        mark.path = std::path::absolute(&self.path).unwrap_or_default().to_string_lossy().into_owned();
        let positions = vec![(self.key.to_string(), Some(store(&mark)))];
        self.mark = Some(mark);
        self.reported = None;
        self.refused = false;
        link.deliver(Delivery {
            input: self.input.clone(),
            decoded,
            positions,
            backfill: !self.through,
            on_commit: None,
        })
    }

    fn broken(&self, cause: &str) -> Fault {
        Fault::CutOff(format!("{}: the archive is cut off or damaged: {cause}", self.name()))
    }
}
