//! What the host does for a running command.

use std::cell::RefCell;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use weir_schemas::{Cell, Events, RecordBatch, Row};

use crate::Result;

/// A command's way to logs and results, under the standard flags. Notes for the user go straight to stderr.
pub trait Console {
    /// Decodes `logs` and hands over their events a batch at a time, stopping at the first error.
    fn events(&self, logs: &[PathBuf], order: Order, each: &mut dyn FnMut(&Events) -> Result<()>) -> Result<()>;

    /// The risk matrix of `logs`, as rows of [`Cell`].
    fn matrix(&self, logs: &[PathBuf]) -> Result<RecordBatch>;

    /// The format that `--format` or the extension of `-o` asks for.
    fn format(&self) -> Format;

    /// Writes the result as a table in that format, to stdout or `-o`. A command writes one result.
    fn write_table(&self, table: &RecordBatch) -> Result<()>;

    /// Writes the result as it is, to stdout or `-o`: the command's own JSON, or its own text for people.
    fn write_document(&self, bytes: &[u8]) -> Result<()>;
}

/// The order in which a command wants events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// As the files have them, with starts and ends not paired.
    Input,
    /// As a [`Stream`](crate::Stream) gets them: paired and in event-time order.
    EventTime,
    /// The same, but a log with no times is taken in its own order, with [ordinals](weir_schemas::Time::ordinal).
    Steps,
    /// In no order: each execution that risk counts as one row, with the attributes of its start and its end.
    Executions,
}

weir_schemas::words! {
    /// The form of a command's result.
    #[derive(Default)]
    pub enum Format {
        /// For people.
        #[default]
        Table = "table",
        /// Comma-separated values.
        Csv = "csv",
        /// JSON.
        Json = "json",
        /// A Parquet file.
        Parquet = "parquet",
    }
}

/// A console for tests, which gives the same events and matrix for any log and keeps what is written.
#[derive(Debug, Default)]
pub struct MemoryConsole {
    /// The events, given in this order whichever is asked for.
    pub events: Vec<Events>,
    /// The matrix.
    pub matrix: Vec<Cell>,
    /// The format asked for.
    pub format: Format,
    /// The tables written.
    pub tables: RefCell<Vec<RecordBatch>>,
    /// The bytes of the documents written.
    pub document: RefCell<Vec<u8>>,
}

impl Console for MemoryConsole {
    fn events(&self, _: &[PathBuf], _: Order, each: &mut dyn FnMut(&Events) -> Result<()>) -> Result<()> {
        self.events.iter().try_for_each(each)
    }

    fn matrix(&self, _: &[PathBuf]) -> Result<RecordBatch> {
        Ok(Cell::to_batch(&self.matrix))
    }

    fn format(&self) -> Format {
        self.format
    }

    fn write_table(&self, table: &RecordBatch) -> Result<()> {
        self.tables.borrow_mut().push(table.clone());
        Ok(())
    }

    fn write_document(&self, bytes: &[u8]) -> Result<()> {
        self.document.borrow_mut().extend(bytes);
        Ok(())
    }
}
