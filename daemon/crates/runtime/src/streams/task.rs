//! What outlasts the sessions of a stream, and where each of them starts.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use weir_order::{RunnerState, Snapshot};
use weir_schemas::Time;
use weir_store::{Checkpoint, Position, StoreError, Versioned};

use super::news::News;
use super::volumes::VolumeFiles;
use super::watched::StreamSpec;
use super::{Context, StreamProgress};
use crate::clock::now;
use crate::driver::Watchdog;
use crate::sync::{Locked, Published};

/// What a stream's thread is given.
pub struct Task {
    pub context: Arc<Context>,
    pub spec: StreamSpec,
    pub watchdog: Arc<Watchdog>,
    pub progress: Published<StreamProgress>,
    pub checkpoint: Checkpoint,
    /// Where the log ended when the stream was added, until it has been saved.
    pub added_at: Mutex<Option<Position>>,
    /// Whether it had a checkpoint that was too damaged to go on from.
    pub was_lost: AtomicBool,
}

/// A stream's checkpoint.
#[derive(Serialize, Deserialize)]
pub struct Saved<R> {
    pub fingerprint: String,
    pub place: Place,
    /// The state of its feed at that place.
    pub order: Snapshot,
    pub runner: R,
    pub stream: weir_sdk::State,
}

/// A stream's checkpoint in format 1.
#[derive(Deserialize)]
struct SavedInFormat1 {
    fingerprint: String,
    place: Place,
    order: weir_order::format_1::State,
    stream: weir_sdk::State,
}

/// How far a stream has come in the log.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Place {
    /// The next entry to read.
    pub position: Position,
    /// The end of the history that the stream is going through, if it started with some.
    pub recompute_until: Option<Position>,
    /// The last horizon. Findings from before it cannot be found again.
    pub horizon: Option<Time>,
    pub news: News,
}

impl Task {
    pub fn new(context: Arc<Context>, spec: StreamSpec) -> Self {
        Self {
            watchdog: Arc::default(),
            progress: Published::default(),
            checkpoint: Checkpoint::new(context.checkpoints.join(format!("{}.checkpoint", spec.name))),
            added_at: Mutex::new(Some(context.log.end())),
            was_lost: AtomicBool::new(false),
            context,
            spec,
        }
    }

    pub fn volumes(&self) -> VolumeFiles {
        VolumeFiles::new(self.context.indexes.join(&self.spec.name))
    }

    pub fn fingerprint(&self) -> String {
        format!("{} {}", self.spec.fingerprint, self.context.fingerprint)
    }

    /// The checkpoint, if the stream can go on from it.
    pub fn load(&self) -> io::Result<Option<Saved<RunnerState>>> {
        let advice = |error| io::Error::other(format!("{error}; `weir rebuild` starts it again from history"));
        let name = &self.spec.name;
        let saved = match self.checkpoint.load_versioned() {
            Err(damage @ StoreError::Damaged { .. }) if self.context.log.start() == Position(0) => {
                tracing::warn!("{damage}; stream {name} starts again from history");
                self.was_lost.store(true, Ordering::Relaxed);
                return self.checkpoint.clear().map(|()| None).map_err(io::Error::other);
            }
            loaded => loaded.map_err(advice)?,
        };
        let was_filtered_by_rows = self.context.setup.filter.judges_executions();
        let saved = match saved {
            Some(Versioned::Current(saved)) => saved,
            Some(Versioned::Format1(_)) if was_filtered_by_rows && self.context.log.start() == Position(0) => {
                tracing::info!("filters now judge whole executions, so stream {name} starts again from history");
                return Ok(None);
            }
            Some(Versioned::Format1(SavedInFormat1 { fingerprint, place, order, stream })) => {
                if was_filtered_by_rows {
                    tracing::warn!(
                        "filters now judge whole executions; `weir rebuild` applies that to the past of stream {name}"
                    );
                }
                let (order, runner) = order.migrate()?;
                Saved { fingerprint, place, order, runner, stream }
            }
            None => return Ok(None),
        };
        if saved.fingerprint != self.fingerprint() {
            tracing::info!("the settings of stream {name} have changed, so it starts again from history");
        } else if saved.oldest_needed() < self.context.log.start() {
            tracing::warn!(
                "history has dropped events that stream {name} had not verified; it starts from what is left"
            );
        } else if saved.place.position > self.context.log.end() {
            tracing::warn!("the checkpoint of stream {name} is ahead of the event log; it starts again from history");
        } else {
            return Ok(Some(saved));
        }
        Ok(None)
    }

    /// The place for a stream that has no checkpoint to go on from. Its stored findings now await confirmation.
    pub fn start_from_history(&self) -> io::Result<Place> {
        let Context { log, findings, .. } = &*self.context;
        findings.begin_recompute(&self.spec.name).map_err(io::Error::other)?;
        let position = log.start();
        // What came since a stream was added is news. One that has run since may have findings up to the very end.
        let until = self.added_at.locked().unwrap_or_else(|| log.end());
        // After the log has been cut, no finding is withdrawn until a `Horizon` entry is read.
        let horizon = (position > Position(0)).then_some(Time::MAX);
        let news = if self.was_lost.load(Ordering::Relaxed) { News::ALL } else { News::new(now()) };
        Ok(Place { position, recompute_until: Some(until), horizon, news })
    }
}

impl<R> Saved<R> {
    /// The oldest position that a restore would read.
    pub fn oldest_needed(&self) -> Position {
        self.order.oldest_needed.map_or(self.place.position, Position).min(self.place.position)
    }
}
