//! Times of day and schedules.

use crate::support::*;
use weir_stream::Stream;

const CUT_OFF: &str = r#"
name = "cut-off"
timezone = "Europe/Riga"
steps.ordered = {}
steps.sent = { after = ["ordered"], earliest = "09:00", latest = "15:00", final = true }
"#;

#[test]
fn a_time_of_day_is_the_next_one_after_the_start() {
    let log = "2026-01-05T08:00Z a ordered; 2026-01-05T14:00Z b ordered; 2026-01-05T14:00Z c ordered; 2026-01-05T15:00Z c sent";
    let expected = [
        "2026-01-05T13:00:00Z a sent deadline open",
        "2026-01-05T15:00:00Z c sent too-early open",
        "2026-01-06T13:00:00Z b sent deadline open",
    ];
    assert_eq!(Watch::new(CUT_OFF).feed(log).until("2026-01-09T00:00Z").seen(), expected);
}

#[test]
fn a_window_may_span_midnight() {
    let rule = CUT_OFF.replace("09:00", "22:00").replace("15:00", "06:00");
    let log =
        "2026-01-05T12:00Z a ordered; 2026-01-05T12:00Z b ordered; 2026-01-05T19:59Z a sent; 2026-01-05T20:00Z b sent";
    assert_eq!(Watch::new(&rule).feed(log).seen(), ["2026-01-05T19:59:00Z a sent too-early open"]);
}

#[test]
fn a_later_day_follows_the_clocks_and_a_distance_does_not() {
    let rule = CUT_OFF.replace(r#"earliest = "09:00""#, r#"day = 1, within = { ordered = "1d" }"#);
    let log = "2026-03-28T10:00Z a ordered; 2026-03-28T12:30Z b ordered";
    let expected = ["2026-03-29T10:00:00Z a sent deadline open", "2026-03-29T12:00:00Z b sent deadline open"];
    assert_eq!(Watch::new(&rule).feed(log).until("2026-04-01T00:00Z").seen(), expected);
}

const BACKUP: &str = r#"
name = "backup"
timezone = "Europe/Berlin"
steps.night = { schedule = "30 2 * * *" }
steps.dumped = { after = ["night"], within = { night = "1h" } }
steps.copied = { after = ["dumped"], latest = "06:00", final = true }
"#;

#[test]
fn a_slot_with_no_event_is_caught_once_on_either_change_of_the_clocks() {
    for (from, to, expected) in [
        (
            "2026-03-28T12:00Z",
            "2026-03-29T12:00Z",
            "2026-03-29T02:00:00Z 2026-03-29T03:00:00+02:00 dumped deadline open",
        ),
        (
            "2026-10-24T12:00Z",
            "2026-10-25T12:00Z",
            "2026-10-25T01:30:00Z 2026-10-25T02:30:00+02:00 dumped deadline open",
        ),
    ] {
        let seen = Watch::new(BACKUP).until(from).restart(BACKUP).until(to).restart(BACKUP).until(to).seen();
        assert_eq!((seen.len(), seen[0].as_str()), (2, expected));
    }
}

#[test]
fn a_slot_from_before_the_first_event_counts_only_if_seen_from_its_first_step() {
    let late = Watch::new(BACKUP).feed("2026-01-05T03:00Z - dumped; 2026-01-05T04:00Z - copied").seen();
    assert_eq!(late, ["2026-01-05T02:30:00Z 2026-01-05T02:30:00+01:00 dumped deadline resolved"]);
    assert_eq!(Watch::new(BACKUP).feed("2026-01-05T04:00Z - copied").until("2026-01-05T23:00Z").seen(), NONE);
}

#[test]
fn an_event_may_name_its_slot() {
    let mut watch = Watch::new(&format!("correlate = 'night'\n{BACKUP}"));
    watch.until("2026-01-05T00:00Z").feed(
        r#"2026-01-06T02:00Z - dumped {"night":"2026-01-05"}; 2026-01-06T02:01Z - dumped {"night":"2026-01-06 02:30"}"#,
    );
    let expected = [
        "2026-01-05T02:30:00Z 2026-01-05T02:30:00+01:00 dumped deadline resolved",
        "2026-01-05T05:00:00Z 2026-01-05T02:30:00+01:00 copied deadline open",
    ];
    assert_eq!(watch.until("2026-01-06T04:00Z").seen(), expected);
}

#[test]
fn the_opening_of_a_slot_is_no_event_that_a_replay_must_reach() {
    let mut watch = Watch::new(BACKUP);
    let slot = "2026-01-05T02:30:00+01:00";
    watch.until("2026-01-05T00:00Z").until("2026-01-05T01:45Z");
    assert_eq!(watch.engine.earliest_event(None, slot).unwrap(), None);
    watch.feed("2026-01-05T02:00Z - dumped");
    assert_eq!(watch.engine.earliest_event(None, slot).unwrap(), Some(crate::support::time("2026-01-05T02:00Z")));
}

#[test]
fn a_reset_slot_is_opened_again() {
    let mut watch = Watch::new(BACKUP);
    assert_eq!(watch.until("2026-01-05T00:00Z").until("2026-01-05T12:00Z").seen().len(), 2);
    watch.reset("2026-01-05T02:30:00+01:00").feed("2026-01-05T02:00Z - dumped").until("2026-01-05T12:00Z");
    assert_eq!(watch.seen(), ["2026-01-05T05:00:00Z 2026-01-05T02:30:00+01:00 copied deadline open"]);
    assert_eq!(watch.until("2026-01-06T12:00Z").seen().len(), 3);
}
