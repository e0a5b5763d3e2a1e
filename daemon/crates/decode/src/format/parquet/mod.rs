//! Parquet rows as JSON objects.

mod nesting;
mod pages;

use std::fmt::{Display, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, StructArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::Offset;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::file::reader::ChunkReader;

use self::nesting::MAX_DEPTH;
use self::pages::SmallPages;
use super::document::Document;
use crate::DecodeError;
use crate::record::json;

const BATCH_ROWS: usize = 2048;

pub(super) struct ParquetRows<'a> {
    name: &'a str,
    batches: ParquetRecordBatchReader,
    write_row: Writer,
    /// The rows of the current batch that are still to come.
    rows: std::ops::Range<usize>,
    rows_read: u64,
    text: String,
}

/// Appends one value of a column.
type Writer = Box<dyn Fn(usize, &mut String)>;

impl<'a> ParquetRows<'a> {
    pub fn new(name: &'a str, file: impl ChunkReader + 'static) -> Result<Self, DecodeError> {
        let footer = file.len().checked_sub(4).and_then(|start| file.get_bytes(start, 4).ok());
        if file.len() < 12 || footer.is_none_or(|footer| !footer.starts_with(b"PAR")) {
            return Err(DecodeError::cut_off(name, "it has no Parquet footer"));
        }
        let file = SmallPages(file);
        if nesting::is_too_deep(&file) {
            return Err(DecodeError::new(name, format_args!("its columns are nested over {MAX_DEPTH} deep")));
        }
        // Without the writer's own Arrow schema every column comes in its plainest type.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let batches = guarded(name, || {
            ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)?.with_batch_size(BATCH_ROWS).build()
        })?;
        Ok(Self { name, batches, write_row: Box::new(|_, _| {}), rows: 0..0, rows_read: 0, text: String::new() })
    }
}

impl Document for ParquetRows<'_> {
    fn next_record(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>, DecodeError> {
        loop {
            if let Some(row) = self.rows.next() {
                self.text.clear();
                (self.write_row)(row, &mut self.text);
                out.extend_from_slice(self.text.as_bytes());
                self.rows_read += 1;
                return Ok(Some(self.rows_read));
            }
            let batch: Option<RecordBatch> = guarded(self.name, || self.batches.next().transpose())?;
            let Some(batch) = batch else { return Ok(None) };
            self.rows = 0..batch.num_rows();
            self.write_row = guarded(self.name, || writer(&(Arc::new(StructArray::from(batch)) as ArrayRef)))?;
        }
    }
}

/// The Parquet library panics on some damaged files.
fn guarded<T, E: Display>(name: &str, read: impl FnOnce() -> Result<T, E>) -> Result<T, DecodeError> {
    let result = catch_unwind(AssertUnwindSafe(read)).map_err(|_| DecodeError::new(name, "the Parquet is damaged"))?;
    result.map_err(|error| DecodeError::new(name, error))
}

fn writer(column: &ArrayRef) -> Result<Writer, ArrowError> {
    let write: Writer = match column.data_type() {
        DataType::Struct(_) => object_writer(column.as_struct())?,
        DataType::List(_) => {
            let lists = column.as_list::<i32>();
            list_writer(lists.value_offsets().to_vec(), writer(lists.values())?, ['[', ']'])
        }
        DataType::Map(..) => {
            let maps = column.as_map();
            let (key, value) = (writer(&arrow_cast::cast(maps.keys(), &DataType::Utf8)?)?, writer(maps.values())?);
            let entry = move |row, out: &mut String| {
                key(row, out);
                out.push(':');
                value(row, out);
            };
            list_writer(maps.value_offsets().to_vec(), Box::new(entry), ['{', '}'])
        }
        DataType::Timestamp(unit, zone) => time_writer(column, *unit, zone.is_some())?,
        DataType::Utf8 => {
            let strings = column.as_string::<i32>().clone();
            Box::new(move |row, out| json::write_string(out, strings.value(row)))
        }
        // Older writers do not mark their strings as text.
        DataType::Binary if column.as_binary::<i32>().iter().flatten().all(|bytes| str::from_utf8(bytes).is_ok()) => {
            writer(&arrow_cast::cast(column, &DataType::Utf8)?)?
        }
        _ => shown_writer(column)?,
    };
    Ok(match column.logical_nulls() {
        Some(nulls) => {
            Box::new(move |row, out| if nulls.is_null(row) { out.push_str("null") } else { write(row, out) })
        }
        None => write,
    })
}

fn object_writer(objects: &StructArray) -> Result<Writer, ArrowError> {
    let mut members = Vec::new();
    for (field, column) in objects.fields().iter().zip(objects.columns()) {
        let mut lead = String::from(if members.is_empty() { "" } else { "," });
        json::write_string(&mut lead, field.name());
        members.push((lead + ":", writer(column)?));
    }
    Ok(Box::new(move |row, out| {
        out.push('{');
        for (lead, write) in &members {
            out.push_str(lead);
            write(row, out);
        }
        out.push('}');
    }))
}

fn list_writer(offsets: Vec<i32>, write_item: Writer, [open, close]: [char; 2]) -> Writer {
    Box::new(move |row, out| {
        out.push(open);
        for item in offsets[row]..offsets[row + 1] {
            out.extend((item > offsets[row]).then_some(','));
            write_item(item as usize, out);
        }
        out.push(close);
    })
}

/// A time that is not `in_utc` is written without a zone, so that `--timezone` applies to it.
fn time_writer(column: &ArrayRef, unit: TimeUnit, in_utc: bool) -> Result<Writer, ArrowError> {
    let counts = arrow_cast::cast(column, &DataType::Int64)?.as_primitive::<arrow_array::types::Int64Type>().clone();
    let instant = move |count: i64| match unit {
        TimeUnit::Second => Timestamp::from_second(count),
        TimeUnit::Millisecond => Timestamp::from_millisecond(count),
        TimeUnit::Microsecond => Timestamp::from_microsecond(count),
        TimeUnit::Nanosecond => Timestamp::from_microsecond(count.div_euclid(1000)),
    };
    Ok(Box::new(move |row, out| {
        out.push('"');
        match instant(counts.value(row)) {
            Ok(time) => _ = DateTimePrinter::new().print_datetime(&Offset::UTC.to_datetime(time), &mut *out),
            Err(_) => out.push_str("out of range"),
        }
        out.push_str(if in_utc { "Z\"" } else { "\"" });
    }))
}

/// Numbers, dates and the rest, as Arrow shows them.
fn shown_writer(column: &ArrayRef) -> Result<Writer, ArrowError> {
    let formatter = ArrayFormatter::try_new(column, &FormatOptions::new())?;
    let is_literal = column.data_type().is_numeric() || *column.data_type() == DataType::Boolean;
    let (mut text, mut ends) = (String::new(), vec![0]);
    for row in 0..column.len() {
        _ = write!(text, "{}", formatter.value(row));
        ends.push(text.len());
    }
    Ok(Box::new(move |row, out| match &text[ends[row]..ends[row + 1]] {
        "NaN" | "inf" | "-inf" if is_literal => out.push_str("null"),
        // pandas turns a column of integers into floats as soon as one is missing.
        value if is_literal => out.push_str(value.strip_suffix(".0").unwrap_or(value)),
        value => json::write_string(out, value),
    }))
}
