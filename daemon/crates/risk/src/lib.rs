//! Counts overlapping executions into the hidden-concurrency matrix.
//!
//! A [`Survey`] takes a finished log and answers once. A [`Ledger`] follows a stream in any order of arrival, with its
//! history on a [`Shelf`]. Both pair starts with ends and count in the same way, and neither touches a file or a clock.

mod count;
mod error;
mod examples;
mod extent;
mod history;
mod ledger;
mod lift;
mod matrix;
mod pairing;
mod settings;
mod span;
mod spans;
mod survey;
mod tally;
#[cfg(test)]
mod tests;

pub use error::RiskError;
pub use history::{ChunkId, History, Shelf, Window};
pub use ledger::{Coverage, Ledger, LedgerState};
pub use matrix::{Grid, MIN_EXECUTIONS, Matrix};
pub use pairing::Pair;
pub use settings::{Counting, Limits, Scope, Weights};
pub use survey::{Executions, Survey};
