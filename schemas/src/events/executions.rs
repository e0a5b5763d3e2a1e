//! Executions as the table that a daemon stores, and that users query.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, StringArray};

use super::{Event, Events};
use crate::TableError;

/// The table's columns. Each holds that of the events of the same name, except that `end` holds `time`.
pub const EXECUTION_COLUMNS: [&str; 11] = [
    "process",
    "case",
    "activity",
    "start",
    "end",
    "status",
    "resources",
    "reads",
    "attributes",
    "environment",
    "verify_only",
];

impl Events {
    /// The table of these executions, in which `status` and `verify_only` are never null.
    pub fn to_executions_table(&self) -> RecordBatch {
        let column = |name| -> ArrayRef {
            match name {
                "status" => Arc::new(StringArray::from_iter_values(self.iter().map(|event| event.status().as_str()))),
                "verify_only" => Arc::new(BooleanArray::from(Vec::from_iter(self.iter().map(Event::verify_only)))),
                name => self.batch[Self::column_of_executions(name)].clone(),
            }
        };
        let columns = EXECUTION_COLUMNS.map(|name| (name, column(name), true));
        RecordBatch::try_from_iter_with_nullable(columns).expect("columns of one length")
    }

    /// The executions of such a table, which may lack columns.
    pub fn from_executions_table(table: &RecordBatch) -> Result<Self, TableError> {
        let column = |name| Some((Self::column_of_executions(name), table.column_by_name(name)?.clone()));
        let batch = RecordBatch::try_from_iter(EXECUTION_COLUMNS.into_iter().filter_map(column));
        Self::try_from(&batch.map_err(|_| TableError::Missing("activity".into()))?)
    }

    /// The column of the events that a column of that table holds.
    pub fn column_of_executions(name: &str) -> &str {
        if name == "end" { "time" } else { name }
    }
}
