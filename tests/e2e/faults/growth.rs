//! Neither silence nor a slow consumer makes the event log grow.

use weir_tests::{Daemon, Sandbox, eventually, workload};

use crate::findings::{SECOND, deadline_rule, event, now};

fn log_bytes(daemon: &Daemon) -> u64 {
    daemon.metric("weir_history_bytes").expect("the log's size") as u64
}

#[test]
fn an_idle_daemon_writes_nothing_while_its_deadlines_still_fire() {
    let sandbox = Sandbox::default();
    sandbox.write("rule.toml", deadline_rule("3s"));
    sandbox.write("weir.toml", "sources.app = { type = 'file', paths = ['log.jsonl'], lateness = '100ms' }");
    sandbox.write("log.jsonl", event("stuck", "received", now()));
    let daemon = sandbox.daemon(&["--config", "weir.toml", "--rules", "rule.toml"]);
    let overdue = |daemon: &Daemon| daemon.json("/api/v1/findings?status=open").as_array().unwrap().len();
    eventually("the deadline to fire", || (overdue(&daemon) == 1).then_some(()));

    let let_time_pass = || {
        let later = now().plus(SECOND);
        eventually("time to pass", || daemon.watermark().filter(|&time| time > later));
        log_bytes(&daemon)
    };
    assert_eq!(let_time_pass(), let_time_pass());

    // The step that raised the finding was written, so that an event from before it is known to be late.
    let due = daemon.json("/api/v1/findings")[0]["time"].take();
    drop(daemon);
    sandbox.append("log.jsonl", event("stuck", "delivered", serde_json::from_value(due).unwrap()));
    let daemon = sandbox.daemon(&["--config", "weir.toml", "--rules", "rule.toml"]);
    eventually("the finding to be withdrawn", || (overdue(&daemon) == 0).then_some(()));
}

#[test]
fn sources_wait_for_a_slow_stream_so_that_the_log_keeps_to_its_limit() {
    let sandbox = Sandbox::default();
    sandbox.install("probe");
    let probe = "plugin_path = ['plugins']\nplugins.probe = { tag = 'slow', millis_an_event = 2 }";
    sandbox.write("weir.toml", format!("{probe}\nhistory.max_size = '4MiB'"));
    let (daemon, executions) = (sandbox.daemon(&["--config", "weir.toml"]), workload::executions(4000, 1));
    let (padding, mut largest) = (format!("{{\"padding\":\"{}\",", "x".repeat(4000)), 0);
    for part in executions.chunks(50) {
        let body = workload::lines(part).replace('{', &padding);
        assert_eq!(daemon.request("POST", "/api/v1/events", &[], body.as_bytes()).status, 200);
        largest = largest.max(log_bytes(&daemon));
    }
    assert!((3 << 20..5 << 20).contains(&largest), "the log took up to {largest} bytes");
    assert_eq!(daemon.settled(executions.len())["applied"], executions.len());
}
