//! Any number of spans, given back in slices of time. What does not fit in memory is spilled.

use std::hash::Hash;
use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use rayon::slice::ParallelSliceMut;
use serde::{Deserialize, Serialize};
use weir_spill::{Spill, Spilled};

use crate::RiskError;
use crate::span::Span;
use crate::spans::{Spans, Use};

/// Past this many spans and uses in memory, about 160 MiB, they are spilled.
const MEMORY: usize = if cfg!(test) { 100 } else { 4_000_000 };
/// A merge holds one page of each spill in memory, so pages are small.
const PAGE: usize = if cfg!(test) { 8 } else { 1 << 14 };
const SLICE: usize = if cfg!(test) { 30 } else { 1 << 20 };

/// Spans, and those of them that have been taken back.
#[derive(Default, Serialize, Deserialize)]
pub struct Signed {
    pub added: Spans,
    pub removed: Spans,
}

pub struct SortedSpans {
    /// Those that have not been spilled.
    pub held: Signed,
    spill: Arc<dyn Spill>,
    /// Each with where its earliest reach begins.
    pages: Vec<(i64, Box<dyn Spilled>)>,
}

impl SortedSpans {
    pub fn new(spill: Arc<dyn Spill>) -> Self {
        Self { held: Signed::default(), spill, pages: Vec::new() }
    }

    /// Spills the spans that it holds, if they are many.
    pub fn keep_within_memory(&mut self) -> Result<(), RiskError> {
        if self.held.len() >= MEMORY { self.spill() } else { Ok(()) }
    }

    /// Visits the spans that stand, a slice at a time. With each is a bound before which no later reach begins.
    pub fn for_each_slice(
        &mut self,
        mut visit: impl FnMut(&mut Spans, i64) -> Result<(), RiskError>,
    ) -> Result<(), RiskError> {
        if self.pages.is_empty() {
            self.held.cancel();
            return visit(&mut self.held.added, i64::MAX);
        }
        self.spill()?;
        self.held = Signed::default();
        self.pages.sort_by_key(|&(first, _)| first);
        let mut pool = Signed::default();
        let mut left_over = 0;
        for (index, (_, page)) in self.pages.iter().enumerate() {
            let page: Signed = postcard::from_bytes(&page.load()?).map_err(io::Error::other)?;
            pool.added.extend(&page.added);
            pool.removed.extend(&page.removed);
            let next = self.pages.get(index + 1).map(|&(first, _)| first);
            if next.is_none() || pool.len() >= SLICE + 2 * left_over {
                let bound = next.unwrap_or(i64::MAX);
                let is_ready = |span: &Span| span.reach().lo < bound;
                let mut slice = Signed { added: pool.added.extract(is_ready), removed: pool.removed.extract(is_ready) };
                slice.cancel();
                visit(&mut slice.added, bound)?;
                left_over = pool.len();
            }
        }
        Ok(())
    }

    /// Each kind has pages of its own, in order of where their reaches begin.
    fn spill(&mut self) -> Result<(), RiskError> {
        let mut held = std::mem::take(&mut self.held);
        self.spill_pages(&mut held.added.executions, |span| span, |page| &mut page.added.executions)?;
        self.spill_pages(&mut held.removed.executions, |span| span, |page| &mut page.removed.executions)?;
        self.spill_pages(&mut held.added.uses, |used: &Use| &used.span, |page| &mut page.added.uses)?;
        self.spill_pages(&mut held.removed.uses, |used: &Use| &used.span, |page| &mut page.removed.uses)?;
        self.held = held;
        Ok(())
    }

    fn spill_pages<T: Copy + Send>(
        &mut self,
        items: &mut Vec<T>,
        span_of: impl Fn(&T) -> &Span + Sync,
        place_in: fn(&mut Signed) -> &mut Vec<T>,
    ) -> io::Result<()> {
        items.par_sort_unstable_by_key(|item| span_of(item).reach().lo);
        for items in items.chunks(PAGE) {
            let mut page = Signed::default();
            place_in(&mut page).extend(items);
            let bytes = postcard::to_stdvec(&page).map_err(io::Error::other)?;
            self.pages.push((span_of(&items[0]).reach().lo, self.spill.store(&bytes)?));
        }
        items.clear();
        Ok(())
    }
}

impl Signed {
    fn len(&self) -> usize {
        [&self.added, &self.removed].iter().map(|spans| spans.executions.len() + spans.uses.len()).sum()
    }

    /// Takes the removed spans out of the added ones.
    pub fn cancel(&mut self) {
        subtract(&mut self.added.executions, &mut self.removed.executions);
        subtract(&mut self.added.uses, &mut self.removed.uses);
    }
}

fn subtract<T: Eq + Hash>(added: &mut Vec<T>, removed: &mut Vec<T>) {
    if !removed.is_empty() {
        let mut counts: HashMap<T, usize> = HashMap::default();
        removed.drain(..).for_each(|item| *counts.entry(item).or_default() += 1);
        added.retain(|item| counts.get_mut(item).filter(|count| **count > 0).map(|count| *count -= 1).is_none());
    }
}
