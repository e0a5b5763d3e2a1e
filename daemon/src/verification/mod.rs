//! Runs rules and stream plugins over the event log in event-time order, and keeps and pushes what they find.
//!
//! ```text
//! intake -> Watermark -> event log -> a thread for each stream -> ledger -> API, snapshots, pushes
//! ```

pub mod api;
mod history;
pub mod metrics;
mod news;
mod one_shot;
mod session;
mod settings;
mod shelf;
mod snapshot;
mod spill;
mod status;
mod task;
mod timeline;
mod verifier;
mod watermark;
mod worker;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context as _, Result, anyhow, bail};
use weir_expr::Period;
use weir_findings::{Ledger, Pusher};
use weir_pipeline::Filter;
use weir_schemas::RecordBatch;
use weir_store::{AtPath, DataDir, LogView, Position};

pub use self::one_shot::Sorter;
pub use self::settings::FindingsSettings;
use self::status::Status;
pub use self::verifier::StreamSpec;
pub use self::watermark::Watermark;
use self::worker::{Handle, Stopping, Worker};
use crate::engine::{Locked, Mode};
use crate::settings::Settings;

/// The running streams, their findings and the pushes of those.
pub struct Verification {
    context: Arc<Context>,
    workers: Mutex<BTreeMap<String, Worker>>,
    pushers: Vec<Pusher>,
    /// Held while a case is looked for without an index, which reads all of history.
    scanning: Mutex<()>,
}

/// What every stream's thread uses.
struct Context {
    mode: Mode,
    log: LogView,
    filter: Filter,
    /// Stands for the settings that decide which events a stream sees.
    fingerprint: String,
    ledger: Arc<Ledger>,
    checkpoints: PathBuf,
    indexes: PathBuf,
    scratch: PathBuf,
}

impl Verification {
    /// Opens the ledger and starts its pushes. No stream runs yet.
    pub fn open(settings: &Settings, mode: Mode, dir: &DataDir, log: LogView) -> Result<Self> {
        if mode == Mode::Rebuild {
            let checkpoints = dir.folder("state/streams")?;
            std::fs::remove_dir_all(&checkpoints).at(&checkpoints)?;
        }
        let ledger = Ledger::open(&dir.folder("state")?.join("findings.sqlite"), settings.findings.limit).context(
            "cannot open the findings; make room on the disk, or move a damaged file away and `weir rebuild`",
        )?;
        let context = Context {
            mode,
            log,
            filter: Filter::new(&settings.filter)?,
            fingerprint: serde_json::to_string(&settings.filter)?,
            ledger: ledger.into(),
            checkpoints: dir.folder("state/streams")?,
            indexes: dir.folder("state/indexes")?,
            scratch: dir.scratch()?,
        };
        let start = |target| Pusher::start(context.ledger.clone(), target).map_err(|error| anyhow!(error));
        let pushers = settings.findings.targets()?.into_iter().map(start).collect::<Result<_>>()?;
        Ok(Self { context: context.into(), workers: Mutex::default(), pushers, scanning: Mutex::default() })
    }

    /// Starts a stream. One of the same name is saved and stopped first, and the new one goes on from its state if
    /// their fingerprints agree. That is also how a parked stream gets another try.
    pub fn set_stream(&self, spec: StreamSpec) -> Result<()> {
        let (name, pin) = (spec.name.clone(), self.context.log.pin(self.context.log.start()));
        // It stays listed meanwhile, so that the watermark keeps moving.
        let stopping = self.workers.locked().get_mut(&name).map(Worker::stop);
        stopping.into_iter().for_each(Stopping::wait);
        let worker = Worker::start(self.context.clone(), spec, pin)?;
        self.workers.locked().insert(name, worker);
        Ok(())
    }

    /// Saves and stops a stream. Its findings and its checkpoint stay.
    pub fn remove_stream(&self, name: &str) {
        let stopping = self.workers.locked().remove(name).as_mut().map(Worker::stop);
        stopping.into_iter().for_each(Stopping::wait);
    }

    /// How a stream is doing, if there is one of that name.
    pub fn status(&self, name: &str) -> Option<Status> {
        self.handles().get(name).map(Handle::status)
    }

    /// A stream's views of its state, by name. It fails if the stream does, or stays busy.
    pub fn tables(&self, name: &str) -> Result<Vec<(String, RecordBatch)>> {
        let handle = self.handles().remove(name).context("it does not run")?;
        handle.ask(|session| session.tables())?.map_err(|error| anyhow!(error))
    }

    /// Whether every stream has stored its findings up to `position`, or is stuck and never will.
    pub fn has_reached(&self, position: Position) -> bool {
        let has_reached = |status: &Status| status.problem.is_none() && status.position >= Some(position);
        self.statuses().values().all(|status| status.is_stuck || has_reached(status))
    }

    /// How far the slowest stream has read. Those that are stuck are not waited for.
    pub fn slowest_position(&self) -> Option<Position> {
        let working = self.statuses().into_values().filter(|status| !status.is_stuck);
        working.map(|status| status.position.unwrap_or(self.context.log.start())).min()
    }

    /// Saves and stops every stream.
    pub fn stop(&self) {
        let stopping: Vec<_> = self.workers.locked().values_mut().map(Worker::stop).collect();
        stopping.into_iter().for_each(Stopping::wait);
    }

    /// Ends a run that was to read everything: gives pushes their chance, and fails if a stream fell short.
    pub fn conclude(&self) -> Result<()> {
        for pusher in self.pushers.iter().filter(|pusher| pusher.flush().is_err()) {
            tracing::warn!("findings for {} are kept for the next run", pusher.name());
        }
        match self.statuses().into_iter().find_map(|(name, status)| Some((name, status.problem?))) {
            Some((name, problem)) => bail!("the stream {name} did not reach the end: {problem}"),
            None => Ok(()),
        }
    }

    /// What is wrong, by part.
    pub fn problems(&self) -> Vec<(String, String)> {
        let of_stream = |(name, status): (String, Status)| {
            let parked = if status.parked { "parked until the next reload or restart: " } else { "" };
            Some((format!("stream {name}"), format!("{parked}{}", status.problem?)))
        };
        let of_push = |pusher: &Pusher| Some((format!("push {}", pusher.name()), pusher.progress().problem?));
        let mut problems: Vec<_> = self.statuses().into_iter().filter_map(of_stream).collect();
        problems.extend(self.pushers.iter().filter_map(of_push));
        problems
    }

    fn handles(&self) -> BTreeMap<String, Handle> {
        self.workers.locked().iter().map(|(name, worker)| (name.clone(), worker.handle.clone())).collect()
    }

    fn statuses(&self) -> BTreeMap<String, Status> {
        self.handles().into_iter().map(|(name, handle)| (name, handle.status())).collect()
    }
}

impl Context {
    fn max_duration(&self) -> Option<i64> {
        self.filter.max_duration().map(Period::micros)
    }
}
