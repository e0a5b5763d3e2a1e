use serde_json::json;

use super::*;
use crate::{Guess, Sample};

fn guess(content: impl AsRef<[u8]>, given: &str) -> Guess {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, content).expect("a temporary file");
    Sample::of_logs(&[file.path().to_string_lossy().into()]).expect("a sample").guess(decoder(given).mapping())
}

fn chosen(guess: &Guess) -> Vec<String> {
    let mark = |is_guessed| if is_guessed { "?" } else { "" };
    guess.choices.iter().map(|choice| format!("{}={}{}", choice.key, choice.field, mark(choice.is_guessed))).collect()
}

#[test]
fn strange_columns_are_told_by_their_names_and_values() {
    let row = |n| {
        format!("{n};{};work {};25.01.2026 09:1{n};25.01.2026 09:0{n};m{};{}\n", n / 3, n % 3, n % 2, 1_767_603_600 + n)
    };
    let log = format!(
        "Export;;;\nRow ID;OrderNo;Task;Finished;Begun at (from);Machine;Phone\n{}",
        (0..9).map(row).collect::<String>()
    );
    let guessed = guess(&log, "");
    let expected = ["start=Begun at (from)?", "end=Finished?", "activity=Task?", "case=OrderNo?", "resource=Machine?"];
    assert_eq!(chosen(&guessed), expected);
    assert_eq!((guessed.attributes, guessed.is_zoneless), (vec!["Row ID".to_owned(), "Phone".to_owned()], true));
    assert_eq!(chosen(&guess(&log, "case=Machine"))[0], "case=Machine");
}

#[test]
fn nested_fields_and_other_lifecycle_words_give_a_mapping_that_reads_the_log() {
    let line = |n: i64| {
        let order = n / 4;
        let step = n / 2 % 2;
        let phase = ["STARTED", "Finished", "STARTED", "error"][n as usize % 4];
        format!(
            r#"{{"ts":{},"data":{{"order":{{"id":{order}}},"step":"s{step}"}},"phase":"{phase}"}}"#,
            NINE / 1000 + n * 1000
        )
    };
    let lines: Vec<String> = (0..8).map(line).collect();
    let guessed = guess(lines.join("\n"), "");
    assert_eq!(chosen(&guessed), ["time=ts?", "lifecycle=phase?", "activity=data.step?", "case=data.order.id?"]);
    let mut batch = Decoder::new(&guessed.mapping).unwrap().messages();
    lines[..4].iter().for_each(|line| batch.push(Some(line.as_bytes()), String::new));
    assert_eq!(describe(&batch.finish().events), ["0 s0 0 start", "0 s0 1", "0 s1 2 start", "0 s1 3 failed"]);
    assert!(!guessed.is_zoneless);
}

#[test]
fn usual_names_and_engines_are_recognised() {
    let expected =
        ["case=case:concept:name", "activity=concept:name", "time=time:timestamp", "lifecycle=lifecycle:transition"];
    assert_eq!(chosen(&guess(documents::XES, "")), expected);
    assert_eq!(chosen(&guess(documents::parquet(), ""))[..2], ["case=case", "activity=activity"]);
    for (records, preset) in [
        (zeebe::RECORDS.as_bytes(), "zeebe"),
        (spans::PYTHON_PROTOBUF, "otlp"),
        (spans::json_request(&[]).as_bytes(), "otlp"),
        (format!("{:#}", engines::temporal_history()).as_bytes(), "temporal"),
    ] {
        assert_eq!(guess(records, "").mapping.preset.unwrap().to_string(), preset);
    }
}

/// What `content` gives under the mapping that is guessed for it.
fn guessed_events(content: &str) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, content).expect("a temporary file");
    let decoder = Decoder::new(&guess(content, "").mapping).expect("valid settings");
    let decoded = read_path(file.path(), &decoder).expect("a readable log");
    assert_eq!(decoded.rejects, []);
    describe(&decoded.events)
}

#[test]
fn the_same_executions_are_found_in_the_shapes_of_many_tools() {
    type File<'a> = &'a dyn Fn(Vec<Value>) -> String;
    type Shape = fn(&str, &str, i64, bool) -> Value;
    let lines = |records: Vec<Value>| String::from_iter(records.iter().map(|record| format!("{record}\n")));
    let shapes: [(Shape, File<'_>); 8] = [
        (
            |case, name, start, failed| json!({ "traceId": case, "id": start, "name": name, "timestamp": NINE + start * 1_000_000, "duration": 2_000_000, "tags": if failed { json!({ "error": "reset" }) } else { json!({}) } }),
            &|spans| json!([spans]).to_string(),
        ),
        (
            |case, name, start, failed| json!({ "metadata": { "name": case }, "status": { "startedAt": at(0), "finishedAt": at(9), "nodes": { format!("n-{start}"): { "displayName": name, "type": "Pod", "phase": if failed { "Error" } else { "Succeeded" }, "startedAt": at(start), "finishedAt": at(start + 2) } } } }),
            &|items| json!({ "kind": "List", "items": items, "metadata": {} }).to_string(),
        ),
        (
            |case, name, start, failed| json!({ "id": start, "run_id": case, "name": name, "status": "completed", "conclusion": if failed { "timed_out" } else { "success" }, "started_at": at(start), "completed_at": at(start + 2), "steps": [] }),
            &|jobs| json!({ "total_count": 4, "jobs": jobs }).to_string(),
        ),
        (
            |case, name, start, failed| json!({ "before": null, "after": { "id": start, "order_no": case, "step": name, "began": at(start), "finished": at(start + 2), "result": if failed { "failure" } else { "success" } }, "source": { "table": "steps" }, "op": "c", "ts_ms": NINE / 1000 }),
            &lines,
        ),
        (
            |case, name, start, failed| json!({ "_index": "steps", "_source": { "correlationId": case, "operation": name, "@timestamp": at(start + 2), "elapsed_ms": 2000, "outcome": if failed { "error" } else { "ok" } } }),
            &|hits| json!({ "took": 1, "hits": { "hits": hits } }).to_string(),
        ),
        (
            |case, name, start, failed| json!({ "log": format!("ticket={case} action={name} started={} took=2s result={}\n", at(start), if failed { "failed" } else { "ok" }), "stream": "stdout", "time": at(9) }),
            &lines,
        ),
        (
            |case, name, start, failed| json!({ "id": case, "calls": { format!("{name}"): [{ "start": at(start), "end": at(start + 2), "executionStatus": if failed { "Failed" } else { "Done" } }] } }),
            &lines,
        ),
        (
            |case, name, start, failed| json!({ "pipeline_id": case, "stage": if start < 2 { "early" } else { "late" }, "name": name, "runner": { "id": start / 2 }, "created_at": at(-9), "started_at": at(start), "stopped_at": at(start + 2), "duration": 2, "state": if failed { "failed" } else { "passed" } }),
            &lines,
        ),
    ];
    let executions =
        [("a", "pack", 0, false), ("b", "pack", 1, true), ("a", "ship", 2, false), ("b", "bill", 3, false)];
    for (record, file) in shapes {
        let content = file(executions.map(|(case, name, start, failed)| record(case, name, start, failed)).into());
        assert_eq!(
            guessed_events(&content),
            ["a pack 0..2", "b pack 1..3 failed", "a ship 2..4", "b bill 3..5"],
            "{content}"
        );
    }
}

#[test]
fn lifecycles_are_told_by_their_last_words() {
    let event = |kind: &str, time| json!({ "id": time, "type": kind, "subject": "o1", "time": at(time), "data": { "step": "ship" } });
    let log = format!("{}\n{}\n", event("shop.step.started", 0), event("shop.step.finished", 1));
    assert_eq!(guessed_events(&log), ["o1 ship 0 start", "o1 ship 1"]);
}

#[test]
fn a_unit_that_nothing_gives_is_doubted() {
    let guessed = guess(format!("task,begin,elapsed\npack,{},1500\n", at(0)), "");
    assert_mentions(&guessed.doubts.concat(), &["unit of \"elapsed\""]);
}

#[test]
fn a_trace_may_mix_starts_ends_and_whole_executions() {
    let event = |phase: &str, name: &str, at: i64| json!({ "pid": 1, "tid": 2, "ph": phase, "name": name, "ts": NINE + at * 1_000_000 });
    let mut whole = event("X", "parse", 1);
    whole["dur"] = 2_000_000.into();
    let trace =
        json!({ "traceEvents": [event("M", "thread_name", 0), event("B", "load", 0), whole, event("E", "load", 4)] });
    assert_eq!(guessed_events(&trace.to_string()), ["2 load 0 start", "2 parse 1..3", "2 load 4"]);
}

#[test]
fn steps_are_the_records_where_their_run_has_times_and_no_name() {
    let step = |name, start| json!({ "name": name, "started_at": at(start), "finished_at": at(start + 1) });
    let run = |id| json!({ "id": id, "started_at": at(0), "finished_at": at(9), "steps": [step("build", 0), step("test", 2)] });
    let guessed = guess(format!("{}\n{}\n", run(1), run(2)), "");
    assert_eq!([guessed.mapping.records, guessed.mapping.case], ["steps", "outer.id"].map(|it| Some(it.into())));
}
