//! Camunda 7, Flowable, OpenLineage and Temporal.

use serde_json::{Value, json};

use super::*;

fn at(seconds: u32) -> String {
    format!("2026-01-05T11:00:{seconds:02}.000+0200")
}

fn camunda_rows() -> Value {
    let row = |id, activity, kind, start, end: Option<u32>, canceled| {
        json!({"id": id, "activityId": activity, "activityType": kind, "processDefinitionKey": "loan",
            "processInstanceId": "p1", "startTime": at(start), "endTime": end.map(at), "canceled": canceled})
    };
    json!([
        row("1", "score", "serviceTask", 1, None, false),
        row("1", "score", "serviceTask", 1, Some(2), false),
        row("2", "split", "parallelGateway", 2, Some(2), false),
        row("3", "mail#multiInstanceBody", "multiInstanceBody", 3, Some(4), false),
        row("4", "mail", "sendTask", 3, Some(4), true),
    ])
}

fn flowable_page() -> Value {
    let row = |id, kind, assignee: Option<&str>| {
        json!({"id": id, "activityId": "review", "activityType": kind, "processDefinitionId": "leave%3A1%3A4",
            "processInstanceId": "3", "startTime": at(1), "endTime": at(2), "assignee": assignee})
    };
    let data = [row("5", "userTask", Some("clerk")), row("6", "sequenceFlow", None), row("7", "serviceTask", None)];
    json!({"data": data, "total": 3})
}

#[test]
fn camunda_rows_count_once_finished_and_only_tasks_are_work() {
    let decoded = read(camunda_rows().to_string(), "preset=camunda7");
    assert_eq!(
        describe(&decoded.events),
        ["p1 loan/score 1..2", "p1 loan/split 2..2 verify-only", "p1 loan/mail 3..4 cancelled"]
    );
    assert_eq!((decoded.skipped, decoded.events.get(0).id()), (2, Some("1")));
}

#[test]
fn flowable_pages_and_table_exports_are_read() {
    let page = messages([flowable_page().to_string()], "preset=flowable");
    assert_eq!(describe(&page.events), ["3 leave/review 1..2 verify-only @clerk", "3 leave/review 1..2"]);
    let table = "ID_,PROC_DEF_ID_,PROC_INST_ID_,ACT_ID_,ACT_TYPE_,START_TIME_,END_TIME_,DELETE_REASON_\n\
                 5,leave:1:4,3,book,serviceTask,2026-01-05 09:00:01,2026-01-05 09:00:02,boundary event\n\
                 6,leave:1:4,3,book,serviceTask,2026-01-05 09:00:03,2026-01-05 09:00:04,NULL\n";
    assert_eq!(describe(&read(table, "preset=flowable").events), ["3 leave/book 1..2 cancelled", "3 leave/book 3..4"]);
}

fn run_event(seconds: u32, kind: &str, run: &str, job_type: &str, parent: Value) -> Value {
    json!({"eventTime": at(seconds), "eventType": kind, "run": {"runId": run, "facets": {"parent": parent}},
        "job": {"namespace": "n", "name": format!("job-{run}"), "facets": {"jobType": {"jobType": job_type}}}})
}

#[test]
fn lineage_runs_join_their_root_and_name_their_datasets() {
    let mut complete = run_event(3, "FAIL", "task", "TASK", json!({"run": {"runId": "dag"}}));
    complete["inputs"] = json!([{"namespace": "pg://db", "name": "raw"}, {"namespace": "pg://db", "name": "clean"}]);
    complete["outputs"] = json!([{"namespace": "pg://db", "name": "clean"}]);
    let events = [
        run_event(0, "START", "dag", "DAG", Value::Null),
        run_event(1, "START", "task", "TASK", json!({"run": {"runId": "dag"}})),
        run_event(2, "RUNNING", "task", "TASK", json!({"run": {"runId": "dag"}})),
        complete,
        run_event(4, "ABORT", "sql", "SQL_JOB", json!({"run": {"runId": "task"}, "root": {"run": {"runId": "dag"}}})),
        json!({"eventTime": at(5), "dataset": {"namespace": "pg://db", "name": "raw"}}),
    ];
    let decoded = messages(events.map(|event| event.to_string()), "preset=openlineage");
    let expected = [
        "dag job-dag 0 start verify-only",
        "dag job-task 1 start",
        "dag job-task 3 failed @pg://db/clean reads:pg://db/raw",
        "dag job-sql 4 cancelled",
    ];
    assert_eq!((describe(&decoded.events), decoded.skipped), (expected.map(String::from).into(), 2));
}

pub fn temporal_history() -> Value {
    let scheduled = |name| json!({"activityType": {"name": name}, "taskQueue": {"name": "q"}});
    let events = [
        (0, "workflowExecutionStarted", json!({"workflowType": {"name": "Order"}, "originalExecutionRunId": "run"})),
        (1, "activityTaskScheduled", scheduled("charge")),
        (1, "activityTaskScheduled", scheduled("mail")),
        (1, "timerStarted", json!({"timerId": "1"})),
        (4, "activityTaskStarted", json!({"scheduledEventId": "3", "attempt": 2})),
        (5, "activityTaskFailed", json!({"scheduledEventId": "3", "startedEventId": "5"})),
        (2, "activityTaskStarted", json!({"scheduledEventId": 2})),
        (6, "activityTaskCompleted", json!({"scheduledEventId": 2, "startedEventId": 7})),
        (7, "timerFired", json!({"startedEventId": "4"})),
        (7, "activityTaskScheduled", scheduled("never")),
        (8, "activityTaskTimedOut", json!({"scheduledEventId": "10"})),
        (8, "workflowExecutionSignaled", json!({"signalName": "stop"})),
        (9, "workflowExecutionTerminated", json!({})),
    ];
    let event = |(id, (seconds, kind, details)): (u32, (u32, &str, Value))| json!({"eventId": id.to_string(), "eventTime": at(seconds), format!("{kind}EventAttributes"): details});
    json!({"events": (1..).zip(events).map(event).collect::<Vec<_>>()})
}

#[test]
fn a_temporal_history_is_read_in_each_of_its_wrappings() {
    let history = temporal_history();
    let expected = [
        "run workflow/Order 0 start verify-only",
        "run mail 4..5 failed @q",
        "run charge 2..6 @q",
        "run timer 1..7 verify-only",
        "run never 8 failed @q",
        "run signal/stop 8 verify-only",
        "run workflow/Order 9 cancelled verify-only",
    ];
    for wrapped in [history.clone(), json!({"history": history}), history["events"].clone(), json!([history])] {
        for decoded in
            [read(format!("{wrapped:#}"), "preset=temporal"), messages([wrapped.to_string()], "preset=temporal")]
        {
            assert_eq!((describe(&decoded.events), decoded.skipped), (expected.map(String::from).into(), 6));
        }
    }
    let later_page = json!({"events": history["events"].as_array().unwrap()[4..]});
    assert_mentions(&refusal(later_page.to_string(), "preset=temporal"), &["WorkflowExecutionStarted"]);
}

#[test]
fn an_engines_records_without_a_preset_name_it() {
    for (records, preset) in [
        (zeebe::RECORDS.as_bytes().to_vec(), "zeebe"),
        (camunda_rows().to_string().into(), "camunda7"),
        (flowable_page().to_string().into(), "flowable"),
        (run_event(0, "START", "dag", "DAG", Value::Null).to_string().into(), "openlineage"),
        (temporal_history().to_string().into(), "temporal"),
        (json!({"history": temporal_history()}).to_string().into(), "temporal"),
        (spans::json_request(&[]).into(), "otlp"),
        (spans::PYTHON_PROTOBUF.into(), "otlp"),
    ] {
        let flag = format!("--preset {preset}");
        assert_mentions(&refusal(&records, ""), &[&flag]);
        assert_mentions(&messages([&records], "").rejects[0].message, &[&flag]);
    }
}

#[test]
fn the_wrong_preset_is_an_error() {
    assert_mentions(&refusal(zeebe::RECORDS, "preset=otlp"), &["--preset otlp", "resourceSpans"]);
    assert_mentions(&refusal("case,activity,time\nc,a,1767603600\n", "preset=zeebe"), &["not JSON"]);
    let mapping = Mapping { start: Some("x".into()), preset: Some(crate::Preset::Otlp), ..Mapping::default() };
    assert_mentions(&Decoder::new(&mapping).unwrap_err().to_string(), &["--start", "--preset otlp"]);
}
