//! Findings on their way to a webhook and to Alertmanager.

use serde_json::Value;
use weir_tests::{Alertmanager, Daemon, Sandbox, Webhook, eventually};

use crate::findings::{SECOND, deadline_rule, event, now};

/// A sandbox whose log already holds a case that missed its deadline an hour ago.
fn sandbox(push: &str) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("rule.toml", deadline_rule("2s"));
    sandbox.write("log.jsonl", event("history", "received", now().plus(-3600 * SECOND)));
    let source = "sources.app = { type = 'file', paths = ['log.jsonl'], lateness = '500ms' }";
    sandbox.write("weir.toml", format!("{source}\nfindings.push.team = {{ {push} }}"));
    sandbox
}

fn start(sandbox: &Sandbox) -> Daemon {
    let daemon = sandbox.daemon(&["--config", "weir.toml", "--rules", "rule.toml"]);
    eventually("the backfill's finding", || daemon.json("/api/v1/findings?case=history").get(0).map(drop));
    daemon
}

/// Waits until the webhook has had exactly `expected`, repeats aside.
#[track_caller]
fn expect_pushed(webhook: &Webhook, expected: &[&str]) {
    let line = |finding: &Value| format!("{} {}", finding["case"], finding["status"]).replace('"', "");
    let pushed = eventually(&format!("{expected:?} to be pushed"), || {
        let mut pushed: Vec<String> = webhook.findings().iter().map(line).collect();
        pushed.dedup();
        (pushed.len() >= expected.len()).then_some(pushed)
    });
    assert_eq!(pushed, expected);
}

#[test]
fn a_webhook_hears_of_deadlines_in_silence_and_of_their_ends_but_not_of_the_backfill() {
    let webhook = Webhook::start();
    let sandbox = sandbox(&format!("type = 'webhook', url = '{}'", webhook.url));
    let daemon = start(&sandbox);
    sandbox.append("log.jsonl", event("slow", "received", now()));
    expect_pushed(&webhook, &["slow open"]);
    assert_eq!(webhook.findings()[0], daemon.json("/api/v1/findings?case=slow")[0]);
    sandbox.append("log.jsonl", event("history", "delivered", now()) + &event("slow", "delivered", now()));
    expect_pushed(&webhook, &["slow open", "slow resolved"]);

    let began = now();
    sandbox.append("log.jsonl", event("delayed", "received", began));
    expect_pushed(&webhook, &["slow open", "slow resolved", "delayed open"]);
    sandbox.append("log.jsonl", event("delayed", "delivered", began.plus(SECOND)));
    expect_pushed(&webhook, &["slow open", "slow resolved", "delayed open", "delayed withdrawn"]);
}

#[test]
fn a_broken_webhook_is_reported_without_its_secret_and_gets_its_findings_after_a_kill() {
    let webhook = Webhook::start();
    webhook.set_broken(true);
    let sandbox = sandbox("type = 'webhook', url = { file = 'url' }");
    sandbox.write("url", format!("{}/hunter2\n", webhook.url));
    let daemon = start(&sandbox);
    sandbox.append("log.jsonl", event("slow", "received", now().plus(-60 * SECOND)));
    let pending = r#"weir_push_pending_findings{target="team"}"#;
    eventually("a push to fail", || daemon.metric(pending).filter(|&pending| pending == 1.0));
    let health = daemon.get("/healthz");
    assert_eq!((health.status, &*health.body), (503, "push team: it answered 503 Service Unavailable\n"));
    assert!(
        ![daemon.log(), daemon.get("/api/v1/status").body, daemon.get("/metrics").body].concat().contains("hunter2")
    );
    drop(daemon);

    webhook.set_broken(false);
    let daemon = start(&sandbox);
    expect_pushed(&webhook, &["slow open"]);
    assert_eq!(daemon.get("/healthz").status, 200);
}

#[test]
fn alertmanager_fires_for_an_open_finding_until_its_step_comes() {
    let Some(alertmanager) = Alertmanager::start() else { return };
    let sandbox = sandbox(&format!("type = 'alertmanager', url = '{}/'", alertmanager.url));
    let daemon = start(&sandbox);
    let case = "größe \"1\"\n{x}";
    sandbox.append("log.jsonl", event(case, "received", now()));
    let alerts = eventually("an alert", || Some(alertmanager.alerts()).filter(|alerts| !alerts.is_empty()));
    let (finding, labels) = (daemon.json("/api/v1/findings")[0].take(), &alerts[0]["labels"]);
    assert_eq!((alerts.len(), &labels["alertname"], &labels["case"]), (1, &"WeirFinding".into(), &case.into()));
    for label in ["id", "rule", "step", "kind", "severity"] {
        assert_eq!(labels[label], finding[label]);
    }
    assert_eq!(alerts[0]["annotations"]["summary"], finding["message"]);

    sandbox.append("log.jsonl", event(case, "delivered", now()));
    eventually("the alert to end", || alertmanager.alerts().is_empty().then_some(()));
}

#[test]
fn check_refuses_a_receiver_that_cannot_work() {
    let check = |push| sandbox(push).weir(&["check", "--config", "weir.toml"]).exits(2);
    check("type = 'webhook', url = 'localhost:9093'").says(&["findings.push.team", "http://"]);
    check("type = 'webhook', url = { env = 'NO_SUCH_VARIABLE' }").says(&["findings.push.team.url", "NO_SUCH_VARIABLE"]);
}
