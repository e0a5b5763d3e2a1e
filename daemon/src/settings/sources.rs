//! The `[sources.NAME]` sections.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_decode::{Decoder, Mapping, Preset};
use weir_expr::Period;
use weir_runtime::intake::WatermarkSettings;
use weir_sources::{
    Camunda8Settings, Camunda8Source, DatabaseSettings, DatabaseSource, DeployedModels, DirectorySettings,
    DirectorySource, Engine, ExistsChecks, FileSettings, FileSource, HistorySettings, HistorySource, KafkaSettings,
    KafkaSource, Source, TemporalSettings, TemporalSource, TokenSettings,
};

use super::{OtlpSettings, Settings, anchor_secret};

/// The source of what is sent to `POST /api/v1/lineage`. It needs no settings.
pub const LINEAGE_SOURCE: &str = "openlineage-http";
const DEFAULT_LATENESS: Period = Period::from_secs(5);

/// One source of events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceSettings {
    /// How its records become events, where that differs from the top-level `mapping`.
    #[serde(default)]
    pub mapping: Mapping,
    /// How far out of order its events may come with no false alarm: 5s, or what suits its preset.
    pub lateness: Option<Period>,
    /// How long one of its inputs may hold back every deadline before time goes on without it. By default, for ever.
    pub max_hold: Option<Period>,
    /// Its type, and the settings of that type.
    #[serde(flatten)]
    pub kind: SourceKind,
}

/// The types of source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum SourceKind {
    /// Files that are tailed.
    File(FileSettings),
    /// Kafka topics.
    Kafka(KafkaSettings),
    /// Files being created, modified and deleted.
    Directory(DirectorySettings),
    /// The rows of a polled query.
    Database(DatabaseSettings),
    /// The workflows of a Temporal server.
    Temporal(TemporalSettings),
    /// The history of Flowable, from its database.
    Flowable(HistorySettings),
    /// The history of Camunda 7, from its database.
    Camunda7(HistorySettings),
    /// The instances of a Camunda 8 cluster.
    Camunda8(Camunda8Settings),
    /// What is sent to `POST /api/v1/events?source=NAME`.
    Http {},
    /// What `weir agent --name NAME` forwards from another host.
    Agent {},
}

impl Settings {
    /// The sources that have a thread of their own, by name. None is connected yet.
    pub fn build_sources(&self) -> Result<Vec<(String, Box<dyn Source>)>> {
        let mut sources = Vec::new();
        for (name, source) in &self.sources {
            let models = DeployedModels(source.has_models().then(|| self.models_folder().join(name)));
            let source = source.build(&self.mapping, models).with_context(|| format!("sources.{name}"))?;
            sources.extend(source.map(|source| (name.clone(), source)));
        }
        Ok(sources)
    }

    /// Where the models that engines have deployed are kept, in a folder for each source.
    pub fn models_folder(&self) -> PathBuf {
        self.data_dir.join("models")
    }

    /// Whether a source brings the models of its engine.
    pub fn has_deployed_models(&self) -> bool {
        self.sources.values().any(SourceSettings::has_models)
    }

    /// How event time moves, with the lateness of each source.
    pub fn watermark(&self) -> WatermarkSettings {
        let of_mapping = |own: Mapping| own.or(self.mapping.clone()).lateness().unwrap_or(DEFAULT_LATENESS);
        let of_source = |source: &SourceSettings| source.lateness.unwrap_or_else(|| of_mapping(source.own_mapping()));
        let configured = self.sources.iter().map(|(name, source)| (name.clone(), of_source(source)));
        let built_in = [
            (OtlpSettings::SOURCE.into(), self.otlp.lateness),
            (LINEAGE_SOURCE.into(), Preset::Openlineage.lateness()),
        ];
        WatermarkSettings {
            clock: self.clock,
            sources: self.sources.keys().cloned().collect(),
            lateness: built_in.into_iter().chain(configured).collect(),
            default_lateness: of_mapping(Mapping::default()),
            max_hold: self.sources.iter().filter_map(|(name, source)| Some((name.clone(), source.max_hold?))).collect(),
        }
    }
}

impl SourceSettings {
    pub(crate) fn new(kind: SourceKind) -> Self {
        Self { mapping: Mapping::default(), lateness: None, max_hold: None, kind }
    }

    /// Its mapping, with the preset that its type implies.
    pub fn own_mapping(&self) -> Mapping {
        let implied = match self.kind {
            SourceKind::Temporal(_) => Some(Preset::Temporal),
            SourceKind::Flowable(_) => Some(Preset::Flowable),
            SourceKind::Camunda7(_) => Some(Preset::Camunda7),
            SourceKind::Camunda8(_) => Some(Preset::Zeebe),
            _ => None,
        };
        Mapping { preset: implied.or(self.mapping.preset), ..self.mapping.clone() }
    }

    /// `fallback` is the top-level mapping.
    pub fn decoder(&self, fallback: &Mapping) -> Result<Decoder> {
        Ok(Decoder::new(&self.own_mapping().or(fallback.clone()))?)
    }

    /// The source, not yet connected, unless it is one that events are sent to.
    pub fn build(&self, fallback: &Mapping, models: DeployedModels) -> Result<Option<Box<dyn Source>>> {
        let decoder = self.decoder(fallback)?;
        Ok(Some(match self.kind.clone() {
            SourceKind::File(settings) => Box::new(FileSource::new(settings, decoder)),
            SourceKind::Kafka(settings) => Box::new(KafkaSource::new(settings, decoder)?),
            SourceKind::Directory(settings) => Box::new(DirectorySource::new(settings)?),
            SourceKind::Database(settings) => Box::new(DatabaseSource::new(settings, decoder)?),
            SourceKind::Temporal(settings) => Box::new(TemporalSource::new(settings, decoder)?),
            SourceKind::Flowable(settings) => {
                Box::new(HistorySource::new(Engine::Flowable, settings, decoder, models)?)
            }
            SourceKind::Camunda7(settings) => {
                Box::new(HistorySource::new(Engine::Camunda7, settings, decoder, models)?)
            }
            SourceKind::Camunda8(settings) => Box::new(Camunda8Source::new(settings, decoder, models)?),
            SourceKind::Http {} | SourceKind::Agent {} => return Ok(None),
        }))
    }

    fn has_models(&self) -> bool {
        match &self.kind {
            SourceKind::Flowable(engine) | SourceKind::Camunda7(engine) => engine.models,
            SourceKind::Camunda8(cluster) => cluster.models,
            _ => false,
        }
    }

    pub(super) fn anchor(&mut self, folder: &Path) {
        let secret = |secret| anchor_secret(secret, folder);
        match &mut self.kind {
            SourceKind::File(files) => anchor_globs(&mut files.paths, folder),
            SourceKind::Kafka(kafka) => {
                kafka.secrets.values_mut().for_each(secret);
                kafka.schema.iter_mut().for_each(|file| *file = folder.join(&*file));
                if let Some(registry) = &mut kafka.registry {
                    registry.password.iter_mut().chain(&mut registry.token).for_each(secret);
                    registry.ca.iter_mut().for_each(|file| *file = folder.join(&*file));
                }
                match &mut kafka.token {
                    Some(TokenSettings::Command { folder: own, .. }) => *own = folder.into(),
                    Some(TokenSettings::Stored(token)) => secret(token),
                    None => {}
                }
                // `probe` has librdkafka look for the system's certificates.
                let files = kafka
                    .properties
                    .0
                    .iter_mut()
                    .filter(|(name, file)| name.ends_with(".location") && *file != "probe");
                files.for_each(|(_, file)| *file = folder.join(&*file).to_string_lossy().into());
            }
            SourceKind::Directory(directory) => {
                anchor_globs(&mut directory.paths, folder);
                anchor_checks(&mut directory.exists, folder);
            }
            SourceKind::Database(database) => {
                database.sqlite.iter_mut().for_each(|file| *file = folder.join(&*file));
                database.folder = folder.into();
                database.password.iter_mut().for_each(secret);
                anchor_checks(&mut database.exists, folder);
            }
            SourceKind::Temporal(temporal) => temporal.token.iter_mut().for_each(secret),
            SourceKind::Flowable(engine) | SourceKind::Camunda7(engine) => {
                engine.folder = folder.into();
                engine.password.iter_mut().for_each(secret);
            }
            SourceKind::Camunda8(cluster) => cluster.password.iter_mut().for_each(secret),
            SourceKind::Http {} | SourceKind::Agent {} => {}
        }
    }
}

fn anchor_globs(patterns: &mut [String], folder: &Path) {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    for pattern in patterns.iter_mut().filter(|pattern| *pattern != "-") {
        *pattern = Path::new(&folder).join(&*pattern).to_string_lossy().into();
    }
}

/// A template that begins with a field takes its folder from there.
fn anchor_checks(checks: &mut ExistsChecks, folder: &Path) {
    for template in checks.0.values_mut().filter(|template| !template.starts_with('{')) {
        *template = folder.join(&*template).to_string_lossy().into();
    }
}
