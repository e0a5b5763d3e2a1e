//! A Parquet file as Arrow tables of about a batch's size.

mod int96;
mod nesting;
mod pages;

use std::collections::VecDeque;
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
use super::tables::{MAX_BATCH_ROWS, Tables, guarded};
use crate::DecodeError;
use crate::dataset::partition_columns;
use crate::record::table::BATCH_BYTES;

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
    pub fn tables(&self) -> Tables<'_> {
        let batch_rows = Vec::from_iter(self.metadata.metadata().row_groups().iter().map(rows_per_batch));
        let groups = Vec::from_iter(0..batch_rows.len());
        let runs = groups.chunk_by(|&one, &other| batch_rows[one] == batch_rows[other]);
        let runs = runs.map(|groups| GroupRun { groups: groups.to_vec(), batch_rows: batch_rows[groups[0]] });
        let mut runs = VecDeque::from_iter(runs);
        let mut reader = None;
        Tables::new(self.name, move || guarded(self.name, || self.read(&mut runs, &mut reader)))
    }

    fn read(
        &self,
        runs: &mut VecDeque<GroupRun>,
        reader: &mut Option<ParquetRecordBatchReader>,
    ) -> Result<Option<RecordBatch>, Box<dyn std::error::Error>> {
        loop {
            if let Some(table) = reader.as_mut().and_then(Iterator::next) {
                return Ok(Some(with_partitions(table?, self.name)?));
            }
            let Some(run) = runs.pop_front() else { return Ok(None) };
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), self.metadata.clone());
            *reader = Some(builder.with_row_groups(run.groups).with_batch_size(run.batch_rows).build()?);
        }
    }
}

/// Row groups that are read as one, so that small ones do not make small batches.
struct GroupRun {
    groups: Vec<usize>,
    batch_rows: usize,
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

/// How many of the group's rows come to about [`BATCH_BYTES`] of pages. It is a power of two, so that groups of
/// similar rows agree on it.
fn rows_per_batch(group: &RowGroupMetaData) -> usize {
    let bytes = group.columns().iter().map(|column| column.uncompressed_size()).fold(0, i64::saturating_add);
    let row_bytes = (bytes / group.num_rows().max(1)).max(1) as usize;
    let rows = (BATCH_BYTES / row_bytes).clamp(1, MAX_BATCH_ROWS);
    1 << rows.ilog2()
}
