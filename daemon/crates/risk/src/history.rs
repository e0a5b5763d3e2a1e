//! The executions counted so far, against which late ones are counted and from which windows are cut.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Events, Status, Time};

use crate::estimates::{Estimates, keep_recent};
use crate::extent::Extent;
use crate::span::{Padding, Reach, Span};
use crate::spans::Spans;
use crate::summary::Summary;
use crate::tally::Tally;
use crate::{Counting, Limits, Matrix, Removal, RiskError, Scope};

/// Rows in a chunk.
pub const CHUNK: usize = if cfg!(test) { 16 } else { 1 << 17 };
/// A chunk of rows with long attributes ends sooner.
const CHUNK_BYTES: usize = 32 << 20;
/// Executions that are counted at a time, which bounds memory.
pub const BATCH: usize = 4 * CHUNK;

/// A stretch of time in which executions end.
pub type Ends = std::ops::RangeInclusive<Time>;
/// Every end.
pub const ALL_TIME: Ends = Time::MIN..=Time::MAX;

/// The ends of a window of `micros` that closes at `end`.
pub fn window_until(end: Time, micros: i64) -> Ends {
    end.plus(-micros).plus(1)..=end
}

/// Names a chunk in an [`ExecutionStore`].
pub type ChunkId = u64;

/// Where history is kept when it is not in memory. What is put there never changes.
pub trait ExecutionStore: Send + Sync {
    /// Stores executions. Their ids and instances need not be kept.
    fn put(&self, executions: &Events) -> io::Result<ChunkId>;
    /// Reads executions back.
    fn get(&self, id: ChunkId) -> io::Result<Events>;
    /// The same for counting, which has no use for their attributes.
    fn get_bare(&self, id: ChunkId) -> io::Result<Events> {
        self.get(id)
    }
}

#[derive(Default)]
struct InMemory(Mutex<Vec<Events>>);

impl ExecutionStore for InMemory {
    fn put(&self, executions: &Events) -> io::Result<ChunkId> {
        let mut chunks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        chunks.push(executions.clone());
        Ok(chunks.len() as ChunkId - 1)
    }

    fn get(&self, id: ChunkId) -> io::Result<Events> {
        Ok(self.0.lock().unwrap_or_else(PoisonError::into_inner)[id as usize].clone())
    }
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
    /// Around its work, and the ends of the rest.
    reach: Reach,
    /// The oldest and the newest end of its work.
    ends: (Time, Time),
    has_failures: bool,
    /// Made when there is time, with the activity numbers of the running counts.
    #[serde(skip)]
    summary: Option<Arc<Summary>>,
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
    /// These `executions`, held in memory.
    pub fn of(counting: Counting, executions: &[Events]) -> Result<Self, RiskError> {
        let tally = Tally::new(counting, Limits::default());
        let mut history = Self::restore(Arc::new(InMemory::default()), &tally, Saved::default())?;
        history.append(executions)?;
        Ok(history)
    }

    /// The matrices of the executions that have one of these `ends`, with failure lift.
    pub fn matrices(&self, ends: &Ends) -> Result<Window, RiskError> {
        let inside = |execution: Event<'_>| ends.contains(&execution.time());
        let chunks: Vec<&Chunk> = self.chunks.iter().filter(|chunk| chunk.has_any(ends)).collect();
        let mut tally = Tally::clone(&self.blank);
        for (index, batch) in chunks.chunks(BATCH / CHUNK).enumerate() {
            let mut spans = self.measure(batch, inside, &mut tally)?;
            self.count_against(
                &chunks[..index * (BATCH / CHUNK)],
                inside,
                Spans::default(),
                &mut spans,
                1,
                &mut tally,
            )?;
        }
        let estimates = self.estimate(ends)?;
        let matrices =
            tally.matrices().into_iter().map(|(scope, matrix)| (scope, matrix.with_estimates(estimates.clone())));
        Ok(Window { matrices: matrices.collect(), truncated: self.forgotten >= Some(*ends.start()) })
    }

    /// Whether `ends` are those of every execution ever counted, and so have the matrices of the whole.
    pub fn fits_in(&self, ends: &Ends) -> bool {
        let fits = |chunk: &Chunk| *ends.start() <= chunk.ends.0 && chunk.ends.1 <= *ends.end();
        self.forgotten.is_none() && self.chunks.iter().all(fits)
    }

    /// A matrix with no counts that carries what recent history shows, for [`Matrix::with_estimates_of`].
    pub fn estimates(&self) -> Result<Matrix, RiskError> {
        Ok(Matrix::default().with_estimates(self.estimate(&ALL_TIME)?))
    }

    /// The newest end.
    pub fn newest(&self) -> Option<Time> {
        self.chunks.iter().map(|chunk| chunk.ends.1).max()
    }

    /// The newest end that is not after `now`. Once it has found one within a second of that, it reads no further.
    pub fn newest_until(&self, now: Time) -> Result<Option<Time>, RiskError> {
        let mut newest = self.chunks.iter().map(|chunk| chunk.ends.1).filter(|&end| end <= now).max();
        for chunk in self.chunks.iter().rev().filter(|chunk| chunk.ends.0 <= now && now < chunk.ends.1) {
            let rows = self.read(chunk)?;
            let work = rows.iter().filter(|row| !row.verify_only());
            newest = newest.max(work.map(Event::time).filter(|&end| end <= now).max());
            if newest >= Some(now.plus(-1_000_000)) {
                return Ok(Some(now));
            }
        }
        Ok(newest)
    }

    /// The work that has one of these `ends`. It comes a chunk at a time, the newest first.
    pub fn latest<'a>(&'a self, ends: &'a Ends) -> impl Iterator<Item = Result<Events, RiskError>> {
        let is_inside = |row: Event<'_>| ends.contains(&row.time()) && !row.verify_only();
        self.newest_first(ends).into_iter().map(move |chunk| Ok(self.read_whole(chunk)?.filter(is_inside)))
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

    /// Has the next save store the growing chunk again.
    pub(crate) fn mark_unsaved(&mut self) {
        if let Some(Chunk { id, rows: Some(_), .. }) = self.chunks.last_mut() {
            *id = None;
        }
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
        let runs = cut_into_chunks(growing.iter().chain(batches).cloned());
        let join = |(index, run): (usize, &Vec<Events>)| {
            let rows = Events::concat(run).map_err(io::Error::other)?;
            self.chunk(first_part + index as u64, rows, index + 1 < runs.len())
        };
        let chunks: Vec<Chunk> = runs.par_iter().enumerate().map(join).collect::<Result<_, _>>()?;
        self.chunks.extend(chunks.into_iter().filter(|chunk| chunk.len > 0));
        Ok(())
    }

    /// Takes one row out for each of `executions`, and returns those that were found.
    pub(crate) fn remove(&mut self, executions: &Events) -> Result<Events, RiskError> {
        let mut removal = Removal::default();
        removal.add(executions);
        let mut ends = executions.times().to_vec();
        ends.sort_unstable();
        for index in 0..self.chunks.len() {
            let chunk = &self.chunks[index];
            let (Time(oldest), Time(newest)) = chunk.reach.times();
            if ends.get(ends.partition_point(|&end| end < oldest)).is_some_and(|&end| end <= newest) {
                let is_wanted = |row: Event<'_>| ends.binary_search(&row.time().0).is_ok();
                let kept = self.read_whole(chunk)?.filter(|row| !(is_wanted(row) && removal.takes(row)));
                if kept.len() < chunk.len {
                    self.chunks[index] = self.chunk(chunk.part, kept, chunk.rows.is_none())?;
                }
            }
        }
        self.chunks.retain(|chunk| chunk.len > 0);
        Ok(executions.filter(|execution| !removal.takes(execution)))
    }

    /// Drops the chunks that nothing from `horizon` on can touch.
    pub(crate) fn forget_before(&mut self, horizon: Time) {
        let dropped = self.chunks.extract_if(.., |chunk| chunk.reach.hi <= Reach::before(horizon).hi);
        self.forgotten = dropped.map(|chunk| chunk.ends.1).chain(self.forgotten).max();
    }

    /// Adds to `tally`, `times` over, the executions in `spans` and their pairs with each other and with history.
    pub(crate) fn count(&self, spans: &mut Spans, times: i64, tally: &mut Tally) -> Result<(), RiskError> {
        let reach = Reach::around(spans.executions.iter().map(Span::reach));
        let mut outliers = Spans::default();
        let mut to_read = Vec::new();
        for chunk in self.chunks.iter().filter(|chunk| chunk.reach.touches(reach)) {
            let summary = chunk.summary.as_deref();
            match summary.map(|summary| summary.count_against(spans, times, tally)).transpose()?.flatten() {
                Some(rest) => outliers.extend(rest),
                None => to_read.push(chunk),
            }
        }
        self.count_against(&to_read, |_| true, outliers, spans, times, tally)
    }

    /// Summarises one stored chunk that has no summary, the newest first. Says whether there was one.
    pub(crate) fn summarise_one(&mut self, tally: &mut Tally) -> Result<bool, RiskError> {
        let is_due = |chunk: &Chunk| chunk.rows.is_none() && chunk.summary.is_none();
        let Some(index) = self.chunks.iter().rposition(is_due) else { return Ok(false) };
        let spans = self.measure(&[&self.chunks[index]], |_| true, tally)?;
        self.chunks[index].summary = Some(Arc::new(Summary::of(spans)));
        Ok(true)
    }

    /// Counts `spans` against `old` and what `chunks` hold.
    fn count_against(
        &self,
        chunks: &[&Chunk],
        admits: impl Fn(Event<'_>) -> bool + Copy,
        mut old: Spans,
        spans: &mut Spans,
        times: i64,
        tally: &mut Tally,
    ) -> Result<(), RiskError> {
        let extent = Extent::of(&spans.executions);
        let padding = self.padding();
        let mut touching = chunks.iter().filter(|chunk| extent.touches(chunk.reach)).peekable();
        old.retain(|span| extent.touches(span.reach()));
        let mut counted_alone = 0;
        while touching.peek().is_some() || old.len() > 0 {
            while let Some(chunk) = touching.next_if(|_| old.len() + CHUNK <= BATCH) {
                let rows = self.read(chunk)?;
                tally
                    .measure(rows.iter().filter(|&row| extent.touches(padding.reach(row)) && admits(row)), &mut old)?;
            }
            tally.count_pairs(&mut old, -times)?;
            old.extend(spans);
            tally.count_pairs(&mut std::mem::take(&mut old), times)?;
            counted_alone += 1;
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

    fn estimate(&self, ends: &Ends) -> Result<Arc<Estimates>, RiskError> {
        let chunks = self.newest_first(ends);
        let by_resource = self.counting().scopes.get(&Scope::SameResource).copied();
        if by_resource.is_none() && !chunks.iter().any(|chunk| chunk.has_failures) {
            return Ok(Arc::default());
        }
        let mut tally = self.blank.emptied(by_resource);
        let mut spans = Spans::default();
        let mut cutoff = Time::MIN;
        for chunk in chunks {
            if chunk.ends.1 >= cutoff {
                spans.extend(&self.measure(&[chunk], |row| ends.contains(&row.time()), &mut tally)?);
                cutoff = keep_recent(&mut spans).unwrap_or(cutoff);
            }
        }
        Ok(Arc::new(Estimates::of(spans, tally.labels())))
    }

    fn newest_first(&self, ends: &Ends) -> Vec<&Chunk> {
        let mut chunks = Vec::from_iter(self.chunks.iter().filter(|chunk| chunk.has_any(ends)));
        chunks.sort_unstable_by_key(|chunk| std::cmp::Reverse((chunk.ends.1, chunk.part)));
        chunks
    }

    pub(crate) fn counting(&self) -> &Counting {
        self.blank.counting()
    }

    fn padding(&self) -> Padding {
        Padding::new(self.counting().factor)
    }

    fn read(&self, chunk: &Chunk) -> Result<Events, RiskError> {
        chunk.rows_or(|id| self.store.get_bare(id))
    }

    fn read_whole(&self, chunk: &Chunk) -> Result<Events, RiskError> {
        chunk.rows_or(|id| self.store.get(id))
    }

    fn chunk(&self, part: u64, rows: Events, is_stored: bool) -> Result<Chunk, RiskError> {
        let padding = self.padding();
        let reach = |row: Event<'_>| if row.verify_only() { Reach::at(row.time()) } else { padding.reach(row) };
        let work = rows.iter().filter(|row| !row.verify_only());
        let ends = work.clone().map(Event::time);
        Ok(Chunk {
            part,
            id: is_stored.then(|| self.store.put(&rows)).transpose()?,
            len: rows.len(),
            reach: Reach::around(rows.iter().map(reach)),
            ends: (ends.clone().min().unwrap_or(Time::MAX), ends.max().unwrap_or(Time::MIN)),
            has_failures: work.clone().any(|row| row.status() == Status::Failed),
            rows: (!is_stored).then(|| rows.clone()),
            summary: None,
        })
    }
}

impl Chunk {
    /// Whether it may have work with one of these `ends`.
    fn has_any(&self, ends: &Ends) -> bool {
        self.ends.0 <= self.ends.1 && self.ends.0 <= *ends.end() && *ends.start() <= self.ends.1
    }

    fn rows_or(&self, read: impl FnOnce(ChunkId) -> io::Result<Events>) -> Result<Events, RiskError> {
        match (&self.rows, self.id) {
            (None, Some(id)) => Ok(read(id)?),
            (rows, _) => Ok(rows.clone().unwrap_or_default()),
        }
    }
}

/// The rows of each chunk. All but the last are full.
fn cut_into_chunks(batches: impl Iterator<Item = Events>) -> Vec<Vec<Events>> {
    let mut chunks = Vec::new();
    let mut chunk = Vec::new();
    let mut rows = 0;
    let mut bytes = 0;
    for mut batch in batches {
        let row_bytes = batch.bytes().div_ceil(batch.len().max(1));
        loop {
            let room = (CHUNK - rows).min((CHUNK_BYTES - bytes).div_ceil(row_bytes));
            if batch.len() < room {
                break;
            }
            chunk.push(batch.slice(0..room));
            chunks.push(std::mem::take(&mut chunk));
            batch = batch.slice(room..batch.len());
            rows = 0;
            bytes = 0;
        }
        rows += batch.len();
        bytes += batch.len() * row_bytes;
        chunk.push(batch);
    }
    chunks.push(chunk);
    chunks
}
