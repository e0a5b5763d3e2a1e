//! The engine's clock. Its tables hold local times, and do not say of which zone.

use std::time::Duration;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use weir_expr::Zone;
use weir_schemas::Time;

const HOUR: i64 = 3_600_000_000;
/// Zones differ by multiples of this.
const QUARTER_HOUR: i64 = HOUR / 4;
/// With more doubt than this about the time, the two passes of an hour could not be told apart.
const MAX_SKEW: Duration = Duration::from_secs(1800);

#[derive(Clone)]
pub struct EngineClock {
    pub zone: Zone,
    /// How long a commit may take, and how far this clock may be from the host's.
    pub settle: Duration,
}

impl EngineClock {
    /// What it shows at `time`.
    pub fn reading(&self, time: Time) -> DateTime {
        self.zone.0.to_datetime(time.timestamp())
    }

    /// When it last showed `reading`, as of `then`. It shows an hour's readings twice when it goes back.
    pub fn time(&self, reading: DateTime, then: Time) -> Option<Time> {
        let times = self.zone.0.to_ambiguous_timestamp(reading);
        let later = times.later().ok().map(Time::from).filter(|&later| later <= then.plus(self.skew()));
        later.or_else(|| times.compatible().ok().map(Time::from))
    }

    /// How long new rows may come before those that have been read, which is longer while an hour repeats.
    pub fn settle_at(&self, now: Time) -> Duration {
        let offset = |micros| self.zone.0.to_offset(now.plus(micros).timestamp());
        self.settle + offset(-2 * HOUR).duration_since(offset(HOUR)).max(SignedDuration::ZERO).unsigned_abs()
    }

    /// Whether a `reading` that was taken between `since` and `now` is that of another zone.
    pub fn is_of_another_zone(&self, reading: DateTime, since: Time, now: Time) -> bool {
        let doubt = now.0 - since.0 + self.skew();
        let error = self.time(reading, now).map_or(0, |time| (time.0 - now.0).abs());
        let past_a_quarter = (error + doubt) % QUARTER_HOUR;
        doubt < QUARTER_HOUR / 2 && error > doubt && past_a_quarter <= 2 * doubt
    }

    fn skew(&self) -> i64 {
        self.settle.min(MAX_SKEW).as_micros() as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clock(zone: &str) -> EngineClock {
        EngineClock { zone: zone.parse().unwrap(), settle: Duration::from_secs(10) }
    }

    /// On this day the clocks of Berlin go back from 03:00 to 02:00, at 01:00 in UTC.
    fn local(time: &str) -> DateTime {
        format!("2026-10-25T{time}").parse().unwrap()
    }

    fn utc(time: &str) -> Time {
        Zone::default().time(&local(time).to_string()).unwrap()
    }

    #[test]
    fn a_repeated_reading_is_of_the_last_pass_that_has_come() {
        for (reading, then, meant) in [
            ("02:10", "00:10:01", "00:10"),
            ("02:10", "01:10:01", "01:10"),
            ("02:10", "01:09:55", "01:10"),
            ("02:50", "01:10", "00:50"),
            ("03:10", "01:10", "02:10"),
        ] {
            assert_eq!(clock("Europe/Berlin").time(local(reading), utc(then)), Some(utc(meant)), "{reading} at {then}");
        }
    }

    #[test]
    fn rows_take_an_hour_longer_to_settle_while_one_repeats() {
        let seconds = ["00:10", "01:10", "03:10"].map(|now| clock("Europe/Berlin").settle_at(utc(now)).as_secs());
        assert_eq!(seconds, [3610, 3610, 10]);
    }

    #[test]
    fn only_a_reading_that_is_out_by_quarters_of_an_hour_is_of_another_zone() {
        let is_foreign = |reading, since| clock("UTC").is_of_another_zone(local(reading), utc(since), utc("12:00"));
        for reading in ["06:59:58", "07:00:05", "13:00", "17:44:59"] {
            assert!(is_foreign(reading, "11:59:59"), "{reading}");
        }
        for reading in ["11:59:58", "12:00:05", "11:57", "11:40"] {
            assert!(!is_foreign(reading, "11:59:59"), "{reading}");
        }
        assert!(!is_foreign("11:00", "10:30"));
    }
}
