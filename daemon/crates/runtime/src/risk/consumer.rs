//! Follows the event log into the ledger, publishes its matrices and saves its state.

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use weir_pipeline::{Filter, FilterSettings, SplitWatch};
use weir_report::wording::counted;
use weir_risk::{ChunkId, History, Ledger, LedgerState};
use weir_store::{DataDir, Entry, LogReader, LogView, Position, StoreError};

use super::live::{Counted, LiveRisk};
use super::shelf::DiskShelf;
use crate::clock::{self, Pace};
use crate::driver::{Consumer, Driver, Failure, OnFailure, Policy, SaveSchedule, Worker};
use crate::health::Health;
use crate::mode::Mode;
use crate::supervisor::Threads;

/// What the risk consumer uses.
#[derive(Clone)]
pub struct RiskContext {
    /// How long the daemon runs.
    pub mode: Mode,
    /// Where its checkpoint and chunks are kept.
    pub dir: Arc<DataDir>,
    /// The log that it follows.
    pub log: LogView,
    /// The size that the log is kept to, which a rebuild's own log does not know.
    pub history_bytes: u64,
    /// The events that the log had ever accepted when the daemon started.
    pub accepted: u64,
    /// Which events count.
    pub filter: FilterSettings,
    /// Where it publishes its counts, and finds its settings.
    pub live: Arc<LiveRisk>,
    /// Is told of an execution that the filter split.
    pub health: Health,
}

/// Counts the event log into the matrices.
pub struct RiskConsumer {
    context: RiskContext,
    filter: Filter,
    reader: LogReader,
    publishing: Pace,
    shelf: Arc<DiskShelf>,
    ledger: Ledger,
    mark: Mark,
    splits: SplitWatch,
    /// The position and chunks of the newest checkpoint, which the next one turns into the fallback.
    saved: (Position, HashSet<ChunkId>),
    /// Published histories, whose chunks other threads may still read.
    lent: Vec<Weak<History>>,
}

/// How far the ledger has got, and under which filter.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Mark {
    position: Position,
    /// Events read from the log, and those of them that the filter dropped.
    read: u64,
    filtered: u64,
    filter: String,
}

impl RiskConsumer {
    /// Goes on from the checkpoint, and publishes what it holds.
    pub fn open(context: RiskContext) -> Result<Self> {
        let RiskContext { mode, dir, log, live, .. } = &context;
        let shelf = Arc::new(DiskShelf::open(dir)?);
        let counting = live.settings().counting(&context.filter);
        let filter = serde_json::to_string(&context.filter)?;
        let stored = if *mode == Mode::Rebuild { None } else { load(&shelf, log)? };
        let (mark, state) = match stored {
            Some(stored) => stored,
            None => (first_mark(&context, filter.clone())?, LedgerState::new(counting.clone())),
        };
        ensure!(
            *state.counting() == counting && mark.filter == filter,
            "the matrix in {} was counted with other scopes, filters, factor or resources; go back to those, or run \
             `weir rebuild` with the new settings to count history again",
            dir.root().display()
        );
        let ledger = Ledger::new(state, live.settings().limits(), shelf.clone())?;
        live.update(|progress| progress.saved = mark.position);
        let mut consumer = Self {
            filter: Filter::new(&context.filter)?,
            reader: log.read_from(mark.position),
            publishing: Pace::new(Duration::from_millis(300), 4),
            saved: (mark.position, ledger.chunk_ids().collect()),
            context,
            shelf,
            ledger,
            mark,
            splits: SplitWatch::default(),
            lent: Vec::new(),
        };
        consumer.publish()?;
        if consumer.mark.read > 0 && consumer.context.mode != Mode::Rebuild {
            // A crash may have come between the checkpoint and this, and an idle daemon saves no other.
            consumer.shelf.show(consumer.ledger.history())?;
        }
        Ok(consumer)
    }

    /// Starts its thread. A fault on it ends the daemon.
    pub fn start(self, threads: &Threads) -> Result<Worker<Self>> {
        let context = self.context.clone();
        let policy = Policy {
            on_failure: OnFailure::EndDaemon,
            saves: SaveSchedule {
                after_work: Duration::from_secs(10),
                after_time: Duration::from_secs(10),
                after_bytes: context.history_bytes / 4,
                rest_per_save: 20,
            },
            drain: Duration::from_secs(2),
            poll_interval: context.mode.poll_interval(),
        };
        let log = context.log.clone();
        let driver =
            Driver { name: "risk".into(), pin: log.pin(self.mark.position), log, policy, watchdog: Arc::default() };
        let mut opened = Some(self);
        let open = move || opened.take().map_or_else(|| Self::open(context.clone()), Ok).map_err(Failure::Consumer);
        Ok(driver.start(threads, open)?)
    }

    fn read_one_entry(&mut self) -> Result<()> {
        if let Some(stored) = self.reader.next() {
            self.take(stored?.entry)?;
        }
        self.mark.position = self.reader.position();
        self.context.live.update(|progress| {
            progress.read = self.mark.position;
            if self.is_saved() {
                progress.saved_at = Some(clock::now());
            }
        });
        let is_behind = self.context.live.progress().counted < self.mark.position;
        if is_behind && self.context.mode == Mode::Live && self.publishing.is_due() {
            let began = Instant::now();
            self.publish()?;
            self.publishing.ran_since(began);
        }
        Ok(())
    }

    fn take(&mut self, entry: Entry) -> Result<()> {
        match entry {
            Entry::Events { events, .. } => {
                let (kept, split) = self.splits.apply(&self.filter, &events);
                match split {
                    Some(split) if self.context.mode != Mode::Live => bail!(split),
                    // One odd execution must not stop a daemon. Its health fails, and a rebuild mends the counts.
                    Some(split) => self.context.health.set_problem("filter", Some(split.to_string())),
                    None => {}
                }
                self.mark.read += events.len() as u64;
                self.mark.filtered += (events.len() - kept.len()) as u64;
                self.ledger.add(&kept)?;
            }
            Entry::Horizon(horizon) => self.ledger.forget_before(horizon)?,
            Entry::Watermark(_) => {}
        }
        Ok(())
    }

    fn publish(&mut self) -> Result<()> {
        self.ledger.settle()?;
        let history = Arc::new(self.ledger.history().clone());
        self.lent.retain(|history| history.strong_count() > 0);
        self.lent.push(Arc::downgrade(&history));
        let Mark { position, read, filtered, .. } = self.mark;
        let count =
            || Counted { events: read, matrices: self.ledger.matrices(), history, coverage: self.ledger.coverage() };
        self.context.live.publish(read, count);
        self.context
            .live
            .update(|progress| (progress.counted, progress.events, progress.filtered) = (position, read, filtered));
        Ok(())
    }

    fn write_checkpoint(&mut self) -> Result<Position> {
        self.shelf.checkpoint().save(&(&self.mark, self.ledger.save()?))?;
        self.publish()?;
        self.shelf.show(self.ledger.history())?;

        let newest = (self.mark.position, self.ledger.chunk_ids().collect());
        let (fallback, mut needed) = std::mem::replace(&mut self.saved, newest);
        needed.extend(&self.saved.1);
        self.lent.iter().filter_map(Weak::upgrade).for_each(|history| needed.extend(history.parts().map(|(_, id)| id)));
        self.shelf.keep_only(&needed)?;
        self.context
            .live
            .update(|progress| (progress.saved, progress.saved_at) = (self.mark.position, Some(clock::now())));
        Ok(fallback)
    }
}

impl Consumer for RiskConsumer {
    fn position(&self) -> Position {
        self.mark.position
    }

    fn work(&mut self) -> Result<(), Failure> {
        self.read_one_entry().map_err(Failure::Consumer)
    }

    fn is_saved(&self) -> bool {
        self.mark.position == self.saved.0
    }

    fn save(&mut self) -> Result<Position, Failure> {
        self.write_checkpoint().map_err(Failure::Storage)
    }
}

/// The checkpoint, or `None` where the whole history is there to be counted instead.
fn load(shelf: &DiskShelf, log: &LogView) -> Result<Option<(Mark, LedgerState)>> {
    let trouble = match shelf.checkpoint().load::<(Mark, LedgerState)>() {
        Ok(Some((mark, state))) if (log.start()..=log.end()).contains(&mark.position) => {
            return Ok(Some((mark, state)));
        }
        Ok(None) if log.start() == Position(0) => return Ok(None),
        Ok(Some(_)) => "the risk checkpoint does not fit the event log".into(),
        Ok(None) => "the risk checkpoint is missing".into(),
        Err(damage @ StoreError::Damaged { .. }) => damage.to_string(),
        Err(error) => return Err(error.into()),
    };
    if log.start() > Position(0) {
        bail!("{trouble}; `weir rebuild` counts the history that is still kept");
    }
    tracing::warn!("{trouble}; counting history again");
    Ok(None)
}

/// The start of the log. Events that it has already dropped count as read, so that the accounts still balance.
fn first_mark(context: &RiskContext, filter: String) -> Result<Mark> {
    let (log, mut read) = (&context.log, 0);
    if log.start() > Position(0) {
        read = context.accepted;
        for stored in log.read_from(log.start()) {
            if let Entry::Events { events, .. } = stored?.entry {
                read = read.saturating_sub(events.len() as u64);
            }
        }
        tracing::warn!("the new matrix will lack {} that history has dropped", counted(read, "event"));
    }
    Ok(Mark { position: log.start(), read, filtered: 0, filter })
}
