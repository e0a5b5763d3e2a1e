//! One life of a stream: from its checkpoint until it is stopped or fails.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_findings::FindingsUpdate;
use weir_order::{Bounds, History, Instance, RunError, Runner, RunnerState};
use weir_schemas::{Events, RecordBatch, Time};
use weir_store::{Entry, Position, Stored};

use super::history::LogHistory;
use super::spill::{FileSpill, MEMORY_BUDGET};
use super::task::{Place, Saved, Task};
use super::verifier::Watched;
use super::{Context, StreamProgress, timeline};
use crate::clock::now;
use crate::driver::{Consumer, Failure};
use crate::sync::Locked;

/// Findings are stored once this many wait, even in the middle of an entry.
const MAX_UNSTORED: usize = 20_000;
/// How long entries are read before findings are stored and requests answered.
const TURN: Duration = Duration::from_millis(100);

/// A stream, and the runner that feeds it from the log.
pub struct Session {
    task: Arc<Task>,
    stream: Watched,
    runner: Runner<FileSpill>,
    place: Place,
    unstored: Unstored,
    is_saved: bool,
    /// The volumes of the index that the last checkpoint needs, once this session has written one.
    saved_volumes: Option<Vec<u64>>,
}

#[derive(Default)]
struct Unstored {
    reports: Vec<FindingsUpdate>,
    findings: usize,
}

impl Session {
    /// Restores the stream from its checkpoint, or starts it at the beginning of history.
    pub fn open(task: Arc<Task>) -> Result<Self, RunError> {
        let Context { log, filter, scratch, .. } = &*task.context;
        let mut stream = Watched { verifier: task.watchdog.watch(&task.spec.open)?, watchdog: task.watchdog.clone() };
        let (place, state) = match task.load()? {
            Some(saved) => {
                let advice = |error| format!("{error}; `weir rebuild` starts it again from history").into();
                stream.call(|verifier| verifier.restore(&saved.stream).map_err(advice))?;
                (saved.place, saved.runner)
            }
            None => (task.start_from_history()?, RunnerState::default()),
        };
        let bounds =
            Bounds { memory: MEMORY_BUDGET, history: log.limit() / 8, max_duration: task.context.max_duration() };
        let (mut history, spill) = (LogHistory::new(log, filter), FileSpill::new(scratch.clone()));
        let runner = Runner::new(state, &mut stream, &mut history, (spill, Box::new(task.shelf())), bounds)?;
        Ok(Self { task, stream, runner, place, unstored: Unstored::default(), is_saved: false, saved_volumes: None })
    }

    pub fn tables(&mut self) -> weir_sdk::Result<Vec<(String, RecordBatch)>> {
        self.stream.call(|verifier| verifier.tables())
    }

    /// The events of a case or instance, found through the stream's index.
    pub fn timeline(&mut self, instance: &Instance) -> io::Result<Vec<Events>> {
        let entries = self.runner.entries_of(instance)?;
        timeline::collect(&self.task.context, entries, instance, Some(&mut self.stream))
    }

    fn read_for_a_turn(&mut self) -> Result<(), RunError> {
        let (began, mut reader) = (Instant::now(), self.task.context.log.read_from(self.place.position));
        while began.elapsed() < TURN {
            let stored = reader.next().transpose().map_err(io::Error::other)?;
            self.place.position = stored.as_ref().map_or(reader.position(), |stored| stored.at);
            self.end_recompute_if_due()?;
            let Some(stored) = stored else {
                return self.task.context.log.promised_step(self.place.position).map_or(Ok(()), |step| self.take(step));
            };
            self.take(stored)?;
        }
        Ok(())
    }

    fn take(&mut self, Stored { at, next, entry }: Stored) -> Result<(), RunError> {
        let Context { log, filter, .. } = &*self.task.context;
        let (mut history, is_recomputing) = (LogHistory::new(log, filter), self.place.recompute_until.is_some());
        match entry {
            Entry::Events { events, backfill } => {
                let events = filter.apply(&events);
                self.place.news.observe(&events, backfill || is_recomputing);
                self.runner.accept(at.0, &events, &mut self.stream, &mut history)?;
            }
            Entry::Watermark(watermark) => {
                let news_from = (!is_recomputing).then(|| self.place.news.from());
                let (position, history_from) = (at.0, history.first());
                let mut report = |outcome| {
                    self.unstored.add(FindingsUpdate { position, history_from, outcome, news_from }, &self.task)
                };
                self.runner.advance(watermark, &mut self.stream, &mut history, &mut report)?;
            }
            Entry::Horizon(horizon) => self.place.horizon = Some(horizon),
        }
        self.place.position = next;
        // A promised step takes no room in the log, and is not worth a save.
        self.is_saved &= next == at;
        Ok(())
    }

    fn end_recompute_if_due(&mut self) -> io::Result<()> {
        let Place { position, horizon, .. } = self.place;
        let Some(until) = self.place.recompute_until.filter(|&until| position >= until) else { return Ok(()) };
        self.unstored.store(&self.task)?;
        let (findings, since) = (&self.task.context.findings, horizon.unwrap_or(Time::MIN));
        findings.end_recompute(&self.task.spec.name, since, until.0).map_err(io::Error::other)?;
        self.place.recompute_until = None;
        Ok(())
    }
}

impl Consumer for Session {
    fn position(&self) -> Position {
        self.place.position
    }

    /// Whether it has read no entry since it was last saved.
    fn is_saved(&self) -> bool {
        self.is_saved
    }

    /// Reads for one turn, or to the end of the log, and stores what it finds.
    fn work(&mut self) -> Result<(), Failure> {
        let read = self.read_for_a_turn();
        // What was found before a failure holds, and may be the last that a parked stream reports.
        if !self.task.watchdog.is_abandoned() {
            self.unstored.store(&self.task)?;
        }
        read?;
        let state = self.runner.state();
        *self.task.progress.edit() = StreamProgress {
            watermark: state.watermark(),
            counts: state.counts(),
            expired_starts: state.expired_starts(),
            correlates: self.stream.verifier.correlates(),
        };
        Ok(())
    }

    fn save(&mut self) -> Result<Position, Failure> {
        let saved = Saved {
            fingerprint: self.task.fingerprint(),
            place: self.place,
            runner: self.runner.state(),
            stream: self.stream.call(|verifier| verifier.save()).map_err(RunError::Stream)?,
        };
        self.task.checkpoint.save(&saved).map_err(io::Error::other)?;
        self.is_saved = true;
        *self.task.added_at.locked() = None;
        // The checkpoint before this one is kept too, and may be needed.
        let volumes = self.runner.state().volumes();
        if let Some(previous) = self.saved_volumes.replace(volumes.clone()) {
            self.task.shelf().keep_only(&[previous, volumes].concat()).map_err(io::Error::other)?;
        }
        Ok(self.place.oldest_needed(self.runner.state()))
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Stream(_) => Self::Consumer(error.into()),
            RunError::Storage(_) => Self::Storage(error.into()),
        }
    }
}

impl Unstored {
    fn add(&mut self, report: FindingsUpdate, task: &Task) -> io::Result<()> {
        let size = report.outcome.findings.len() + report.outcome.replayed.len();
        if size > 0 {
            self.findings += size;
            self.reports.push(report);
        }
        if self.findings >= MAX_UNSTORED { self.store(task) } else { Ok(()) }
    }

    fn store(&mut self, task: &Task) -> io::Result<()> {
        if let Some(last) = self.reports.last() {
            task.context.log.wait_until_written(Position(last.position)).map_err(io::Error::other)?;
            task.context.findings.record(&task.spec.name, &self.reports, now()).map_err(io::Error::other)?;
            *self = Self::default();
        }
        Ok(())
    }
}
