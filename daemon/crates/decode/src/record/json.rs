//! Small jobs on JSON text that leave numbers as they are written.

use std::borrow::Cow;
use std::fmt::{self, Write};

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::limits::MAX_ITEMS;

/// A JSON string, borrowed unless it holds escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Calls `visit` with each key of an object, and the text of its value.
pub(crate) fn members<'a>(object: &'a str, visit: impl FnMut(Cow<'a, str>, &'a str)) -> serde_json::Result<()> {
    struct Members<F>(F);

    impl<'a, F: FnMut(Cow<'a, str>, &'a str)> Visitor<'a> for Members<F> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a JSON object")
        }

        fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<(), M::Error> {
            while let Some((Text(key), value)) = map.next_entry::<Text<'a>, &RawValue>()? {
                self.0(key, value.get());
            }
            Ok(())
        }
    }

    let mut parser = serde_json::Deserializer::from_str(object);
    parser.deserialize_map(Members(visit))?;
    parser.end()
}

/// The text of each item of an array. Of too long a one, only enough are kept to show that it is.
pub(crate) fn items(array: &str) -> Option<Vec<&str>> {
    struct Items;

    impl<'a> Visitor<'a> for Items {
        type Value = Vec<&'a str>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a JSON array")
        }

        fn visit_seq<S: SeqAccess<'a>>(self, mut array: S) -> Result<Self::Value, S::Error> {
            let mut items = Vec::new();
            while let Some(item) = array.next_element::<&RawValue>()? {
                items.extend((items.len() <= MAX_ITEMS).then_some(item.get()));
            }
            Ok(items)
        }
    }

    let mut parser = serde_json::Deserializer::from_str(array);
    parser.deserialize_seq(Items).ok().filter(|_| parser.end().is_ok())
}

/// The value that `path` leads to. A step is a key, which may itself hold dots, an index, or the key of
/// an item in a list of keys and values.
pub(crate) fn at_path<'a>(value: &'a str, path: &[String]) -> Option<&'a str> {
    let Some((step, rest)) = path.split_first() else { return Some(value) };
    if value.starts_with('[') {
        let items = items(value)?;
        let Ok(index) = step.parse::<usize>() else { return in_pairs(&items, path) };
        return at_path(items.get(index)?, rest);
    }
    let mut found = None;
    let visit = |key: Cow<'_, str>, member| {
        if key.starts_with(step.as_str()) {
            let steps = key.split('.').count();
            if path.get(..steps).is_some_and(|taken| key.split('.').eq(taken.iter().map(String::as_str))) {
                found = at_path(member, &path[steps..]).or(found);
            }
        }
    };
    members(value, visit).ok()?;
    found
}

/// The value for a key in a list such as `[{"key":"error","value":true}]`.
fn in_pairs<'a>(pairs: &[&'a str], path: &[String]) -> Option<&'a str> {
    let wanted = path.join(".");
    let is_wanted = |pair: &&str| {
        let key = pair.starts_with('{').then(|| at_path(pair, &["key".into()]).or(at_path(pair, &["name".into()])));
        key.flatten().and_then(scalar).is_some_and(|key| key == wanted)
    };
    at_path(pairs.iter().copied().find(is_wanted)?, &["value".into()])
}

/// The keys of an object.
pub(crate) fn keys(object: &str) -> Vec<String> {
    let mut keys = Vec::new();
    _ = members(object, |key, _| keys.push(key.into_owned()));
    keys
}

/// `object` with more `members`, which are written as an object that is not closed.
pub(crate) fn extended(object: &str, members: &str) -> String {
    match (object.strip_suffix('}').map(str::trim_ascii_end), members.strip_prefix('{')) {
        (Some(own), Some(members)) => [own, if own == "{" { "" } else { "," }, members, "}"].concat(),
        _ => object.into(),
    }
}

/// The records of an array, or of the one list of objects in a wrapper such as `{"data":[...],"total":2}`.
pub(crate) fn wrapped_list(record: &str) -> Option<Vec<&str>> {
    let holds_objects = |value: &str| value.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{'));
    if holds_objects(record) {
        return items(record);
    }
    let mut lists = Vec::new();
    members(record, |_, value| lists.extend(holds_objects(value).then_some(value))).ok()?;
    if let [list] = lists[..] { items(list) } else { None }
}

/// What a string holds, or a number or boolean as it is written.
pub(crate) fn scalar(value: &str) -> Option<Cow<'_, str>> {
    match value.as_bytes().first()? {
        b'"' => serde_json::from_str(value).ok().map(|Text(text)| text),
        b'[' | b'{' | b'n' => None,
        _ => Some(value.into()),
    }
}

/// The length of the JSON number at the start of `text`.
#[inline]
pub(crate) fn number_length(text: &[u8]) -> Option<usize> {
    let digits_end = |from: usize| {
        let count = text.get(from..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(from + count)
    };
    let first = usize::from(text.first() == Some(&b'-'));
    let mut end = if text.get(first) == Some(&b'0') { first + 1 } else { digits_end(first)? };
    if text.get(end) == Some(&b'.') {
        end = digits_end(end + 1)?;
    }
    if matches!(text.get(end), Some(b'e' | b'E')) {
        end = digits_end(end + 1 + usize::from(matches!(text.get(end + 1), Some(b'+' | b'-'))))?;
    }
    Some(end)
}

/// Appends `text` as a JSON string.
pub(crate) fn write_string(out: &mut String, text: &str) {
    out.push('"');
    if text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
        for character in text.chars() {
            match character {
                '"' | '\\' => out.extend(['\\', character]),
                ..' ' => _ = write!(out, "\\u{:04x}", u32::from(character)),
                _ => out.push(character),
            }
        }
    } else {
        out.push_str(text);
    }
    out.push('"');
}

/// Begins a member of the object being written in `out`: the brace or comma, the key and the colon.
pub(crate) fn write_key(out: &mut String, key: &str) {
    out.push(if out.is_empty() { '{' } else { ',' });
    write_string(out, key);
    out.push(':');
}

/// Ends the object being written in `out`, if it has begun.
#[inline]
pub(crate) fn close_object(out: &mut String) -> Option<&str> {
    if out.is_empty() {
        return None;
    }
    out.push('}');
    Some(out)
}

/// A path into a JSON object, such as `order.id`.
#[derive(Clone, Debug)]
pub struct JsonPath(Vec<String>);

impl JsonPath {
    /// The path that a user wrote as `field`.
    pub fn new(field: &str) -> Self {
        Self(super::path_steps(field))
    }

    /// The value at this path in `object`, and its text if it is a scalar. A number keeps every digit.
    pub fn find<'a>(&self, object: &'a str) -> Option<Option<Cow<'a, str>>> {
        at_path(object, &self.0).map(scalar)
    }
}
