//! The event log, checkpoints and snapshots: everything under a data directory.
//!
//! Whatever is stored here is either whole or absent after a crash, and carries a checksum or is replaced by renaming.

mod checkpoint;
mod data_dir;
mod dead_letters;
mod durable;
mod editions;
mod error;
mod log;
pub mod parquet;

pub use checkpoint::Checkpoint;
pub use data_dir::{DataDir, FORMAT_VERSION};
pub use dead_letters::{DeadLetterMark, DeadLetters};
pub use durable::{numbered_files, write_atomically};
pub use editions::Editions;
pub use error::{AtPath, StoreError};
pub use log::{Entry, Log, LogReader, LogView, Notes, Pin, Position, Stored};
