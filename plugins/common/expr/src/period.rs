//! Lengths of time as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

/// A length of time that is not negative, written as `250ms`, `1h30m`, `7d` or `PT5M`. A day is 24 hours.
///
/// ```
/// let period: weir_expr::Period = "1h 30m".parse().unwrap();
/// assert_eq!(period.micros(), 5_400_000_000);
/// assert_eq!(period.to_string(), "1h30m");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Period(i64);

/// Text that is no [`Period`].
#[derive(Debug, thiserror::Error)]
#[error("\"{0}\" is not a length of time such as \"250ms\", \"5s\", \"1h30m\" or \"7d\"")]
pub struct PeriodError(String);

/// About 10,000 years, which can still be written in days.
const MAX_MICROS: i64 = 3_652_500 * 86_400_000_000;
const UNITS: [(&str, i64); 6] =
    [("d", 86_400_000_000), ("h", 3_600_000_000), ("m", 60_000_000), ("s", 1_000_000), ("ms", 1_000), ("us", 1)];

impl Period {
    /// That many seconds.
    pub const fn from_secs(seconds: u32) -> Self {
        Self(seconds as i64 * 1_000_000)
    }

    /// That many microseconds, or none if negative.
    pub fn from_micros(micros: i64) -> Self {
        Self(micros.max(0))
    }

    /// The length in microseconds.
    pub fn micros(self) -> i64 {
        self.0
    }

    /// The length for timers.
    pub fn duration(self) -> Duration {
        Duration::from_micros(self.0.unsigned_abs())
    }
}

impl FromStr for Period {
    type Err = PeriodError;

    fn from_str(text: &str) -> Result<Self, PeriodError> {
        let length = text.trim().parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let micros = length.ok().and_then(|length| i64::try_from(length.as_micros()).ok());
        micros.filter(|micros| (0..=MAX_MICROS).contains(micros)).map(Self).ok_or_else(|| PeriodError(text.into()))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("0s");
        }
        let mut left = self.0;
        for (unit, micros) in UNITS {
            if left >= micros {
                write!(f, "{}{unit}", left / micros)?;
                left %= micros;
            }
        }
        Ok(())
    }
}

written_as_text!(Period, "250ms", "5s", "1h30m", "7d");
