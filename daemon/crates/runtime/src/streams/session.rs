//! One life of a stream: from its checkpoint until it is stopped or fails.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_findings::{FindingsUpdate, Reported};
use weir_order::{EventLog, Instance, RunError, Runner, RunnerState, Snapshot, Step};
use weir_schemas::{Events, RecordBatch, Time};
use weir_sdk::Stream;
use weir_store::Position;

use super::feed::{Ended, Item, ItemKind, Subscription};
use super::filtered_log::FilteredLog;
use super::task::{Place, Saved, Task};
use super::watched::Watched;
use super::{StreamProgress, timeline};
use crate::clock::now;
use crate::driver::{Consumer, Failure};
use crate::sync::Locked;

/// Findings are stored once this many wait, even in the middle of an entry.
const MAX_UNSTORED: usize = 20_000;
/// How long entries are read before findings are stored and requests answered.
const TURN: Duration = Duration::from_millis(100);

/// A stream, and the runner that takes it through the items of its feed.
pub struct Session {
    task: Arc<Task>,
    stream: Watched,
    subscription: Subscription,
    runner: Runner,
    place: Place,
    /// In a recomputation, what the entries before this bring has been reported already, or is history.
    silent_until: Position,
    /// Whether the watermark is in the middle of a move, where a turn cannot end.
    is_moving: bool,
    /// After time has gone back, true deadlines fall due again only with the next step. A recomputation waits for it.
    awaits_step: bool,
    unstored: Unstored,
    is_saved: bool,
    /// The volumes of the index that the last checkpoint needs, once this session has written one.
    saved_volumes: Option<Vec<u64>>,
}

/// Findings that wait to be stored together.
#[derive(Default)]
struct Unstored {
    updates: Vec<FindingsUpdate>,
    findings: usize,
}

impl Session {
    /// Restores the stream from its checkpoint, or starts it at the beginning of history.
    pub fn open(task: Arc<Task>) -> Result<Self, RunError> {
        let context = &*task.context;
        let mut stream = Watched::open(&task.spec, task.watchdog.clone())?;
        let (place, snapshot, state) = match task.load()? {
            Some(saved) => {
                let advice = |error| format!("{error}; `weir rebuild` starts it again from history").into();
                stream.restore(&saved.stream).map_err(advice).map_err(RunError::Stream)?;
                (saved.place, saved.order, saved.runner)
            }
            None => {
                let place = task.start_from_history()?;
                (place, Snapshot::first(place.position.0)?, RunnerState::default())
            }
        };
        let mut log = FilteredLog::new(&context.log, context.pipeline.filter());
        let mut runner = Runner::new(state, context.setup.clone(), Box::new(task.volumes()), &mut stream, &mut log)?;
        runner.set_horizon(place.horizon.filter(|&horizon| horizon < Time::MAX).unwrap_or(Time::MIN));
        let silent_until = task.reported()?.map_or(Position(u64::MAX), |reported| Position(reported.position));
        Ok(Self {
            runner,
            silent_until,
            awaits_step: context.rewind.is_after(place.position),
            subscription: context.feeds.open(place.position, &snapshot)?,
            task,
            stream,
            place,
            is_moving: false,
            unstored: Unstored::default(),
            is_saved: false,
            saved_volumes: None,
        })
    }

    pub fn tables(&mut self) -> weir_sdk::Result<Vec<(String, RecordBatch)>> {
        self.stream.tables()
    }

    /// The events of a case or instance, found through the stream's index.
    pub fn timeline(&mut self, instance: &Instance) -> io::Result<Vec<Events>> {
        let entries = self.runner.entries_of(instance)?;
        timeline::collect(&self.task.context, entries, instance, Some(&mut self.stream))
    }

    fn read_for_a_turn(&mut self) -> Result<(), RunError> {
        let began = Instant::now();
        self.subscription.share();
        self.end_recompute_if_due()?;
        while self.is_moving || began.elapsed() < TURN {
            if self.take_next()?.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// Reads on to where its feed can be saved, which may be ahead of it.
    fn read_to_snapshot(&mut self) -> Result<Snapshot, RunError> {
        loop {
            self.subscription.ask_for_snapshot();
            while let Some(item) = self.take_next()? {
                if let ItemKind::Snapshot(snapshot) = &item.kind {
                    return Ok(snapshot.clone());
                }
            }
        }
    }

    /// Takes the next item, if there is one. A session that was left behind starts again from its checkpoint.
    fn take_next(&mut self) -> Result<Option<Arc<Item>>, RunError> {
        match self.subscription.next(&mut self.runner) {
            Ok(item) => item.map(|item| self.take(&item).map(|()| item)).transpose(),
            Err(Ended::Failed(error)) => Err(error.into()),
            Err(Ended::LeftBehind) => {
                tracing::debug!("stream {} is slower than the others, and reads on by itself", self.task.spec.name);
                self.unstored.store(&self.task)?;
                *self = Self::open(self.task.clone())?;
                Ok(None)
            }
        }
    }

    fn take(&mut self, &Item { at, next, ref kind }: &Item) -> Result<(), RunError> {
        self.place.position = at;
        self.end_recompute_if_due()?;
        let context = &*self.task.context;
        let mut log = FilteredLog::new(&context.log, context.pipeline.filter());
        let is_silent = self.place.recompute_until.is_some() && at < self.silent_until;
        match kind {
            ItemKind::Events { events, backfill } => {
                if !is_silent {
                    self.place.news.observe(events, *backfill, now());
                }
                self.runner.accept(at.0, log.first(), events, &mut self.stream)?;
            }
            ItemKind::Step(step) => {
                let news_from = (!is_silent).then(|| self.place.news.from());
                let history_from = log.first();
                let update = |outcome| FindingsUpdate { position: at.0, history_from, outcome, news_from };
                let mut report = |outcome| self.unstored.add(update(outcome), &self.task);
                self.runner.take(step, &mut self.stream, &mut log, &mut report)?;
                self.is_moving = !matches!(step, Step::End { .. });
                self.awaits_step &= self.is_moving || context.rewind.is_after(at);
            }
            &ItemKind::Horizon(horizon) => {
                self.place.horizon = Some(horizon);
                self.runner.set_horizon(horizon);
            }
            ItemKind::Nothing | ItemKind::Snapshot(_) => {}
        }
        self.place.position = next;
        // A promised step takes no room in the log, and is not worth a save.
        self.is_saved &= next == at;
        Ok(())
    }

    fn end_recompute_if_due(&mut self) -> io::Result<()> {
        let Place { position, horizon, .. } = self.place;
        let is_due = |&until: &Position| position >= until && !self.awaits_step;
        let Some(until) = self.place.recompute_until.filter(is_due) else { return Ok(()) };
        self.unstored.store(&self.task)?;
        let since = horizon.unwrap_or(Time::MIN);
        self.task.context.findings.end_recompute(&self.task.spec.name, since, until.0).map_err(io::Error::other)?;
        self.place.recompute_until = None;
        Ok(())
    }

    /// Stores the findings and publishes the progress that `read` has brought, and passes on its result.
    fn after<T>(&mut self, read: Result<T, RunError>) -> Result<T, Failure> {
        // What was found before a failure holds, and may be the last that a parked stream reports.
        if !self.task.watchdog.is_abandoned() {
            self.unstored.store(&self.task)?;
        }
        let read = read?;
        let &RunnerState { watermark, counts, expired_starts, .. } = self.runner.state();
        *self.task.progress.edit() =
            StreamProgress { watermark, counts, expired_starts, correlates: self.stream.correlates() };
        Ok(read)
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
        self.after(read)
    }

    fn save(&mut self) -> Result<Position, Failure> {
        let read = self.read_to_snapshot();
        let order = self.after(read)?;
        // No step may come, as when only events move time.
        self.awaits_step &= self.task.context.rewind.is_after(self.place.position);
        self.end_recompute_if_due()?;
        let saved = Saved {
            order,
            fingerprint: self.task.fingerprint(),
            place: self.place,
            runner: self.runner.state(),
            stream: self.stream.save().map_err(RunError::Stream)?,
        };
        self.task.checkpoint.save(&saved).map_err(io::Error::other)?;
        if self.place.recompute_until.is_none() {
            let reported = Reported { position: self.place.position.0, news: self.place.news };
            self.task.context.findings.set_reported(&self.task.spec.name, &reported).map_err(io::Error::other)?;
        }
        self.is_saved = true;
        *self.task.added_at.locked() = None;
        // The checkpoint before this one is kept too, and may be needed.
        let volumes = self.runner.state().volumes();
        if let Some(previous) = self.saved_volumes.replace(volumes.clone()) {
            self.task.volumes().keep_only(&[previous, volumes].concat()).map_err(io::Error::other)?;
        }
        // After a crash the stream meets the same late events again, and must still be able to replay their instances.
        let for_replays = Position(self.place.position.0.saturating_sub(self.task.context.log.limit() / 4));
        Ok(saved.oldest_needed().min(for_replays))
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
    fn add(&mut self, update: FindingsUpdate, task: &Task) -> io::Result<()> {
        let size = update.outcome.findings.len() + update.outcome.replayed.len();
        if size > 0 {
            self.findings += size;
            self.updates.push(update);
        }
        if self.findings >= MAX_UNSTORED { self.store(task) } else { Ok(()) }
    }

    fn store(&mut self, task: &Task) -> io::Result<()> {
        if let Some(last) = self.updates.last() {
            task.context.log.wait_until_written(Position(last.position)).map_err(io::Error::other)?;
            task.context.findings.record(&task.spec.name, &self.updates, now()).map_err(io::Error::other)?;
            *self = Self::default();
        }
        Ok(())
    }
}
