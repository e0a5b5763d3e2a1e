//! Findings in the daemon: the same whatever the order of events and whatever befalls the process or the broker.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::prelude::*;
use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rustix::process::Signal;
use serde_json::{Value, json};
use weir_schemas::{Finding, FindingKind, FindingStatus, Time};
use weir_tests::{Daemon, Sandbox, eventually, kafka};

pub const SECOND: i64 = 1_000_000;
/// Long enough ago to be a replay.
const LONG_AGO: Time = Time(1_600_000_000 * SECOND);
const SNAPSHOT: &str = "weir-data/snapshots/latest/findings.parquet";

/// A rule by which `delivered` follows `received` within `limit`.
pub fn deadline_rule(limit: &str) -> String {
    format!(
        "name = 'payment'
         steps.received = {{ activity = 'received' }}
         steps.delivered = {{ activity = 'delivered', after = ['received'], within = {{ received = '{limit}' }}, final = true }}"
    )
}

pub fn event(case: &str, activity: &str, time: Time) -> String {
    format!("{}\n", json!({ "case": case, "activity": activity, "time": time }))
}

pub fn now() -> Time {
    jiff::Timestamp::now().into()
}

/// The case and status of each finding, sorted.
pub fn statuses(daemon: &Daemon) -> Vec<String> {
    let findings = parsed(daemon.json("/api/v1/findings"));
    let mut lines = Vec::from_iter(findings.iter().map(|finding| format!("{} {}", finding.case, finding.status)));
    lines.sort();
    lines
}

/// Its instances cut across cases.
const CORRELATED_RULE: &str = "name = 'batch'
    correlate = 'batch'
    steps.opened = { activity = 'opened' }
    steps.closed = { activity = 'closed', after = ['opened'], within = { opened = '5m' }, final = true }";

/// Payments and batches, of which some finish late, some never, and some without having begun.
struct Payments {
    /// Grouped by case.
    lines: Vec<(Time, String)>,
    /// The instances that miss their deadline, when it fell due, and whether they finished after all.
    overdue: BTreeSet<(String, Time, bool)>,
}

impl Payments {
    fn new(count: i64, begin: Time, spacing: i64) -> Self {
        let (mut rng, mut lines, mut overdue) = (StdRng::seed_from_u64(7), Vec::new(), BTreeSet::new());
        for i in 0..count {
            let (name, began) = (format!("p{i}"), begin.plus(i * spacing));
            let took = [20, 90, 299, 300, 300, 301, 900][rng.random_range(0..7)] * SECOND;
            let (begins, finishes) =
                [(false, true), (true, false)].get(rng.random_range(0..20)).copied().unwrap_or((true, true));
            let line = |step: usize, time: Time| match i % 3 {
                0 => {
                    let (case, activity) = (format!("host{step}-{i}"), ["opened", "closed"][step]);
                    format!("{}\n", json!({ "case": case, "activity": activity, "time": time, "batch": name }))
                }
                _ => event(&name, ["received", "delivered"][step], time),
            };
            lines.extend(begins.then(|| (began, line(0, began))));
            lines.extend(finishes.then(|| (began.plus(took), line(1, began.plus(took)))));
            if begins && (!finishes || took > 300 * SECOND) {
                overdue.insert((name, began.plus(300 * SECOND), finishes));
            }
        }
        let end = begin.plus(count * spacing + 1000 * SECOND);
        lines.push((end, event("last", "noted", end)));
        Self { lines, overdue }
    }

    fn sorted(&self) -> Vec<&str> {
        let mut lines: Vec<_> = self.lines.iter().collect();
        lines.sort_by_key(|(time, _)| *time);
        lines.into_iter().map(|(_, line)| line.as_str()).collect()
    }

    fn shuffled(&self) -> Vec<&str> {
        let mut lines = self.sorted();
        lines.shuffle(&mut StdRng::seed_from_u64(8));
        lines
    }

    /// The findings of `weir verify` on the sorted log, once its deadlines have been checked against `overdue`.
    fn verified(&self) -> Vec<Finding> {
        let sandbox = with_rules();
        sandbox.write("log.jsonl", self.sorted().concat());
        let findings =
            standing(parsed(sandbox.weir(&["verify", "rules", "log.jsonl", "--format", "json"]).exits(1).json()));
        let deadlines = findings.iter().filter(|finding| finding.kind == FindingKind::Deadline);
        let overdue = deadlines.map(|found| (found.case.clone(), found.time, found.status == FindingStatus::Resolved));
        assert_eq!(overdue.collect::<BTreeSet<_>>(), self.overdue);
        findings
    }
}

fn with_rules() -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("rules/payment.toml", deadline_rule("5m"));
    sandbox.write("rules/batch.toml", CORRELATED_RULE);
    sandbox
}

fn parsed(findings: Value) -> Vec<Finding> {
    serde_json::from_value(findings).expect("an array of findings")
}

fn by_id(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by(|a, b| a.id.cmp(&b.id));
    findings
}

fn standing(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.retain(|finding| finding.status != FindingStatus::Withdrawn);
    by_id(findings)
}

fn watermark(daemon: &Daemon) -> Option<Time> {
    serde_json::from_value(daemon.json("/api/v1/streams")[0]["watermark"].take()).expect("a time or null")
}

#[test]
fn once_gives_the_findings_of_verify_for_sorted_grouped_and_shuffled_files() {
    let payments = Payments::new(600, LONG_AGO, 7 * SECOND);
    let (expected, grouped) = (payments.verified(), payments.lines.iter().map(|(_, line)| line.as_str()).collect());
    for lines in [payments.sorted(), grouped, payments.shuffled()] {
        let sandbox = with_rules();
        let (first, second) = lines.split_at(lines.len() / 2);
        sandbox.write("a.jsonl", first.concat());
        sandbox.write("b.jsonl", second.concat());
        sandbox.weir(&["run", "--once", "--rules", "rules", "a.jsonl", "b.jsonl"]).exits(0);
        assert_eq!(by_id(sandbox.table(SNAPSHOT)), expected);
    }
}

#[test]
fn a_backfill_larger_than_history_is_verified_whole() {
    let (sandbox, payments) = (with_rules(), Payments::new(600, LONG_AGO, 7 * SECOND));
    let padding = format!("{{\"padding\":\"{}\",", "x".repeat(25_000));
    sandbox.write("log.jsonl", String::from_iter(payments.sorted().iter().map(|line| line.replacen('{', &padding, 1))));
    sandbox.write("weir.toml", "history.max_size = '4MiB'");
    sandbox.weir(&["run", "--once", "--config", "weir.toml", "--rules", "rules", "log.jsonl"]).exits(0);
    assert!(!sandbox.path("weir-data/log/00000000000000000000.log").exists(), "history has dropped nothing");
    assert_eq!(by_id(sandbox.table(SNAPSHOT)), payments.verified());
}

#[test]
fn late_events_and_kills_leave_the_findings_of_verify_and_withdraw_the_rest() {
    let (sandbox, payments) = (with_rules(), Payments::new(600, LONG_AGO, 7 * SECOND));
    let (lines, mut rng) = (payments.shuffled(), StdRng::seed_from_u64(9));
    let mut written = 0;
    for (round, part) in lines.chunks(lines.len() / 8 + 1).enumerate() {
        let (before, during) = part.split_at(part.len() / 2);
        sandbox.append("log.jsonl", before.concat());
        let daemon = sandbox.daemon(&["--rules", "rules", "log.jsonl"]);
        if round % 2 == 0 {
            daemon.settled(written + before.len());
        }
        sandbox.append("log.jsonl", during.concat());
        written += part.len();
        std::thread::sleep(Duration::from_millis(rng.random_range(0..700)));
        if round == 3 {
            daemon.stop();
        }
    }
    sandbox.weir(&["run", "--once", "--rules", "rules", "log.jsonl"]).exits(0);
    let (stored, expected) = (sandbox.table::<Finding>(SNAPSHOT), payments.verified());
    assert!(stored.len() > expected.len(), "no finding was withdrawn, so no event was late");
    assert_eq!(standing(stored), expected);
}

#[test]
fn a_days_backlog_in_skewed_partitions_raises_no_false_deadline() {
    let Some(broker) = kafka::broker() else { return };
    let (sandbox, payments) = (with_rules(), Payments::new(1500, now().plus(-86_400 * SECOND), 50 * SECOND));
    broker.create_topic("backlog", 3);
    // Padding makes one partition take many fetches, while the others are at their ends after one.
    let record = |(i, line): (i32, &str)| (i % 3, format!("{line}{}", " ".repeat(if i % 3 == 0 { 20_000 } else { 0 })));
    broker.produce("backlog", (0..).zip(payments.sorted()).map(record));

    let daemon = sandbox.daemon(&["--rules", "rules", "--kafka", &broker.address, "--topic", "backlog"]);
    let an_hour_ago = now().plus(-3600 * SECOND);
    eventually("time to follow the wall clock", || watermark(&daemon).filter(|&time| time > an_hour_ago));
    assert_eq!(by_id(parsed(daemon.json("/api/v1/findings"))), payments.verified());
    assert_eq!(daemon.metric("weir_stream_late_events_total{stream=\"rules\"}"), Some(0.0));
}

#[test]
fn a_broker_outage_raises_no_false_deadline() {
    let (sandbox, cluster) = (Sandbox::default(), MockCluster::new(1).unwrap());
    cluster.create_topic("events", 1, 1).unwrap();
    let address = cluster.bootstrap_servers();
    let produce = |line: String| {
        let producer = ClientConfig::new().set("bootstrap.servers", &address).create().unwrap();
        kafka::send(&producer, "events", [(0, line)]);
    };
    sandbox.write("rule.toml", deadline_rule("8s"));
    let daemon = sandbox.daemon(&["--rules", "rule.toml", "--kafka", &address, "--topic", "events"]);
    eventually("the daemon to be ready", || (daemon.get("/readyz").status == 200).then_some(()));
    let began = now();
    produce(event("on-time", "received", began));
    produce(event("stuck", "received", began));
    daemon.settled(2);

    cluster.broker_down(1).unwrap();
    let well_past_due = began.plus((8 + 5 + 2) * SECOND);
    eventually("the deadline and lateness to pass", || (now() > well_past_due).then_some(()));
    assert_eq!((daemon.json("/api/v1/findings"), daemon.get("/healthz").status), (json!([]), 503));

    // The broker comes back with an event that the daemon could not read meanwhile.
    daemon.signal(Signal::STOP);
    cluster.broker_up(1).unwrap();
    produce(event("on-time", "delivered", began.plus(8 * SECOND)));
    daemon.signal(Signal::CONT);
    eventually("time to move again", || watermark(&daemon).filter(|&time| time > began.plus(8 * SECOND)));
    let cases: Vec<_> = parsed(daemon.json("/api/v1/findings")).into_iter().map(|finding| finding.case).collect();
    assert_eq!(cases, ["stuck"]);
}

#[test]
fn rules_added_later_go_through_history_and_a_rebuild_applies_changed_ones() {
    let sandbox = Sandbox::default();
    let at = |minutes: i64| LONG_AGO.plus(minutes * 60 * SECOND);
    let received = [event("slow", "received", at(0)), event("stuck", "received", at(0))].concat();
    sandbox.write("log.jsonl", received + &event("slow", "delivered", at(7)) + &event("other", "noted", at(20)));
    let findings = || {
        let line = |finding: Finding| format!("{} {} {}", finding.case, finding.status, finding.time == at(5));
        BTreeSet::from_iter(sandbox.table(SNAPSHOT).into_iter().map(line)).into_iter().collect::<Vec<_>>()
    };
    sandbox.weir(&["run", "--once", "log.jsonl"]).exits(0);
    assert_eq!(findings(), [""; 0]);

    sandbox.write("rule.toml", deadline_rule("5m"));
    sandbox.weir(&["run", "--once", "--rules", "rule.toml", "log.jsonl"]).exits(0);
    assert_eq!(findings(), ["slow resolved true", "stuck open true"]);

    sandbox.write("rule.toml", deadline_rule("10m"));
    sandbox.weir(&["rebuild", "--rules", "rule.toml"]).exits(0);
    assert_eq!(findings(), ["slow withdrawn true", "stuck open false"]);
}

#[test]
fn the_api_and_metrics_show_findings_instances_and_the_events_of_a_case() {
    let sandbox = with_rules();
    let at = |seconds| LONG_AGO.plus(seconds * SECOND);
    let start = json!({ "case": "<a&b>", "activity": "received", "lifecycle": "start", "time": at(0) });
    let opened = json!({ "case": "host", "activity": "opened", "time": at(2), "batch": "b1" });
    let noted = event("other", "noted", at(400)).repeat(2);
    sandbox.write("log.jsonl", format!("{}{start}\n{opened}\n{noted}", event("<a&b>", "received", at(1))));
    let timeline = json!([start, { "case": "<a&b>", "activity": "received", "start": at(0), "end": at(1) }]);

    let daemon = sandbox.daemon(&["log.jsonl"]);
    daemon.settled(5);
    assert_eq!(daemon.json("/api/v1/timeline?case=%3Ca%26b%3E"), timeline);
    assert_eq!((daemon.json("/api/v1/findings"), daemon.json("/api/v1/streams")), (json!([]), json!([])));
    daemon.stop();

    let daemon = sandbox.daemon(&["--rules", "rules", "log.jsonl"]);
    eventually("the history to be verified", || watermark(&daemon));
    let cases = |path| Vec::from_iter(daemon.json(path).as_array().unwrap().iter().map(|row| row["case"].clone()));
    assert_eq!(cases("/api/v1/findings?status=open&kind=deadline"), ["b1", "<a&b>"]);
    assert_eq!(cases("/api/v1/findings?rule=payment"), ["<a&b>"]);
    assert_eq!(cases("/api/v1/streams/rules/instances").len(), 2);
    assert_eq!(cases("/api/v1/timeline?case=b1"), ["host"]);
    assert_eq!(daemon.json("/api/v1/timeline?case=%3Ca%26b%3E"), timeline);
    assert_eq!(daemon.metric(r#"weir_findings{rule="payment",kind="deadline",status="open"}"#), Some(1.0));
    assert_eq!(daemon.metric(r#"weir_findings_raised_total{rule="batch",kind="deadline"}"#), Some(1.0));
    for (path, status) in [("findings?kind=late", 400), ("findings?rules=x", 400), ("streams/rules/cases", 404)] {
        assert_eq!(daemon.get(&format!("/api/v1/{path}")).status, status, "{path}");
    }
    daemon.stop();
    let instances = weir_store::parquet::read(&sandbox.path("weir-data/snapshots/latest/rules-instances.parquet"));
    assert_eq!(instances.unwrap().num_rows(), 2);
}
