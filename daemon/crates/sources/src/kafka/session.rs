//! Reading a topic over one connection: records in, batches out.

use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset};
use weir_decode::Messages;
use weir_schemas::Time;

use super::client::{Client, Polled, TIMEOUT, TopicError};
use super::position::{PartitionPosition, RecordHash, TopicMetadata};
use super::reader::{TopicReader, TopicState};
use crate::link::store;
use crate::{BATCH_BYTES, Delivery, InputState, Link, SourceReport, now};

/// How long a batch waits for more records.
const LINGER: Duration = Duration::from_millis(50);
/// A broker that has frozen looks like a quiet one, so it is asked for its end offsets this often.
const PROBE_EVERY: Duration = Duration::from_secs(1);
/// A broker that takes longer to answer is reported.
const PROBE_TIMEOUT: Duration = Duration::from_millis(1500);

pub(super) struct Session<'a> {
    reader: &'a TopicReader,
    client: &'a Client,
    topic_state: &'a mut TopicState,
    link: &'a Link,
    partitions: Vec<Partition>,
    probe_at: Instant,
}

struct Partition {
    input: String,
    /// Includes the records in `batch`, which the one in [`TopicState`] does not.
    position: PartitionPosition,
    batch: Messages,
    /// The end offset at the last probe.
    end: i64,
    at_end: bool,
    /// When the broker was last asked and had nothing beyond what has been read.
    confirmed: Time,
    /// What the daemon was last told, unless a delivery has followed.
    reported: Option<(InputState, u64)>,
}

impl<'a> Session<'a> {
    pub(super) fn open(
        reader: &'a TopicReader,
        client: &'a Client,
        metadata: &TopicMetadata,
        topic_state: &'a mut TopicState,
        link: &'a Link,
    ) -> Result<Self, TopicError> {
        let topic_position = &topic_state.topic_position;
        if let Some(evidence) = client.reread(topic_position, metadata)? {
            return Err(TopicError::Replaced(evidence));
        }
        client.assign(&reader.topic, topic_position.partitions.iter().map(|position| position.next).enumerate())?;
        let mut partitions = Vec::new();
        for (index, (position, range)) in topic_position.partitions.iter().zip(&metadata.ranges).enumerate() {
            partitions.push(Partition {
                input: topic_position.input(index),
                position: position.clone(),
                batch: reader.decoder.messages(),
                end: range.end,
                at_end: position.next >= range.end,
                confirmed: metadata.asked,
                reported: None,
            });
        }
        Ok(Self { reader, client, topic_state, link, partitions, probe_at: Instant::now() + PROBE_EVERY })
    }

    /// Returns only once caught up, and only if the link asks for that. An error drops the undelivered records.
    pub(super) fn read(mut self) -> Result<(), TopicError> {
        loop {
            self.link.check()?;
            let reached_an_end = self.gather()?;
            if self.client.saw_new_topic_id() {
                return Err(TopicError::Changed);
            }
            if reached_an_end {
                self.skip_control_offsets();
            }
            for index in 0..self.partitions.len() {
                self.deliver(index)?;
            }
            if Instant::now() >= self.probe_at {
                self.probe()?;
            }
            self.report()?;
            if self.link.once && self.topic_state.caught_up {
                return Ok(());
            }
        }
    }

    /// Polls for one round of batches, and says whether a partition's end was met.
    fn gather(&mut self) -> Result<bool, TopicError> {
        let deadline = Instant::now() + LINGER;
        let mut bytes = 0;
        let mut reached_an_end = false;
        let mut wait = Duration::ZERO;
        while bytes < BATCH_BYTES {
            match self.client.poll(wait)? {
                Polled::Record(message) => {
                    bytes += message.payload_len() + 1;
                    self.partitions[message.partition() as usize].add(&message);
                }
                Polled::End(partition) => {
                    self.partitions[partition].at_end = true;
                    reached_an_end = true;
                }
                Polled::Disconnected => self.probe_at = Instant::now(),
                Polled::Nothing => {}
            }
            wait = deadline.saturating_duration_since(Instant::now());
            if wait.is_zero() {
                break;
            }
        }
        Ok(reached_an_end)
    }

    /// Transaction markers and aborted records take up offsets but are never handed out. Left unread at the end of a
    /// partition they would show as lag, and as a gap once retention removes them.
    fn skip_control_offsets(&mut self) {
        for entry in self.client.consumer.position().unwrap_or_default().elements() {
            if let Offset::Offset(offset) = entry.offset() {
                let position = &mut self.partitions[entry.partition() as usize].position;
                position.next = position.next.max(offset);
            }
        }
    }

    fn deliver(&mut self, index: usize) -> Result<(), TopicError> {
        let partition = &mut self.partitions[index];
        let delivered = &mut self.topic_state.topic_position.partitions[index];
        if partition.position.next == delivered.next {
            return Ok(());
        }
        let group = self.reader.group.clone();
        let topic = self.reader.topic.clone();
        let next = partition.position.next;
        self.link.deliver(Delivery {
            input: partition.input.clone(),
            decoded: partition.batch.finish(),
            positions: vec![(partition.input.clone(), Some(store(&partition.position)))],
            backfill: self.topic_state.backlog.get(index).is_some_and(|&end| delivered.next < end),
            on_commit: Some(Box::new(move || group.record(topic, index, next))),
        })?;
        delivered.clone_from(&partition.position);
        partition.reported = None;
        Ok(())
    }

    fn probe(&mut self) -> Result<(), TopicError> {
        let asked = now();
        let ends = match self.ask_for_ends(PROBE_TIMEOUT) {
            Err(TopicError::Transient(reason)) => {
                for partition in &mut self.partitions {
                    self.link.progress(&partition.input, InputState::Unreachable(reason.clone()), partition.lag())?;
                    partition.reported = None;
                }
                // A broker that is merely slow should not cost the connection and all that it has fetched.
                self.ask_for_ends(TIMEOUT)?
            }
            answer => answer?,
        };
        for (partition, end) in self.partitions.iter_mut().zip(ends) {
            if end < partition.position.next {
                return Err(TopicError::Changed);
            }
            partition.at_end = end == partition.position.next || (partition.at_end && end == partition.end);
            partition.end = end;
            if partition.at_end {
                partition.confirmed = asked;
            }
        }
        self.topic_state.healthy_at = Instant::now();
        self.probe_at = Instant::now() + PROBE_EVERY;
        Ok(())
    }

    fn ask_for_ends(&self, timeout: Duration) -> Result<Vec<i64>, TopicError> {
        if self.client.partitions(&self.reader.topic, timeout)? != self.partitions.len() {
            return Err(TopicError::Changed);
        }
        self.client.look_up(&self.reader.topic, self.partitions.len(), Offset::End, timeout)
    }

    fn report(&mut self) -> Result<(), TopicError> {
        for partition in &mut self.partitions {
            let state = if partition.at_end { InputState::WasAtEnd(partition.confirmed) } else { InputState::Reading };
            let progress = (state.clone(), partition.lag());
            if partition.reported.replace(progress.clone()) != Some(progress) {
                self.link.progress(&partition.input, state, partition.lag())?;
            }
        }
        let is_caught_up = |(partition, &end): (&Partition, &i64)| partition.at_end || partition.position.next >= end;
        if !self.topic_state.caught_up && self.partitions.iter().zip(&self.topic_state.backlog).all(is_caught_up) {
            self.topic_state.caught_up = true;
            self.link.send(SourceReport::CaughtUp)?;
        }
        Ok(())
    }
}

impl Partition {
    #[inline]
    fn add(&mut self, message: &BorrowedMessage<'_>) {
        let record = RecordHash::of(message);
        self.batch.push(message.payload(), || format!("{}@{}", self.input, record.offset));
        self.position.next = record.offset + 1;
        self.position.last = Some(record);
        self.at_end = false;
    }

    fn lag(&self) -> u64 {
        if self.at_end { 0 } else { u64::try_from(self.end - self.position.next).unwrap_or(0) }
    }
}
