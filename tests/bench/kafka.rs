//! `weir run --once` on a topic, beside a bare rdkafka loop that only parses each message's JSON.
//!
//! `cargo bench -p weir-tests --bench kafka -- [--weir PATH] [--messages N]`

use std::process::Command;
use std::time::{Duration, Instant};

use rand::prelude::*;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Message, Offset, TopicPartitionList};
use serde::Deserialize;
use serde_json::{Value, json};
use weir_schemas::Time;
use weir_tests::kafka::{Broker, broker};
use weir_tests::{Outcome, PATIENCE, Sandbox, artifact};

const TOPIC: &str = "bench";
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

fn main() {
    let flag = |name| std::env::args().skip_while(|argument| argument != name).nth(1);
    let messages = flag("--messages").map_or(1_000_000, |count| count.parse().expect("a number of messages"));
    let weir =
        flag("--weir").map_or_else(|| artifact("weir").into(), |path| std::fs::canonicalize(path).expect("a program"));
    let Some(broker) = broker() else { return };
    broker.create_topic(TOPIC, PARTITIONS);
    broker.produce(TOPIC, load(messages));

    let into_value = |payload: &[u8]| {
        serde_json::from_slice::<Value>(payload).expect("JSON").as_object().map_or(0, |fields| fields.len())
    };
    let into_struct = |payload: &[u8]| {
        let Borrowed { case, activity, start, end } = serde_json::from_slice(payload).expect("JSON");
        case.len() + activity.len() + start.len() + end.len()
    };
    let run_weir = || {
        let (sandbox, mut command) = (Sandbox::default(), Command::new(&weir));
        command.current_dir(sandbox.path("")).args(["run", "--once", "--kafka", &broker.address, "--topic", TOPIC]);
        timed(|| drop(Outcome::of(&mut command).exits(0).says(&[&format!("{messages} executions")])))
    };
    let mut times = [Vec::new(), Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        times[0].push(bare_loop(broker, messages, into_value));
        times[1].push(bare_loop(broker, messages, into_struct));
        times[2].push(run_weir());
    }
    let [value, borrowed, weir] = times.map(|mut times| {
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
}

/// Executions of 50 activities, about 100 at a time, in order of end and partitioned by case.
fn load(count: usize) -> impl Iterator<Item = (i32, String)> {
    let mut rng = StdRng::seed_from_u64(1);
    (0..count).map(move |number| {
        let (case, end) = (number / 1000 * 100 + rng.random_range(0..100), Time(1_767_225_600_000_000 + number as i64 * 10_000));
        let (activity, start) = (rng.random_range(0..50), end.plus(-rng.random_range(0..2_000_000)));
        let event = json!({ "case": format!("case-{case}"), "activity": format!("activity-{activity}"), "start": start, "end": end });
        (case as i32 % PARTITIONS, event.to_string())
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
