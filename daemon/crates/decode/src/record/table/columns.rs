//! One column of a table as names, resources or times.
//!
//! `None` always means that the table has to be read row by row, as a value may be a reason to reject its row.

use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int64Array, ListArray, StringArray, StringViewArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, TimeUnit};
use weir_schemas::Time;

use super::as_json::{as_strings, used_items, writer};
use crate::limits::check_count;
use crate::record::event::read_time;
use crate::record::json;
use crate::time::TimeReader;

/// The longest string that a view holds itself, after four bytes of length.
const INLINE_BYTES: usize = 12;

/// The text of each value, with a number as JSON writes it. A null is empty, and what is empty is null.
pub(super) fn texts(column: &ArrayRef) -> Option<StringArray> {
    if let Some(strings) = as_strings(column) {
        return copy_views(&strings);
    }
    if column.data_type().is_integer() {
        return Some(arrow_cast::cast(column, &DataType::Utf8).ok()?.as_string().clone());
    }
    let write = writer(column).ok()?;
    let mut texts = StringBuilder::new();
    let mut value = String::new();
    for row in 0..column.len() {
        value.clear();
        write(row, &mut value);
        if value.starts_with(['[', '{']) {
            return None;
        }
        texts.append_option(json::scalar(&value).filter(|text| !text.is_empty()));
    }
    Some(texts.finish())
}

fn copy_views(strings: &StringViewArray) -> Option<StringArray> {
    let mut bytes = Vec::with_capacity(strings.total_bytes_len() + INLINE_BYTES);
    let mut offsets = Vec::with_capacity(strings.len() + 1);
    offsets.push(0);
    for (row, &view) in strings.views().iter().enumerate() {
        let length = view as u32 as usize;
        if strings.is_null(row) {
            // A null's view may point at anything.
        } else if length <= INLINE_BYTES {
            // Copying a fixed length and cutting it back takes no call.
            let end = bytes.len() + length;
            bytes.extend_from_slice(&view.to_le_bytes()[4..]);
            bytes.truncate(end);
        } else {
            bytes.extend_from_slice(strings.value(row).as_bytes());
        }
        offsets.push(bytes.len() as i32);
    }
    let has_text = BooleanBuffer::collect_bool(strings.len(), |row| offsets[row] < offsets[row + 1]);
    let nulls = Some(NullBuffer::new(has_text)).filter(|nulls| nulls.null_count() > 0);
    StringArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls).ok()
}

/// The `resources` column of the events.
pub(super) fn resource_lists(column: &ArrayRef) -> Option<ArrayRef> {
    let lists = match column.as_list_opt() {
        Some(lists) => distinct_names(lists)?,
        None => lists_of_one(texts(column)?)?,
    };
    Some(Arc::new(lists))
}

fn lists_of_one(names: StringArray) -> Option<ListArray> {
    // Such text may spell a list.
    let has_bracket = memchr::memchr(b'[', names.value_data()).is_some();
    if has_bracket && names.iter().flatten().any(|name| name.starts_with('[')) {
        return None;
    }
    let nulls = names.nulls().cloned();
    let (offsets, items) = match &nulls {
        None => (OffsetBuffer::from_repeated_length(1, names.len()), names),
        Some(nulls) => {
            let items = StringArray::from_iter_values(Vec::from_iter(names.iter().flatten()));
            (OffsetBuffer::from_lengths(nulls.iter().map(usize::from)), items)
        }
    };
    ListArray::try_new(Arc::new(Field::new_list_field(DataType::Utf8, true)), offsets, Arc::new(items), nulls).ok()
}

fn distinct_names(lists: &ListArray) -> Option<ListArray> {
    let offsets = lists.value_offsets();
    let items = texts(&used_items(lists.values(), offsets))?;
    check_count(items.len()).ok()?;
    let mut distinct = ListBuilder::new(StringBuilder::new());
    let mut names = Vec::new();
    for row in 0..lists.len() {
        names.clear();
        if lists.is_valid(row) {
            let places = (offsets[row]..offsets[row + 1]).map(|item| (item - offsets[0]) as usize);
            names.extend(places.filter(|&place| items.is_valid(place)).map(|place| items.value(place)));
        }
        names.sort_unstable();
        names.dedup();
        names.iter().for_each(|name| distinct.values().append_value(name));
        distinct.append(!names.is_empty());
    }
    Some(distinct.finish())
}

/// The column that holds a start, an end or a time.
pub(super) enum TimeColumn {
    Absent,
    Timestamps { counts: Int64Array, unit: TimeUnit, in_utc: bool },
    Integers(Int64Array),
    Texts(StringArray),
}

impl TimeColumn {
    pub fn new(column: Option<&ArrayRef>, times: &TimeReader) -> Option<Self> {
        let Some(column) = column else { return Some(Self::Absent) };
        let counts = || Some(arrow_cast::cast(column, &DataType::Int64).ok()?.as_primitive::<Int64Type>().clone());
        Some(match column.data_type() {
            DataType::Timestamp(unit, zone) if !times.has_pattern() => {
                Self::Timestamps { counts: counts()?, unit: *unit, in_utc: zone.is_some() }
            }
            DataType::Int32 | DataType::Int64 if !times.has_pattern() => Self::Integers(counts()?),
            _ => Self::Texts(texts(column)?),
        })
    }

    /// `Some(None)` if the row has no time here.
    #[inline(always)]
    pub fn read(&self, row: usize, times: &mut TimeReader) -> Option<Option<Time>> {
        match self {
            Self::Timestamps { counts, unit, in_utc } if counts.is_valid(row) => {
                let count = counts.value(row);
                let micros = match unit {
                    TimeUnit::Second => count.saturating_mul(1_000_000),
                    TimeUnit::Millisecond => count.saturating_mul(1000),
                    TimeUnit::Microsecond => count,
                    TimeUnit::Nanosecond => count.div_euclid(1000),
                };
                times.read_timestamp(micros, *in_utc).map(Some)
            }
            Self::Integers(numbers) if numbers.is_valid(row) => times.read_integer(numbers.value(row)).map(Some),
            Self::Texts(texts) => read_time(texts.value(row), times).ok(),
            _ => Some(None),
        }
    }
}
