//! The values of Arrow columns as JSON. That is what they mean to a mapping, and how a reject shows its row.

use std::fmt::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, MapArray, RecordBatch, StringViewArray, StructArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::Offset;

use crate::record::json;

/// Appends the value in one row.
pub(crate) type Writer = Box<dyn Fn(usize, &mut String)>;

/// Writes each row as an object.
pub(crate) fn row_writer(table: &RecordBatch) -> Result<Writer, ArrowError> {
    object_writer(&StructArray::from(table.clone()))
}

pub(super) fn writer(column: &ArrayRef) -> Result<Writer, ArrowError> {
    let write: Writer = match column.data_type() {
        DataType::Struct(_) => object_writer(column.as_struct())?,
        DataType::List(_) => {
            let lists = column.as_list::<i32>();
            let items = used_items(lists.values(), lists.value_offsets());
            list_writer(lists.value_offsets(), writer(&items)?, ['[', ']'])
        }
        DataType::Map(..) => map_writer(column.as_map())?,
        DataType::Timestamp(unit, zone) => time_writer(column, *unit, zone.is_some())?,
        _ => match as_strings(column) {
            Some(strings) => Box::new(move |row, out| json::write_string(out, strings.value(row))),
            None => shown_writer(column)?,
        },
    };
    Ok(match column.logical_nulls() {
        Some(nulls) => {
            Box::new(move |row, out| if nulls.is_null(row) { out.push_str("null") } else { write(row, out) })
        }
        None => write,
    })
}

/// The column, if it holds text. Older Parquet writers do not mark their strings as such.
pub(super) fn as_strings(column: &ArrayRef) -> Option<StringViewArray> {
    match column.as_binary_view_opt() {
        Some(bytes) => bytes.clone().to_string_view().ok(),
        None => column.as_string_view_opt().cloned(),
    }
}

/// The items that the lists with these `offsets` hold. A slice of lists still has the items of all.
pub(crate) fn used_items(items: &ArrayRef, offsets: &[i32]) -> ArrayRef {
    let first = offsets[0] as usize;
    let end = offsets[offsets.len() - 1] as usize;
    items.slice(first, end - first)
}

/// `write_item` takes a place among the [`used_items`].
fn list_writer(offsets: &[i32], write_item: Writer, [open, close]: [char; 2]) -> Writer {
    let offsets = Vec::from_iter(offsets.iter().map(|offset| (offset - offsets[0]) as usize));
    Box::new(move |row, out| {
        out.push(open);
        for item in offsets[row]..offsets[row + 1] {
            out.extend((item > offsets[row]).then_some(','));
            write_item(item, out);
        }
        out.push(close);
    })
}

fn map_writer(maps: &MapArray) -> Result<Writer, ArrowError> {
    let write_key = writer(&used_items(maps.keys(), maps.value_offsets()))?;
    let write_value = writer(&used_items(maps.values(), maps.value_offsets()))?;
    let write_entry = move |entry, out: &mut String| {
        let key_start = out.len();
        write_key(entry, out);
        // JSON has only strings for keys.
        if !out[key_start..].starts_with('"') {
            let key = out.split_off(key_start);
            json::write_string(out, &key);
        }
        out.push(':');
        write_value(entry, out);
    };
    Ok(list_writer(maps.value_offsets(), Box::new(write_entry), ['{', '}']))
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

/// A time that is not `in_utc` is written without a zone, so that `--timezone` applies to it.
fn time_writer(column: &ArrayRef, unit: TimeUnit, in_utc: bool) -> Result<Writer, ArrowError> {
    let counts = arrow_cast::cast(column, &DataType::Int64)?.as_primitive::<Int64Type>().clone();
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
    let mut text = String::new();
    let mut ends = vec![0];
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
