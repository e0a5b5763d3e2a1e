//! The event log, checkpoints and snapshots: everything under a data directory.
//!
//! Whatever is stored here is either whole or absent after a crash, and carries a checksum or is replaced by renaming.

mod checkpoint;
mod data_dir;
mod dead_letters;
mod durable;
mod error;
mod log;
pub mod parquet;
mod versioned_folder;

pub use checkpoint::{Checkpoint, Versioned};
pub use data_dir::{DataDir, FORMAT_VERSION};
pub use dead_letters::{DeadLetterOffset, DeadLetters};
pub use durable::{keep_numbered_files, numbered_files, write_atomically};
pub use error::{AtPath, StoreError};
pub use log::{Entry, Log, LogReader, LogView, Notes, Pin, Position, Stored};
pub use versioned_folder::VersionedFolder;
