//! File formats: how each is recognised and cut into records.

mod container;
mod csv;
mod document;
mod foreign;
mod head_check;
mod header;
pub(crate) mod json_document;
mod layout;
mod line_counter;
mod lines;
mod otlp_file;
mod parquet;
mod plain;
mod sample;
mod tables;
mod xes;

pub use self::document::DocumentFormat;
pub(crate) use self::document::{DecodeTask, Document};
pub use self::layout::{HEAD_BYTES, Layout};
pub use self::lines::{Cursor, LineLayout};
pub use self::plain::{is_archive, is_plain, plain};
pub use self::sample::Sample;
pub(crate) use tables::Tables;
