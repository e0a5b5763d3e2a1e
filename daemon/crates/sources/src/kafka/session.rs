//! Reading a topic over one connection: records in, batches out.

use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset};
use weir_decode::Messages;
use weir_schemas::{Events, Time};

use super::client::{Client, Polled, TIMEOUT, TopicError};
use super::position::{PartitionPosition, TopicMetadata};
use super::reader::{ONCE_TIMEOUT, RETRY_AFTER, TopicReader, TopicState};
use crate::link::store;
use crate::{BATCH_BYTES, Delivery, InputState, Link, SourceError, SourceReport, Stopped, now};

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
    /// The end offset at the last probe, up to the first open transaction.
    end: i64,
    /// The offsets from that transaction on.
    withheld: i64,
    at_end: bool,
    /// Whether its last record had a key.
    has_keys: bool,
    /// The offsets before this one waited for a while to be read, as they must have for compaction to remove them.
    waited_until: i64,
    /// The first of those that turned out to hold no record, since the partition was last at its end.
    hole: Hole,
    /// When the broker was last asked and had nothing beyond what has been read.
    confirmed: Time,
    /// What the daemon was last told, unless a delivery has followed.
    reported: Option<(InputState, u64)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Hole {
    None,
    At(i64),
    Reported,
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
        client.assign(&reader.topic, topic_position.partitions.iter().map(|position| position.next).enumerate())?;
        let mut partitions = Vec::new();
        for (index, (position, range)) in topic_position.partitions.iter().zip(&metadata.ranges).enumerate() {
            partitions.push(Partition {
                input: topic_position.input(index),
                position: position.clone(),
                batch: reader.decoder.messages(),
                end: range.end,
                withheld: metadata.high_watermarks[index] - range.end,
                waited_until: range.end,
                hole: Hole::None,
                has_keys: false,
                at_end: position.next >= range.end,
                confirmed: if metadata.high_watermarks[index] > range.end { Time::MIN } else { metadata.asked },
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
        let client = self.client;
        let deadline = Instant::now() + LINGER;
        let mut bytes = 0;
        let mut reached_an_end = false;
        let mut wait = Duration::ZERO;
        while bytes < BATCH_BYTES {
            match client.poll(wait)? {
                Polled::Record(message) => {
                    bytes += message.payload_len() + 1;
                    if let Err(outage) = self.add(&message) {
                        self.wait_for_schema(&message, outage)?;
                    }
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

    #[inline]
    fn add(&mut self, message: &BorrowedMessage<'_>) -> Result<(), String> {
        let partition = &mut self.partitions[message.partition() as usize];
        let position = || format!("{}@{}", partition.input, message.offset());
        self.topic_state.unpacker.unpack(message, &self.link.saved, &mut partition.batch, position)?;
        partition.pass(message);
        Ok(())
    }

    /// Delivers what came before `message`, and tries that again until the registry answers.
    #[cold]
    fn wait_for_schema(&mut self, message: &BorrowedMessage<'_>, mut outage: String) -> Result<(), TopicError> {
        (0..self.partitions.len()).try_for_each(|index| self.deliver(index))?;
        let began = Instant::now();
        loop {
            if self.link.once && began.elapsed() > ONCE_TIMEOUT {
                return Err(SourceError::Failed(outage).into());
            }
            self.report_unreachable(&outage)?;
            self.link.sleep(RETRY_AFTER)?;
            match self.add(message) {
                Ok(()) => return Ok(()),
                Err(cause) => outage = cause,
            }
        }
    }

    fn report_unreachable(&mut self, reason: &str) -> Result<(), Stopped> {
        self.partitions.iter_mut().try_for_each(|partition| {
            partition.reported = None;
            self.link.progress(&partition.input, InputState::Unreachable(reason.into()), partition.lag())
        })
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
        if let Hole::At(offset) = partition.hole {
            partition.hole = Hole::Reported;
            report_hole(&partition.input, offset, self.topic_state.is_compacted, self.link)?;
        }
        let decoded = partition.batch.finish();
        if partition.has_keys
            && !decoded.events.is_empty()
            && !std::mem::replace(&mut self.topic_state.is_checked, true)
        {
            warn_if_caseless(&decoded.events, &self.reader.topic, self.link);
        }
        let group = self.reader.group.clone();
        let topic = self.reader.topic.clone();
        let next = partition.position.next;
        let mut positions = vec![(partition.input.clone(), Some(store(&partition.position)))];
        self.topic_state.unpacker.registry.iter_mut().for_each(|registry| positions.append(&mut registry.unsaved));
        self.link.deliver(Delivery {
            input: partition.input.clone(),
            decoded,
            positions,
            backfill: self.topic_state.backlog.get(index).is_some_and(|&end| delivered.next < end),
            rereading: None,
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
                self.report_unreachable(&reason)?;
                // A broker that is merely slow should not cost the connection and all that it has fetched.
                self.ask_for_ends(TIMEOUT)?
            }
            answer => answer?,
        };
        for (partition, (end, high_watermark)) in self.partitions.iter_mut().zip(ends) {
            if end.max(high_watermark) < partition.position.next {
                return Err(TopicError::Changed);
            }
            partition.at_end = end <= partition.position.next || (partition.at_end && end == partition.end);
            partition.waited_until = std::mem::replace(&mut partition.end, end);
            partition.withheld = high_watermark - end;
            if partition.at_end && partition.withheld <= 0 {
                partition.confirmed = asked;
                partition.hole = Hole::None;
            }
        }
        self.topic_state.healthy_at = Instant::now();
        self.probe_at = Instant::now() + PROBE_EVERY;
        Ok(())
    }

    /// Where each partition ends: before its open transactions, and with them.
    fn ask_for_ends(&self, timeout: Duration) -> Result<Vec<(i64, i64)>, TopicError> {
        let topic = &self.reader.topic;
        let count = self.partitions.len();
        if self.client.partitions(topic, timeout)? != count {
            return Err(TopicError::Changed);
        }
        // In this order, records that come in between are not taken for an open transaction.
        let high_watermarks = self.client.high_watermarks(topic, count, timeout)?;
        Ok(self.client.look_up(topic, count, Offset::End, timeout)?.into_iter().zip(high_watermarks).collect())
    }

    fn report(&mut self) -> Result<(), TopicError> {
        for partition in &mut self.partitions {
            let state = partition.state();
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
    fn pass(&mut self, message: &BorrowedMessage<'_>) {
        let offset = message.offset();
        let next = self.position.next;
        if next < offset && next < self.waited_until && self.hole == Hole::None {
            self.hole = Hole::At(next);
        }
        self.position.pass(message);
        self.has_keys = message.key_len() > 0;
        self.at_end = false;
    }

    fn state(&self) -> InputState {
        match self.at_end {
            false => InputState::Reading,
            true if self.withheld > 0 && self.position.next < self.end + self.withheld => InputState::Withheld,
            true => InputState::WasAtEnd(self.confirmed),
        }
    }

    fn lag(&self) -> u64 {
        let read = if self.at_end { self.position.next.max(self.end) } else { self.position.next };
        u64::try_from(self.end + self.withheld.max(0) - read).unwrap_or(0)
    }
}

fn warn_if_caseless(events: &Events, topic: &str, link: &Link) {
    if events.iter().all(|event| event.case().is_none()) {
        let advice = "if the messages' key is the case, set mapping.case = \"kafka.key\"";
        tracing::warn!(source = &*link.name, "the events of {topic} have no case, so each is one of its own; {advice}");
    }
}

/// Transactions leave offsets with no record too, and a consumer cannot tell the two apart.
fn report_hole(input: &str, offset: i64, is_compacted: Option<bool>, link: &Link) -> Result<(), Stopped> {
    let hole = format!("{input} lacks records from offset {offset} on");
    match is_compacted {
        Some(true) => link.send(SourceReport::Gap(format!(
            "{hole}: compaction has removed them unread, unless transactions left the holes"
        )))?,
        Some(false) => {}
        None => tracing::warn!(
            source = &*link.name,
            "{hole}; with DESCRIBE_CONFIGS on the topic, weir can tell if compaction removes them"
        ),
    }
    Ok(())
}
