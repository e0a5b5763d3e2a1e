//! `weir run` and `weir demo`: the live matrix, its outputs and its accounts.

use std::time::Duration;

use rand::prelude::*;
use serde_json::{Value, json};
use weir_schemas::{Cell, Time};
use weir_tests::workload::{self, counts_in, counts_of, cross_case};
use weir_tests::{Daemon, Sandbox, eventually};

weir_schemas::table! {
    #[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct StoredExecution {
        case: String,
        activity: String,
        start: Time,
        end: Time,
        status: String,
    }
}

const SNAPSHOT: &str = "weir-data/snapshots/latest/risk.parquet";

#[test]
fn shuffled_halves_across_kills_give_the_matrix_and_executions_of_the_whole() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(4000, 3));
    let mut rng = StdRng::seed_from_u64(3);
    let mut lines: Vec<String> = executions.iter().flat_map(|execution| execution.halves()).collect();
    lines.shuffle(&mut rng);
    let text = lines.concat();
    // Cuts fall inside lines, and every third run ends with a checkpoint.
    for (round, part) in text.as_bytes().chunks(text.len() / 9 + 1).enumerate() {
        sandbox.append("log.jsonl", part);
        let daemon = sandbox.daemon(&["log.jsonl"]);
        std::thread::sleep(Duration::from_millis(rng.random_range(0..500)));
        if round % 3 == 1 {
            daemon.stop();
        }
    }
    let daemon = sandbox.daemon(&["log.jsonl"]);
    assert_eq!(daemon.settled(lines.len())["applied"], lines.len());
    assert_eq!(counts_in(daemon.json("/api/v1/risk")), cross_case(&executions));
    daemon.stop();
    assert_eq!(counts_of(sandbox.table(SNAPSHOT)), cross_case(&executions));

    let mut stored = sandbox.table::<StoredExecution>("weir-data/executions/00000000.parquet");
    let as_stored = |e: workload::Execution| StoredExecution {
        case: e.case,
        activity: e.activity,
        start: Time(e.start),
        end: Time(e.end),
        status: "ok".into(),
    };
    let mut expected: Vec<_> = executions.into_iter().map(as_stored).collect();
    stored.sort();
    expected.sort();
    assert!(stored == expected);
}

#[test]
fn windows_follow_the_newest_end() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(2000, 4));
    sandbox.write("log.jsonl", workload::lines(&executions[..1000]));
    let daemon = sandbox.daemon(&["log.jsonl", "--window", "10s"]);
    let last = |seconds: i64, count: usize| {
        let inside = executions[..count].iter().filter(|e| e.end > executions[count - 1].end - seconds * 1_000_000);
        cross_case(&Vec::from_iter(inside.cloned()))
    };
    daemon.settled(1000);
    assert_eq!(counts_in(daemon.json("/api/v1/risk?window=7s")), last(7, 1000));
    sandbox.append("log.jsonl", workload::lines(&executions[1000..]));
    daemon.settled(2000);
    eventually("the window to move", || {
        (counts_in(daemon.json("/api/v1/risk?window=10s")) == last(10, 2000)).then_some(())
    });
    daemon.stop();
    assert_eq!(counts_of(sandbox.table("weir-data/snapshots/latest/risk-10s.parquet")), last(10, 2000));
}

#[test]
fn every_record_is_accounted_for_and_bad_ones_are_kept_once() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(100, 5));
    let future = r#"{"case":"x","activity":"order","time":"2100-01-01T00:00:00Z","note":"kept"}"#;
    sandbox.write("log.jsonl", format!("{}{{\"case\n{future}\n", workload::lines(&executions)));
    sandbox.daemon(&["log.jsonl", "--exclude", "ship"]).settled(102);
    sandbox.append("log.jsonl", workload::lines(&executions[..7]));

    let daemon = sandbox.daemon(&["log.jsonl", "--exclude", "ship"]);
    let shipped = executions.iter().filter(|execution| execution.activity == "ship").count();
    assert_eq!(
        daemon.settled(109),
        json!({ "decoded": 109, "applied": 100 - shipped, "duplicate": 7, "rejected": 2, "skipped": shipped, "set_aside": 0, "buffered": 0 })
    );
    assert_eq!(daemon.metric(r#"weir_source_rejected_records_total{source="files",reason="future"}"#), Some(1.0));
    assert_eq!(daemon.get("/healthz").status, 200);

    let letters = sandbox.read("weir-data/dead-letters/000000.jsonl");
    let letters: Vec<Value> = letters.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(Vec::from_iter(letters.iter().map(|letter| &letter["reason"])), ["malformed", "future"]);
    assert!(letters[0]["position"].as_str().unwrap().ends_with("log.jsonl:101"));
    assert_eq!(letters[0]["record"], "{\"case");
    assert!(letters[1]["record"].as_str().unwrap().contains("\"note\":\"kept\""));
}

#[test]
fn once_goes_on_where_it_stopped_and_keeps_only_the_newest_snapshots() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(900, 6));
    sandbox.write("weir.toml", "snapshots.keep = 2");
    for part in executions.chunks(300) {
        sandbox.append("log.jsonl", workload::lines(part));
        sandbox.weir(&["run", "log.jsonl", "--once", "--config", "weir.toml"]).exits(0).says(&["300 new records"]);
    }
    assert_eq!(counts_of(sandbox.table::<Cell>(SNAPSHOT)), cross_case(&executions));
    assert_eq!(std::fs::read_dir(sandbox.path("weir-data/snapshots")).unwrap().count(), 2 + 1);
}

#[test]
fn a_source_that_cannot_be_read_shows_in_health_and_fails_once() {
    let sandbox = Sandbox::default();
    sandbox.write("log.csv", "ticket,job,when\n1,a,2026-01-05T09:00:00Z\n");
    sandbox.weir(&["run", "log.csv", "--once"]).exits(2).says(&["ticket", "--activity"]);
    let daemon = sandbox.daemon(&["log.csv"]);
    let health = eventually("a problem", || Some(daemon.get("/healthz")).filter(|reply| reply.status == 503));
    assert!(health.body.contains("--activity"), "{health:?}");
    assert_eq!(daemon.metric(r#"weir_source_up{source="files"}"#), Some(0.0));
}

#[test]
fn two_daemons_cannot_share_a_data_directory() {
    let sandbox = Sandbox::default();
    let _first = sandbox.daemon(&[]);
    sandbox.weir(&["run", "--once"]).exits(2).says(&["in use by another weir"]);
}

#[test]
fn metric_labels_are_bounded_and_escaped() {
    let (sandbox, mut executions) = (Sandbox::default(), workload::executions(3000, 7));
    executions.iter_mut().for_each(|execution| execution.activity = format!("say \"{}\"\n", execution.id % 100));
    sandbox.write("log.jsonl", workload::lines(&executions));
    let daemon = sandbox.daemon(&["log.jsonl"]);
    daemon.settled(3000);
    let metrics = daemon.get("/metrics").body;
    let series = |prefix: &str| metrics.lines().filter(|line| line.starts_with(prefix)).count();
    assert_eq!(series(r#"weir_pair_exposure{scope="cross-case",window="all",activity="say \""#), 50);
    assert_eq!(series("weir_activity_executions{"), 51);
    assert_eq!(daemon.metric(r#"weir_activity_executions{activity=""}"#), Some(1500.0));
}

#[test]
fn the_demo_finds_its_planted_pair_and_keeps_moving() {
    let sandbox = Sandbox::default();
    let demo = Daemon::start(sandbox.command(&["demo"]));
    let harmful =
        eventually("failure lift", || Some(demo.json("/api/v1/risk?harmful=5")).filter(|cells| cells[0].is_object()));
    assert_eq!((&harmful[0]["activity"], &harmful[0]["other"]), (&json!("reserve stock"), &json!("update stock")));
    let suspect = eventually("a suspect", || {
        Some(demo.json("/api/v1/suspects")[0].take()).filter(|row| row["victim"].is_string())
    });
    assert_eq!(["activity", "other", "key"].map(|name| &suspect[name]), ["reserve stock", "update stock", "product"]);
    let applied = || demo.metric(r#"weir_records_total{outcome="applied"}"#);
    let before = applied();
    eventually("live events", || (applied() > before).then_some(()));
    demo.stop();
}
