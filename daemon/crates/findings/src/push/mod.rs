//! Follows the store's changes and sends them to a target, at least once.

mod target;

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

pub use target::{Protocol, Target, TargetError};
use weir_schemas::{Finding, Time};

use crate::store::lock;
use crate::{FindingStore, Reader};

/// Findings in one request.
const BATCH: u32 = 200;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(8);
/// How often alerts that still fire are sent again, which also restores them after a restart of Alertmanager.
const RENEWAL: Duration = Duration::from_secs(60);

/// How a [`Pusher`] is doing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PushStatus {
    /// Changes accepted since it started.
    pub sent: u64,
    /// Requests that failed since it started.
    pub failures: u64,
    /// Changes that wait, as of the last failure; 0 once they have gone.
    pub pending: i64,
    /// Why the last request failed, if it did.
    pub problem: Option<String>,
    /// The last change that needs no further sending.
    delivered: i64,
}

/// A thread that pushes to one target until this is dropped. What it has not sent is sent after a restart.
///
/// A finding that changes again while it waits is sent once, as it then stands.
pub struct Pusher(Arc<Shared>);

struct Shared {
    store: Arc<FindingStore>,
    target: Target,
    status: Mutex<PushStatus>,
    stopped: AtomicBool,
}

type Failure = Box<dyn Error + Send + Sync>;

impl Pusher {
    /// Goes on from where the target of this name stood. A new one is sent only what changes from now on.
    pub fn start(store: Arc<FindingStore>, target: Target) -> Result<Self, Failure> {
        let status = Mutex::new(PushStatus { delivered: store.delivered(&target.name)?, ..PushStatus::default() });
        let reader = store.reader()?;
        let shared = Arc::new(Shared { store, target, status, stopped: AtomicBool::new(false) });
        let own = shared.clone();
        thread::Builder::new().name("push".into()).spawn(move || own.run(&reader))?;
        Ok(Self(shared))
    }

    /// The target's name.
    pub fn name(&self) -> &str {
        &self.0.target.name
    }

    /// How it is doing.
    pub fn status(&self) -> PushStatus {
        lock(&self.0.status).clone()
    }

    /// Waits until everything so far has been accepted or a request fails, and says which.
    pub fn flush(&self) -> Result<(), String> {
        let goal = self.0.store.counts().last_change;
        let failures = self.status().failures;
        loop {
            match self.status() {
                status if status.delivered >= goal => return Ok(()),
                status if status.failures > failures => return Err(status.problem.unwrap_or_default()),
                _ => thread::sleep(Duration::from_millis(10)),
            }
        }
    }
}

impl Drop for Pusher {
    /// A request may be under way, and is not waited for: at worst it is sent again.
    fn drop(&mut self) {
        self.0.stopped.store(true, Ordering::Relaxed);
    }
}

impl Shared {
    fn run(&self, reader: &Reader) {
        let mut retry = FIRST_RETRY;
        let mut renewal = Renewal { due: Instant::now(), after: 0 };
        while !self.stopped.load(Ordering::Relaxed) {
            let timeout = if renewal.after == 0 { Duration::from_millis(250) } else { Duration::ZERO };
            match self.send_news(reader, timeout).and_then(|()| self.renew(reader, &mut renewal)) {
                Ok(()) => {
                    retry = FIRST_RETRY;
                    self.note_success();
                }
                Err(failure) => {
                    self.note_failure(reader, failure.to_string());
                    thread::sleep(retry);
                    retry = LONGEST_RETRY.min(retry * 2);
                }
            }
        }
    }

    /// Sends one batch, if there is one within `timeout`.
    fn send_news(&self, reader: &Reader, timeout: Duration) -> Result<(), Failure> {
        let delivered = lock(&self.status).delivered;
        let last_change = self.store.wait_for_change(delivered, timeout);
        if last_change <= delivered || self.stopped.load(Ordering::Relaxed) {
            return Ok(());
        }
        let (changes, findings): (Vec<i64>, Vec<Finding>) = reader.news(delivered, BATCH)?.into_iter().unzip();
        if let Some(&last) = changes.last() {
            self.target.send(&findings, now())?;
            self.store.set_delivered(&self.target.name, last)?;
        }
        let mut status = lock(&self.status);
        status.delivered = changes.last().copied().unwrap_or(last_change);
        status.sent += changes.len() as u64;
        status.pending = if changes.len() < BATCH as usize { 0 } else { (status.pending - i64::from(BATCH)).max(0) };
        Ok(())
    }

    /// Sends one batch of the alerts that still fire, if that is due. News goes first between batches.
    fn renew(&self, reader: &Reader, renewal: &mut Renewal) -> Result<(), Failure> {
        let Protocol::Alertmanager(lifetime) = self.target.protocol else { return Ok(()) };
        if Instant::now() < renewal.due {
            return Ok(());
        }
        let delivered = lock(&self.status).delivered;
        let open = reader.still_open(renewal.after, now().plus(-lifetime), BATCH)?;
        let (changes, findings): (Vec<i64>, Vec<Finding>) =
            open.into_iter().filter(|&(change, _)| change <= delivered).unzip();
        match changes.last() {
            Some(&last) => {
                self.target.send(&findings, now())?;
                renewal.after = last;
            }
            None => *renewal = Renewal { due: Instant::now() + RENEWAL, after: 0 },
        }
        Ok(())
    }

    fn note_success(&self) {
        if lock(&self.status).problem.take().is_some() {
            tracing::info!("findings reach {} again", self.target.name);
        }
    }

    fn note_failure(&self, reader: &Reader, problem: String) {
        let delivered = lock(&self.status).delivered;
        let pending = reader.count_news(delivered);
        let mut status = lock(&self.status);
        if status.problem.as_ref() != Some(&problem) {
            tracing::warn!("cannot push findings to {}: {problem}; they are kept and sent again", self.target.name);
        }
        status.pending = pending.unwrap_or(status.pending);
        status.failures += 1;
        status.problem = Some(problem);
    }
}

/// Where the sending again of firing alerts stands.
struct Renewal {
    due: Instant,
    after: i64,
}

fn now() -> Time {
    jiff::Timestamp::now().into()
}
