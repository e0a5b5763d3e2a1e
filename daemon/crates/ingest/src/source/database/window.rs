//! The cursor, held back so that no row slips in behind it.
//!
//! Rows do not become visible in the order of their cursors: a transaction that took id 5 may commit after the one that
//! took 6, and several rows may share a time. So `$1` stays behind the newest rows until nothing can still come in
//! among them, and the rows above it are remembered by hash.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::{Database, Row};
use crate::source::agent::Setback;

/// How long `$1` stays behind a row at least.
pub(super) const SETTLE: Duration = Duration::from_secs(10);
/// How many rows are asked for at a time.
pub(super) const PAGE_ROWS: usize = 10_000;
/// How many rows of a full page stay above `$1`.
const OVERLAP_ROWS: usize = 2_000;
/// The most rows that may share a value of the cursor.
const MAX_TIED_ROWS: usize = 640_000;

pub(super) type Writers = HashSet<String>;

#[derive(Serialize, Deserialize)]
pub(super) struct Window {
    /// What `$1` is bound to.
    after: Value,
    /// The rows that the query gave last time: for each value of the cursor, the hashes of its rows.
    seen: BTreeMap<String, Vec<u64>>,
    #[serde(skip)]
    steps: VecDeque<Step>,
}

/// A value that `$1` will move to, once it is old enough and the writers of its time have ended.
struct Step {
    cursor: Value,
    seen_at: Instant,
    writers: Writers,
}

impl Window {
    pub(super) fn new(start: Value) -> Self {
        Self { after: start, seen: BTreeMap::new(), steps: VecDeque::new() }
    }

    /// The rows not seen before, and whether more are waiting.
    pub(super) fn advance(&mut self, database: &mut dyn Database, now: Instant) -> Result<(Vec<Row>, bool), Setback> {
        let writers_before =
            if self.steps.is_empty() { Writers::new() } else { database.writers().map_err(Setback::Passing)? };
        let (mut rows, next_page) = self.page(database)?;
        let newest = rows.last().map(|row| row.cursor.clone());
        let reached = self.steps.back().map_or(&self.after, |step| &step.cursor);
        let step = match newest.filter(|cursor| cursor != reached && next_page.is_none()) {
            Some(cursor) => Some(Step { cursor, seen_at: now, writers: database.writers().map_err(Setback::Passing)? }),
            None => None,
        };

        let mut is_new = self.remember(&rows, next_page.is_some()).into_iter();
        let more = next_page.is_some();
        if let Some(after) = next_page {
            rows.iter()
                .take_while(|row| row.cursor != after)
                .for_each(|row| drop(self.seen.remove(&row.cursor.to_string())));
            (self.after, self.steps) = (after, VecDeque::new());
        }
        rows.retain(|_| is_new.next() == Some(true));
        let is_settled = |step: &mut Step| now >= step.seen_at + SETTLE && step.writers.is_disjoint(&writers_before);
        while let Some(step) = self.steps.pop_front_if(is_settled) {
            self.after = step.cursor;
        }
        self.steps.extend(step);
        Ok((rows, more))
    }

    /// Rows above `$1`. If those are not all, they end with a whole run of equal cursors, and `$1` has a next value.
    fn page(&self, database: &mut dyn Database) -> Result<(Vec<Row>, Option<Value>), Setback> {
        let mut limit = PAGE_ROWS;
        while limit <= MAX_TIED_ROWS {
            let mut rows = database.rows(&self.after, limit).map_err(Setback::Passing)?;
            if rows.iter().any(|row| row.cursor.is_null()) {
                return Err(Setback::Final("query: a row's cursor is null".into()));
            }
            if rows.len() < limit {
                return Ok((rows, None));
            }
            let ends_a_run =
                |&index: &usize| rows[index].cursor != rows[index + 1].cursor && rows[index].cursor != self.after;
            if let Some(last) = (0..limit - OVERLAP_ROWS).rfind(ends_a_run) {
                let after = rows[last].cursor.clone();
                rows.truncate((last..limit - 1).rfind(ends_a_run).unwrap_or(last) + 1);
                return Ok((rows, Some(after)));
            }
            limit *= 4;
        }
        Err(Setback::Final(format!(
            "cursor: over {MAX_TIED_ROWS} rows have the same value; use a column with fewer ties"
        )))
    }

    /// Says of each row whether it is new. A value of the cursor has only as many new rows as its count has grown by,
    /// so a row that was merely updated is no second event.
    fn remember(&mut self, rows: &[Row], partial: bool) -> Vec<bool> {
        let (mut before, mut is_new) = (std::mem::take(&mut self.seen), Vec::new());
        for run in rows.chunk_by(|a, b| a.cursor == b.cursor) {
            let key = run[0].cursor.to_string();
            let hashes: Vec<_> = run.iter().map(|row| xxh3_64(row.json.as_bytes())).collect();
            let known = before.remove(&key).unwrap_or_default();
            let mut grown = hashes.len().saturating_sub(known.len());
            let mut counts = BTreeMap::<u64, usize>::new();
            known.into_iter().for_each(|hash| *counts.entry(hash).or_default() += 1);
            for hash in &hashes {
                let was_seen = counts.get_mut(hash).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
                is_new.push(!was_seen && grown > 0);
                grown -= usize::from(!was_seen && grown > 0);
            }
            self.seen.insert(key, hashes);
        }
        // Rows that came in late may have pushed some that were seen off the end of the page.
        if partial {
            self.seen.append(&mut before);
        }
        is_new
    }
}
