//! Remembers what each source read and how, so that a change of settings neither counts it twice nor goes unnoticed.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use weir_decode::Mapping;
use weir_runtime::intake::notes;
use weir_sources::FileSettings;
use weir_store::Log;

use crate::settings::{Settings, SourceKind, SourceSettings};

const OWNER: &str = "provenance";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Provenance {
    mapping: Mapping,
    /// Absolute.
    paths: Vec<String>,
    /// Each with its brokers.
    topics: Vec<String>,
}

/// Refuses a new or changed source that would read what another has, and notes the settings for the next start.
pub fn review(settings: &Settings, log: &mut Log) -> Result<()> {
    let stored = stored(log)?;
    let configured = configured(settings);
    let accounts = notes::accounts(log)?;
    let has_events = |name: &String| accounts.get(name).is_some_and(|account| account.accepted > 0);
    for (name, source) in configured.iter().filter(|(name, source)| stored.get(*name) != Some(source)) {
        // One input may hold two kinds of record, each read with a mapping of its own.
        for (other, theirs) in
            configured.iter().filter(|(other, theirs)| *other != name && theirs.mapping == source.mapping)
        {
            if let Some(input) = source.shared_with(theirs) {
                bail!("the sources {name} and {other} both read {input}, which would count it twice; leave it to one");
            }
        }
        for (other, theirs) in stored.iter().filter(|(other, _)| !configured.contains_key(*other) && has_events(other))
        {
            if let Some(input) = source.shared_with(theirs) {
                bail!(
                    "{input} has been read as the source {other}, and {name} would count it again; name the source \
                     {other} to go on from there, or pass another --data-dir"
                );
            }
        }
        if stored.get(name).is_some_and(|before| before.mapping != source.mapping) {
            if has_events(name) {
                tracing::warn!("the mapping of the source {name} has changed; {KEPT}");
            } else {
                tracing::info!("the source {name} gave no event under its old mapping, and is read again");
                notes::replace_positions(log, name, BTreeMap::new());
            }
        }
        log.note(OWNER, name, serde_json::to_value(source)?);
    }
    Ok(())
}

const KEPT: &str = "records that were already read keep the old one, and only a new --data-dir reads them again";

/// Refuses a rebuild that is given a mapping with which nothing was read, as it could not apply it.
pub fn review_rebuild(settings: &Settings, log: &Log) -> Result<()> {
    let stored = stored(log)?;
    let is_changed =
        |(name, source): (&String, &Provenance)| stored.get(name).is_some_and(|old| old.mapping != source.mapping);
    let is_unused = settings.sources.is_empty()
        && settings.mapping != Mapping::default()
        && !stored.is_empty()
        && stored.values().all(|source| source.mapping != settings.mapping);
    if is_unused || configured(settings).iter().any(is_changed) {
        bail!("a rebuild cannot apply another mapping; {KEPT}");
    }
    Ok(())
}

impl Provenance {
    fn of(source: &SourceSettings, fallback: &Mapping) -> Self {
        let mut provenance = Self { mapping: source.own_mapping().or(fallback.clone()), ..Self::default() };
        match &source.kind {
            SourceKind::File(files) => {
                let absolute = files.paths.iter().filter_map(|path| std::path::absolute(Path::new(path)).ok());
                provenance.paths = absolute.map(|path| path.to_string_lossy().into()).collect();
            }
            SourceKind::Kafka(kafka) => {
                provenance.topics = kafka.topics.iter().map(|topic| format!("{topic} at {}", kafka.brokers)).collect();
            }
            _ => {}
        }
        provenance
    }

    /// A file or topic that both would read now.
    fn shared_with(&self, other: &Self) -> Option<String> {
        let files = |source: &Self| FileSettings { paths: source.paths.clone() }.files();
        let file = files(self).intersection(&files(other)).next().map(|file| file.display().to_string());
        file.or_else(|| self.topics.iter().find(|topic| other.topics.contains(topic)).cloned())
    }
}

fn configured(settings: &Settings) -> BTreeMap<String, Provenance> {
    settings.sources.iter().map(|(name, source)| (name.clone(), Provenance::of(source, &settings.mapping))).collect()
}

fn stored(log: &Log) -> Result<BTreeMap<String, Provenance>> {
    let notes = log.notes().get(OWNER).into_iter().flatten();
    notes.map(|(name, source)| Ok((name.clone(), Provenance::deserialize(source)?))).collect()
}
