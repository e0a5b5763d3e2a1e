//! Counts the pairs of which one span contains the other.
//!
//! Taken in order of end, a span contains exactly those before it that start no earlier. So each span is filed under
//! its rank by start, and asks what is filed above that rank. Within its block of ranks it reads a bit mask; the blocks
//! above are a Fenwick tree of histograms, which takes a few vector additions at any concurrency.

use super::band::{Band, Rows, add_histogram};

/// Ranks in a block: the bits of its mask.
const BLOCK: usize = u16::BITS as usize;

pub struct Nesting<'a> {
    /// For each span in order of end, its row and its rank by start.
    rows: &'a [u32],
    ranks: Vec<u32>,
    rows_by_rank: Vec<u32>,
}

impl<'a> Nesting<'a> {
    pub fn new(by_start: &[u32], rows: &'a [u32]) -> Self {
        let mut ranks = vec![0; rows.len()];
        by_start.iter().zip(0..).for_each(|(&span, rank)| ranks[span as usize] = rank);
        Self { rows, ranks, rows_by_rank: by_start.iter().map(|&span| rows[span as usize]).collect() }
    }

    /// The nested pairs, each in the row of the outer span.
    pub fn count(&self, band: Band) -> Vec<i64> {
        let blocks = self.rows.len().div_ceil(BLOCK);
        let stride = band.stride();
        let mut counts = Rows::new(band, self.rows.len());
        let mut filed = vec![0u16; blocks];
        // Node `n` sums the blocks from `n` up to `n + lowest_bit(n)`. Nothing is filed after `last_block`.
        let mut tree = vec![0u32; blocks * stride];
        let mut last_block = 0;
        for (&row, &rank) in self.rows.iter().zip(&self.ranks) {
            let block = rank as usize / BLOCK;
            let bit = rank as usize % BLOCK;
            let counts = counts.row(row);
            let mut above = filed[block] >> bit;
            while above != 0 {
                counts[self.rows_by_rank[rank as usize + above.trailing_zeros() as usize] as usize - band.first] += 1;
                above &= above - 1;
            }
            let mut node = block + 1;
            while node <= last_block {
                add_histogram(counts, &tree[node * stride..]);
                node += lowest_bit(node);
            }

            let Some(column) = band.column(row) else { continue };
            filed[block] |= 1 << bit;
            last_block = last_block.max(block);
            let mut node = block;
            while node > 0 {
                tree[node * stride + column] += 1;
                node -= lowest_bit(node);
            }
        }
        counts.finish()
    }
}

#[inline]
fn lowest_bit(number: usize) -> usize {
    number & number.wrapping_neg()
}
