//! Where the risk consumer starts: from its checkpoint, from one of format 1, or from the oldest history.

use std::io;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use weir_pipeline::{Filter, IncrementalRisk, RiskState, RowCounts, Stores, format_1};
use weir_report::wording::counted;
use weir_schemas::Events;
use weir_store::{Entry, LogView, Position, StoreError, Versioned};

use super::RiskContext;
use super::chunks::ChunkFiles;
use crate::mode::Mode;

/// How far the counts have got, and under which filter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    pub position: Position,
    /// Events read from the log.
    pub read: u64,
    filter: String,
}

#[derive(Deserialize)]
struct MarkInFormat1 {
    position: Position,
    read: u64,
    filtered: u64,
    filter: String,
}

type Stored = Versioned<(Mark, RiskState), (MarkInFormat1, format_1::State)>;

pub struct Restored {
    pub mark: Mark,
    pub risk: IncrementalRisk,
    /// Whether it has yet to be saved in this format.
    pub is_migrated: bool,
    /// Why counting cannot go on from here. Starting afresh would lose the counts of what history has dropped.
    pub obstacle: Option<String>,
}

pub fn restore(context: &RiskContext, filter: &Filter, chunks: &Arc<ChunkFiles>) -> Result<Restored> {
    let afresh = |obstacle| from_history(context, filter, chunks, obstacle);
    if context.mode == Mode::Rebuild {
        return afresh(None);
    }
    let log = &context.log;
    let is_whole = log.start() == Position(0);
    let (kept, trouble) = match chunks.checkpoint().load_versioned() {
        Ok(None) if is_whole => return afresh(None),
        Ok(None) => (None, "its checkpoint is missing".into()),
        Ok(Some(Versioned::Format1(_))) if is_whole => (None, "starts and ends now pair by another rule".into()),
        Ok(Some(stored)) => {
            let restored = from_checkpoint(stored, context, filter, chunks)?;
            match restored.trouble(context)? {
                None => return Ok(restored),
                Some(_) if restored.mark.read == 0 => return afresh(None),
                Some(trouble) => (Some(restored), trouble.into()),
            }
        }
        Err(damage @ StoreError::Damaged { .. }) => (None, damage.to_string()),
        Err(error) => return Err(error.into()),
    };
    if is_whole {
        tracing::info!("the matrix is counting history again: {trouble}");
        return afresh(None);
    }
    let obstacle = Some(format!(
        "{trouble}, and counting again would lose the counts from before history. `weir rebuild` counts what is left"
    ));
    match kept {
        Some(restored) => Ok(Restored { obstacle, ..restored }),
        None => afresh(obstacle),
    }
}

impl Restored {
    /// What keeps it from going on.
    fn trouble(&self, context: &RiskContext) -> Result<Option<&'static str>> {
        let counting = context.live.settings().counting();
        Ok(if *self.risk.counter().counting() != counting || self.mark.filter != fingerprint(context)? {
            Some("it was counted with other scopes, filters, factor or resources")
        } else if self.mark.position < context.log.start() {
            Some("history has dropped events that it had not counted")
        } else {
            (self.mark.position > context.log.end()).then_some("its checkpoint is ahead of the event log")
        })
    }
}

fn from_checkpoint(
    stored: Stored,
    context: &RiskContext,
    filter: &Filter,
    chunks: &Arc<ChunkFiles>,
) -> Result<Restored> {
    let limits = context.live.settings().limits();
    let is_migrated = matches!(stored, Versioned::Format1(_));
    let (mark, risk) = match stored {
        Versioned::Current((mark, state)) => {
            (mark, IncrementalRisk::new(state, filter.clone(), limits, stores(chunks))?)
        }
        Versioned::Format1((MarkInFormat1 { position, read, filtered, filter: was }, state)) => {
            let rows = RowCounts { applied: read - filtered, filtered, repeats: 0 };
            let history = events_before(&context.log, position);
            (
                Mark { position, read, filter: was },
                state.migrate(rows, history, filter.clone(), limits, stores(chunks))?,
            )
        }
    };
    Ok(Restored { mark, risk, is_migrated, obstacle: None })
}

fn from_history(
    context: &RiskContext,
    filter: &Filter,
    chunks: &Arc<ChunkFiles>,
    obstacle: Option<String>,
) -> Result<Restored> {
    let settings = context.live.settings();
    let dropped = dropped_events(context)?;
    if dropped > 0 && obstacle.is_none() {
        tracing::warn!("the new matrix will lack {} that history has dropped", counted(dropped, "event"));
    }
    let mark = Mark { position: context.log.start(), read: dropped, filter: fingerprint(context)? };
    let state = RiskState::new(settings.counting(), dropped);
    let risk = IncrementalRisk::new(state, filter.clone(), settings.limits(), stores(chunks))?;
    Ok(Restored { mark, risk, is_migrated: false, obstacle })
}

fn fingerprint(context: &RiskContext) -> Result<String> {
    Ok(serde_json::to_string(&context.filter)?)
}

fn stores(chunks: &Arc<ChunkFiles>) -> Stores {
    Stores { rows: chunks.clone(), executions: chunks.clone() }
}

/// How many events the log has already dropped. They count as applied, so that the accounts still balance.
fn dropped_events(context: &RiskContext) -> Result<u64> {
    if context.log.start() == Position(0) {
        return Ok(0);
    }
    let mut dropped = context.accepted;
    for events in events_before(&context.log, context.log.end()) {
        dropped = dropped.saturating_sub(events?.len() as u64);
    }
    Ok(dropped)
}

fn events_before(log: &LogView, position: Position) -> impl Iterator<Item = io::Result<Events>> {
    let entries =
        log.read_from(log.start()).take_while(move |read| !read.as_ref().is_ok_and(|read| read.at >= position));
    entries.filter_map(|read| match read.map(|stored| stored.entry) {
        Ok(Entry::Events { events, .. }) => Some(Ok(*events)),
        Ok(_) => None,
        Err(error) => Some(Err(io::Error::other(error))),
    })
}

#[cfg(test)]
mod tests {
    use weir_risk::Scope;
    use weir_schemas::{NewEvent, Time};
    use weir_store::DataDir;

    use super::*;

    #[test]
    fn counts_and_open_starts_of_format_1_go_on_when_history_has_lost_their_rows() {
        let folder = tempfile::tempdir().unwrap();
        let chunks = Arc::new(ChunkFiles::open(&DataDir::open(folder.path()).unwrap()).unwrap());
        let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../tests/fixtures/format-1/data/state/risk");
        for file in std::fs::read_dir(fixture).unwrap().flatten() {
            std::fs::copy(file.path(), folder.path().join("state/risk").join(file.file_name())).unwrap();
        }
        let stored: Option<Stored> = chunks.checkpoint().load_versioned().unwrap();
        let Some(Versioned::Format1((_, state))) = stored else { panic!("the fixture has format 1") };
        let stores = stores(&chunks);
        let history = std::iter::empty();
        let mut risk =
            state.migrate(RowCounts::default(), history, Filter::default(), Default::default(), stores).unwrap();
        assert_eq!((risk.coverage().executions, risk.coverage().unfinished), (4, 1));

        let at = |time: &str| Time(time.parse::<jiff::Timestamp>().unwrap().as_microsecond());
        let end =
            NewEvent { case: Some("o-4"), activity: "ship", time: at("2026-01-05T09:11:00Z"), ..NewEvent::default() };
        let beside = NewEvent { case: Some("o-1"), start: Some(at("2026-01-05T09:10:30Z")), ..end };
        risk.add(&Events::from_iter([end, beside])).and_then(|()| risk.settle()).unwrap();
        assert_eq!((risk.coverage().executions, risk.coverage().unfinished), (6, 0));
        let matrix = &risk.counter().matrices()[&Scope::CrossCase];
        assert_eq!(matrix.cell("ship", "ship").unwrap().complete, 2);
        assert_eq!(matrix.cell("charge", "charge").unwrap().partial, 2);
    }
}
