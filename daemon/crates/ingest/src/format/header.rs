//! Finds a CSV file's header: the first line that some delimiter splits into the columns of an event.

use std::cmp::Reverse;

use super::csv::{self, Extent, Header};
use super::lines::Cursor;
use crate::error::quoted;
use crate::mapping::Role;
use crate::record::{Names, Plan, Row, as_text};
use crate::{DecodeError, Mapping};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many lines of titles and notes may stand above the header.
const MAX_TITLE_LINES: usize = 100;

struct Candidate {
    header: Header,
    plan: Plan,
    line: u64,
    /// Where the rows begin.
    after: Cursor,
}

/// The header and where the rows begin, or `None` while a growing file may yet show them.
pub(super) fn find(
    name: &str,
    head: &[u8],
    newline: u8,
    sealed: bool,
    mapping: &Mapping,
) -> Result<Option<(Header, Cursor)>, DecodeError> {
    let mut best: Option<Candidate> = None;
    let mut offset = head.iter().take_while(|&&byte| byte == 0).count();
    for line in 0..MAX_TITLE_LINES as u64 {
        let candidates =
            DELIMITERS.iter().filter_map(|&d| Candidate::new(head, offset, line, d, newline, sealed, mapping));
        if let Some(candidate) = candidates.min_by_key(|candidate| Reverse(candidate.merit())) {
            if candidate.plan.problem.is_none() {
                return candidate.checked(name, mapping).map(Some);
            }
            best = best.filter(|best| best.merit() >= candidate.merit()).or(Some(candidate));
        }
        let Some(length) = memchr::memchr(newline, &head[offset..]) else { break };
        offset += length + 1;
    }
    match best {
        Some(best) if sealed || best.merit().1 >= 3 => {
            Err(DecodeError::new(format_args!("{name}:{}", best.line + 1), best.plan.problem.unwrap_or_default()))
        }
        None if sealed => {
            Err(DecodeError::new(name, "this is not JSON, CSV, XES or Parquet, or its text is not UTF-8"))
        }
        _ => Ok(None),
    }
}

impl Candidate {
    fn new(
        head: &[u8],
        offset: usize,
        line: u64,
        delimiter: u8,
        newline: u8,
        sealed: bool,
        mapping: &Mapping,
    ) -> Option<Self> {
        let rest = &head[offset..];
        let Extent::Until(end) = csv::extent(rest, delimiter, newline, usize::MAX, sealed) else { return None };
        let record =
            as_text(rest[..end].trim_ascii_end()).ok().filter(|text| !text.is_empty() && !text.contains('\0'))?;
        let mut row = Row::default();
        csv::split(record, delimiter, &mut row).ok()?;
        let columns: Vec<String> = (0..row.len()).map(|column| row.get(column, record).1.trim().to_owned()).collect();
        let lines = memchr::memchr_iter(newline, &rest[..end]).count() as u64 + 1;
        Some(Self {
            plan: Plan::new(columns.clone(), mapping, Names::Usual),
            header: Header { delimiter, columns },
            line,
            after: Cursor::new(head.len().min(offset + end + 1) as u64, line + lines),
        })
    }

    /// How many parts of an event it has, then how many columns.
    fn merit(&self) -> (usize, usize) {
        let roles = Role::ALL.iter().filter(|&&role| self.plan.column(role).is_some()).count();
        (roles, self.header.columns.iter().filter(|column| !column.is_empty()).count())
    }

    fn checked(self, name: &str, mapping: &Mapping) -> Result<(Header, Cursor), DecodeError> {
        let error = |cause| Err(DecodeError::new(format_args!("{name}:{}", self.line + 1), cause));
        if let Some((role, _)) = mapping.named().find(|&(role, _)| self.plan.column(role).is_none()) {
            return error(self.plan.missing(role, mapping));
        }
        let is_repeated = |column: &&str| self.header.columns.iter().filter(|other| other == column).count() > 1;
        if let Some(column) = Role::ALL.iter().filter_map(|&role| self.plan.name(role)).find(is_repeated) {
            return error(format!("two columns are named {}; rename one", quoted(column)));
        }
        Ok((self.header, self.after))
    }
}
