//! Where an expression finds the values of its names.

use std::cell::OnceCell;
use std::collections::HashMap;

use cel::Value;
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json};
use weir_schemas::Event;

use crate::{text, value};

/// Gives names their values. Only the names that an expression uses are asked for.
///
/// JSON objects and closures are scopes, and a pair of scopes looks in the first and then in the second.
pub trait Scope {
    /// The value of `name`, if it has one.
    fn lookup(&self, name: &str) -> Option<Value>;
}

impl Scope for Json {
    fn lookup(&self, name: &str) -> Option<Value> {
        self.get(name).map(value::from_json)
    }
}

impl Scope for Map<String, Json> {
    fn lookup(&self, name: &str) -> Option<Value> {
        self.get(name).map(value::from_json)
    }
}

impl<F: Fn(&str) -> Option<Value>> Scope for F {
    fn lookup(&self, name: &str) -> Option<Value> {
        self(name)
    }
}

impl<A: Scope, B: Scope> Scope for (&A, &B) {
    fn lookup(&self, name: &str) -> Option<Value> {
        self.0.lookup(name).or_else(|| self.1.lookup(name))
    }
}

/// An event's [fields](Self::FIELDS), then its attributes, each by its bare name.
///
/// An attribute is also found in other letter case, unless that leaves a choice.
///
/// A field that the event lacks is null. `attributes` is a map of them all, for `has(attributes.amount)` and
/// `attributes["org:role"]`. They are parsed once, and only if an expression asks for one.
pub struct EventScope<'a> {
    event: Event<'a>,
    attributes: OnceCell<Map<String, Json>>,
}

impl<'a> EventScope<'a> {
    /// The names that every event has. `start`, `time` and `end` are timestamps, and `duration` is a duration.
    pub const FIELDS: &'static [&'static str] = &[
        "process",
        "case",
        "activity",
        "lifecycle",
        "start",
        "time",
        "end",
        "duration",
        "instance",
        "resource",
        "resources",
        "reads",
        "status",
        "id",
        "attributes",
    ];

    /// The scope of `event`.
    pub fn new(event: Event<'a>) -> Self {
        Self { event, attributes: OnceCell::new() }
    }

    /// The event.
    pub fn event(&self) -> Event<'a> {
        self.event
    }

    /// Its attributes.
    pub fn attributes(&self) -> &Map<String, Json> {
        self.attributes.get_or_init(|| self.event.attributes().map(parse_fields).unwrap_or_default())
    }

    fn attribute(&self, name: &str) -> Option<&Json> {
        self.attributes().get(name).or_else(|| {
            let is_alike = |key: &str| text::composed(key).eq_ignore_ascii_case(name);
            let mut alike = self.attributes().iter().filter(|(key, _)| is_alike(key));
            alike.next().filter(|_| alike.next().is_none()).map(|(_, value)| value)
        })
    }
}

impl Scope for EventScope<'_> {
    fn lookup(&self, name: &str) -> Option<Value> {
        let event = self.event;
        Some(match name {
            "process" => event.process().into(),
            "case" => event.case().into(),
            "activity" => event.activity().into(),
            "lifecycle" => event.lifecycle().as_str().into(),
            "start" => event.start().map(value::timestamp).into(),
            "time" | "end" => value::timestamp(event.time()),
            "duration" => event.start().map(|start| value::duration(event.time().0.saturating_sub(start.0))).into(),
            "instance" => event.instance().into(),
            "resource" => event.resources().next().into(),
            "resources" => event.resources().collect::<Vec<_>>().into(),
            "reads" => event.reads().collect::<Vec<_>>().into(),
            "status" => event.status().as_str().into(),
            "id" => event.id().into(),
            "attributes" => value::from_fields(self.attributes()),
            _ => value::from_json(self.attribute(name)?),
        })
    }
}

/// Well-formed JSON may hold what no value can, such as `1e999` or half of a surrogate pair. That costs only its field.
fn parse_fields(object: &str) -> Map<String, Json> {
    serde_json::from_str(object).unwrap_or_else(|_| {
        let fields: HashMap<String, &RawValue> = serde_json::from_str(object).unwrap_or_default();
        fields.into_iter().filter_map(|(name, value)| Some((name, serde_json::from_str(value.get()).ok()?))).collect()
    })
}
