//! The executions counted so far, against which late ones are counted and from which windows are cut.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Events, Status, Time, digest};

use crate::extent::Extent;
use crate::lift::{self, Lifts};
use crate::span::{Padding, Reach};
use crate::spans::Spans;
use crate::tally::Tally;
use crate::{Counting, Matrix, RiskError, Scope};

/// Rows in a chunk.
pub const CHUNK: usize = if cfg!(test) { 16 } else { 1 << 17 };
/// Executions that are counted at a time, which bounds memory.
pub const BATCH: usize = 4 * CHUNK;

/// Names a chunk in an [`ExecutionStore`].
pub type ChunkId = u64;

/// Where history is kept when it is not in memory. What is put there never changes.
pub trait ExecutionStore: Send + Sync {
    /// Stores executions. Their ids, instances and attributes need not be kept.
    fn put(&self, executions: &Events) -> io::Result<ChunkId>;
    /// Reads executions back.
    fn get(&self, id: ChunkId) -> io::Result<Events>;
}

/// A run of executions in order of arrival, and what can be told without reading them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chunk {
    /// Stays the same while it grows or loses rows.
    part: u64,
    /// Absent while the rows are only in memory.
    id: Option<ChunkId>,
    #[serde(skip)]
    rows: Option<Events>,
    len: usize,
    reach: Reach,
    ends: (Time, Time),
    has_failures: bool,
}

/// Executions in chunks, of which the last is still growing. A clone is cheap and stays as it was.
#[derive(Clone)]
pub struct History {
    store: Arc<dyn ExecutionStore>,
    /// The settings, with no counts.
    blank: Arc<Tally>,
    chunks: Vec<Chunk>,
    /// The newest end among the executions that have been dropped.
    forgotten: Option<Time>,
}

/// A [`History`] whose rows are all in the store.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Saved {
    chunks: Vec<Chunk>,
    forgotten: Option<Time>,
}

/// The matrices of the executions that end in a stretch of time.
#[derive(Clone, Debug, Default)]
pub struct Window {
    /// One for each scope.
    pub matrices: BTreeMap<Scope, Matrix>,
    /// Whether history no longer goes back far enough, so that only the part it holds was counted.
    pub truncated: bool,
}

impl History {
    /// The matrices of the executions that end less than `micros` before the newest does, with failure lift.
    pub fn window(&self, micros: i64) -> Result<Window, RiskError> {
        let after = self.window_start(micros);
        let inside = |execution: Event<'_>| execution.time() > after;
        let chunks: Vec<&Chunk> = self.chunks.iter().filter(|chunk| chunk.ends.1 > after).collect();
        let mut tally = Tally::clone(&self.blank);
        for (index, batch) in chunks.chunks(BATCH / CHUNK).enumerate() {
            let mut spans = self.measure(batch, inside, &mut tally)?;
            self.count_against(&chunks[..index * (BATCH / CHUNK)], inside, &mut spans, 1, &mut tally)?;
        }
        let lifts = self.lifts_after(after)?;
        let matrices = tally.matrices().into_iter().map(|(scope, matrix)| (scope, matrix.with_lifts(lifts.clone())));
        Ok(Window { matrices: matrices.collect(), truncated: self.forgotten > Some(after) })
    }

    /// Whether that window holds every execution ever counted, and so has the matrices of the whole.
    pub fn fits_in(&self, micros: i64) -> bool {
        let after = self.window_start(micros);
        self.forgotten.is_none() && self.chunks.iter().all(|chunk| chunk.ends.0 > after)
    }

    /// A matrix with no counts that carries the failure lift of recent history, for [`Matrix::with_lift_of`].
    pub fn lift(&self) -> Result<Matrix, RiskError> {
        Ok(Matrix::default().with_lifts(self.lifts_after(Time::MIN)?))
    }

    /// The newest end.
    pub fn newest(&self) -> Option<Time> {
        self.chunks.iter().map(|chunk| chunk.ends.1).max()
    }

    /// The executions, a chunk at a time, starting with those that arrived last.
    pub(crate) fn newest_first(&self) -> impl Iterator<Item = Result<Events, RiskError>> {
        self.chunks.iter().rev().map(|chunk| self.read(chunk))
    }

    /// What it has in the store, in order, each with a number that later versions of that chunk keep.
    pub fn parts(&self) -> impl Iterator<Item = (u64, ChunkId)> {
        self.chunks.iter().filter_map(|chunk| Some((chunk.part, chunk.id?)))
    }

    pub(crate) fn restore(
        store: Arc<dyn ExecutionStore>,
        tally: &Tally,
        Saved { mut chunks, forgotten }: Saved,
    ) -> Result<Self, RiskError> {
        if let Some(Chunk { id: Some(id), rows, .. }) = chunks.last_mut().filter(|last| last.len < CHUNK) {
            *rows = Some(store.get(*id)?);
        }
        Ok(Self { store, blank: Arc::new(Tally::new(tally.counting().clone(), tally.limits())), chunks, forgotten })
    }

    /// Puts the growing chunk in the store too, and returns what [`Self::restore`] needs.
    pub(crate) fn save(&mut self) -> Result<Saved, RiskError> {
        if let Some(Chunk { id: id @ None, rows: Some(rows), .. }) = self.chunks.last_mut() {
            *id = Some(self.store.put(rows)?);
        }
        let chunks = self.chunks.iter().map(|chunk| Chunk { rows: None, ..chunk.clone() }).collect();
        Ok(Saved { chunks, forgotten: self.forgotten })
    }

    pub(crate) fn append(&mut self, batches: &[Events]) -> Result<(), RiskError> {
        let first_part = self.chunks.last().map_or(0, |last| last.part + u64::from(last.rows.is_none()));
        let growing = self.chunks.pop_if(|last| last.rows.is_some()).and_then(|last| last.rows);
        let mut runs = Vec::new();
        let mut run = Vec::new();
        let mut room = CHUNK;
        for mut batch in growing.iter().chain(batches).cloned() {
            while batch.len() >= room {
                run.push(batch.slice(0..room));
                runs.push(std::mem::take(&mut run));
                batch = batch.slice(room..batch.len());
                room = CHUNK;
            }
            room -= batch.len();
            run.push(batch);
        }
        runs.push(run);
        let join = |(index, run): (usize, &Vec<Events>)| {
            let rows = Events::concat(run).map_err(io::Error::other)?;
            self.chunk(first_part + index as u64, rows.clone(), rows.len() == CHUNK)
        };
        let chunks: Vec<Chunk> = runs.par_iter().enumerate().map(join).collect::<Result<_, _>>()?;
        self.chunks.extend(chunks.into_iter().filter(|chunk| chunk.len > 0));
        Ok(())
    }

    /// Takes one row out for each of `executions`, and returns those that were found.
    pub(crate) fn remove(&mut self, executions: &Events) -> Result<Events, RiskError> {
        let mut wanted: HashMap<u128, usize> = HashMap::default();
        executions.iter().for_each(|execution| *wanted.entry(identity(execution)).or_default() += 1);
        let take_one = |wanted: &mut HashMap<u128, usize>, row: Event<'_>| {
            wanted.get_mut(&identity(row)).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
        };
        let mut ends = executions.times().to_vec();
        ends.sort_unstable();
        for index in 0..self.chunks.len() {
            let chunk = &self.chunks[index];
            let (Time(oldest), Time(newest)) = chunk.ends;
            if ends.get(ends.partition_point(|&end| end < oldest)).is_some_and(|&end| end <= newest) {
                let is_wanted = |row: Event<'_>| ends.binary_search(&row.time().0).is_ok();
                let kept = self.read(chunk)?.filter(|row| !(is_wanted(row) && take_one(&mut wanted, row)));
                if kept.len() < chunk.len {
                    self.chunks[index] = self.chunk(chunk.part, kept, chunk.rows.is_none())?;
                }
            }
        }
        self.chunks.retain(|chunk| chunk.len > 0);
        Ok(executions.filter(|execution| !take_one(&mut wanted, execution)))
    }

    /// Drops the chunks that nothing from `horizon` on can touch.
    pub(crate) fn forget_before(&mut self, horizon: Time) {
        let dropped = self.chunks.extract_if(.., |chunk| chunk.reach.hi <= Reach::before(horizon).hi);
        self.forgotten = dropped.map(|chunk| chunk.ends.1).chain(self.forgotten).max();
    }

    /// Adds to `tally`, `times` over, the executions in `spans` and their pairs with each other and with history.
    pub(crate) fn count(&self, spans: &mut Spans, times: i64, tally: &mut Tally) -> Result<(), RiskError> {
        self.count_against(&Vec::from_iter(&self.chunks), |_| true, spans, times, tally)
    }

    fn count_against(
        &self,
        chunks: &[&Chunk],
        admits: impl Fn(Event<'_>) -> bool + Copy,
        spans: &mut Spans,
        times: i64,
        tally: &mut Tally,
    ) -> Result<(), RiskError> {
        let extent = Extent::of(&spans.executions);
        let padding = self.padding();
        let mut touching = chunks.iter().filter(|chunk| extent.touches(chunk.reach)).peekable();
        let mut old = Spans::default();
        let mut counted_alone = 0;
        while let Some(chunk) = touching.next() {
            let rows = self.read(chunk)?;
            tally.measure(rows.iter().filter(|&row| extent.touches(padding.reach(row)) && admits(row)), &mut old)?;
            if old.len() + CHUNK > BATCH || touching.peek().is_none() {
                tally.count_pairs(&mut old, -times)?;
                old.extend(spans);
                tally.count_pairs(&mut std::mem::take(&mut old), times)?;
                counted_alone += 1;
            }
        }
        // Each union counted the new spans' own pairs, which should stand once.
        if counted_alone != 1 {
            tally.count_pairs(spans, (1 - counted_alone) * times)?;
        }
        tally.count_executions(spans, times);
        Ok(())
    }

    fn measure(
        &self,
        chunks: &[&Chunk],
        admits: impl Fn(Event<'_>) -> bool,
        tally: &mut Tally,
    ) -> Result<Spans, RiskError> {
        let mut spans = Spans::default();
        for chunk in chunks {
            tally.measure(self.read(chunk)?.iter().filter(|&row| admits(row)), &mut spans)?;
        }
        Ok(spans)
    }

    fn lifts_after(&self, after: Time) -> Result<Arc<Lifts>, RiskError> {
        let mut chunks: Vec<&Chunk> = self.chunks.iter().filter(|chunk| chunk.ends.1 > after).collect();
        if !chunks.iter().any(|chunk| chunk.has_failures) {
            return Ok(Arc::default());
        }
        chunks.sort_unstable_by_key(|chunk| std::cmp::Reverse(chunk.ends.1));
        let mut tally = self.blank.emptied([]);
        let mut spans = Spans::default();
        let mut cutoff = after;
        for chunk in chunks {
            if chunk.ends.1 >= cutoff {
                spans.extend(&self.measure(&[chunk], |row| row.time() > after, &mut tally)?);
                cutoff = lift::keep_recent(&mut spans.executions).unwrap_or(cutoff);
            }
        }
        Ok(Arc::new(Lifts::estimate(&spans.executions, tally.labels())))
    }

    fn window_start(&self, micros: i64) -> Time {
        self.newest().unwrap_or(Time::MIN).plus(-micros)
    }

    pub(crate) fn counting(&self) -> &Counting {
        self.blank.counting()
    }

    fn padding(&self) -> Padding {
        Padding::new(self.counting().factor)
    }

    fn read(&self, chunk: &Chunk) -> Result<Events, RiskError> {
        match (&chunk.rows, chunk.id) {
            (None, Some(id)) => Ok(self.store.get(id)?),
            (rows, _) => Ok(rows.clone().unwrap_or_default()),
        }
    }

    fn chunk(&self, part: u64, rows: Events, is_stored: bool) -> Result<Chunk, RiskError> {
        let padding = self.padding();
        let ends = rows.times().iter().copied().map(Time);
        let has_failures = rows.iter().any(|row| row.status() == Status::Failed);
        Ok(Chunk {
            part,
            id: is_stored.then(|| self.store.put(&rows)).transpose()?,
            len: rows.len(),
            reach: Reach::around(rows.iter().map(|row| padding.reach(row))),
            ends: (ends.clone().min().unwrap_or(Time::MAX), ends.max().unwrap_or(Time::MIN)),
            has_failures,
            rows: (!is_stored).then_some(rows),
        })
    }
}

/// Equal for rows that count alike.
fn identity(execution: Event<'_>) -> u128 {
    let names = [execution.process(), execution.case(), Some(execution.activity()), Some(execution.status().as_str())];
    let numbers = [execution.start().unwrap_or_default().0, execution.time().0, execution.resources().len() as i64];
    let named = digest(
        0,
        names.map(Option::unwrap_or_default).into_iter().chain(execution.resources()).chain(execution.reads()),
    );
    digest(named, numbers.map(i64::to_le_bytes))
}
