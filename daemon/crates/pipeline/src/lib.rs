//! Reads, pairs, filters and analyses events: values in, values out.
//!
//! ```text
//!                                                  +-> risk
//! input -> drop duplicates -> names -> pair -> filter
//!                                                  +-> in event-time order -> a stream -> findings
//! ```
//!
//! A [`Pipeline`] answers once for a finished log. A daemon runs the same stages on a log that grows: [`IncrementalRisk`]
//! for the matrix, and a [`Sequencer`](weir_order::Sequencer) for streams. `examples/orders.rs` uses it.

mod error;
mod executions;
mod filter;
pub mod format_1;
mod incremental;
mod input;
mod latest;
mod pipeline;
mod risk;

pub use error::Error;
pub use executions::{Coverage, RowCounts};
pub use filter::{Filter, FilterError, FilterSettings};
pub use incremental::{IncrementalRisk, PairedSoFar, RiskState, Stores};
pub use input::{Batches, Input, Lifecycles, Logs, Reading, Rejects, ensure_mostly_read};
pub use latest::{Budget, Gatherer, Latest};
pub use pipeline::{Pipeline, last_words};
pub use risk::{Counted, Risk, RiskOptions, Stretch, unread_in, why_no_executions, why_no_overlaps};
