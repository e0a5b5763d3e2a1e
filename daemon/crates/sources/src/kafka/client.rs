//! One librdkafka consumer, and the requests that are made through it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};
use weir_schemas::Time;

use super::login::set_token;
use super::position::{RecordHash, Reread, TopicMetadata, TopicPosition};
use super::settings::ConnectionConfig;
use crate::token::Token;
use crate::{SourceError, StartAt, Stopped, now};

/// How long the broker gets to answer.
pub(super) const TIMEOUT: Duration = Duration::from_secs(8);

/// Why reading was broken off.
pub(super) enum TopicError {
    /// It may pass, for the given reason. Reading goes on from the positions, once they have been checked again.
    Transient(String),
    /// The broker has no such topic, as the text says.
    Missing(String),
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
            Self::Transient(reason) | Self::Missing(reason) => format!("cannot read topic {topic}: {reason}"),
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
    /// It reads nothing. Unlike the consumer, it is told where a partition ends with its open transactions.
    observer: Option<Box<Self>>,
    /// The token that it logs in with.
    token: RefCell<Option<Arc<Token>>>,
}

impl Client {
    /// One that can read a topic.
    pub(super) fn for_reading(connection: &Arc<ConnectionConfig>) -> Result<Self, TopicError> {
        let mut config = connection.config.clone();
        config.set("isolation.level", "read_uncommitted").remove("group.id");
        let observer = Self::with(&config, connection)?;
        let mut config = connection.config.clone();
        let debug = config.get("debug").map_or("topic".into(), |wanted| format!("{wanted},topic"));
        config.set("debug", debug).set_log_level(RDKafkaLogLevel::Debug);
        Ok(Self { observer: Some(observer.into()), ..Self::with(&config, connection)? })
    }

    /// One that can commit offsets and list topics.
    pub(super) fn for_group(connection: &Arc<ConnectionConfig>) -> Result<Self, TopicError> {
        Self::with(&connection.config, connection)
    }

    fn with(config: &ClientConfig, connection: &Arc<ConnectionConfig>) -> Result<Self, TopicError> {
        let consumer = config.create_with_context(Listener::new(connection));
        Ok(Self {
            consumer: consumer.map_err(|error| TopicError::Transient(connection.explain(&error)))?,
            observer: None,
            token: RefCell::default(),
        })
    }

    /// Gives it a new token if that is due. Whoever uses it calls this every second or two.
    pub(super) fn renew_token(&self) -> Result<(), TopicError> {
        let Some(tokens) = &self.consumer.context().connection.tokens else { return Ok(()) };
        let token = tokens.current().map_err(TopicError::Transient)?;
        if self.token.borrow().as_ref().is_none_or(|own| !Arc::ptr_eq(own, &token)) {
            set_token(self.consumer.client(), &token, &tokens.extensions).map_err(TopicError::Transient)?;
            self.token.replace(Some(token));
        }
        self.observer.iter().try_for_each(|observer| observer.renew_token())
    }

    /// The names of all topics that it may see.
    pub(super) fn topics(&self) -> Result<Vec<String>, TopicError> {
        self.renew_token()?;
        // This only keeps its queue of events from growing.
        while self.consumer.poll(Duration::ZERO).is_some() {}
        let metadata = self.consumer.fetch_metadata(None, TIMEOUT).map_err(|error| self.transient_error(&error))?;
        Ok(metadata.topics().iter().filter(|topic| topic.error().is_none()).map(|topic| topic.name().into()).collect())
    }

    /// Closes on another thread, as that can take long while the broker is down.
    pub(super) fn close(self) {
        std::thread::spawn(move || drop(self));
    }

    pub(super) fn metadata(&self, topic: &str) -> Result<TopicMetadata, TopicError> {
        let asked = now();
        let count = self.partitions(topic, TIMEOUT)?;
        let starts = self.offsets(topic, count, StartAt::Earliest)?;
        let high_watermarks = self.high_watermarks(topic, count, TIMEOUT)?;
        let ends = self.offsets(topic, count, StartAt::Latest)?;
        let ranges = starts.into_iter().zip(ends).map(|(start, end)| start..end).collect();
        Ok(TopicMetadata { asked, cluster: self.consumer.client().fetch_cluster_id(TIMEOUT), ranges, high_watermarks })
    }

    /// Where each of the first `count` partitions ends, open transactions included.
    pub(super) fn high_watermarks(&self, topic: &str, count: usize, wait: Duration) -> Result<Vec<i64>, TopicError> {
        let observer = self.observer.as_deref().unwrap_or(self);
        // This only keeps its queue of events from growing.
        self.observer.iter().for_each(|observer| while observer.consumer.poll(Duration::ZERO).is_some() {});
        observer.look_up(topic, count, Offset::End, wait)
    }

    /// Whether the topic is compacted, if the broker will say.
    pub(super) fn is_compacted(&self, topic: &str) -> Option<bool> {
        let connection = &self.consumer.context().connection;
        let admin: AdminClient<Listener> = connection.config.create_with_context(Listener::new(connection)).ok()?;
        if let Some(tokens) = &connection.tokens {
            set_token(admin.inner(), &*tokens.current().ok()?, &tokens.extensions).ok()?;
        }
        let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
        let answer = futures_executor::block_on(admin.describe_configs([&ResourceSpecifier::Topic(topic)], &options));
        std::thread::spawn(move || drop(admin));
        Some(answer.ok()?.pop()?.ok()?.get("cleanup.policy")?.value.as_ref()?.contains("compact"))
    }

    pub(super) fn partitions(&self, topic: &str, timeout: Duration) -> Result<usize, TopicError> {
        self.renew_token()?;
        let metadata =
            self.consumer.fetch_metadata(Some(topic), timeout).map_err(|error| self.transient_error(&error))?;
        match metadata.topics().first().map(|topic| (topic.error().map(RDKafkaErrorCode::from), topic.partitions())) {
            Some((None, partitions)) if !partitions.is_empty() => Ok(partitions.len()),
            Some((Some(code), _)) if code != RDKafkaErrorCode::UnknownTopicOrPartition => {
                Err(TopicError::Transient(code.to_string()))
            }
            _ => Err(TopicError::Missing(format!(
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
        use RDKafkaErrorCode::{AutoOffsetReset, BrokerTransportFailure, GroupAuthorizationFailed, Resolve};
        match self.consumer.poll(wait) {
            None => Ok(Polled::Nothing),
            Some(Ok(message)) => Ok(Polled::Record(message)),
            Some(Err(KafkaError::PartitionEOF(partition))) => Ok(Polled::End(partition as usize)),
            Some(Err(KafkaError::MessageConsumption(BrokerTransportFailure | Resolve))) => Ok(Polled::Disconnected),
            Some(Err(KafkaError::MessageConsumption(AutoOffsetReset))) => Err(TopicError::Changed),
            // The group serves only lag monitors, but librdkafka asks for it all the same.
            Some(Err(KafkaError::MessageConsumption(GroupAuthorizationFailed))) => Ok(Polled::Nothing),
            // librdkafka would go on past records that it cannot unpack, so every other error ends the session.
            Some(Err(error)) => Err(TopicError::Transient(self.reason(&error))),
        }
    }

    /// Whether the topic has been given a new id since this client first saw it.
    pub(super) fn saw_new_topic_id(&self) -> bool {
        self.consumer.context().new_topic_id.load(Ordering::Relaxed)
    }

    /// Checks the positions against the records that the broker has, and rewinds the partitions that have lost some.
    /// Gives a line for each of those.
    pub(super) fn reconcile(
        &self,
        topic_position: &mut TopicPosition,
        metadata: &TopicMetadata,
    ) -> Result<Vec<String>, TopicError> {
        let topic = &topic_position.topic.clone();
        let positions = &topic_position.partitions;
        let mut reread = vec![Reread::default(); positions.len()];
        self.reread(topic, positions.iter().map(|position| position.last), metadata, &mut reread)?;
        let unconfirmed =
            positions.iter().zip(&reread).map(|(position, last)| position.first.filter(|_| !last.is_confirmed));
        self.reread(topic, Vec::from_iter(unconfirmed).into_iter(), metadata, &mut reread)?;
        if let Some(evidence) = topic_position.replacement(metadata, &reread) {
            return Err(TopicError::Replaced(evidence));
        }
        topic_position.rewind(metadata, &reread, |partition, written| {
            let after = StartAt::Time(Time(written.saturating_add(1).saturating_mul(1000)));
            Ok(self.offsets(topic, metadata.ranges.len(), after)?[partition])
        })
    }

    /// Reads a record of each partition again. Compaction may have removed it, but never changes it.
    fn reread(
        &self,
        topic: &str,
        records: impl Iterator<Item = Option<RecordHash>>,
        metadata: &TopicMetadata,
        found: &mut [Reread],
    ) -> Result<(), TopicError> {
        let kept =
            records.zip(&metadata.ranges).map(|(record, range)| record.filter(|record| range.contains(&record.offset)));
        let mut open: BTreeMap<usize, RecordHash> =
            kept.enumerate().filter_map(|(partition, record)| Some((partition, record?))).collect();
        if open.is_empty() {
            return Ok(());
        }
        self.assign(topic, open.iter().map(|(&partition, record)| (partition, record.offset)))?;
        let mut deadline = Instant::now() + TIMEOUT;
        while !open.is_empty() {
            match self.poll(Duration::from_millis(100))? {
                Polled::Record(message) => {
                    let partition = message.partition() as usize;
                    match open.remove(&partition).filter(|record| record.offset == message.offset()) {
                        Some(record) if record == RecordHash::of(&message) => found[partition].is_confirmed = true,
                        Some(record) => found[partition].replaced_at = Some(record.offset),
                        None => {}
                    }
                }
                Polled::End(partition) => drop(open.remove(&partition)),
                _ if Instant::now() < deadline => continue,
                _ => return Err(TopicError::Transient("the broker sends no records".into())),
            }
            deadline = Instant::now() + TIMEOUT;
        }
        Ok(())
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

impl Listener {
    fn new(connection: &Arc<ConnectionConfig>) -> Self {
        Self { connection: connection.clone(), last_error: Mutex::default(), new_topic_id: false.into() }
    }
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
        use RDKafkaErrorCode::{AllBrokersDown, GroupAuthorizationFailed, PartitionEOF};
        if !matches!(error.rdkafka_error_code(), Some(PartitionEOF | AllBrokersDown | GroupAuthorizationFailed)) {
            *self.last_error.lock().unwrap_or_else(PoisonError::into_inner) =
                Some(self.connection.hide_secrets(reason));
        }
    }
}

impl ConsumerContext for Listener {}
