//! The wall clock, and pacing for work whose cost varies.

use std::time::{Duration, Instant};

use weir_schemas::Time;

/// The time on this host.
pub fn now() -> Time {
    jiff::Timestamp::now().into()
}

/// Spaces out a recurring task, so that however slow it gets, it takes only a set share of its thread's time.
pub(crate) struct Pace {
    interval: Duration,
    rest_per_work: u32,
    next: Instant,
}

impl Pace {
    /// Due after `interval`, or after `rest_per_work` times the length of the last run if that is longer.
    pub fn new(interval: Duration, rest_per_work: u32) -> Self {
        Self { interval, rest_per_work, next: Instant::now() + interval }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next
    }

    pub fn run<T>(&mut self, task: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let outcome = task();
        self.ran_since(began);
        outcome
    }

    /// Notes a run that has just ended.
    pub fn ran_since(&mut self, began: Instant) {
        self.next = Instant::now() + self.interval.max(began.elapsed() * self.rest_per_work);
    }
}
