//! One librdkafka consumer, and the requests that are made through it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};

use super::position::{RecordHash, TopicMetadata, TopicPosition};
use super::settings::ConnectionConfig;
use crate::{SourceError, StartAt, Stopped, now};

/// How long the broker gets to answer.
pub(super) const TIMEOUT: Duration = Duration::from_secs(8);

/// Why reading was broken off.
pub(super) enum TopicError {
    /// It may pass, for the given reason. Reading goes on from the positions, once they have been checked again.
    Transient(String),
    /// The topic's partitions or identity have changed, so the positions need checking at once.
    Changed,
    /// The broker holds another topic of that name, by the given evidence.
    Replaced(String),
    /// Trying again is of no use.
    Permanent(SourceError),
}

impl TopicError {
    pub(super) fn into_source_error(self, topic: &str) -> SourceError {
        SourceError::Failed(match self {
            Self::Transient(reason) => format!("cannot read topic {topic}: {reason}"),
            Self::Changed => format!("topic {topic} has just changed; try again"),
            Self::Replaced(evidence) => format!("topic {topic} was re-created: {evidence}"),
            Self::Permanent(error) => return error,
        })
    }
}

impl From<SourceError> for TopicError {
    fn from(error: SourceError) -> Self {
        Self::Permanent(error)
    }
}

impl From<Stopped> for TopicError {
    fn from(stopped: Stopped) -> Self {
        Self::Permanent(stopped.into())
    }
}

/// What polling yields.
pub(super) enum Polled<'a> {
    Record(BorrowedMessage<'a>),
    /// This partition has been read to its end.
    End(usize),
    /// A connection was lost, which may or may not matter.
    Disconnected,
    Nothing,
}

pub(super) struct Client {
    pub(super) consumer: BaseConsumer<Listener>,
}

impl Client {
    pub(super) fn connect(connection: &Arc<ConnectionConfig>) -> Result<Self, TopicError> {
        let mut config = connection.config.clone();
        let debug = config.get("debug").map_or("topic".into(), |wanted| format!("{wanted},topic"));
        config.set("debug", debug).set_log_level(RDKafkaLogLevel::Debug);
        let listener =
            Listener { connection: connection.clone(), last_error: Mutex::default(), new_topic_id: false.into() };
        let consumer =
            config.create_with_context(listener).map_err(|error| TopicError::Transient(connection.explain(&error)))?;
        Ok(Self { consumer })
    }

    /// Closes on another thread, as that can take long while the broker is down.
    pub(super) fn close(self) {
        std::thread::spawn(move || drop(self));
    }

    pub(super) fn metadata(&self, topic: &str) -> Result<TopicMetadata, TopicError> {
        let asked = now();
        let count = self.partitions(topic, TIMEOUT)?;
        let starts = self.offsets(topic, count, StartAt::Earliest)?;
        let ends = self.offsets(topic, count, StartAt::Latest)?;
        let ranges = starts.into_iter().zip(ends).map(|(start, end)| start..end).collect();
        Ok(TopicMetadata { asked, cluster: self.consumer.client().fetch_cluster_id(TIMEOUT), ranges })
    }

    pub(super) fn partitions(&self, topic: &str, timeout: Duration) -> Result<usize, TopicError> {
        let metadata =
            self.consumer.fetch_metadata(Some(topic), timeout).map_err(|error| self.transient_error(&error))?;
        match metadata.topics().first().map(|topic| (topic.error().map(RDKafkaErrorCode::from), topic.partitions())) {
            Some((None, partitions)) if !partitions.is_empty() => Ok(partitions.len()),
            Some((Some(code), _)) if code != RDKafkaErrorCode::UnknownTopicOrPartition => {
                Err(TopicError::Transient(code.to_string()))
            }
            _ => Err(TopicError::Transient(format!(
                "there is no such topic at {}",
                self.consumer.context().connection.brokers
            ))),
        }
    }

    /// The offset of `place` in each of the first `count` partitions.
    pub(super) fn offsets(&self, topic: &str, count: usize, place: StartAt) -> Result<Vec<i64>, TopicError> {
        let ends = || self.look_up(topic, count, Offset::End, TIMEOUT);
        match place {
            StartAt::Earliest => self.look_up(topic, count, Offset::Beginning, TIMEOUT),
            StartAt::Latest => ends(),
            StartAt::Time(time) => {
                // Where nothing is that new the answer is -1. The ends come first, so that no record slips between.
                let ends = ends()?;
                let found = self.look_up(topic, count, Offset::Offset((time.0 / 1000).max(0)), TIMEOUT)?;
                Ok(found.into_iter().zip(ends).map(|(found, end)| if found < 0 { end } else { found }).collect())
            }
        }
    }

    /// Sends one request to each broker. An [`Offset::Offset`] stands for a time in milliseconds.
    pub(super) fn look_up(
        &self,
        topic: &str,
        count: usize,
        at: Offset,
        wait: Duration,
    ) -> Result<Vec<i64>, TopicError> {
        let question = partition_list(topic, (0..count).map(|partition| (partition, at)));
        let answer = self.consumer.offsets_for_times(question, wait).map_err(|error| self.transient_error(&error))?;
        let mut offsets = vec![0; count];
        for entry in answer.elements() {
            entry.error().map_err(|error| self.transient_error(&error))?;
            offsets[entry.partition() as usize] = match (entry.offset(), at) {
                (Offset::Offset(offset), _) => offset,
                (_, Offset::Offset(_)) => -1,
                _ => return Err(TopicError::Transient(format!("partition {} has no leader", entry.partition()))),
            };
        }
        Ok(offsets)
    }

    /// Starts reading these partitions at these offsets.
    pub(super) fn assign(&self, topic: &str, from: impl Iterator<Item = (usize, i64)>) -> Result<(), TopicError> {
        let list = partition_list(topic, from.map(|(partition, offset)| (partition, Offset::Offset(offset))));
        self.consumer.assign(&list).map_err(|error| self.transient_error(&error))
    }

    #[inline]
    pub(super) fn poll(&self, wait: Duration) -> Result<Polled<'_>, TopicError> {
        use RDKafkaErrorCode::{AutoOffsetReset, BrokerTransportFailure, Resolve};
        match self.consumer.poll(wait) {
            None => Ok(Polled::Nothing),
            Some(Ok(message)) => Ok(Polled::Record(message)),
            Some(Err(KafkaError::PartitionEOF(partition))) => Ok(Polled::End(partition as usize)),
            Some(Err(KafkaError::MessageConsumption(BrokerTransportFailure | Resolve))) => Ok(Polled::Disconnected),
            Some(Err(KafkaError::MessageConsumption(AutoOffsetReset))) => Err(TopicError::Changed),
            // librdkafka would go on past records that it cannot unpack, so every other error ends the session.
            Some(Err(error)) => Err(TopicError::Transient(self.reason(&error))),
        }
    }

    /// Whether the topic has been given a new id since this client first saw it.
    pub(super) fn saw_new_topic_id(&self) -> bool {
        self.consumer.context().new_topic_id.load(Ordering::Relaxed)
    }

    /// Reads each partition's last record again, and says so if another stands in its place.
    pub(super) fn reread(
        &self,
        topic_position: &TopicPosition,
        metadata: &TopicMetadata,
    ) -> Result<Option<String>, TopicError> {
        let mut open: Vec<_> = (topic_position.partitions.iter().zip(&metadata.ranges).enumerate())
            .filter_map(|(partition, (position, range))| Some((partition, position.last_record_in(range)?.offset)))
            .collect();
        let topic = &topic_position.topic;
        self.assign(topic, open.iter().copied())?;
        let mut deadline = Instant::now() + TIMEOUT;
        while !open.is_empty() {
            let partition = match self.poll(Duration::from_millis(100))? {
                Polled::Record(message) => {
                    let partition = message.partition() as usize;
                    if topic_position.partitions[partition].contradicts(RecordHash::of(&message)) {
                        let offset = message.offset();
                        return Ok(Some(format!(
                            "offset {offset} of partition {partition} holds another record than before"
                        )));
                    }
                    partition
                }
                Polled::End(partition) => partition,
                _ if Instant::now() < deadline => continue,
                _ => return Err(TopicError::Transient("the broker sends no records".into())),
            };
            open.retain(|&(other, _)| other != partition);
            deadline = Instant::now() + TIMEOUT;
        }
        Ok(None)
    }

    fn transient_error(&self, error: &KafkaError) -> TopicError {
        // A call only says that it timed out. Why it did, such as a wrong password, waits in the queue of events.
        let unassigned = self.consumer.assignment().is_ok_and(|assignment| assignment.count() == 0);
        let deadline = Instant::now() + Duration::from_millis(if unassigned { 100 } else { 0 });
        while Instant::now() < deadline {
            self.consumer.poll(Duration::from_millis(10));
        }
        TopicError::Transient(self.reason(error))
    }

    fn reason(&self, error: &KafkaError) -> String {
        let Listener { connection, last_error, .. } = &**self.consumer.context();
        let last_error = last_error.lock().unwrap_or_else(PoisonError::into_inner).take();
        last_error.unwrap_or_else(|| format!("{}: {}", connection.brokers, connection.explain(error)))
    }
}

pub(super) fn partition_list(topic: &str, offsets: impl Iterator<Item = (usize, Offset)>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition(topic, partition as i32).set_offset(offset).expect("offsets are never negative");
    }
    list
}

/// Receives librdkafka's log lines and errors.
pub(super) struct Listener {
    connection: Arc<ConnectionConfig>,
    last_error: Mutex<Option<String>>,
    new_topic_id: AtomicBool,
}

impl ClientContext for Listener {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        // librdkafka follows a re-created topic at the old offsets, and this line is the only sign that it gives.
        if message.contains(" changed id from ") && !message.contains("AAAAAAAAAAAAAAAAAAAAAA") {
            self.new_topic_id.store(true, Ordering::Relaxed);
        }
        tracing::debug!(target: "librdkafka", facility, "{}", self.connection.hide_secrets(message));
    }

    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::{AllBrokersDown, PartitionEOF};
        if !matches!(error.rdkafka_error_code(), Some(PartitionEOF | AllBrokersDown)) {
            *self.last_error.lock().unwrap_or_else(PoisonError::into_inner) =
                Some(self.connection.hide_secrets(reason));
        }
    }
}

impl ConsumerContext for Listener {}
