//! What Kafka messages hold: Avro and Protobuf from Confluent's serializers, keys and headers. Topics by pattern.

use std::fs::File;
use std::ops::Range;
use std::process::Command;

use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::{Value, json};
use weir_schemas::Time;
use weir_tests::kafka::{Broker, broker};
use weir_tests::registry::{PASSWORD, Registry};
use weir_tests::workload::{self, counts_in, cross_case};
use weir_tests::{Daemon, Outcome, PATIENCE, Sandbox, repository};

const NINE: i64 = 1_767_603_600_000_000;
const ONCE: [&str; 4] = ["run", "--config", "weir.toml", "--once"];

/// A topic of the test's own, with a registry.
struct Topic {
    broker: &'static Broker,
    name: &'static str,
    registry: Registry,
    sandbox: Sandbox,
}

fn step(number: i64) -> Value {
    let start = Time(NINE + number * 1_000_000);
    let [activity, status] = if number % 3 == 0 { ["charge", "FAILED"] } else { ["prüfen", "OK"] };
    let order = json!({ "id": 9_007_199_254_740_000 + number / 2, "amount": -0.25 + number as f64 });
    json!({ "order": order, "activity": activity, "start": start, "end": start.plus(2_500_001), "status": status })
}

impl Topic {
    fn new(name: &'static str) -> Option<Self> {
        let broker = broker()?;
        if !Command::new("python3")
            .args(["-c", "import confluent_kafka, grpc_tools"])
            .status()
            .is_ok_and(|status| status.success())
        {
            weir_tests::skip("the Python packages in tests/requirements.txt");
            return None;
        }
        broker.create_topic(name, 1);
        Some(Self { broker, name, registry: Registry::start(), sandbox: Sandbox::default() })
    }

    /// The key and the value of each step, and the schema.
    fn serialize(&self, format: &str, steps: Range<i64>) -> (Vec<[Vec<u8>; 2]>, String) {
        self.sandbox.write("steps.json", Value::from_iter(steps.map(step)).to_string());
        let mut python = Command::new("python3");
        python.arg(repository().join("tests/kafka/serialize.py")).args([format, &self.registry.url, self.name]);
        python.env("no_proxy", "127.0.0.1").stdin(File::open(self.sandbox.path("steps.json")).expect("the steps"));
        let output = python.output().expect("Python");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(output.stdout).expect("text");
        let mut lines = Vec::from_iter(text.lines());
        let schema = lines.pop().expect("a schema").into();
        let bytes = |hex: &str| {
            (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).expect("hexadecimal")).collect()
        };
        (
            lines
                .iter()
                .map(|line| <[&str; 2]>::from(line.split_once(' ').expect("a key and a value")).map(bytes))
                .collect(),
            schema,
        )
    }

    fn produce(&self, messages: &[[Vec<u8>; 2]]) {
        let producer = self.broker.producer(&[]);
        for [key, value] in messages {
            let headers = OwnedHeaders::new()
                .insert(Header { key: "tenant", value: Some("acme") })
                .insert(Header { key: "secret", value: Some("hunter2") });
            producer
                .send(BaseRecord::to(self.name).key(key).payload(value).headers(headers).timestamp(NINE / 1000))
                .expect("room in the queue");
        }
        producer.flush(PATIENCE).expect("the broker takes records");
    }

    fn configure(&self, settings: &str) {
        let source = format!("type = 'kafka'\nbrokers = '{}'\ntopics = ['{}']", self.broker.address, self.name);
        self.sandbox.write("password", PASSWORD);
        self.sandbox.write("weir.toml", format!("[sources.steps]\n{source}\n{settings}"));
    }

    fn registry_setting(&self) -> String {
        format!("registry = {{ url = '{}', username = 'weir', password = {{ file = 'password' }} }}", self.registry.url)
    }

    /// Checks that the daemon's matrix, also under a condition on a nested number, is that of the steps as JSON.
    #[track_caller]
    fn expect_steps(&self, steps: Range<i64>) {
        self.sandbox.write("steps.jsonl", String::from_iter(steps.map(|number| format!("{}\n", step(number)))));
        let risk = |args: &[&str]| {
            self.sandbox
                .weir(&[&["risk", "--format", "json", "--where", "order.amount > 0.5"], args].concat())
                .exits(0)
                .json()
        };
        assert_eq!(risk(&["weir-data/executions/*.parquet"]), risk(&["steps.jsonl", "--case", "order.id"]));
    }
}

#[test]
fn avro_of_two_versions_and_protobuf_give_what_json_gives() {
    let Some(topic) = Topic::new("serialized") else { return };
    for (format, steps) in [("avro", 0..10), ("avro-later", 10..20), ("protobuf", 20..30), ("avro", 30..40)] {
        topic.produce(&topic.serialize(format, steps).0);
    }
    topic.registry.set_source("shop/order.proto", include_str!("../kafka/schemas/shop/order.proto"));
    topic.configure(&format!("{}\nmapping.case = 'order.id'", topic.registry_setting()));
    topic.sandbox.weir(&ONCE).exits(0).says(&[" 40 new records, 0 rejected"]);
    topic.expect_steps(0..40);
}

#[test]
fn a_local_schema_needs_no_registry() {
    for (name, format, setting) in [
        ("local-avro", "avro", "schema = 'step.avsc'".into()),
        (
            "local-protobuf",
            "protobuf",
            format!("schema = {:?}\nmessage = 'shop.Events.Step'", repository().join("tests/kafka/schemas/step.proto")),
        ),
    ] {
        let Some(topic) = Topic::new(name) else { return };
        let (mut messages, schema) = topic.serialize(format, 0..10);
        // Some come bare. Protobuf's prefix also says that it is the first message in the second.
        let prefix = if format == "avro" { 5 } else { 8 };
        messages[5..].iter_mut().for_each(|[_, value]| drop(value.drain(..prefix)));
        topic.produce(&messages);
        topic.sandbox.write("step.avsc", schema);
        topic.configure(&format!("{setting}\nmapping.case = 'order.id'"));
        topic.sandbox.weir(&ONCE).exits(0).says(&[" 10 new records, 0 rejected"]);
        topic.expect_steps(0..10);
    }
}

#[test]
fn known_schemas_outlive_an_outage_and_a_new_one_waits_for_its_end() {
    let Some(topic) = Topic::new("outage") else { return };
    let (old, new) = (topic.serialize("avro", 0..10).0, topic.serialize("avro-later", 10..20).0);
    topic.configure(&format!("{}\nmapping.case = 'order.id'", topic.registry_setting()));
    topic.produce(&old[..5]);
    topic.sandbox.weir(&ONCE).exits(0);

    topic.registry.set_down(true);
    topic.produce(&[&old[5..], &new].concat());
    let daemon = topic.sandbox.daemon(&ONCE[1..3]);
    daemon.expect_unhealthy(&["the registry cannot be asked", "503"]);
    assert_eq!(daemon.settled(10)["applied"], 10);
    topic.registry.set_down(false);
    assert_eq!(daemon.settled(20)["applied"], 20);

    topic.produce(&[[Vec::new(), vec![0, 0, 0, 0, 99, 2]]]);
    assert_eq!(daemon.settled(21)["rejected"], 1);
    daemon.expect_ok("/healthz");
    daemon.stop().says(&["the registry has no schema 99"]);
    topic.expect_steps(0..20);
}

#[test]
fn a_wrong_password_for_the_registry_costs_no_message() {
    let Some(topic) = Topic::new("unauthorised") else { return };
    topic.produce(&topic.serialize("avro", 0..4).0);
    topic.configure(&topic.registry_setting());
    topic.sandbox.write("password", "swordfish");
    let daemon = topic.sandbox.daemon(&ONCE[1..3]);
    daemon.expect_unhealthy(&["401"]);
    assert!(!daemon.stop().stderr.contains("swordfish"));
    topic.sandbox.write("password", PASSWORD);
    topic.sandbox.weir(&ONCE).exits(0).says(&[" 4 new records, 0 rejected", "mapping.case = \"kafka.key\""]);
}

#[test]
fn the_key_the_timestamp_and_chosen_headers_are_fields() {
    let Some(topic) = Topic::new("keyed") else { return };
    let avro_key = topic.serialize("avro", 0..1).0.remove(0)[0].clone();
    let value = br#"{"activity":"pack","duration":"2s"}"#;
    topic.produce(&[avro_key, b"plain".into(), 42_i64.to_be_bytes().into()].map(|key| [key, value.into()]));
    let mapping = "mapping = { case = 'kafka.key', end = 'kafka.timestamp', duration = 'duration' }";
    topic.configure(&format!("{}\n{mapping}\nfields = ['kafka.headers.tenant']", topic.registry_setting()));
    topic.sandbox.weir(&ONCE).exits(0);

    let query = "import duckdb; print(duckdb.sql(\"select \\\"case\\\", epoch_us(start), attributes from 'weir-data/executions/*.parquet' order by 1\").fetchall())";
    let rows =
        Outcome::of(Command::new("python3").args(["-c", query]).current_dir(topic.sandbox.path(""))).exits(0).stdout;
    let row = |case| format!(r#"('{case}', {}, '{{"kafka.headers.tenant":"acme"}}')"#, NINE - 2_000_000);
    assert_eq!(rows.trim(), format!("[{}]", ["42", "o-9007199254740000", "plain"].map(row).join(", ")));
}

#[test]
fn init_reads_through_the_registry_and_takes_the_key_for_a_missing_case() {
    let Some(topic) = Topic::new("sampled") else { return };
    topic.produce(&topic.serialize("protobuf", 0..10).0);
    topic.configure(&topic.registry_setting());
    topic.sandbox.weir(&["init", "--config", "weir.toml", "--source", "steps", "-o", "new.toml"]).exits(0);
    topic.sandbox.weir(&["run", "--config", "new.toml", "--once"]).exits(0);
    topic.expect_steps(0..10);

    let Some(keyed) = Topic::new("sampled-keys") else { return };
    let value = |number| json!({ "activity": format!("step {}", number % 3), "start": step(number)["start"], "end": step(number)["end"] });
    keyed.produce(&Vec::from_iter(
        (0..10).map(|number| [format!("k{}", number / 2).into(), value(number).to_string().into()]),
    ));
    let proposal = keyed.sandbox.weir(&["init", "--kafka", &keyed.broker.address, "--topic", keyed.name]).exits(0);
    assert!(proposal.says(&["in 5 cases"]).stdout.contains("\ncase = \"kafka.key\""));
}

#[test]
fn topics_that_match_are_read_as_they_come_and_let_go_when_deleted() {
    let Some(broker) = broker() else { return };
    let executions = workload::executions(50, 1);
    let fill = |topic: &str, which: Range<usize>| {
        broker.create_topic(topic, 1);
        broker.produce(topic, executions[which].iter().map(|execution| (0, execution.line())));
    };
    fill("match.old", 0..10);
    fill("matchless", 0..10);
    let sandbox = Sandbox::default();
    let flags =
        ["--kafka", &broker.address, "--topic", "match.*", "--topic", r"^match\.(new|again)$", "--from", "latest"];
    let start = || -> Daemon { sandbox.daemon(&flags) };
    let daemon = start();
    daemon.expect_ok("/readyz");
    fill("match.new", 10..20);
    daemon.settled(10);
    daemon.stop();

    fill("match.again", 20..30);
    let daemon = start();
    daemon.settled(20);
    broker.delete_topic("match.again");
    daemon.expect_log("topic match.again was deleted");
    daemon.expect_ok("/healthz");
    fill("match.again", 30..50);
    daemon.settled(40);
    assert_eq!(counts_in(daemon.json("/api/v1/risk")), cross_case(&executions[10..]));
    Sandbox::default()
        .weir(&["run", "--once", "--kafka", &broker.address, "--topic", "none.*"])
        .exits(2)
        .says(&["matches none.*"]);
}
