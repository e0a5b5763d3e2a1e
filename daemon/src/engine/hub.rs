//! What the daemon's threads share.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, Sender};
use weir_pipeline::Filter;
use weir_store::{DataDir, LogView};

use super::status::{IntakeStatus, SourceStatus};
use super::{Inbox, Mode};
use crate::plugins::Plugins;
use crate::risk::LiveRisk;
use crate::rules::LiveRules;
use crate::settings::Settings;
use crate::verification::Verification;

pub struct Hub {
    /// As they were at the start.
    pub settings: Settings,
    pub mode: Mode,
    pub dir: DataDir,
    pub log: LogView,
    /// Consumers apply it to what they read from the log.
    pub filter: Filter,
    pub inbox: Inbox,
    pub gates: crate::push::Gates,
    pub plugins: Plugins,
    pub risk: LiveRisk,
    pub rules: LiveRules,
    pub verification: Verification,
    pub sources: Mutex<BTreeMap<String, SourceStatus>>,
    pub intake: Mutex<IntakeStatus>,
    /// For histograms and other metrics that cannot be read from state at a scrape.
    pub registry: prometheus::Registry,
    /// Disconnects when sources should stop.
    pub stop: Done,
    stopper: Mutex<Option<Sender<Infallible>>>,
    problems: Mutex<BTreeMap<String, String>>,
    phase: Mutex<Phase>,
    notices: Sender<Notice>,
}

/// What consumers should be doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// Follow the log.
    Running,
    /// The log is complete: read it to its end, save and return.
    Finishing,
    /// The log will not grow: save and return promptly.
    Stopping,
}

/// What the main thread waits for.
pub enum Notice {
    Stop,
    Fault(anyhow::Error),
}

/// A channel that carries nothing, and disconnects when something is over.
pub type Done = Receiver<Infallible>;

/// A running thread.
pub struct Worker {
    pub done: Done,
}

impl Worker {
    pub fn wait(&self) {
        self.done.recv().ok();
    }
}

impl Hub {
    pub(super) fn new(
        settings: Settings,
        mode: Mode,
        dir: DataDir,
        log: LogView,
        inbox: Inbox,
    ) -> Result<(Arc<Self>, Receiver<Notice>)> {
        let (stopper, stop) = crossbeam_channel::bounded(0);
        let (notices, noticed) = crossbeam_channel::unbounded();
        let hub = Self {
            filter: Filter::new(&settings.filter)?,
            risk: LiveRisk::new(settings.risk.clone()),
            rules: LiveRules::default(),
            verification: Verification::open(&settings, mode, &dir, log.clone())?,
            settings,
            mode,
            dir,
            log,
            inbox,
            gates: Default::default(),
            plugins: Plugins::default(),
            sources: Mutex::default(),
            intake: Mutex::default(),
            registry: prometheus::Registry::new(),
            stop,
            stopper: Mutex::new(Some(stopper)),
            problems: Mutex::default(),
            phase: Mutex::new(Phase::Running),
            notices,
        };
        Ok((Arc::new(hub), noticed))
    }

    /// Runs `work` on a thread of its own. If it fails, the daemon shuts down with that error.
    pub fn spawn(&self, name: &str, work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Worker> {
        let (running, done) = crossbeam_channel::bounded(0);
        let (notices, panicked) = (self.notices.clone(), anyhow!("the {name} thread panicked"));
        std::thread::Builder::new().name(name.replace('\0', "")).spawn(move || {
            if let Err(fault) = catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(panicked)) {
                notices.send(Notice::Fault(fault)).ok();
            }
            drop(running);
        })?;
        Ok(Worker { done })
    }

    pub fn phase(&self) -> Phase {
        *self.phase.locked()
    }

    /// Whether the sources have been told to stop.
    pub fn is_stopping(&self) -> bool {
        self.stopper.locked().is_none()
    }

    /// Whether the sources have delivered what they held at the start, and the matrix and the streams hold it.
    pub fn is_caught_up(&self) -> bool {
        let caught_up_at = self.intake.locked().caught_up_at;
        caught_up_at
            .is_some_and(|position| self.risk.progress().counted >= position && self.verification.has_reached(position))
    }

    /// Sets or clears what is wrong with `part`, for `/healthz`. A change is logged.
    pub fn set_problem(&self, part: &str, problem: Option<String>) {
        let mut problems = self.problems.locked();
        match problem {
            Some(problem) if problems.get(part) != Some(&problem) => {
                tracing::error!("{part}: {problem}");
                problems.insert(part.into(), problem);
            }
            None if problems.remove(part).is_some() => tracing::info!("{part} works again"),
            _ => {}
        }
    }

    /// What is wrong, by part.
    pub fn problems(&self) -> BTreeMap<String, String> {
        let mut problems = self.problems.locked().clone();
        problems.extend(self.verification.problems());
        problems
    }

    pub(super) fn set_phase(&self, phase: Phase) {
        *self.phase.locked() = phase;
    }

    pub(super) fn request_stop(&self) {
        self.notices.send(Notice::Stop).ok();
    }

    pub(super) fn stop_sources(&self) {
        self.stopper.locked().take();
    }
}

/// Locks a mutex whose contents stay sound even if a holder panicked.
pub trait Locked<T> {
    fn locked(&self) -> MutexGuard<'_, T>;
}

impl<T> Locked<T> for Mutex<T> {
    fn locked(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
