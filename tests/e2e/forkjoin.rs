//! The fork/join plugin in the real binary: its command, and its job with coverage.

use std::fs;

use serde_json::json;
use weir_tests::{Sandbox, eventually, repository};

/// A folder with the paper's example under `src`, and the steps of one run of it.
fn project() -> Sandbox {
    let sandbox = Sandbox::default();
    let sum = fs::read(repository().join("plugins/forkjoin/tests/java/Sum.java")).expect("the fixture");
    sandbox.write("src/Sum.java", sum);
    let steps = ["37:fork", "38:call", "37:child", "39", "40:join"].iter().zip(0..).map(|(step, micros)| {
        let time = format!("2026-01-05T09:00:00.00000{micros}Z");
        format!("{}\n", json!({"case": "run-1", "activity": format!("Sum/{step}"), "time": time}))
    });
    sandbox.write("steps.jsonl", steps.collect::<String>());
    sandbox
}

#[test]
fn the_command_gives_sequences_findings_and_coverage() {
    let sandbox = project();
    let report = sandbox.weir(&["forkjoin", "src", "--format", "json"]).exits(0).json();
    assert_eq!(
        (&report["tasks"][0]["class"], &report["tasks"][0]["dependences"][0]),
        (&json!("Sum"), &json!([27, 29]))
    );

    let rows = sandbox.weir(&["forkjoin", "src", "--events", "steps.jsonl", "--format", "json"]).exits(0).json();
    assert_eq!(Vec::from_iter(rows.as_array().unwrap().iter().map(|row| row["seen"].clone())), [0, 0, 0, 1, 0]);

    sandbox.write("src/Lost.java", "class Lost extends RecursiveAction { void compute() { new Lost().fork(); } }");
    let report = sandbox.weir(&["forkjoin", "src", "--format", "json"]).exits(1).json();
    assert_eq!(report["tasks"][0]["lints"][0]["kind"], "never-joined");
    sandbox.weir(&["forkjoin", "absent"]).exits(2).says(&["absent"]);
}

#[test]
fn the_job_serves_its_report_and_exports_coverage() {
    let sandbox = project();
    sandbox.write("weir.toml", "[plugins.forkjoin]\nsources = 'src'\ngraphs = true");
    let daemon = sandbox.daemon(&["steps.jsonl", "-c", "weir.toml"]);

    eventually("coverage", || (daemon.metric("weir_forkjoin_sequences{state=\"seen\"}") == Some(1.0)).then_some(()));
    assert_eq!(daemon.metric("weir_forkjoin_sequences{state=\"never\"}"), Some(4.0));
    assert_eq!(daemon.json("/api/v1/jobs/forkjoin/report.json")["tasks"][0]["class"], "Sum");
    assert_eq!(daemon.get("/api/v1/jobs/forkjoin/Sum.flow.svg").status, 200);
}
