//! What befalls the broker and the topic.

use std::fs::File;
use std::time::Duration;

use rdkafka::producer::Producer;
use weir_tests::{Daemon, PATIENCE, kafka};

use super::site::{LOG, PART, RUN, Site, TOPIC};

/// It would change the matrix and the findings if it were ever read.
const UNREAD: &str = r#"{"case":"x","activity":"ship","start":"2026-01-01T00:00:00Z","end":"2026-01-01T01:00:00Z"}"#;

pub fn restart(site: &mut Site<'_>) {
    site.give_and_linger();
    let broker = site.broker;
    broker.restart(|| {
        give_to_the_file(site);
        site.daemon().expect_unhealthy(&["source kafka"]);
    });
    broker.wait_for(TOPIC, site.partitions);
    site.give(PART);
    site.settle();
}

pub fn abort_a_transaction(site: &mut Site<'_>) {
    let producer = site.broker.producer(&[("transactional.id", TOPIC)]);
    producer.init_transactions(PATIENCE).and_then(|()| producer.begin_transaction()).expect("a transaction");
    kafka::send(&producer, TOPIC, site.spread(vec![UNREAD.into(); 10]));
    // These lie behind the open transaction, and must wait for its end.
    site.give_and_linger();
    producer.abort_transaction(PATIENCE).and_then(|()| producer.begin_transaction()).expect("another");
    let lines = site.feed.next(PART);
    kafka::send(&producer, TOPIC, site.spread(lines));
    producer.commit_transaction(PATIENCE).expect("a commit");
}

/// Other producers' records lie behind it, while the file runs ahead by more than the lateness.
pub fn keep_a_transaction_open(site: &mut Site<'_>) {
    let producer = site.broker.producer(&[("transactional.id", TOPIC)]);
    producer.init_transactions(PATIENCE).and_then(|()| producer.begin_transaction()).expect("a transaction");
    kafka::send(&producer, TOPIC, (1..site.partitions).map(|partition| (partition, UNREAD)));
    // Long enough for a partition to pass for idle.
    std::thread::sleep(Duration::from_millis(2500));
    for _ in 0..7 {
        site.give_and_linger();
    }
    producer.abort_transaction(PATIENCE).expect("an abort");
}

/// As after a power cut, though only of records that have been read.
pub fn lose_a_tail(site: &mut Site<'_>) {
    site.give(PART);
    let segment = File::options().write(true).open(site.broker.segment(TOPIC, 1)).expect("a segment");
    let durable = segment.metadata().expect("its size").len();
    site.broker.produce(TOPIC, site.feed.next(PART / 2).into_iter().map(|line| (1, line)));
    site.settle();
    site.broker.restart(|| segment.set_len(durable).expect("a shorter segment"));
    site.broker.wait_for(TOPIC, site.partitions);
    site.gaps += 1;
    site.renew_producer();
    site.give(PART);
    site.settle();
}

/// It is not given back.
pub fn forbid_the_group(site: &mut Site<'_>) {
    site.broker.allow_only_reading(TOPIC, "weir");
    site.give(PART);
    site.kill();
    site.start();
    site.settle();
}

pub fn add_a_partition(site: &mut Site<'_>) {
    site.partitions += 1;
    site.broker.add_partitions(TOPIC, site.partitions);
    site.renew_producer();
    site.give(PART);
}

/// One partition is always silent. Now all are, and time must still go on.
pub fn fall_silent(site: &mut Site<'_>) {
    give_to_the_file(site);
    give_to_the_file(site);
    site.expect_current_watermark();
}

pub fn expire_offsets(site: &mut Site<'_>) {
    site.give(PART);
    site.settle();
    site.kill();
    site.broker.produce(TOPIC, [(1, UNREAD); 3]);
    site.broker.delete_records(TOPIC, 1, site.broker.end_of(TOPIC, 1));
    site.start();
    site.daemon().expect_unhealthy(&["of faults[1] were deleted before they were read", "weir source reset kafka"]);
    give_to_the_file(site);
    site.settle();

    site.give(PART);
    site.take_daemon().stop();
    site.weir(&["source", "reset", "kafka", "--to", "earliest", "--config", "weir.toml"]).exits(0);
    site.gaps += 1;
    site.start();
}

pub fn refuse_the_password(site: &mut Site<'_>) {
    site.kill();
    site.give(PART);
    let mut command = site.command(&RUN);
    command.env("KAFKA_PASSWORD", "guesswork");
    let daemon = Daemon::start(command);
    daemon.expect_unhealthy(&["source kafka", "invalid credentials"]);
    assert!(!daemon.stop().stderr.contains("guesswork"));
    site.start();
}

fn give_to_the_file(site: &mut Site<'_>) {
    site.sandbox.append(LOG, site.feed.next(PART).concat());
}
