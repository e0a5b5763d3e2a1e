//! One life of a stream: from its checkpoint until it is stopped or fails.

use std::io;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use weir_findings::Report;
use weir_order::{Bounds, Instance, Outcome, RunError, Runner, RunnerState};
use weir_schemas::{Events, RecordBatch, Time};
use weir_store::{Checkpoint, Entry, Position, StoreError, Stored};

use super::history::LogHistory;
use super::news::News;
use super::shelf::FileShelf;
use super::spill::{FileSpill, MEMORY_BUDGET};
use super::status::Shared;
use super::verifier::{StreamSpec, Watched};
use super::{Context, timeline};
use crate::clock::now;

/// Findings are stored once this many wait, even in the middle of an entry.
const MAX_UNSTORED: usize = 20_000;
/// How long entries are read before findings are stored and requests answered.
const TURN: Duration = Duration::from_millis(100);

/// What a stream's thread is given.
pub struct Task<'a> {
    pub context: &'a Context,
    pub spec: &'a StreamSpec,
    pub shared: &'a Shared,
    pub checkpoint: Checkpoint,
    /// Where the log ended when the stream was added. If it has no checkpoint, what comes before is history.
    pub added_at: Position,
}

/// A stream, and the runner that feeds it from the log.
pub struct Session<'a> {
    task: &'a Task<'a>,
    stream: Watched<'a>,
    runner: Runner<FileSpill>,
    place: Place,
    unstored: Unstored,
    is_saved: bool,
    /// The volumes of the index that the last checkpoint needs, once this session has written one.
    saved_volumes: Option<Vec<u64>>,
}

/// A stream's checkpoint.
#[derive(Serialize, Deserialize)]
struct Saved<R> {
    fingerprint: String,
    place: Place,
    runner: R,
    stream: weir_sdk::State,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Place {
    /// The next entry to read.
    position: Position,
    /// The end of the history that the stream is going through, if it started with some.
    recompute_until: Option<Position>,
    /// The last horizon. Findings from before it cannot be found again.
    horizon: Option<Time>,
    news: News,
}

#[derive(Default)]
struct Unstored {
    reports: Vec<Report>,
    findings: usize,
}

impl<'a> Session<'a> {
    /// Restores the stream from its checkpoint, or starts it at the beginning of history.
    pub fn open(task: &'a Task<'a>) -> Result<Self, RunError> {
        let Context { log, filter, ledger, scratch, .. } = task.context;
        let mut stream = Watched { verifier: task.shared.watch(&task.spec.open)?, shared: task.shared };
        let (place, state) = match task.load()? {
            Some(saved) => {
                let advice = |error| format!("{error}; `weir rebuild` starts it again from history").into();
                stream.call(|verifier| verifier.restore(&saved.stream).map_err(advice))?;
                (saved.place, saved.runner)
            }
            None => {
                ledger.begin_recompute(&task.spec.name).map_err(io::Error::other)?;
                let (position, recompute_until) = (log.start(), Some(task.added_at));
                (Place { position, recompute_until, horizon: None, news: News::new(now()) }, RunnerState::default())
            }
        };
        let bounds =
            Bounds { memory: MEMORY_BUDGET, history: log.limit() / 8, max_duration: task.context.max_duration() };
        let (mut history, spill) = (LogHistory::new(log, filter), FileSpill::new(scratch.clone()));
        let runner = Runner::new(state, &mut stream, &mut history, (spill, Box::new(task.shelf())), bounds)?;
        Ok(Self { task, stream, runner, place, unstored: Unstored::default(), is_saved: false, saved_volumes: None })
    }

    /// The next entry to read; after a failure, the one that failed.
    pub fn position(&self) -> Position {
        self.place.position
    }

    /// Whether it has read no entry since it was last saved.
    pub fn is_saved(&self) -> bool {
        self.is_saved
    }

    /// Reads for one turn, or to the end of the log, and stores what it finds.
    pub fn work(&mut self) -> Result<(), RunError> {
        let read = self.read_for_a_turn();
        // What was found before a failure holds, and may be the last that a parked stream reports.
        if !self.task.shared.is_abandoned() {
            self.unstored.store(self.task)?;
        }
        read?;
        let state = self.runner.state();
        self.task.shared.update(|status| {
            (status.position, status.watermark) = (Some(self.place.position), state.watermark());
            (status.counts, status.expired_starts) = (state.counts(), state.expired_starts());
            status.correlates = self.stream.verifier.correlates();
        });
        Ok(())
    }

    /// Writes the checkpoint, and gives the oldest position that a restore from it would read.
    pub fn save(&mut self) -> Result<Position, RunError> {
        let saved = Saved {
            fingerprint: self.task.fingerprint(),
            place: self.place,
            runner: self.runner.state(),
            stream: self.stream.call(|verifier| verifier.save())?,
        };
        self.task.checkpoint.save(&saved).map_err(io::Error::other)?;
        self.is_saved = true;
        // The checkpoint before this one is kept too, and may be needed.
        let volumes = self.runner.state().volumes();
        if let Some(previous) = self.saved_volumes.replace(volumes.clone()) {
            self.task.shelf().keep_only(&[previous, volumes].concat()).map_err(io::Error::other)?;
        }
        Ok(oldest_needed(self.place, self.runner.state()))
    }

    pub fn tables(&mut self) -> weir_sdk::Result<Vec<(String, RecordBatch)>> {
        self.stream.call(|verifier| verifier.tables())
    }

    /// The events of a case or instance, found through the stream's index.
    pub fn timeline(&mut self, instance: &Instance) -> io::Result<Vec<Events>> {
        let entries = self.runner.entries_of(instance)?;
        timeline::collect(self.task.context, entries, instance, Some(&mut self.stream))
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
        let Context { log, filter, .. } = self.task.context;
        let is_recomputing = self.place.recompute_until.is_some();
        match entry {
            Entry::Events { events, backfill } => {
                let events = filter.apply(&events);
                self.place.news.observe(&events, backfill || is_recomputing);
                self.runner.accept(at.0, &events, &mut self.stream, &mut LogHistory::new(log, filter))?;
            }
            Entry::Watermark(watermark) => {
                let news_from = (!is_recomputing).then(|| self.place.news.from());
                let mut report = |outcome| self.unstored.add(at, outcome, news_from, self.task);
                self.runner.advance(watermark, &mut self.stream, &mut LogHistory::new(log, filter), &mut report)?;
            }
            Entry::Horizon(horizon) => self.place.horizon = Some(horizon),
        }
        (self.place.position, self.is_saved) = (next, self.is_saved && next == at);
        Ok(())
    }

    fn end_recompute_if_due(&mut self) -> io::Result<()> {
        let Place { position, horizon, .. } = self.place;
        let Some(until) = self.place.recompute_until.filter(|&until| position >= until) else { return Ok(()) };
        self.unstored.store(self.task)?;
        let (ledger, since) = (&self.task.context.ledger, horizon.unwrap_or(Time::MIN));
        ledger.end_recompute(&self.task.spec.name, since, until.0).map_err(io::Error::other)?;
        self.place.recompute_until = None;
        Ok(())
    }
}

impl Task<'_> {
    fn shelf(&self) -> FileShelf {
        FileShelf::new(self.context.indexes.join(&self.spec.name))
    }

    fn fingerprint(&self) -> String {
        format!("{} {}", self.spec.fingerprint, self.context.fingerprint)
    }

    /// The checkpoint, if the stream can go on from it.
    fn load(&self) -> io::Result<Option<Saved<RunnerState>>> {
        let advice = |error| io::Error::other(format!("{error}; `weir rebuild` starts it again from history"));
        let name = &self.spec.name;
        let saved = match self.checkpoint.load::<Saved<RunnerState>>() {
            Err(damage @ StoreError::Damaged { .. }) if self.context.log.start() == Position(0) => {
                tracing::warn!("{damage}; stream {name} starts again from history");
                return self.checkpoint.clear().map(|()| None).map_err(io::Error::other);
            }
            loaded => loaded.map_err(advice)?,
        };
        let Some(saved) = saved else { return Ok(None) };
        if saved.fingerprint != self.fingerprint() {
            tracing::info!("the settings of stream {name} have changed, so it starts again from history");
        } else if oldest_needed(saved.place, &saved.runner) < self.context.log.start() {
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
}

impl Unstored {
    fn add(&mut self, at: Position, outcome: Outcome, news_from: Option<Time>, task: &Task<'_>) -> io::Result<()> {
        let size = outcome.findings.len() + outcome.replayed.len();
        if size > 0 {
            self.findings += size;
            self.reports.push(Report { position: at.0, outcome, news_from });
        }
        if self.findings >= MAX_UNSTORED { self.store(task) } else { Ok(()) }
    }

    fn store(&mut self, task: &Task<'_>) -> io::Result<()> {
        if let Some(last) = self.reports.last() {
            task.context.log.wait_until_written(Position(last.position)).map_err(io::Error::other)?;
            task.context.ledger.record(&task.spec.name, &self.reports, now()).map_err(io::Error::other)?;
            *self = Self::default();
        }
        Ok(())
    }
}

fn oldest_needed(place: Place, runner: &RunnerState) -> Position {
    runner.oldest_needed().map_or(place.position, Position).min(place.position)
}
