//! Camunda 7, Flowable, OpenLineage and Temporal.

use serde_json::{Value, json};

use weir_schemas::{Element, Lifecycle};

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
fn camunda_rows_start_and_end_and_only_tasks_are_work() {
    let decoded = read(camunda_rows().to_string(), "preset=camunda7");
    let expected = [
        "p1 loan/score 1 start",
        "p1 loan/score 1 start",
        "p1 loan/score 2",
        "p1 loan/split 2 start verify-only",
        "p1 loan/split 2 verify-only",
        "p1 loan/mail 3 start",
        "p1 loan/mail 4 cancelled",
    ];
    assert_eq!((describe(&decoded.events), decoded.skipped), (expected.map(String::from).into(), 1));
    assert_eq!(decoded.events.get(0).fingerprint(), decoded.events.get(1).fingerprint());
}

/// The events other than starts.
fn ends(decoded: &Decoded) -> Vec<String> {
    describe(&decoded.events.filter(|event| event.lifecycle() != Lifecycle::Start))
}

#[test]
fn flowable_pages_and_table_exports_are_read() {
    let page = messages([flowable_page().to_string()], "preset=flowable");
    assert_eq!(
        ends(&page),
        ["3 leave/review 2 verify-only @clerk", "3 leave/review 1..2 verify-only", "3 leave/review 2"]
    );
    let table = "ID_,PROC_DEF_ID_,PROC_INST_ID_,ACT_ID_,ACT_TYPE_,START_TIME_,END_TIME_,DELETE_REASON_\n\
                 5,leave:1:4,3,book,serviceTask,2026-01-05 09:00:01,2026-01-05 09:00:02,boundary event (late)\n\
                 6,leave:1:4,3,book,httpServiceTask,2026-01-05 09:00:03,2026-01-05 09:00:04,NULL\n\
                 7,leave:1:4,3,mail,sendEventServiceTask,2026-01-05 09:00:05,2026-01-05 09:00:06,MI_END\n\
                 8,leave:1:4,3,sign,userTask,2026-01-05 09:00:07,2026-01-05 09:00:08,no longer needed\n";
    let decoded = read(table, "preset=flowable");
    let deleted = ["3 leave/sign 8 cancelled verify-only", "3 leave/leave 8 cancelled verify-only"];
    assert_eq!(
        ends(&decoded),
        [&["3 leave/book 2 cancelled", "3 leave/book 4", "3 leave/mail 6"][..], &deleted].concat()
    );
    assert_eq!(decoded.events.iter().filter(|event| event.cancels_case()).count(), 1);
    assert!(decoded.events.iter().all(|event| event.version() == Some("1")));
}

#[test]
fn the_rows_of_instances_end_their_cases() {
    let row = |id, state| {
        json!({"id": id, "processDefinitionId": "loan:2:9", "processDefinitionKey": "loan", "startActivityId": "begin",
            "startTime": at(1), "endTime": at(2), "state": state})
    };
    let decoded =
        read(json!([row("p1", "COMPLETED"), row("p2", "EXTERNALLY_TERMINATED")]).to_string(), "preset=camunda7");
    assert_eq!(ends(&decoded), ["p1 loan/loan 2 verify-only", "p2 loan/loan 2 cancelled verify-only"]);
    assert!(decoded.events.iter().all(|event| event.element() == Some(Element::Case)));
}

fn zeebe_record(second: i64, key: u32, kind: &str, value: Value) -> String {
    let (value_type, intent) = kind.split_once(' ').expect("two words");
    let mut whole = json!({"bpmnProcessId": "order", "processInstanceKey": 1, "bpmnElementType": "SERVICE_TASK"});
    whole.as_object_mut().unwrap().extend(value.as_object().unwrap().clone());
    json!({"valueType": value_type, "intent": intent, "key": key, "timestamp": 1_767_603_600_000 + 1000 * second, "value": whole})
        .to_string()
}

#[test]
fn a_zeebe_element_keeps_its_name_through_a_migration_and_owes_nothing_to_listeners() {
    let job = |kind, name| json!({"elementId": "charge", "elementInstanceKey": 5, "jobKind": kind, "type": name});
    let records = [
        zeebe_record(0, 5, "PROCESS_INSTANCE ELEMENT_ACTIVATING", json!({"elementId": "charge"})),
        zeebe_record(1, 6, "JOB CREATED", job("EXECUTION_LISTENER", "audit")),
        zeebe_record(2, 7, "JOB CREATED", job("BPMN_ELEMENT", "bank")),
        zeebe_record(3, 7, "JOB FAILED", job("BPMN_ELEMENT", "bank")),
        zeebe_record(4, 5, "PROCESS_INSTANCE ELEMENT_MIGRATED", json!({"elementId": "chargeCard"})),
        zeebe_record(5, 5, "PROCESS_INSTANCE ELEMENT_COMPLETED", json!({"elementId": "chargeCard"})),
    ];
    let decoded = messages(records, "preset=zeebe");
    assert_eq!(ends(&decoded).last().unwrap(), "1 order/charge 5 failed @bank");
    assert!(decoded.events.iter().next_back().unwrap().has_succeeded());
}

#[test]
fn replies_of_camunda_8_are_read() {
    let item = |key: u32, kind, state, end: Option<u32>| {
        json!({"elementInstanceKey": key.to_string(), "processInstanceKey": "1", "processDefinitionId": "order",
            "elementId": format!("e{key}"), "type": kind, "state": state, "startDate": at(1), "endDate": end.map(at)})
    };
    let items = [
        item(2, "SERVICE_TASK", "COMPLETED", Some(2)),
        item(3, "USER_TASK", "TERMINATED", Some(3)),
        item(4, "SERVICE_TASK", "ACTIVE", None),
    ];
    let decoded = read(json!({"items": items, "page": {"totalItems": 3}}).to_string(), "preset=zeebe");
    assert_eq!(
        (decoded.events.len(), ends(&decoded)),
        (5, vec!["1 order/e2 2".into(), "1 order/e3 3 cancelled verify-only".into()])
    );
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
        "dag n/job-dag 0 start verify-only",
        "dag n/job-task 1 start",
        "dag n/job-task 2 running",
        "dag n/job-task 3 failed @pg://db/clean reads:pg://db/raw",
        "dag n/job-sql 4 cancelled",
    ];
    assert_eq!((describe(&decoded.events), decoded.skipped), (expected.map(String::from).into(), 1));
}

#[test]
fn the_facets_of_a_run_add_up() {
    let mut running = run_event(2, "RUNNING", "task", "", Value::Null);
    running["outputs"] = json!([{"namespace": "pg://db", "name": "stock"}]);
    let events = [
        run_event(1, "START", "task", "TASK", json!({"run": {"runId": "dag"}})),
        running,
        run_event(3, "COMPLETE", "task", "", Value::Null),
    ];
    let decoded = messages(events.map(|event| event.to_string()), "preset=openlineage");
    assert_eq!(ends(&decoded)[1], "dag n/job-task 3 @pg://db/stock");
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
