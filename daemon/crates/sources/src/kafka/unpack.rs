//! From a Kafka message to its records: by its schema, and with those of its own fields that are wanted.

use std::sync::Arc;

use rdkafka::message::{Headers, Message};
use serde_json::Value;
use weir_decode::{Mapping, Messages, Schema, registry_id};
use weir_schemas::Time;

use super::registry::Registry;
use super::{KafkaSettings, schema_file};
use crate::{Positions, SettingsError};

/// What the names of a message's own fields begin with.
const PREFIX: &str = "kafka.";
const HEADERS: &str = "headers";

/// A part of a message other than its value.
#[derive(Clone, PartialEq)]
enum Field {
    Key,
    Timestamp,
    Topic,
    Partition,
    Offset,
    /// One header, or all.
    Header(Option<String>),
}

#[derive(Clone)]
pub(super) struct Unpacker {
    pub registry: Option<Registry>,
    local_schema: Option<Arc<Schema>>,
    fields: Vec<Field>,
    json: String,
}

impl Unpacker {
    pub fn new(settings: &KafkaSettings, mapping: &Mapping) -> Result<Self, SettingsError> {
        let mut fields = Vec::new();
        for name in &settings.fields {
            let known = "kafka.key, kafka.timestamp, kafka.topic, kafka.partition, kafka.offset or kafka.headers.NAME";
            fields.push(Field::named(name).ok_or_else(|| SettingsError(format!("fields: {name:?} is not {known}")))?);
        }
        fields.extend(mapping.fields().filter_map(Field::named));
        let has_all_headers = fields.contains(&Field::Header(None));
        let mut distinct = Vec::new();
        for field in fields.into_iter().filter(|field| !(has_all_headers && matches!(field, Field::Header(Some(_))))) {
            if !distinct.contains(&field) {
                distinct.push(field);
            }
        }
        let load = |path| schema_file::load(path, settings.message.as_deref());
        let local_schema = settings.schema.as_deref().map(load).transpose();
        Ok(Self {
            registry: settings.registry.as_ref().map(Registry::new).transpose()?,
            local_schema: local_schema.map_err(|cause| SettingsError(format!("schema: {cause}")))?.map(Arc::new),
            fields: distinct,
            json: String::new(),
        })
    }

    /// Adds `message` to `batch`. While the registry cannot give a schema that it needs, it fails and adds nothing.
    #[inline]
    pub fn unpack(
        &mut self,
        message: &impl Message,
        saved: &Positions,
        batch: &mut Messages,
        position: impl Fn() -> String,
    ) -> Result<(), String> {
        if !self.fields.is_empty() {
            batch.set_fields(self.own_fields(message, saved)?);
        }
        let payload = message.payload().unwrap_or_default();
        let read = match (self.registry.as_mut().zip(registry_id(payload)), &self.local_schema) {
            (Some((registry, (id, rest))), _) => match registry.schema(id, saved)? {
                Ok(schema) => schema.read_registered(rest, &mut self.json),
                Err(cause) => Err(cause.clone()),
            },
            (None, Some(schema)) if !payload.is_empty() => schema.read(payload, &mut self.json),
            (None, _) => {
                batch.push(message.payload(), position);
                return Ok(());
            }
        };
        batch.push_decoded(read.map(|()| self.json.as_str()), payload, position);
        Ok(())
    }

    fn own_fields(&mut self, message: &impl Message, saved: &Positions) -> Result<Vec<(String, Value)>, String> {
        let key = message.key().filter(|_| self.fields.contains(&Field::Key));
        let mut key = key.map(|key| self.read_key(key, saved)).transpose()?;
        let mut fields = Vec::new();
        for field in &self.fields {
            let (name, value) = match field {
                Field::Key => ("key", key.take().into()),
                Field::Timestamp => {
                    let time = message.timestamp().to_millis().map(|millis| Time(millis.saturating_mul(1000)));
                    ("timestamp", time.map(|time| time.to_string()).into())
                }
                Field::Topic => ("topic", message.topic().into()),
                Field::Partition => ("partition", message.partition().into()),
                Field::Offset => ("offset", message.offset().into()),
                Field::Header(wanted) => {
                    let headers = message
                        .headers()
                        .into_iter()
                        .flat_map(|all| (0..all.count()).filter_map(|place| header_at(all, place)));
                    let headers = headers.filter(|(name, _)| wanted.as_ref().is_none_or(|wanted| wanted == name));
                    fields.extend(
                        headers.map(|(name, value)| (format!("{PREFIX}{HEADERS}.{name}"), value.map(as_value).into())),
                    );
                    continue;
                }
            };
            fields.push(([PREFIX, name].concat(), value));
        }
        Ok(fields)
    }

    fn read_key(&mut self, key: &[u8], saved: &Positions) -> Result<Value, String> {
        // An integer key begins with zeros too.
        if let Some((registry, (id @ 1.., rest))) = self.registry.as_mut().zip(registry_id(key))
            && let Ok(schema) = registry.schema(id, saved)?
            && schema.read_registered(rest, &mut self.json).is_ok()
            && let Ok(value) = serde_json::from_str(&self.json)
        {
            return Ok(value);
        }
        Ok(as_value(key))
    }
}

impl Field {
    /// The field that `name` is, or leads into.
    fn named(name: &str) -> Option<Self> {
        let name = name.strip_prefix(PREFIX)?;
        Some(match name.split_once('.').unwrap_or((name, "")) {
            ("key", _) => Self::Key,
            ("timestamp", "") => Self::Timestamp,
            ("topic", "") => Self::Topic,
            ("partition", "") => Self::Partition,
            ("offset", "") => Self::Offset,
            (HEADERS, "" | "*") => Self::Header(None),
            (HEADERS, header) => Self::Header(Some(header.into())),
            _ => return None,
        })
    }
}

/// rdkafka panics on a name that is not UTF-8.
fn header_at(headers: &impl Headers, place: usize) -> Option<(&str, Option<&[u8]>)> {
    let header = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| headers.try_get(place))).ok()??;
    Some((header.key, header.value))
}

/// A key or a header as Kafka's own serializers write it: JSON, text or an integer. Anything else is in hexadecimal.
fn as_value(bytes: &[u8]) -> Value {
    match str::from_utf8(bytes).ok().filter(|text| !text.contains(|c: char| c.is_control() && !c.is_whitespace())) {
        Some(text) if text.starts_with(['{', '"']) => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
        Some(text) => text.into(),
        None => match (bytes.try_into(), bytes.try_into()) {
            (Ok(four), _) => i32::from_be_bytes(four).into(),
            (_, Ok(eight)) => i64::from_be_bytes(eight).into(),
            _ => String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))).into(),
        },
    }
}
