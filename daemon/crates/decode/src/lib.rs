//! Formats, presets and mappings: bytes to event batches.

pub mod agent_protocol;
mod dataset;
mod decoded;
mod decoder;
mod error;
mod format;
mod guess;
mod limits;
mod logs;
mod mapping;
mod messages;
mod preset;
mod record;
mod scan;
mod schema;
#[cfg(test)]
mod tests;
mod time;

pub use dataset::dataset_files;
pub use decoded::{Decoded, Reason, Reject, Rereading};
pub use decoder::Decoder;
pub use error::{DecodeError, quoted};
pub use format::{Cursor, DocumentFormat, HEAD_BYTES, Layout, LineLayout, Sample, is_archive, is_plain, plain};
pub use guess::{Choice, Guess};
pub use limits::MAX_RECORD_BYTES;
pub use mapping::Mapping;
pub use messages::Messages;
pub use preset::otlp::wire as otlp;
pub use preset::{Preset, history};
pub use record::words::unknown_lifecycles;
pub use record::{JsonPath, compose_names};
pub use schema::{Schema, SchemaFile, registry_id};
pub use time::DurationUnit;
