//! `weir run --once` on a topic, beside a bare rdkafka loop that only parses each message's JSON, and on the same
//! events as Avro.
//!
//! `cargo bench -p weir-tests --bench kafka -- [--weir PATH] [--messages N]`

use std::process::Command;
use std::time::{Duration, Instant};

use prost::encoding::encode_varint;
use rand::prelude::*;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Message, Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use weir_schemas::Time;
use weir_tests::kafka::{Broker, broker};
use weir_tests::{Outcome, PATIENCE, Sandbox, artifact, stub};

const TOPIC: &str = "bench";
const AVRO_TOPIC: &str = "bench-avro";
const AVRO_SCHEMA: &str = r#"{"type": "record", "name": "Step", "fields": [
    {"name": "case", "type": "string"},
    {"name": "activity", "type": "string"},
    {"name": "start", "type": {"type": "long", "logicalType": "timestamp-micros"}},
    {"name": "end", "type": {"type": "long", "logicalType": "timestamp-micros"}}]}"#;
const PARTITIONS: i32 = 4;
const RUNS: usize = 5;

/// The fastest parse that still finds every field.
#[derive(Deserialize)]
struct Borrowed<'a> {
    case: &'a str,
    activity: &'a str,
    start: &'a str,
    end: &'a str,
}

#[derive(Serialize)]
struct Step {
    case: String,
    activity: String,
    start: Time,
    end: Time,
}

impl Step {
    /// After a registry's prefix. Avro doubles a number that is not negative.
    fn avro(&self) -> Vec<u8> {
        let mut bytes = vec![0, 0, 0, 0, 1];
        for text in [&self.case, &self.activity] {
            encode_varint(2 * text.len() as u64, &mut bytes);
            bytes.extend(text.bytes());
        }
        [self.start, self.end].iter().for_each(|time| encode_varint(2 * time.0 as u64, &mut bytes));
        bytes
    }
}

fn main() {
    let flag = |name| std::env::args().skip_while(|argument| argument != name).nth(1);
    let messages = flag("--messages").map_or(1_000_000, |count| count.parse().expect("a number of messages"));
    let weir =
        flag("--weir").map_or_else(|| artifact("weir").into(), |path| std::fs::canonicalize(path).expect("a program"));
    let Some(broker) = broker() else { return };
    broker.create_topic(TOPIC, PARTITIONS);
    broker.produce(TOPIC, load(messages).map(|(partition, step)| (partition, json!(step).to_string())));
    broker.create_topic(AVRO_TOPIC, PARTITIONS);
    broker.produce(AVRO_TOPIC, load(messages).map(|(partition, step)| (partition, step.avro())));
    let registry = stub::serve(|_| (200, json!({ "schema": AVRO_SCHEMA }).to_string()));

    let into_value = |payload: &[u8]| {
        serde_json::from_slice::<Value>(payload).expect("JSON").as_object().map_or(0, |fields| fields.len())
    };
    let into_struct = |payload: &[u8]| {
        let Borrowed { case, activity, start, end } = serde_json::from_slice(payload).expect("JSON");
        case.len() + activity.len() + start.len() + end.len()
    };
    let run_weir = |topic: &str| {
        let (sandbox, mut command) = (Sandbox::default(), Command::new(&weir));
        let source = format!("type = 'kafka'\nbrokers = '{}'\ntopics = ['{topic}']", broker.address);
        sandbox.write("weir.toml", format!("[sources.bench]\n{source}\nregistry.url = '{registry}'"));
        command.current_dir(sandbox.path("")).args(["run", "--once", "--config", "weir.toml"]);
        timed(|| drop(Outcome::of(&mut command).exits(0).says(&[&format!("{messages} executions")])))
    };
    let mut times = [const { Vec::new() }; 4];
    for _ in 0..RUNS {
        times[0].push(bare_loop(broker, messages, into_value));
        times[1].push(bare_loop(broker, messages, into_struct));
        times[2].push(run_weir(TOPIC));
        times[3].push(run_weir(AVRO_TOPIC));
    }
    let [value, borrowed, weir, avro] = times.map(|mut times| {
        times.sort();
        times[RUNS / 2].as_secs_f64()
    });
    println!("{messages} messages in {PARTITIONS} partitions, median of {RUNS} runs");
    for (name, seconds) in
        [("loop, JSON to a tree", value), ("loop, JSON to a borrowing struct", borrowed), ("weir run --once", weir)]
    {
        println!(
            "{name:34}{seconds:6.2} s {:9.0} a second; weir runs at {:.2} of this rate",
            messages as f64 / seconds,
            seconds / weir
        );
    }
    println!("{:34}{avro:6.2} s: {:.2} of the rate with JSON (target 1)", "weir run --once, Avro", weir / avro);
}

/// Executions of 50 activities, about 100 at a time, in order of end and partitioned by case.
fn load(count: usize) -> impl Iterator<Item = (i32, Step)> {
    let mut rng = StdRng::seed_from_u64(1);
    (0..count).map(move |number| {
        let (case, end) =
            (number / 1000 * 100 + rng.random_range(0..100), Time(1_767_225_600_000_000 + number as i64 * 10_000));
        let (activity, start) = (rng.random_range(0..50), end.plus(-rng.random_range(0..2_000_000)));
        let step = Step { case: format!("case-{case}"), activity: format!("activity-{activity}"), start, end };
        (case as i32 % PARTITIONS, step)
    })
}

/// Tuned as weir's own consumer is, without which it would spend most of its time waiting.
fn bare_loop(broker: &Broker, messages: usize, parse: impl Fn(&[u8]) -> usize) -> Duration {
    let tuning = [("fetch.queue.backoff.ms", "10"), ("fetch.wait.max.ms", "100")];
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(TOPIC, 0, PARTITIONS - 1);
    partitions.set_all_offsets(Offset::Offset(0)).expect("an offset");
    let started = Instant::now();
    let consumer: BaseConsumer =
        broker.config(&tuning).set("group.id", "bare").set("enable.auto.commit", "false").create().expect("a consumer");
    consumer.assign(&partitions).expect("an assignment");
    for _ in 0..messages {
        let message = consumer.poll(PATIENCE).expect("a message in time").expect("a message");
        std::hint::black_box(parse(message.payload().unwrap_or_default()));
    }
    started.elapsed()
}

fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}
