//! Any Arrow table as text, CSV or JSON.

use std::io::{self, Write};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMicrosecondType, UInt64Type};
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Schema, TimeUnit};
use comfy_table::{CellAlignment, Table, presets};
use serde_json::{Map, Value};
use weir_report::escape;
use weir_schemas::Time;

/// The rows of a batch as JSON objects.
pub fn json_rows(batch: &RecordBatch) -> impl Iterator<Item = Map<String, Value>> {
    let names = || batch.schema_ref().fields().iter().map(|field| field.name().clone());
    (0..batch.num_rows()).map(move |row| names().zip(values(batch, row)).collect())
}

pub fn write_json(out: &mut dyn Write, batches: impl IntoIterator<Item = RecordBatch>) -> io::Result<()> {
    let mut separator = "\n";
    out.write_all(b"[")?;
    for batch in batches {
        for row in json_rows(&batch) {
            out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
            serde_json::to_writer(&mut *out, &row)?;
        }
    }
    out.write_all(b"\n]\n")
}

pub fn write_csv(
    out: &mut dyn Write,
    schema: &Schema,
    batches: impl IntoIterator<Item = RecordBatch>,
) -> io::Result<()> {
    let plain = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut out = csv::Writer::from_writer(out);
    out.write_record(schema.fields().iter().map(|field| field.name())).map_err(plain)?;
    for batch in batches {
        for row in 0..batch.num_rows() {
            out.write_record(values(&batch, row).map(|value| escape::cell(&text(value)).into_owned()))
                .map_err(plain)?;
        }
    }
    out.flush()
}

pub fn write_text(
    out: &mut dyn Write,
    schema: &Schema,
    batches: impl IntoIterator<Item = RecordBatch>,
) -> io::Result<()> {
    let columns: Vec<_> =
        schema.fields().iter().map(|field| (field.name().as_str(), field.data_type().is_numeric())).collect();
    let rounded = |value: Value| match value.as_f64() {
        Some(number) if value.is_f64() => format!("{number:.3}"),
        _ => text(value),
    };
    let mut rows = Vec::new();
    for batch in batches {
        rows.extend((0..batch.num_rows()).map(|row| values(&batch, row).map(rounded).collect()));
    }
    out.write_all(aligned(&columns, rows).as_bytes())
}

/// Rows under their `columns`, each a heading and whether it holds numbers.
pub fn aligned(columns: &[(&str, bool)], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(columns.iter().map(|(heading, _)| heading));
    table.add_rows(
        rows.into_iter().map(|row| Vec::from_iter(row.iter().map(|cell| escape::terminal(cell).into_owned()))),
    );
    for (column, &(_, is_number)) in table.column_iter_mut().zip(columns) {
        column.set_padding((0, 2)).set_cell_alignment(if is_number {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
    }
    table.trim_fmt() + "\n"
}

fn values(batch: &RecordBatch, row: usize) -> impl Iterator<Item = Value> {
    batch.columns().iter().map(move |column| value(column, row))
}

fn value(array: &dyn Array, row: usize) -> Value {
    match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).into(),
        DataType::UInt64 => array.as_primitive::<UInt64Type>().value(row).into(),
        DataType::Float64 => array.as_primitive::<Float64Type>().value(row).into(),
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            Time(array.as_primitive::<TimestampMicrosecondType>().value(row)).to_string().into()
        }
        DataType::List(_) => {
            let items = array.as_list::<i32>().value(row);
            (0..items.len()).map(|item| value(&items, item)).collect()
        }
        other => {
            let shown = arrow_cast::display::array_value_to_string(array, row).unwrap_or_default();
            if other.is_numeric() { shown.parse().unwrap_or(Value::Null) } else { shown.into() }
        }
    }
}

fn text(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        Value::Array(items) => items.into_iter().map(text).collect::<Vec<_>>().join("; "),
        other => other.to_string(),
    }
}
