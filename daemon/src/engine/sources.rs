//! Builds the configured sources and gives each its thread.

use std::sync::Arc;

use anyhow::{Context, Result};
use crossbeam_channel::Sender;
use weir_ingest::source::{Link, Positions, Report, Source, SourceError};

use super::{Hub, Locked, Mode};
use crate::settings::Settings;

pub fn build_sources(settings: &Settings) -> Result<Vec<(String, Box<dyn Source>)>> {
    let sources = settings.sources.iter();
    sources
        .map(|(name, source)| {
            Ok((name.clone(), source.build(&settings.mapping).with_context(|| format!("sources.{name}"))?))
        })
        .collect()
}

/// A source that fails stops alone. Its thread is never waited for, since a broker that is down can hold it for long.
pub fn start(
    hub: &Arc<Hub>,
    name: &str,
    mut source: Box<dyn Source>,
    saved: Positions,
    reports: Sender<(Arc<str>, Report)>,
) -> Result<()> {
    let link = Link { name: name.into(), once: hub.mode != Mode::Live, saved, reports, stop: hub.stop.clone() };
    let shared = hub.clone();
    hub.spawn(name, move || {
        if let Err(SourceError::Failed(why)) = source.run(&link) {
            shared.set_problem(&format!("source {}", link.name), Some(why.clone()));
            shared.sources.locked().entry(link.name.to_string()).or_default().failure = Some(why);
        }
        Ok(())
    })?;
    Ok(())
}
