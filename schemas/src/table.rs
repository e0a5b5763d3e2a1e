//! Tables declared as plain structs, one field a column.

use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMicrosecondType, UInt64Type};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
    UInt64Array,
};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::Time;

/// Why a batch is not the table it should be.
#[derive(Debug, thiserror::Error, PartialEq)]
pub enum TableError {
    /// A required column is absent.
    #[error("column `{0}` is missing")]
    Missing(String),
    /// A column holds another type.
    #[error("column `{column}` is {found}, not {expected}")]
    Type {
        /// The column's name.
        column: String,
        /// What it holds.
        found: DataType,
        /// What it should hold.
        expected: DataType,
    },
    /// A value is null, or a word that the column does not allow.
    #[error("column `{0}` has a missing or unknown value in row {1}")]
    Value(String, usize),
}

/// A struct that is one row of a table. [`table!`](crate::table!) implements it.
pub trait Row: Sized {
    /// The table's columns.
    fn schema() -> Schema;
    /// The rows as a batch.
    fn to_batch(rows: &[Self]) -> RecordBatch;
    /// The rows of a batch, whose further columns are ignored.
    fn from_batch(batch: &RecordBatch) -> Result<Vec<Self>, TableError>;
}

/// A type that a table's field may have.
pub trait Column: Sized {
    /// Whether a value may be absent.
    const NULLABLE: bool = false;
    /// The Arrow type.
    fn data_type() -> DataType;
    /// An array of the values.
    fn write<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef
    where
        Self: 'a;
    /// The value in `row` of an array of [`Self::data_type`], if it is a valid one.
    fn read(array: &dyn Array, row: usize) -> Option<Self>;
}

/// Declares a struct and implements [`Row`] for it.
///
/// ```
/// use weir_schemas::Row;
///
/// weir_schemas::table! {
///     #[derive(Debug, PartialEq)]
///     pub struct Visit {
///         pub page: String,
///         pub seconds: Option<f64>,
///     }
/// }
/// let visits = [Visit { page: "home".into(), seconds: None }];
/// assert_eq!(Visit::from_batch(&Visit::to_batch(&visits)).unwrap(), visits);
/// ```
#[macro_export]
macro_rules! table {
    ($(#[$meta:meta])* $vis:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty),+ $(,)?
    }) => {
        $(#[$meta])*
        $vis struct $name { $($(#[$field_meta])* $field_vis $field: $type),+ }

        impl $crate::Row for $name {
            fn schema() -> $crate::macro_support::Schema {
                $crate::macro_support::Schema::new(vec![$($crate::macro_support::field::<$type>(stringify!($field))),+])
            }

            fn to_batch(rows: &[Self]) -> $crate::RecordBatch {
                let columns = vec![$(<$type as $crate::Column>::write(rows.iter().map(|row| Some(&row.$field)))),+];
                $crate::macro_support::assemble(Self::schema(), columns)
            }

            fn from_batch(batch: &$crate::RecordBatch) -> Result<Vec<Self>, $crate::TableError> {
                $(let mut $field = $crate::macro_support::read_column::<$type>(batch, stringify!($field))?;)+
                Ok(std::iter::from_fn(|| Some(Self { $($field: $field.next()?),+ })).collect())
            }
        }
    };
}

/// Declares an enum whose variants are stored and shown as the given words.
#[macro_export]
macro_rules! words {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
        $vis enum $name { $($(#[$variant_meta])* #[serde(rename = $word)] $variant),+ }

        impl $name {
            /// Every variant, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The word for this variant.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }

            /// The variant that `word` names.
            pub fn from_word(word: &str) -> Option<Self> {
                match word { $($word => Some(Self::$variant),)+ _ => None }
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> ::std::result::Result<Self, D::Error> {
                $crate::macro_support::read_word(deserializer, &[$($word),+]).map(|index| Self::ALL[index])
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl $crate::Column for $name {
            fn data_type() -> $crate::macro_support::DataType {
                $crate::macro_support::DataType::Utf8
            }

            fn write<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> $crate::macro_support::ArrayRef {
                let words: Vec<Option<String>> = values.map(|value| value.map(Self::to_string)).collect();
                <String as $crate::Column>::write(words.iter().map(Option::as_ref))
            }

            fn read(array: &dyn $crate::macro_support::Array, row: usize) -> Option<Self> {
                Self::from_word(&<String as $crate::Column>::read(array, row)?)
            }
        }
    };
}

#[doc(hidden)]
pub fn field<T: Column>(name: &str) -> Field {
    Field::new(name, T::data_type(), T::NULLABLE)
}

#[doc(hidden)]
pub fn assemble(schema: Schema, columns: Vec<ArrayRef>) -> RecordBatch {
    RecordBatch::try_new(Arc::new(schema), columns).expect("columns are written from the same rows as their fields")
}

#[doc(hidden)]
pub fn read_column<T: Column>(batch: &RecordBatch, name: &str) -> Result<std::vec::IntoIter<T>, TableError> {
    let array = find_column(batch, &field::<T>(name))?;
    let value = |row| T::read(&array, row).ok_or_else(|| TableError::Value(name.into(), row));
    Ok((0..array.len()).map(value).collect::<Result<Vec<T>, _>>()?.into_iter())
}

/// The batch's column for `field`. One that may hold nulls may also be left out.
pub(crate) fn find_column(batch: &RecordBatch, field: &Field) -> Result<ArrayRef, TableError> {
    match batch.column_by_name(field.name()) {
        Some(array) if array.data_type().equals_datatype(field.data_type()) => Ok(array.clone()),
        Some(array) => Err(TableError::Type {
            column: field.name().clone(),
            found: array.data_type().clone(),
            expected: field.data_type().clone(),
        }),
        None if field.is_nullable() => Ok(crate::events::nulls(field.data_type(), batch.num_rows())),
        None => Err(TableError::Missing(field.name().clone())),
    }
}

impl<T: Column> Column for Option<T> {
    const NULLABLE: bool = true;

    fn data_type() -> DataType {
        T::data_type()
    }

    fn write<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef
    where
        T: 'a,
    {
        T::write(values.map(|value| value?.as_ref()))
    }

    fn read(array: &dyn Array, row: usize) -> Option<Self> {
        if array.is_null(row) { Some(None) } else { T::read(array, row).map(Some) }
    }
}

macro_rules! scalar_column {
    ($type:ty, $data_type:expr, |$values:ident| $write:expr, |$array:ident, $row:ident| $read:expr) => {
        impl Column for $type {
            fn data_type() -> DataType {
                $data_type
            }

            fn write<'a>($values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
                Arc::new($write)
            }

            fn read($array: &dyn Array, $row: usize) -> Option<Self> {
                $array.is_valid($row).then(|| $read)
            }
        }
    };
}

scalar_column!(String, DataType::Utf8, |values| StringArray::from_iter(values), |array, row| {
    array.as_string::<i32>().value(row).into()
});
scalar_column!(bool, DataType::Boolean, |values| BooleanArray::from_iter(values.map(|v| v.copied())), |array, row| {
    array.as_boolean().value(row)
});
scalar_column!(i64, DataType::Int64, |values| Int64Array::from_iter(values.map(|v| v.copied())), |array, row| {
    array.as_primitive::<Int64Type>().value(row)
});
scalar_column!(u64, DataType::UInt64, |values| UInt64Array::from_iter(values.map(|v| v.copied())), |array, row| {
    array.as_primitive::<UInt64Type>().value(row)
});
scalar_column!(f64, DataType::Float64, |values| Float64Array::from_iter(values.map(|v| v.copied())), |array, row| {
    array.as_primitive::<Float64Type>().value(row)
});
scalar_column!(
    Time,
    DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
    |values| TimestampMicrosecondArray::from_iter(values.map(|v| v.map(|time| time.0))).with_timezone(UTC),
    |array, row| Time(array.as_primitive::<TimestampMicrosecondType>().value(row))
);
scalar_column!(
    Vec<String>,
    DataType::new_list(DataType::Utf8, true),
    |values| {
        let mut lists = ListBuilder::new(StringBuilder::new());
        lists.extend(values.map(|list| list.map(|list| list.iter().map(Some))));
        lists.finish()
    },
    |array, row| array.as_list::<i32>().value(row).as_string::<i32>().iter().flatten().map(String::from).collect()
);

/// An offset rather than a name, so that no reader needs a time zone database.
pub(crate) const UTC: &str = "+00:00";

/// The index of one of `words`. People may write it in any letter case, and binary formats store the index.
pub fn read_word<'de, D: Deserializer<'de>>(
    deserializer: D,
    words: &'static [&'static str],
) -> Result<usize, D::Error> {
    if deserializer.is_human_readable() {
        let word = String::deserialize(deserializer)?;
        let index = words.iter().position(|known| known.eq_ignore_ascii_case(&word));
        return index.ok_or_else(|| D::Error::unknown_variant(&word, words));
    }
    let index = u32::deserialize(deserializer)? as usize;
    if index < words.len() { Ok(index) } else { Err(D::Error::unknown_variant(&index.to_string(), words)) }
}
