//! How long something took, as logs write it.

use jiff::{Span, SpanRelativeTo};
use schemars::JsonSchema;

use super::bad_time;
use crate::error::RecordError;
use crate::record::words_of;

/// A thousand years, in microseconds.
const LONGEST: f64 = 1000.0 * 366.0 * 86_400e6;

weir_schemas::words! {
    /// The unit of a duration that is a bare number.
    #[derive(JsonSchema)]
    #[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
    pub enum DurationUnit {
        /// Nanoseconds
        Ns = "ns",
        /// Microseconds
        Us = "us",
        /// Milliseconds
        Ms = "ms",
        /// Seconds
        S = "s",
        /// Minutes
        Min = "min",
        /// Hours
        H = "h",
        /// Days
        D = "d",
    }
}

impl DurationUnit {
    /// The unit that a field's name ends with, as `duration_ms` and `Elapsed (seconds)` do.
    pub(crate) fn in_name(field: &str) -> Option<Self> {
        Some(match words_of(field).last()?.as_str() {
            "ns" | "nano" | "nanos" | "nanoseconds" => Self::Ns,
            "us" | "µs" | "usec" | "micros" | "microseconds" => Self::Us,
            "ms" | "msec" | "millis" | "milliseconds" => Self::Ms,
            "s" | "sec" | "secs" | "seconds" => Self::S,
            "min" | "mins" | "minutes" => Self::Min,
            "h" | "hours" => Self::H,
            "days" => Self::D,
            _ => return None,
        })
    }

    fn micros(self) -> f64 {
        match self {
            Self::Ns => 1e-3,
            Self::Us => 1.0,
            Self::Ms => 1e3,
            Self::S => 1e6,
            Self::Min => 60e6,
            Self::H => 3600e6,
            Self::D => 86_400e6,
        }
    }
}

/// The microseconds in `text`. Only a bare number needs a `unit`.
pub(crate) fn read_duration(text: &str, unit: Option<DurationUnit>) -> Result<i64, RecordError> {
    let micros = match (text.trim().parse::<f64>(), unit) {
        (Ok(number), Some(unit)) => Some(number * unit.micros()),
        (Ok(0.0), None) => Some(0.0),
        (Ok(_), None) => return Err(bad_time(text, "has no unit; set --duration-unit to ns, us, ms, s, min, h or d")),
        (Err(_), _) => spelled_duration(text),
    };
    let micros = micros.filter(|micros| micros.abs() < LONGEST).map(|micros| micros.round() as i64);
    micros.ok_or_else(|| bad_time(text, "is not a duration such as 1m 10s, 00:01:10 or PT70S"))
}

/// The microseconds in a duration that names its units, or is written like a clock.
pub(crate) fn spelled_duration(text: &str) -> Option<f64> {
    // Slurm puts a dash after the days.
    let span: Span = match text.trim().split_once('-') {
        Some((days, clock)) if days.parse::<u32>().is_ok() => format!("{days}d {clock}").parse().ok()?,
        _ => text.trim().parse().ok()?,
    };
    Some(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_secs_f64() * 1e6)
}
