//! An execution reduced to what counting needs.

use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Status, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    pub start: i64,
    pub end: i64,
    pub pad: i64,
    pub case: u64,
    pub activity: u32,
    pub environment: u16,
    pub status: Status,
}

impl Span {
    #[inline]
    pub fn reach(&self) -> Reach {
        Reach::padded(self.start, self.end, self.pad)
    }

    #[inline]
    pub fn shares_case(&self, other: &Self) -> bool {
        self.case == other.case && self.case != Event::OWN_CASE
    }
}

/// A padded stretch of time. Two executions overlap, in some flavour, exactly when their reaches touch.
///
/// Padded ends must cross, while bare ends need only be equal. Counting in half microseconds, with the odd half given
/// to one side or the other, turns both rules into `lo < hi`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    pub lo: i64,
    pub hi: i64,
}

impl Reach {
    /// Touches nothing.
    pub const NONE: Self = Self { lo: i64::MAX, hi: i64::MIN };

    #[inline]
    fn padded(start: i64, end: i64, pad: i64) -> Self {
        Self { lo: 2 * (start - pad) + i64::from(pad > 0), hi: 2 * (end + pad) + i64::from(pad == 0) }
    }

    /// The smallest reach that covers all of `reaches`.
    pub fn around(reaches: impl IntoIterator<Item = Self>) -> Self {
        reaches.into_iter().fold(Self::NONE, |a, b| Self { lo: a.lo.min(b.lo), hi: a.hi.max(b.hi) })
    }

    /// An instant.
    pub fn at(time: Time) -> Self {
        let time = time.0.clamp(-Padding::FARTHEST, Padding::FARTHEST);
        Self::padded(time, time, 0)
    }

    /// The first and the last instant that it covers.
    pub fn times(self) -> (Time, Time) {
        (Time(self.lo.div_euclid(2)), Time(self.hi.div_euclid(2)))
    }

    /// All time before `horizon`.
    pub fn before(horizon: Time) -> Self {
        Self { lo: i64::MIN, hi: horizon.0.saturating_mul(2) }
    }

    #[inline]
    pub fn touches(self, other: Self) -> bool {
        self.lo < other.hi && other.lo < self.hi
    }
}

/// The overlap factor in millionths, so that a pad is exact: in floats, 0.29 x 100 falls short of 29.
#[derive(Clone, Copy, Debug)]
pub struct Padding(i64);

impl Padding {
    const WHOLE: i64 = 1_000_000;
    /// Some 18,000 years: past any calendar, and small enough that no reach overflows.
    const FARTHEST: i64 = 1 << 59;

    pub fn new(factor: f64) -> Self {
        Self((factor.clamp(0.0, 1.0) * Self::WHOLE as f64).round() as i64)
    }

    /// The start, end and pad of an execution.
    #[inline]
    pub fn measure(self, execution: Event<'_>) -> (i64, i64, i64) {
        let end = execution.time().0.clamp(-Self::FARTHEST, Self::FARTHEST);
        let start = execution.start().map_or(end, |start| start.0.clamp(-Self::FARTHEST, end));
        let duration = end - start;
        (start, end, duration / Self::WHOLE * self.0 + duration % Self::WHOLE * self.0 / Self::WHOLE)
    }

    #[inline]
    pub fn reach(self, execution: Event<'_>) -> Reach {
        let (start, end, pad) = self.measure(execution);
        Reach::padded(start, end, pad)
    }
}
