//! The cursor, held back so that no row slips in behind it.
//!
//! Rows do not become visible in the order of their cursors: a transaction that took id 5 may commit after the one that
//! took 6, and several rows may share a time. So `$1` stays behind the newest rows until nothing can still come in
//! among them, and the rows above it are remembered by hash. Only a page of them is: further ones wait until they have
//! settled, and are then read with nothing to remember.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::{Database, Row, Selection};
use crate::poll::PollError;

/// How long rows wait for a transaction before that is reported.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// How many rows are asked for at a time.
pub(super) const PAGE_ROWS: usize = 10_000;
/// The most rows that may share a value of the cursor.
const MAX_TIED_ROWS: usize = 640_000;

pub(super) type Writers = HashSet<String>;

#[derive(Serialize, Deserialize)]
pub(super) struct CursorWindow {
    /// What `$1` is bound to.
    after: Value,
    /// The rows that the query gave last time: for each value of the cursor, the hashes of its rows.
    seen: BTreeMap<String, Vec<u64>>,
    #[serde(skip)]
    steps: VecDeque<PendingCursor>,
    /// A value above `$1` up to which no row can still come in.
    #[serde(skip)]
    settled: Option<Value>,
    /// Whether more than a page lies above `$1`.
    #[serde(skip)]
    is_behind: bool,
}

/// A value that `$1` will move to, once it is old enough and the writers of its time have ended.
struct PendingCursor {
    cursor: Value,
    seen_at: Instant,
    writers: Writers,
}

impl CursorWindow {
    pub(super) fn new(start: Value) -> Self {
        Self { after: start, seen: BTreeMap::new(), steps: VecDeque::new(), settled: None, is_behind: false }
    }

    /// The rows not seen before, and whether more are waiting. Rows take at least `settle` to settle.
    pub(super) fn advance(
        &mut self,
        database: &mut dyn Database,
        settle: Duration,
        now: Instant,
    ) -> Result<(Vec<Row>, bool), PollError> {
        // Before the rows are read, so that they include all that the ended transactions wrote.
        let writers =
            if self.steps.is_empty() { Writers::new() } else { database.writers().map_err(PollError::Transient)? };
        let is_settled = |step: &mut PendingCursor| now >= step.seen_at + settle && step.writers.is_disjoint(&writers);
        while let Some(step) = self.steps.pop_front_if(is_settled) {
            self.settled = Some(step.cursor);
        }
        match (self.is_behind, self.settled.clone()) {
            (false, _) => self.read_newest(database, now),
            (true, Some(settled)) => Ok((self.read_settled(database, settled)?, true)),
            (true, None) => {
                self.plan_step(database, None, now)?;
                self.check_wait(&writers, settle, now).map(|()| (Vec::new(), true))
            }
        }
    }

    /// The cursor up to which every row has been given.
    pub(super) fn after(&self) -> &Value {
        &self.after
    }

    /// Whether there are rows that cannot be read until they have settled.
    pub(super) fn is_waiting(&self) -> bool {
        self.is_behind && self.settled.is_none()
    }

    fn read_newest(&mut self, database: &mut dyn Database, now: Instant) -> Result<(Vec<Row>, bool), PollError> {
        let (mut rows, is_full) = self.page(database, None)?;
        if let Some(last) = rows.last() {
            self.plan_step(database, (!is_full).then(|| last.cursor.clone()), now)?;
        }
        let mut is_new = self.remember(&rows, is_full).into_iter();
        rows.retain(|_| is_new.next() == Some(true));
        self.is_behind = is_full;
        if let Some(settled) = self.settled.take_if(|_| !is_full) {
            self.after = settled;
        }
        Ok((rows, is_full))
    }

    fn read_settled(&mut self, database: &mut dyn Database, settled: Value) -> Result<Vec<Row>, PollError> {
        let (mut rows, is_full) = self.page(database, Some(&settled))?;
        let mut is_new = self.remember(&rows, true).into_iter();
        let after = rows.last().filter(|_| is_full).map_or(settled, |last| last.cursor.clone());
        // A query with `>=` gives the rows at `$1` again.
        let passed = rows.iter().map(|row| &row.cursor).chain([&self.after]).filter(|&cursor| *cursor != after);
        passed.for_each(|cursor| drop(self.seen.remove(&cursor.to_string())));
        rows.retain(|_| is_new.next() == Some(true));
        self.after = after;
        if !is_full {
            self.settled = None;
            self.is_behind = false;
        }
        Ok(rows)
    }

    /// Plans a step to the `newest` cursor, which is asked for if it is not known.
    fn plan_step(&mut self, database: &mut dyn Database, newest: Option<Value>, now: Instant) -> Result<(), PollError> {
        let cursor = match newest {
            Some(cursor) => cursor,
            None => {
                let row = select(database, Selection::Newest { after: &self.after })?.pop();
                // The rows that were waited for may have been deleted.
                self.is_behind &= row.as_ref().is_some_and(|row| row.cursor != self.after);
                row.map_or(self.after.clone(), |row| row.cursor)
            }
        };
        let planned = self.steps.back().map(|step| &step.cursor).or(self.settled.as_ref()).unwrap_or(&self.after);
        if cursor != *planned {
            self.steps.push_back(PendingCursor {
                cursor,
                seen_at: now,
                writers: database.writers().map_err(PollError::Transient)?,
            });
        }
        Ok(())
    }

    fn check_wait(&self, writers: &Writers, settle: Duration, now: Instant) -> Result<(), PollError> {
        let overdue = self.steps.front().filter(|step| now >= step.seen_at + settle + LONGEST_WAIT);
        match overdue.and_then(|step| step.writers.intersection(writers).min()) {
            Some(writer) => Err(PollError::Transient(format!(
                "rows wait for transaction {writer}, which has long been open and may add some before them; end it"
            ))),
            None => Ok(()),
        }
    }

    /// Rows above `$1`, and whether there may be more. If so, they end with a whole run of equal cursors.
    fn page(&self, database: &mut dyn Database, through: Option<&Value>) -> Result<(Vec<Row>, bool), PollError> {
        let mut limit = PAGE_ROWS;
        while limit <= MAX_TIED_ROWS {
            let mut rows = select(database, Selection::First { after: &self.after, through, limit })?;
            if rows.len() < limit {
                return Ok((rows, false));
            }
            let ends_a_run = |pair: &[Row]| pair[0].cursor != pair[1].cursor && pair[0].cursor != self.after;
            if let Some(last) = rows.windows(2).rposition(ends_a_run) {
                rows.truncate(last + 1);
                return Ok((rows, true));
            }
            limit *= 4;
        }
        Err(PollError::Permanent(format!(
            "cursor: over {MAX_TIED_ROWS} rows have the same value; use a column with fewer ties"
        )))
    }

    /// Says of each row whether it is new. A value of the cursor has only as many new rows as its count has grown by,
    /// so a row that was merely updated is no second event.
    fn remember(&mut self, rows: &[Row], partial: bool) -> Vec<bool> {
        let mut before = std::mem::take(&mut self.seen);
        let mut is_new = Vec::new();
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

fn select(database: &mut dyn Database, selection: Selection<'_>) -> Result<Vec<Row>, PollError> {
    let rows = database.select(selection).map_err(PollError::Transient)?;
    if rows.iter().any(|row| row.cursor.is_null()) {
        return Err(PollError::Permanent("query: a row's cursor is null".into()));
    }
    Ok(rows)
}
