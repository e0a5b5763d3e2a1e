//! Inputs that hold the watermark back: for how long, and why.

use std::fmt;

use weir_schemas::Time;

const SECOND: i64 = 1_000_000;
/// How long an input may hold the watermark back, beyond its lateness, before it is named.
pub(crate) const PATIENCE: i64 = 60 * SECOND;
/// An input that has been read to its end for this long has no backlog to blame for being behind.
const CAUGHT_UP: i64 = 5 * SECOND;

/// An input that holds the watermark back for over a minute beyond its lateness.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    /// The input's name, which is empty for what is posted.
    pub input: String,
    /// Why.
    pub cause: HoldCause,
}

/// Why an input is behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HoldCause {
    /// It has more to read.
    Backlog,
    /// It keeps delivering events with old times.
    SlowClock,
    /// Its last answer is old.
    OldAnswer,
    /// Its records may not be read yet.
    Withheld,
    /// It cannot be reached, or its source has failed.
    Unreachable,
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.cause {
            HoldCause::Backlog => "it has a backlog to read",
            HoldCause::SlowClock => "its newest events have old times, as from a slow clock or a wrong time zone",
            HoldCause::OldAnswer => "it was last heard from too long ago",
            HoldCause::Withheld => "an open transaction withholds its records",
            HoldCause::Unreachable => "it cannot be reached",
        };
        let input = if self.input.is_empty() { "it" } else { &self.input };
        write!(f, "{input} holds back every deadline: {cause}. Set the source's max_hold to let time go on without it")
    }
}

/// How long something has been behind without a break, by the wall clock.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Delay {
    since: Option<Time>,
    /// When it was first at its end in that time.
    at_end_since: Option<Time>,
}

impl Delay {
    pub fn update(&mut self, is_behind: bool, now: Time) {
        if is_behind {
            self.since.get_or_insert(now);
        } else {
            *self = Self::default();
        }
    }

    pub fn note_end(&mut self, now: Time) {
        if self.since.is_some() {
            self.at_end_since.get_or_insert(now);
        }
    }

    pub fn has_lasted(&self, micros: i64, now: Time) -> bool {
        self.since.is_some_and(|since| now >= since.plus(micros))
    }

    /// Whether it stays behind although it has been read to its end.
    pub fn outlasts_backlog(&self, now: Time) -> bool {
        self.at_end_since.is_some_and(|since| now >= since.plus(CAUGHT_UP))
    }
}
