//! Engines' own records, pushed traces and `weir init`.

use std::process::Command;

use serde_json::{Value, json};
use weir_schemas::Cell;
use weir_tests::kafka::broker;
use weir_tests::temporal::Temporal;
use weir_tests::workload::gzip;
use weir_tests::{Daemon, Outcome, Reply, Sandbox, eventually, repository};

const ZEEBE: &str = include_str!("../../daemon/crates/decode/src/tests/fixtures/zeebe.jsonl");
const SPANS: &[u8] = include_bytes!("../../daemon/crates/decode/src/tests/fixtures/python-sdk-spans.pb");

/// Each cell as `activity, other: complete partial almost of executions`, sorted.
fn cells(rows: &Value) -> Vec<String> {
    let line = |cell: &Value| {
        let [activity, other] = ["activity", "other"].map(|key| cell[key].as_str().expect("a name"));
        format!(
            "{activity}, {other}: {} {} {} of {}",
            cell["complete"], cell["partial"], cell["almost"], cell["executions"]
        )
    };
    let mut lines: Vec<String> = rows.as_array().expect("rows").iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn zeebe_calls_share_their_roots_case_and_redeliveries_count_once() {
    let sandbox = Sandbox::default();
    sandbox.write("zeebe.jsonl", ZEEBE);
    sandbox.weir(&["risk", "zeebe.jsonl"]).exits(2).says(&["--preset zeebe"]);
    let risk =
        |scope| sandbox.weir(&["risk", "zeebe.jsonl", "--preset", "zeebe", "--scope", scope, "--format", "json"]);
    let across = [
        "fraud/score, order/reserve: 0 1 0 of 1",
        "order/reserve, fraud/score: 0 1 0 of 2",
        "order/reserve, payment/charge: 0 1 0 of 2",
        "payment/charge, order/reserve: 0 1 0 of 1",
    ];
    assert_eq!(cells(&risk("cross-case").exits(0).says(&["3 duplicates"]).json()), across);
    let all = cells(&risk("all").json());
    for within in ["order/pack, order/pack: 2 0 0 of 2", "payment/charge, fraud/score: 1 0 0 of 1"] {
        assert!(all.iter().any(|cell| cell == within), "{all:?}");
    }
}

#[test]
fn a_restart_in_the_middle_of_a_zeebe_call_changes_nothing() {
    let matrix = |stop: usize| {
        let sandbox = Sandbox::default();
        for part in [&ZEEBE[..stop], &ZEEBE[stop..]] {
            sandbox.append("zeebe.jsonl", part);
            sandbox.weir(&["run", "zeebe.jsonl", "--preset", "zeebe", "--once"]).exits(0);
        }
        sandbox.table::<Cell>("weir-data/snapshots/latest/risk.parquet")
    };
    let deepest = ZEEBE[..ZEEBE.find("SCRIPT_TASK").unwrap()].rfind('\n').unwrap() + 1;
    let uninterrupted = matrix(ZEEBE.len());
    assert!(!uninterrupted.is_empty());
    assert_eq!(matrix(deepest), uninterrupted);
}

#[test]
fn rules_name_zeebe_elements_with_their_process_or_without() {
    let sandbox = Sandbox::default();
    sandbox.write("zeebe.jsonl", ZEEBE);
    let rule = "name = 'scored'\n[steps.reserved]\nactivity = 'reserve'\n[steps.scored]\nactivity = 'fraud/score'\n\
                after = ['reserved']\nwithin = { reserved = '5s' }\nfinal = true\n";
    sandbox.write("rule.toml", rule);
    let findings =
        sandbox.weir(&["verify", "rule.toml", "zeebe.jsonl", "--preset", "zeebe", "--format", "json"]).json();
    let summary = |finding: &Value| json!([finding["case"], finding["kind"], finding["status"]]);
    let found: Vec<Value> = findings.as_array().unwrap().iter().map(summary).collect();
    assert_eq!(found, [json!(["9007199254740993", "deadline", "resolved"])]);
}

#[test]
fn init_finds_the_preset_of_a_topic_and_the_daemon_then_reads_it() {
    let Some(broker) = broker() else { return };
    let zeebe = ZEEBE.lines().map(str::as_bytes).collect();
    for (preset, messages, result) in [("zeebe", zeebe, "6 executions"), ("otlp", vec![SPANS; 2], " 1 execution")] {
        let (sandbox, topic) = (Sandbox::default(), &format!("engine-{preset}"));
        broker.create_topic(topic, 1);
        broker.produce(topic, messages.into_iter().map(|message| (0, message)));
        sandbox.weir(&["init", "--kafka", &broker.address, "--topic", topic, "-o", "weir.toml"]).exits(0);
        assert!(sandbox.read("weir.toml").contains(&format!("preset = \"{preset}\"")));
        assert_eq!(broker.committed("weir", topic, 1), [None]);
        sandbox.weir(&["run", "--config", "weir.toml", "--once"]).exits(0).says(&["0 rejected", result]);
    }
}

#[test]
fn spans_from_the_python_sdk_are_durable_once_acknowledged() {
    let has_sdk = Command::new("python3").args(["-c", "import grpc, opentelemetry.exporter.otlp.proto.http"]).output();
    if !has_sdk.is_ok_and(|output| output.status.success()) {
        return weir_tests::skip("the Python packages of tests/requirements.txt");
    }
    let sandbox = Sandbox::default();
    let daemon = sandbox.daemon(&[]);
    let mut client = Command::new("python3");
    client.arg(repository().join("tests/e2e/otel_client.py")).arg(&daemon.url);
    Outcome::of(client.env("no_proxy", "127.0.0.1")).exits(0);
    drop(daemon);

    let daemon = sandbox.daemon(&[]);
    assert_eq!(daemon.settled(60)["applied"], 60);
    let expected = ["shop/POST /orders/{id}, shop/POST /orders/{id}: 0 38 0 of 20"];
    assert_eq!(cells(&daemon.json("/api/v1/risk")), expected);
}

fn post(daemon: &Daemon, content_type: &str, encoding: &str, body: &[u8]) -> Reply {
    daemon.request("POST", "/v1/traces", &[("content-type", content_type), ("content-encoding", encoding)], body)
}

#[test]
fn pushed_traces_get_the_answers_that_otlp_specifies() {
    let sandbox = Sandbox::default();
    let daemon = sandbox.daemon(&[]);
    let span = |id: &str, end: u64| json!({"traceId": "ab", "spanId": id, "name": "pay", "kind": 2, "startTimeUnixNano": 1_767_603_600_000_000_000_u64, "endTimeUnixNano": end});
    let spans = [span("01", 1_767_603_601_000_000_000), span("02", 1000)];
    let request = json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).to_string();
    for (encoding, body) in [("identity", request.as_bytes()), ("gzip", &gzip(&request))] {
        let reply = post(&daemon, "application/json; charset=utf-8", encoding, body);
        let partial = &serde_json::from_str::<Value>(&reply.body).unwrap()["partialSuccess"];
        assert_eq!((reply.status, &partial["rejectedSpans"]), (200, &json!(1)));
    }
    let swollen = gzip([b' '; 1 << 20]).repeat(17);
    for (content_type, encoding, body, status, words) in [
        ("application/json", "identity", &b"{}"[..], 200, "{}"),
        ("application/x-protobuf", "identity", b"", 200, ""),
        ("application/x-protobuf", "identity", b"nonsense", 400, "not OTLP traces"),
        ("application/json", "identity", br#"{"resourceLogs":[]}"#, 400, "resourceSpans"),
        ("application/json", "gzip", b"{}", 400, "not gzip"),
        ("application/json", "gzip", &swollen, 413, "16 MiB"),
        ("application/json", "zstd", b"{}", 415, "gzip"),
        ("text/plain", "identity", request.as_bytes(), 415, "application/x-protobuf"),
    ] {
        let reply = post(&daemon, content_type, encoding, body);
        assert!(reply.status == status && reply.body.contains(words), "{status} {words}: {reply:?}");
    }
    let accounts = daemon.settled(6);
    assert_eq!(["applied", "duplicate", "rejected"].map(|key| &accounts[key]), [1, 1, 4]);
}

#[test]
fn init_writes_a_configuration_that_reads_the_log() {
    let sandbox = Sandbox::default();
    let row = |n: u32| format!("{};\"pack\n[{}]\";2026-01-05 09:00:0{n};2026-01-05 09:00:09\n", n / 2, n % 2);
    let plain = "7;pack;2026-01-05 10:00:00;2026-01-05 10:00:01\n".repeat(4);
    sandbox
        .write("my [logs].csv", format!("OrderNo;Task;Began;Finished\n{}{plain}", (0..4).map(row).collect::<String>()));
    sandbox.weir(&["init", "my [logs].csv", "-o", "weir.toml"]).exits(0).says(&["weir run --config weir.toml"]);
    let written = sandbox.read("weir.toml");
    for line in
        ["case = \"OrderNo\"", "start = \"Began\"", "# A guess", "# timezone =", "8 events of 3 activities in 3 cases"]
    {
        assert!(written.contains(line), "{line} is not in {written}");
    }
    sandbox.weir(&["run", "--config", "weir.toml", "--once"]).exits(0).says(&["8 executions"]);

    // What is offered in comments is valid too.
    let is_offer = |line: &&str| line.split(' ').nth(2) == Some("=");
    let lines =
        written.lines().map(|line| Some(line).filter(is_offer).map_or(line, |line| line.trim_start_matches("# ")));
    sandbox.write("all.toml", lines.collect::<Vec<_>>().join("\n"));
    sandbox.weir(&["check", "--config", "all.toml"]).exits(0);

    sandbox.weir(&["init", "my [logs].csv", "-o", "weir.toml", "--timezone", "UTC"]).exits(2).says(&["exists"]);
    assert_eq!(sandbox.read("weir.toml"), written);
}

#[test]
fn init_finds_the_preset_and_refuses_what_it_cannot_read() {
    let sandbox = Sandbox::default();
    sandbox.write("zeebe.jsonl", ZEEBE);
    assert!(sandbox.weir(&["init", "zeebe.jsonl"]).exits(0).stdout.contains("preset = \"zeebe\""));
    sandbox.write("dates.csv", "case,activity,time\n1,a,01/02/2026 09:00\n");
    sandbox.weir(&["init", "dates.csv"]).exits(2).says(&["--time-format"]);
    let settled = sandbox.weir(&["init", "dates.csv", "--time-format", "day-first"]).exits(0).stdout;
    assert!(settled.contains("time_format = \"day-first\"") && settled.contains("no execution has both"), "{settled}");
}

#[test]
fn runs_from_the_openlineage_client_add_up_across_a_kill() {
    let has_client = Command::new("python3").args(["-c", "import openlineage.client"]).output();
    if !has_client.is_ok_and(|output| output.status.success()) {
        return weir_tests::skip("the Python packages of tests/requirements.txt");
    }
    let sandbox = Sandbox::default();
    let send = |seconds: &[&str]| {
        let daemon = sandbox.daemon(&["--scope", "same-resource"]);
        weir_tests::engines::script(&sandbox, "lineage.py", &[&[daemon.url.as_str()], seconds].concat());
        daemon
    };
    drop(send(&["0", "1", "2", "3"]));
    let daemon = send(&["4", "5", "6", "7"]);
    daemon.settled(8);
    let expected = ["finance/load, sales/load: 0 1 0 of 1", "sales/load, finance/load: 0 1 0 of 1"];
    assert_eq!(cells(&daemon.json("/api/v1/risk")), expected);
}

#[test]
fn a_temporal_reset_counts_what_it_copies_once() {
    let Some(temporal) = Temporal::start() else { return };
    temporal.orders(&["open", "2"]);
    temporal.orders(&["reset", "2"]);
    temporal.orders(&["close", "2"]);
    let sandbox = Sandbox::default();
    let rule = "name = 'r'\nsteps.charge = {}\n\
                steps.approved = { activity = 'signal/approve', after = ['charge'], within = { charge = '1h' }, final = true }";
    sandbox.write("rule.toml", rule);
    sandbox.write("weir.toml", format!("[sources.shop]\ntype = 'temporal'\nurl = '{}'", temporal.ui_url));
    // Each order has one charge and one attempt to ship. The listing lags behind the histories.
    eventually("both runs of both orders", || {
        std::fs::remove_dir_all(sandbox.path("weir-data")).ok();
        sandbox
            .weir(&["run", "--once", "--config", "weir.toml"])
            .exits(0)
            .stderr
            .contains("; 4 executions")
            .then_some(())
    });

    let histories = temporal.orders(&["histories", "2"]);
    sandbox.write("histories.jsonl", &histories);
    assert_eq!(histories.lines().count(), 4);
    let risk = sandbox.weir(&["risk", "histories.jsonl", "--preset", "temporal"]).exits(0);
    assert!(risk.stdout.contains("executions: 4 "), "{risk:?}");
    let verified =
        sandbox.weir(&["verify", "rule.toml", "histories.jsonl", "--preset", "temporal", "--until", "2100-01-01"]);
    assert!(verified.exits(0).stdout.contains("4 started, 2 finished, 2 cancelled"));
}
