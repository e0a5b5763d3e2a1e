//! Counts the pairs of which one span contains the other.
//!
//! Taken in order of end, a span contains exactly those before it that start no earlier. So each span is filed under
//! its rank by start, and asks what is filed above that rank. Histograms over blocks of ranks, blocks of blocks and so
//! on answer in a few vector additions at any concurrency.

use super::sweep::{Band, add_histogram};

/// Ranks in a lowest block: the bits of its mask.
const BLOCK: usize = u16::BITS as usize;
/// Blocks in a block of the level above.
const FAN_OUT: usize = 8;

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
        let mut counts = vec![0; band.rows * band.width];
        let mut filed = vec![0u16; self.rows.len().div_ceil(BLOCK)];
        let mut blocks = Blocks::new(filed.len(), band.width);
        for (&row, &rank) in self.rows.iter().zip(&self.ranks) {
            let (block, bit) = (rank as usize / BLOCK, rank as usize % BLOCK);
            let counts = &mut counts[row as usize * band.width..][..band.width];
            let mut above = filed[block] >> bit;
            while above != 0 {
                counts[band.column(self.rows_by_rank[rank as usize + above.trailing_zeros() as usize])] += 1;
                above &= above - 1;
            }
            blocks.add_above(block, counts);

            let column = band.column(row);
            if column < band.width {
                filed[block] |= 1 << bit;
                blocks.file(block, column);
            }
        }
        counts
    }
}

/// A histogram for each block of each level, the lowest level first.
struct Blocks {
    levels: Vec<Vec<i64>>,
    width: usize,
    /// Nothing is filed from this lowest-level block on.
    frontier: usize,
}

impl Blocks {
    fn new(lowest: usize, width: usize) -> Self {
        let sizes = std::iter::successors(Some(lowest), |&size| (size > FAN_OUT).then(|| size.div_ceil(FAN_OUT)));
        Self { levels: sizes.map(|size| vec![0; size * width]).collect(), width, frontier: 0 }
    }

    #[inline]
    fn file(&mut self, mut block: usize, column: usize) {
        self.frontier = self.frontier.max(block + 1);
        for level in &mut self.levels {
            level[block * self.width + column] += 1;
            block /= FAN_OUT;
        }
    }

    /// Adds everything that is filed in blocks after `block`.
    #[inline]
    fn add_above(&self, block: usize, counts: &mut [i64]) {
        let (mut next, mut frontier) = (block + 1, self.frontier);
        for level in &self.levels {
            let siblings_end = next.next_multiple_of(FAN_OUT);
            for sibling in next..siblings_end.min(frontier) {
                add_histogram(counts, &level[sibling * self.width..]);
            }
            if siblings_end >= frontier {
                return;
            }
            (next, frontier) = (siblings_end / FAN_OUT, frontier.div_ceil(FAN_OUT));
        }
    }
}
