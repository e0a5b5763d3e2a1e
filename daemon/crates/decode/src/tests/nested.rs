//! Records inside replies, lists, maps and texts.

use serde_json::json;

use super::*;

fn step(name: &str, start: i64) -> Value {
    json!({ "activity": name, "start": at(start), "end": at(start + 1) })
}

#[test]
fn records_are_found_through_lists_and_maps_whatever_the_order_of_keys() {
    let runs = json!([
        { "stages": { "first": [step("pack", 0)], "second": [[step("ship", 1)]] }, "run": { "id": 7 }, "team": "a" },
        { "run": { "id": 8 }, "stages": { "first": step("pack", 2) } },
        { "run": { "id": 9 }, "stages": null },
    ]);
    let reply = json!({ "data": { "runs": runs }, "team": "all" });
    for text in [reply.to_string(), format!("{reply:#}")] {
        let decoded = read(text, "records=data.runs.stages.* case=run.id");
        assert_eq!(describe(&decoded.events), ["7 pack 0..1", "7 ship 1..2", "8 pack 2..3"]);
        assert_eq!(
            attributes(&decoded, 1),
            json!({ "outer.key": "second", "outer.run": { "id": 7 }, "outer.team": "a" })
        );
        assert_eq!(attributes(&decoded, 2)["outer.team"], "all");
    }
}

#[test]
fn a_record_inherits_its_case_but_not_the_end_or_the_status_around_it() {
    let running = json!({ "activity": "ship", "start": at(1), "end": null });
    let job =
        json!({ "case": "c", "status": "failed", "end": at(9), "time": at(9), "steps": [step("pack", 0), running] });
    assert_eq!(describe(&read(job.to_string(), "records=steps").events), ["c pack 0..1", "c ship 1 start"]);
    let named = read(job.to_string(), "records=steps status=outer.status");
    assert_eq!(describe(&named.events)[0], "c pack 0..1 failed");
}

#[test]
fn a_record_may_be_text_in_a_field_and_a_wrapper_may_have_none() {
    let lines =
        [json!({ "message": step("pack", 0).to_string() }), json!({ "message": "hello" }), json!({ "other": 1 })];
    let decoded = messages(lines.map(|line| line.to_string()), "records=message");
    assert_eq!(
        (describe(&decoded.events), decoded.skipped, rejects(&decoded)),
        (vec!["- pack 0..1".into()], 2, vec![])
    );
    assert_mentions(&refusal(r#"{"steps":[]}"#, "records=stesp"), &["no records at \"stesp\""]);
}

#[test]
fn a_list_is_unwrapped_though_its_wrapper_has_the_keys_that_are_named() {
    let item = json!({ "kind": "Job", "metadata": { "name": "a" }, "start": at(0), "end": at(1) });
    let list = json!({ "kind": "List", "items": [item], "metadata": {} }).to_string();
    assert_eq!(describe(&read(&list, "activity=metadata.name").events), ["- a 0..1"]);
    assert_eq!(describe(&read(&list, "activity=kind").events), ["- Job 0..1"]);
    assert_eq!(read(format!("{:#}", json!([[step("a", 0)], [step("b", 1)]])), "").events.len(), 2);
}

#[test]
fn a_preset_finds_its_records_inside_a_reply() {
    let hit = |line: &str| json!({ "_index": "zeebe", "_source": serde_json::from_str::<Value>(line).unwrap() });
    let hits = Vec::from_iter(zeebe::RECORDS.lines().filter(|line| !line.trim().is_empty()).map(hit));
    let reply = json!({ "took": 3, "hits": { "total": { "value": 2 }, "hits": hits } }).to_string();
    let expected = describe(&read(zeebe::RECORDS, "preset=zeebe").events);
    assert!(!expected.is_empty());
    assert_eq!(describe(&read(&reply, "preset=zeebe").events), expected);
    assert_eq!(describe(&read(&reply, "preset=zeebe records=hits.hits._source").events), expected);
    assert_mentions(&refusal(&reply, ""), &["--records hits.hits._source --preset zeebe"]);
}

#[test]
fn the_advice_for_nested_records_reads_them() {
    let tags = json!([{ "key": "error", "value": true }]);
    let span = json!({ "traceID": "t", "spanID": "s", "operationName": "pay", "startTime": NINE, "duration": 1_500_000, "tags": tags, "process": {} });
    let traces = json!({ "data": [{ "traceID": "t", "spans": [span] }] }).to_string();
    let message = refusal(&traces, "");
    let flags = message.split_once("Jaeger traces; read it with ").unwrap().1.split_once(", or").unwrap().0;
    let settings = flags.replace(" --", "\n").replace("--", "").replace(' ', "=").replace('-', "_");
    assert_eq!(describe(&read(&traces, &settings).events), ["t pay 0..1.5 failed"]);
}

#[test]
fn what_the_records_inherit_is_bounded() {
    let wrapper = json!({ "note": "x".repeat(1 << 20), "steps": vec![step("a", 0); 200] });
    assert_eq!(rejects(&messages([wrapper.to_string()], "records=steps")), [(0, Reason::TooLarge)]);
    let deep = format!(r#"{{"steps":{}{}}}"#, "[".repeat(5000), "]".repeat(5000));
    assert_eq!(rejects(&messages([deep], "records=steps")), [(0, Reason::Malformed)]);
}

#[test]
fn a_format_that_is_not_read_is_named_and_no_flag_is_advised() {
    let text_log = "2026-01-05 09:00:00,123 INFO started\n2026-01-05 09:00:01,123 INFO stopped\n";
    for (content, name) in [
        (r#"<log><object-types/><events><event id="e" type="ship"/></events></log>"#, "OCEL"),
        (r#"{"objectTypes": [], "eventTypes": [], "events": [{"type": "ship"}]}"#, "OCEL"),
        (r#"{"ocel:events": {"e": {"ocel:activity": "ship"}}}"#, "OCEL"),
        ("apiVersion: v1\nkind: List\n", "YAML"),
        (text_log, "plain text"),
    ] {
        let message = refusal(content, "");
        assert!(message.contains(name) && !message.contains("--"), "{message}");
    }
}
