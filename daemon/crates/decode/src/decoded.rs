//! What decoding makes of some records.

use serde::{Deserialize, Serialize};
use weir_schemas::Events;

/// The outcome of a run of records. Each record is an event, a reject or skipped.
#[derive(Clone, Debug, Default)]
pub struct Decoded {
    /// The events, in input order.
    pub events: Events,
    /// The records that could not be read.
    pub rejects: Vec<Reject>,
    /// How many were passed over on purpose, such as tombstones and what a preset does not count as work.
    pub skipped: u64,
}

impl Decoded {
    /// How many records there were.
    pub fn records(&self) -> u64 {
        (self.events.len() + self.rejects.len()) as u64 + self.skipped
    }
}

/// A record that could not be read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reject {
    /// Where it stood: `orders.csv:17`, or `orders[2]@1040` for an offset in a Kafka partition.
    pub position: String,
    /// The kind of fault.
    pub reason: Reason,
    /// The cause, with the value found and, where there is one, the setting that fixes it.
    pub message: String,
    /// The record as it arrived. Only an oversized one is cut short.
    pub record: Vec<u8>,
}

weir_schemas::words! {
    /// Why a record was rejected. The set is small and fixed, as it labels a metric.
    pub enum Reason {
        /// It is not well-formed in its format.
        Malformed = "malformed",
        /// It is over the size limit.
        TooLarge = "too-large",
        /// It has no activity or no time.
        MissingField = "missing-field",
        /// A time cannot be read, or could be read in two ways.
        BadTime = "bad-time",
        /// Another field has a value that it cannot have.
        BadValue = "bad-value",
        /// It ends before it starts.
        EndsBeforeStart = "ends-before-start",
        /// It is over a day ahead of the host's clock.
        Future = "future",
    }
}

/// One reading of a file that replaces or copies another, and so may repeat its events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rereading {
    /// Tells it from any other reading of the same source.
    pub key: String,
    /// The newest event that it may repeat.
    pub until: weir_schemas::Time,
}
