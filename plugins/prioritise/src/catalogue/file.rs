//! Catalogues in JSON, CSV and TOML. Each format gives entries of named fields, which are then checked alike.
//!
//! No message quotes a whole line or a stray cell, since a command may hold a password.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde_json::{Map, Value};
use weir_expr::text;
use weir_report::wording::some_of;
use weir_sdk::Result;

use super::{Catalogue, Invocation, Test, Times, distinct, parse_seconds, sheet};

pub(super) struct Entry {
    /// Where it is in the file, such as `line 3`.
    pub place: String,
    /// By name in lower case.
    pub fields: Map<String, Value>,
}

pub(super) fn parse(path: &Path, text: &str, times: &Times) -> Result<Catalogue> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let entries = if extension == "toml" {
        listed(text::toml(text)?)?
    } else if extension == "json" || looks_like_json(text) {
        listed(serde_json::from_str(text)?)?
    } else {
        sheet::entries(text)?
    };

    let mut catalogue = Catalogue::default();
    let (mut places, mut unused) = (HashMap::new(), BTreeSet::new());
    for Entry { place, mut fields } in entries {
        let test = take_test(&mut fields, times).map_err(|error| format!("{place}: {error}"))?;
        if let Some(first) = places.insert(test.id.clone(), place.clone()) {
            return Err(format!("{place}: duplicate id {:?}, first used at {first}", test.id).into());
        }
        unused.extend(fields.into_iter().map(|(name, _)| name).filter(|name| !name.is_empty()));
        catalogue.tests.push(test);
    }
    if catalogue.tests.is_empty() {
        return Err("the catalogue has no tests".into());
    }
    if !unused.is_empty() {
        catalogue.notes.push(format!("catalogue fields that mean nothing to weir: {}", some_of(&unused)));
    }
    catalogue.notes.extend(times.note(&catalogue.tests));
    Ok(catalogue)
}

/// The title of a sheet may begin with a bracket too.
fn looks_like_json(text: &str) -> bool {
    let text = text.trim_start();
    text.strip_prefix('[').unwrap_or(text).trim_start().starts_with(['{', ']'])
}

/// The entries of a list, which is the whole document or its `tests`.
fn listed(mut document: Value) -> Result<Vec<Entry>> {
    let key = ["tests", "test"].into_iter().find(|key| document.get(key).is_some());
    let Value::Array(list) = key.map(|key| document[key].take()).unwrap_or(document) else {
        return Err("expected a list of tests, by itself or under `tests`".into());
    };
    let entry = |(index, value): (usize, Value)| match value {
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect();
            Ok(Entry { place: format!("entry {}", index + 1), fields })
        }
        _ => Err(format!("entry {}: expected a test with `id`, `activities` and `seconds`", index + 1).into()),
    };
    list.into_iter().enumerate().map(entry).collect()
}

/// Takes the fields that make a test, and leaves the others.
fn take_test(fields: &mut Map<String, Value>, times: &Times) -> Result<Test, String> {
    let mut take = |name: &str| fields.remove(name).filter(|value| !value.is_null());
    let id = take("id").as_ref().and_then(scalar).filter(|id| !id.is_empty()).ok_or("the test has no `id`")?;
    let blame = |field: &str, problem: &str| format!("test {id:?}: `{field}`: {problem}");

    let mut list = |field| names(take(field)).ok_or_else(|| blame(field, "expected a list of names"));
    let (activities, backends) = (list("activities")?, list("backends")?);
    if activities.is_empty() {
        return Err(blame("activities", "missing or empty"));
    }
    let own = take("seconds").map(|value| parse_seconds(&scalar(&value).unwrap_or_else(|| value.to_string())));
    let own = own.transpose().map_err(|problem| blame("seconds", &problem))?;
    let seconds = times.of(&id).or(own).or(times.fallback);
    let seconds = seconds.ok_or_else(|| blame("seconds", "missing, and no JUnit report has its time"))?;
    let command = take("command")
        .map(|value| invocation(value).ok_or_else(|| blame("command", "expected a line of shell or a list of words")))
        .transpose()?;
    let steps = take("steps").map(serde_json::from_value).transpose();
    let steps = steps.map_err(|error| blame("steps", &text::without_value(&error.to_string())))?.unwrap_or_default();
    let traced_seconds = take("traced_seconds").and_then(|seconds| parse_seconds(&scalar(&seconds)?).ok());
    Ok(Test { id, activities, seconds, backends, command, steps, traced_seconds })
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// A list, or one text in which `;`, `|` or line breaks part the names.
fn names(value: Option<Value>) -> Option<Vec<String>> {
    let names = match value {
        None => Vec::new(),
        Some(Value::Array(items)) => items.iter().map(scalar).collect::<Option<_>>()?,
        Some(text) => scalar(&text)?.split([';', '|', '\n']).map(|name| name.trim().to_owned()).collect(),
    };
    let names: Vec<_> = names.iter().map(|name: &String| text::composed(name)).collect();
    Some(distinct(names.iter().map(AsRef::as_ref).filter(|name: &&str| !name.is_empty())))
}

fn invocation(value: Value) -> Option<Invocation> {
    match value {
        Value::String(script) if !script.trim().is_empty() => Some(Invocation::Script(script)),
        Value::Array(words) if !words.is_empty() => {
            words.iter().map(scalar).collect::<Option<_>>().map(Invocation::Program)
        }
        _ => None,
    }
}
