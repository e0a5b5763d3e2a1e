//! Reading a followed file from its mark.

use std::io;
use std::time::{Duration, Instant};

use super::GRACE;
use super::content::{Content, Edge};
use super::document::{self, Taken};
use super::follower::Follower;
use super::lines::Lines;
use super::listing::Claim;
use super::mark::{Fingerprint, Likeness, Mark, Place};
use crate::link::store;
use crate::{Delivery, Link, Stopped};
use weir_decode::{DecodeError, Decoded, Decoder, DocumentFormat, HEAD_BYTES, Layout};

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

impl Follower {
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
