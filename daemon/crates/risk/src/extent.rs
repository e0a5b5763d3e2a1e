//! The stretches of time that some executions take up.

use crate::span::{Reach, Span};

const SLOT_BITS: u32 = 14;

/// Tells which history can overlap some executions. One late one among them does not draw in all that came since.
///
/// Time is cut into equal slots, so it may admit what only comes close.
pub struct Extent {
    whole: Reach,
    shift: u32,
    /// For each slot and one more, how many slots before it are taken.
    taken_before: Vec<u32>,
}

impl Extent {
    pub fn of(spans: &[Span]) -> Self {
        let whole = Reach::around(spans.iter().map(Span::reach));
        let shift = (u64::BITS - whole.hi.abs_diff(whole.lo).leading_zeros()).saturating_sub(SLOT_BITS);
        let mut extent = Self { whole, shift, taken_before: vec![0] };
        let mut change = vec![0i32; (1 << SLOT_BITS) + 1];
        for span in spans {
            let (first, past) = extent.slots(span.reach());
            change[first] += 1;
            change[past] -= 1;
        }
        let mut running = 0;
        let mut taken = 0;
        extent.taken_before.extend(change.into_iter().map(|change| {
            running += change;
            taken += u32::from(running > 0);
            taken
        }));
        extent
    }

    #[inline]
    pub fn touches(&self, reach: Reach) -> bool {
        self.whole.touches(reach) && {
            let (first, past) = self.slots(reach);
            self.taken_before[first] < self.taken_before[past]
        }
    }

    /// The first slot of `reach`, and the one after its last.
    #[inline]
    fn slots(&self, reach: Reach) -> (usize, usize) {
        let slot =
            |time: i64| (time.clamp(self.whole.lo, self.whole.hi).abs_diff(self.whole.lo) >> self.shift) as usize;
        (slot(reach.lo), slot(reach.hi) + 1)
    }
}
