//! From rows to the executions that risk counts: names, then pairing, then the rest of the filter.

use std::io;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use weir_order::Filter as _;
use weir_pairing::{Changes, Pair, Pairing, needs_pairing};
use weir_risk::Counter;
use weir_schemas::{Event, Events, Lifecycle};

use crate::{Error, Filter};

/// Pairs are merged and judged this many at a time, and this many such batches side by side.
const BATCH_PAIRS: usize = 1 << 13;
const BATCHES: usize = 8;

/// What became of the starts and ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// Executions in the matrix.
    pub executions: u64,
    /// Ends that have no start.
    pub instants: u64,
    /// Starts that have no end.
    pub unfinished: u64,
    /// Executions over the longest duration allowed.
    pub too_long: u64,
    /// Executions that reach back past the history kept, and so could not be counted exactly.
    pub set_aside: u64,
}

impl Coverage {
    /// Adds that of another part of the same log.
    pub fn merge(&mut self, other: Self) {
        self.executions += other.executions;
        self.instants += other.instants;
        self.unfinished += other.unfinished;
        self.too_long += other.too_long;
        self.set_aside += other.set_aside;
    }
}

/// What became of the rows, each term counted by itself. A start moves between terms if its end changes the verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RowCounts {
    /// Rows that the filter keeps.
    pub applied: u64,
    /// Rows that it drops.
    pub filtered: u64,
    /// Repeated starts and ends of an instance.
    pub repeats: u64,
}

/// The counts of one pipeline, from rows to executions.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub rows: RowCounts,
    pub instants: u64,
    pub unfinished: u64,
    pub too_long: u64,
}

/// Judges rows and pairs, and keeps the counts of what became of them.
pub(crate) struct Executions {
    filter: Filter,
    /// The columns that neither the counter nor the filter reads.
    unread: &'static [&'static str],
    pub counts: Counts,
}

/// Some pairs, each as one row, and whether the filter keeps it.
struct Judged<'a> {
    pairs: &'a [Pair],
    merged: Events,
    kept: Vec<bool>,
}

impl Executions {
    /// The counter has no use for the `unread` columns.
    pub fn new(filter: Filter, counts: Counts, unread: &'static [&'static str]) -> Self {
        Self { unread: if filter.has_conditions() { &[] } else { unread }, filter, counts }
    }

    /// Counts the executions that are one row, and returns the starts and ends, which need pairing.
    pub fn take(&mut self, events: &Events, counter: &mut dyn Counter) -> Result<Events, Error> {
        let named = self.filter.by_name(events);
        self.counts.rows.filtered += (events.len() - named.len()) as u64;
        // Most logs are like this, and need no look at each row.
        if named.is_whole_work() && !self.filter.judges_executions() {
            self.counts.rows.applied += named.len() as u64;
            counter.add(&named)?;
            return Ok(Events::default());
        }
        if named.iter().all(needs_pairing) {
            return Ok(self.strip(&named));
        }
        let whole = named.filter(|event| !needs_pairing(event));
        let kept = self.filter.keeps(&whole);
        counter.add(&self.note(&whole, &kept, |_| 1, 1))?;
        Ok(if whole.len() == named.len() { Events::default() } else { self.strip(&named.filter(needs_pairing)) })
    }

    /// Brings `counter` up to date with what pairing did.
    pub fn apply(&mut self, changes: &Changes, counter: &mut dyn Counter) -> Result<(), Error> {
        self.counts.rows.repeats += changes.repeats;
        let filter = self.filter.clone();
        let mut judged = Vec::new();
        // Each run is merged on the pool while this thread counts the one before, so an empty run follows the last.
        for pairs in changes.added.chunks(BATCHES * BATCH_PAIRS).chain([&[][..]]) {
            let earlier = std::mem::take(&mut judged);
            rayon::in_place_scope(|scope| {
                if !pairs.is_empty() {
                    scope.spawn(|_| judged = judge(&filter, changes, pairs));
                }
                earlier.iter().try_for_each(|batch| counter.add(&self.note_pairs(batch, 1)))
            })?;
        }
        // Each removal costs a reading of history.
        for pairs in changes.removed.chunks(4 * BATCHES * BATCH_PAIRS) {
            let batches = Vec::from_iter(judge(&filter, changes, pairs).iter().map(|batch| self.note_pairs(batch, -1)));
            counter.remove(&Events::concat(&batches).map_err(io::Error::other)?)?;
        }
        Ok(())
    }

    /// Starts and ends without what neither risk nor the filter reads, as pairing keeps them for long.
    pub fn strip(&self, rows: &Events) -> Events {
        rows.without(self.unread)
    }

    pub fn coverage(&self, executions: u64, set_aside: u64) -> Coverage {
        let Counts { instants, unfinished, too_long, .. } = self.counts;
        Coverage { executions, instants, unfinished, too_long, set_aside }
    }

    fn note_pairs(&mut self, Judged { pairs, merged, kept }: &Judged<'_>, sign: i64) -> Events {
        self.note(merged, kept, |row| pairs[row].rows().count() as i64, sign)
    }

    /// Notes what becomes of `events`, each of which stands for some `rows`, and returns the executions that pass.
    ///
    /// The counts move by `sign`.
    fn note(&mut self, events: &Events, kept: &[bool], rows: impl Fn(usize) -> i64, sign: i64) -> Events {
        let counts = &mut self.counts;
        let shift = |count: &mut u64, by: i64| *count = count.saturating_add_signed(by * sign);
        events.filter(|event: Event<'_>| {
            let is_kept = kept[event.row()];
            shift(if is_kept { &mut counts.rows.applied } else { &mut counts.rows.filtered }, rows(event.row()));
            match event.lifecycle() {
                _ if event.verify_only() => return is_kept && event.start().is_some(),
                _ if !is_kept => shift(&mut counts.too_long, self.filter.is_too_long(event).into()),
                Lifecycle::End if event.start().is_some() => return true,
                Lifecycle::End => shift(&mut counts.instants, 1),
                Lifecycle::Start => shift(&mut counts.unfinished, 1),
                Lifecycle::Other(_) => {}
            }
            false
        })
    }
}

fn judge<'a>(filter: &Filter, changes: &Changes, pairs: &'a [Pair]) -> Vec<Judged<'a>> {
    let judge = |pairs| {
        let merged = changes.merge(pairs);
        Judged { pairs, kept: filter.keeps(&merged), merged }
    };
    pairs.par_chunks(BATCH_PAIRS).map(judge).collect()
}

/// Gives `pairing` rows that need no numbers, since risk knows an execution by its content.
pub(crate) fn add_rows(pairing: &mut Pairing, rows: Events) {
    pairing.add(rows, Vec::new());
}
