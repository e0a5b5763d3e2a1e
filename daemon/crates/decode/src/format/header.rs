//! Finds a CSV file's header: the first line that some delimiter splits into the columns of an event.

use std::cmp::Reverse;

use super::csv::{self, Extent, Header};
use super::layout::newline;
use super::lines::Cursor;
use crate::error::quoted;
use crate::limits::{MAX_FIELDS, check_fields};
use crate::mapping::Role;
use crate::record::{DefaultNames, Plan, Row};
use crate::{DecodeError, Mapping};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many lines of titles and notes may stand above the header.
const MAX_TITLE_LINES: u64 = 100;
/// The longest name of a column. It is bounded because every event repeats the names of its attributes.
const MAX_NAME_BYTES: usize = 512;
const NO_HEADER: &str = "this is plain text, or a table with no header; weir reads JSON, CSV with a header, logfmt, \
                         container logs, XES and Parquet";

/// The header and where the rows begin, or `None` while a growing file may yet show them.
pub(super) fn find(
    name: &str,
    head: &[u8],
    sealed: bool,
    mapping: &Mapping,
) -> Result<Option<(Header, Cursor)>, DecodeError> {
    let is_long = || memchr::memchr_iter(newline(head), head).nth(MAX_TITLE_LINES as usize).is_some();
    match (Search { head, newline: newline(head), sealed, mapping }).best() {
        // A title has few cells, so a line with more is taken for the header even if its columns are unusable.
        Some(best) if sealed || best.plan.problem.is_none() || best.merit().1 >= 3 => match best.problem(mapping) {
            Some(_) if best.merit().1 < 2 && is_long() => {
                Err(DecodeError::new(name, format_args!("no header comes within {MAX_TITLE_LINES} lines: {NO_HEADER}")))
            }
            Some(_) if best.merit().0 == 0 && best.is_data() => Err(DecodeError::new(name, NO_HEADER)),
            Some(problem) => Err(DecodeError::new(format_args!("{name}:{}", best.line + 1), problem)),
            None => Ok(Some((best.header, best.after))),
        },
        None if sealed => {
            Err(DecodeError::new(name, "this is not JSON, CSV, logfmt, XES or Parquet, or its text is not UTF-8"))
        }
        _ => Ok(None),
    }
}

/// The line that looks most like a header, whether or not its names are known.
pub(super) fn likeliest(head: &[u8]) -> Option<(Header, Cursor)> {
    let search = Search { head, newline: newline(head), sealed: true, mapping: &Mapping::default() };
    search.best().map(|best| (best.header, best.after))
}

struct Search<'a> {
    head: &'a [u8],
    newline: u8,
    sealed: bool,
    mapping: &'a Mapping,
}

struct Candidate {
    header: Header,
    plan: Plan,
    line: u64,
    /// Where the rows begin.
    after: Cursor,
}

impl Search<'_> {
    fn best(&self) -> Option<Candidate> {
        let mut best: Option<Candidate> = None;
        let mut offset = self.head.iter().take_while(|&&byte| byte == 0).count();
        for line in 0..=MAX_TITLE_LINES {
            let candidates = DELIMITERS.iter().filter_map(|&delimiter| self.candidate(offset, line, delimiter));
            if let Some(candidate) = candidates.min_by_key(|candidate| Reverse(candidate.merit())) {
                if candidate.plan.problem.is_none() || candidate.plan.suspected_preset.is_some() {
                    return Some(candidate);
                }
                best = best.filter(|best| !candidate.outdoes(best)).or(Some(candidate));
            }
            let Some(length) = memchr::memchr(self.newline, &self.head[offset..]) else { break };
            offset += length + 1;
        }
        best
    }

    fn candidate(&self, offset: usize, line: u64, delimiter: u8) -> Option<Candidate> {
        let rest = &self.head[offset..];
        let Extent::Until(end) = csv::extent(rest, delimiter, self.newline, usize::MAX, self.sealed) else {
            return None;
        };
        let record = String::from_utf8_lossy(&rest[..end]);
        let record = record.trim_end_matches('\r');
        if record.trim().is_empty() || record.contains('\0') {
            return None;
        }
        let mut row = Row::default();
        // A line that is only too wide is still the header, so that it is refused as such.
        csv::split(record, delimiter, &mut row).ok().or((row.len() > MAX_FIELDS).then_some(()))?;
        let columns: Vec<String> = (0..row.len()).map(|column| row.get(column, record).1.trim().to_owned()).collect();
        let lines = memchr::memchr_iter(self.newline, &rest[..end]).count() as u64 + 1;
        Some(Candidate {
            plan: Plan::new(columns.clone(), self.mapping, DefaultNames::Usual),
            header: Header { delimiter, columns },
            line,
            after: Cursor::new(self.head.len().min(offset + end + 1) as u64, line + lines),
        })
    }
}

impl Candidate {
    /// How many parts of an event it has, then how many columns.
    fn merit(&self) -> (usize, usize) {
        let roles = Role::ALL.iter().filter(|&&role| self.plan.column(role).is_some()).count();
        (roles, self.header.columns.iter().filter(|column| !column.is_empty()).count())
    }

    /// Whether it is no header at all: it is not split, or it holds a time of day.
    fn is_data(&self) -> bool {
        let is_clock = |bytes: &[u8]| matches!(bytes, [b'0'..=b'9', b':', b'0'..=b'9', b'0'..=b'9']);
        self.merit().1 < 2 || self.header.columns.iter().any(|column| column.as_bytes().windows(4).any(is_clock))
    }

    /// A data row may hold a word such as `start`, so a later line wins only if it also has more columns.
    fn outdoes(&self, above: &Self) -> bool {
        self.merit().1 > above.merit().1 && self.merit().0 >= above.merit().0
    }

    fn problem(&self, mapping: &Mapping) -> Option<String> {
        let missing = mapping.named().find(|&(role, _)| self.plan.column(role).is_none());
        let is_repeated = |column: &&str| self.header.columns.iter().filter(|other| other == column).count() > 1;
        let repeated = Role::ALL.iter().filter_map(|&role| self.plan.name(role)).find(is_repeated);
        let long = self.header.columns.iter().find(|column| column.len() > MAX_NAME_BYTES);
        let garbled = self.header.columns.iter().find(|column| column.contains(char::REPLACEMENT_CHARACTER));
        (garbled.map(|column| format!("the column name {} is not UTF-8; save the file as UTF-8", quoted(column))))
            .or_else(|| self.plan.problem.clone())
            .or_else(|| check_fields(self.header.columns.len()).err().map(|fault| fault.message().into()))
            .or_else(|| long.map(|column| format!("the column name {} is over {MAX_NAME_BYTES} bytes", quoted(column))))
            .or_else(|| missing.map(|(role, _)| self.plan.missing(role, mapping)))
            .or_else(|| repeated.map(|column| format!("two columns are named {}; rename one", quoted(column))))
    }
}
