//! Builds the configured sources and gives each its thread.

use std::sync::Arc;

use anyhow::{Context, Result};
use crossbeam_channel::Sender;
use weir_sources::{Link, Positions, Report, Source, SourceError};

use weir_decode::Decoder;
use weir_store::{Entry, LogView};

use super::{Hub, Locked, Mode};
use crate::settings::Settings;

/// How much of the newest history a decoder recalls: about a million events.
const RECALLED_BYTES: u64 = 256 << 20;

pub fn build_sources(settings: &Settings) -> Result<Vec<(String, Box<dyn Source>)>> {
    let mut sources = Vec::new();
    for (name, source) in &settings.sources {
        let source = source.build(&settings.mapping).with_context(|| format!("sources.{name}"))?;
        sources.extend(source.map(|source| (name.clone(), source)));
    }
    Ok(sources)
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
        source.decoder().map_or(Ok(()), |decoder| recall(&shared.log, decoder))?;
        if let Err(SourceError::Failed(why)) = source.run(&link) {
            shared.set_problem(&format!("source {}", link.name), Some(why.clone()));
            shared.sources.locked().entry(link.name.to_string()).or_default().failure = Some(why);
        }
        Ok(())
    })?;
    Ok(())
}

/// Gives a decoder back what it had learnt before the restart.
pub fn recall(log: &LogView, decoder: &Decoder) -> Result<()> {
    if !decoder.remembers() {
        return Ok(());
    }
    let _kept = log.pin(log.start());
    for stored in log.read_from(log.start_of_last(RECALLED_BYTES)) {
        if let Entry::Events { events, .. } = stored?.entry {
            decoder.recall(&events);
        }
    }
    Ok(())
}
