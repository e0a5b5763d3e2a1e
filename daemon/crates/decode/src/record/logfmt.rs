//! Lines of `key=value` pairs.

use super::{json, write_cell};
use crate::limits::MAX_FIELDS;

/// The line as a JSON object, if it is two or more pairs. After the first, a key alone is `true`.
pub(crate) fn to_json(line: &str) -> Option<String> {
    let is_key = |character: char| character.is_alphanumeric() || "_-./@:".contains(character);
    let mut object = String::new();
    let mut pairs = 0;
    let mut rest = line.trim_ascii();
    while !rest.is_empty() && pairs <= MAX_FIELDS {
        let (key, after) = rest.split_at(rest.find(|character| !is_key(character)).unwrap_or(rest.len()));
        json::write_key(&mut object, key);
        rest = match after.strip_prefix('=') {
            _ if key.is_empty() => return None,
            Some(value) => {
                pairs += 1;
                write_value(&mut object, value)?
            }
            None if pairs > 0 => {
                object.push_str("true");
                after
            }
            None => return None,
        };
        if rest.starts_with(|character: char| !character.is_ascii_whitespace()) {
            return None;
        }
        rest = rest.trim_ascii_start();
    }
    (pairs >= 2).then(|| object + "}")
}

/// Writes the value that `text` begins with, and returns what follows it.
fn write_value<'a>(object: &mut String, text: &'a str) -> Option<&'a str> {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_at(text.find([' ', '\t']).unwrap_or(text.len()));
        if matches!(value, "" | "null") {
            object.push_str("null")
        } else {
            write_cell(object, value, false)
        }
        return Some(rest);
    };
    let mut is_escaped = false;
    let length = quoted.find(|character| {
        let is_end = character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        is_end
    })?;
    // An escape that JSON lacks, such as Go's `\x1b`, leaves the text as it is written.
    let (literal, rest) = text.split_at(length + 2);
    json::write_string(object, json::scalar(literal).as_deref().unwrap_or(&quoted[..length]));
    Some(rest)
}
