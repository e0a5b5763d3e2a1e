//! The one thread loop of every consumer of the event log: risk, the rules and each stream plugin.
//!
//! The driver opens a consumer from its checkpoint, has it work a turn at a time, saves it when that is due, keeps the
//! history that a restore would need, and passes it requests between turns. It reads no entry itself.

mod handle;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use crossbeam_channel::Receiver;
use weir_store::{LogView, Pin, Position};

pub use self::handle::{DriverStatus, Handle, Stopping, Watchdog, Worker};
use self::handle::{Phase, Request, Shared};
use crate::supervisor::Threads;

/// Requests that may wait for a consumer. Further ones are refused.
const WAITING_REQUESTS: usize = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Something that follows the event log, and can save its state with its position. It lives on one thread.
pub trait Consumer: 'static {
    /// The next entry to read; after a failure, the one that failed.
    fn position(&self) -> Position;

    /// Does one short turn of work, and does not wait for the log to grow.
    fn work(&mut self) -> Result<(), Failure>;

    /// Whether its checkpoint is as good as its present state.
    fn is_saved(&self) -> bool;

    /// Writes the checkpoint, and gives the oldest position that a restore would read.
    fn save(&mut self) -> Result<Position, Failure>;
}

/// Why a consumer could not go on, by whose fault it is.
#[derive(Debug)]
pub enum Failure {
    /// Its own, so that it will likely fail there again.
    Consumer(anyhow::Error),
    /// That of storage, such as a full disk, which may pass.
    Storage(anyhow::Error),
}

impl Failure {
    fn into_error(self) -> anyhow::Error {
        let (Self::Consumer(error) | Self::Storage(error)) = self;
        error
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Storage(error.into())
    }
}

/// The ways in which the driver treats one consumer differently from another.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// What follows an error or a panic.
    pub on_failure: OnFailure,
    /// When it is saved.
    pub saves: SaveSchedule,
    /// How long it goes on with unread entries once it is asked to stop. The rest are read after the restart.
    pub drain: Duration,
    /// How long it waits at the end of the log, before it looks for requests and works again.
    pub poll_interval: Duration,
}

/// What follows a consumer's failure.
#[derive(Clone, Copy, Debug)]
pub enum OnFailure {
    /// The consumer is parked by a failure of its own. Any other, or a panic, shuts the daemon down.
    Park,
    /// The consumer is opened again from its checkpoint.
    Retry {
        /// After this many failures at one position it is stuck, and parked unless storage is at fault.
        attempts: u32,
        /// The pause after the first failure. It grows by as much with each further one.
        pause: Duration,
    },
}

/// A consumer with unsaved state is saved as soon as any one of the three limits is passed.
#[derive(Clone, Copy, Debug)]
pub struct SaveSchedule {
    /// The time spent working, which a crash would have to spend again.
    pub after_work: Duration,
    /// The time on the clock, so that a consumer with little to do does not hold on to old history.
    pub after_time: Duration,
    /// The bytes of the log that it has read.
    pub after_bytes: u64,
    /// Neither time is shorter than this many times the last save, so that saving takes a bounded share of the thread.
    pub rest_per_save: u32,
}

/// What a consumer's thread is started with.
pub struct Driver {
    /// The name of the thread, and of the consumer in log lines.
    pub name: String,
    /// The log that it follows.
    pub log: LogView,
    /// Holds the history that its checkpoint may need. It moves at each save, and lasts as long as the [`Worker`].
    pub pin: Pin,
    /// How it is treated.
    pub policy: Policy,
    /// Through which the consumer makes the calls that may hang.
    pub watchdog: Arc<Watchdog>,
}

impl Driver {
    /// Starts the thread. `open` restores the consumer from its checkpoint, at first and before each retry.
    pub fn start<C: Consumer>(
        self,
        threads: &Threads,
        mut open: impl FnMut() -> Result<C, Failure> + Send + 'static,
    ) -> io::Result<Worker<C>> {
        let Self { name, log, pin, policy, watchdog } = self;
        let shared = Arc::new(Shared::new(watchdog));
        let pin = Arc::new(pin);
        let (ask, requests) = crossbeam_channel::bounded(WAITING_REQUESTS);
        let mut thread = Thread {
            name: name.clone(),
            log,
            pin: pin.clone(),
            policy,
            shared: shared.clone(),
            requests,
            failures: BTreeMap::new(),
        };
        let done = threads.spawn(&name, move || thread.run(&mut open))?;
        Ok(Worker::new(shared, ask, done, pin))
    }
}

type Open<'a, C> = &'a mut dyn FnMut() -> Result<C, Failure>;
/// A failure, and where in the log it happened if that is known.
type FailureAt = (Option<Position>, Failure);

struct Thread<C> {
    name: String,
    log: LogView,
    pin: Arc<Pin>,
    policy: Policy,
    shared: Arc<Shared>,
    requests: Receiver<Request<C>>,
    /// Failures by position, until the consumer has got past them.
    failures: BTreeMap<Option<Position>, u32>,
}

impl<C: Consumer> Thread<C> {
    fn run(&mut self, open: Open<'_, C>) -> anyhow::Result<()> {
        match self.policy.on_failure {
            OnFailure::Park => match self.attempt(open) {
                Err((_, Failure::Consumer(error))) => {
                    tracing::error!("{} is parked until a restart: {error}", self.name);
                    Ok(())
                }
                outcome => outcome.map_err(|(_, failure)| failure.into_error()),
            },
            OnFailure::Retry { attempts, pause } => {
                self.run_with_retries(open, attempts, pause);
                Ok(())
            }
        }
    }

    fn run_with_retries(&mut self, open: Open<'_, C>, attempts: u32, pause: Duration) {
        while let Err((position, failure)) = self.attempt_catching_panics(open) {
            if self.shared.watchdog.is_abandoned() {
                return;
            }
            let count = self.failures.entry(position).or_default();
            *count += 1;
            let is_stuck = *count >= attempts;
            let parked = is_stuck && matches!(failure, Failure::Consumer(_));
            let error = failure.into_error();
            self.shared.update(|status| {
                status.failures += 1;
                status.parked = parked;
                status.is_stuck = is_stuck;
                status.problem = Some(error.to_string());
            });
            if parked {
                tracing::error!("{} is parked until the next reload or restart: {error}", self.name);
                return;
            }
            if *count <= attempts {
                tracing::warn!("{} failed, and goes on from its last checkpoint: {error}", self.name);
            }
            if self.shared.stops_within(LONGEST_PAUSE.min(pause * *count)) {
                return;
            }
        }
    }

    /// The plugin boundary catches a plugin's panics, but the rules run without one.
    fn attempt_catching_panics(&mut self, open: Open<'_, C>) -> Result<(), FailureAt> {
        catch_unwind(AssertUnwindSafe(|| self.attempt(open)))
            .unwrap_or_else(|_| Err((None, Failure::Consumer(anyhow!("it panicked")))))
    }

    /// One life of the consumer: from its checkpoint until it is stopped or fails.
    fn attempt(&mut self, open: Open<'_, C>) -> Result<(), FailureAt> {
        let mut consumer = open().map_err(|failure| (None, failure))?;
        self.follow_log(&mut consumer).map_err(|failure| (Some(consumer.position()), failure))
    }

    fn follow_log(&mut self, consumer: &mut C) -> Result<(), Failure> {
        // Settings that have changed take effect here, and must do so at the same place after a crash.
        let mut last_save = self.save_if_changed(consumer)?;
        let mut stopping_since = None;
        loop {
            // Read before the log is, so that the last commit cannot slip in between.
            let phase = self.shared.phase();
            let is_stopping = phase == Phase::Stopping;
            if is_stopping && stopping_since.get_or_insert_with(Instant::now).elapsed() >= self.policy.drain {
                break;
            }
            let began = Instant::now();
            consumer.work()?;
            last_save.work_since += began.elapsed();
            let position = consumer.position();
            self.note_progress(position);
            if phase != Phase::Running && position >= self.log.end() {
                break;
            }
            if !consumer.is_saved() && last_save.is_too_old(&self.policy.saves, position) {
                last_save = self.save_if_changed(consumer)?;
            }
            if let Ok(request) = self.requests.try_recv() {
                request(consumer);
            }
            self.log.wait_past(position, self.policy.poll_interval);
        }
        self.save_if_changed(consumer).map(drop)
    }

    fn save_if_changed(&self, consumer: &mut C) -> Result<LastSave, Failure> {
        let began = Instant::now();
        if !consumer.is_saved() {
            self.pin.move_to(consumer.save()?);
        }
        Ok(LastSave {
            position: consumer.position(),
            at: Instant::now(),
            took: began.elapsed(),
            work_since: Duration::ZERO,
        })
    }

    /// Publishes the position, and forgets the failures that lie behind it.
    fn note_progress(&mut self, position: Position) {
        let is_behind = |failed: Option<Position>| failed.is_some_and(|failed| failed < position);
        let furthest = self.failures.keys().last();
        let has_recovered = furthest.is_some_and(|&failed| is_behind(failed) || position == self.log.end());
        if has_recovered {
            self.failures.clear();
        }
        self.shared.update(|status| {
            status.position = Some(position);
            if has_recovered {
                status.problem = None;
                status.is_stuck = false;
            }
        });
    }
}

struct LastSave {
    position: Position,
    at: Instant,
    took: Duration,
    work_since: Duration,
}

impl LastSave {
    fn is_too_old(&self, schedule: &SaveSchedule, position: Position) -> bool {
        let rest = self.took * schedule.rest_per_save;
        self.work_since > schedule.after_work.max(rest)
            || self.at.elapsed() > schedule.after_time.max(rest)
            || position.0 - self.position.0 > schedule.after_bytes
    }
}
