//! Live sources. Each runs on a thread of its own and reports to the daemon over a [`Link`].

mod bundle;
mod camunda8;
mod database;
mod deployed;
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
mod token;
mod web;

pub use camunda8::{Camunda8Settings, Camunda8Source};
pub use database::{DatabaseSettings, DatabaseSource, Engine, HistorySettings, HistorySource};
pub use deployed::DeployedModels;
pub use directory::{DirectorySettings, DirectorySource};
pub use exists::ExistsChecks;
pub use kafka::{KafkaDecoder, KafkaMessage, KafkaSettings, KafkaSource, Properties, RegistrySettings};
pub use link::{Delivery, InputState, Link, Positions, Reset, Source, SourceError, SourceReport, Stopped};
pub use secret::{Hidden, Secret};
pub use start::StartAt;
pub use tail::{FileSettings, FileSource};
pub use temporal::{TemporalSettings, TemporalSource};
pub use token::TokenSettings;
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
