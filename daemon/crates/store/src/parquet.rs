//! Tables as Parquet files.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, Encoding};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use weir_schemas::Row;

use crate::{AtPath, StoreError, write_atomically};

/// A row group is built in memory, at several times its final size.
const ROW_GROUP: usize = 1 << 17;

/// `rows` as batches of a modest size.
pub fn batches<R: Row>(mut rows: impl Iterator<Item = R>) -> impl Iterator<Item = RecordBatch> {
    std::iter::from_fn(move || {
        let rows: Vec<R> = rows.by_ref().take(8192).collect();
        (!rows.is_empty()).then(|| R::to_batch(&rows))
    })
}

/// Writes `batches`, which have the given schema, to `out`.
pub fn encode(
    out: impl Write + Send,
    schema: SchemaRef,
    batches: impl IntoIterator<Item = RecordBatch>,
) -> io::Result<()> {
    // Readers prune by time. Statistics on text would double the cost of writing.
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(ROW_GROUP))
        .set_statistics_enabled(EnabledStatistics::None)
        // These are too many for a dictionary to pay, and Snappy finds their repeats.
        .set_column_dictionary_enabled("case".into(), false)
        .set_column_dictionary_enabled("attributes".into(), false);
    for time in schema.fields().iter().filter(|field| matches!(field.data_type(), DataType::Timestamp(..))) {
        let column = || time.name().as_str().into();
        properties = properties
            .set_column_statistics_enabled(column(), EnabledStatistics::Chunk)
            .set_column_dictionary_enabled(column(), false)
            .set_column_encoding(column(), Encoding::DELTA_BINARY_PACKED);
    }
    let mut writer = ArrowWriter::try_new(out, schema, Some(properties.build())).map_err(unwrap_io)?;
    batches.into_iter().try_for_each(|batch| writer.write(&batch)).map_err(unwrap_io)?;
    writer.close().map(drop).map_err(unwrap_io)
}

/// Keeps the system's own error, by which a full disk is known.
fn unwrap_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        error => error.into(),
    }
}

/// Writes one table to `path`, where it is never seen half written.
pub fn write(path: &Path, table: &RecordBatch) -> Result<(), StoreError> {
    write_atomically(path, |file| encode(file, table.schema(), [table.clone()]))
}

/// Reads a whole file that weir wrote.
pub fn read(path: &Path) -> Result<RecordBatch, StoreError> {
    read_without(path, &[])
}

/// The same without the columns to `skip`.
pub fn read_without(path: &Path, skip: &[&str]) -> Result<RecordBatch, StoreError> {
    let decode = |file| -> Result<RecordBatch, ParquetError> {
        let builder = ParquetRecordBatchReaderBuilder::try_new(file)?;
        let fields = builder.schema().fields();
        let wanted =
            Vec::from_iter((0..fields.len()).filter(|&column| !skip.contains(&fields[column].name().as_str())));
        let empty = RecordBatch::new_empty(builder.schema().project(&wanted)?.into());
        let projection = ProjectionMask::roots(builder.parquet_schema(), wanted);
        let rows = usize::try_from(builder.metadata().file_metadata().num_rows()).unwrap_or(0);
        Ok(builder
            .with_projection(projection)
            .with_batch_size(rows.max(1))
            .build()?
            .next()
            .transpose()?
            .unwrap_or(empty))
    };
    decode(File::open(path).at(path)?).map_err(|error| StoreError::damaged(path, error))
}
