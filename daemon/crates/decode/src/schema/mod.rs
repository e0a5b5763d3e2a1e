//! Binary messages that need a schema. Each is read as the JSON object that it stands for.

mod avro;
mod protobuf;

use std::fmt::Display;

use crate::DecodeError;

/// A schema registry's serializers put a zero and a four-byte schema id before the payload.
const REGISTRY_PREFIX_BYTES: usize = 5;
/// Avro's own prefix: two bytes, and the schema's fingerprint.
const SINGLE_OBJECT: [u8; 2] = [0xc3, 0x01];
const FINGERPRINT_BYTES: usize = 8;

/// The schema id that a registry's serializer put before a message, and the rest.
pub fn registry_id(message: &[u8]) -> Option<(u32, &[u8])> {
    let ([0, id @ ..], payload) = message.split_first_chunk::<REGISTRY_PREFIX_BYTES>()? else { return None };
    Some((u32::from_be_bytes(*id), payload))
}

/// The text of a schema, under the name by which others refer to it.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct SchemaFile {
    /// Such as `common/money.proto`.
    pub name: String,
    /// For Protobuf, the source, or a file descriptor in base64.
    pub text: String,
}

/// What a writer's messages look like.
pub struct Schema(Kind);

enum Kind {
    Avro(avro::Types),
    Protobuf(protobuf::Types),
    Json,
}

impl Schema {
    /// The schema in the last of `files`. Those before it define the names that it uses.
    pub fn avro(files: &[SchemaFile]) -> Result<Self, DecodeError> {
        avro::Types::parse(files).map(|types| Self(Kind::Avro(types))).map_err(|cause| invalid(files, "Avro", cause))
    }

    /// The messages in the last of `files`, which may import the others. A payload that does not say which of them it
    /// is, is a `message`, or else the first.
    pub fn protobuf(files: &[SchemaFile], message: Option<&str>) -> Result<Self, DecodeError> {
        let types = protobuf::Types::compile(files, message);
        types.map(|types| Self(Kind::Protobuf(types))).map_err(|cause| invalid(files, "Protobuf", cause))
    }

    /// For messages that are JSON already.
    pub fn json() -> Self {
        Self(Kind::Json)
    }

    /// Replaces `json` with the payload that followed this schema's [id](registry_id).
    pub fn read_registered(&self, payload: &[u8], json: &mut String) -> Result<(), String> {
        json.clear();
        match &self.0 {
            Kind::Avro(types) => types.write_json(payload, json),
            Kind::Protobuf(types) => types.write_indexed(payload, json),
            Kind::Json => {
                str::from_utf8(payload).map(|text| json.push_str(text)).map_err(|_| "this is not JSON".into())
            }
        }
    }

    /// Replaces `json` with a message that may or may not have a prefix.
    pub fn read(&self, message: &[u8], json: &mut String) -> Result<(), String> {
        // Bare Avro may begin with a zero too, but then hardly reads to its very end without it.
        let without_fingerprint = message.strip_prefix(&SINGLE_OBJECT).and_then(|rest| rest.get(FINGERPRINT_BYTES..));
        let payload = registry_id(message).filter(|(id, _)| *id > 0 && *id < 1 << 24).map(|(_, payload)| payload);
        if payload.or(without_fingerprint).is_some_and(|payload| self.read_registered(payload, json).is_ok()) {
            return Ok(());
        }
        json.clear();
        match &self.0 {
            Kind::Protobuf(types) => types.write_default(message, json),
            _ => self.read_registered(message, json),
        }
    }
}

fn invalid(files: &[SchemaFile], format: &str, cause: impl Display) -> DecodeError {
    DecodeError::new(files.last().map_or("", |file| &file.name), format_args!("not a valid {format} schema: {cause}"))
}
