//! Counts the overlapping pairs in a set of spans, by pair of activities.
//!
//! There is one operation: count a set. The pairs between two sets are those of their union less those of each, which
//! is how slices of time, late arrivals and retractions are all handled.

mod band;
mod cells;
mod nesting;
mod order;
mod slices;
mod sweep;

use foldhash::HashMap;
use rayon::prelude::*;
use weir_schemas::Event;

pub use self::cells::{Cells, Overlaps};
use crate::RiskError;
use crate::span::Span;
use crate::spans::Use;

/// Up to this many spans are quicker to compare than to sweep.
const FEW: usize = 24;

/// The pairs of a set, and those among them that lie within one case.
#[derive(Debug)]
pub struct Pairs {
    pub all: Cells,
    pub same_case: Cells,
}

impl Pairs {
    pub fn new(max_cells: usize) -> Self {
        Self { all: Cells::new(max_cells), same_case: Cells::new(max_cells) }
    }

    /// Adds the pairs of `spans` within each environment, `times` over.
    pub fn count(&mut self, spans: &mut [Span], times: i64) -> Result<(), RiskError> {
        if spans.iter().all(|span| span.environment == spans[0].environment) {
            return self.count_together(spans, times);
        }
        spans.par_sort_by_key(|span| span.environment);
        spans
            .chunk_by_mut(|a, b| a.environment == b.environment)
            .try_for_each(|spans| self.count_together(spans, times))
    }

    fn count_together(&mut self, spans: &mut [Span], times: i64) -> Result<(), RiskError> {
        order::sort_by_end(spans);
        if spans.len() <= slices::SHORTEST {
            return self.count_slice(spans, times);
        }
        let max_cells = self.all.limit();
        let counted = slices::cut(spans)
            .into_par_iter()
            .try_fold(
                || Self::new(max_cells),
                |mut pairs, slice| {
                    let joined = [&spans[slice.own.clone()], &slice.reaching_back].concat();
                    pairs.count_slice(&joined, times)?;
                    pairs.count_slice(&slice.reaching_back, -times)?;
                    Ok(pairs)
                },
            )
            .try_reduce(|| Self::new(max_cells), Self::merged)?;
        *self = std::mem::replace(self, Self::new(max_cells)).merged(counted)?;
        Ok(())
    }

    /// Adds, `times` over, the pairs among the users of each resource, except pairs of readers.
    pub fn count_by_resource(&mut self, uses: &mut [Use], times: i64) -> Result<(), RiskError> {
        uses.par_sort_by_key(|used| used.resource);
        let mut users = Vec::new();
        for uses in uses.chunk_by(|a, b| a.resource == b.resource).filter(|uses| uses.len() > 1) {
            users.clear();
            users.extend(uses.iter().map(|used| used.span));
            self.count(&mut users, times)?;
            users.clear();
            users.extend(uses.iter().filter(|used| used.only_reads).map(|used| used.span));
            self.count(&mut users, -times)?;
        }
        Ok(())
    }

    fn merged(self, other: Self) -> Result<Self, RiskError> {
        Ok(Self { all: self.all.merged(other.all)?, same_case: self.same_case.merged(other.same_case)? })
    }

    /// `spans` are in order of end.
    fn count_slice(&mut self, spans: &[Span], times: i64) -> Result<(), RiskError> {
        if spans.len() <= FEW {
            compare(spans, |_, _| true, times, &mut self.all)?;
            return compare(spans, Span::shares_case, times, &mut self.same_case);
        }
        if spans.iter().all(|span| span.shares_case(&spans[0])) {
            let mut both = Cells::new(self.all.limit());
            sweep::count(spans, times, &mut both)?;
            return self.all.add_all(&both, 1).and(self.same_case.add_all(&both, 1));
        }
        sweep::count(spans, times, &mut self.all)?;
        for_each_case(spans, |case| match case.len() {
            ..=FEW => compare(case, |_, _| true, times, &mut self.same_case),
            _ => sweep::count(case, times, &mut self.same_case),
        })
    }
}

fn compare(
    spans: &[Span],
    counts: impl Fn(&Span, &Span) -> bool,
    times: i64,
    cells: &mut Cells,
) -> Result<(), RiskError> {
    let mut furthest = i64::MIN;
    for (i, later) in spans.iter().enumerate() {
        let reach = later.reach();
        if reach.lo < furthest {
            for earlier in spans[..i].iter().filter(|earlier| earlier.reach().touches(reach) && counts(earlier, later))
            {
                cells.add(earlier.activity, later.activity, Overlaps::of(earlier, later), times)?;
            }
        }
        furthest = furthest.max(reach.hi);
    }
    Ok(())
}

/// Visits the spans of each case that has several, in their given order.
fn for_each_case(spans: &[Span], visit: impl FnMut(&[Span]) -> Result<(), RiskError>) -> Result<(), RiskError> {
    // Cases are numbered as they begin, so that those which run together are gathered together.
    let mut numbers: HashMap<u64, usize> = HashMap::default();
    let mut sizes = Vec::new();
    let in_cases = || spans.iter().filter(|span| span.case != Event::OWN_CASE);
    let number_of = |span: &Span| {
        let number = *numbers.entry(span.case).or_insert_with(|| {
            sizes.push(0);
            sizes.len() - 1
        });
        sizes[number] += 1;
        number
    };
    let cases = Vec::from_iter(in_cases().map(number_of));

    let mut total = 0;
    let mut places = sizes;
    for place in &mut places {
        let size = std::mem::replace(place, total);
        total += size;
    }
    let mut gathered = spans[..total].to_vec();
    for (span, case) in in_cases().zip(cases) {
        gathered[places[case]] = *span;
        places[case] += 1;
    }
    gathered.chunk_by(|a, b| a.case == b.case).filter(|case| case.len() > 1).try_for_each(visit)
}
