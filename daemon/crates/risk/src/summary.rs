//! What a long execution needs to know of a chunk that it spans, so that the chunk need not be read.

use fastbloom::BloomFilter;
use foldhash::{HashMap, HashSet};
use weir_schemas::Event;

use crate::RiskError;
use crate::span::{Reach, Span};
use crate::spans::Spans;
use crate::tally::Tally;

/// How many of the executions that start first are kept whole. A few long or late ones would blur the rest.
const OUTLIERS: usize = if cfg!(test) { 2 } else { 256 };
/// A false match only has the chunk read.
const FALSE_MATCHES: f64 = 0.002;

/// A chunk's outliers, and the rest of its executions as counts.
#[derive(Debug)]
pub struct Summary {
    outliers: Spans,
    /// The first start and the last end of the rest.
    start: i64,
    end: i64,
    reach: Reach,
    /// By environment and activity.
    counts: Vec<((u16, u32), u32)>,
    /// Their cases and resources.
    names: BloomFilter,
}

impl Summary {
    pub fn of(mut spans: Spans) -> Self {
        let mut starts = Vec::from_iter(spans.executions.iter().map(|span| span.start));
        let start = if starts.len() > OUTLIERS { *starts.select_nth_unstable(OUTLIERS).1 } else { i64::MAX };
        let outliers = spans.extract(|span| span.start < start);
        let Spans { executions, uses } = spans;

        let mut counts = HashMap::default();
        executions.iter().for_each(|span| *counts.entry((span.environment, span.activity)).or_default() += 1);
        let cases = executions.iter().map(|span| span.case);
        let distinct: HashSet<u64> = cases.chain(uses.iter().map(|used| used.resource)).collect();
        let mut names = BloomFilter::with_false_pos(FALSE_MATCHES).seed(&0).expected_items(distinct.len().max(1));
        distinct.iter().for_each(|name| _ = names.insert(name));
        Self {
            outliers,
            start,
            end: executions.iter().map(|span| span.end).max().unwrap_or(i64::MIN),
            reach: Reach::around(executions.iter().map(Span::reach)),
            counts: counts.into_iter().collect(),
            names,
        }
    }

    /// Adds, `times` over, the pairs of `new` with all but the outliers, and returns those. If the counts do not tell
    /// these pairs, it adds none and returns `None`.
    pub fn count_against(&self, new: &Spans, times: i64, tally: &mut Tally) -> Result<Option<&Spans>, RiskError> {
        let touches = |span: &Span| span.reach().touches(self.reach);
        let mut outer: HashMap<(u16, u32), i64> = HashMap::default();
        for span in new.executions.iter().filter(|span| touches(span)) {
            let may_share_case = span.case != Event::OWN_CASE && self.names.contains(&span.case);
            if self.start < span.start || span.end < self.end || may_share_case {
                return Ok(None);
            }
            *outer.entry((span.environment, span.activity)).or_default() += times;
        }
        if new.uses.iter().any(|used| touches(&used.span) && self.names.contains(&used.resource)) {
            return Ok(None);
        }
        for ((environment, activity), times) in outer {
            for &((_, inner), count) in self.counts.iter().filter(|((theirs, _), _)| *theirs == environment) {
                tally.count_nested(activity, inner, times * i64::from(count))?;
            }
        }
        Ok(Some(&self.outliers))
    }
}
