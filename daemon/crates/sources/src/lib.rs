//! Live sources. Each runs on a thread of its own and reports to the daemon over a [`Link`].

mod bundle;
mod database;
mod directory;
mod exists;
mod files;
mod kafka;
mod link;
mod poll;
mod secret;
mod start;
mod tail;
mod temporal;
#[cfg(test)]
mod testing;
mod web;

pub use database::{DatabaseSettings, DatabaseSource};
pub use directory::{DirectorySettings, DirectorySource};
pub use exists::ExistsChecks;
pub use kafka::{KafkaSettings, KafkaSource, Properties, RegistrySettings, TokenSettings};
pub use link::{Delivery, InputState, Link, Positions, Reset, Source, SourceError, SourceReport, Stopped};
pub use secret::{Hidden, Secret};
pub use start::StartAt;
pub use tail::{FileSettings, FileSource};
pub use temporal::{TemporalSettings, TemporalSource};
pub use web::{Reply, Server};

/// How many bytes of records make a delivery while there is a backlog.
const BATCH_BYTES: usize = 1 << 20;

/// Settings that a source cannot work with. The text names the setting and the cause, and holds no secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(String);

/// The wall clock.
fn now() -> weir_schemas::Time {
    jiff::Timestamp::now().into()
}
