//! Where the risk consumer starts: from its checkpoint, from one of format 1, or from the oldest history.

use std::io;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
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
}

pub fn restore(context: &RiskContext, filter: &Filter, chunks: &Arc<ChunkFiles>) -> Result<Restored> {
    let settings = context.live.settings();
    let stores = Stores { rows: chunks.clone(), executions: chunks.clone() };
    let fingerprint = serde_json::to_string(&context.filter)?;
    let stored = if context.mode == Mode::Rebuild { None } else { load(chunks, &context.log)? };
    let is_migrated = matches!(stored, Some(Versioned::Format1(_)));
    let (mark, risk) = match stored {
        Some(Versioned::Current((mark, state))) => {
            (mark, IncrementalRisk::new(state, filter.clone(), settings.limits(), stores)?)
        }
        Some(Versioned::Format1((MarkInFormat1 { position, read, filtered, filter: was }, state))) => {
            let rows = RowCounts { applied: read - filtered, filtered, repeats: 0 };
            let history = events_before(&context.log, position);
            let risk = state.migrate(rows, history, filter.clone(), settings.limits(), stores)?;
            (Mark { position, read, filter: was }, risk)
        }
        None => {
            let mark =
                Mark { position: context.log.start(), read: dropped_events(context)?, filter: fingerprint.clone() };
            let state = RiskState::new(settings.counting(), mark.read);
            (mark, IncrementalRisk::new(state, filter.clone(), settings.limits(), stores)?)
        }
    };
    ensure!(
        *risk.counter().counting() == settings.counting() && mark.filter == fingerprint,
        "the matrix in {} was counted with other scopes, filters, factor or resources; go back to those, or run \
         `weir rebuild` with the new settings to count history again",
        context.dir.root().display()
    );
    Ok(Restored { mark, risk, is_migrated })
}

/// The checkpoint, or `None` where the whole history is there to be counted instead.
fn load(chunks: &ChunkFiles, log: &LogView) -> Result<Option<Stored>> {
    let is_whole = log.start() == Position(0);
    let fits = |position| (log.start()..=log.end()).contains(&position);
    let stored: Result<Option<Stored>, StoreError> = chunks.checkpoint().load_versioned();
    let trouble = match stored {
        Ok(Some(Versioned::Format1(_))) if is_whole => {
            tracing::info!("counting history again, as starts and ends now pair by another rule");
            return Ok(None);
        }
        Ok(Some(stored)) if fits(position_of(&stored)) => return Ok(Some(stored)),
        Ok(None) if is_whole => return Ok(None),
        Ok(Some(_)) => "the risk checkpoint does not fit the event log".into(),
        Ok(None) => "the risk checkpoint is missing".into(),
        Err(damage @ StoreError::Damaged { .. }) => damage.to_string(),
        Err(error) => return Err(error.into()),
    };
    if !is_whole {
        bail!("{trouble}; `weir rebuild` counts the history that is still kept");
    }
    tracing::warn!("{trouble}; counting history again");
    Ok(None)
}

fn position_of(stored: &Stored) -> Position {
    match stored {
        Versioned::Current((mark, _)) => mark.position,
        Versioned::Format1((mark, _)) => mark.position,
    }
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
    tracing::warn!("the new matrix will lack {} that history has dropped", counted(dropped, "event"));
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
        let stores = Stores { rows: chunks.clone(), executions: chunks };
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
