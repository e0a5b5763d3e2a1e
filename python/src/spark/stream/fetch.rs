//! Kafka's messages, on their way to the shards that pair them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, BinaryArray, RecordBatch};
use serde::{Deserialize, Serialize};
use weir_decode::{Decoded, Decoder, Reject};
use weir_runtime::clock;
use weir_schemas::{Events, Time};
use weir_sources::{KafkaDecoder, KafkaMessage};

use crate::spark::parcel::Kind;
use crate::spark::route::{Dealer, Route, task_of_case};
use crate::spark::step::Task;

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "most are rows")]
pub enum Fetched {
    /// Events of a source.
    Rows(String, Events),
    /// What else a source's messages held.
    Leftovers(String, Leftovers),
    /// For a preset that remembers earlier records, messages of one partition of a source.
    Messages(String, Vec<KafkaMessage>),
    /// For every shard: the time up to which a partition has now given its events, and its newest.
    Progress(Option<(Time, Time)>),
}

/// The records that are no events.
#[derive(Default, Serialize, Deserialize)]
pub struct Leftovers {
    pub rejects: Vec<Reject>,
    pub skipped: u64,
}

pub fn run(Task { plan, input, mut out, .. }: Task<'_>, name: &str) -> Result<()> {
    let source = plan.sources.get(name).context("there is no such source")?;
    let decoder = Decoder::new(&source.mapping)?;
    let remembers = decoder.remembers();
    let mut decoder = KafkaDecoder::new(&source.kafka, decoder)?;
    let mut send = |shard, fetched: Fetched| out.value(shard, Kind::Fetched, &fetched);
    let route = Route::Case(plan.shards);
    let mut dealer = Dealer::default();
    let mut newest = BTreeMap::<String, Option<Time>>::new();
    for batch in input.0 {
        for messages in messages_of(&batch).chunk_by(|a, b| (&a.topic, a.partition) == (&b.topic, b.partition)) {
            let partition = format!("{}[{}]", messages[0].topic, messages[0].partition);
            // With a memory that is only this batch's, the times are right and the rest may not be.
            let Decoded { events, rejects, skipped } = decoder.decode(messages.into()).map_err(|why| anyhow!(why))?;
            let shard = task_of_case(&partition, plan.shards);
            let newest = newest.entry(partition).or_default();
            // One from the future waits for its time.
            let limit = clock::now().plus(source.lateness.micros());
            *newest = events.times().iter().copied().map(Time).filter(|&time| time <= limit).max().max(*newest);
            if remembers {
                send(shard, Fetched::Messages(name.into(), messages.into()))?;
                continue;
            }
            send(shard, Fetched::Leftovers(name.into(), Leftovers { rejects, skipped }))?;
            if dealer.push(events) {
                dealer.deal(
                    |event, each| route.visit(event, each),
                    |shard, rows| send(shard, Fetched::Rows(name.into(), rows)),
                )?;
            }
        }
    }
    dealer.deal(|event, each| route.visit(event, each), |shard, rows| send(shard, Fetched::Rows(name.into(), rows)))?;
    for newest in newest.into_values() {
        let progress = newest.map(|newest| (newest.plus(-source.lateness.micros()), newest));
        (0..plan.shards).try_for_each(|shard| send(shard, Fetched::Progress(progress)))?;
    }
    Ok(())
}

/// `batch` has the columns of Spark's Kafka source, with headers.
fn messages_of(batch: &RecordBatch) -> Vec<KafkaMessage> {
    let bytes = |column: &BinaryArray, row| column.is_valid(row).then(|| column.value(row).to_vec());
    let (keys, values) = (batch["key"].as_binary(), batch["value"].as_binary());
    let topics = batch["topic"].as_string::<i32>();
    let partitions = batch["partition"].as_primitive::<Int32Type>();
    let offsets = batch["offset"].as_primitive::<Int64Type>();
    let times = batch["timestamp"].as_primitive::<TimestampMicrosecondType>();
    let lists = batch["headers"].as_list::<i32>();
    let headers = lists.values().as_struct();
    let header = |place: i32| {
        let place = place as usize;
        (headers.column(0).as_string::<i32>().value(place).to_owned(), bytes(headers.column(1).as_binary(), place))
    };
    let message = |row| KafkaMessage {
        topic: topics.value(row).into(),
        partition: partitions.value(row),
        offset: offsets.value(row),
        timestamp_millis: times.value(row) / 1000,
        key: bytes(keys, row),
        value: bytes(values, row),
        headers: (lists.value_offsets()[row]..lists.value_offsets()[row + 1]).map(header).collect(),
    };
    (0..batch.num_rows()).map(message).collect()
}
