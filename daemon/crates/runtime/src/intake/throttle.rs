//! Decides when sources wait for consumers, so that the log neither passes its limit nor drops what they need.
//!
//! A consumer stays within half of history and saves after each quarter. A stream pins one more quarter, for replays.
//! So what they pin lies within the limit.

use weir_store::Position;

use super::ConsumerStatus;

/// The matrix is kept closer than that, as it is what people watch.
const MAX_UNCOUNTED_BYTES: u64 = 256 << 20;

pub struct Throttle {
    limit: u64,
    /// The slowest stream's position at the last look.
    slowest: u64,
    catch_up: CatchUp,
}

/// Where things stood when a stream last started from further back than the slowest.
#[derive(Default)]
struct CatchUp {
    stream_position: u64,
    log_end: u64,
}

impl Throttle {
    /// For a history of `limit` bytes.
    pub fn new(limit: u64) -> Self {
        Self { limit, slowest: u64::MAX, catch_up: CatchUp::default() }
    }

    /// `end` is the end of the log, read after `consumers`.
    pub fn should_wait(&mut self, consumers: &ConsumerStatus, end: Position) -> bool {
        self.is_stream_behind(consumers.slowest_stream.unwrap_or(end), end)
            || end.0 - consumers.risk_read.max(consumers.risk_saved).0 > MAX_UNCOUNTED_BYTES
            || end.0 - consumers.risk_saved.0 > self.limit / 2
    }

    /// A stream that starts from old history is behind through no fault of its own. Rather than stop until it has
    /// caught up, sources go on at half its pace.
    fn is_stream_behind(&mut self, Position(slowest): Position, Position(end): Position) -> bool {
        if slowest < std::mem::replace(&mut self.slowest, slowest) {
            self.catch_up = CatchUp { stream_position: slowest, log_end: end };
        }
        let read = slowest - self.catch_up.stream_position;
        let written = end - self.catch_up.log_end;
        end - slowest > self.limit / 2 && written > read / 2 + self.limit / 16
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_wait_for_a_matrix_that_is_far_behind_or_long_unsaved() {
        let waits = |limit, read, saved, end| {
            let consumers =
                ConsumerStatus { risk_read: Position(read), risk_saved: Position(saved), ..Default::default() };
            Throttle::new(limit).should_wait(&consumers, Position(end))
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
            while !throttle.is_stream_behind(Position(slowest), Position(end)) {
                end += 1;
            }
            end - slowest - 1
        };
        assert_eq!([0, 400, 1000, 1800, 2500].map(&mut lag_at), [1700, 1500, 1200, 800, 800]);
        assert_eq!(lag_at(1701), 1700, "another stream was added");
    }
}
