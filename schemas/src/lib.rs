//! The Arrow tables that weir's parts exchange.
//!
//! [`Events`] is the hot table and is read in place. The small ones are declared with [`table!`] and convert to and
//! from plain rows.

mod cell;
mod digest;
mod doubt;
mod events;
mod finding;
pub mod spans;
mod table;
mod time;

pub use arrow_array::RecordBatch;
pub use cell::Cell;
pub use digest::digest;
pub use doubt::Doubt;
pub use events::{EXECUTION_COLUMNS, Element, Event, Events, EventsBuilder, Lifecycle, NewEvent, Status};
pub use finding::{Finding, FindingKind, FindingStatus, Severity};
pub use table::{Column, Row, TableError};
pub use time::Time;

/// The file by which a data directory is known. It holds the format version.
pub const DATA_DIR_MARKER: &str = "weir-format";

#[doc(hidden)]
pub mod macro_support {
    pub use crate::table::{assemble, field, read_column, read_word};
    pub use arrow_array::{Array, ArrayRef};
    pub use arrow_schema::{DataType, Schema};
}
