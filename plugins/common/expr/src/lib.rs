//! Conditions in CEL, durations and schedules.

mod period;

pub use period::{Period, PeriodError};
