//! Starts threads, and lets the main thread wait for one of them while it watches for faults and requests to stop.

use std::convert::Infallible;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, select_biased};

/// How often [`Supervisor::wait_until`] tests its condition.
const POLL: Duration = Duration::from_millis(5);

/// A channel that carries nothing, and disconnects when something is over.
pub type Done = Receiver<Infallible>;

/// The main thread's end. Each of its waits ends early with the error of any thread that fails.
pub struct Supervisor {
    threads: Threads,
    notices: Receiver<Notice>,
    /// Dropped to tell threads that the daemon is stopping.
    running: Option<Sender<Infallible>>,
}

/// How a wait of the [`Supervisor`] ended.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub enum Waited {
    /// What it waited for has happened.
    Finished,
    /// A stop was requested first.
    Interrupted,
}

enum Notice {
    StopRequested,
    Fault(anyhow::Error),
}

impl Default for Supervisor {
    fn default() -> Self {
        let (running, stopping) = crossbeam_channel::bounded(0);
        let (notify, notices) = crossbeam_channel::unbounded();
        Self { threads: Threads { notify, stopping }, notices, running: Some(running) }
    }
}

impl Supervisor {
    /// A handle for a part that starts threads.
    pub fn threads(&self) -> Threads {
        self.threads.clone()
    }

    /// Waits until a thread is `done`.
    pub fn wait_for(&self, done: &Done) -> Result<Waited> {
        select_biased! {
            recv(self.notices) -> notice => notice?.into_outcome(),
            recv(done) -> _ => Ok(Waited::Finished),
        }
    }

    /// Waits until `condition` holds.
    pub fn wait_until(&self, condition: impl Fn() -> bool) -> Result<Waited> {
        while !condition() {
            if let Ok(notice) = self.notices.recv_timeout(POLL) {
                return notice.into_outcome();
            }
        }
        Ok(Waited::Finished)
    }

    /// Runs `work` on a thread of its own and waits for it, so that a stop is obeyed even if it hangs.
    pub fn run(&self, name: &str, work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Waited> {
        self.wait_for(&self.threads.spawn(name, work)?)
    }

    /// Fails if a thread has failed since the last wait.
    pub fn check(&self) -> Result<()> {
        self.notices.try_iter().try_for_each(|notice| notice.into_outcome().map(drop))
    }

    /// Tells threads that the daemon is stopping. Consumers go on until they are stopped one by one.
    pub fn begin_shutdown(&mut self) {
        self.running = None;
    }
}

impl Notice {
    fn into_outcome(self) -> Result<Waited> {
        match self {
            Self::StopRequested => Ok(Waited::Interrupted),
            Self::Fault(fault) => Err(fault),
        }
    }
}

/// Starts supervised threads, and tells them when the daemon is stopping.
#[derive(Clone)]
pub struct Threads {
    notify: Sender<Notice>,
    stopping: Done,
}

impl Threads {
    /// Runs `work` on a thread of its own. If it fails or panics, the daemon shuts down with that error.
    pub fn spawn(&self, name: &str, work: impl FnOnce() -> Result<()> + Send + 'static) -> io::Result<Done> {
        let (running, done) = crossbeam_channel::bounded(0);
        let notify = self.notify.clone();
        let panicked = anyhow!("the {name} thread panicked");
        std::thread::Builder::new().name(name.replace('\0', "")).spawn(move || {
            if let Err(fault) = catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(panicked)) {
                notify.send(Notice::Fault(fault)).ok();
            }
            drop(running);
        })?;
        Ok(done)
    }

    /// Asks the main thread for a shutdown.
    pub fn request_stop(&self) {
        self.notify.send(Notice::StopRequested).ok();
    }

    /// Whether the shutdown has begun.
    pub fn is_stopping(&self) -> bool {
        self.stopping.try_recv() == Err(TryRecvError::Disconnected)
    }

    /// Sleeps for `duration`, or until the shutdown begins. Says whether it has.
    pub fn stops_within(&self, duration: Duration) -> bool {
        self.stopping.recv_timeout(duration) == Err(RecvTimeoutError::Disconnected)
    }

    /// Disconnects when the shutdown begins.
    pub(crate) fn stop_signal(&self) -> Done {
        self.stopping.clone()
    }
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    #[test]
    fn a_fault_on_any_thread_ends_a_wait_for_another() {
        let supervisor = Supervisor::default();
        supervisor.threads().spawn("disk", || bail!("no space")).unwrap();
        assert_eq!(supervisor.wait_for(&crossbeam_channel::never()).unwrap_err().to_string(), "no space");
        supervisor.threads().spawn("buggy", || panic!("a bug")).unwrap();
        assert_eq!(supervisor.wait_until(|| false).unwrap_err().to_string(), "the buggy thread panicked");
    }

    #[test]
    fn a_thread_that_failed_is_not_taken_to_have_finished() {
        let supervisor = Supervisor::default();
        let fail = || supervisor.threads().spawn("disk", || bail!("no space")).unwrap();
        let done = fail();
        done.recv().ok();
        assert!(supervisor.wait_for(&done).is_err());

        supervisor.threads().request_stop();
        fail().recv().ok();
        assert!(supervisor.check().is_err());
        assert_eq!(supervisor.run("fine", || Ok(())).unwrap(), Waited::Finished);
    }

    #[test]
    fn a_stop_is_obeyed_while_work_hangs_and_reaches_threads_only_with_the_shutdown() {
        let mut supervisor = Supervisor::default();
        let threads = supervisor.threads();
        let hang = move || {
            threads.request_stop();
            threads.stops_within(Duration::from_secs(3600));
            Ok(())
        };
        assert_eq!(supervisor.run("hangs", hang).unwrap(), Waited::Interrupted);
        assert!(!supervisor.threads().is_stopping());
        supervisor.begin_shutdown();
        assert!(supervisor.threads().is_stopping());
        assert!(supervisor.threads().stops_within(Duration::from_secs(3600)));
    }
}
