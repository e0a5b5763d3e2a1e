//! Conditions in CEL, durations and schedules.
