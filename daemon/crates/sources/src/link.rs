//! The contract between a source and the daemon.
//!
//! A source has inputs (files, partitions), each of which is in order by itself. It keeps nothing on disk: it sends
//! positions along with the events that they cover, the daemon commits both together, and after a restart the source
//! is handed the positions of the last commit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_decode::{Decoded, Decoder, Rereading};
use weir_schemas::Time;

use super::StartAt;

/// How far a source has read, under its own keys. What is stored here is part of the data directory's format.
pub type Positions = BTreeMap<String, serde_json::Value>;

/// Something that events come from.
pub trait Source: Send {
    /// Reads until the link stops or, when [`Link::once`] is set, until [`SourceReport::CaughtUp`] has been sent.
    ///
    /// Trouble that may pass is reported as [`InputState::Unreachable`] and retried. An error stops this source alone.
    fn run(&mut self, link: &Link) -> Result<(), SourceError>;

    /// The decoder of a source that takes any preset, which may have to [recall](Decoder::recall) before it runs.
    fn decoder(&self) -> Option<&Decoder> {
        None
    }

    /// Moves the `saved` positions on, while the source is not running. It never moves them back, since events that
    /// were read twice would be counted twice.
    fn reset(&mut self, _saved: &Positions, _to: StartAt) -> Result<Reset, SourceError> {
        Err(SourceError::Failed("a source of this type has no position to move".into()))
    }
}

/// The outcome of [`Source::reset`].
#[derive(Clone, Debug, PartialEq)]
pub struct Reset {
    /// What replaces the saved positions.
    pub positions: Positions,
    /// What will never be read, a line for each input. It is empty when nothing is passed over.
    pub gaps: Vec<String>,
}

/// Why [`Source::run`] gave up.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    /// The daemon is shutting down.
    #[error(transparent)]
    Stopped(#[from] Stopped),
    /// Going on would lose or misread events. The text gives the cause and what to do, and holds no secret.
    #[error("{0}")]
    Failed(String),
}

/// Reads the position saved under `key`.
pub(super) fn restore<T: DeserializeOwned>(key: &str, saved: &serde_json::Value) -> Result<T, SourceError> {
    T::deserialize(saved).map_err(|error| {
        SourceError::Failed(format!(
            "the saved position \"{key}\" is not of this type of source ({error}); rename the source"
        ))
    })
}

/// A position as it is saved.
pub(super) fn store(position: &impl Serialize) -> serde_json::Value {
    serde_json::to_value(position).expect("positions hold only text and numbers")
}

/// The daemon no longer listens.
#[derive(Debug, thiserror::Error)]
#[error("the daemon is stopping")]
pub struct Stopped;

/// What a source tells the daemon.
pub enum SourceReport {
    /// The full list of inputs. It is sent before any is read, even if empty, and again whenever it changes.
    Inputs(Vec<String>),
    /// Records, or only a step forward in position.
    Delivery(Box<Delivery>),
    /// How an input is doing. A delivery implies [`InputState::Reading`] until the next of these.
    Progress {
        /// The input's name.
        input: String,
        /// Its state.
        state: InputState,
        /// What is still unread: bytes of a file, messages of a partition.
        lag: u64,
    },
    /// Everything that the source held when it started has been delivered.
    CaughtUp,
    /// Events may have been lost outside weir, as in a copytruncate rotation with no copy. The text says where.
    Gap(String),
    /// A file was truncated or overwritten. Lines written just before may be lost, and there is no telling.
    Truncation,
    /// What is amiss but holds nothing up, such as a path that matches no file. It is sent whenever that changes.
    Warnings(Vec<String>),
}

/// Records of one input, and the positions that follow them.
#[derive(Default)]
pub struct Delivery {
    /// The input's name, which is empty when there are only positions that belong to no input.
    pub input: String,
    /// The records.
    pub decoded: Decoded,
    /// Changes to the source's [`Positions`]; `None` removes one.
    pub positions: Vec<(String, Option<serde_json::Value>)>,
    /// Whether these were already stored when the input was first seen, and so may be in any order.
    pub backfill: bool,
    /// Set if some of the events may have been delivered before.
    pub rereading: Option<Rereading>,
    /// Called once the records are durable, and dropped uncalled if they never become so.
    pub on_commit: Option<Box<dyn FnOnce() + Send>>,
}

/// Whether more can be expected of an input just now.
#[derive(Clone, Debug, PartialEq)]
pub enum InputState {
    /// There is more to read.
    Reading,
    /// It is connected and has been read to its end.
    AtEnd,
    /// It was at its end when it was last polled, at this time. An outage since then would not have been noticed
    /// yet, so it counts as idle only up to that time.
    WasAtEnd(Time),
    /// It has records that may not be read yet, as behind an open transaction. This is not silence either.
    Withheld,
    /// It cannot be reached, for the given reason. This is never taken for silence.
    Unreachable(String),
}

/// A source's channel to the daemon.
#[derive(Clone)]
pub struct Link {
    /// The source's name in the settings.
    pub name: Arc<str>,
    /// Whether to stop once caught up. A last line with no newline then counts as whole.
    pub once: bool,
    /// The positions of the last commit before this run.
    pub saved: Positions,
    /// The bounded queue that all sources share.
    pub reports: Sender<(Arc<str>, SourceReport)>,
    /// Never carries a message; it disconnects when the source should stop.
    pub stop: Receiver<std::convert::Infallible>,
}

impl Link {
    /// Sends a report, waiting while the queue is full.
    pub fn send(&self, report: SourceReport) -> Result<(), Stopped> {
        crossbeam_channel::select_biased! {
            recv(self.stop) -> _ => Err(Stopped),
            send(self.reports, (self.name.clone(), report)) -> sent => sent.map_err(|_| Stopped),
        }
    }

    /// Sends records.
    pub fn deliver(&self, delivery: Delivery) -> Result<(), Stopped> {
        self.send(SourceReport::Delivery(Box::new(delivery)))
    }

    /// Says how an input is doing.
    pub fn progress(&self, input: &str, state: InputState, lag: u64) -> Result<(), Stopped> {
        self.send(SourceReport::Progress { input: input.into(), state, lag })
    }

    /// Fails once the source should stop.
    pub fn check(&self) -> Result<(), Stopped> {
        if self.stop.try_recv() == Err(TryRecvError::Empty) { Ok(()) } else { Err(Stopped) }
    }

    /// Waits until the source should stop.
    pub fn wait(&self) -> Stopped {
        let Err(_disconnected) = self.stop.recv();
        Stopped
    }

    /// Waits for `duration`, or fails as soon as the source should stop.
    pub fn sleep(&self, duration: Duration) -> Result<(), Stopped> {
        if self.stop.recv_timeout(duration) == Err(RecvTimeoutError::Timeout) { Ok(()) } else { Err(Stopped) }
    }
}
