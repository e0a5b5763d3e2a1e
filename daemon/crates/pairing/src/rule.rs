//! The pairing rule, on the rows of one key.

use crate::Key;
use crate::changes::RowId;

/// A start or an end, reduced to what pairing needs. They sort in the order in which the rule takes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Row {
    pub key: Key,
    pub time: i64,
    pub is_end: bool,
    pub has_instance: bool,
    pub id: RowId,
}

/// What the rule makes of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    /// It is not among the rows that were paired.
    Absent,
    /// Its instance has an earlier row of the same kind.
    Repeat,
    /// A start with no end so far, or an end with no start.
    Alone,
    /// It pairs with the row at this index.
    Paired(usize),
}

/// Applies the rule to one key after another, without allocating for each.
#[derive(Default)]
pub(crate) struct Rule {
    /// One for each row.
    pub outcomes: Vec<Outcome>,
    open: Vec<usize>,
}

impl Rule {
    /// Pairs those of the sorted `rows` that are `present`.
    pub fn apply(&mut self, rows: &[Row], present: impl Fn(&Row) -> bool) {
        self.close_newest(rows, present);
        let mut next_start = 0;
        for end in (0..rows.len()).filter(|&index| rows[index].is_end) {
            if !matches!(self.outcomes[end], Outcome::Paired(_)) {
                continue;
            }
            while rows[next_start].is_end || !matches!(self.outcomes[next_start], Outcome::Paired(_)) {
                next_start += 1;
            }
            self.link(next_start, end);
            next_start += 1;
        }
    }

    /// Finds out which rows have a partner at all.
    fn close_newest(&mut self, rows: &[Row], present: impl Fn(&Row) -> bool) {
        self.open.clear();
        self.outcomes.clear();
        self.outcomes.resize(rows.len(), Outcome::Absent);
        let mut seen = [false; 2];
        for (index, row) in rows.iter().enumerate().filter(|(_, row)| present(row)) {
            if row.has_instance && std::mem::replace(&mut seen[usize::from(row.is_end)], true) {
                self.outcomes[index] = Outcome::Repeat;
                continue;
            }
            self.outcomes[index] = Outcome::Alone;
            if !row.is_end {
                self.open.push(index);
            } else if let Some(start) = self.open.pop() {
                self.link(start, index);
            }
        }
    }

    fn link(&mut self, start: usize, end: usize) {
        self.outcomes[start] = Outcome::Paired(end);
        self.outcomes[end] = Outcome::Paired(start);
    }
}
