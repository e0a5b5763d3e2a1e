//! The timestamps of Spark and Hive. They are instants, but have no room to say so.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema, SchemaRef, TimeUnit};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::Type;

/// The file's schema with those columns in UTC, if it has any.
pub(super) fn as_instants(metadata: &ArrowReaderMetadata) -> Option<SchemaRef> {
    let leaves = metadata.parquet_schema().columns();
    let mut are_int96 = leaves.iter().map(|leaf| leaf.physical_type() == Type::INT96);
    are_int96.clone().any(|is_int96| is_int96).then(|| {
        let fields = metadata.schema().fields().iter().map(|field| in_utc(field, &mut are_int96));
        Arc::new(Schema::new(Vec::from_iter(fields)))
    })
}

/// `are_int96` has an item for each leaf, in order.
fn in_utc(field: &FieldRef, are_int96: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| in_utc(field, are_int96)).collect()),
        DataType::List(item) => DataType::List(in_utc(item, are_int96)),
        DataType::Map(entries, is_sorted) => DataType::Map(in_utc(entries, are_int96), *is_sorted),
        _ if are_int96.next() == Some(true) => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
