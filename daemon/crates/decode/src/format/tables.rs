//! Arrow tables of about a batch's size, from a Parquet file or from memory.

use std::fmt::Display;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{ArrowError, DataType, FieldRef, Schema};

use super::document::Document;
use crate::DecodeError;
use crate::record::table::{self, BATCH_BYTES, Writer};

/// The most rows that are read at a time.
pub(super) const MAX_BATCH_ROWS: usize = 8192;
/// A row has to be written out to be rejected, and with a dictionary a few bytes can stand for any amount of text.
const MAX_ROW_BYTES: usize = 256 << 20;

type Next = Result<Option<RecordBatch>, DecodeError>;

/// Consecutive rows, with columns of the plainest types. Each table has at most [`BATCH_BYTES`], or else one row.
pub(crate) struct Tables<'a> {
    name: &'a str,
    read: Box<dyn FnMut() -> Next + 'a>,
    /// Rows that have been read and may be too many for one table, the first last.
    unsplit: Vec<RecordBatch>,
}

impl<'a> Tables<'a> {
    /// `read` gives tables whose columns have the plainest types already.
    pub(super) fn new(name: &'a str, read: impl FnMut() -> Next + 'a) -> Self {
        Self { name, read: Box::new(read), unsplit: Vec::new() }
    }

    /// The rows of `batches`, of any size and with columns of any type.
    pub fn of_batches(name: &'a str, batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + 'a) -> Self {
        let mut pieces = batches.flat_map(|batch| match batch {
            Ok(batch) => Vec::from_iter(pieces(&batch).map(Ok)),
            Err(error) => vec![Err(error)],
        });
        Self::new(name, move || guarded(name, || pieces.next().map(|piece| plainest(&piece?)).transpose()))
    }

    pub fn next_table(&mut self) -> Next {
        let next = match self.unsplit.pop() {
            Some(table) => Some(table),
            None => (self.read)()?,
        };
        let Some(table) = next else { return Ok(None) };
        guarded(self.name, || self.first_of(table)).map(Some)
    }

    /// The same rows, as JSON objects.
    pub fn rows(self) -> JsonRows<'a> {
        JsonRows { tables: self, write_row: Box::new(|_, _| {}), rows: 0..0, rows_read: 0 }
    }

    fn first_of(&mut self, mut table: RecordBatch) -> Result<RecordBatch, String> {
        let mut bytes = table::size(&table);
        while bytes > BATCH_BYTES && table.num_rows() > 1 {
            let half = table.num_rows() / 2;
            self.unsplit.push(table.slice(half, table.num_rows() - half));
            table = table.slice(0, half);
            bytes = table::size(&table);
        }
        if bytes > MAX_ROW_BYTES {
            return Err(format!("a row holds over {} MiB", MAX_ROW_BYTES >> 20));
        }
        Ok(table)
    }
}

/// The rows of [`Tables`], one at a time.
pub(crate) struct JsonRows<'a> {
    tables: Tables<'a>,
    write_row: Writer,
    /// The rows of the current table that are still to come.
    rows: Range<usize>,
    rows_read: u64,
}

impl Document for JsonRows<'_> {
    fn next_record(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>, DecodeError> {
        loop {
            if let Some(row) = self.rows.next() {
                let mut text = String::new();
                (self.write_row)(row, &mut text);
                out.extend_from_slice(text.as_bytes());
                self.rows_read += 1;
                return Ok(Some(self.rows_read));
            }
            let Some(table) = self.tables.next_table()? else { return Ok(None) };
            self.rows = 0..table.num_rows();
            self.write_row = guarded(self.tables.name, || table::row_writer(&table))?;
        }
    }
}

/// The Parquet library panics on some damaged files.
pub(super) fn guarded<T, E: Display>(name: &str, read: impl FnOnce() -> Result<T, E>) -> Result<T, DecodeError> {
    let result = catch_unwind(AssertUnwindSafe(read)).map_err(|_| DecodeError::new(name, "the Parquet is damaged"))?;
    result.map_err(|error| DecodeError::new(name, error))
}

fn pieces(batch: &RecordBatch) -> impl Iterator<Item = RecordBatch> {
    let rows = batch.num_rows();
    (0..rows).step_by(MAX_BATCH_ROWS).map(move |first| batch.slice(first, MAX_BATCH_ROWS.min(rows - first)))
}

/// `table` with the types that its columns would have if they came from Parquet.
fn plainest(table: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let schema = Schema::new(Vec::from_iter(table.schema_ref().fields().iter().map(plainest_field)));
    let columns = table.columns().iter().zip(schema.fields());
    let columns =
        columns.map(|(column, field)| arrow_cast::cast(column, field.data_type())).collect::<Result<_, _>>()?;
    RecordBatch::try_new_with_options(
        schema.into(),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(table.num_rows())),
    )
}

fn plainest_field(field: &FieldRef) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(plainest_type(field.data_type())))
}

fn plainest_type(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        Utf8 | LargeUtf8 => Utf8View,
        Binary | LargeBinary => BinaryView,
        Dictionary(_, values) => plainest_type(values),
        RunEndEncoded(_, values) => plainest_type(values.data_type()),
        List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
            List(plainest_field(item))
        }
        Struct(fields) => Struct(fields.iter().map(plainest_field).collect()),
        Map(entries, is_sorted) => Map(plainest_field(entries), *is_sorted),
        other => other.clone(),
    }
}
