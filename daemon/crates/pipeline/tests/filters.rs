//! What each filter setting keeps.

use serde_json::json;
use weir_decode::{Decoder, Mapping};
use weir_pipeline::{Batches, Filter, FilterSettings, Pipeline, Reading};
use weir_schemas::{Event, Events};

const LOG: &str = r#"
{"case":"1","activity":"GET /orders/17","start":1767603600,"end":1767603601,"region":"eu","order":{"total":150}}
{"case":"2","activity":"pay (card)","start":1767603600,"end":1767603660,"process":"shop","resource":["a","b"]}
{"case":"3","activity":"pay","time":1767603600,"lifecycle":"start","region":"us","order":{"total":50}}"#;

fn log() -> Events {
    let decoder = Decoder::new(&Mapping::default()).expect("the default mapping");
    let mut messages = decoder.messages();
    LOG.lines().skip(1).for_each(|line| messages.push(Some(line.as_bytes()), String::new));
    messages.finish().events
}

fn assert_mentions(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} are not all in {message:?}");
}

fn filter(settings: serde_json::Value) -> Result<Filter, String> {
    let settings: FilterSettings = serde_json::from_value(settings).expect("known settings");
    Filter::new(&settings).map_err(|error| error.to_string())
}

#[test]
fn each_filter_keeps_the_events_that_it_should() {
    let events = log();
    for (settings, cases) in [
        (json!({}), "123"),
        (json!({"include": ["pay"]}), "3"),
        (json!({"include": ["pay (card)", "GET *"]}), "12"),
        (json!({"include": ["shop/*"]}), "2"),
        (json!({"include": ["^pay"], "exclude": ["pa?"]}), "2"),
        (json!({"where": ["region=eu"]}), "1"),
        (json!({"where": ["order.total = 50"]}), "3"),
        (json!({"where": ["resource=b", "case=2"]}), "2"),
        (json!({"where": ["region == 'eu' || order.total <= 50"]}), "13"),
        (json!({"where": ["region != 'eu'"]}), "3"),
        (json!({"max_duration": "59s"}), "13"),
        (json!({"max_duration": "1m"}), "123"),
    ] {
        let pipeline = Pipeline::new(filter(settings.clone()).unwrap(), std::env::temp_dir());
        let mut kept = String::new();
        let note = |events: &Events| {
            kept.extend(events.iter().filter_map(Event::case));
            Ok(())
        };
        pipeline.rows(Batches([events.clone()]), &mut Reading::default(), note).unwrap();
        assert_eq!(kept, cases, "{settings}");
    }
}

#[test]
fn renaming_changes_only_the_activity_and_patterns_see_both_names() {
    let events = log();
    let settings = json!({"rename": [r"\d+={id}", r"^pay \((.*)\)=${1}-payment"], "include": ["*{id}", "pay (*"]});
    let renamed = filter(settings).unwrap().by_name(&events);
    assert_eq!(Vec::from_iter(renamed.iter().map(Event::label)), ["GET /orders/{id}", "shop/card-payment"]);
    assert_eq!(Vec::from_iter(renamed.get(1).resources()), ["a", "b"]);
    assert_eq!((renamed.get(1).start(), renamed.get(1).time()), (events.get(1).start(), events.get(1).time()));
    assert_eq!(renamed.get(0).attributes(), events.get(0).attributes());
}

#[test]
fn a_bad_setting_is_named() {
    assert_mentions(&filter(json!({"include": ["^(a"]})).unwrap_err(), &["--include", "^(a"]);
    assert_mentions(&filter(json!({"rename": ["a"]})).unwrap_err(), &["--rename", "REGEX=TEXT"]);
    assert_mentions(&filter(json!({"where": ["amount >"]})).unwrap_err(), &["--where", "CEL"]);
    assert_mentions(&filter(json!({"where": ["a=1 && b=2"]})).unwrap_err(), &["--where", "=="]);
}
