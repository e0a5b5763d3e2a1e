use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

const EVENT: &str = r#"{"case":"c","activity":"a","time":1767603601}"#;

#[test]
fn arrays_wrappers_and_indented_objects_read_like_lines() {
    let event: Value = serde_json::from_str(EVENT).unwrap();
    for log in [
        format!("{EVENT}\r\n\r\n{EVENT}"),
        format!("[{EVENT},{EVENT}]"),
        format!("[{EVENT}]\n[{EVENT}]\n"),
        format!("{:#}", json!([event, event])),
        format!("{event:#}\n{event:#}\n"),
        json!({"total": 2, "data": [event, event]}).to_string(),
        format!("{:#}", json!({"events": [event, event]})),
    ] {
        let decoded = read(&log, "");
        assert_eq!((describe(&decoded.events), rejects(&decoded)), (vec!["c a 1".to_owned(); 2], vec![]), "{log}");
    }
}

#[test]
fn a_bad_item_of_an_array_costs_only_itself() {
    let decoded = read(format!("[\n{EVENT},\n{{\"case\":oops}},\n17,\n{{\"a\":\"]}}\\\"\"}},\n{EVENT}\n]"), "");
    assert_eq!(decoded.events.len(), 2);
    assert_eq!(rejects(&decoded), [(3, Reason::Malformed), (4, Reason::Malformed), (5, Reason::MissingField)]);
}

#[test]
fn an_array_that_is_cut_off_says_so() {
    for log in [format!("[{EVENT},"), format!("[{EVENT},{{\"case\":")] {
        assert!(try_read(log, "").unwrap_err().is_incomplete());
    }
}

#[test]
fn deep_nesting_and_endless_shapes_do_no_harm() {
    let deep = format!(r#"{{"activity":"a","time":1767603601,"x":{}{}}}"#, "[".repeat(50_000), "]".repeat(50_000));
    assert_eq!(rejects(&messages([&deep], "")), [(0, Reason::TooLarge)]);
    assert_eq!(rejects(&messages([&deep], "case=x.0.0.0")), [(0, Reason::BadValue)]);
    let shapes =
        (0..400).map(|n| format!(r#"{{"activity":"a","time":1767603601,"{}{}":{n}}}"#, "k".repeat(999), n % 300));
    let decoded = messages(shapes, "");
    assert_eq!(attributes(&decoded, 399)["k".repeat(999) + "99"], 399);
}

#[test]
fn a_message_may_hold_a_prefix_an_array_or_several_lines() {
    let framed = [&[0, 0, 0, 0, 10], EVENT.as_bytes()].concat();
    let payloads: [Vec<u8>; 7] = [
        framed,
        format!("[{EVENT},{EVENT}]").into(),
        format!("{EVENT}\n{{\"case\n{EVENT}\n").into(),
        b"\0\0\0\0\x07\x06abc".into(),
        format!("[{EVENT},").into(),
        "".into(),
        EVENT.replace(',', ",\n").into(),
    ];
    let decoded = messages(payloads, "");
    assert_eq!((decoded.events.len(), decoded.skipped), (6, 1));
    assert_eq!(rejects(&decoded), [2, 3, 4].map(|offset| (offset, Reason::Malformed)));
    assert_mentions(&decoded.rejects[1].message, &["Avro or Protobuf"]);
}

#[test]
fn a_tombstone_is_skipped_and_no_position_is_made_for_good_messages() {
    let mut batch = decoder("").messages();
    batch.push(None, || unreachable!());
    batch.push(Some(EVENT.as_bytes()), || unreachable!());
    assert_eq!((batch.len(), batch.finish().skipped, batch.len()), (2, 1, 0));
}

#[test]
fn malformed_json_is_shown_where_it_goes_wrong() {
    let decoded = messages([EVENT.replace('}', r#","total":NaN}"#)], "");
    assert_mentions(&decoded.rejects[0].message, &["expected value near", "NaN"]);
}

#[test]
fn a_message_of_countless_tiny_items_is_one_reject() {
    let items = "1,".repeat(250_001);
    let decoded =
        messages([format!("[{{}},{items}1]"), format!(r#"{{"data":[{{}},{items}1]}}"#), "{}\n".repeat(250_002)], "");
    assert_eq!(rejects(&decoded), [0, 1, 2].map(|offset| (offset, Reason::TooLarge)));
    assert_eq!(rejects(&messages([b"\n\x02\x12\x00".repeat(1 << 20)], "preset=otlp")), [(0, Reason::TooLarge)]);
}

fn value() -> impl Strategy<Value = String> {
    prop_oneof![
        "[a-c\"\\\\\n\u{e9}\u{1f600} ]{0,40}".prop_map(|text| Value::from(text).to_string()),
        "\"[a-c]{0,40}(\\\\u00e9|\\\\ud83d|\\\\/|\t)?\"",
        "-?[0-9]{1,3}(\\.[0-9]{0,2})?([eE][+-]?[0-9]?)?",
        "true|false|null|nul|\\[1, \\{\"a\":\"\\]\"\\}\\]|\\{\\}",
    ]
}

proptest! {
    #![proptest_config(seeded(2000))]

    /// The first line teaches the scanner the shape, so the second takes the fast path if it can.
    #[test]
    fn the_scanner_agrees_with_serde_json(
        values in [value(), value()],
        damage in proptest::option::of((any::<prop::sample::Index>(), "[\",:{}\\[\\]\\\\ 0a]?", 0..2_usize)),
    ) {
        let line = |[x, y]: [&str; 2]| format!(r#"{{"x":{x}, "activity":"a","time":1767603601,"y":{y}}}"#);
        let mut second = line([&values[0], &values[1]]);
        if let Some((place, text, length)) = damage {
            let (start, character) = second.char_indices().nth(1 + place.index(second.chars().count() - 1)).unwrap();
            second.replace_range(start..start + length * character.len_utf8(), &text);
        }
        let decoded = messages([line(["1", "2"]), second.clone()], "");
        let is_malformed = rejects(&decoded) == [(1, Reason::Malformed)];
        match serde_json::from_str::<serde_json::Map<String, Value>>(&second) {
            Err(error) => prop_assert!(is_malformed || error.to_string().contains("out of range"), "{}", second),
            Ok(mut object) if object.get("activity") == Some(&json!("a")) && object.get("time") == Some(&json!(1_767_603_601)) => {
                object.retain(|key, value| !["activity", "time", ""].contains(&key.as_str()) && !value.is_null());
                let expected = if object.is_empty() { Value::Null } else { object.into() };
                prop_assert_eq!(attributes(&decoded, 1), expected, "{}", second);
            }
            Ok(_) => prop_assert!(!is_malformed, "{}", second),
        }
    }
}
