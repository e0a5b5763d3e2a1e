//! Follows the store's changes and sends them to a target, at least once.

mod target;

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use target::SendError;
pub use target::{Protocol, Target, TargetError};
use weir_schemas::{Finding, Time};

use crate::store::lock;
use crate::{FindingStore, Reader};

/// The most findings in one request.
const BATCH: u32 = 200;
/// How many later findings are tried by themselves, to tell a refused finding from a receiver that refuses any.
const TRIALS: u32 = 8;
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
    /// Changes that it has refused for good since then.
    pub set_aside: u64,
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
/// A finding, with the number of its last change.
type Change = (i64, Finding);

impl Pusher {
    /// Goes on from where the target of this name stood. A new one is sent only what changes from now on.
    pub fn start(store: Arc<FindingStore>, target: Target) -> Result<Self, Failure> {
        let status = Mutex::new(PushStatus { delivered: store.delivered(&target.name)?, ..PushStatus::default() });
        let reader = store.reader()?;
        let shared = Arc::new(Shared { store, target, status, stopped: AtomicBool::new(false) });
        let own = shared.clone();
        thread::Builder::new().name("push".into()).spawn(move || Sender { shared: own, reader, batch: BATCH }.run())?;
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

/// What the thread works with.
struct Sender {
    shared: Arc<Shared>,
    reader: Reader,
    /// How many findings go in the next request. It is halved by a refusal, and grows back slowly.
    batch: u32,
}

impl Sender {
    fn run(mut self) {
        let mut retry = FIRST_RETRY;
        let mut renewal = Renewal { due: Instant::now(), after: 0 };
        while !self.shared.stopped.load(Ordering::Relaxed) {
            let timeout = if renewal.after == 0 { Duration::from_millis(250) } else { Duration::ZERO };
            match self.send_news(timeout).and_then(|()| self.renew(&mut renewal)) {
                Ok(()) => {
                    retry = FIRST_RETRY;
                    self.note_success();
                }
                Err(failure) => {
                    self.note_failure(failure.to_string());
                    thread::sleep(retry);
                    retry = LONGEST_RETRY.min(retry * 2);
                }
            }
        }
    }

    /// Sends one batch, if there is one within `timeout`.
    fn send_news(&mut self, timeout: Duration) -> Result<(), Failure> {
        let delivered = self.status().delivered;
        let last_change = self.shared.store.wait_for_change(delivered, timeout);
        if last_change <= delivered || self.shared.stopped.load(Ordering::Relaxed) {
            return Ok(());
        }
        let news = self.reader.news(delivered, self.batch)?;
        if news.is_empty() {
            let mut status = self.status();
            status.delivered = last_change;
            status.pending = 0;
            return Ok(());
        }
        match self.send_front(&news) {
            Ok(count) => self.advance(&[], &news[..count]),
            Err(SendError::TooLarge) => self.advance(&news[..1], &[]),
            Err(refusal @ SendError::Invalid(_)) => {
                let news = self.reader.news(delivered, 1 + TRIALS)?;
                let is_accepted = |&later: &usize| self.send_front(&news[later..=later]).is_ok();
                let accepted = (1..news.len()).find(is_accepted).ok_or(refusal)?;
                self.advance(&news[..accepted], &news[accepted..=accepted])
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Sends as many of the first `changes` as the target takes at once. A refusal is that of the very first.
    fn send_front(&mut self, changes: &[Change]) -> Result<usize, SendError> {
        let findings = Vec::from_iter(changes.iter().map(|(_, finding)| finding.clone()));
        let mut count = findings.len();
        while let Err(error) = self.shared.target.send(&findings[..count], now()) {
            if count == 1 || matches!(error, SendError::Unavailable(_)) {
                return Err(error);
            }
            count /= 2;
            self.batch = count as u32;
        }
        self.batch = BATCH.min(self.batch + self.batch / 8 + 1);
        Ok(count)
    }

    /// Moves past changes that were `refused`, and the `sent` ones that follow them.
    fn advance(&self, refused: &[Change], sent: &[Change]) -> Result<(), Failure> {
        let Some(&(last, _)) = sent.last().or(refused.last()) else { return Ok(()) };
        let name = &self.shared.target.name;
        for (_, finding) in refused {
            tracing::error!("{name} refuses the finding {}, which is set aside and stays in the API", finding.id);
        }
        self.shared.store.set_delivered(name, last)?;
        let mut status = self.status();
        status.delivered = last;
        status.sent += sent.len() as u64;
        status.set_aside += refused.len() as u64;
        status.pending = (status.pending - (refused.len() + sent.len()) as i64).max(0);
        Ok(())
    }

    /// Sends one batch of the alerts that still fire, if that is due. News goes first between batches.
    fn renew(&mut self, renewal: &mut Renewal) -> Result<(), Failure> {
        let Protocol::Alertmanager(lifetime) = self.shared.target.protocol else { return Ok(()) };
        if Instant::now() < renewal.due {
            return Ok(());
        }
        let delivered = self.status().delivered;
        let mut open = self.reader.still_open(renewal.after, now().plus(-lifetime), self.batch)?;
        open.retain(|&(change, _)| change <= delivered);
        if open.is_empty() {
            *renewal = Renewal { due: Instant::now() + RENEWAL, after: 0 };
            return Ok(());
        }
        let passed = match self.send_front(&open) {
            Ok(count) => count,
            Err(SendError::TooLarge | SendError::Invalid(_)) => 1,
            Err(error) => return Err(error.into()),
        };
        renewal.after = open[passed - 1].0;
        Ok(())
    }

    fn note_success(&self) {
        if self.status().problem.take().is_some() {
            tracing::info!("findings reach {} again", self.shared.target.name);
        }
    }

    fn note_failure(&self, problem: String) {
        let delivered = self.status().delivered;
        let pending = self.reader.count_news(delivered);
        let mut status = self.status();
        if status.problem.as_ref() != Some(&problem) {
            tracing::warn!(
                "cannot push findings to {}: {problem}; they are kept and sent again",
                self.shared.target.name
            );
        }
        status.pending = pending.unwrap_or(status.pending);
        status.failures += 1;
        status.problem = Some(problem);
    }

    fn status(&self) -> MutexGuard<'_, PushStatus> {
        lock(&self.shared.status)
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
