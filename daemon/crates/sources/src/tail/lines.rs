//! One batch from a file of lines.

use std::io;

use weir_decode::{Cursor, Decoded, Decoder, LineLayout};

use super::content::{Content, ReadEnd};
use super::position::{Fingerprint, HASHED_BYTES, RangeHash};
use crate::BATCH_BYTES;

/// Reads lines from a position, and moves it.
pub(super) struct Lines<'a> {
    pub(super) decoder: &'a Decoder,
    pub(super) name: &'a str,
    pub(super) layout: &'a LineLayout,
    pub(super) cursor: &'a mut Cursor,
    pub(super) fingerprint: &'a mut Fingerprint,
}

pub(super) struct LineBatch {
    pub(super) decoded: Decoded,
    pub(super) read_end: ReadEnd,
    /// The bytes that were read but make no whole record yet.
    pub(super) pending: u64,
}

impl Lines<'_> {
    /// The next records, or `None` when the bytes before the position are no longer those that were read.
    ///
    /// Those bytes come in the same read as the records, so that a truncation cannot slip in between. With `sealed`, a
    /// last line with no newline is whole.
    pub(super) fn read(&mut self, content: &mut Content, sealed: bool) -> io::Result<Option<LineBatch>> {
        let offset = self.cursor.offset;
        let tail = self.fingerprint.tail;
        let head_end = self.layout.first().offset + HASHED_BYTES;
        let start = if offset < head_end { 0 } else { tail.start };
        let mut length = BATCH_BYTES as u64;
        loop {
            let (bytes, read_end) = content.read(start..offset + length)?;
            let Some((before, after)) = bytes.split_at_checked((offset - start) as usize) else { return Ok(None) };
            if tail.end > 0 && !tail.fits(&before[(tail.start - start) as usize..]) {
                return Ok(None);
            }
            let sealed = read_end == ReadEnd::Sealed || (sealed && read_end == ReadEnd::End);
            // Zeros at the end of a file are room that its writer has yet to fill.
            let unwritten =
                if read_end == ReadEnd::More { 0 } else { after.iter().rev().take_while(|&&byte| byte == 0).count() };
            let written = &after[..after.len() - unwritten];
            let decoded = self.decoder.decode_lines(self.layout, self.name, self.cursor, written, sealed);
            let read = &bytes[..(self.cursor.offset - start) as usize];
            if self.cursor.offset > offset {
                self.fingerprint.tail = RangeHash::end_of(start, read);
                if offset < head_end {
                    self.hash_head(&read[..read.len().min(head_end as usize)]);
                }
            } else if read_end == ReadEnd::More {
                length *= 4;
                continue;
            }
            let pending = offset + written.len() as u64 - self.cursor.offset;
            return Ok(Some(LineBatch { decoded, read_end, pending }));
        }
    }

    fn hash_head(&mut self, head: &[u8]) {
        let records = &head[self.layout.first().offset as usize..];
        let first = records.trim_ascii_start();
        let after_first = memchr::memchr(b'\n', first).map_or(0, |newline| first.len() - newline);
        self.fingerprint.first = RangeHash::new(0, &head[..head.len() - after_first]);
        self.fingerprint.head = RangeHash::new(0, head);
    }
}
