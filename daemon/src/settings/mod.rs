//! Settings. Defaults stand here; a TOML or YAML file overrides them, then `WEIR_*` variables, then flags.

mod load;
mod otlp;
mod plugins;
mod sources;
mod yaml;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_decode::{Decoder, Mapping};
use weir_expr::Period;
use weir_order::Clock;
use weir_pipeline::FilterSettings;
use weir_runtime::findings::FindingsSettings;
use weir_runtime::risk::RiskSettings;
use weir_runtime::rules::RulesSettings;
use weir_sources::Secret;

pub use self::load::local_folder;
pub use self::otlp::OtlpSettings;
pub use self::sources::{LINEAGE_SOURCE, SourceKind, SourceSettings};
use crate::logging::{LogFormat, LogLevel};

/// weir's configuration file. Relative paths in it are relative to its folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Where the event log, checkpoints and snapshots are kept.
    #[serde(deserialize_with = "load::data_dir")]
    pub data_dir: PathBuf,
    /// The address of the web page, API and metrics. Beyond loopback, a token is required.
    pub listen: SocketAddr,
    /// The bearer token that the API asks for. By default it is the variable `WEIR_API_TOKEN`, if that is set.
    pub api_token: Option<Secret>,
    /// How weir's own log is written.
    pub log_format: LogFormat,
    /// The least that is logged.
    pub log_level: LogLevel,
    /// Where events come from, by a name under which the source's position is kept.
    pub sources: BTreeMap<String, SourceSettings>,
    /// How records become events, for one-shot commands and wherever a source does not say.
    pub mapping: Mapping,
    /// The spans that are received over gRPC and HTTP.
    pub otlp: OtlpSettings,
    /// Which events count.
    pub filter: FilterSettings,
    /// What moves verification's time on while every input is idle.
    pub clock: Clock,
    /// How findings are kept and pushed.
    pub findings: FindingsSettings,
    /// The matrix.
    pub risk: RiskSettings,
    /// Runtime verification.
    pub rules: RulesSettings,
    /// The event log.
    pub history: HistorySettings,
    /// Parquet snapshots.
    pub snapshots: SnapshotSettings,
    /// Prometheus metrics.
    pub metrics: MetricsSettings,
    /// Folders to load plugin libraries from, ahead of `lib/weir` beside the binary.
    #[serde(deserialize_with = "plugins::folders")]
    pub plugin_path: Vec<PathBuf>,
    /// Each plugin's settings, which `weir plugins` lists.
    #[serde(deserialize_with = "plugins::sections")]
    pub plugins: BTreeMap<String, weir_host::config::Section>,
    /// The folder of the configuration file; empty without one.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            data_dir: "weir-data".into(),
            listen: ([127, 0, 0, 1], 9347).into(),
            api_token: None,
            log_format: LogFormat::default(),
            log_level: LogLevel::default(),
            sources: BTreeMap::new(),
            mapping: Mapping::default(),
            otlp: OtlpSettings::default(),
            filter: FilterSettings::default(),
            clock: Clock::default(),
            findings: FindingsSettings::default(),
            risk: RiskSettings::default(),
            rules: RulesSettings::default(),
            history: HistorySettings::default(),
            snapshots: SnapshotSettings::default(),
            metrics: MetricsSettings::default(),
            plugin_path: Vec::new(),
            plugins: BTreeMap::new(),
            folder: PathBuf::new(),
        }
    }
}

impl Settings {
    /// Refuses values that have the right type but cannot work.
    pub fn validate(&self) -> Result<()> {
        let size = self.history.max_size;
        let least = ByteSize::mib(4);
        ensure!(size >= least, "history.max_size is {size}, and must be at least {least}");
        ensure!(self.snapshots.every >= Period::from_secs(1), "snapshots.every must be at least 1s");
        ensure!(self.snapshots.keep >= 1, "snapshots.keep must be at least 1");
        self.findings.validate()?;
        Decoder::new(&self.otlp_mapping()).context("otlp.mapping")?;
        self.risk.validate()
    }

    /// The token that the API asks for, if any.
    pub fn token(&self) -> Result<Option<String>> {
        let token = match &self.api_token {
            Some(secret) => Some(secret.reveal("api_token")?),
            None => std::env::var(load::TOKEN_VARIABLE).ok(),
        };
        ensure!(token.as_deref() != Some(""), "the API token is empty");
        Ok(token)
    }

    /// Makes the paths of a configuration file in `folder` independent of the working directory.
    fn anchor(&mut self, folder: &Path) {
        self.data_dir = folder.join(&self.data_dir);
        self.rules.anchor(folder);
        self.plugin_path.iter_mut().for_each(|path| *path = folder.join(&*path));
        self.api_token.iter_mut().for_each(|secret| anchor_secret(secret, folder));
        self.findings.secrets_mut().for_each(|secret| anchor_secret(secret, folder));
        self.sources.values_mut().for_each(|source| source.anchor(folder));
    }
}

fn anchor_secret(secret: &mut Secret, folder: &Path) {
    if let Secret::File { file } = secret {
        *file = folder.join(&*file);
    }
}

/// How much history is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HistorySettings {
    /// The size of the event log, such as `"10GiB"`. Events that arrive for a time before its oldest are set aside.
    #[schemars(with = "String")]
    pub max_size: ByteSize,
}

impl Default for HistorySettings {
    fn default() -> Self {
        Self { max_size: ByteSize::gib(10) }
    }
}

/// When snapshots are written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SnapshotSettings {
    /// The time between snapshots. None is written while nothing changes.
    pub every: Period,
    /// How many are kept.
    pub keep: usize,
    /// The most that they take together, such as `"1GiB"`. The newest is kept whatever its size.
    #[schemars(with = "String")]
    pub max_size: ByteSize,
}

impl Default for SnapshotSettings {
    fn default() -> Self {
        Self { every: Period::from_secs(60), keep: 60, max_size: ByteSize::gib(1) }
    }
}

/// How much of the matrix becomes metrics.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MetricsSettings {
    /// The pairs of each matrix that get series of their own.
    pub top_pairs: usize,
    /// The activities that get series of their own.
    pub top_activities: usize,
}

impl Default for MetricsSettings {
    fn default() -> Self {
        Self { top_pairs: 50, top_activities: 50 }
    }
}
