//! Reads, pairs, filters and analyses events.

mod filter;

pub use filter::{Filter, FilterError, FilterSettings, Split, SplitWatch, WholeExecutions};
