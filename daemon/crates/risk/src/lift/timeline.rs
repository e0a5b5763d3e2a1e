//! Finds the executions that run during a stretch of time.

use crate::span::Span;

const BLOCK: usize = 32;

/// Spans in order of start, with the latest end of each block and of each block of blocks, to skip what is over.
pub struct Timeline {
    spans: Vec<Span>,
    block_ends: Vec<i64>,
    group_ends: Vec<i64>,
}

impl Timeline {
    pub fn new(mut spans: Vec<Span>) -> Self {
        spans.sort_unstable_by_key(|span| (span.start, span.end, span.case, span.status));
        let block_ends: Vec<i64> =
            spans.chunks(BLOCK).filter_map(|block| block.iter().map(|span| span.end).max()).collect();
        let group_ends = block_ends.chunks(BLOCK).filter_map(|group| group.iter().copied().max()).collect();
        Self { spans, block_ends, group_ends }
    }

    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// The executions of other cases that `span`, one of [`Self::spans`], would meet if it ended at `end`.
    pub fn met_by<'a>(&'a self, span: &'a Span, end: i64) -> impl Iterator<Item = &'a Span> {
        let begun = &self.spans[..self.spans.partition_point(|other| other.start <= end)];
        let blocks = begun.len().div_ceil(BLOCK);
        (0..blocks.div_ceil(BLOCK))
            .filter(move |&group| self.group_ends[group] >= span.start)
            .flat_map(move |group| group * BLOCK..blocks.min((group + 1) * BLOCK))
            .filter(move |&block| self.block_ends[block] >= span.start)
            .flat_map(move |block| begun[block * BLOCK..].iter().take(BLOCK))
            .filter(move |&other| other.end >= span.start && !other.shares_case(span) && !std::ptr::eq(other, span))
    }
}
