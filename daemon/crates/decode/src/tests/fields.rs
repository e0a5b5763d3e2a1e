//! What fields mean, and how they are found.

use serde_json::json;

use super::*;

#[test]
fn both_shapes_of_event_are_read() {
    let log = r#"{"case":"o-1","activity":"charge","start":"2026-01-05T09:00:07Z","end":"2026-01-05T09:00:09Z"}
        {"case":"o-1","activity":"ship","time":"2026-01-05T09:00:10Z","lifecycle":"START","resource":["b","a","b"]}
        {"case":"o-1","activity":"ship","time":"2026-01-05T09:00:11Z","lifecycle":"ate_abort","resource":"[dock]"}
        {"case":"o-1","activity":"bill","time":"2026-01-05T09:00:12Z","lifecycle":"Schedule","process":"shop"}
        {"activity":"note","time":"2026-01-05T09:00:13Z","status":"cancelled"}
        {"case":"o-2","activity":"running","start":"2026-01-05T09:00:14Z","end":null}
        {"case":"o-2","activity":"brief","start":"2026-01-05T09:00:15Z","end":"2026-01-05T09:00:15Z"}"#;
    assert_eq!(
        describe(&read(log, "").events),
        [
            "o-1 charge 7..9",
            "o-1 ship 10 start @a @b",
            "o-1 ship 11 failed @[dock]",
            "o-1 shop/bill 12 schedule",
            "- note 13 cancelled",
            "o-2 running 14 start",
            "o-2 brief 15..15",
        ]
    );
}

#[test]
fn ids_keep_every_digit() {
    let log = r#"{"case":9007199254740993,"id":123456789012345678901234567890,"instance":1.10,"activity":7,"time":1767603600,"key":9007199254740995}"#;
    let decoded = read(log, "");
    let event = decoded.events.get(0);
    assert_eq!(event.case(), Some("9007199254740993"));
    assert_eq!((event.id(), event.instance()), (Some("123456789012345678901234567890"), Some("1.10")));
    assert_eq!(event.attributes(), Some(r#"{"key":9007199254740995}"#));
}

#[test]
fn other_fields_are_attributes_and_cells_that_may_be_ids_stay_text() {
    let decoded =
        read("case,activity,time,amount,zip,paid,status,hex,note\n1,a,1767603600,12.5,007,TRUE,shipped,12e4,\n", "");
    let expected = json!({"amount": 12.5, "zip": "007", "paid": true, "hex": "12e4", "status": "shipped"});
    assert_eq!(attributes(&decoded, 0), expected);
    assert_eq!(describe(&decoded.events), ["1 a 0"]);
}

#[test]
fn the_columns_of_other_tools_need_no_flags() {
    let start = "2026-01-05 09:00:01+00:00";
    let end = "2026/01/05 09:00:02.000";
    for log in [
        format!("case:concept:name,concept:name,time:timestamp,start_timestamp,org:resource\nc,a,{end},{start},r"),
        format!("Case ID,Activity,Resource,Start Timestamp,Complete Timestamp,concept:name\nc,a,r,{start},{end},x"),
        format!("case_id,activity_id,start,complete,resource_id\nc,a,{start},{end},r"),
    ] {
        assert_eq!(describe(&read(&log, "").events), ["c a 1..2 @r"], "{log}");
    }
    let bupar = read(format!("case_id,activity,activity_instance_id,lifecycle_id,timestamp\nc,a,i,start,{start}"), "");
    assert_eq!((describe(&bupar.events), bupar.events.get(0).instance()), (vec!["c a 1 start".into()], Some("i")));
}

#[test]
fn a_field_may_be_a_path() {
    let log = r#"{"order":{"id":17},"steps":[{"name":"pack"}],"at.utc":1767603601,"tags":{"db.name":["x","y"]}}"#;
    for settings in [
        "case=order.id activity=steps[0].name time=at.utc resource=tags.db.name",
        "case=$.order.id activity=/steps/0/name time=$['at.utc'] resource=/tags/db.name",
    ] {
        let decoded = read(log, settings);
        assert_eq!(describe(&decoded.events), ["17 pack 1 @x @y"]);
        assert_eq!(attributes(&decoded, 0)["order"], json!({"id": 17}));
    }
}

#[test]
fn a_named_time_is_not_overruled_by_a_usual_name() {
    let log = "case,activity,seen,end\nc,a,1767603601,1767603609\n";
    assert_eq!(describe(&read(log, "time=seen").events), ["c a 1"]);
}

#[test]
fn a_missing_field_is_an_error_that_shows_what_was_found() {
    let csv = "Export\norder,step,when\n1,a,1767603600\n";
    assert_mentions(&refusal(csv, ""), &["log:2", r#""order", "step", "when""#, "--activity"]);
    assert_mentions(&refusal(csv, "activity=step"), &["--time"]);
    assert_mentions(&refusal(csv, "activity=step time=when case=ordr"), &[r#"no field "ordr" for --case"#]);
    let json = r#"{"order":{"id":1},"step":"a","when":1767603600}"#;
    assert_mentions(&refusal(json, ""), &[r#""order", "step", "when""#, "--activity"]);
    assert_mentions(&refusal(json, "activity=step time=when case=order.no"), &[r#"no field "order.no" for --case"#]);
    assert_mentions(&refusal("case,activity,time,time\n1,a,1,2\n", ""), &[r#"two columns are named "time""#]);
}

#[test]
fn a_field_that_only_some_records_have_need_not_be_in_the_first() {
    let plain = format!("{{\"activity\":\"a\",\"time\":1767603601,\"note\":\"{}\"}}\n", "x".repeat(9999));
    assert_eq!(read(&plain, "status=error").events.len(), 1);
    assert_mentions(&refusal(&plain, "resource=host"), &["--resource"]);
    assert_eq!(read(plain.repeat(110), "resource=host").events.len(), 110);
}

#[test]
fn a_bad_record_is_rejected_with_its_place_and_stops_nothing() {
    let lines: [&[u8]; 9] = [
        br#"{"case":"c","activi"#,
        br#"{"case":"c","activity":"a","time":1767603601}"#,
        br#"{"case":"c","time":1767603601}"#,
        br#"{"case":"c","activity":"a","time":"soon"}"#,
        br#"{"case":{"id":1},"activity":"a","time":1767603601}"#,
        br#"{"case":"c","activity":"a","start":1767603602,"end":1767603601}"#,
        b"{\"case\":\"caf\xe9\",\"activity\":\"a\",\"time\":1767603601}",
        br#"{"case":"c","activity":"a","time":1767603601,"result":"odd"}"#,
        br#"{"case":"c","activity":"b","time":1767603602,"result":"Error"}"#,
    ];
    let decoded = read(lines.join(&b'\n'), "status=result");
    assert_eq!(describe(&decoded.events), ["c a 1", "c b 2 failed"]);
    use Reason::*;
    let expected = [
        (1, Malformed),
        (3, MissingField),
        (4, BadTime),
        (5, BadValue),
        (6, EndsBeforeStart),
        (7, Malformed),
        (8, BadValue),
    ];
    assert_eq!(rejects(&decoded), expected);
    assert_eq!(decoded.rejects[5].record, lines[6]);
    assert_mentions(&decoded.rejects[2].message, &[r#"field "time""#, r#""soon""#, "--time-format"]);
}

#[test]
fn flags_lie_over_settings_and_unknown_keys_are_errors() {
    let flags = decoder("case=a");
    let file = decoder("case=b activity=c preset=otlp");
    let mapping = flags.mapping().clone().or(file.mapping().clone());
    assert_eq!(&mapping, decoder("case=a activity=c preset=otlp").mapping());
    assert_eq!(mapping.lateness(), Some(weir_expr::Period::from_secs(60)));
    assert!(serde_json::from_str::<Mapping>(r#"{"cases":"a"}"#).is_err());
}
