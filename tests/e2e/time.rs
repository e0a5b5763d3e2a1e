//! Wrong clocks, and inputs that hold time back.

use std::process::Command;

use serde_json::json;
use weir_schemas::{Cell, Finding, Time};
use weir_tests::workload::{self, Execution, counts_in, counts_of, cross_case};
use weir_tests::{Daemon, Outcome, Sandbox, Webhook, eventually, repository};

use crate::findings::{SECOND, deadline_rule, event, now, statuses};

const HOUR: i64 = 3600 * SECOND;
const RUN: [&str; 3] = ["run", "--config", "weir.toml"];

/// Follows `in/*`, with a deadline of `limit`.
fn sandbox(limit: &str, source_settings: &str, more_settings: &str) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("rule.toml", deadline_rule(limit));
    sandbox.write("in/a.jsonl", "");
    let source = format!("type = 'file'\npaths = ['in/*']\nlateness = '500ms'\n{source_settings}");
    sandbox.write("weir.toml", format!("rules.paths = ['rule.toml']\n{more_settings}\n[sources.app]\n{source}"));
    sandbox
}

fn start(sandbox: &Sandbox) -> Daemon {
    let daemon = Daemon::start(sandbox.command(&RUN));
    daemon.expect_ok("/readyz");
    daemon
}

/// `weir` on a host whose clock is ahead by `error` microseconds.
fn with_wrong_clock(sandbox: &Sandbox, args: &[&str], error: i64) -> Command {
    sandbox.compile_library("tests/e2e/clock.c", "clock.so");
    let mut command = sandbox.command(args);
    command.env("LD_PRELOAD", sandbox.path("clock.so")).env("CLOCK_ERROR", (error / SECOND).to_string());
    command
}

#[track_caller]
fn let_time_pass(daemon: &Daemon) {
    let later = now().plus(SECOND);
    let watermark = eventually("time to pass", || daemon.watermark().filter(|&watermark| watermark > later));
    assert!(watermark < now(), "the watermark is at {watermark}");
}

#[test]
fn rows_from_a_fast_clock_make_nothing_overdue() {
    let sandbox = sandbox("1h", "", "");
    let daemon = start(&sandbox);
    let ahead = |seconds| event("skewed", "noted", now().plus(2 * HOUR + seconds * SECOND));
    sandbox.append("in/a.jsonl", event("open", "received", now()) + &ahead(0) + &ahead(1));
    daemon.settled(3);
    daemon.expect_log("a.jsonl\", up to");
    let_time_pass(&daemon);
    assert_eq!(statuses(&daemon), [""; 0]);
    daemon.stop();
    sandbox.weir(&["init", "in/a.jsonl"]).exits(0).says(&["in the future"]);

    sandbox.weir(&["rebuild", "--config", "weir.toml"]).exits(0);
    let daemon = start(&sandbox);
    let_time_pass(&daemon);
    assert_eq!((statuses(&daemon).len(), daemon.get("/healthz").status), (0, 200));
}

#[test]
fn an_event_from_the_near_future_waits_for_its_time() {
    let sandbox = sandbox("1s", "", "");
    let daemon = start(&sandbox);
    let began = now().plus(3 * SECOND);
    sandbox.append("in/a.jsonl", event("early", "received", began));
    eventually("its deadline", || (statuses(&daemon) == ["early open"]).then_some(()));
    assert!(now() > began.plus(SECOND));
}

#[test]
fn a_watermark_in_the_future_goes_back_and_its_false_findings_are_withdrawn() {
    let webhook = Webhook::start();
    let sandbox = sandbox("1h", "", &format!("findings.push.hook = {{ type = 'webhook', url = '{}' }}", webhook.url));
    let daemon = start(&sandbox);
    let cases = event("overdue", "received", now().plus(-2 * HOUR)) + &event("open", "received", now());
    sandbox.append("in/a.jsonl", cases);
    daemon.settled(2);
    daemon.stop();
    let daemon = Daemon::start(with_wrong_clock(&sandbox, &RUN, 2 * HOUR));
    eventually("a false alarm", || (webhook.findings().len() == 2).then_some(()));
    daemon.stop();

    let daemon = start(&sandbox);
    daemon.expect_log("ahead of this host's clock");
    sandbox.append("in/a.jsonl", event("new", "received", now()));
    let_time_pass(&daemon);
    assert_eq!(statuses(&daemon), ["open withdrawn", "overdue open"]);
    let last = eventually("the withdrawal", || webhook.findings().get(2).cloned());
    assert_eq!((&last["case"], &last["status"]), (&json!("open"), &json!("withdrawn")));
    daemon.stop();

    // The steps that were taken back are still in the log.
    sandbox.weir(&["rebuild", "--config", "weir.toml"]).exits(0);
    assert_eq!(statuses(&start(&sandbox)), ["open withdrawn", "overdue open"]);
    assert_eq!(webhook.findings().len(), 3);
}

#[test]
fn a_watermark_of_format_1_in_the_future_goes_back_too() {
    let sandbox = Sandbox::default();
    let fixture = repository().join("tests/fixtures/format-1/.");
    Outcome::of(Command::new("cp").arg("-R").arg(fixture).arg(sandbox.path(""))).exits(0);
    let before_any_deadline: jiff::Timestamp = "2026-01-05T09:01:00Z".parse().unwrap();
    let error = before_any_deadline.as_microsecond() - now().0;
    let mut once = with_wrong_clock(&sandbox, &["run", "--config", "weir.toml", "--once"], error);
    Outcome::of(&mut once).exits(0).says(&["ahead of this host's clock"]);
    let findings = sandbox.table::<Finding>("data/snapshots/latest/findings.parquet");
    let deadlines = Vec::from_iter(findings.iter().filter(|finding| finding.kind.as_str() == "deadline"));
    assert!(
        !deadlines.is_empty() && deadlines.iter().all(|finding| finding.status.as_str() == "withdrawn"),
        "{findings:?}"
    );
}

#[test]
fn an_execution_far_ahead_does_not_empty_the_windows() {
    let sandbox = Sandbox::default();
    let mut executions = workload::executions(100, 1);
    let shift = now().0 - 60 * SECOND - executions[99].end;
    for execution in &mut executions {
        execution.start += shift;
        execution.end += shift;
    }
    let start = now().0 + 23 * HOUR;
    let ahead = Execution { id: 100, case: "ahead".into(), activity: "audit".into(), start, end: start + 1 };
    sandbox.write("log.jsonl", workload::lines(&executions) + &ahead.line());
    sandbox.write("weir.toml", "risk.windows = ['1h']");
    let daemon = sandbox.daemon(&["--config", "weir.toml", "log.jsonl"]);
    daemon.settled(101);
    assert_eq!(counts_in(daemon.json("/api/v1/risk?window=1h")), cross_case(&executions));
    daemon.stop();
    let in_snapshot = sandbox.table::<Cell>("weir-data/snapshots/latest/risk-1h.parquet");
    assert_eq!(counts_of(in_snapshot), cross_case(&executions));
}

/// Keeps one input on time and another an hour slow, until something `has_happened`.
#[track_caller]
fn write_with_a_slow_clock(sandbox: &Sandbox, what: &str, has_happened: impl Fn() -> bool) {
    eventually(what, || {
        sandbox.append("in/slow.jsonl", event("slow", "ping", now().plus(-HOUR)));
        sandbox.append("in/a.jsonl", event("prompt", "ping", now()));
        has_happened().then_some(())
    });
}

#[test]
fn a_busy_input_with_a_slow_clock_is_named() {
    let sandbox = sandbox("1s", "", "");
    let daemon = start(&sandbox);
    let is_named = || daemon.get("/healthz").body.contains("slow.jsonl holds back every deadline: its newest events");
    write_with_a_slow_clock(&sandbox, "the input to be named", is_named);
    daemon.expect_ok("/healthz");
}

#[test]
fn max_hold_lets_deadlines_fire_beside_a_slow_clock() {
    let sandbox = sandbox("1s", "max_hold = '2s'", "");
    let daemon = start(&sandbox);
    let began = now();
    write_with_a_slow_clock(&sandbox, "a moment", || now() > began.plus(SECOND / 2));
    sandbox.append("in/a.jsonl", event("stuck", "received", now()));
    write_with_a_slow_clock(&sandbox, "the deadline", || statuses(&daemon) == ["stuck open"]);
}

#[test]
fn an_unreachable_source_holds_time_until_its_max_hold() {
    let inbox = "sources.inbox = { type = 'directory', paths = ['inbox'], created = 'filed', max_hold = '8s' }";
    let sandbox = sandbox("1s", "", inbox);
    std::fs::create_dir(sandbox.path("inbox")).unwrap();
    let daemon = start(&sandbox);
    let lost = now();
    std::fs::remove_dir(sandbox.path("inbox")).unwrap();
    sandbox.append("in/a.jsonl", event("stuck", "received", now()));
    daemon.expect_unhealthy(&["source inbox"]);
    eventually("the deadline", || (statuses(&daemon) == ["stuck open"]).then_some(()));
    assert!(now() > lost.plus(6 * SECOND), "the hold may have begun at the start");
    daemon.expect_unhealthy(&["source inbox"]);
}

#[test]
fn a_late_event_with_no_case_is_checked_without_a_replay_of_the_others() {
    let sandbox = sandbox("1s", "", "plugins.lpo-verify.model = 'model.pn'");
    // Any number of pings fit, and no pong does.
    sandbox.write("model.pn", ".type pn\n.transitions\nping ping\npong pong\n.places\nempty\n.arcs\nempty pong\n");
    let at = |seconds: i64| Time((1_600_000_000 + seconds) * SECOND);
    let caseless = |activity, seconds| format!("{}\n", json!({ "activity": activity, "time": at(seconds) }));
    sandbox.write("in/a.jsonl", caseless("pong", 0) + &caseless("ping", 100) + &caseless("ping", 101));
    let daemon = start(&sandbox);
    eventually("time to move", || daemon.watermark().filter(|&watermark| watermark > at(60)));
    sandbox.append("in/a.jsonl", caseless("pong", 50) + &caseless("ping", 60));

    let findings =
        eventually("two findings", || Some(daemon.json("/api/v1/findings")).filter(|all| all.get(1).is_some()));
    let times = Vec::from_iter(findings.as_array().unwrap().iter().map(|finding| finding["time"].clone()));
    assert_eq!(times, [json!(at(50)), json!(at(0))]);
    for stream in ["rules", "lpo-verify"] {
        assert_eq!(daemon.metric(&format!("weir_stream_replays_total{{stream=\"{stream}\"}}")), Some(0.0));
    }
}
