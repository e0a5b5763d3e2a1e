//! Holds events back until the watermark passes them: a merge sort whose runs may leave memory.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use weir_schemas::{Events, Time};
use weir_spill::{Spill, Spilled};

/// A merge keeps one page of each run in memory, so pages are small.
const PAGE_BYTES: usize = 512 << 10;

/// Takes events in any order and gives them back by time, ties in the order they came.
///
/// Sorted input is never copied. Past its budget it spills sorted runs, and needs a further half MiB for each run
/// while it merges them. After an error it has lost events and must be dropped.
pub struct Reorder {
    spill: Arc<dyn Spill>,
    budget: usize,
    /// Batches not yet sorted. They are newer arrivals than every run.
    fresh: Vec<Events>,
    fresh_bytes: usize,
    fresh_oldest: i64,
    /// Sorted runs, none empty, in order of arrival.
    runs: Vec<VecDeque<Page>>,
    run_bytes: usize,
    len: usize,
}

/// Consecutive rows of a run.
struct Page {
    first: i64,
    last: i64,
    bytes: usize,
    rows: Rows,
}

enum Rows {
    Held(Box<Events>),
    Spilled(Box<dyn Spilled>),
}

impl Reorder {
    /// An empty buffer that keeps about `budget` bytes of events in memory.
    pub fn new(spill: Arc<dyn Spill>, budget: usize) -> Self {
        Self {
            spill,
            budget,
            fresh: Vec::new(),
            fresh_bytes: 0,
            fresh_oldest: i64::MAX,
            runs: Vec::new(),
            run_bytes: 0,
            len: 0,
        }
    }

    /// The number of events waiting.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether none are.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// About how large they are, in memory or not.
    pub(crate) fn bytes(&self) -> usize {
        self.fresh_bytes + self.runs.iter().flatten().map(|page| page.bytes).sum::<usize>()
    }

    /// Adds events, which must be later than any that [`Self::pop`] has given out.
    pub fn push(&mut self, events: Events) -> io::Result<()> {
        let Some(&oldest) = events.times().iter().min() else { return Ok(()) };
        self.len += events.len();
        self.fresh_oldest = self.fresh_oldest.min(oldest);
        self.fresh_bytes += events.bytes();
        self.fresh.push(events);
        if self.fresh_bytes + self.run_bytes > self.budget {
            self.spill_runs()?;
            self.seal(true)?;
        }
        Ok(())
    }

    /// The next batch of events at or before `watermark`. Events of one instant are always in one batch.
    pub fn pop(&mut self, watermark: Time) -> io::Result<Option<Events>> {
        if !self.fresh.is_empty() && self.fresh_oldest <= watermark.0 {
            self.reopen_short_runs();
            self.seal(false)?;
        }
        let cut = self.runs.iter().filter_map(VecDeque::front).map(|page| page.last).fold(watermark.0, i64::min);
        let mut parts = self.take_through(cut)?;
        self.len -= parts.iter().map(Events::len).sum::<usize>();
        if parts.len() <= 1 {
            return Ok(parts.pop());
        }
        let mut merged = None;
        sort(&parts, usize::MAX, |events| {
            merged = Some(events);
            Ok(())
        })?;
        Ok(merged)
    }

    /// Sorts what is left of earlier runs along with the fresh batches, if it is less, which spares a merge.
    fn reopen_short_runs(&mut self) {
        let fresh: usize = self.fresh.iter().map(Events::len).sum();
        let is_held = |page: &Page| matches!(page.rows, Rows::Held(_));
        if self.len <= 2 * fresh && self.runs.iter().flatten().all(is_held) {
            let held = |page: Page| if let Rows::Held(events) = page.rows { Some(*events) } else { None };
            self.fresh.splice(..0, self.runs.drain(..).flatten().filter_map(held));
            self.fresh_bytes += std::mem::take(&mut self.run_bytes);
        }
    }

    /// Turns the fresh batches into a run.
    fn seal(&mut self, spilled: bool) -> io::Result<()> {
        let fresh = std::mem::take(&mut self.fresh);
        let rows: usize = fresh.iter().map(Events::len).sum();
        let row_bytes = std::mem::take(&mut self.fresh_bytes).div_ceil(rows);
        let page_rows = (PAGE_BYTES / row_bytes).max(1);
        self.fresh_oldest = i64::MAX;

        let mut run = VecDeque::new();
        let mut add = |events: Events| {
            let first = events.times()[0];
            let last = events.times()[events.len() - 1];
            let bytes = events.len() * row_bytes;
            let rows = if spilled { Rows::Spilled(store(&*self.spill, &events)?) } else { Rows::Held(events.into()) };
            self.run_bytes += if spilled { 0 } else { bytes };
            run.push_back(Page { first, last, bytes, rows });
            Ok(())
        };
        if is_sorted(&fresh) {
            for events in &fresh {
                for first in (0..events.len()).step_by(page_rows) {
                    add(events.slice(first..events.len().min(first + page_rows)))?;
                }
            }
        } else {
            sort(&fresh, page_rows, add)?;
        }
        self.runs.push(run);
        Ok(())
    }

    fn spill_runs(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.run_bytes) == 0 {
            return Ok(());
        }
        for page in self.runs.iter_mut().flatten() {
            if let Rows::Held(events) = &page.rows {
                page.rows = Rows::Spilled(store(&*self.spill, events)?);
            }
        }
        Ok(())
    }

    /// Removes the events at or before `cut` from every run.
    fn take_through(&mut self, cut: i64) -> io::Result<Vec<Events>> {
        let mut parts = Vec::new();
        for run in &mut self.runs {
            while let Some(page) = run.pop_front_if(|page| page.first <= cut) {
                let events = match page.rows {
                    Rows::Held(events) => {
                        self.run_bytes -= page.bytes;
                        *events
                    }
                    Rows::Spilled(spilled) => Events::decode(spilled.load()?)?,
                };
                if page.last <= cut {
                    parts.push(events);
                    continue;
                }
                let taken = events.times().partition_point(|&time| time <= cut);
                parts.push(events.slice(0..taken));
                let rest = events.slice(taken..events.len());
                self.run_bytes += page.bytes;
                run.push_front(Page {
                    first: rest.times()[0],
                    last: page.last,
                    bytes: page.bytes,
                    rows: Rows::Held(rest.into()),
                });
            }
        }
        self.runs.retain(|run| !run.is_empty());
        Ok(parts)
    }
}

fn store(spill: &dyn Spill, events: &Events) -> io::Result<Box<dyn Spilled>> {
    let mut bytes = Vec::new();
    events.encode(&mut bytes)?;
    spill.store(&bytes)
}

/// The rows of `batches` by time, ties in the order given, in batches of up to `rows`.
fn sort(batches: &[Events], rows: usize, mut each: impl FnMut(Events) -> io::Result<()>) -> io::Result<()> {
    let mut order = Vec::with_capacity(batches.iter().map(Events::len).sum());
    for (events, batch) in batches.iter().zip(0u32..) {
        order.extend(events.times().iter().zip(0u32..).map(|(&time, row)| (time, batch, row)));
    }
    // Stable, and close to linear on input that is a few sorted runs.
    order.sort_by_key(|&(time, ..)| time);

    let schema = Events::schema();
    let columns: Vec<(&String, Vec<&dyn Array>)> = (schema.fields().iter().enumerate())
        .map(|(i, field)| (field.name(), batches.iter().map(|events| &**events.batch().column(i)).collect::<Vec<_>>()))
        .filter(|(_, arrays)| arrays.iter().any(|array| array.null_count() < array.len()))
        .collect();
    for chunk in order.chunks(rows) {
        let picks: Vec<_> = chunk.iter().map(|&(_, batch, row)| (batch as usize, row as usize)).collect();
        let gathered: Result<Vec<_>, _> = (columns.iter())
            .map(|(name, arrays)| arrow_select::interleave::interleave(arrays, &picks).map(|array| (name, array)))
            .collect();
        let batch = gathered.and_then(RecordBatch::try_from_iter).map_err(io::Error::other)?;
        each(Events::try_from(&batch).map_err(io::Error::other)?)?;
    }
    Ok(())
}

/// Whether the rows of `batches` are already in order.
fn is_sorted(batches: &[Events]) -> bool {
    batches.iter().flat_map(Events::times).is_sorted()
}
