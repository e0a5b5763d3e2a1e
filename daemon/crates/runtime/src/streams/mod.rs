//! Runs rules and stream plugins over the event log in event-time order, and stores what they find.

mod feed;
mod filtered_log;
mod news;
mod search;
mod session;
mod task;
mod timeline;
mod volumes;
mod watched;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail};
use serde::Serialize;
use weir_findings::FindingStore;
use weir_order::{Counts, EventLog, Instance, Setup};
use weir_pipeline::{Filter, FilterSettings, Pipeline};
use weir_schemas::{Events, RecordBatch, Time};
use weir_store::{DataDir, LogView, Position};

use self::feed::{Feeds, Slack};
use self::filtered_log::FilteredLog;
pub use self::search::FoundCase;
use self::search::Search;
use self::session::Session;
use self::task::Task;
pub use self::watched::StreamSpec;
use crate::driver::{Driver, DriverStatus, Handle, OnFailure, Policy, SaveSchedule, Stopping, Worker};
use crate::health::Problems;
use crate::intake::Rewind;
use crate::mode::Mode;
use crate::supervisor::Threads;
use crate::sync::{Locked, Published};

const SLACK: Slack = Slack { bytes: 32 << 20, time: Duration::from_secs(1) };

/// The running streams, each on a thread of its own.
pub struct Streams {
    context: Arc<Context>,
    policy: Policy,
    threads: Threads,
    running: Mutex<BTreeMap<String, Running>>,
    /// Held while a case is looked for without an index, which reads all of history.
    scanning: Mutex<()>,
    /// Written while a stream is replaced, as the old one would leave a question unanswered.
    replacing: RwLock<()>,
    /// What stands in for streams and history, if those are elsewhere.
    served: Mutex<Option<Served>>,
}

/// What a snapshot holds of the streams of another program.
#[derive(Default)]
pub(crate) struct Served {
    /// By name, how far each has come, and its tables.
    pub streams: BTreeMap<String, (StreamProgress, Vec<(String, RecordBatch)>)>,
    /// The latest ones.
    pub executions: Events,
}

/// How a stream is doing.
#[derive(Clone, Debug, Serialize)]
pub struct StreamStatus {
    /// What it has made of the log.
    #[serde(flatten)]
    pub progress: StreamProgress,
    /// How its thread is doing. The findings of every entry before its position are stored.
    #[serde(flatten)]
    pub driver: DriverStatus,
}

/// What a stream has made of the log.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StreamProgress {
    /// How far its time has come.
    pub watermark: Option<Time>,
    /// What has become of its events.
    #[serde(flatten)]
    pub counts: Counts,
    /// Starts that were given up for want of an end.
    pub expired_starts: u64,
    /// Whether its instances are not all cases.
    #[serde(skip)]
    pub correlates: bool,
}

/// Why there is no timeline.
#[derive(Debug)]
pub enum TimelineError {
    /// The stream whose index was asked has a problem, or is busy.
    Unavailable {
        /// The stream.
        stream: String,
        /// Why it cannot answer.
        why: anyhow::Error,
    },
    /// History could not be read.
    Storage(std::io::Error),
}

/// What every stream's thread uses.
struct Context {
    log: LogView,
    pipeline: Pipeline,
    setup: Setup,
    feeds: Arc<Feeds>,
    /// Stands for the settings that decide which events a stream sees.
    fingerprint: String,
    rewind: Rewind,
    findings: Arc<FindingStore>,
    checkpoints: PathBuf,
    indexes: PathBuf,
}

struct Running {
    worker: Worker<Session>,
    progress: Published<StreamProgress>,
    scheduled: bool,
}

impl Streams {
    /// Prepares for streams that read `log` and write to `findings`. None runs yet.
    pub fn open(
        mode: Mode,
        dir: &DataDir,
        log: LogView,
        rewind: Rewind,
        filter: &FilterSettings,
        findings: Arc<FindingStore>,
        threads: Threads,
    ) -> Result<Self> {
        let policy = Policy {
            on_failure: OnFailure::Retry { attempts: 3, pause: Duration::from_millis(250) },
            saves: SaveSchedule {
                after_work: Duration::from_secs(2),
                after_time: Duration::from_secs(300),
                after_bytes: log.limit() / 4,
                rest_per_save: 10,
            },
            drain: Duration::ZERO,
            poll_interval: mode.poll_interval(),
        };
        let pipeline = Pipeline::new(Filter::new(filter)?, dir.scratch()?);
        let setup = pipeline.setup(log.limit() / 8);
        let context = Context {
            feeds: Feeds::new(log.clone(), pipeline.filter().clone(), setup.clone(), SLACK, rewind),
            rewind,
            log,
            pipeline,
            setup,
            fingerprint: serde_json::to_string(filter)?,
            findings,
            checkpoints: dir.folder("state/streams")?,
            indexes: dir.folder("state/indexes")?,
        };
        if mode == Mode::Rebuild {
            task::retire_all(&context)?;
        }
        let (running, scanning, replacing, served) = Default::default();
        Ok(Self { context: context.into(), policy, threads, running, scanning, replacing, served })
    }

    /// Starts a stream. One of the same name is saved and stopped first, and the new one goes on from its state if
    /// their fingerprints agree. That is also how a parked stream gets another try.
    pub fn start(&self, spec: StreamSpec) -> Result<()> {
        if self.served.locked().is_some() {
            return Ok(());
        }
        let _alone = self.replacing.write().unwrap_or_else(PoisonError::into_inner);
        let log = self.context.log.clone();
        let pin = log.pin(log.start());
        let name = spec.name.clone();
        // It stays listed meanwhile, so that the watermark keeps moving.
        let stopping = self.running.locked().get(&name).map(|stream| stream.worker.stop());
        stopping.into_iter().for_each(Stopping::wait_or_abandon);

        let scheduled = spec.scheduled;
        let task = Arc::new(Task::new(self.context.clone(), spec));
        let progress = task.progress.clone();
        let watchdog = task.watchdog.clone();
        let driver = Driver { name: format!("stream {name}"), log, pin, policy: self.policy, watchdog };
        let worker = driver.start(&self.threads, move || Ok(Session::open(task.clone())?))?;
        self.running.locked().insert(name, Running { worker, progress, scheduled });
        Ok(())
    }

    /// Saves and stops a stream. Its findings and its checkpoint stay.
    pub fn remove(&self, name: &str) {
        let stopping = self.running.locked().remove(name).map(|stream| stream.worker.stop());
        stopping.into_iter().for_each(Stopping::wait_or_abandon);
    }

    /// Saves and stops every stream. Their statuses stay.
    pub fn stop(&self) {
        let stopping = Vec::from_iter(self.running.locked().values().map(|stream| stream.worker.stop()));
        stopping.into_iter().for_each(Stopping::wait_or_abandon);
    }

    /// How a stream is doing, if there is one of that name.
    pub fn status(&self, name: &str) -> Option<StreamStatus> {
        self.statuses().remove(name)
    }

    /// How each stream is doing, by name.
    pub fn statuses(&self) -> BTreeMap<String, StreamStatus> {
        if let Some(served) = &*self.served.locked() {
            let driver = DriverStatus { position: Some(Position(0)), ..DriverStatus::default() };
            let status =
                |progress: &StreamProgress| StreamStatus { progress: progress.clone(), driver: driver.clone() };
            return served.streams.iter().map(|(name, (progress, _))| (name.clone(), status(progress))).collect();
        }
        self.running.locked().iter().map(|(name, stream)| (name.clone(), stream.status())).collect()
    }

    /// Shows `served` from now on, and starts no stream.
    pub(crate) fn serve(&self, served: Served) {
        *self.served.locked() = Some(served);
    }

    /// The executions that stand in for history, if a snapshot is served.
    pub fn served_executions(&self) -> Option<Events> {
        self.served.locked().as_ref().map(|served| served.executions.clone())
    }

    /// Whether every stream has stored its findings up to `position`, or is stuck and never will.
    pub fn has_reached(&self, position: Position) -> bool {
        let has_reached = |status: &DriverStatus| status.problem.is_none() && status.position >= Some(position);
        self.statuses().values().all(|status| status.driver.is_stuck || has_reached(&status.driver))
    }

    /// How far the slowest stream has read. Those that are stuck are not waited for.
    pub fn slowest_position(&self) -> Option<Position> {
        let working = self.statuses().into_values().filter(|status| !status.driver.is_stuck);
        working.map(|status| status.driver.position.unwrap_or(self.context.log.start())).min()
    }

    /// How much of the log the stream with this status has yet to read, once that is known.
    pub fn lag_bytes(&self, status: &StreamStatus) -> Option<u64> {
        let position = status.driver.position.filter(|_| self.served.locked().is_none())?;
        Some(self.context.log.end().0.saturating_sub(position.0))
    }

    /// Whether there is no stream.
    pub fn is_empty(&self) -> bool {
        self.running.locked().is_empty()
    }

    /// Whether something falls due in a stream even if no event ever comes.
    pub fn has_schedule(&self) -> bool {
        self.running.locked().values().any(|stream| stream.scheduled)
    }

    /// What is wrong, by part.
    pub fn problems(&self) -> Problems {
        let problem = |(name, StreamStatus { driver, .. }): (String, StreamStatus)| {
            let parked = if driver.parked { "parked until the next reload or restart: " } else { "" };
            Some((format!("stream {name}"), format!("{parked}{}", driver.problem?)))
        };
        self.statuses().into_iter().filter_map(problem).collect()
    }

    /// Fails if a stream fell short, in a run that was to read everything.
    pub fn ensure_complete(&self) -> Result<()> {
        match self.statuses().into_iter().find_map(|(name, status)| Some((name, status.driver.problem?))) {
            Some((name, problem)) => bail!("the stream {name} did not reach the end: {problem}"),
            None => Ok(()),
        }
    }

    /// A stream's views of its state, by name. It fails if the stream does, or stays busy.
    pub fn tables(&self, name: &str) -> Result<Vec<(String, RecordBatch)>> {
        if let Some(served) = &*self.served.locked() {
            return Ok(served.streams.get(name).context("it does not run")?.1.clone());
        }
        let _settled = self.replacing.read().unwrap_or_else(PoisonError::into_inner);
        let handle = self.running.locked().get(name).context("it does not run")?.worker.handle();
        handle.ask(Session::tables)?.map_err(|error| anyhow!(error))
    }

    /// The events of a case or instance, sorted and paired.
    pub fn timeline(&self, instance: Instance) -> Result<Vec<Events>, TimelineError> {
        if let Some(executions) = self.served_executions() {
            let own = executions
                .filter(|row| row.case() == Some(&instance.case) && row.process() == instance.process.as_deref());
            return self.context.pipeline.pair([own]).map_err(TimelineError::Storage);
        }
        let _settled = self.replacing.read().unwrap_or_else(PoisonError::into_inner);
        let found = match self.best_indexed() {
            Some((stream, handle)) => {
                let answer = handle.ask(move |session| session.timeline(&instance));
                answer.map_err(|why| TimelineError::Unavailable { stream, why })?
            }
            None => {
                let _alone = self.scanning.locked();
                timeline::collect(&self.context, vec![0..=self.context.log.end().0], &instance, None)
            }
        };
        found.map_err(TimelineError::Storage)
    }

    /// The cases that have `text` as their id or as the value of an attribute. It reads all of history.
    pub fn find_cases(&self, text: &str) -> std::io::Result<Vec<FoundCase>> {
        let mut search = Search::new(text);
        if let Some(executions) = self.served_executions() {
            search.add(&executions);
        } else {
            let _alone = self.scanning.locked();
            let Context { log, pipeline, .. } = &*self.context;
            FilteredLog::new(log, pipeline.filter()).scan(0..=log.end().0, &mut |events| {
                search.add(&events);
                Ok(())
            })?;
        }
        Ok(search.finish())
    }

    /// Every stream's index knows the cases, and one that correlates knows its own instances too.
    fn best_indexed(&self) -> Option<(String, Handle<Session>)> {
        let running = self.running.locked();
        let working = running.iter().filter(|(_, stream)| stream.status().driver.problem.is_none());
        let (name, stream) = working.max_by_key(|(_, stream)| stream.progress.get().correlates)?;
        Some((name.clone(), stream.worker.handle()))
    }
}

impl Running {
    fn status(&self) -> StreamStatus {
        // Read first, so that the progress is no older than the position.
        let driver = self.worker.handle().status();
        StreamStatus { progress: self.progress.get(), driver }
    }
}
