//! Follows the event log into the counts, publishes their matrices and saves its state.

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use weir_pipeline::{Filter, IncrementalRisk};
use weir_risk::{ChunkId, History, RiskError};
use weir_schemas::Time;
use weir_store::{Entry, LogReader, Position};

use super::RiskContext;
use super::checkpoint::{self, Mark, Restored};
use super::chunks::ChunkFiles;
use super::live::{Counted, Version};
use crate::clock::{self, Pace};
use crate::driver::{Consumer, Driver, Failure, OnFailure, Policy, SaveSchedule, Worker};
use crate::mode::Mode;
use crate::supervisor::Threads;

/// Counts the event log into the matrices.
pub struct RiskConsumer {
    context: RiskContext,
    filter: Filter,
    reader: LogReader,
    publishing: Pace,
    /// How often windows are moved on while an execution waits for its time.
    waiting: Pace,
    /// Why it cannot go on from its checkpoint, if that is so.
    obstacle: Option<String>,
    chunks: Arc<ChunkFiles>,
    risk: IncrementalRisk,
    mark: Mark,
    /// The filter's warnings that have been logged.
    warned: HashSet<String>,
    /// The position and chunks of the newest checkpoint, which the next one turns into the fallback.
    saved: (Position, HashSet<ChunkId>),
    /// Published histories, whose chunks other threads may still read.
    lent: Vec<Weak<History>>,
}

impl RiskConsumer {
    /// Goes on from the checkpoint, and publishes what it holds.
    pub fn open(context: RiskContext) -> Result<Self> {
        let chunks = Arc::new(ChunkFiles::open(&context.dir)?);
        let filter = Filter::new(&context.filter)?;
        let Restored { mark, risk, is_migrated, obstacle } = checkpoint::restore(&context, &filter, &chunks)?;
        context.live.update(|progress| progress.saved = mark.position);
        let mut consumer = Self {
            reader: context.log.read_from(mark.position),
            publishing: Pace::new(Duration::from_millis(300), 4),
            waiting: Pace::new(Duration::from_millis(500), 50),
            obstacle,
            saved: (mark.position, risk.chunk_ids().collect()),
            context,
            filter,
            chunks,
            risk,
            mark,
            warned: HashSet::new(),
            lent: Vec::new(),
        };
        consumer.publish()?;
        if let Some(obstacle) = &consumer.obstacle {
            consumer.context.live.park(obstacle.clone());
        } else if is_migrated {
            consumer.write_checkpoint()?;
        } else if consumer.mark.read > 0 && consumer.context.mode != Mode::Rebuild {
            // A crash may have come between the checkpoint and this, and an idle daemon saves no other.
            consumer.chunks.show(consumer.risk.counter().history())?;
        }
        Ok(consumer)
    }

    /// Starts its thread. A matrix that passes a limit is parked, and a fault of storage ends the daemon.
    pub fn start(self, threads: &Threads) -> Result<Worker<Self>> {
        let context = self.context.clone();
        let policy = Policy {
            on_failure: OnFailure::Park,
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
        let open = move || opened.take().map_or_else(|| Self::open(context.clone()), Ok).map_err(Failure::Storage);
        Ok(driver.start(threads, open)?)
    }

    fn read_one_entry(&mut self) -> Result<()> {
        if let Some(stored) = self.reader.next() {
            self.take(stored?.entry)?;
        } else if self.context.mode == Mode::Live {
            self.use_idle_time()?;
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

    fn use_idle_time(&mut self) -> Result<()> {
        let window_end = self.context.live.version().map(|version| version.window_end);
        if self.risk.counter().history().newest() > window_end && self.waiting.is_due() {
            let began = Instant::now();
            self.publish()?;
            self.waiting.ran_since(began);
        }
        Ok(self.risk.prepare().map(drop)?)
    }

    fn take(&mut self, entry: Entry) -> Result<()> {
        match entry {
            Entry::Events { events, .. } => {
                self.mark.read += events.len() as u64;
                self.risk.add(&events)?;
            }
            Entry::Horizon(horizon) => self.risk.forget_before(horizon)?,
            Entry::SetAside(_) | Entry::Watermark(_) => {}
        }
        Ok(())
    }

    fn publish(&mut self) -> Result<()> {
        self.risk.settle()?;
        for warning in self.filter.warnings() {
            if self.warned.insert(warning.clone()) {
                tracing::warn!("{warning}");
            }
        }
        let history = Arc::new(self.risk.counter().history().clone());
        self.lent.retain(|history| history.strong_count() > 0);
        self.lent.push(Arc::downgrade(&history));
        let events = self.mark.read;
        let version = Version { events, window_end: history.newest_until(clock::now())?.unwrap_or(Time::MIN) };
        let count =
            || Counted { version, matrices: self.risk.counter().matrices(), history, coverage: self.risk.coverage() };
        self.context.live.publish(version, count);
        self.context.live.update(|progress| {
            progress.counted = self.mark.position;
            progress.events = events;
            progress.rows = self.risk.rows();
        });
        Ok(())
    }

    fn write_checkpoint(&mut self) -> Result<Position> {
        self.chunks.checkpoint().save(&(&self.mark, self.risk.save()?))?;
        self.publish()?;
        self.chunks.show(self.risk.counter().history())?;

        let newest = (self.mark.position, self.risk.chunk_ids().collect());
        let (fallback, mut needed) = std::mem::replace(&mut self.saved, newest);
        needed.extend(&self.saved.1);
        self.lent.iter().filter_map(Weak::upgrade).for_each(|history| needed.extend(history.parts().map(|(_, id)| id)));
        self.chunks.keep_only(&needed)?;
        self.context.live.update(|progress| {
            progress.saved = self.mark.position;
            progress.saved_at = Some(clock::now());
        });
        Ok(fallback)
    }

    fn failure(&self, error: anyhow::Error) -> Failure {
        let is_limit = matches!(
            error.downcast_ref(),
            Some(weir_pipeline::Error::Risk(RiskError::TooManyActivities { .. } | RiskError::TooManyCells { .. }))
        );
        if !is_limit {
            return Failure::Storage(error);
        }
        self.context.live.park(error.to_string());
        Failure::Consumer(error)
    }
}

impl Consumer for RiskConsumer {
    fn position(&self) -> Position {
        self.mark.position
    }

    fn work(&mut self) -> Result<(), Failure> {
        if let Some(obstacle) = self.obstacle.take() {
            return Err(Failure::Consumer(anyhow!(obstacle)));
        }
        self.read_one_entry().map_err(|error| self.failure(error))
    }

    fn is_saved(&self) -> bool {
        self.mark.position == self.saved.0
    }

    fn save(&mut self) -> Result<Position, Failure> {
        self.write_checkpoint().map_err(|error| self.failure(error))
    }
}
