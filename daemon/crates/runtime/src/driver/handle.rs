//! How other threads watch a consumer's thread, ask it questions and stop it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use crossbeam_channel::Sender;
use serde::Serialize;
use weir_store::{Pin, Position};

use crate::supervisor::Done;
use crate::sync::Locked;

/// How long a consumer has to answer a request, or to save and stop.
const TIMEOUT: Duration = Duration::from_secs(10);
/// A consumer that has been in one watched call for this long is taken to hang.
const STALL: Duration = Duration::from_secs(60);

pub type Request<C> = Box<dyn FnOnce(&mut C) + Send>;

/// How a consumer is doing.
#[derive(Clone, Debug, Default, Serialize)]
pub struct DriverStatus {
    /// Failures since it was started.
    pub failures: u64,
    /// Whether it has been given up until the next reload or restart.
    pub parked: bool,
    /// What is wrong at the moment.
    pub problem: Option<String>,
    /// It has dealt with every entry before this. `None` until its first turn has ended.
    #[serde(skip)]
    pub position: Option<Position>,
    /// Whether waiting for it would be in vain.
    #[serde(skip)]
    pub is_stuck: bool,
}

/// Owns a consumer's thread, which is asked to stop when this is dropped.
pub struct Worker<C> {
    handle: Handle<C>,
    done: Done,
    /// Keeps history for a parked consumer, whose thread has ended.
    _pin: Arc<Pin>,
}

impl<C> Worker<C> {
    pub(super) fn new(shared: Arc<Shared>, requests: Sender<Request<C>>, done: Done, pin: Arc<Pin>) -> Self {
        Self { handle: Handle { shared, requests }, done, _pin: pin }
    }

    /// For its status, and for questions.
    pub fn handle(&self) -> Handle<C> {
        Handle { shared: self.handle.shared.clone(), requests: self.handle.requests.clone() }
    }

    /// Disconnects when the thread has ended.
    pub fn done(&self) -> &Done {
        &self.done
    }

    /// Asks the consumer to read to the end of the log, which must be complete, and then to save and stop.
    pub fn finish(&self) {
        self.handle.shared.enter(Phase::Finishing);
    }

    /// Asks the consumer to save and stop promptly.
    pub fn stop(&self) -> Stopping {
        self.handle.shared.enter(Phase::Stopping);
        Stopping { shared: self.handle.shared.clone(), done: self.done.clone(), deadline: Instant::now() + TIMEOUT }
    }
}

impl<C> Drop for Worker<C> {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A consumer that has been asked to stop.
pub struct Stopping {
    shared: Arc<Shared>,
    done: Done,
    deadline: Instant,
}

impl Stopping {
    /// Waits for it, however long that takes.
    pub fn wait(self) {
        self.done.recv().ok();
    }

    /// Waits for it a while. One that does not stop is left behind, and is later restored from its last checkpoint.
    pub fn wait_or_abandon(self) {
        if !self.shared.status().is_stuck {
            self.done.recv_deadline(self.deadline).ok();
        }
        self.shared.watchdog.abandoned.store(true, Ordering::Relaxed);
    }
}

/// Asks a consumer's thread questions.
pub struct Handle<C> {
    shared: Arc<Shared>,
    requests: Sender<Request<C>>,
}

impl<C> Handle<C> {
    /// How the consumer is doing.
    pub fn status(&self) -> DriverStatus {
        self.shared.status()
    }

    /// Has the thread answer `question` between two turns. It fails if the consumer has a problem, or stays busy.
    pub fn ask<T: Send + 'static>(&self, question: impl FnOnce(&mut C) -> T + Send + 'static) -> Result<T> {
        if let Some(problem) = self.status().problem {
            bail!(problem);
        }
        let (reply, answer) = crossbeam_channel::bounded(1);
        let request: Request<C> = Box::new(move |consumer| drop(reply.send(question(consumer))));
        let sent = self.requests.try_send(request).ok();
        sent.and_then(|()| answer.recv_timeout(TIMEOUT).ok()).context("it is busy")
    }
}

/// Times a consumer's calls into code that may hang, so that other threads can tell when it does.
#[derive(Default)]
pub struct Watchdog {
    in_call_since: Mutex<Option<Instant>>,
    abandoned: AtomicBool,
}

impl Watchdog {
    /// Makes a call. It fails once the thread has been abandoned, which thus writes nothing more.
    pub fn watch<T>(&self, call: impl FnOnce() -> weir_sdk::Result<T>) -> weir_sdk::Result<T> {
        *self.in_call_since.locked() = Some(Instant::now());
        let result = call();
        *self.in_call_since.locked() = None;
        if self.is_abandoned() { Err("it was stopped".into()) } else { result }
    }

    /// Whether the thread is no longer waited for, so that another may have taken its place.
    pub fn is_abandoned(&self) -> bool {
        self.abandoned.load(Ordering::Relaxed)
    }

    fn is_stalled(&self) -> bool {
        self.in_call_since.locked().is_some_and(|since| since.elapsed() > STALL)
    }
}

/// What a consumer should be doing. It only moves forwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Running,
    Finishing,
    Stopping,
}

/// What a consumer's thread shares with its handles.
pub struct Shared {
    pub watchdog: Arc<Watchdog>,
    status: Mutex<DriverStatus>,
    phase: Mutex<Phase>,
    phase_changed: Condvar,
}

impl Shared {
    pub fn new(watchdog: Arc<Watchdog>) -> Self {
        Self { watchdog, status: Mutex::default(), phase: Mutex::new(Phase::Running), phase_changed: Condvar::new() }
    }

    pub fn update(&self, change: impl FnOnce(&mut DriverStatus)) {
        change(&mut self.status.locked());
    }

    pub fn phase(&self) -> Phase {
        *self.phase.locked()
    }

    /// Sleeps for `duration`, or until the consumer is asked to stop. Says whether it has been.
    pub fn stops_within(&self, duration: Duration) -> bool {
        let goes_on = |phase: &mut Phase| *phase != Phase::Stopping;
        let waited = self.phase_changed.wait_timeout_while(self.phase.locked(), duration, goes_on);
        *waited.unwrap_or_else(PoisonError::into_inner).0 == Phase::Stopping
    }

    fn enter(&self, next: Phase) {
        let mut phase = self.phase.locked();
        *phase = next.max(*phase);
        self.phase_changed.notify_all();
    }

    fn status(&self) -> DriverStatus {
        let mut status = self.status.locked().clone();
        if self.watchdog.is_stalled() {
            status.problem = Some(format!("it has not returned for over {} seconds", STALL.as_secs()));
            status.is_stuck = true;
        }
        status
    }
}
