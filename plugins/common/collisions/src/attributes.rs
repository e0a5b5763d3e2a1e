//! The attributes of an event as names and texts, without building a tree of them.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// How deep objects and lists are followed.
const MAX_DEPTH: usize = 4;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members<F>(F);

/// Visits each name and text in `attributes`. What is nested has a dotted name, and a list gives each of its items.
pub fn for_each(attributes: &str, mut visit: impl FnMut(&str, &str)) {
    for_each_member(attributes, |name, json| flatten(name, json, 1, &mut visit));
}

fn flatten(name: &str, json: &str, depth: usize, visit: &mut dyn FnMut(&str, &str)) {
    match json.as_bytes().first() {
        Some(b'{' | b'[') if depth == MAX_DEPTH => {}
        Some(b'{') => for_each_member(json, |inner, json| flatten(&format!("{name}.{inner}"), json, depth + 1, visit)),
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
            items.into_iter().for_each(|item| flatten(name, item.get(), depth + 1, visit));
        }
        Some(b'"') if json.contains('\\') => visit(name, &serde_json::from_str::<String>(json).unwrap_or_default()),
        Some(b'"') if json.len() > 2 => visit(name, &json[1..json.len() - 1]),
        Some(b'"' | b'n') | None => {}
        Some(_) => visit(name, json),
    }
}

/// What is no object has no members.
fn for_each_member(object: &str, visit: impl FnMut(&str, &str)) {
    _ = serde_json::Deserializer::from_str(object).deserialize_map(Members(visit));
}

impl<'de, F: FnMut(&str, &str)> Visitor<'de> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        while let Some((Text(name), value)) = members.next_entry::<Text<'de>, &RawValue>()? {
            (self.0)(&name, value.get());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_and_text_read_alike_and_nesting_is_flattened() {
        let mut found = Vec::new();
        let text = r#"{"a": 7, "b": "7", "c": null, "d": "", "e": {"f": ["x", "\u0079"]}, "g": [{"sku": 1}]}"#;
        super::for_each(text, |name, text| found.push(format!("{name}={text}")));
        assert_eq!(found, ["a=7", "b=7", "e.f=x", "e.f=y", "g.sku=1"]);
    }
}
