//! Formats with a record a line, which can be read from the middle and while they grow.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::container::{LINE_FIELD, Runtime};
use super::csv::{self, Extent, Header, Rows};
use crate::limits::check_size;
use crate::record::{DefaultNames, Plan, Position, RecordDecoder, as_text, logfmt};
use crate::time::DateOrder;
use crate::{Decoded, Decoder, MAX_RECORD_BYTES};

/// What the head of a file of lines says about the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LineLayout {
    /// Only CSV has one.
    pub(super) header: Option<Header>,
    #[serde(default)]
    pub(super) syntax: Syntax,
    pub(super) newline: u8,
    pub(super) date_order: Option<DateOrder>,
    pub(super) first: Cursor,
}

/// How a line holds its record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Syntax {
    /// It is a JSON object, or a row under a header.
    #[default]
    Bare,
    Logfmt,
    Container(Runtime),
}

/// A place between two records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// The bytes before it.
    pub offset: u64,
    /// The lines before it.
    pub line: u64,
    /// Whether the rest of an oversized line, already rejected, comes first.
    skipping: bool,
}

impl Cursor {
    pub(super) fn new(offset: u64, line: u64) -> Self {
        Self { offset, line, skipping: false }
    }
}

impl LineLayout {
    /// Where the records begin, below any titles and header.
    pub fn first(&self) -> Cursor {
        self.first
    }

    /// Moves `cursor` as [`Decoder::decode_lines`] would, but decodes nothing. Returns how many bytes it passed.
    pub fn advance(&self, cursor: &mut Cursor, bytes: &[u8], sealed: bool) -> usize {
        let is_simple = !sealed && !cursor.skipping && bytes.len() <= MAX_RECORD_BYTES;
        let from = cursor.offset;
        let frames = Frames::new(self, cursor, bytes, sealed);
        if is_simple && !frames.has_quotes && !matches!(self.syntax, Syntax::Container(_)) {
            cursor.offset += memchr::memrchr(self.newline, bytes).map_or(0, |last| last as u64 + 1);
            cursor.line += memchr::memchr_iter(self.newline, bytes).count() as u64;
        } else {
            frames.for_each(drop);
        }
        (cursor.offset - from) as usize
    }
}

impl Decoder {
    /// Decodes the whole records in `bytes`, which begin at `cursor`, and moves the cursor past them.
    ///
    /// A last line with no line break counts only if `sealed` says that nothing will follow. Given more than
    /// [`MAX_RECORD_BYTES`], the cursor always moves.
    pub fn decode_lines(
        &self,
        layout: &LineLayout,
        name: &str,
        cursor: &mut Cursor,
        bytes: &[u8],
        sealed: bool,
    ) -> Decoded {
        self.read_lines(layout, name, cursor, bytes, sealed).output.finish()
    }

    pub(super) fn read_lines(
        &self,
        layout: &LineLayout,
        name: &str,
        cursor: &mut Cursor,
        bytes: &[u8],
        sealed: bool,
    ) -> RecordDecoder {
        let mut records = RecordDecoder::new(self, DefaultNames::Usual, layout.date_order);
        records.skips_other_lines = layout.syntax != Syntax::Bare;
        if let Syntax::Container(_) = layout.syntax {
            records.read_inside(LINE_FIELD);
        }
        let rows = layout.header.as_ref().map(|Header { delimiter, columns }| {
            Rows::new(*delimiter, Plan::new(columns.clone(), self.mapping(), DefaultNames::Usual))
        });
        // One check of the whole buffer is much faster than one a line, which remains for when it fails.
        let whole_lines = memchr::memrchr(layout.newline, bytes).unwrap_or(0);
        let text = simdutf8::basic::from_utf8(&bytes[..whole_lines]).unwrap_or("");
        for Frame { place, line, terminated } in Frames::new(layout, cursor, bytes, sealed) {
            let position = || format!("{name}:{line}");
            let raw = &bytes[place.clone()];
            let record = text.get(place).map_or_else(|| as_text(raw), |text| check_size(raw).map(|()| text));
            let pushed = record.and_then(|record| match &rows {
                _ if record.trim_ascii_start().is_empty() => Ok(()),
                Some(rows) => rows.push(record.strip_suffix('\r').unwrap_or(record), terminated, &mut records),
                None => {
                    // Joined files leave their byte-order marks in the middle.
                    layout.syntax.push(record.strip_prefix('\u{feff}').unwrap_or(record), &mut records, &position);
                    Ok(())
                }
            });
            if let Err(fault) = pushed {
                records.output.reject(fault, raw, &position);
            }
        }
        records
    }
}

impl Syntax {
    #[inline]
    fn push(self, line: &str, records: &mut RecordDecoder, position: Position<'_>) {
        match self {
            Self::Bare => records.push_json(line.trim_ascii(), position),
            Self::Logfmt => match logfmt::to_json(line) {
                Some(record) => records.push_json(&record, position),
                None if line.starts_with("{\"") => records.push_json(line.trim_ascii(), position),
                None => records.output.skipped += 1,
            },
            Self::Container(runtime) => {
                runtime.join(line).iter().for_each(|envelope| records.push_json(envelope.trim_ascii(), position));
            }
        }
    }
}

struct Frame {
    place: Range<usize>,
    line: u64,
    terminated: bool,
}

/// The records in a buffer. The cursor follows along.
struct Frames<'a> {
    layout: &'a LineLayout,
    cursor: &'a mut Cursor,
    bytes: &'a [u8],
    at: usize,
    sealed: bool,
    /// Whether it is CSV with a quote anywhere, so that a record may span lines.
    has_quotes: bool,
}

impl Iterator for Frames<'_> {
    type Item = Frame;

    #[inline(always)]
    fn next(&mut self) -> Option<Frame> {
        if self.cursor.skipping || self.bytes.get(self.at) == Some(&0) {
            self.skip_junk();
        }
        let start = self.at;
        let line = self.cursor.line + 1;
        let newline = self.layout.newline;
        let rest = &self.bytes[start..];
        let mut length = match memchr::memchr(newline, rest) {
            Some(length) => length,
            None if rest.len() > MAX_RECORD_BYTES => {
                self.cursor.skipping = true;
                rest.len()
            }
            None if self.sealed && !rest.is_empty() => rest.len(),
            None => return None,
        };
        if let Some(header) = &self.layout.header
            && self.has_quotes
            && csv::leaves_quote_open(&rest[..length])
        {
            match csv::extent(rest, header.delimiter, newline, header.columns.len(), self.sealed) {
                Extent::Until(end) => length = end,
                Extent::FirstLine => {}
                Extent::Unknown => return None,
            }
            self.cursor.line += memchr::memchr_iter(newline, &rest[..length]).count() as u64;
        }
        if let Syntax::Container(runtime) = self.layout.syntax
            && !self.cursor.skipping
        {
            length = runtime.extent(rest, self.sealed)?;
            self.cursor.line += memchr::memchr_iter(b'\n', &rest[..length]).count() as u64;
        }
        let terminated = length < rest.len();
        self.cursor.line += u64::from(terminated);
        self.pass(length + usize::from(terminated));
        Some(Frame { place: start..start + length, line, terminated })
    }
}

impl<'a> Frames<'a> {
    fn new(layout: &'a LineLayout, cursor: &'a mut Cursor, bytes: &'a [u8], sealed: bool) -> Self {
        let has_quotes = layout.header.is_some() && memchr::memchr(b'"', bytes).is_some();
        Self { layout, cursor, bytes, at: 0, sealed, has_quotes }
    }

    /// Passes the rest of an oversized line, and the run of zeros that a file has after it is truncated under a writer.
    #[cold]
    fn skip_junk(&mut self) {
        if self.cursor.skipping {
            let end = memchr::memchr(self.layout.newline, &self.bytes[self.at..]);
            self.cursor.skipping = end.is_none();
            self.cursor.line += u64::from(end.is_some());
            self.pass(end.map_or(self.bytes.len() - self.at, |end| end + 1));
        }
        self.pass(self.bytes[self.at..].iter().take_while(|&&byte| byte == 0).count());
    }

    #[inline]
    fn pass(&mut self, length: usize) {
        self.at += length;
        self.cursor.offset += length as u64;
    }
}
