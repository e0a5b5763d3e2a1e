//! Counts overlapping executions into the hidden-concurrency matrix.
//!
//! A [`BatchCounter`] takes a finished log and answers once. An [`IncrementalCounter`] follows a stream in any order of
//! arrival, with its history in an [`ExecutionStore`]. [`Slices`] spread a log over many machines. All count
//! in the same way, and none touches a file or a clock.

mod batch;
mod count;
mod error;
mod estimates;
mod examples;
mod extent;
pub mod format_1;
mod history;
mod id_pattern;
mod incremental;
mod lift;
mod matrix;
mod removal;
mod settings;
mod sharing;
mod slices;
mod sorted_spans;
mod span;
mod spans;
mod summary;
mod tally;
#[cfg(test)]
mod tests;

pub use batch::BatchCounter;
pub use error::RiskError;
pub use estimates::RECENT;
pub use history::{ALL_TIME, ChunkId, Ends, ExecutionStore, History, Window, window_until};
pub use id_pattern::IdPattern;
pub use incremental::{CounterState, IncrementalCounter};
pub use matrix::{Evidence, Grid, MIN_EXECUTIONS, Matrix, Measure};
pub use removal::Removal;
pub use settings::{Counting, Limits, Scope, Weights};
pub use slices::{PartialCount, SliceCounter, Slices, matrices_of, reach_of};

/// Counts executions: rows that have a start. Those that are not work are in no matrix.
pub trait Counter {
    /// Takes more of them.
    fn add(&mut self, executions: &weir_schemas::Events) -> Result<(), RiskError>;
    /// Takes back some that it was given, as when a later row has paired their starts and ends anew.
    fn remove(&mut self, executions: &weir_schemas::Events) -> Result<(), RiskError>;
}
