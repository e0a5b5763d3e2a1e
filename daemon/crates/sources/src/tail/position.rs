//! How far a file has been read, and the fingerprint that identifies its content.

use std::io;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_decode::{Cursor, DocumentFormat, LineLayout};
use weir_schemas::Time;
use xxhash_rust::xxh3::xxh3_64;

use super::content::Content;
use super::document::RecordCount;
use crate::files::Stamp;

/// How many bytes are hashed after the header, and before the position.
pub(super) const HASHED_BYTES: u64 = 4096;

/// A position in a file. It exists only once a record has been read, since empty files and headers look alike.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FilePosition {
    /// Where the file was, as an absolute path.
    pub(super) path: String,
    /// The file as it was then.
    pub(super) stamp: Stamp,
    pub(super) fingerprint: Fingerprint,
    #[serde(rename = "place")]
    pub(super) progress: Progress,
    /// Whether the file held more than had been read.
    pub(super) unread: bool,
    /// Whether it was an archive or a document, read to its end. It need not be opened until its stamp changes.
    pub(super) finished: bool,
    /// Whether the file had been renamed or copied, so that its writer has moved on.
    pub(super) rotated: bool,
    /// Set when no file matches any more.
    #[serde(rename = "fate")]
    pub(super) detach_reason: Option<DetachReason>,
    /// The time of the newest event that has been read.
    #[serde(default)]
    pub(super) newest: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) origin: Option<Origin>,
}

/// What is known of the files whose events a file may repeat.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Origin {
    /// Their newest event.
    pub(super) newest: Time,
    /// Whether one is still followed, and was the same as this one, so that both may go on to get the same lines.
    pub(super) is_twin: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Progress {
    /// After the last whole record, rejected or not.
    Lines {
        layout: LineLayout,
        cursor: Cursor,
    },
    Document {
        format: DocumentFormat,
        taken: RecordCount,
    },
}

/// Why a position has no file any more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum DetachReason {
    /// The file was removed, and was read to its end through a descriptor that was still open.
    Drained,
    /// The file was removed while it was not open.
    Vanished,
    /// The file now holds other content.
    Truncated,
}

impl FilePosition {
    /// A time that none of its events is after. A position of format 1 does not have its own.
    pub(super) fn newest(&self) -> Time {
        self.newest.unwrap_or_else(crate::now)
    }

    /// Whether a file at `path` has the name that this one had.
    pub(super) fn has_name_of(&self, path: &Path) -> bool {
        Path::new(&self.path).file_name() == path.file_name()
    }
}

/// Hashes of the first record with any header, of the head, and of the bytes just before the position.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub(super) first: RangeHash,
    pub(super) head: RangeHash,
    pub(super) tail: RangeHash,
}

/// How a file compares with a [`Fingerprint`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ContentMatch {
    Other,
    /// It has the same first record, and is too short to say more.
    Begins,
    /// It has the same head, but ends before the position.
    Shorter,
    /// It holds all that was read.
    Same,
}

impl Fingerprint {
    /// A quick test against the first bytes of a file, which never rules out a file that is alike.
    pub(super) fn may_begin(&self, head: &[u8]) -> bool {
        head.get(..self.first.end as usize).is_none_or(|bytes| self.first.fits(bytes))
    }

    /// Whether a file with these first bytes has the same first record.
    pub(super) fn begins(&self, head: &[u8]) -> bool {
        head.get(..self.first.end as usize).is_some_and(|bytes| self.first.fits(bytes))
    }

    pub(super) fn compare(&self, content: &mut Content) -> io::Result<ContentMatch> {
        for (sample, if_too_short) in
            [(self.first, ContentMatch::Other), (self.head, ContentMatch::Begins), (self.tail, ContentMatch::Shorter)]
        {
            let (bytes, _) = content.read(sample.range())?;
            if (bytes.len() as u64) < sample.end - sample.start {
                return Ok(if_too_short);
            }
            if !sample.fits(bytes) {
                return Ok(ContentMatch::Other);
            }
        }
        Ok(ContentMatch::Same)
    }
}

/// The hash of a range of bytes.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct RangeHash {
    pub(super) start: u64,
    pub(super) end: u64,
    hash: u64,
}

impl RangeHash {
    /// Of `bytes`, which stand at `start`.
    pub(super) fn new(start: u64, bytes: &[u8]) -> Self {
        Self { start, end: start + bytes.len() as u64, hash: xxh3_64(bytes) }
    }

    /// Of the last [`HASHED_BYTES`] of `bytes`, which stand at `start`.
    pub(super) fn end_of(start: u64, bytes: &[u8]) -> Self {
        let passed = bytes.len().saturating_sub(HASHED_BYTES as usize);
        Self::new(start + passed as u64, &bytes[passed..])
    }

    pub(super) fn range(&self) -> Range<u64> {
        self.start..self.end
    }

    pub(super) fn fits(&self, bytes: &[u8]) -> bool {
        xxh3_64(bytes) == self.hash
    }
}
