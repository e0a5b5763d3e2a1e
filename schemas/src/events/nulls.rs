//! Columns of nulls. Most logs leave most columns empty, and each would take four bytes a row or more.

use std::sync::LazyLock;

use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::DataType;

use super::SCHEMA;

/// Batches of up to this many rows share their empty columns.
const SHARED_ROWS: usize = 1 << 15;

/// One for each type of column.
static SHARED: LazyLock<Vec<ArrayRef>> = LazyLock::new(|| {
    let mut types = Vec::from_iter(SCHEMA.fields().iter().map(|field| field.data_type()));
    types.sort_unstable();
    types.dedup();
    types.into_iter().map(|data_type| new_null_array(data_type, SHARED_ROWS)).collect()
});

/// A column of `rows` nulls.
pub(crate) fn nulls(data_type: &DataType, rows: usize) -> ArrayRef {
    let shared = SHARED.iter().find(|column| column.data_type() == data_type && rows <= SHARED_ROWS);
    shared.map_or_else(|| new_null_array(data_type, rows), |column| column.slice(0, rows))
}
