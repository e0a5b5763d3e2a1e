//! Finds cases by their id, or by the value of an attribute such as a business key.

use std::collections::BTreeMap;

use serde::Serialize;
use weir_collisions::for_each_attribute;
use weir_schemas::{Event, Events, Time};

/// No more cases than this are found by an attribute, the first to arrive.
const LIMIT: usize = 1000;

/// A case that a search has found.
#[derive(Clone, Debug, Serialize)]
pub struct FoundCase {
    /// Its process, if it has one.
    pub process: Option<String>,
    /// Its id.
    pub case: String,
    /// The attribute that has the text as its value, or none if the text is its id.
    pub attribute: Option<String>,
    /// The time of its latest event that matches.
    pub time: Time,
}

/// A search that is under way.
pub struct Search<'a> {
    text: &'a str,
    found: BTreeMap<(Option<String>, String), FoundCase>,
}

impl<'a> Search<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, found: BTreeMap::new() }
    }

    pub fn add(&mut self, events: &Events) {
        for event in events.iter() {
            let Some(case) = event.case() else { continue };
            let attribute = (case != self.text && self.found.len() < LIMIT).then(|| self.attribute_of(event)).flatten();
            if case != self.text && attribute.is_none() {
                continue;
            }
            let process = event.process().map(String::from);
            let key = (process.clone(), case.to_owned());
            let found = FoundCase { process, case: case.into(), attribute, time: event.time() };
            let found = self.found.entry(key).or_insert(found);
            found.time = found.time.max(event.time());
        }
    }

    /// Those with that id first, then the latest first.
    pub fn finish(self) -> Vec<FoundCase> {
        let mut found = Vec::from_iter(self.found.into_values());
        found.sort_by_key(|found| (found.attribute.is_some(), std::cmp::Reverse(found.time)));
        found
    }

    fn attribute_of(&self, event: Event<'_>) -> Option<String> {
        // Parsing is slow, and is needed only where the text is there, plain or escaped.
        let json = event.attributes().filter(|json| json.contains(self.text) || json.contains('\\'))?;
        let mut found = None;
        for_each_attribute(json, |name, text| {
            if text == self.text {
                found.get_or_insert_with(|| name.to_owned());
            }
        });
        found
    }
}
