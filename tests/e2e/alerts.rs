//! Findings on their way to a webhook and to Alertmanager.

use serde_json::Value;
use weir_tests::{Alertmanager, Daemon, Sandbox, Webhook, eventually, kafka};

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
fn what_falls_due_in_an_outage_is_pushed_whatever_befalls_the_checkpoints_meanwhile() {
    let webhook = Webhook::start();
    let sandbox = sandbox(&format!("type = 'webhook', url = '{}'", webhook.url));
    let nothing = || {};
    let rebuild = || drop(sandbox.weir(&["rebuild", "--config", "weir.toml", "--rules", "rule.toml"]).exits(0));
    let lose_checkpoints = || std::fs::remove_dir_all(sandbox.path("weir-data/state/streams")).unwrap();
    let change_the_filter = || sandbox.append("weir.toml", "\nfilter.exclude = ['noise']");
    let outages: [(&str, &dyn Fn()); 4] =
        [("stop", &nothing), ("rebuild", &rebuild), ("loss", &lose_checkpoints), ("filter", &change_the_filter)];

    let mut daemon = start(&sandbox);
    let mut expected = Vec::new();
    for (records, (case, meanwhile)) in (2..).zip(outages) {
        let began = now();
        sandbox.append("log.jsonl", event(case, "received", began));
        daemon.settled(records);
        daemon.stop();
        eventually("the deadline to pass", || (now() > began.plus(3 * SECOND)).then_some(()));
        meanwhile();
        daemon = start(&sandbox);
        expected.push(format!("{case} open"));
        expect_pushed(&webhook, &Vec::from_iter(expected.iter().map(String::as_str)));
    }
}

#[test]
fn a_webhook_with_a_small_body_limit_gets_all_but_the_finding_that_is_too_large() {
    let webhook = Webhook::start();
    webhook.set_body_limit(Some(4000));
    let sandbox = sandbox(&format!("type = 'webhook', url = '{}'", webhook.url));
    let daemon = start(&sandbox);
    let case = |number: usize| if number == 150 { "x".repeat(4000) } else { number.to_string() };
    sandbox.append("log.jsonl", String::from_iter((0..300).map(|number| event(&case(number), "received", now()))));
    eventually("the others", || {
        (daemon.metric(r#"weir_push_findings_total{target="team"}"#) == Some(299.0)).then_some(())
    });
    assert_eq!(daemon.metric(r#"weir_push_set_aside_total{target="team"}"#), Some(1.0));
    assert_eq!((webhook.findings().len(), daemon.get("/healthz").status), (299, 200));
    daemon.expect_log("is set aside");
}

#[test]
fn two_daemons_on_one_topic_give_one_alert_a_finding_and_miss_none_when_either_is_killed() {
    let (Some(broker), Some(alertmanager)) = (kafka::broker(), Alertmanager::start()) else { return };
    broker.create_topic("redundant", 2);
    let pair = ["weir-a", "weir-b"].map(|group| {
        let sandbox = Sandbox::default();
        sandbox.write("rule.toml", deadline_rule("2s"));
        let source =
            format!("type = 'kafka', brokers = '{}', topics = ['redundant'], group = '{group}'", broker.address);
        let push = format!("type = 'alertmanager', url = '{}'", alertmanager.url);
        sandbox.write(
            "weir.toml",
            format!("sources.app = {{ {source}, lateness = '1s' }}\nfindings.push.team = {{ {push} }}"),
        );
        sandbox
    });
    let start = |which: usize| {
        let daemon = pair[which].daemon(&["--config", "weir.toml", "--rules", "rule.toml"]);
        daemon.expect_ok("/readyz");
        daemon
    };
    let produce =
        |case: &str, activity| broker.produce("redundant", [(case.len() as i32 % 2, event(case, activity, now()))]);
    let firing = || {
        let mut cases = Vec::from_iter(alertmanager.alerts().iter().map(|alert| alert["labels"]["case"].to_string()));
        cases.sort();
        cases.join(" ").replace('"', "")
    };
    let expect_firing = |cases: &str| eventually(&format!("alerts for {cases}"), || (firing() == cases).then_some(()));
    let expect_pushes = |daemon: &Daemon, count: f64| {
        eventually("its pushes", || {
            daemon.metric(r#"weir_push_findings_total{target="team"}"#).filter(|&sent| sent >= count)
        })
    };

    let [first, second] = [0, 1].map(start);
    produce("a", "received");
    expect_pushes(&first, 1.0);
    expect_pushes(&second, 1.0);
    assert_eq!(firing(), "a");

    produce("bb", "received");
    drop(first);
    expect_firing("a bb");
    produce("a", "delivered");
    expect_firing("bb");

    let first = start(0);
    produce("ccc", "received");
    drop(second);
    expect_firing("bb ccc");
    let second = start(1);
    expect_pushes(&first, 2.0);
    expect_pushes(&second, 1.0);
    expect_firing("bb ccc");
}

#[test]
fn check_refuses_a_receiver_that_cannot_work() {
    let check = |push| sandbox(push).weir(&["check", "--config", "weir.toml"]).exits(2);
    check("type = 'webhook', url = 'localhost:9093'").says(&["findings.push.team", "http://"]);
    check("type = 'webhook', url = { env = 'NO_SUCH_VARIABLE' }").says(&["findings.push.team.url", "NO_SUCH_VARIABLE"]);
}
