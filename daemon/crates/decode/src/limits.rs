//! How much one record may hold. Each limit keeps a few bytes of input from costing a great deal of memory.

use crate::Reason;
use crate::error::RecordError;

/// The size of the largest record: a line, an item of an array, an XES event or a message.
pub const MAX_RECORD_BYTES: usize = 16 << 20;
/// The records or spans of one message or wrapper, and the items of a list of resources.
pub(crate) const MAX_ITEMS: usize = 250_000;
/// The cells of a row, or the keys of an object. A spreadsheet has fewer columns.
pub(crate) const MAX_FIELDS: usize = 20_000;
/// The size of the events of one engine's record. Each repeats the record's names, so they can be far larger than it.
const MAX_EVENT_BYTES: usize = 128 << 20;
/// Below the depth at which serde_json would refuse to hand attributes to an expression.
const MAX_DEPTH: usize = 100;

#[inline]
pub(crate) fn check_size(record: &[u8]) -> Result<(), RecordError> {
    refuse_if(record.len() > MAX_RECORD_BYTES, format_args!("the record is over {} MiB", MAX_RECORD_BYTES >> 20))
}

pub(crate) fn check_count(items: usize) -> Result<(), RecordError> {
    refuse_if(items > MAX_ITEMS, format_args!("it holds over {MAX_ITEMS} items; split it up"))
}

#[inline]
pub(crate) fn check_fields(fields: usize) -> Result<(), RecordError> {
    refuse_if(fields > MAX_FIELDS, format_args!("the record has over {MAX_FIELDS} fields"))
}

#[inline]
pub(crate) fn check_event_bytes(bytes: usize) -> Result<(), RecordError> {
    refuse_if(bytes > MAX_EVENT_BYTES, format_args!("its events take over {} MiB; split it up", MAX_EVENT_BYTES >> 20))
}

/// `json` is well-formed.
#[inline]
pub(crate) fn check_depth(json: &str) -> Result<(), RecordError> {
    let is_too_deep = json.len() > 2 * MAX_DEPTH
        && memchr::memchr2_iter(b'{', b'[', json.as_bytes()).nth(MAX_DEPTH).is_some()
        && depth(json) > MAX_DEPTH;
    refuse_if(is_too_deep, format_args!("the record is nested over {MAX_DEPTH} deep"))
}

#[cold]
fn depth(json: &str) -> usize {
    let mut bytes = json.bytes();
    let mut in_string = false;
    let mut depth = 0_usize;
    let mut deepest = 0;
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

#[inline(always)]
fn refuse_if(is_over: bool, message: std::fmt::Arguments<'_>) -> Result<(), RecordError> {
    if is_over { Err(RecordError::new(Reason::TooLarge, message)) } else { Ok(()) }
}
