//! Decodes messages that another client has fetched, as a Kafka source would.

use rdkafka::Timestamp;
use rdkafka::message::{Header, OwnedHeaders, OwnedMessage};
use serde::{Deserialize, Serialize};
use weir_decode::{Decoded, Decoder};

use super::KafkaSettings;
use super::unpack::Unpacker;
use crate::{Positions, SettingsError};

/// A Kafka message.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "these are Kafka's own words")]
pub struct KafkaMessage {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub timestamp_millis: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

/// Reads [`KafkaMessage`]s by the schemas and fields of a source.
pub struct KafkaDecoder {
    unpacker: Unpacker,
    decoder: Decoder,
}

impl KafkaDecoder {
    /// Reads the source's schema file, and the secrets of its registry.
    pub fn new(settings: &KafkaSettings, decoder: Decoder) -> Result<Self, SettingsError> {
        Ok(Self { unpacker: Unpacker::new(settings, decoder.mapping())?, decoder })
    }

    /// Fails while the registry cannot give a schema that is needed.
    pub fn decode(&mut self, messages: Vec<KafkaMessage>) -> Result<Decoded, String> {
        let mut batch = self.decoder.messages();
        for KafkaMessage { topic, partition, offset, timestamp_millis, key, value, headers } in messages {
            let add = |all: OwnedHeaders, (key, value): &(String, Option<Vec<u8>>)| {
                all.insert(Header { key, value: value.as_ref() })
            };
            let headers = (!headers.is_empty()).then(|| headers.iter().fold(OwnedHeaders::new(), add));
            let timestamp = Timestamp::CreateTime(timestamp_millis);
            let message = OwnedMessage::new(value, key, topic, timestamp, partition, offset, headers);
            let position = || format!("{}[{partition}]@{offset}", rdkafka::Message::topic(&message));
            self.unpacker.unpack(&message, &Positions::new(), &mut batch, position)?;
        }
        Ok(batch.finish())
    }
}
