//! Avro's binary encoding, written straight out as JSON. A general reader would first build a tree of each record.

use std::fmt::Write;

use foldhash::HashMap;
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::Offset;
use serde_json::Value;

use super::SchemaFile;
use crate::MAX_RECORD_BYTES;
use crate::record::json;

/// How deep values may nest. A schema may refer to itself.
const MAX_DEPTH: usize = 100;

/// The types of a schema, which refer to each other by their places.
pub(super) struct Types {
    types: Vec<Type>,
    root: usize,
}

enum Type {
    Null,
    Boolean,
    Integer,
    Float,
    Double,
    String,
    /// Of this length, or of one that comes first. With a scale, they are a decimal number.
    Bytes {
        length: Option<usize>,
        scale: Option<u32>,
    },
    /// A count of units of this many nanoseconds since 1970.
    Time {
        unit: i128,
        in_utc: bool,
    },
    /// The symbols, as JSON.
    Enum(Vec<String>),
    Array(usize),
    Map(usize),
    Union(Vec<usize>),
    /// Each field after the JSON that comes before its value.
    Record(Vec<(String, usize)>),
}

impl Types {
    pub fn parse(files: &[SchemaFile]) -> Result<Self, String> {
        let mut parser = Parser::default();
        let mut root = None;
        for file in files {
            let schema = serde_json::from_str(&file.text).map_err(|error| error.to_string())?;
            root = Some(parser.add(&schema, "")?);
        }
        Ok(Self { root: root.ok_or("it is empty")?, types: parser.types })
    }

    pub fn write_json(&self, payload: &[u8], json: &mut String) -> Result<(), String> {
        let mut reader = Reader { types: &self.types, rest: payload, json };
        match reader.value(self.root, 0) {
            Some(()) if reader.rest.is_empty() => Ok(()),
            None if json.len() > MAX_RECORD_BYTES => Err(format!("the record is over {} MiB", MAX_RECORD_BYTES >> 20)),
            _ => Err("this is not Avro of its schema".into()),
        }
    }
}

#[derive(Default)]
struct Parser {
    types: Vec<Type>,
    by_name: HashMap<String, usize>,
}

impl Parser {
    fn add(&mut self, schema: &Value, namespace: &str) -> Result<usize, String> {
        let kind = if schema.is_object() { &schema["type"] } else { schema };
        let logical = schema["logicalType"].as_str().unwrap_or_default();
        let scale = (logical == "decimal").then(|| schema["scale"].as_u64().map_or(0, |scale| scale.min(99) as u32));
        let simple = match kind {
            Value::Array(branches) => {
                Type::Union(branches.iter().map(|branch| self.add(branch, namespace)).collect::<Result<_, _>>()?)
            }
            Value::Object(_) => return self.add(kind, namespace),
            _ => match kind.as_str().ok_or("a type is missing")? {
                "null" => Type::Null,
                "boolean" => Type::Boolean,
                "int" | "long" => integer(logical),
                "float" => Type::Float,
                "double" => Type::Double,
                "string" => Type::String,
                "bytes" => Type::Bytes { length: None, scale },
                "array" => Type::Array(self.add(&schema["items"], namespace)?),
                "map" => Type::Map(self.add(&schema["values"], namespace)?),
                kind @ ("record" | "error" | "enum" | "fixed") => return self.define(kind, schema, namespace, scale),
                name => {
                    let known = self.by_name.get(&full_name(name, namespace)).or(self.by_name.get(name));
                    return known.copied().ok_or_else(|| format!("the type {name:?} is not defined"));
                }
            },
        };
        self.types.push(simple);
        Ok(self.types.len() - 1)
    }

    fn define(&mut self, kind: &str, schema: &Value, namespace: &str, scale: Option<u32>) -> Result<usize, String> {
        let name = schema["name"].as_str().ok_or_else(|| format!("a {kind} has no name"))?;
        let name = full_name(name, schema["namespace"].as_str().unwrap_or(namespace));
        let list = |key: &str| schema[key].as_array().ok_or_else(|| format!("{name} has no {key}"));
        // Its fields may refer to it.
        let place = self.types.len();
        self.types.push(Type::Null);
        self.by_name.insert(name.clone(), place);
        self.types[place] = match kind {
            "enum" => Type::Enum(list("symbols")?.iter().map(Value::to_string).collect()),
            "fixed" => {
                let size = schema["size"].as_u64().ok_or_else(|| format!("{name} has no size"))?;
                Type::Bytes { length: Some(size as usize), scale }
            }
            _ => {
                let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
                let mut fields = Vec::new();
                for field in list("fields")? {
                    let key = field["name"].as_str().ok_or_else(|| format!("a field of {name} has no name"))?;
                    let lead = format!("{}{}:", if fields.is_empty() { "" } else { "," }, Value::from(key));
                    fields.push((lead, self.add(&field["type"], namespace)?));
                }
                Type::Record(fields)
            }
        };
        Ok(place)
    }
}

fn integer(logical: &str) -> Type {
    let unit = match logical.trim_start_matches("local-") {
        "date" => 86_400_000_000_000,
        "timestamp-millis" => 1_000_000,
        "timestamp-micros" => 1000,
        "timestamp-nanos" => 1,
        _ => return Type::Integer,
    };
    Type::Time { unit, in_utc: logical.starts_with("timestamp") }
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() { name.into() } else { format!("{namespace}.{name}") }
}

/// Each method gives `None` where the bytes are not what the schema says.
struct Reader<'a> {
    types: &'a [Type],
    rest: &'a [u8],
    json: &'a mut String,
}

impl<'a> Reader<'a> {
    fn value(&mut self, place: usize, depth: usize) -> Option<()> {
        // Nulls take no bytes, so a short message could stand for any number of them.
        if depth > MAX_DEPTH || self.json.len() > MAX_RECORD_BYTES {
            return None;
        }
        match &self.types[place] {
            Type::Null => self.json.push_str("null"),
            Type::Boolean => {
                let truth = *self.bytes(1)?.first()?;
                self.json.push_str(["false", "true"].get(usize::from(truth))?);
            }
            Type::Integer => {
                let number = self.long()?;
                _ = write!(self.json, "{number}");
            }
            Type::Float => {
                let number = f32::from_le_bytes(*self.bytes(4)?.first_chunk()?);
                _ = if number.is_finite() { write!(self.json, "{number:?}") } else { write!(self.json, "null") };
            }
            Type::Double => {
                let number = f64::from_le_bytes(*self.bytes(8)?.first_chunk()?);
                _ = write!(self.json, "{}", Value::from(number));
            }
            Type::String => self.string()?,
            &Type::Bytes { length, scale } => {
                let length = length.or_else(|| self.length())?;
                write_bytes(self.bytes(length)?, scale, self.json);
            }
            &Type::Time { unit, in_utc } => write_time(i128::from(self.long()?) * unit, in_utc, self.json),
            Type::Enum(symbols) => {
                let symbol = symbols.get(self.length()?)?;
                self.json.push_str(symbol);
            }
            &Type::Array(item) => self.blocks(['[', ']'], |reader| reader.value(item, depth + 1))?,
            &Type::Map(value) => self.blocks(['{', '}'], |reader| {
                reader.string()?;
                reader.json.push(':');
                reader.value(value, depth + 1)
            })?,
            Type::Union(branches) => {
                let branch = *branches.get(self.length()?)?;
                self.value(branch, depth + 1)?;
            }
            Type::Record(fields) => {
                self.json.push('{');
                for (lead, field) in fields {
                    self.json.push_str(lead);
                    self.value(*field, depth + 1)?;
                }
                self.json.push('}');
            }
        }
        Some(())
    }

    fn blocks(&mut self, [open, close]: [char; 2], mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.json.push(open);
        let mut separator = None;
        loop {
            let count = self.long()?;
            if count == 0 {
                self.json.push(close);
                return Some(());
            }
            if count < 0 {
                // The block's size follows, for a reader that would skip it.
                self.long()?;
            }
            for _ in 0..count.unsigned_abs() {
                self.json.extend(separator.replace(','));
                item(self)?;
            }
        }
    }

    fn string(&mut self) -> Option<()> {
        let length = self.length()?;
        let text = str::from_utf8(self.bytes(length)?).ok()?;
        json::write_string(self.json, text);
        Some(())
    }

    fn length(&mut self) -> Option<usize> {
        self.long()?.try_into().ok()
    }

    /// The sign is in the lowest bit.
    fn long(&mut self) -> Option<i64> {
        let folded = prost::encoding::decode_varint(&mut self.rest).ok()?;
        Some((folded >> 1).cast_signed() ^ -(folded & 1).cast_signed())
    }

    fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }
}

/// A decimal as a number, and other bytes in hexadecimal.
fn write_bytes(bytes: &[u8], scale: Option<u32>, json: &mut String) {
    if let Some(scale) = scale.filter(|_| (1..=16).contains(&bytes.len())) {
        let sign = i128::from(bytes[0].cast_signed() >> 7);
        let unscaled = bytes.iter().fold(sign, |number, &byte| number << 8 | i128::from(byte));
        let digits = format!("{:0width$}", unscaled.unsigned_abs(), width = scale as usize + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale as usize);
        json.extend([if unscaled < 0 { "-" } else { "" }, whole, if scale > 0 { "." } else { "" }, fraction]);
    } else {
        json.push('"');
        bytes.iter().for_each(|byte| _ = write!(json, "{byte:02x}"));
        json.push('"');
    }
}

/// A time that is not `in_utc` is written without a zone, so that `timezone` applies to it.
fn write_time(nanos: i128, in_utc: bool, json: &mut String) {
    let micros = i64::try_from(nanos.div_euclid(1000)).ok();
    match micros.and_then(|micros| Timestamp::from_microsecond(micros).ok()) {
        // A field that cannot be null holds zero when it is not set.
        Some(_) if nanos == 0 => json.push_str("null"),
        Some(time) => {
            json.push('"');
            _ = DateTimePrinter::new().print_datetime(&Offset::UTC.to_datetime(time), &mut *json);
            json.push_str(if in_utc { "Z\"" } else { "\"" });
        }
        None => json.push_str("\"out of range\""),
    }
}
