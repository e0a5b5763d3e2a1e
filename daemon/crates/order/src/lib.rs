//! Puts events in event-time order behind a watermark, and replays the instances that late events belong to.
//!
//! A watermark `W` says that every event at or before `W` has arrived. [`Tracker`] works it out from what the inputs
//! do. [`Reorder`] holds events until it passes them, [`Pairer`] gives each end its start, and [`Runner`] drives a
//! [`Stream`] with both. Nothing here touches a file or a clock: storage comes in through [`Spill`], [`History`] and
//! [`Shelf`].

mod doubts;
mod index;
mod input;
pub mod ipc;
mod key;
mod pairer;
mod reorder;
mod replay;
mod runner;
mod sort;
mod state;
mod stragglers;
mod stream;
mod tracker;
mod waiting;

pub use index::Shelf;
pub use input::Activity;
pub use pairer::Pairer;
pub use reorder::{Reorder, Spill, Unspilled};
pub use runner::{Bounds, History, Instance, Outcome, RunError, Runner};
pub use state::{Counts, RunnerState};
pub use stream::{Found, Stream, StreamError};
pub use tracker::{Arrival, Clock, Tracker, TrackerState};
