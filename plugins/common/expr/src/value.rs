//! Conversions between CEL values and weir's.

use std::collections::HashMap;

use cel::Value;
use chrono::{DateTime, TimeDelta};
use serde_json::Value as Json;
use weir_schemas::Time;

use crate::text::composed;

/// The value of a piece of JSON. Whole numbers are `int` where they fit, so that `count + 1` works, and text is
/// [`composed`].
pub fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => (number.as_i64().map(Value::Int))
            .or_else(|| number.as_u64().map(Value::UInt))
            .or_else(|| number.as_f64().map(Value::Float))
            .unwrap_or(Value::Null),
        Json::String(text) => composed(text).into_owned().into(),
        Json::Array(items) => items.iter().map(from_json).collect::<Vec<_>>().into(),
        Json::Object(fields) => from_fields(fields),
    }
}

/// The map of a JSON object.
pub fn from_fields(fields: &serde_json::Map<String, Json>) -> Value {
    map(fields.iter().map(|(name, json)| (name.as_str(), from_json(json))))
}

/// A map with text keys.
pub fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    entries.into_iter().map(|(key, value)| (composed(key).into_owned(), value)).collect::<HashMap<_, _>>().into()
}

/// A `timestamp`, or null for an instant that no calendar holds.
pub fn timestamp(time: Time) -> Value {
    DateTime::from_timestamp_micros(time.0).map_or(Value::Null, |instant| Value::Timestamp(instant.fixed_offset()))
}

/// A `duration`.
pub fn duration(micros: i64) -> Value {
    Value::Duration(TimeDelta::microseconds(micros))
}

/// The value as JSON with sorted keys. A timestamp becomes RFC 3339 text, and a duration its nanoseconds.
pub fn to_json(value: &Value) -> Json {
    let mut json = value.json().unwrap_or(Json::Null);
    json.sort_all_objects();
    json
}

/// The value as people read it: text as it is, and anything else as JSON.
pub fn to_text(value: &Value) -> String {
    match to_json(value) {
        Json::String(text) => text,
        other => other.to_string(),
    }
}
