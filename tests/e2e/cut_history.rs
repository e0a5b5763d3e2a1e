//! Streams whose findings and instances are older than history.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::json;
use weir_schemas::{Finding, Time};
use weir_tests::{Daemon, Sandbox, eventually};

use crate::findings::{SECOND, deadline_rule, event};

const LIMIT: usize = 4 << 20;
const RUN: [&str; 3] = ["*.jsonl", "--config", "weir.toml"];

fn sandbox(settings: &str) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("rule.toml", deadline_rule("1h"));
    sandbox.write("weir.toml", format!("history.max_size = {LIMIT}\nrules.paths = ['rule.toml']\n{settings}"));
    sandbox
}

fn at(second: i64) -> Time {
    Time((1_600_000_000 + second) * SECOND)
}

/// An event in each of `seconds`. A hundred of them fill history.
fn ballast(seconds: Range<i64>) -> String {
    let note = "x".repeat(LIMIT / 100);
    let line = |second| json!({ "case": "ballast", "activity": "idle", "time": at(second), "note": note });
    seconds.map(|second| format!("{}\n", line(second))).collect()
}

/// Runs to the end of the logs, and returns what it said.
fn once(sandbox: &Sandbox) -> String {
    sandbox.weir(&[&["run", "--once"], &RUN[..]].concat()).exits(0).stderr
}

/// The case and status of each finding of the rule.
fn in_snapshot(sandbox: &Sandbox) -> Vec<String> {
    let findings = sandbox.table::<Finding>("weir-data/snapshots/latest/findings.parquet");
    let of_rule = findings.iter().filter(|finding| finding.rule == "payment");
    of_rule.map(|finding| format!("{} {}", finding.case, finding.status)).collect()
}

fn expect_overdue(daemon: &Daemon, cases: &[&str]) {
    eventually(&format!("the deadlines of {cases:?}"), || {
        let findings = daemon.json("/api/v1/findings?status=open");
        findings.as_array()?.iter().map(|finding| &finding["case"]).eq(cases).then_some(())
    });
}

#[test]
fn an_event_far_ahead_neither_holds_history_nor_costs_the_open_instances_at_a_restart() {
    let sandbox = sandbox("");
    sandbox.write("log.jsonl", event("slow", "received", at(0)) + &event("ahead", "received", at(90_000)));
    let daemon = sandbox.daemon(&RUN);
    for from in (1..300).step_by(20) {
        daemon.settled(from as usize + 1);
        sandbox.append("log.jsonl", ballast(from..from + 20));
        eventually("time to move", || (daemon.watermark() > Some(at(from))).then_some(()));
    }
    let history = daemon.metric("weir_history_bytes").unwrap();
    daemon.stop();

    let daemon = sandbox.daemon(&RUN);
    sandbox.append("log.jsonl", ballast(100_000..100_002));
    expect_overdue(&daemon, &["ahead", "slow"]);
    assert!(history < 1.5 * LIMIT as f64, "history had {history} bytes");
}

#[test]
fn a_stream_that_starts_again_after_a_failure_withdraws_nothing_from_before_history() {
    let sandbox = sandbox("plugin_path = ['plugins']\nplugins.probe = { tag = 't', fault = 'error', fuse = 'fuse' }");
    sandbox.install("probe");
    sandbox.write("fuse", "");
    sandbox.write("old.jsonl", event("old", "step", at(0)));
    once(&sandbox);
    sandbox.write("new.jsonl", event("new", "trap", at(1)) + &ballast(2..300));
    let log = once(&sandbox);
    assert!(log.contains("stream probe had not verified; it starts from what is left"), "{log}");

    let findings = sandbox.table::<Finding>("weir-data/snapshots/latest/findings.parquet");
    assert_eq!(findings.iter().find(|finding| finding.case == "old").unwrap().status.as_str(), "open");
}

#[test]
fn a_replay_withdraws_no_finding_that_is_older_than_history() {
    let sandbox = sandbox("");
    sandbox.write("log.jsonl", event("monthly", "received", at(0)) + &ballast(4000..4001));
    once(&sandbox);
    for from in (5000..5200).step_by(50) {
        sandbox.append("log.jsonl", ballast(from..from + 50));
        once(&sandbox);
    }
    // The new index knows nothing of the case's first run.
    sandbox.weir(&["rebuild", "--config", "weir.toml"]).exits(0);
    sandbox.append("log.jsonl", event("monthly", "received", at(5198)));
    once(&sandbox);
    assert_eq!(in_snapshot(&sandbox), ["monthly open"]);
}

#[test]
fn a_late_step_counts_for_a_case_that_began_before_history() {
    let sandbox = sandbox("plugins.lpo-verify = { model = 'model.pn', ignore = ['idle'], expire_after = '2h' }");
    let arcs = "new received\nreceived open\nopen delivered\ndelivered done";
    let model =
        format!(".transitions\nreceived received\ndelivered delivered\n.places\nnew 1\nopen\ndone\n.arcs\n{arcs}");
    sandbox.write("model.pn", format!(".type pn\n{model}\n"));
    let cases = ["early", "overdue", "lost"];
    sandbox.write("log.jsonl", cases.map(|case| event(case, "received", at(0))).concat());
    for from in (3000..3300).step_by(50) {
        sandbox.append("log.jsonl", ballast(from..from + 50));
        once(&sandbox);
    }
    for more in [event("early", "delivered", at(3290)), ballast(4000..4001), event("overdue", "delivered", at(3600))] {
        sandbox.append("log.jsonl", more);
        once(&sandbox);
    }
    sandbox.append("log.jsonl", ballast(20_000..20_001));
    once(&sandbox);

    let findings = sandbox.table::<Finding>("weir-data/snapshots/latest/findings.parquet");
    let of_cases = findings.iter().filter(|finding| cases.contains(&finding.case.as_str()));
    let found = BTreeSet::from_iter(of_cases.map(|found| format!("{} {} {}", found.case, found.kind, found.status)));
    assert_eq!(Vec::from_iter(found), ["lost deadline open", "lost model open", "overdue deadline withdrawn"]);
    assert!(findings.iter().any(|finding| finding.message.contains("heard of late")), "it was replayed instead");
}

#[test]
fn a_step_that_was_on_time_withdraws_its_deadline_though_it_is_older_than_history() {
    let sandbox = sandbox("");
    sandbox.write("log.jsonl", ["prompt", "stuck"].map(|case| event(case, "received", at(0))).concat());
    for from in (4000..4300).step_by(50) {
        sandbox.append("log.jsonl", ballast(from..from + 50));
        once(&sandbox);
    }
    // The last is a case that history knows nothing of.
    sandbox.append("log.jsonl", event("prompt", "delivered", at(100)) + &event("unknown", "received", at(100)));
    sandbox.append("log.jsonl", ballast(4300..4303));
    once(&sandbox);
    assert_eq!(sandbox.read("weir-data/dead-letters/000000.jsonl").matches("set-aside").count(), 2);
    assert_eq!(BTreeSet::from_iter(in_snapshot(&sandbox)), ["prompt withdrawn".into(), "stuck open".into()].into());
}

#[test]
fn a_rebuild_keeps_a_true_finding_of_a_case_that_began_before_history() {
    let sandbox = sandbox("");
    sandbox.write("log.jsonl", event("stuck", "received", at(0)));
    for from in (3350..3650).step_by(50) {
        sandbox.append("log.jsonl", ballast(from..from + 50));
        once(&sandbox);
    }
    sandbox.append("log.jsonl", event("other", "noted", at(3700)));
    once(&sandbox);
    sandbox.weir(&["rebuild", "--config", "weir.toml"]).exits(0);
    assert_eq!(in_snapshot(&sandbox), ["stuck open"]);
}
