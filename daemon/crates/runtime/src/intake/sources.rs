//! Gives each source its thread.

use anyhow::Result;
use weir_decode::Decoder;
use weir_sources::{Link, Source, SourceError};
use weir_store::{Entry, LogView};

use super::{IntakeContext, IntakeStatus};
use crate::sync::Published;

/// How much of the newest history a decoder recalls: about a million events.
const RECALLED_BYTES: u64 = 256 << 20;

/// A source that fails stops alone. Its thread is never waited for, since a broker that is down can hold it for long.
pub fn start(
    mut source: Box<dyn Source>,
    link: Link,
    log: LogView,
    status: Published<IntakeStatus>,
    context: &IntakeContext,
) -> Result<()> {
    let health = context.health.clone();
    context.threads.spawn(&link.name.clone(), move || {
        source.decoder().map_or(Ok(()), |decoder| recall(&log, decoder))?;
        if let Err(SourceError::Failed(why)) = source.run(&link) {
            health.set_problem(&format!("source {}", link.name), Some(why.clone()));
            status.edit().source(&link.name).failure = Some(why);
        }
        Ok(())
    })?;
    Ok(())
}

/// Gives a decoder back what it had learnt before the restart.
pub fn recall(log: &LogView, decoder: &Decoder) -> Result<()> {
    if !decoder.recalls() {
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
