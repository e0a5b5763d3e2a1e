//! Decides when sources wait for consumers, so that the log neither passes its limit nor drops what they need.
//!
//! A consumer stays within half of history and saves after each quarter. A stream pins one more quarter, for replays.
//! So what they pin lies within the limit.

use weir_store::Position;

use super::ConsumerStatus;

/// The matrix is kept closer than that, as it is what people watch.
const MAX_UNCOUNTED_BYTES: u64 = 256 << 20;

pub struct Throttle {
    risk_read: Leash,
    risk_saved: Leash,
    slowest_stream: Leash,
}

/// How far one position may trail the end of the log.
struct Leash {
    length: u64,
    /// The position at the last look.
    position: u64,
    catch_up: CatchUp,
}

/// Where things stood when a consumer last started from further back.
#[derive(Default)]
struct CatchUp {
    position: u64,
    log_end: u64,
}

impl Throttle {
    /// For a history of `limit` bytes.
    pub fn new(limit: u64) -> Self {
        Self {
            risk_read: Leash::new(MAX_UNCOUNTED_BYTES),
            risk_saved: Leash::new(limit / 2),
            slowest_stream: Leash::new(limit / 2),
        }
    }

    /// `end` is the end of the log, read after `consumers`.
    pub fn should_wait(&mut self, consumers: &ConsumerStatus, end: Position) -> bool {
        self.slowest_stream.is_taut(consumers.slowest_stream.unwrap_or(end), end)
            || self.risk_read.is_taut(consumers.risk_read.max(consumers.risk_saved).unwrap_or(end), end)
            || self.risk_saved.is_taut(consumers.risk_saved.unwrap_or(end), end)
    }
}

impl Leash {
    fn new(length: u64) -> Self {
        Self { length, position: u64::MAX, catch_up: CatchUp::default() }
    }

    /// A consumer that starts from old history is behind through no fault of its own. Rather than stop until it has
    /// caught up, sources go on at half its pace.
    fn is_taut(&mut self, Position(position): Position, Position(end): Position) -> bool {
        if position < std::mem::replace(&mut self.position, position) {
            self.catch_up = CatchUp { position, log_end: end };
        }
        let read = position - self.catch_up.position;
        let written = end - self.catch_up.log_end;
        end - position > self.length && written > read / 2 + self.length / 8
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_wait_for_a_matrix_that_is_far_behind_or_long_unsaved() {
        let waits = |limit, read, saved, end| {
            let consumers = |read, saved| ConsumerStatus {
                risk_read: Some(Position(read)),
                risk_saved: Some(Position(saved)),
                ..Default::default()
            };
            let mut throttle = Throttle::new(limit);
            assert!(!throttle.should_wait(&consumers(0, 0), Position(0)));
            throttle.should_wait(&consumers(read, saved), Position(end))
        };
        assert!(!waits(1600, 900, 100, 900));
        assert!(waits(1600, 901, 100, 901));
        assert!(!waits(u64::MAX, 1, 0, MAX_UNCOUNTED_BYTES + 1));
        assert!(waits(u64::MAX, 0, 0, MAX_UNCOUNTED_BYTES + 1));
    }

    #[test]
    fn a_stream_that_starts_a_whole_history_behind_slows_sources_until_it_is_within_half() {
        let mut throttle = Throttle::new(1600);
        let mut end = 1600;
        let mut lag_at = |slowest| {
            while !throttle.slowest_stream.is_taut(Position(slowest), Position(end)) {
                end += 1;
            }
            end - slowest - 1
        };
        assert_eq!([0, 400, 1000, 1800, 2500].map(&mut lag_at), [1700, 1500, 1200, 800, 800]);
        assert_eq!(lag_at(1701), 1700, "another stream was added");
    }
}
