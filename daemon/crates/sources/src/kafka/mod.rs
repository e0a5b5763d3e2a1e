//! Kafka topics as a source.
//!
//! Partitions are assigned, not subscribed to, and their offsets live in the daemon's commits. The consumer group only
//! gets a copy afterwards, for lag monitors. Each topic has a consumer of its own, because librdkafka's end-of-partition
//! event does not name its topic.

mod client;
mod group;
mod position;
mod reader;
mod session;
mod settings;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use settings::{KafkaSettings, Properties};

use weir_decode::Decoder;

use self::client::{Client, TopicError};
use self::group::Group;
use self::position::TopicPosition;
use self::reader::TopicReader;
use self::settings::ConnectionConfig;
use super::{Link, Positions, Reset, SettingsError, Source, SourceError, StartAt, bundle};

/// Reads every partition of some topics. Inputs are named `topic[partition]`.
pub struct KafkaSource {
    connection: Arc<ConnectionConfig>,
    topics: Vec<String>,
    from: StartAt,
    decoder: Decoder,
}

impl KafkaSource {
    /// Checks the settings and reads the secrets. It does not connect.
    pub fn new(settings: KafkaSettings, decoder: Decoder) -> Result<Self, SettingsError> {
        let connection = Arc::new(ConnectionConfig::new(&settings)?);
        let mut topics = settings.topics;
        topics.sort();
        topics.dedup();
        Ok(Self { connection, topics, from: settings.from, decoder })
    }

    fn reset_topic(&self, topic: &str, to: StartAt, reset: &mut Reset) -> Result<(), TopicError> {
        let mut topic_position = TopicPosition::restore(topic, &reset.positions)?;
        let client = Client::for_reading(&self.connection)?;
        let metadata = client.metadata(topic)?;
        let targets = client.offsets(topic, metadata.ranges.len(), to)?;
        match client.reconcile(&mut topic_position, &metadata) {
            Err(TopicError::Replaced(evidence)) => {
                reset.gaps.push(format!("{topic} was re-created ({evidence}); what it held unread is lost"));
                topic_position.forget(&mut reset.positions);
            }
            losses => reset.gaps.extend(losses?),
        }
        reset.gaps.extend(topic_position.move_on(&metadata, &targets));
        reset.positions.extend(topic_position.positions());
        Ok(())
    }
}

impl Source for KafkaSource {
    fn decoder(&self) -> Option<&Decoder> {
        Some(&self.decoder)
    }

    fn run(&mut self, link: &Link) -> Result<(), SourceError> {
        let group = Group::open(self.connection.clone());
        let reader = |topic: &String| -> Box<dyn Source> {
            Box::new(TopicReader {
                topic: topic.as_str().into(),
                from: self.from,
                connection: self.connection.clone(),
                decoder: self.decoder.clone(),
                group: group.clone(),
            })
        };
        bundle::run(self.topics.iter().map(reader).collect(), link)
    }

    fn reset(&mut self, saved: &Positions, to: StartAt) -> Result<Reset, SourceError> {
        let mut reset = Reset { positions: saved.clone(), gaps: Vec::new() };
        for topic in &self.topics {
            self.reset_topic(topic, to, &mut reset).map_err(|error| error.into_source_error(topic))?;
        }
        Ok(reset)
    }
}
