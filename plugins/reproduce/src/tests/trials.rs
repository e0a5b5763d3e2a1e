use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::{Method, StatusCode, Uri};
use rand::prelude::*;
use serde_json::Value::Null;
use tokio::time::sleep;
use weir_schemas::Row;
use weir_sdk::{Format, MemoryConsole};

use super::*;
use crate::report::{Report, Verdict};

/// Counters that only the user "admin" may make, each with a name of its own.
#[derive(Default)]
struct Counters {
    names: HashSet<String>,
    values: Vec<i64>,
    requests: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// `double` reads 30 ms into its request, and writes 5 ms later.
    LostUpdate,
    /// One read in eight fails, whatever came before.
    Flaky,
}

async fn answer(state: &Mutex<Counters>, fault: Fault, request: &str, body: Value) -> (u16, Value) {
    let counters = || state.lock().expect("no panic");
    counters().requests += 1;
    let serial = counters().requests;
    let words = Vec::from_iter(request.split('/'));
    let counter = words.get(2).and_then(|id| id.parse::<usize>().ok());
    match (words[0], words[1], counter, words.get(3).copied()) {
        ("POST ", "login", ..) if body["username"] == "admin" => (200, json!({})),
        ("POST ", "counters", None, _)
            if body["owner"] == "admin" && counters().names.insert(body["label"].to_string()) =>
        {
            counters().values.push(1);
            (201, json!({ "id": counters().values.len() - 1 }))
        }
        ("POST ", _, Some(id), Some("add")) => {
            counters().values[id] += 3;
            (200, json!({ "serial": serial }))
        }
        ("POST ", _, Some(id), Some("double")) => {
            sleep(Duration::from_millis(30)).await;
            let read = counters().values[id];
            sleep(Duration::from_millis(5)).await;
            let value = &mut counters().values[id];
            *value = 2 * if fault == Fault::LostUpdate { read } else { *value };
            (200, json!({ "serial": serial }))
        }
        ("GET ", ..) if fault == Fault::Flaky && StdRng::seed_from_u64(serial).random_ratio(1, 8) => (500, Null),
        ("GET ", _, Some(id), None) => (200, json!({ "value": counters().values[id], "serial": serial })),
        _ => (422, Null),
    }
}

fn serve(fault: Fault) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a free port");
    listener.set_nonblocking(true).expect("a socket");
    let url = format!("http://{}", listener.local_addr().expect("an address"));
    let state = Arc::new(Mutex::default());
    let routes = axum::Router::new().fallback(async move |method: Method, uri: Uri, body: String| {
        let body = serde_json::from_str(&body).unwrap_or_default();
        let (status, reply) = answer(&state, fault, &format!("{method} {uri}"), body).await;
        (StatusCode::from_u16(status).expect("a status"), reply.to_string())
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
    std::thread::spawn(move || {
        runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await })
    });
    url
}

fn reproduce(fault: Fault, entries: &[Value], flags: &[&str]) -> Report {
    let folder = tempfile::tempdir().expect("a folder");
    let path = |name: &str| folder.path().join(name).display().to_string();
    let suspect =
        json!([{ "activity": "c/POST /counters/{id}/double", "other": "c/POST /counters/{id}/add", "key": "id" }]);
    std::fs::write(path("suspects.json"), suspect.to_string()).expect("a file");
    std::fs::write(path("suite.har"), recording(entries)).expect("a file");
    let arguments =
        [&path("suspects.json"), "--har", &path("suite.har"), "--save", &path("races"), "--url", &serve(fault)];
    let console = MemoryConsole { format: Format::Json, ..MemoryConsole::default() };
    crate::plugin().run_command("reproduce", &[&arguments, flags].concat(), &console).expect("a result");
    Report::from_batch(&console.tables.take()[0]).expect("reports").remove(0)
}

/// The label must be fresh, and the user must not.
fn suite() -> Vec<Value> {
    vec![
        entry("POST /login", json!({ "username": "admin" }), 200, json!({})),
        entry("POST /counters", json!({ "label": "test-0001", "owner": "admin" }), 201, json!({ "id": 0 })),
        entry("POST /counters/0/double", Null, 200, json!({})),
        entry("POST /counters", json!({ "label": "test-0002", "owner": "admin" }), 201, json!({ "id": 1 })),
        entry("POST /counters/1/add", Null, 200, json!({})),
        entry("GET /counters/1", Null, 200, json!({ "value": 4 })),
    ]
}

#[test]
fn a_window_of_5_ms_that_opens_after_30_is_hit_and_shown_beside_the_serial_orders() {
    let report = reproduce(Fault::LostUpdate, &suite(), &[]);
    assert_eq!(report.verdict, Verdict::Reproduced, "{report:#?}");
    let value = report.outcomes.last().unwrap();
    assert_eq!(Vec::from_iter(value.split_whitespace()), ["/value", "5", "8", "2"]);
}

#[test]
fn failures_that_come_anyway_are_no_hit_and_attempts_are_bounded() {
    let report = reproduce(Fault::Flaky, &suite(), &["--attempts", "40"]);
    assert_eq!((report.verdict, report.hits), (Verdict::NotReproduced, 0), "{report:#?}");
    assert!((32..=40).contains(&report.attempts), "{report:#?}");
}

#[test]
fn an_entity_that_no_recorded_request_makes_is_inconclusive() {
    let entries =
        ["POST /counters/first/double", "POST /counters/first/add"].map(|request| entry(request, Null, 200, Null));
    let report = reproduce(Fault::LostUpdate, &entries, &[]);
    assert_eq!((report.verdict, report.attempts), (Verdict::Inconclusive, 0));
    assert!(report.message.contains("POST /counters/${id}/double got 422. No earlier request"), "{report:#?}");
}
