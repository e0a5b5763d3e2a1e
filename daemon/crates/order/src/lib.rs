//! Puts events in event-time order behind a watermark, and replays the instances that late events belong to.
//!
//! A watermark `W` says that every event at or before `W` has arrived. [`Tracker`] works it out from what the inputs
//! do. A [`Sequencer`] holds events until it passes them, pairs and filters them, and gives out [`Step`]s. Any number
//! of streams can follow those, each through a [`Runner`] of its own. Nothing here touches a file or a clock: storage
//! comes in through [`Spill`](weir_spill::Spill), [`EventLog`] and [`VolumeStore`].

mod blocks;
mod doubts;
mod event_log;
pub mod format_1;
mod hold;
mod index;
mod input;
mod key;
mod reorder;
mod replay;
mod runner;
mod sequencer;
mod stage;
mod tracker;
mod waiting;

pub use event_log::EventLog;
pub use hold::{Hold, HoldCause};
pub use index::VolumeStore;
pub use input::Activity;
pub use reorder::Reorder;
pub use runner::{Counts, Instance, Outcome, RunError, Runner, RunnerState};
pub use sequencer::{Progress, Sequencer, Snapshot, Step};
pub use stage::{Dropped, Filter, PairingStage, Setup, StageState};
pub use tracker::{Allowance, Arrival, Clock, Tracker, TrackerState};
