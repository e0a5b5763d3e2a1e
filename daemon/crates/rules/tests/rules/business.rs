//! Working time, deadlines from the data, and the count of what was in time.

use jiff::{Timestamp, ToSpan};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::{NONE, PAYMENT, Watch, file};

fn rule(head: &str, limit: &str) -> String {
    format!("name = 'r'\n{head}\nsteps.ask = {{}}\nsteps.answer = {{ after = ['ask'], final = true, {limit} }}")
}

/// The times of the findings of a case that is never answered.
fn findings(head: &str, limit: &str, asked: &str) -> Vec<String> {
    let mut watch = Watch::new(&rule(head, limit));
    watch.feed(asked).until("2027-06-01T00:00:00Z");
    watch.sorted().iter().map(|finding| finding.time.to_string()).collect()
}

fn due(head: &str, length: &str, asked: &str) -> String {
    findings(head, &format!("within = {{ ask = '{length}' }}"), &format!("{asked} a ask")).concat()
}

#[test]
fn business_days_keep_the_time_of_day() {
    let friday = "2026-01-09T15:00:00Z";
    assert_eq!(due("", "2bd", friday), "2026-01-13T15:00:00Z");
    assert_eq!(due("", "1bd", "2026-01-10T10:00:00Z"), "2026-01-12T10:00:00Z");
    assert_eq!(due("calendar = { holidays = ['2026-01-12', 2026-01-13] }", "2bd", friday), "2026-01-15T15:00:00Z");
    assert_eq!(due("calendar = { days = 'sun-thu' }", "1bd", friday), "2026-01-11T15:00:00Z");
    // Riga's clocks go forward on the Sunday.
    assert_eq!(due("timezone = 'Europe/Riga'", "1bd", "2026-03-27T10:00:00Z"), "2026-03-30T09:00:00Z");
}

#[test]
fn business_hours_agree_with_counting_minutes() {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let zone = jiff::tz::TimeZone::get("Europe/Riga").unwrap();
    let shifts = [
        ("09:00-17:00", &[(9, 17)][..]),
        ("08:00-12:00,13:00-24:00", &[(8, 12), (13, 24)]),
        ("22:00-06:00", &[(22, 30)]),
    ];
    for (hours, spans) in shifts.into_iter().cycle().take(45) {
        let is_worked = |time: Timestamp| {
            let local = zone.to_datetime(time);
            [(local.date(), 0), (local.date().yesterday().unwrap(), 24)].into_iter().any(|(day, earlier)| {
                let is_open = spans.iter().any(|&(from, to)| (from..to).contains(&(local.hour() + earlier)));
                is_open && day.weekday().to_monday_one_offset() != 6 && day.to_string() != "2026-03-31"
            })
        };
        let asked = "2026-03-25T00:00:00Z".parse::<Timestamp>().unwrap() + random.random_range(0..10_000).minutes();
        let half_hours = random.random_range(1..60);
        let last = asked.series(1.minute()).filter(|&time| is_worked(time)).nth(30 * half_hours - 1).unwrap();
        let head = format!(
            "timezone = 'Europe/Riga'\ncalendar = {{ days = 'sun-fri', hours = '{hours}', holidays = ['2026-03-31'] }}"
        );
        let length = format!("{}bh", half_hours as f64 / 2.0);
        assert_eq!(
            due(&head, &length, &asked.to_string()),
            (last + 1.minute()).to_string(),
            "{hours}: {length} from {asked}"
        );
    }
}

#[test]
fn a_warning_may_come_in_working_time_too() {
    let found = findings(
        "calendar = { hours = '09:00-17:00' }",
        "within = { ask = '3bh' }, warn = '2bh'",
        "2026-01-09T15:00:00Z a ask",
    );
    assert_eq!(found, ["2026-01-09T16:00:00Z", "2026-01-12T10:00:00Z"]);
}

#[test]
fn a_calendar_with_a_mistake_is_refused() {
    for (head, length, words) in [
        ("calendar = { days = 'mo-fr' }", "1bd", "not a list of days"),
        ("calendar = { hours = '9-5' }", "1bh", "not working hours"),
        ("calendar = { hours = '09:00-13:00,12:00-17:00' }", "1bh", "overlap"),
        ("calendar = { holidays = ['25.12.2026'] }", "1bd", "not a date"),
        ("", "1.5bd", "whole number of business days"),
    ] {
        let text = rule(head, &format!("within = {{ ask = '{length}' }}"));
        let error = weir_rules::Rules::compile(&[file(&text)]).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn the_data_may_give_the_deadline() {
    let given = |by: &str| {
        findings(
            "timezone = 'Europe/Riga'\nexpire = '900d'",
            "due = { ask = 'by' }",
            &format!("2026-01-05T09:00:00Z a ask {{\"by\":{by}}}"),
        )
    };
    assert_eq!(given(r#""2026-01-07T12:00:00Z""#), ["2026-01-07T12:00:00Z"]);
    assert_eq!(given(r#""2026-01-07T12:00:00""#), ["2026-01-07T10:00:00Z"]);
    assert_eq!(given(r#""2026-01-07""#), ["2026-01-07T22:00:00Z"]);
    assert_eq!(given("null"), NONE);

    let text = rule("", "due = { ask = \"time + duration(wait)\" }");
    let mut watch = Watch::new(&text);
    watch.feed(r#"0 a ask {"wait":"90s"}; 0 b ask"#).restart(&text).until("1000");
    assert_eq!(watch.seen(), ["90 a answer deadline open"]);
}

#[test]
fn a_due_date_that_is_no_time_is_a_finding() {
    let mut watch = Watch::new(&rule("", "due = { ask = 'by' }"));
    watch.feed(r#"0 a ask {"by":"22.12.2026"}; 0 b ask"#).until("1000");
    assert_eq!(watch.seen(), ["0 a ask check open"]);
}

#[test]
fn instances_are_counted_as_in_time_late_or_overdue() {
    let mut watch = Watch::new(PAYMENT);
    let figures =
        |watch: &Watch| watch.engine.statistics().iter().map(|r| [r.finished, r.late, r.overdue]).collect::<Vec<_>>();
    watch.feed("0 a received; 0 b received; 0 c received; 0 d received; 1 a registered; 2 a delivered").until("400");
    assert_eq!(figures(&watch), [[1, 0, 3]]);
    watch.feed("401 b registered; 402 b delivered; 403 c CANCEL");
    assert_eq!(figures(&watch), [[2, 1, 1]]);
    assert_eq!(figures(watch.restart(PAYMENT)), [[0, 0, 1]]);
    assert_eq!(figures(watch.until("31000000")), [[0, 0, 0]]);
}
