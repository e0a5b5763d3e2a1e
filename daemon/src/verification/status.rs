//! What a stream's thread shares with the rest of the daemon.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::Serialize;
use weir_order::Counts;
use weir_schemas::Time;
use weir_store::Position;

use crate::engine::Locked;

/// A stream that has been in one call for this long is taken to hang.
const STALL: Duration = Duration::from_secs(60);

/// How a stream is doing.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Status {
    /// How far its time has come.
    pub watermark: Option<Time>,
    /// What has become of its events.
    #[serde(flatten)]
    pub counts: Counts,
    /// Starts that were given up for want of an end.
    pub expired_starts: u64,
    /// Failures since it was started.
    pub failures: u64,
    /// Whether it has been given up until the next reload or restart.
    pub parked: bool,
    /// What is wrong at the moment.
    pub problem: Option<String>,
    /// The findings of every entry before this are in the ledger. `None` until it has been opened.
    #[serde(skip)]
    pub position: Option<Position>,
    /// Whether waiting for it would be in vain.
    #[serde(skip)]
    pub is_stuck: bool,
    /// Whether its instances are not all cases.
    #[serde(skip)]
    pub correlates: bool,
}

/// The two ends of a stream's thread meet here.
#[derive(Default)]
pub struct Shared {
    status: Mutex<Status>,
    in_call_since: Mutex<Option<Instant>>,
    abandoned: AtomicBool,
}

impl Shared {
    pub fn status(&self) -> Status {
        let mut status = self.status.locked().clone();
        if self.in_call_since.locked().is_some_and(|since| since.elapsed() > STALL) {
            status.problem = Some(format!("it has not returned for over {} seconds", STALL.as_secs()));
            status.is_stuck = true;
        }
        status
    }

    pub fn update(&self, change: impl FnOnce(&mut Status)) {
        change(&mut self.status.locked());
    }

    /// Makes a call into the stream. It fails once the thread has been abandoned, which thus writes nothing more.
    pub fn watch<T>(&self, call: impl FnOnce() -> weir_sdk::Result<T>) -> weir_sdk::Result<T> {
        *self.in_call_since.locked() = Some(Instant::now());
        let result = call();
        *self.in_call_since.locked() = None;
        if self.is_abandoned() { Err("it was stopped".into()) } else { result }
    }

    pub fn abandon(&self) {
        self.abandoned.store(true, Ordering::Relaxed);
    }

    pub fn is_abandoned(&self) -> bool {
        self.abandoned.load(Ordering::Relaxed)
    }
}
