//! The exists check. Rules touch no file, so the source looks when it makes an event, and adds an attribute.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Attributes to add, each true when a path exists, as in `{ archived = "/archive/{name}" }`. `{x}` stands for the
/// event's field `x`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ExistsChecks(pub BTreeMap<String, String>);

impl ExistsChecks {
    /// Adds the outcomes to `fields`. One is null when a field is missing, or the path may not be looked at.
    pub(super) fn apply(&self, fields: &mut Map<String, Value>) {
        for (attribute, template) in &self.0 {
            let exists = fill(template, fields).and_then(|path| Path::new(&path).try_exists().ok());
            fields.insert(attribute.clone(), exists.into());
        }
    }

    /// The first field that a template names and `known` lacks, with its attribute.
    pub(super) fn unknown_field(&self, known: impl Fn(&str) -> bool) -> Option<String> {
        self.0.iter().find_map(|(attribute, template)| {
            let mut fields = template.split('{').skip(1).filter_map(|part| Some(part.split_once('}')?.0));
            fields
                .find(|field| !known(field))
                .map(|field| format!("exists.{attribute}: events have no field \"{field}\""))
        })
    }
}

fn fill(mut template: &str, fields: &Map<String, Value>) -> Option<String> {
    let mut path = String::new();
    while let Some((before, rest)) = template.split_once('{')
        && let Some((field, after)) = rest.split_once('}')
    {
        path += before;
        match fields.get(field)? {
            Value::Null => return None,
            Value::String(text) => path += text,
            other => path += &other.to_string(),
        }
        template = after;
    }
    Some(path + template)
}
