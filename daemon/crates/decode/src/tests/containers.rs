//! The logs of programs: from a container's runtime, and in logfmt.

use serde_json::json;

use super::*;
use crate::Layout;

/// Each stream, whether it is a whole line or the last part of one, and the text.
fn output() -> Vec<(&'static str, bool, String)> {
    let event = json!({ "case": "a", "activity": "pack é", "start": at(0), "end": at(5) }).to_string();
    let (head, tail) = event.split_at(10);
    vec![
        ("stdout", true, "Listening on port 80".into()),
        ("stdout", false, head.into()),
        ("stderr", true, r#"{"level":"warn","msg":"slow"}"#.into()),
        ("stdout", false, String::new()),
        ("stdout", true, tail.into()),
        ("stderr", true, "case=b activity=ship".into()),
        ("stderr", true, format!("case=b activity=bill timestamp={}", at(3))),
        ("stdout", true, r#"{"activity":"cut"#.into()),
    ]
}

fn logs() -> [String; 2] {
    let time = at(9);
    let cri = |(stream, is_last, text): (&str, bool, String)| {
        format!("{time} {stream} {} {text}\n", if is_last { "F" } else { "P" })
    };
    let docker = |(stream, is_last, text): (&str, bool, String)| {
        format!("{}\n", json!({ "log": text + if is_last { "\n" } else { "" }, "stream": stream, "time": time }))
    };
    [output().into_iter().map(cri).collect(), output().into_iter().map(docker).collect()]
}

const EVENTS: [&str; 3] = ["a pack é 0..5", "b ship 9", "b bill 3"];

#[test]
fn parts_are_joined_and_other_lines_are_skipped() {
    for log in logs() {
        let decoded = read(&log, "");
        assert_eq!(describe(&decoded.events), EVENTS);
        assert_eq!((decoded.skipped, rejects(&decoded)), (2, vec![(8, Reason::Malformed)]));
        assert_eq!(
            describe(&read(&log, "activity=log.activity start=log.start end=log.end").events),
            ["- pack é 0..5"]
        );
    }
}

#[test]
fn a_growing_log_gives_the_same_wherever_it_is_cut() {
    let decoder = decoder("");
    for log in logs() {
        let log = log.as_bytes();
        let Some(Layout::Lines(layout)) = decoder.layout("log", log, true).unwrap() else { panic!("it has lines") };
        for cut in 0..log.len() {
            let mut cursor = layout.first();
            let first = decoder.decode_lines(&layout, "log", &mut cursor, &log[..cut], false);
            assert_eq!(layout.advance(&mut layout.first(), &log[..cut], false) as u64, cursor.offset);
            let rest = &log[cursor.offset as usize..];
            let second = decoder.decode_lines(&layout, "log", &mut cursor, rest, false);
            assert_eq!(describe(&join(vec![first, second]).events), EVENTS, "cut at {cut}");
        }
    }
}

#[test]
fn a_log_with_only_other_lines_says_what_it_found() {
    let log = format!("{} stdout F {{\"step\":\"pack\"}}\n", at(0));
    assert_mentions(&refusal(log, ""), &["\"step\"", "--activity"]);
}

#[test]
fn logfmt_has_quotes_numbers_and_bare_keys() {
    let log = format!(
        "level=info msg=starting\nnot a record\ntime={} activity=\"pack \\\"it\\\"\" case=007 amount=12.5 rush note= url=/a?b=c\r\n",
        at(1)
    );
    let decoded = read(log, "");
    assert_eq!((describe(&decoded.events), decoded.skipped), (vec!["007 pack \"it\" 1".into()], 2));
    assert_eq!(attributes(&decoded, 0), json!({ "amount": 12.5, "rush": true, "url": "/a?b=c" }));
    let table = format!("note,activity,time\n{}", format!("a=1 b=2,pack,{}\n", at(0)).repeat(9));
    assert_eq!(read(table, "").events.len(), 9);
}
