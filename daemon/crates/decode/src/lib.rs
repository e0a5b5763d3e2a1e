//! Formats, presets and mappings: bytes to event batches.

pub mod agent_protocol;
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
#[cfg(test)]
mod tests;
mod time;

pub use decoded::{Decoded, Reason, Reject, Rereading};
pub use decoder::Decoder;
pub use error::{DecodeError, quoted};
pub use format::{Cursor, DocumentFormat, HEAD_BYTES, Layout, LineLayout, Sample, is_plain, plain};
pub use guess::{Choice, Guess};
pub use limits::MAX_RECORD_BYTES;
pub use mapping::Mapping;
pub use messages::Messages;
pub use preset::Preset;
pub use preset::otlp::wire as otlp;
pub use record::{JsonPath, compose_names};
