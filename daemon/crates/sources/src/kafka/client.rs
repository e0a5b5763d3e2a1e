//! One librdkafka consumer, and the questions put to the broker through it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};

use super::bookmark::{Bookmarks, Seen, Survey};
use super::settings::Access;
use crate::{SourceError, StartAt, Stopped, now};

/// How long the broker gets to answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(8);

/// Why reading was broken off.
pub(super) enum Trouble {
    /// It may pass, for the given reason. Reading goes on from the bookmarks, once they have been checked again.
    Passing(String),
    /// The topic's partitions or identity have changed, so the bookmarks need checking at once.
    Changed,
    /// The broker holds another topic of that name, by the given evidence.
    Replaced(String),
    /// Trying again is of no use.
    Final(SourceError),
}

impl Trouble {
    pub(super) fn give_up(self, topic: &str) -> SourceError {
        SourceError::Failed(match self {
            Self::Passing(reason) => format!("cannot read topic {topic}: {reason}"),
            Self::Changed => format!("topic {topic} has just changed; try again"),
            Self::Replaced(evidence) => format!("topic {topic} was re-created: {evidence}"),
            Self::Final(error) => return error,
        })
    }
}

impl From<SourceError> for Trouble {
    fn from(error: SourceError) -> Self {
        Self::Final(error)
    }
}

impl From<Stopped> for Trouble {
    fn from(stopped: Stopped) -> Self {
        Self::Final(stopped.into())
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
    pub(super) fn connect(access: &Arc<Access>) -> Result<Self, Trouble> {
        let mut config = access.config.clone();
        let debug = config.get("debug").map_or("topic".into(), |wanted| format!("{wanted},topic"));
        config.set("debug", debug).set_log_level(RDKafkaLogLevel::Debug);
        let listener = Listener { access: access.clone(), complaint: Mutex::default(), new_topic_id: false.into() };
        let consumer =
            config.create_with_context(listener).map_err(|error| Trouble::Passing(access.explain(&error)))?;
        Ok(Self { consumer })
    }

    /// Closes on another thread, as that can take long while the broker is down.
    pub(super) fn close(self) {
        std::thread::spawn(move || drop(self));
    }

    pub(super) fn survey(&self, topic: &str) -> Result<Survey, Trouble> {
        let asked = now();
        let count = self.partitions(topic, PATIENCE)?;
        let starts = self.offsets(topic, count, StartAt::Earliest)?;
        let ends = self.offsets(topic, count, StartAt::Latest)?;
        let ranges = starts.into_iter().zip(ends).map(|(start, end)| start..end).collect();
        Ok(Survey { asked, cluster: self.consumer.client().fetch_cluster_id(PATIENCE), ranges })
    }

    pub(super) fn partitions(&self, topic: &str, patience: Duration) -> Result<usize, Trouble> {
        let metadata = self.consumer.fetch_metadata(Some(topic), patience).map_err(|error| self.trouble(&error))?;
        match metadata.topics().first().map(|topic| (topic.error().map(RDKafkaErrorCode::from), topic.partitions())) {
            Some((None, partitions)) if !partitions.is_empty() => Ok(partitions.len()),
            Some((Some(code), _)) if code != RDKafkaErrorCode::UnknownTopicOrPartition => {
                Err(Trouble::Passing(code.to_string()))
            }
            _ => Err(Trouble::Passing(format!("there is no such topic at {}", self.consumer.context().access.brokers))),
        }
    }

    /// The offset of `place` in each of the first `count` partitions.
    pub(super) fn offsets(&self, topic: &str, count: usize, place: StartAt) -> Result<Vec<i64>, Trouble> {
        let ends = || self.look_up(topic, count, Offset::End, PATIENCE);
        match place {
            StartAt::Earliest => self.look_up(topic, count, Offset::Beginning, PATIENCE),
            StartAt::Latest => ends(),
            StartAt::Time(time) => {
                // Where nothing is that new the answer is -1. The ends come first, so that no record slips between.
                let ends = ends()?;
                let found = self.look_up(topic, count, Offset::Offset((time.0 / 1000).max(0)), PATIENCE)?;
                Ok(found.into_iter().zip(ends).map(|(found, end)| if found < 0 { end } else { found }).collect())
            }
        }
    }

    /// Asks with one request a broker. An [`Offset::Offset`] stands for a time in milliseconds.
    pub(super) fn look_up(&self, topic: &str, count: usize, at: Offset, wait: Duration) -> Result<Vec<i64>, Trouble> {
        let question = partition_list(topic, (0..count).map(|partition| (partition, at)));
        let answer = self.consumer.offsets_for_times(question, wait).map_err(|error| self.trouble(&error))?;
        let mut offsets = vec![0; count];
        for entry in answer.elements() {
            entry.error().map_err(|error| self.trouble(&error))?;
            offsets[entry.partition() as usize] = match (entry.offset(), at) {
                (Offset::Offset(offset), _) => offset,
                (_, Offset::Offset(_)) => -1,
                _ => return Err(Trouble::Passing(format!("partition {} has no leader", entry.partition()))),
            };
        }
        Ok(offsets)
    }

    /// Starts reading these partitions at these offsets.
    pub(super) fn assign(&self, topic: &str, from: impl Iterator<Item = (usize, i64)>) -> Result<(), Trouble> {
        let list = partition_list(topic, from.map(|(partition, offset)| (partition, Offset::Offset(offset))));
        self.consumer.assign(&list).map_err(|error| self.trouble(&error))
    }

    #[inline]
    pub(super) fn poll(&self, wait: Duration) -> Result<Polled<'_>, Trouble> {
        use RDKafkaErrorCode::{AutoOffsetReset, BrokerTransportFailure, Resolve};
        match self.consumer.poll(wait) {
            None => Ok(Polled::Nothing),
            Some(Ok(message)) => Ok(Polled::Record(message)),
            Some(Err(KafkaError::PartitionEOF(partition))) => Ok(Polled::End(partition as usize)),
            Some(Err(KafkaError::MessageConsumption(BrokerTransportFailure | Resolve))) => Ok(Polled::Disconnected),
            Some(Err(KafkaError::MessageConsumption(AutoOffsetReset))) => Err(Trouble::Changed),
            // librdkafka would go on past records that it cannot unpack, so no other error is ridden out.
            Some(Err(error)) => Err(Trouble::Passing(self.reason(&error))),
        }
    }

    /// Whether the topic has been given a new id since this client first saw it.
    pub(super) fn saw_new_topic_id(&self) -> bool {
        self.consumer.context().new_topic_id.load(Ordering::Relaxed)
    }

    /// Reads each partition's last record again, and says so if another stands in its place.
    pub(super) fn reread(&self, bookmarks: &Bookmarks, survey: &Survey) -> Result<Option<String>, Trouble> {
        let mut open: Vec<_> = (bookmarks.partitions.iter().zip(&survey.ranges).enumerate())
            .filter_map(|(partition, (bookmark, range))| Some((partition, bookmark.witness(range)?.offset)))
            .collect();
        let topic = &bookmarks.topic;
        self.assign(topic, open.iter().copied())?;
        let mut deadline = Instant::now() + PATIENCE;
        while !open.is_empty() {
            let partition = match self.poll(Duration::from_millis(100))? {
                Polled::Record(message) => {
                    let partition = message.partition() as usize;
                    if bookmarks.partitions[partition].contradicts(Seen::of(&message)) {
                        let offset = message.offset();
                        return Ok(Some(format!(
                            "offset {offset} of partition {partition} holds another record than before"
                        )));
                    }
                    partition
                }
                Polled::End(partition) => partition,
                _ if Instant::now() < deadline => continue,
                _ => return Err(Trouble::Passing("the broker sends no records".into())),
            };
            open.retain(|&(other, _)| other != partition);
            deadline = Instant::now() + PATIENCE;
        }
        Ok(None)
    }

    fn trouble(&self, error: &KafkaError) -> Trouble {
        // A call only says that it timed out. Why it did, such as a wrong password, waits in the queue of events.
        let unassigned = self.consumer.assignment().is_ok_and(|assignment| assignment.count() == 0);
        let deadline = Instant::now() + Duration::from_millis(if unassigned { 100 } else { 0 });
        while Instant::now() < deadline {
            self.consumer.poll(Duration::from_millis(10));
        }
        Trouble::Passing(self.reason(error))
    }

    fn reason(&self, error: &KafkaError) -> String {
        let Listener { access, complaint, .. } = &**self.consumer.context();
        let complaint = complaint.lock().unwrap_or_else(PoisonError::into_inner).take();
        complaint.unwrap_or_else(|| format!("{}: {}", access.brokers, access.explain(error)))
    }
}

pub(super) fn partition_list(topic: &str, offsets: impl Iterator<Item = (usize, Offset)>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition(topic, partition as i32).set_offset(offset).expect("offsets are never negative");
    }
    list
}

/// Hears what librdkafka logs and complains of.
pub(super) struct Listener {
    access: Arc<Access>,
    complaint: Mutex<Option<String>>,
    new_topic_id: AtomicBool,
}

impl ClientContext for Listener {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        // librdkafka follows a re-created topic at the old offsets, and this line is the only sign that it gives.
        if message.contains(" changed id from ") && !message.contains("AAAAAAAAAAAAAAAAAAAAAA") {
            self.new_topic_id.store(true, Ordering::Relaxed);
        }
        tracing::debug!(target: "librdkafka", facility, "{}", self.access.hide_secrets(message));
    }

    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::{AllBrokersDown, PartitionEOF};
        if !matches!(error.rdkafka_error_code(), Some(PartitionEOF | AllBrokersDown)) {
            *self.complaint.lock().unwrap_or_else(PoisonError::into_inner) = Some(self.access.hide_secrets(reason));
        }
    }
}

impl ConsumerContext for Listener {}
