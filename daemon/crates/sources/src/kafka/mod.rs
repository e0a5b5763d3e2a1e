//! Kafka topics as a source.
//!
//! Partitions are assigned, not subscribed to, and their offsets live in the daemon's commits. The consumer group only
//! gets a copy afterwards, for lag monitors. Each topic has a consumer of its own, because librdkafka's end-of-partition
//! event does not name its topic.

mod client;
mod fetched;
mod finder;
mod group;
#[allow(unsafe_code, reason = "it calls librdkafka")]
mod login;
mod oauth;
mod position;
mod reader;
mod registry;
mod schema_file;
mod session;
mod settings;
#[cfg(test)]
mod tests;
mod unpack;

use std::sync::Arc;

pub use fetched::{KafkaDecoder, KafkaMessage};
pub use registry::RegistrySettings;
pub use settings::{KafkaSettings, Properties};

use weir_decode::Decoder;

use self::client::{Client, TopicError};
use self::finder::{Patterns, TopicFinder, is_pattern};
use self::group::Group;
use self::position::TopicPosition;
use self::reader::{Origin, TopicReader};
use self::settings::ConnectionConfig;
use self::unpack::Unpacker;
use super::{Link, Positions, Reset, SettingsError, Source, SourceError, StartAt, bundle};

/// Reads every partition of some topics. Inputs are named `topic[partition]`.
pub struct KafkaSource {
    connection: Arc<ConnectionConfig>,
    /// Those that are named.
    topics: Vec<String>,
    patterns: Option<Patterns>,
    unpacker: Unpacker,
    from: StartAt,
    decoder: Decoder,
}

impl KafkaSource {
    /// Checks the settings and reads the secrets. It does not connect.
    pub fn new(settings: KafkaSettings, decoder: Decoder) -> Result<Self, SettingsError> {
        let connection = Arc::new(ConnectionConfig::new(&settings)?);
        let patterns = Patterns::new(&settings.topics)?;
        let unpacker = Unpacker::new(&settings, decoder.mapping())?;
        let mut topics = settings.topics;
        topics.retain(|entry| !is_pattern(entry));
        topics.sort();
        topics.dedup();
        Ok(Self { connection, topics, patterns, unpacker, from: settings.from, decoder })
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
        let template = TopicReader {
            topic: "".into(),
            origin: Origin::Named,
            from: self.from,
            connection: self.connection.clone(),
            decoder: self.decoder.clone(),
            unpacker: self.unpacker.clone(),
            group: Group::open(self.connection.clone()),
        };
        let reader = |topic: &String| Box::new(TopicReader { topic: topic.as_str().into(), ..template.clone() }) as _;
        let mut parts: Vec<Box<dyn Source>> = self.topics.iter().map(reader).collect();
        let (arrivals, arrived) = crossbeam_channel::bounded(0);
        if let Some(patterns) = self.patterns.clone() {
            let arrivals = arrivals.clone();
            parts.push(Box::new(TopicFinder { patterns, template: template.clone(), arrivals, readers: [].into() }));
        }
        bundle::run(parts, &arrived, link)
    }

    fn reset(&mut self, saved: &Positions, to: StartAt) -> Result<Reset, SourceError> {
        let mut reset = Reset { positions: saved.clone(), gaps: Vec::new() };
        let list = |patterns: &Patterns| patterns.list(&Client::for_group(&self.connection)?);
        let matched = self.patterns.as_ref().map(list).transpose().map_err(|error| error.into_source_error("names"))?;
        for topic in self.topics.iter().chain(matched.iter().flatten()) {
            self.reset_topic(topic, to, &mut reset).map_err(|error| error.into_source_error(topic))?;
        }
        Ok(reset)
    }
}
