//! A Parquet file as Arrow tables of about a batch's size.

mod int96;
mod nesting;
mod pages;

use std::collections::VecDeque;
use std::fmt::Display;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringViewArray};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ArrowBinaryType, ArrowStringType};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::ChunkReader;

use self::nesting::MAX_DEPTH;
use self::pages::SmallPages;
use super::document::Document;
use crate::DecodeError;
use crate::dataset::partition_columns;
use crate::record::table::{self, BATCH_BYTES, Writer};

/// The most rows that are read at a time.
const MAX_BATCH_ROWS: usize = 8192;
/// A row has to be written out to be rejected, and with a dictionary a few bytes can stand for any amount of text.
const MAX_ROW_BYTES: usize = 256 << 20;

/// A file whose footer has been read.
pub(super) struct ParquetFile<'a, R> {
    name: &'a str,
    file: SmallPages<R>,
    metadata: ArrowReaderMetadata,
}

impl<'a, R: ChunkReader + 'static> ParquetFile<'a, R> {
    pub fn open(name: &'a str, file: R) -> Result<Self, DecodeError> {
        let footer = file.len().checked_sub(4).and_then(|start| file.get_bytes(start, 4).ok());
        if file.len() < 12 || footer.is_none_or(|footer| !footer.starts_with(b"PAR")) {
            return Err(DecodeError::cut_off(name, "it has no Parquet footer"));
        }
        let file = SmallPages(Arc::new(file));
        if nesting::is_too_deep(&file) {
            return Err(DecodeError::new(name, format_args!("its columns are nested over {MAX_DEPTH} deep")));
        }
        // Without the writer's own Arrow schema every column comes in its plainest type. Strings come as views into
        // their pages, so what a dictionary expands to can be measured before it takes any memory.
        let options = ArrowReaderOptions::new()
            .with_skip_arrow_metadata(true)
            .with_arrow_string_type(Some(ArrowStringType::Utf8View))
            .with_arrow_binary_type(Some(ArrowBinaryType::BinaryView));
        let mut metadata = guarded(name, || ArrowReaderMetadata::load(&file, options.clone()))?;
        if let Some(schema) = int96::as_instants(&metadata) {
            let footer = metadata.metadata().clone();
            metadata = guarded(name, || ArrowReaderMetadata::try_new(footer, options.with_schema(schema)))?;
        }
        Ok(Self { name, file, metadata })
    }

    /// Its rows from the first, as tables.
    pub fn tables(&self) -> Tables<'_, R> {
        let batch_rows = Vec::from_iter(self.metadata.metadata().row_groups().iter().map(rows_per_batch));
        let groups = Vec::from_iter(0..batch_rows.len());
        let runs = groups.chunk_by(|&one, &other| batch_rows[one] == batch_rows[other]);
        let runs = runs.map(|groups| GroupRun { groups: groups.to_vec(), batch_rows: batch_rows[groups[0]] });
        Tables { file: self, runs: runs.collect(), reader: None, unsplit: Vec::new() }
    }

    /// Its rows from the first, as JSON objects.
    pub fn rows(&self) -> JsonRows<'_, R> {
        JsonRows { tables: self.tables(), write_row: Box::new(|_, _| {}), rows: 0..0, rows_read: 0 }
    }
}

/// Consecutive rows. Each table has at most [`BATCH_BYTES`], or else one row.
pub(super) struct Tables<'a, R> {
    file: &'a ParquetFile<'a, R>,
    runs: VecDeque<GroupRun>,
    reader: Option<ParquetRecordBatchReader>,
    /// Rows that have been read and may be too many for one table, the first last.
    unsplit: Vec<RecordBatch>,
}

/// Row groups that are read as one, so that small ones do not make small batches.
struct GroupRun {
    groups: Vec<usize>,
    batch_rows: usize,
}

impl<R: ChunkReader + 'static> Tables<'_, R> {
    pub fn next_table(&mut self) -> Result<Option<RecordBatch>, DecodeError> {
        let name = self.file.name;
        guarded(name, || self.split_next())
    }

    fn split_next(&mut self) -> Result<Option<RecordBatch>, Box<dyn std::error::Error>> {
        let next = match self.unsplit.pop() {
            Some(table) => Some(table),
            None => self.read()?,
        };
        let Some(mut table) = next else { return Ok(None) };
        let mut bytes = table::size(&table);
        while bytes > BATCH_BYTES && table.num_rows() > 1 {
            let half = table.num_rows() / 2;
            self.unsplit.push(table.slice(half, table.num_rows() - half));
            table = table.slice(0, half);
            bytes = table::size(&table);
        }
        if bytes > MAX_ROW_BYTES {
            return Err(format!("a row holds over {} MiB", MAX_ROW_BYTES >> 20).into());
        }
        Ok(Some(table))
    }

    fn read(&mut self) -> Result<Option<RecordBatch>, Box<dyn std::error::Error>> {
        loop {
            if let Some(table) = self.reader.as_mut().and_then(Iterator::next) {
                return Ok(Some(with_partitions(table?, self.file.name)?));
            }
            let Some(run) = self.runs.pop_front() else { return Ok(None) };
            let ParquetFile { file, metadata, .. } = self.file;
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone());
            self.reader = Some(builder.with_row_groups(run.groups).with_batch_size(run.batch_rows).build()?);
        }
    }
}

/// The rows of [`Tables`], one at a time.
pub(super) struct JsonRows<'a, R> {
    tables: Tables<'a, R>,
    write_row: Writer,
    /// The rows of the current table that are still to come.
    rows: Range<usize>,
    rows_read: u64,
}

impl<R: ChunkReader + 'static> Document for JsonRows<'_, R> {
    fn next_record(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>, DecodeError> {
        let name = self.tables.file.name;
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
            self.write_row = guarded(name, || table::row_writer(&table))?;
        }
    }
}

/// `table` with the columns that are in the path of its file.
fn with_partitions(table: RecordBatch, name: &str) -> Result<RecordBatch, arrow_schema::ArrowError> {
    let mut partitions = partition_columns(name);
    partitions.retain(|(column, _)| table.column_by_name(column).is_none());
    if partitions.is_empty() {
        return Ok(table);
    }
    let constant = |(column, value): (String, Option<String>)| -> (String, ArrayRef) {
        (column, Arc::new(StringViewArray::from_iter(std::iter::repeat_n(value.as_deref(), table.num_rows()))))
    };
    let names = table.schema_ref().fields().iter().map(|field| field.name().clone());
    RecordBatch::try_from_iter(names.zip(table.columns().to_vec()).chain(partitions.into_iter().map(constant)))
}

/// The Parquet library panics on some damaged files.
pub(super) fn guarded<T, E: Display>(name: &str, read: impl FnOnce() -> Result<T, E>) -> Result<T, DecodeError> {
    let result = catch_unwind(AssertUnwindSafe(read)).map_err(|_| DecodeError::new(name, "the Parquet is damaged"))?;
    result.map_err(|error| DecodeError::new(name, error))
}

/// How many of the group's rows come to about [`BATCH_BYTES`] of pages. It is a power of two, so that groups of
/// similar rows agree on it.
fn rows_per_batch(group: &RowGroupMetaData) -> usize {
    let bytes = group.columns().iter().map(|column| column.uncompressed_size()).fold(0, i64::saturating_add);
    let row_bytes = (bytes / group.num_rows().max(1)).max(1) as usize;
    let rows = (BATCH_BYTES / row_bytes).clamp(1, MAX_BATCH_ROWS);
    1 << rows.ilog2()
}
