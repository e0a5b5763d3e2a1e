//! Which findings are news, to be pushed, and which are history.

use serde::{Deserialize, Serialize};
use weir_schemas::{Events, Time};

/// Findings of the first backfill are history. That includes the deadlines of its unfinished cases, if they fell due
/// before weir first looked. Those that fall due later are news, and so is whatever a live event brings about.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct News {
    first_look: Time,
    backfill_through: Option<Time>,
    live_from: Time,
}

impl News {
    pub fn new(first_look: Time) -> Self {
        Self { first_look, backfill_through: Some(first_look), live_from: Time::MAX }
    }

    pub fn observe(&mut self, events: &Events, is_backfill: bool, now: Time) {
        if is_backfill {
            let newest = events.times().iter().copied().max().map(Time);
            self.backfill_through = self.backfill_through.max(newest.map(|newest| newest.min(now)));
        } else {
            // A row with both times comes at its end, and may break a model at its start.
            let starts = events.iter().map(|event| event.start().unwrap_or(event.time()));
            self.live_from = starts.fold(self.live_from, Time::min);
        }
    }

    /// The earliest time of a finding that is news.
    pub fn from(&self) -> Time {
        self.backfill_through.map_or(Time::MIN, |through| through.max(self.first_look).plus(1).min(self.live_from))
    }
}

#[cfg(test)]
mod tests {
    use weir_schemas::NewEvent;

    use super::*;

    #[test]
    fn a_live_execution_brings_news_from_its_start() {
        let execution = |start, end| {
            Events::from_iter([NewEvent { start: Some(Time(start)), time: Time(end), ..NewEvent::default() }])
        };
        let mut news = News::new(Time(100));
        news.observe(&execution(10, 20), true, Time(100));
        assert_eq!(news.from(), Time(101));
        news.observe(&execution(50, 150), false, Time(150));
        assert_eq!(news.from(), Time(50));
    }
}
