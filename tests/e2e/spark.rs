//! The streaming job on Spark ends with what the daemon has, and `weir serve` shows it.

use rdkafka::producer::Producer;
use serde_json::{Value, json};
use weir_schemas::{Cell, Finding, Time};
use weir_tests::kafka::{self, PASSWORD};
use weir_tests::spark::Spark;
use weir_tests::{Daemon, Outcome, PATIENCE, Sandbox, Webhook, eventually};

const BEGIN: Time = Time(1_767_600_000_000_000);
const RULES: &str = r#"
[[rules]]
name = "paid"
steps.order = {}
steps.pay = { after = ["order"], within = { order = "20s" }, final = true }

[[rules]]
name = "by-account"
correlate = "account"
steps.order = { when = "duration > duration('5s')" }
steps.pay = { after = ["order"], within = { order = "15s" }, final = true }

[[rules]]
name = "on-the-minute"
steps.tick = { schedule = "* * * * *" }
steps.pay = { when = "account == 'k3'", after = ["tick"], within = { tick = "30s" }, final = true }
"#;
const MODEL: &str = r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"><process id="shop">
    <startEvent id="start"/><task id="order"/><task id="pay"/><endEvent id="end"/>
    <sequenceFlow sourceRef="start" targetRef="order"/><sequenceFlow sourceRef="order" targetRef="pay"/>
    <sequenceFlow sourceRef="pay" targetRef="end"/></process></definitions>"#;

fn at(second: i64) -> String {
    BEGIN.plus(second * 1_000_000).to_string()
}

/// Starts and ends, each with its second, in order. Some cases pay too soon, late or never, and some rows come twice.
fn shop() -> Vec<(i64, String)> {
    let mut rows = Vec::new();
    for case in 0..300 {
        let (ordered, length) = (3 * case, 1 + case % 7);
        let steps = [("order", ordered), ("pay", ordered + [9, 12, 40, 2, 10][case as usize % 5])];
        for (activity, start) in steps.into_iter().take(if case % 11 == 0 { 1 } else { 2 }) {
            for (lifecycle, second) in [("start", start), ("complete", start + length)] {
                let mut row = json!({"process": "shop", "case": format!("c{case}"), "activity": activity,
                    "lifecycle": lifecycle, "time": at(second), "id": format!("{case} {activity}")});
                if lifecycle == "complete" {
                    row["account"] = format!("k{}", case % 13).into();
                    row["status"] = if case % 17 == 0 { "failed" } else { "ok" }.into();
                }
                rows.extend(std::iter::repeat_n((second, row.to_string()), if case % 19 == 0 { 2 } else { 1 }));
            }
        }
    }
    rows.sort();
    rows
}

/// Only a run's first event names its parent, which is its case. So the preset has to remember.
fn lineage(kind: &str, run: usize, second: i64) -> (i32, String) {
    let parent = (kind == "START").then(|| json!({"parent": {"run": {"runId": format!("dag-{}", run % 2)}}}));
    let run = json!({"runId": format!("run-{run}"), "facets": parent});
    (
        0,
        json!({"eventType": kind, "eventTime": at(second), "run": run, "job": {"namespace": "etl", "name": "load"}})
            .to_string(),
    )
}

fn status(sandbox: &Sandbox) -> Value {
    let text = std::fs::read_to_string(sandbox.path("weir-data/snapshots/latest/status.json"));
    serde_json::from_str(&text.unwrap_or_default()).unwrap_or_default()
}

#[test]
fn a_job_that_loses_an_executor_and_is_restarted_ends_with_the_matrix_and_findings_of_the_daemon() {
    let sandbox = Sandbox::default();
    let Some((broker, spark)) = kafka::broker().zip(Spark::new(&sandbox)) else { return };
    broker.create_topic("spark-shop", 3);
    broker.create_topic("spark-lineage", 1);
    let webhook = Webhook::start();
    sandbox.write("rules.toml", RULES);
    sandbox.write("shop.bpmn", MODEL);
    let settings = format!(
        "rules.paths = ['rules.toml']\nrisk.windows = ['5m']\nsnapshots.every = '3s'\n\
         plugins.lpo-verify.models = [{{ path = 'shop.bpmn', process = 'shop', ignore = ['audit', 'etl/*'] }}]\n\
         [sources.shop]\ntype = 'kafka'\nbrokers = '{}'\ntopics = ['spark-sho?']\n\
         [sources.etl]\ntype = 'kafka'\ntopics = ['spark-lineage']\nmapping.preset = 'openlineage'\n{}",
        broker.address,
        broker.secure_settings()
    );
    sandbox.write("alone.toml", &settings);
    sandbox.write(
        "weir.toml",
        format!("findings.push.team = {{ type = 'webhook', url = '{}' }}\n{settings}", webhook.url),
    );
    let rows = shop();
    let produce = |seconds: std::ops::Range<i64>| {
        let chosen = rows.iter().filter(|(second, _)| seconds.contains(second));
        // In one transaction, or a micro-batch could see some partitions minutes ahead of the others.
        let producer = broker.producer(&[("transactional.id", "spark-shop")]);
        producer.init_transactions(PATIENCE).and_then(|()| producer.begin_transaction()).unwrap();
        kafka::send(&producer, "spark-shop", chosen.map(|(second, row)| ((second % 3) as i32, row)));
        producer.commit_transaction(PATIENCE).unwrap();
    };
    let has_read = |until: i64, more: usize| {
        let status = status(&sandbox);
        let watermark = serde_json::from_value(status["watermark"].clone()).unwrap_or(Time::MIN);
        let expected = rows.iter().filter(|(second, _)| *second < until).count() + more;
        (status["sources"]["shop"]["decoded"] == expected && watermark >= BEGIN.plus((until - 60) * 1_000_000))
            .then_some(status)
    };

    produce(0..300);
    broker.produce("spark-lineage", (0..4).map(|run| lineage("START", run, 290)));
    let mut job = spark.start(&[]);
    job.wait_for("the backlog", || has_read(300, 0).filter(|status| status["has_backlog"] == false));
    let served = Daemon::start(sandbox.command(&["serve", "--config", "weir.toml"]));
    served.expect_ok("/readyz");
    let inputs = |source| served.metric(&format!(r#"weir_source_inputs{{source="{source}"}}"#));
    assert_eq!(["shop", "etl"].map(inputs), [Some(3.0), Some(1.0)]);

    job.lose_an_executor();
    let late = json!({"process": "shop", "case": "c1", "activity": "audit", "start": at(10), "end": at(100)});
    broker.produce("spark-shop", [(0, late.to_string()), (0, "{broken".into())]);
    produce(300..600);
    let status = job.wait_for("the second part", || has_read(600, 2));
    assert_eq!(
        (&status["events"]["late"], &status["sources"]["shop"]["rejected"]["malformed"]),
        (&json!(1), &json!(1))
    );
    let kept = |folder: &str| {
        let files = std::fs::read_dir(sandbox.path(folder)).unwrap();
        String::from_iter(files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()))
    };
    assert!(kept("weir-data/late").contains("audit") && kept("weir-data/dead-letters").contains("{broken"));

    drop(job);
    produce(600..1000);
    broker.produce("spark-lineage", (0..4).map(|run| lineage("COMPLETE", run, 700)));
    Outcome::of(&mut spark.command(&["--once"])).exits(0);

    let mut daemon = sandbox.command(&["run", "--once", "--config", "alone.toml", "--data-dir", "alone"]);
    Outcome::of(daemon.env("KAFKA_PASSWORD", PASSWORD)).exits(0);
    let [on_spark, alone] = ["weir-data", "alone"].map(|folder| format!("{folder}/snapshots/latest"));
    for name in ["risk", "risk-all", "risk-5m", "risk-all-5m"] {
        let [found, expected] =
            [&on_spark, &alone].map(|folder| sandbox.table::<Cell>(&format!("{folder}/{name}.parquet")));
        assert!(found.iter().any(|cell| cell.activity == "etl/load" && cell.failures == 0) && found.len() > 4);
        assert_eq!(found, expected, "{name}");
    }
    let [found, expected] =
        [&on_spark, &alone].map(|folder| sandbox.table::<Finding>(&format!("{folder}/findings.parquet")));
    for rule in ["paid", "by-account", "on-the-minute", "shop"] {
        assert!(expected.iter().any(|finding| finding.rule == rule), "{rule}");
    }
    assert_eq!(found, expected);

    // What is served is the job's, and findings after the backlog are pushed.
    served.settled(rows.len() + 2 + 8);
    eventually("the last findings", || {
        (served.json("/api/v1/findings").as_array()?.len() == found.len()).then_some(())
    });
    let pushed = eventually("a push", || webhook.findings().pop());
    assert!(webhook.findings().iter().all(|finding| finding["case"] != "c0"), "{pushed}");
    let cells: Vec<Cell> = serde_json::from_value(served.json("/api/v1/risk?scope=all&window=5m")).unwrap();
    for (served, written) in cells.iter().zip(sandbox.table::<Cell>(&format!("{alone}/risk-all-5m.parquet"))) {
        assert!((served.chance - written.chance).abs() < 1e-9);
        assert_eq!(Cell { chance: written.chance, ..served.clone() }, written);
    }
    let started = served.metric(r#"weir_rule_instances_total{rule="paid",outcome="started"}"#);
    assert_eq!(started, Some(300.0 - 18.0));
    let violations = found.iter().filter(|finding| finding.rule == "shop").count() as f64;
    assert_eq!(served.metric(r#"weir_lpo_verify_verdicts_total{model="shop",verdict="violates"}"#), Some(violations));
    assert_eq!(served.metric(r#"weir_stream_late_events_total{stream="rules"}"#), Some(1.0));
    assert!(served.json("/api/v1/streams/rules/instances").as_array().is_some_and(|open| !open.is_empty()));
    assert_eq!(served.json("/api/v1/timeline?process=shop&case=c2").as_array().map(Vec::len), Some(2));
    assert!(served.json("/api/v1/ranking")["groups"][0].is_object());
    served.stop();
}

#[test]
fn a_job_tells_of_an_outage_of_kafka_and_outlasts_it() {
    let sandbox = Sandbox::default();
    let (Some(broker), Some(spark)) = (kafka::own_broker(), Spark::new(&sandbox)) else { return };
    broker.create_topic("shop", 1);
    let source = format!("sources.shop = {{ type = 'kafka', brokers = '{}', topics = ['shop'] }}", broker.address);
    sandbox.write("weir.toml", format!("snapshots.every = '2s'\n{source}"));
    let rows = shop();
    let produce = |rows: &[(i64, String)]| broker.produce("shop", rows.iter().map(|(_, row)| (0, row)));
    let has_read = |count: usize| (status(&sandbox)["sources"]["shop"]["decoded"] == count).then_some(());

    produce(&rows[..100]);
    let mut job = spark.start(&["--kafka", "default.api.timeout.ms=8000", "--kafka", "request.timeout.ms=8000"]);
    job.wait_for("the first rows", || has_read(100));
    let served = Daemon::start(sandbox.command(&["serve", "--config", "weir.toml"]));
    served.expect_ok("/readyz");
    broker.restart(|| {
        job.wait_for("the outage", || status(&sandbox)["problem"].is_string().then_some(()));
        served.expect_unhealthy(&["Kafka does not answer"]);
        assert_eq!(served.metric(r#"weir_source_up{source="shop"}"#), Some(0.0));
        job.wait_for("its query to fail", || sandbox.read("spark.log").contains("WARNING Kafka does").then_some(()));
    });
    produce(&rows[100..200]);
    job.wait_for("the other rows", || has_read(200));
    served.expect_ok("/healthz");
}

#[test]
fn a_misspelt_topic_is_named() {
    let sandbox = Sandbox::default();
    let (Some(broker), Some(spark)) = (kafka::broker(), Spark::new(&sandbox)) else { return };
    sandbox.write(
        "weir.toml",
        format!("sources.app = {{ type = 'kafka', brokers = '{}', topics = ['ordres'] }}", broker.address),
    );
    let Outcome { stdout, stderr, .. } = Outcome::of(&mut spark.command(&["--once"])).exits(2);
    assert!((stdout + &stderr).contains("Kafka lacks one of these topics: ordres"));
}

#[test]
fn the_snapshots_of_a_daemon_can_be_served_too() {
    let sandbox = Sandbox::default();
    sandbox.write("rules.toml", RULES);
    sandbox.write("log.jsonl", String::from_iter(shop().into_iter().map(|(_, row)| row + "\n")));
    let served = Daemon::start(sandbox.command(&["serve", "alone/snapshots"]));
    served.expect_unhealthy(&["has no `latest` yet"]);
    sandbox.weir(&["run", "--once", "log.jsonl", "--rules", "rules.toml", "--data-dir", "alone"]).exits(0);
    served.expect_ok("/readyz");
    served.expect_ok("/healthz");
    let findings = sandbox.table::<Finding>("alone/snapshots/latest/findings.parquet");
    assert_eq!(served.json("/api/v1/findings").as_array().map(Vec::len), Some(findings.len()));
    assert!(served.get("/metrics").body.contains(r#"weir_pair_exposure{scope="all",window="7d""#));
    let refusal = served.get("/api/v1/risk?window=1h");
    assert!(refusal.status == 400 && refusal.body.contains("only the matrices of all time and of risk.windows"));
    assert_eq!(served.request("POST", "/api/v1/events", &[], b"{}").status, 404);
    sandbox.weir(&["serve", "--data-dir", "alone", "--listen", "127.0.0.1:0"]).exits(2).says(&["a daemon's own"]);
}
