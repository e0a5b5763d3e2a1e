//! Cuts a long run of spans into slices that fit the cache and can be counted side by side.

use std::ops::Range;

use crate::span::{Reach, Span};

/// Tests use short slices, so that small inputs cross their edges.
pub const SHORTEST: usize = if cfg!(test) { 40 } else { 1 << 16 };
const BLOCK: usize = if cfg!(test) { 8 } else { 512 };

/// A slice answers for the pairs whose earlier span is its own.
pub struct Slice {
    pub own: Range<usize>,
    /// The later spans that may touch one of its own, in order of end.
    pub reaching_back: Vec<Span>,
}

/// `spans` are in order of end.
pub fn cut(spans: &[Span]) -> Vec<Slice> {
    let blocks: Vec<Reach> = spans.chunks(BLOCK).map(|block| Reach::around(block.iter().map(Span::reach))).collect();
    // Each slice ends by storing its cells, which must not outweigh counting them.
    let activities = spans.iter().map(|span| span.activity as usize + 1).max().unwrap_or(0);
    let shortest = SHORTEST.max(activities * activities / 4).div_ceil(BLOCK);

    let mut slices = Vec::new();
    let mut first = 0;
    let mut length = shortest;
    while first < blocks.len() {
        let after = (first + length).min(blocks.len());
        let reach = Reach::around(blocks[first..after].iter().copied());
        let later = spans.chunks(BLOCK).zip(&blocks).skip(after).filter(|(_, block)| block.touches(reach));
        let touching = later.flat_map(|(spans, _)| spans).filter(|span| span.reach().touches(reach));
        // These are counted twice more, so the slice grows until they are few beside it.
        let most = length * BLOCK / 4;
        let reaching_back: Vec<Span> = touching.take(most + 1).copied().collect();
        if reaching_back.len() > most {
            length *= 2;
            continue;
        }
        slices.push(Slice { own: first * BLOCK..(after * BLOCK).min(spans.len()), reaching_back });
        first = after;
        length = shortest;
    }
    slices
}
