//! Dense counts for some columns of a slice's matrix, laid out for vector additions.

/// Histograms are padded to a multiple of this, so that adding them needs no loop over a remainder.
const LANES: usize = 8;

/// Some neighbouring columns, with all rows.
#[derive(Clone, Copy)]
pub struct Band {
    pub first: usize,
    pub width: usize,
    pub rows: usize,
}

impl Band {
    /// The column of the activity that has `row`, if it lies in the band.
    #[inline]
    pub fn column(self, row: u32) -> Option<usize> {
        Some((row as usize).wrapping_sub(self.first)).filter(|&column| column < self.width)
    }

    /// The length of a histogram.
    #[inline]
    pub fn stride(self) -> usize {
        self.width.next_multiple_of(LANES)
    }
}

/// Rows of 32-bit counts, twice as quick to add to as wide ones, which are carried into totals before they overflow.
pub struct Rows {
    band: Band,
    narrow: Vec<u32>,
    totals: Vec<i64>,
    safe_uses: usize,
    uses_left: usize,
}

impl Rows {
    /// Rows for a slice of `spans`, the most that one use of a row may add to a count.
    pub fn new(band: Band, spans: usize) -> Self {
        let safe_uses = if cfg!(test) { 7 } else { u32::MAX as usize / spans.max(1) };
        let narrow = vec![0; band.rows * band.stride()];
        let totals = vec![0; band.rows * band.width];
        Self { band, narrow, totals, safe_uses, uses_left: safe_uses }
    }

    #[inline]
    pub fn row(&mut self, row: u32) -> &mut [u32] {
        if self.uses_left == 0 {
            self.carry();
        }
        self.uses_left -= 1;
        &mut self.narrow[row as usize * self.band.stride()..][..self.band.stride()]
    }

    /// The counts, row by row, without padding.
    pub fn finish(mut self) -> Vec<i64> {
        self.carry();
        self.totals
    }

    #[cold]
    fn carry(&mut self) {
        for (totals, narrow) in self.totals.chunks_mut(self.band.width).zip(self.narrow.chunks_mut(self.band.stride()))
        {
            totals.iter_mut().zip(narrow).for_each(|(total, count)| *total += i64::from(std::mem::take(count)));
        }
        self.uses_left = self.safe_uses;
    }
}

#[inline]
pub fn add_histogram(row: &mut [u32], histogram: &[u32]) {
    for (counts, more) in row.as_chunks_mut::<LANES>().0.iter_mut().zip(histogram.as_chunks::<LANES>().0) {
        *counts = std::array::from_fn(|lane| counts[lane] + more[lane]);
    }
}
