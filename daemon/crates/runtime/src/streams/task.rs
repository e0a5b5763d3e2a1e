//! What outlasts the sessions of a stream, and where each of them starts.

use std::io;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use weir_findings::Reported;
use weir_order::{RunnerState, Snapshot};
use weir_schemas::Time;
use weir_store::{AtPath, Checkpoint, Position, StoreError, Versioned};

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
            checkpoint: checkpoint_of(&context, &spec.name),
            added_at: Mutex::new(Some(context.log.end())),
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
                return self.checkpoint.clear().map(|()| None).map_err(io::Error::other);
            }
            loaded => loaded.map_err(advice)?,
        };
        let Some(saved) = saved else { return Ok(None) };
        let was_filtered_by_rows =
            matches!(saved, Versioned::Format1(_)) && self.context.setup.filter.judges_executions();
        let saved = migrate(saved)?;
        let is_rewound = |watermark| self.context.rewind.voids(saved.place.position, watermark);
        if saved.fingerprint != self.fingerprint() {
            tracing::info!("the settings of stream {name} have changed, so it starts again from history");
        } else if saved.oldest_needed() < self.context.log.start() {
            tracing::warn!(
                "history has dropped events that stream {name} had not verified; it starts from what is left"
            );
        } else if saved.place.position > self.context.log.end() {
            tracing::warn!("the checkpoint of stream {name} is ahead of the event log; it starts again from history");
        } else if saved.runner.watermark.is_some_and(is_rewound) {
            tracing::info!("time has gone back, so stream {name} starts again from history");
        } else if was_filtered_by_rows && self.context.log.start() == Position(0) {
            tracing::info!("filters now judge whole executions, so stream {name} starts again from history");
        } else {
            if was_filtered_by_rows {
                tracing::warn!(
                    "filters now judge whole executions; `weir rebuild` applies that to the past of stream {name}"
                );
            }
            return Ok(Some(saved));
        }
        retire(&self.context, name, &saved).map(|()| None)
    }

    /// The place for a stream that has no checkpoint to go on from. Its stored findings now await confirmation.
    pub fn start_from_history(&self) -> io::Result<Place> {
        let Context { log, findings, .. } = &*self.context;
        let position = log.start();
        // One that has run since it was added may have findings up to the very end.
        let until = self.added_at.locked().unwrap_or_else(|| log.end());
        // The past of a new stream is history. One that has run before owes whatever it had not yet reported.
        let reported = match self.reported()? {
            Some(reported) => reported,
            None => {
                let reported = Reported { position: until.0, news: News::new(now()) };
                findings.set_reported(&self.spec.name, &reported).map_err(io::Error::other)?;
                reported
            }
        };
        findings.begin_recompute(&self.spec.name).map_err(io::Error::other)?;
        // After the log has been cut, no finding is withdrawn until a `Horizon` entry is read.
        let horizon = (position > Position(0)).then_some(Time::MAX);
        Ok(Place { position, recompute_until: Some(until), horizon, news: reported.news })
    }

    /// How far the stream's findings have been stored, in this life or an earlier one.
    pub fn reported(&self) -> io::Result<Option<Reported<News>>> {
        self.context.findings.reported(&self.spec.name).map_err(io::Error::other)
    }
}

/// Removes the checkpoint of every stream, running or not, so that each starts again from history.
pub fn retire_all(context: &Context) -> anyhow::Result<()> {
    let folder = &context.checkpoints;
    for file in std::fs::read_dir(folder).at(folder)? {
        let file = file.at(folder)?.file_name();
        let Some(name) = file.to_str().and_then(|file| file.strip_suffix(".checkpoint")) else { continue };
        // A rebuild is the cure for a damaged checkpoint or index.
        if let Ok(Some(saved)) = checkpoint_of(context, name).load_versioned() {
            migrate(saved).and_then(|saved| retire(context, name, &saved)).ok();
        }
    }
    Ok(std::fs::remove_dir_all(folder).and_then(|()| std::fs::create_dir(folder)).at(folder)?)
}

/// Keeps what a checkpoint that will not be used knows: how far its findings go, and which cannot be found again.
fn retire(context: &Context, name: &str, saved: &Saved<RunnerState>) -> io::Result<()> {
    let Context { log, findings, .. } = context;
    let Place { position, news, recompute_until, .. } = saved.place;
    if recompute_until.is_some() {
        return Ok(());
    }
    findings.set_reported(name, &Reported { position: position.min(log.end()).0, news }).map_err(io::Error::other)?;
    if log.start() == Position(0) {
        return Ok(());
    }
    let instances = findings.instances(name).map_err(io::Error::other)?;
    let cut =
        saved.runner.cut_from_the_log(instances, log.start().0, &mut VolumeFiles::new(context.indexes.join(name)))?;
    // What lies after a rewind of time was never true.
    let until = saved.runner.watermark.map_or(Time::MAX, |watermark| context.rewind.limit(position, watermark));
    findings.exempt_from_recompute(name, &cut, until).map_err(io::Error::other)
}

fn checkpoint_of(context: &Context, name: &str) -> Checkpoint {
    Checkpoint::new(context.checkpoints.join(format!("{name}.checkpoint")))
}

fn migrate(saved: Versioned<Saved<RunnerState>, SavedInFormat1>) -> io::Result<Saved<RunnerState>> {
    match saved {
        Versioned::Current(saved) => Ok(saved),
        Versioned::Format1(SavedInFormat1 { fingerprint, place, order, stream }) => {
            let (order, runner) = order.migrate()?;
            Ok(Saved { fingerprint, place, order, runner, stream })
        }
    }
}

impl<R> Saved<R> {
    /// The oldest position that a restore would read.
    pub fn oldest_needed(&self) -> Position {
        self.order.oldest_needed.map_or(self.place.position, Position).min(self.place.position)
    }
}
