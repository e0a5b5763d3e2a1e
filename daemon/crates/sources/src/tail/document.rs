//! Files that are read whole: XES, JSON arrays and Parquet.
//!
//! There is no offset to go on from. After a restart or a change, a document is decoded again from its start, and as
//! many records are dropped as were delivered before.

use std::io;

use serde::{Deserialize, Serialize};
use weir_decode::{Decoded, Decoder, DocumentFormat};

use super::content::{Content, ReadEnd};
use super::follower::ReadError;
use super::position::{Fingerprint, HASHED_BYTES, RangeHash};
use crate::BATCH_BYTES;

/// A count of records.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct RecordCount {
    events: usize,
    rejects: usize,
    skipped: u64,
}

impl RecordCount {
    /// Adds `batch` to the count, and returns what of it lies beyond the records that were `delivered` before.
    pub(super) fn add(&mut self, mut batch: Decoded, delivered: Self) -> Decoded {
        let before = *self;
        self.events += batch.events.len();
        self.rejects += batch.rejects.len();
        self.skipped += batch.skipped;
        if before.events < delivered.events {
            batch.events = batch.events.filter(|event| before.events + event.row() >= delivered.events);
        }
        batch.rejects.drain(..delivered.rejects.saturating_sub(before.rejects).min(batch.rejects.len()));
        batch.skipped = self.skipped.saturating_sub(before.skipped.max(delivered.skipped));
        batch
    }

    pub(super) fn max(self, other: Self) -> Self {
        Self {
            events: self.events.max(other.events),
            rejects: self.rejects.max(other.rejects),
            skipped: self.skipped.max(other.skipped),
        }
    }
}

/// Gives `sink` its records, a batch at a time.
pub(super) fn read(
    format: DocumentFormat,
    name: &str,
    content: &Content,
    decoder: &Decoder,
    sink: impl FnMut(Decoded) -> Result<(), ReadError>,
) -> Result<(), ReadError> {
    match format {
        DocumentFormat::Parquet if !content.is_encoded() => {
            decoder.read_parquet(name, content.file().try_clone()?, sink)
        }
        _ => decoder.read_document(format, name, content.reader()?, sink),
    }
}

/// Leaves out what closes the document, so that it is known again when it is rewritten with more records.
pub(super) fn fingerprint(content: &mut Content) -> io::Result<Fingerprint> {
    let head = content.read(0..HASHED_BYTES)?.0.to_vec();
    let mut start =
        if content.is_encoded() { 0 } else { content.unread(2 * HASHED_BYTES, content.file().metadata()?.len()) };
    let tail = loop {
        let (bytes, read_end) = content.read(start..start + BATCH_BYTES as u64)?;
        if read_end != ReadEnd::More {
            break RangeHash::end_of(start, without_closer(bytes));
        }
        start += BATCH_BYTES as u64 - 2 * HASHED_BYTES;
    };
    let head = RangeHash::new(0, &head[..head.len().min(tail.end as usize)]);
    Ok(Fingerprint { first: head, head, tail })
}

fn without_closer(bytes: &[u8]) -> &[u8] {
    let bytes = bytes.trim_ascii_end();
    bytes.strip_suffix(b"]").or(bytes.strip_suffix(b"</log>")).unwrap_or(bytes).trim_ascii_end()
}
