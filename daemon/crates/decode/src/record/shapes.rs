//! Splits JSON objects into fields, fast when they are written like the ones before.
//!
//! A log's lines differ in their values and hardly ever in what stands between them. So serde_json reads the first
//! object of each shape, and later ones are matched against its keys and punctuation byte for byte. Whatever does not
//! match goes to serde_json again, which alone decides that a record is malformed.

use foldhash::HashMap;
use serde_json::value::RawValue;

use super::{DefaultNames, Kind, Plan, Row, json};
use crate::Mapping;
use crate::error::{RecordError, quoted};
use crate::limits::{MAX_FIELDS, check_fields};
use crate::scan;

/// How many shapes are tried before serde_json.
const RECENT: usize = 4;
/// Keys that hold data make an unbounded number of shapes, so the cache is cleared once it passes this size.
const MAX_REMEMBERED_BYTES: usize = 1 << 18;

pub(super) struct Shapes {
    names: DefaultNames,
    shapes: Vec<Shape>,
    by_outline: HashMap<String, usize>,
    remembered_bytes: usize,
    /// The latest first.
    recent: Vec<usize>,
    outline: String,
}

struct Shape {
    /// The text before each value, such as `,"activity":`.
    leads: Vec<Box<[u8]>>,
    /// The text after the last.
    tail: Box<[u8]>,
    plan: Plan,
}

impl Shapes {
    pub fn new(names: DefaultNames) -> Self {
        Self {
            names,
            shapes: Vec::new(),
            by_outline: HashMap::default(),
            remembered_bytes: 0,
            recent: Vec::new(),
            outline: String::new(),
        }
    }

    /// Fills `row` with the members of `object`.
    #[inline]
    pub fn split(&mut self, object: &str, row: &mut Row, mapping: &Mapping) -> Result<&Plan, RecordError> {
        match self.recent.iter().position(|&shape| self.shapes[shape].split(object, row).is_some()) {
            Some(0) => {}
            Some(place) => self.recent[..=place].rotate_right(1),
            None => {
                let shape = self.learn(object, row, mapping)?;
                self.recent.truncate(RECENT - 1);
                self.recent.insert(0, shape);
            }
        }
        Ok(&self.shapes[self.recent[0]].plan)
    }

    pub fn last_plan(&self) -> Option<&Plan> {
        self.recent.first().map(|&shape| &self.shapes[shape].plan)
    }

    #[inline(never)]
    fn learn(&mut self, object: &str, row: &mut Row, mapping: &Mapping) -> Result<usize, RecordError> {
        let not_json = |error| not_json(object, &error);
        row.clear();
        self.outline.clear();
        let mut at = 0;
        let mut is_text = true;
        let visit = |_, value: &str| {
            if row.len() > MAX_FIELDS {
                return;
            }
            let start = value.as_ptr().addr() - object.as_ptr().addr();
            // JSON holds no raw NUL, so one can mark where a value was.
            self.outline.extend([&object[at..start], "\0"]);
            at = start + value.len();
            is_text &= push_value(row, value, start).is_some();
        };
        json::members(object, visit).map_err(not_json)?;
        check_fields(row.len())?;
        if !is_text {
            return Err(RecordError::malformed("a string holds half of a surrogate pair"));
        }
        self.outline.push_str(&object[at..]);
        if let Some(&known) = self.by_outline.get(&self.outline) {
            return Ok(known);
        }
        let mut keys = Vec::new();
        json::members(object, |key, _| keys.push(key.into_owned())).map_err(not_json)?;
        Ok(self.remember(Plan::new(keys, mapping, self.names)))
    }

    fn remember(&mut self, plan: Plan) -> usize {
        if self.remembered_bytes > MAX_REMEMBERED_BYTES {
            *self = Self { outline: std::mem::take(&mut self.outline), ..Self::new(self.names) };
        }
        let mut leads: Vec<Box<[u8]>> = self.outline.split('\0').map(|lead| lead.as_bytes().into()).collect();
        let tail = leads.pop().unwrap_or_default();
        self.remembered_bytes += self.outline.len();
        self.by_outline.insert(self.outline.clone(), self.shapes.len());
        self.shapes.push(Shape { leads, tail, plan });
        self.shapes.len() - 1
    }
}

impl Shape {
    #[inline]
    fn split(&self, object: &str, row: &mut Row) -> Option<()> {
        let bytes = object.as_bytes();
        row.clear();
        let mut at = 0;
        for lead in &self.leads {
            if !scan::same(bytes.get(at..at + lead.len())?, lead) {
                return None;
            }
            at += lead.len();
            at = match *bytes.get(at)? {
                b'"' => match scan::json_string_end(bytes, at + 1)? {
                    end if bytes[end] == b'"' => {
                        row.push(Kind::Text, at + 1..end);
                        end + 1
                    }
                    _ => push_parsed(row, object, at)?,
                },
                b'-' | b'0'..=b'9' => {
                    let end = at + json::number_length(&bytes[at..])?;
                    row.push(Kind::Json, at..end);
                    end
                }
                b'{' | b'[' | b't' | b'f' | b'n' => push_parsed(row, object, at)?,
                _ => return None,
            };
        }
        scan::same(&bytes[at..], &self.tail).then_some(())
    }
}

/// Has serde_json read the value at `start`, and returns its end.
#[inline(never)]
fn push_parsed(row: &mut Row, object: &str, start: usize) -> Option<usize> {
    let value = serde_json::Deserializer::from_str(&object[start..]).into_iter::<&RawValue>().next()?.ok()?.get();
    push_value(row, value, start).map(|()| start + value.len())
}

/// `value` is well-formed, and stands at `start` in its record.
fn push_value(row: &mut Row, value: &str, start: usize) -> Option<()> {
    let end = start + value.len();
    match value.as_bytes().first()? {
        b'"' if value.contains('\\') => {
            let text = json::scalar(value)?;
            row.push_with(Kind::Text, |out| out.push_str(&text));
        }
        b'"' => row.push(Kind::Text, start + 1..end - 1),
        b'n' => row.push(Kind::Null, start..start),
        _ => row.push(Kind::Json, start..end),
    }
    Some(())
}

/// serde_json counts lines within the record, which would pass for lines of the file. The text there says more.
#[cold]
fn not_json(object: &str, error: &serde_json::Error) -> RecordError {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let line = object.lines().nth(error.line().saturating_sub(1)).unwrap_or("");
    let near = &line[line.floor_char_boundary(error.column().saturating_sub(20))..];
    RecordError::malformed(format_args!("not a JSON object: {cause} near {}", quoted(near)))
}
