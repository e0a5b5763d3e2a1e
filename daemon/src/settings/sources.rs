//! The `[sources.NAME]` sections.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_expr::Period;
use weir_ingest::source::{FileSettings, FileSource, KafkaSettings, KafkaSource, Source};
use weir_ingest::{Decoder, Mapping};

use super::anchor_secret;

/// One source of events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceSettings {
    /// How its records become events, where that differs from the top-level `mapping`.
    #[serde(default)]
    pub mapping: Mapping,
    /// How far out of order its events may come with no false alarm: 5s, or what suits its preset.
    pub lateness: Option<Period>,
    /// Its type, and the settings of that type.
    #[serde(flatten)]
    pub kind: SourceKind,
}

/// The types of source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum SourceKind {
    /// Files that are tailed.
    File(FileSettings),
    /// Kafka topics.
    Kafka(KafkaSettings),
}

impl SourceSettings {
    pub fn new(kind: SourceKind) -> Self {
        Self { mapping: Mapping::default(), lateness: None, kind }
    }

    /// The source, not yet connected. `fallback` is the top-level mapping.
    pub fn build(&self, fallback: &Mapping) -> Result<Box<dyn Source>> {
        let decoder = Decoder::new(&self.mapping.clone().or(fallback.clone()))?;
        Ok(match self.kind.clone() {
            SourceKind::File(settings) => Box::new(FileSource::new(settings, decoder)),
            SourceKind::Kafka(settings) => Box::new(KafkaSource::new(settings, decoder)?),
        })
    }

    pub(super) fn anchor(&mut self, folder: &Path) {
        match &mut self.kind {
            SourceKind::File(files) => {
                let folder = glob::Pattern::escape(&folder.to_string_lossy());
                for pattern in files.paths.iter_mut().filter(|pattern| *pattern != "-") {
                    *pattern = Path::new(&folder).join(&*pattern).to_string_lossy().into();
                }
            }
            SourceKind::Kafka(kafka) => kafka.secrets.values_mut().for_each(|secret| anchor_secret(secret, folder)),
        }
    }
}
