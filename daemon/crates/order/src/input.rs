//! How far one input (a file, a partition, an agent) has come in event time.

use serde::{Deserialize, Serialize};
use weir_schemas::Time;

use crate::hold::Delay;

/// How long an input at its end must be silent to be idle.
const SILENCE: i64 = 1_000_000;
/// The longest jump that is believed when nothing follows to confirm or contradict it.
const PLAUSIBLE_JUMP: i64 = 3_600_000_000;

/// Whether more can be expected of an input just now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    /// There is more to read.
    #[default]
    Reading,
    /// It is connected and has been read to its end.
    AtEnd,
    /// It was so when it was last asked, at this time. What has happened to it since is not known.
    WasAtEnd(Time),
    /// It has records that may not be read yet, as behind an open transaction.
    Withheld,
    /// It cannot be reached, which is never taken for silence.
    Unreachable,
}

/// Times are microseconds. Only what the events have shown is saved: after a restart the input counts as unread.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Input {
    /// The newest event time that is not a lone jump.
    pub reached: Option<i64>,
    /// A time beyond `reached` that waits for a second event to confirm it.
    jump: Option<i64>,
    /// Whether it is in the middle of events that may be in any order.
    pub backfilling: bool,
    /// The oldest event of its last delivery.
    #[serde(skip)]
    pub last_delivery: Option<i64>,
    #[serde(skip)]
    pub activity: Activity,
    #[serde(skip)]
    silent_since: Option<Time>,
    #[serde(skip)]
    pub delay: Delay,
}

impl Input {
    /// Notes events that are in order but for `lateness`, and returns how far behind the worst of them was.
    pub fn follow(&mut self, times: &[i64], lateness: i64) -> i64 {
        let mut worst = 0;
        for &time in times {
            let is_near = |reached: i64| time <= reached.saturating_add(lateness);
            match self.reached {
                Some(reached) if is_near(reached) => {
                    worst = worst.max(reached.saturating_sub(time));
                    self.reached = Some(reached.max(time));
                    self.jump = None;
                }
                _ => self.keep_two_newest(time),
            }
            self.settle(lateness);
        }
        worst
    }

    /// Notes events in any order. Only the very newest can be told to be a lone jump.
    pub fn backfill(&mut self, times: &[i64], lateness: i64) {
        times.iter().for_each(|&time| self.keep_two_newest(time));
        self.settle(lateness);
    }

    /// Notes that something was delivered, or that the silence so far proves nothing.
    pub fn break_silence(&mut self) {
        self.silent_since = None;
    }

    pub fn set_activity(&mut self, activity: Activity, now: Time) {
        self.activity = activity;
        match activity {
            Activity::Reading => {}
            Activity::Withheld | Activity::Unreachable => self.break_silence(),
            Activity::AtEnd | Activity::WasAtEnd(_) => {
                self.backfilling = false;
                self.silent_since.get_or_insert(now);
                self.delay.note_end(now);
            }
        }
    }

    /// The time up to which its silence is known, if that is not the present.
    pub fn silent_through(&self) -> Option<i64> {
        if let Activity::WasAtEnd(then) = self.activity { Some(then.0) } else { None }
    }

    /// Forgets what lies after `now`.
    pub fn forget_future(&mut self, now: Time) {
        self.reached.take_if(|reached| *reached > now.0);
        self.jump.take_if(|jump| *jump > now.0);
    }

    /// Whether it is idle. If so, its last event now counts if it is a modest jump from the `furthest` that any input
    /// has reached, and not in the future.
    pub fn check_idle(&mut self, now: Time, furthest: Option<i64>) -> bool {
        let is_at_end = matches!(self.activity, Activity::AtEnd | Activity::WasAtEnd(_));
        if !is_at_end || now < self.silent_since.get_or_insert(now).plus(SILENCE) {
            return false;
        }
        let limit = furthest.map_or(now.0, |furthest| furthest.saturating_add(PLAUSIBLE_JUMP).min(now.0));
        self.reached = self.reached.max(self.jump.take_if(|jump| *jump <= limit));
        true
    }

    fn keep_two_newest(&mut self, time: i64) {
        self.reached = self.reached.max(self.jump.min(Some(time)));
        self.jump = self.jump.max(Some(time));
    }

    /// A step within `lateness` is no jump.
    fn settle(&mut self, lateness: i64) {
        if let Some(reached) = self.reached {
            self.reached = self.reached.max(self.jump.take_if(|jump| *jump <= reached.saturating_add(lateness)));
        }
    }
}
