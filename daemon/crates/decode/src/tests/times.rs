use jiff::Timestamp;
use jiff::tz::Offset;
use proptest::prelude::*;

use super::*;

fn time(text: &str, mapping: &Mapping) -> Option<String> {
    let mut batch = Decoder::new(mapping).expect("valid settings").messages();
    batch.push(Some(serde_json::json!({"activity": "a", "time": text}).to_string().as_bytes()), String::new);
    batch.finish().events.iter().next().map(|event| event.time().to_string())
}

fn settings(timezone: &str, format: &str) -> Mapping {
    let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    Mapping { timezone: given(timezone), time_format: given(format), ..Mapping::default() }
}

#[test]
fn usual_spellings_need_no_format() {
    for text in [
        "2026-01-25T09:00:00Z",
        "2026-01-25t11:00:00.000+0200",
        "2026-01-25 04:00:00-05",
        "2026-01-25 09:00",
        "2026-1-25 9:00:00",
        " 2026-01-25T09:00:00Z ",
        "2026-01-25 09:00:00 UTC",
        "2026-01-25 10:00:00 +0100 CET",
        "2026-01-25T10:00:00+01:00[Europe/Paris]",
        "2026-01-25 10:00:00 Europe/Paris",
        "2026/01/25 09:00:00,000",
        "25.01.2026 09:00",
        "25/01/2026 09:00:00",
        "1/25/2026 9:00:00 AM",
        "25 Jan 2026 09:00",
        "25 January 2026 09:00:00",
        "Jan 25, 2026, 9:00 am",
        "Sun, 25 Jan 2026 09:00:00 GMT",
        "20260125T090000Z",
        "1769331600",
        "1769331600000",
        "1769331600000000",
        "1769331600000000999",
        "1.7693316E9",
    ] {
        assert_eq!(time(text, &Mapping::default()).as_deref(), Some("2026-01-25T09:00:00Z"), "{text}");
    }
    assert_eq!(time("1769331600.123456", &Mapping::default()).unwrap(), "2026-01-25T09:00:00.123456Z");
}

#[test]
fn what_is_unclear_is_never_guessed() {
    for text in [
        "01/02/2026 09:00",
        "25/01/26 09:00",
        "46047.375",
        "12",
        "20260125",
        "1.76933E+09",
        "2026-02-30T09:00:00Z",
        "2026-01-25 09:00:00 CST",
        "09:00:00",
    ] {
        assert_eq!(time(text, &Mapping::default()), None, "{text}");
    }
}

#[test]
fn a_format_settles_the_rest() {
    for (text, format, expected) in [
        ("01/02/2026 09:00", "day-first", "2026-02-01T09:00:00Z"),
        ("01/02/2026 09:00", "month-first", "2026-01-02T09:00:00Z"),
        ("01/02/26 09:00:01.5", "%d/%m/%y %H:%M:%S", "2026-02-01T09:00:01.5Z"),
        ("01/02/26 09:00:01", "%d/%m/%y %H:%M:%S.%f", "2026-02-01T09:00:01Z"),
        ("01/02/26 10:00 +01:00", "%d/%m/%y %H:%M %z", "2026-02-01T09:00:00Z"),
        ("2026-01-02 09:00:00", "%Y-%d-%m %T", "2026-02-01T09:00:00Z"),
        ("20260125", "%Y%m%d", "2026-01-25T00:00:00Z"),
        ("12", "epoch-s", "1970-01-01T00:00:12Z"),
        ("12.5", "epoch-ms", "1970-01-01T00:00:00.0125Z"),
        ("46047.3750115741", "excel", "2026-01-25T09:00:01Z"),
    ] {
        assert_eq!(time(text, &settings("", format)).as_deref(), Some(expected), "{text}");
    }
    assert_mentions(&Decoder::new(&settings("", "dd/MM/yyyy")).unwrap_err().to_string(), &["--time-format", "%d"]);
}

#[test]
fn zoneless_times_are_in_the_zone_and_a_repeated_one_is_the_earlier() {
    for (text, zone, expected) in [
        ("2026-10-25 02:30:00", "Europe/Berlin", "2026-10-25T00:30:00Z"),
        ("2026-03-29 02:30:00", "Europe/Berlin", "2026-03-29T01:30:00Z"),
        ("25.01.2026 09:00", "Europe/Berlin", "2026-01-25T08:00:00Z"),
        ("2026-01-25T09:00:00Z", "Europe/Berlin", "2026-01-25T09:00:00Z"),
        ("2026-01-25 09:00:00", "-03:30", "2026-01-25T12:30:00Z"),
    ] {
        assert_eq!(time(text, &settings(zone, "")).as_deref(), Some(expected), "{text}");
    }
    assert_mentions(&Decoder::new(&settings("Mars/Olympus", "")).unwrap_err().to_string(), &["--timezone"]);
}

#[test]
fn one_date_in_the_head_settles_the_order_for_the_whole_file() {
    let log = |other: &str| format!("case,activity,time\nc,a,05/01/2026 09:00\nc,b,{other} 09:00\n");
    let first = |other| read(log(other), "").events.get(0).time().to_string();
    assert_eq!(first("13/01/2026"), "2026-01-05T09:00:00Z");
    assert_eq!(first("01/13/2026"), "2026-05-01T09:00:00Z");
    assert_mentions(&refusal(log("06/01/2026"), ""), &["log:2", "05/01/2026", "ambiguous", "--time-format"]);
    let mixed = log("13/01/2026") + "c,c,01/13/2026 09:00\n";
    assert_mentions(&refusal(mixed, ""), &["ambiguous"]);
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn the_fast_path_agrees_with_jiff(
        seconds in -60_000_000_000..250_000_000_000_i64,
        nanos in 0..1_000_000_000,
        digits in 0..=9_usize,
        offset_minutes in -1439..1440,
        damage in proptest::option::of((any::<prop::sample::Index>(), "[0-9a-zT:+ -]")),
    ) {
        let offset = Offset::from_seconds(offset_minutes * 60).unwrap();
        let mut text = format!("{:.digits$}", Timestamp::new(seconds, nanos).unwrap().display_with_offset(offset));
        let is_damaged = damage.is_some();
        if let Some((place, character)) = damage {
            let place = place.index(text.len());
            text.replace_range(place..=place, &character);
        }
        let floored = |time: Timestamp| weir_schemas::Time(time.as_nanosecond().div_euclid(1000) as i64).to_string();
        let ours = time(&text, &Mapping::default());
        let theirs = text.parse().ok().map(floored);
        // Each takes a few forms that the other does not, such as a time with no offset.
        if !is_damaged || (ours.is_some() && theirs.is_some()) {
            prop_assert_eq!(ours, theirs, "{}", text);
        }
    }
}
