//! Flowable and Camunda 7, read live from their history in PostgreSQL.

mod clock;
mod poller;
mod tables;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_decode::Decoder;
use weir_expr::Period;

use self::clock::EngineClock;
use self::poller::HistoryPoller;
pub use self::tables::Engine;
use self::tables::Tables;
use super::postgresql::Postgres;
use super::{Query, default_every, default_settle};
use crate::secret::Hidden;
use crate::{DeployedModels, Link, Secret, SettingsError, Source, SourceError, StartAt, poll};

/// No zone is a safe guess: in the wrong one, every deadline falls due hours early or late.
const NO_ZONE: &str = "the engine's tables hold local times; name the zone of its JVM, as in \
                       mapping = { timezone = \"Europe/Riga\" }";

/// Events from the history tables of Flowable or Camunda 7.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HistorySettings {
    /// The engine's PostgreSQL database, such as `"host=db user=weir dbname=flowable"` or a `postgresql://` URL.
    pub postgres: Hidden,
    /// The password for it.
    pub password: Option<Secret>,
    /// The variables that become attributes, such as `["amount", "customer"]`. No other is read.
    #[serde(default)]
    pub variables: Vec<String>,
    /// Whether to check each case against the model that the engine has deployed for it.
    #[serde(default = "crate::deployed::by_default")]
    pub models: bool,
    /// On the first run, what happened before this is passed over.
    #[serde(default)]
    pub from: StartAt,
    /// How often to ask.
    #[serde(default = "default_every")]
    pub every: Period,
    /// How long a commit may take, and how far the clocks of the engine's hosts may differ.
    #[serde(default = "default_settle")]
    pub settle: Period,
    /// What the certificates that `postgres` names are relative to.
    #[serde(skip)]
    pub folder: PathBuf,
}

/// Polls an engine's tables.
pub struct HistorySource {
    engine: Engine,
    settings: HistorySettings,
    decoder: Decoder,
    models: DeployedModels,
    clock: EngineClock,
}

impl HistorySource {
    /// Checks the settings and reads the password. It does not connect. The decoder must have the engine's preset.
    pub fn new(
        engine: Engine,
        settings: HistorySettings,
        decoder: Decoder,
        models: DeployedModels,
    ) -> Result<Self, SettingsError> {
        if let Some(name) = settings.variables.iter().find(|name| weir_decode::history::is_own_field(name)) {
            return Err(SettingsError(format!("variables: \"{name}\" is the name of one of the engine's own fields")));
        }
        let zone = decoder.mapping().timezone.as_deref().ok_or_else(|| SettingsError(NO_ZONE.into()))?;
        let zone = zone.parse().map_err(|error| SettingsError(format!("timezone: {error}")))?;
        let clock = EngineClock { zone, settle: settings.settle.duration() };
        let source = Self { engine, settings, decoder, models, clock };
        source.tables().map(|_| source)
    }

    fn tables(&self) -> Result<Tables, SettingsError> {
        let HistorySettings { postgres, password, folder, .. } = &self.settings;
        let database = Postgres::new(&postgres.0, folder, password.as_ref(), Query::new(tables::EDGES, "time"))?;
        Ok(Tables { engine: self.engine, database })
    }
}

impl Source for HistorySource {
    fn run(&mut self, link: &Link) -> Result<(), SourceError> {
        let tables = self.tables().map_err(|error| SourceError::Failed(error.to_string()))?;
        poll::run(HistoryPoller::restore(self, tables, link)?, "history", self.settings.every.duration(), link)
    }
}
