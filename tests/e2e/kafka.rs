//! Reading from a real Apache Kafka broker.

use std::time::Duration;

use rand::prelude::*;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseRecord, Producer};
use rustix::process::Signal;
use weir_schemas::Time;
use weir_tests::kafka::{self, Broker, PASSWORD, broker};
use weir_tests::workload::{self, Execution, counts_in, counts_of, cross_case};
use weir_tests::{Daemon, Outcome, PATIENCE, Sandbox, eventually};

use crate::findings::{SECOND, deadline_rule, event, now, statuses};

/// A topic of the test's own, and a data directory to read it into.
struct Topic {
    broker: &'static Broker,
    name: &'static str,
    sandbox: Sandbox,
    executions: Vec<Execution>,
}

impl Topic {
    fn new(name: &'static str, partitions: i32) -> Option<Self> {
        let broker = broker()?;
        broker.create_topic(name, partitions);
        Some(Self { broker, name, sandbox: Sandbox::default(), executions: workload::executions(100, 1) })
    }

    /// Writes some of the executions to a partition.
    fn produce(&self, partition: i32, which: std::ops::Range<usize>) {
        self.broker.produce(self.name, self.executions[which].iter().map(|execution| (partition, execution.line())));
    }

    fn flags(&self) -> [&str; 4] {
        ["--kafka", &self.broker.address, "--topic", self.name]
    }

    fn daemon(&self) -> Daemon {
        self.sandbox.daemon(&self.flags())
    }

    fn weir(&self, args: &[&str]) -> Outcome {
        self.sandbox.weir(&[args, &self.flags()].concat())
    }

    /// Checks that a single run finds exactly so many records.
    #[track_caller]
    fn finds(&self, records: usize) {
        self.weir(&["run", "--once"]).exits(0).says(&[&format!(" {records} new records, 0 rejected")]);
    }

    fn recreate(&self) {
        self.broker.delete_topic(self.name);
        self.broker.create_topic(self.name, 1);
    }
}

#[test]
fn four_shuffled_partitions_across_kills_give_the_matrix_of_the_whole() {
    let Some(topic) = Topic::new("shuffled", 4) else { return };
    let (executions, mut rng) = (workload::executions(4000, 2), StdRng::seed_from_u64(2));
    // These have no ids, so a record that was read twice would be counted twice.
    let mut lines: Vec<String> = executions.iter().flat_map(Execution::halves).collect();
    lines.shuffle(&mut rng);
    let mut restored = 0;
    for part in lines.chunks(1000) {
        let daemon = topic.daemon();
        restored = restored.max(daemon.json("/api/v1/status")["records"]["decoded"].as_u64().unwrap());
        daemon.expect_ok("/readyz");
        topic.broker.produce(topic.name, part.iter().map(|line| (rng.random_range(0..4), line)));
        std::thread::sleep(Duration::from_millis(rng.random_range(0..300)));
    }
    assert!(restored > 0, "no run began from a commit");

    let daemon = topic.daemon();
    assert_eq!(daemon.settled(lines.len())["applied"], lines.len());
    assert_eq!(counts_in(daemon.json("/api/v1/risk")), cross_case(&executions));
    daemon.stop();
    assert_eq!(counts_of(topic.sandbox.table("weir-data/snapshots/latest/risk.parquet")), cross_case(&executions));
}

#[test]
fn every_codec_is_read_from_several_topics_at_once() {
    let Some(broker) = broker() else { return };
    let (sandbox, executions, codecs) =
        (Sandbox::default(), workload::executions(500, 3), ["none", "gzip", "snappy", "lz4", "zstd"]);
    for (codec, part) in codecs.into_iter().zip(executions.chunks(100)) {
        broker.create_topic(codec, 1);
        kafka::send(&broker.producer(&[("compression.type", codec)]), codec, part.iter().map(|one| (0, one.line())));
    }
    sandbox.weir(&["run", "--once", "--kafka", &broker.address, "--topic", &codecs.join(",")]).exits(0);
    assert_eq!(counts_of(sandbox.table("weir-data/snapshots/latest/risk.parquet")), cross_case(&executions));
}

#[test]
fn tls_and_sasl_work_and_a_wrong_password_is_named_but_not_shown() {
    let Some(topic) = Topic::new("secure", 1) else { return };
    topic.produce(0, 0..10);
    let source = format!("type = 'kafka'\ntopics = ['secure']\n{}", topic.broker.secure_settings());
    topic.sandbox.write("weir.toml", format!("log_level = 'debug'\n[sources.orders]\n{source}"));
    let start = |password| {
        let mut command = topic.sandbox.command(&["run", "--config", "weir.toml"]);
        command.env("KAFKA_PASSWORD", password);
        Daemon::start(command)
    };
    let daemon = start("not-the-password");
    daemon.expect_unhealthy(&["invalid credentials"]);
    assert!(!(daemon.get("/api/v1/status").body + &daemon.stop().stderr).contains("not-the-password"));

    let daemon = start(PASSWORD);
    daemon.settled(10);
    assert!(!daemon.stop().stderr.contains(PASSWORD));
}

#[test]
fn from_latest_is_worked_out_once_and_a_new_partition_is_read_from_its_start() {
    let Some(topic) = Topic::new("growing", 1) else { return };
    topic.produce(0, 0..10);
    topic.weir(&["run", "--once", "--from", "latest"]).exits(0).says(&[" 0 new records"]);
    topic.produce(0, 10..13);
    topic.broker.add_partitions(topic.name, 2);
    topic.produce(1, 13..15);

    let daemon = topic.sandbox.daemon(&[&topic.flags()[..], &["--from", "latest"]].concat());
    daemon.settled(5);
    topic.broker.add_partitions(topic.name, 3);
    topic.produce(2, 15..20);
    assert_eq!(daemon.settled(10)["applied"], 10);
}

#[test]
fn from_a_time_begins_at_the_first_record_written_since() {
    let Some(topic) = Topic::new("timed", 2) else { return };
    let (producer, now) = (topic.broker.producer(&[]), jiff::Timestamp::now().as_millisecond());
    for (partition, age, execution) in [(0, 3000, 0), (0, 2000, 1), (0, 1000, 2), (1, 3000, 3)] {
        let line = topic.executions[execution].line();
        producer
            .send(BaseRecord::<(), _>::to(topic.name).partition(partition).timestamp(now - age).payload(&line))
            .unwrap();
    }
    producer.flush(PATIENCE).unwrap();
    topic.weir(&["run", "--once", "--from", &Time((now - 2000) * 1000).to_string()]).exits(0).says(&[" 2 new records"]);
}

#[test]
fn only_committed_transactions_count_and_their_markers_are_neither_lag_nor_gap() {
    let Some(topic) = Topic::new("transactions", 1) else { return };
    let producer = topic.broker.producer(&[("transactional.id", "shop")]);
    producer.init_transactions(PATIENCE).unwrap();
    let write = |which: std::ops::Range<usize>| {
        producer.begin_transaction().unwrap();
        kafka::send(&producer, topic.name, topic.executions[which].iter().map(|execution| (0, execution.line())));
    };
    write(0..3);
    producer.commit_transaction(PATIENCE).unwrap();
    write(3..7);
    let daemon = topic.daemon();
    daemon.settled(3);
    daemon.expect_ok("/readyz");
    producer.abort_transaction(PATIENCE).unwrap();

    // Seven records and two markers.
    eventually("the group to reach the end", || {
        (topic.broker.committed("weir", topic.name, 1) == [Some(9)]).then_some(())
    });
    assert_eq!(daemon.json("/api/v1/status")["sources"][0]["lag"], 0);
    daemon.stop();
    topic.broker.delete_records(topic.name, 0, 9);
    topic.produce(0, 7..8);
    topic.finds(1);
}

#[test]
fn the_group_hears_of_committed_offsets_but_is_never_read_back() {
    let Some(mut topic) = Topic::new("lag", 2) else { return };
    // The first commit on a new broker has to wait for the group's own topic.
    assert_eq!(topic.broker.committed("weir", topic.name, 2), [None, None]);
    topic.produce(0, 0..3);
    topic.produce(1, 3..8);
    topic.finds(8);
    assert_eq!(topic.broker.committed("weir", topic.name, 2), [Some(3), Some(5)]);
    topic.sandbox = Sandbox::default();
    topic.finds(8);
}

#[test]
fn tombstones_and_bad_records_are_passed_and_registry_framing_is_read() {
    let Some(topic) = Topic::new("odd", 1) else { return };
    let producer = topic.broker.producer(&[]);
    producer.send(BaseRecord::<_, ()>::to(topic.name).key("gone")).unwrap();
    let framed = [&[0, 0, 0, 0, 7], topic.executions[0].line().as_bytes()].concat();
    kafka::send(
        &producer,
        topic.name,
        [(0, framed), (0, vec![0, 0, 0, 0, 7, 2, 0xff]), (0, topic.executions[1].line().into())],
    );

    let daemon = topic.daemon();
    let accounts = daemon.settled(4);
    assert_eq!([&accounts["applied"], &accounts["skipped"], &accounts["rejected"]], [2, 1, 1]);
    let letter = &daemon.json("/api/v1/status")["dead_letters"][0];
    assert!(letter["position"] == "odd[0]@2" && letter["message"].as_str().unwrap().contains("Avro"), "{letter}");
    daemon.stop();
    topic.finds(0);
}

#[test]
fn a_gap_in_retention_stops_the_source_until_it_is_reset() {
    let Some(topic) = Topic::new("retention", 2) else { return };
    topic.produce(0, 0..5);
    topic.produce(1, 5..10);
    topic.finds(10);
    topic.produce(1, 10..20);
    topic.broker.delete_records(topic.name, 1, 8);
    topic.weir(&["run", "--once"]).exits(2).says(&["offsets 5 to 7 of retention[1]", "weir source reset kafka"]);

    let reset = topic.weir(&["source", "reset", "kafka", "--to", "earliest"]).exits(0);
    assert!(reset.stdout.contains("offsets 5 to 7 of retention[1]"), "{reset:?}");
    // The partition that had no gap is not read again.
    topic.finds(7);
    assert_eq!(topic.daemon().json("/api/v1/status")["sources"][0]["records"]["gaps"], 1);

    topic.produce(0, 20..30);
    topic.weir(&["source", "reset", "kafka", "--to", "latest"]).exits(0);
    topic.finds(0);
}

#[test]
fn a_topic_recreated_while_stopped_is_noticed_whether_it_is_shorter_or_longer() {
    let Some(topic) = Topic::new("recreated", 1) else { return };
    topic.produce(0, 0..10);
    topic.finds(10);
    for (which, evidence) in [(10..15, "ends at 5"), (15..40, "holds another record")] {
        topic.recreate();
        topic.produce(0, which.clone());
        topic.weir(&["run", "--once"]).exits(2).says(&["was re-created", evidence, "weir source reset"]);
        topic.weir(&["source", "reset", "kafka", "--to", "earliest"]).exits(0);
        topic.finds(which.len());
    }
}

#[test]
fn a_topic_recreated_and_refilled_behind_a_running_daemon_is_noticed() {
    let Some(topic) = Topic::new("swapped", 1) else { return };
    topic.produce(0, 0..10);
    let daemon = topic.daemon();
    daemon.settled(10);
    daemon.signal(Signal::STOP);
    topic.recreate();
    topic.produce(0, 10..40);
    daemon.signal(Signal::CONT);
    daemon.expect_unhealthy(&["weir source reset"]);
    daemon.settled(10);
}

#[test]
fn sigterm_is_obeyed_while_the_broker_is_down() {
    let (cluster, sandbox) = (MockCluster::new(1).unwrap(), Sandbox::default());
    cluster.create_topic("orders", 1, 1).unwrap();
    let address = cluster.bootstrap_servers();
    let producer = rdkafka::ClientConfig::new().set("bootstrap.servers", &address).create().unwrap();
    kafka::send(&producer, "orders", workload::executions(5, 1).iter().map(|execution| (0, execution.line())));

    let daemon = sandbox.daemon(&["--kafka", &address, "--topic", "orders"]);
    daemon.settled(5);
    cluster.broker_down(1).unwrap();
    daemon.expect_unhealthy(&["source kafka"]);
    daemon.stop();
    cluster.broker_up(1).unwrap();
    sandbox.weir(&["run", "--once", "--kafka", &address, "--topic", "orders"]).exits(0).says(&[" 0 new records"]);
}

#[test]
fn time_stands_from_the_moment_that_a_broker_freezes_however_short_the_lateness() {
    let (cluster, sandbox) = (MockCluster::new(1).unwrap(), Sandbox::default());
    cluster.create_topic("orders", 1, 1).unwrap();
    let source = format!("type = 'kafka', brokers = '{}', topics = ['orders']", cluster.bootstrap_servers());
    sandbox.write("weir.toml", format!("clock = 'wall'\nsources.orders = {{ {source}, lateness = '10ms' }}"));
    sandbox.write("rule.toml", deadline_rule("1s"));
    let daemon = sandbox.daemon(&["--config", "weir.toml", "--rules", "rule.toml"]);
    let began = now();
    eventually("time to follow the wall clock", || daemon.watermark().filter(|&time| time > began));

    cluster.broker_round_trip_time(1, Duration::from_secs(600)).unwrap();
    // The mock takes the order on a thread of its own, so one more question may be answered.
    let frozen = now().plus(100_000);
    daemon.expect_unhealthy(&["source orders"]);
    assert!(daemon.watermark() < Some(frozen));
}

#[test]
fn an_open_transaction_holds_time_and_is_lag() {
    let Some(topic) = Topic::new("withheld", 1) else { return };
    topic.sandbox.write("rule.toml", deadline_rule("1s"));
    let daemon = topic.sandbox.daemon(&[&topic.flags()[..], &["--rules", "rule.toml"]].concat());
    daemon.expect_ok("/readyz");
    let producer = topic.broker.producer(&[("transactional.id", "slow")]);
    producer.init_transactions(PATIENCE).and_then(|()| producer.begin_transaction()).unwrap();

    let began = now();
    topic.broker.produce(topic.name, ["on-time", "stuck"].map(|case| (0, event(case, "received", began))));
    kafka::send(&producer, topic.name, [(0, event("other", "noted", began))]);
    topic.broker.produce(topic.name, [(0, event("on-time", "delivered", began.plus(SECOND)))]);
    eventually("the deadline and lateness to pass", || (now() > began.plus(9 * SECOND)).then_some(()));
    assert_eq!((statuses(&daemon).len(), daemon.metric("weir_source_lag{source=\"kafka\"}")), (0, Some(2.0)));

    producer.commit_transaction(PATIENCE).unwrap();
    eventually("time to move again", || daemon.watermark().filter(|&time| time > began.plus(SECOND)));
    assert_eq!(statuses(&daemon), ["stuck open"]);
}

#[test]
fn a_partition_that_loses_its_tail_is_rewound_alone() {
    let Some(broker) = kafka::own_broker() else { return };
    broker.create_topic("tail", 2);
    let (sandbox, executions) = (Sandbox::default(), workload::executions(40, 4));
    // These have no ids, so a record that was read twice would be counted twice.
    let produce = |partition, which: std::ops::Range<usize>| {
        broker.produce("tail", executions[which].iter().flat_map(Execution::halves).map(|line| (partition, line)));
    };
    produce(0, 0..10);
    produce(1, 10..15);
    let segment = std::fs::File::options().write(true).open(broker.segment("tail", 1)).unwrap();
    let durable = segment.metadata().unwrap().len();
    produce(1, 15..20);
    let flags = ["--kafka", &broker.address, "--topic", "tail"];
    let daemon = sandbox.daemon(&flags);
    daemon.settled(40);

    // First it is found shorter.
    broker.restart(|| segment.set_len(durable).unwrap());
    daemon.expect_log("tail[1] has lost its newest records");
    produce(1, 20..25);
    daemon.settled(50);
    daemon.stop();

    // Then it has grown past the position by the time that weir looks.
    broker.restart(|| segment.set_len(durable).unwrap());
    broker.wait_for("tail", 2);
    produce(1, 25..40);
    let daemon = sandbox.daemon(&flags);
    daemon.settled(80);
    assert_eq!(counts_in(daemon.json("/api/v1/risk")), cross_case(&executions));
    assert_eq!(daemon.json("/api/v1/status")["sources"][0]["records"]["gaps"], 2);
}

#[test]
fn a_compacted_topic_is_pointed_out_and_what_it_removed_unread_is_a_gap() {
    let Some(broker) = broker() else { return };
    let eager = [("cleanup.policy", "compact"), ("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0")];
    broker.create_topic_with("compacted", 1, &eager);
    let (sandbox, producer) = (Sandbox::default(), broker.producer(&[]));
    let produce = || {
        let line = event("c", "step", now());
        producer.send(BaseRecord::to("compacted").key("c").payload(&line)).unwrap();
        producer.flush(PATIENCE).unwrap();
    };
    let once = |sandbox: &Sandbox| sandbox.weir(&["run", "--once", "--kafka", &broker.address, "--topic", "compacted"]);
    produce();
    once(&sandbox).exits(0).says(&["topic compacted is compacted", " 1 new records"]);

    (0..10).for_each(|_| produce());
    eventually("compaction", || {
        produce();
        let log = once(&Sandbox::default()).exits(0).stderr;
        (1..10).any(|records| log.contains(&format!(" {records} new records"))).then_some(())
    });
    once(&sandbox).exits(0).says(&["compacted[0] lacks records from offset 1 on"]);
    assert_eq!(sandbox.daemon(&[]).json("/api/v1/status")["sources"][0]["records"]["gaps"], 1);
}

#[test]
fn the_right_to_read_the_topic_is_enough() {
    let Some(topic) = Topic::new("guarded", 1) else { return };
    topic.broker.allow_only_reading(topic.name, "forbidden");
    topic.produce(0, 0..10);
    let source =
        format!("type = 'kafka'\ntopics = ['guarded']\ngroup = 'forbidden'\n{}", topic.broker.secure_settings());
    topic.sandbox.write("weir.toml", format!("[sources.orders]\n{source}"));
    let mut command = topic.sandbox.command(&["run", "--config", "weir.toml"]);
    command.env("KAFKA_PASSWORD", PASSWORD);
    let daemon = Daemon::start(command);
    daemon.settled(10);
    daemon.expect_log("cannot commit offsets to the group");
    topic.produce(0, 10..20);
    daemon.settled(20);
    assert_eq!(daemon.get("/healthz").status, 200);
    daemon.stop();
    assert_eq!(topic.broker.committed("forbidden", topic.name, 1), [None]);
}
