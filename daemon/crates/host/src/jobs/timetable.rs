//! Decides when a job runs. It is handed the time.

use weir_expr::Schedule;
use weir_schemas::Time;

const SECOND: i64 = 1_000_000;
const FIRST_PAUSE: i64 = 2 * SECOND;
const LONGEST_PAUSE: i64 = 3600 * SECOND;
/// A run dated further ahead than this was made under a wrong clock.
const CLOCK_ERROR: i64 = 24 * 3600 * SECOND;

/// A job is due when a slot has passed since its last successful run began.
///
/// So each slot has one run, however many slots were missed they share one, and a clock set back repeats none.
pub struct Timetable {
    schedule: Option<Schedule>,
    due: Option<Time>,
    pause: i64,
}

impl Timetable {
    /// With no `last_success`, the job is due at once.
    pub fn new(schedule: Option<Schedule>, last_success: Option<Time>, now: Time) -> Self {
        let mut timetable = Self { schedule, due: Some(now), pause: FIRST_PAUSE };
        if let Some(began) = last_success.filter(|&began| began <= now.plus(CLOCK_ERROR)) {
            timetable.succeeded(began);
        }
        timetable
    }

    /// When the next run falls due, which may be in the past.
    pub fn due(&self) -> Option<Time> {
        self.due
    }

    pub fn succeeded(&mut self, began: Time) {
        self.due = self.next_slot(began);
        self.pause = FIRST_PAUSE;
    }

    /// Tries again after a pause that doubles each time, or at the next slot if that is sooner.
    pub fn failed(&mut self, now: Time) {
        self.due = Some(now.plus(self.pause).min(self.next_slot(now).unwrap_or(Time::MAX)));
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
    }

    fn next_slot(&self, after: Time) -> Option<Time> {
        self.schedule.as_ref()?.next(after)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Time {
        text.parse::<jiff::Timestamp>().expect("a time").into()
    }

    /// The runs of a daily job at 02:30 in Berlin, in a daemon that is up for three days from `start`.
    fn runs(last_success: &str, start: &str) -> Vec<String> {
        let schedule =
            "30 2 * * *".parse::<Schedule>().expect("cron").in_zone("Europe/Berlin".parse().expect("a zone"));
        let mut timetable = Timetable::new(Some(schedule), Some(at(last_success)), at(start));
        let mut runs = Vec::new();
        for now in (0..3 * 24 * 60).map(|minute| at(start).plus(minute * 60 * SECOND)) {
            if timetable.due().is_some_and(|due| due <= now) {
                timetable.succeeded(now);
                runs.push(now.to_string());
            }
        }
        runs
    }

    #[test]
    fn a_skipped_or_repeated_local_time_has_one_run() {
        let spring = ["2026-03-28T01:30:00Z", "2026-03-29T01:00:00Z", "2026-03-30T00:30:00Z"];
        assert_eq!(runs("2026-03-27T01:30:00Z", "2026-03-27T12:00:00Z"), spring);
        let autumn = ["2026-10-24T00:30:00Z", "2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z"];
        assert_eq!(runs("2026-10-23T00:30:00Z", "2026-10-23T12:00:00Z"), autumn);
    }

    #[test]
    fn a_restart_or_a_request_in_the_repeated_hour_adds_no_run() {
        assert_eq!(runs("2026-10-25T00:30:00Z", "2026-10-25T01:10:00Z")[0], "2026-10-26T01:30:00Z");
        assert_eq!(runs("2026-10-25T01:10:00Z", "2026-10-25T01:11:00Z")[0], "2026-10-26T01:30:00Z");
    }

    #[test]
    fn a_week_of_downtime_is_caught_up_once() {
        let runs = runs("2026-01-01T01:30:00Z", "2026-01-08T12:00:00Z");
        assert_eq!(runs[..2], ["2026-01-08T12:00:00Z", "2026-01-09T01:30:00Z"]);
    }

    #[test]
    fn a_clock_set_back_repeats_nothing_and_a_wild_one_blocks_nothing() {
        assert_eq!(runs("2026-01-01T01:30:00Z", "2026-01-01T01:00:00Z")[0], "2026-01-02T01:30:00Z");
        assert_eq!(runs("2036-01-01T01:30:00Z", "2026-01-01T01:00:00Z")[0], "2026-01-01T01:00:00Z");
    }

    #[test]
    fn failures_are_retried_ever_later_but_miss_no_slot() {
        let mut timetable = Timetable::new("* * * * *".parse().ok(), None, Time(0));
        let tries = std::iter::from_fn(|| timetable.due().inspect(|&now| timetable.failed(now)));
        assert_eq!(Vec::from_iter(tries.take(7).map(|time| time.0 / SECOND)), [0, 2, 6, 14, 30, 60, 120]);
    }
}
