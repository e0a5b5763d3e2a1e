//! What counts alone cannot tell, and is estimated from the executions that ended last.

use weir_schemas::Time;

use crate::lift::Lifts;
use crate::sharing::Sharing;
use crate::span::Span;
use crate::spans::Spans;

/// How many of the executions that ended last give failure lift, and the chance of meeting on a resource.
pub const RECENT: usize = 1_000_000;

#[derive(Debug, Default)]
pub struct Estimates {
    pub lifts: Lifts,
    pub sharing: Sharing,
}

impl Estimates {
    /// The activities of `spans` are numbers into `labels`.
    pub fn of(spans: Spans, labels: &[String]) -> Self {
        let sharing = Sharing::of(spans.uses, &spans.executions, labels);
        Self { lifts: Lifts::estimate(spans.executions, labels), sharing }
    }
}

/// Cuts `spans` down to those that estimates are taken from. If that drops any, returns the earliest end that stays.
pub fn keep_recent(spans: &mut Spans) -> Option<Time> {
    let order = |span: &Span| (span.end, span.start, span.case);
    let surplus = spans.len().checked_sub(RECENT).filter(|&surplus| surplus > 0)?;
    let first = *spans.executions.select_nth_unstable_by_key(surplus, order).1;
    spans.executions.drain(..surplus);
    spans.uses.retain(|used| order(&used.span) >= order(&first));
    Some(Time(first.end))
}
