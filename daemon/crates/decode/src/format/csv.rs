//! CSV records: where they end, and their cells.
//!
//! A general CSV reader lets one unclosed quote swallow every later row, and cannot resume in the middle of a file.
//! Here a record runs over several lines only if it is well-formed that way; otherwise its first line stands alone.

use serde::{Deserialize, Serialize};

use crate::error::RecordError;
use crate::limits::{MAX_FIELDS, check_fields};
use crate::mapping::Role;
use crate::record::{Kind, Plan, RecordDecoder, Row};
use crate::scan;

/// How far a record may run on within quotes.
const MAX_MULTILINE_BYTES: usize = 1 << 20;

/// A CSV file's dialect and columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Header {
    pub delimiter: u8,
    pub columns: Vec<String>,
}

/// Where a record ends whose first line leaves a quote open.
pub(super) enum Extent {
    /// At this line break, or at the end of the input.
    Until(usize),
    FirstLine,
    /// More bytes will tell.
    Unknown,
}

#[inline]
pub(super) fn leaves_quote_open(line: &[u8]) -> bool {
    line.iter().fold(false, |open, &byte| open ^ (byte == b'"'))
}

/// The extent of the record of at most `columns` cells at the start of `bytes`.
pub(super) fn extent(bytes: &[u8], delimiter: u8, newline: u8, columns: usize, sealed: bool) -> Extent {
    let is_cut = bytes.len() > MAX_MULTILINE_BYTES;
    let bytes = &bytes[..bytes.len().min(MAX_MULTILINE_BYTES)];
    let undecided = if sealed || is_cut { Extent::FirstLine } else { Extent::Unknown };
    let mut at = 0;
    for _ in 0..columns {
        at = skip_spaces(bytes, at);
        if bytes.get(at) == Some(&b'"') {
            let Some((close, _)) = closing_quote(bytes, at + 1) else { return undecided };
            at = skip_spaces(bytes, close + 1);
            at += usize::from(bytes.get(at) == Some(&b'\r') && newline != b'\r');
        } else {
            at += memchr::memchr2(delimiter, newline, &bytes[at..]).unwrap_or(bytes.len() - at);
        }
        match bytes.get(at) {
            None if sealed && !is_cut => return Extent::Until(at),
            None => return undecided,
            Some(&byte) if byte == newline => return Extent::Until(at),
            Some(&byte) if byte == delimiter => at += 1,
            Some(_) => break,
        }
    }
    Extent::FirstLine
}

/// Fills `row` with the cells of `record`, less the spaces around them.
#[inline]
pub(super) fn split(record: &str, delimiter: u8, row: &mut Row) -> Result<(), RecordError> {
    let bytes = record.as_bytes();
    row.clear();
    let mut at = 0;
    while at <= bytes.len() && row.len() <= MAX_FIELDS {
        let start = skip_spaces(bytes, at);
        if bytes.get(start) == Some(&b'"') {
            at = push_quoted(record, start + 1, row)?;
            if bytes.get(at).is_some_and(|&byte| byte != delimiter) {
                return Err(RecordError::malformed(
                    "text follows a closing quote; a quote within quotes is written twice",
                ));
            }
        } else {
            at = scan::find(bytes, start, delimiter).unwrap_or(bytes.len());
            // Fixed-width exports pad with spaces or zeros.
            let length = bytes[start..at].iter().rposition(|&byte| byte > b' ').map_or(0, |last| last + 1);
            row.push(if length == 0 { Kind::Null } else { Kind::Cell }, start..start + length);
        }
        at += 1;
    }
    check_fields(row.len())
}

/// Reads the rows under one header.
pub(super) struct Rows {
    delimiter: u8,
    plan: Plan,
    /// Some writers leave out empty cells at the end, but a row that stops before this column is damaged.
    needed: usize,
}

impl Rows {
    pub fn new(delimiter: u8, mut plan: Plan) -> Self {
        plan.decimal_comma = delimiter == b';';
        plan.marks_missing_values = true;
        let vital = [Role::Case, Role::Activity, Role::Start, Role::End, Role::Duration, Role::Time, Role::Lifecycle];
        let last = vital.into_iter().filter_map(|role| plan.column(role)).max();
        Self { delimiter, needed: plan.names().len().min(last.map_or(0, |last| last + 1)), plan }
    }

    /// A record that is not `terminated` by a line break may have been cut off.
    #[inline]
    pub fn push(&self, record: &str, terminated: bool, records: &mut RecordDecoder) -> Result<(), RecordError> {
        split(record, self.delimiter, &mut records.row)?;
        let pushed = self.fit(record, terminated, &mut records.row).and_then(|()| records.push_row(&self.plan, record));
        pushed.or_else(|fault| if self.is_filler(record, &records.row) { Ok(()) } else { Err(fault) })
    }

    #[inline]
    fn fit(&self, record: &str, terminated: bool, row: &mut Row) -> Result<(), RecordError> {
        let found = row.len();
        let expected = self.plan.names().len();
        if found == expected {
            return Ok(());
        }
        let is_short = found < if terminated { self.needed } else { expected };
        if is_short || (expected..found).any(|column| row.get(column, record).0 != Kind::Null) {
            return Err(RecordError::malformed(format_args!("the row has {found} cells and the header {expected}")));
        }
        row.resize(expected);
        Ok(())
    }

    /// A row of empty cells, or the header again where files were joined.
    #[cold]
    fn is_filler(&self, record: &str, row: &Row) -> bool {
        let cells = || (0..row.len()).map(|column| row.get(column, record).1.trim_start_matches('\u{feff}'));
        cells().all(str::is_empty)
            || cells().take(self.plan.names().len()).eq(self.plan.names().iter().map(String::as_str))
    }
}

/// Adds the quoted cell that begins at `start`, and returns where the delimiter should be.
fn push_quoted(record: &str, start: usize, row: &mut Row) -> Result<usize, RecordError> {
    let (close, has_quotes) =
        closing_quote(record.as_bytes(), start).ok_or_else(|| RecordError::malformed("a quote is never closed"))?;
    if has_quotes {
        row.push_with(Kind::Cell, |out| {
            for (place, part) in record[start..close].split("\"\"").enumerate() {
                out.extend([if place == 0 { "" } else { "\"" }, part]);
            }
        });
    } else {
        row.push(if start == close { Kind::Null } else { Kind::Cell }, start..close);
    }
    Ok(skip_spaces(record.as_bytes(), close + 1))
}

/// The quote that ends a cell, and whether doubled ones come before it.
#[inline]
fn closing_quote(bytes: &[u8], start: usize) -> Option<(usize, bool)> {
    let mut from = start;
    loop {
        let quote = scan::find(bytes, from, b'"')?;
        if bytes.get(quote + 1) != Some(&b'"') {
            return Some((quote, from > start));
        }
        from = quote + 2;
    }
}

#[inline]
fn skip_spaces(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at) == Some(&b' ') {
        at += 1;
    }
    at
}
