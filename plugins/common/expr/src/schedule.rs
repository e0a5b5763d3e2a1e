//! Cron schedules in a time zone.

use std::fmt;
use std::str::FromStr;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::tz::TimeZone;
use weir_schemas::Time;

const SECOND: i64 = 1_000_000;

/// A five-field cron schedule: minute, hour, day, month and weekday. It is in UTC until [`Self::in_zone`].
///
/// When the clocks change, a time of day still has one slot: the first of a repeated time, and the end of the gap for
/// a skipped one. A schedule with `*` or a step in its minute or hour keeps its pace in real time.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    source: String,
    cron: Cron,
    zone: Zone,
}

/// A time zone by its IANA name. The default is UTC.
#[derive(Clone, Debug, PartialEq)]
pub struct Zone(pub TimeZone);

/// Text that is no [`Schedule`] or no [`Zone`].
#[derive(Debug, thiserror::Error, PartialEq)]
pub enum ScheduleError {
    /// It is not a cron expression: the text, and why.
    #[error("\"{0}\" is not a five-field cron schedule such as \"30 2 * * mon-fri\": {1}")]
    Syntax(String, String),
    /// It names a day that no year has.
    #[error("the schedule \"{0}\" never falls due")]
    Never(String),
    /// No zone has that name.
    #[error("\"{0}\" is not a time zone such as \"Europe/Riga\" or \"UTC\"")]
    Zone(String),
}

impl Schedule {
    /// The same schedule on the clocks of `zone`.
    #[must_use]
    pub fn in_zone(self, zone: Zone) -> Self {
        Self { zone, ..self }
    }

    /// The first slot strictly after `time`; none beyond the calendar.
    pub fn next(&self, time: Time) -> Option<Time> {
        let from = self.zone.at(whole_second(time));
        self.cron.find_next_occurrence(&from, false).ok().map(|slot| slot.timestamp().into())
    }

    /// The last slot at or before `time`; none beyond the calendar.
    pub fn previous(&self, time: Time) -> Option<Time> {
        let from = self.zone.at(whole_second(time));
        self.cron.find_previous_occurrence(&from, true).ok().map(|slot| slot.timestamp().into())
    }

    /// The slots strictly after `time`, in order.
    pub fn after(&self, time: Time) -> impl Iterator<Item = Time> {
        std::iter::successors(self.next(time), |&slot| self.next(slot))
    }
}

fn whole_second(time: Time) -> Time {
    time.plus(-time.0.rem_euclid(SECOND))
}

impl FromStr for Schedule {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        let fields = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let parser = fields.fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = parser.parse(text).map_err(|error| ScheduleError::Syntax(text.into(), error.to_string()))?;
        let schedule = Self { source: text.trim().into(), cron, zone: Zone::default() };
        if schedule.next(Time(0)).is_some() { Ok(schedule) } else { Err(ScheduleError::Never(text.into())) }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

written_as_text!(Schedule, "30 2 * * mon-fri");

impl Zone {
    /// The instant of a time with an offset, or of a date or local time in this zone.
    pub fn time(&self, text: &str) -> Result<Time, String> {
        let local = || text.parse::<jiff::civil::DateTime>().and_then(|local| self.0.to_timestamp(local));
        let time = text.parse::<jiff::Timestamp>().or_else(|_| local());
        time.map(Time::from).map_err(|_| format!("\"{text}\" is not a time such as 2026-01-05T18:00:00Z"))
    }

    /// What the zone's clocks show at `time`.
    pub fn at(&self, time: Time) -> jiff::ZonedDateTime {
        time.timestamp().to_zoned_datetime(self.0.clone())
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl FromStr for Zone {
    type Err = ScheduleError;

    fn from_str(name: &str) -> Result<Self, ScheduleError> {
        TimeZone::get(name).map(Self).map_err(|_| ScheduleError::Zone(name.into()))
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.iana_name().unwrap_or("UTC"))
    }
}

written_as_text!(Zone, "Europe/Riga", "UTC");
