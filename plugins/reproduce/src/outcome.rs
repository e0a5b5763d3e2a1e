//! What the replies of a run say, and what stays the same from one serial run to the next.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::names;

/// Of a reply that is no JSON, this many words are compared.
const MAX_WORDS: usize = 2000;
const MAX_DEPTH: usize = 32;

/// The parts of a reply's body, by place.
pub type Parts = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Code(u16),
    /// The request timed out, or its connection broke.
    NoReply,
    /// An earlier reply lacked a value that the request needs.
    NotSent,
}

/// A status and a body for each of the two requests and for those that follow.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub statuses: Vec<Status>,
    pub parts: Vec<Parts>,
}

/// The outcomes of the two serial orders.
#[derive(Debug, Default)]
pub struct Baseline {
    /// For each order. A service that fails now and then has more than one.
    patterns: [Vec<Pattern>; 2],
}

/// What all serial runs with the same statuses have in common.
#[derive(Debug)]
struct Pattern {
    stable: Outcome,
    runs: usize,
}

impl Status {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Code(code) if crate::message::is_success(code))
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(f, "{code}"),
            Self::NoReply => f.write_str("no reply"),
            Self::NotSent => f.write_str("not sent"),
        }
    }
}

impl Outcome {
    pub fn add(&mut self, status: Status, body: &str) {
        let mut values = BTreeMap::new();
        match serde_json::from_str(body) {
            Ok(json) => flatten(&json, "", 0, &mut values),
            Err(_) => {
                let words = (1..).zip(body.split_whitespace().take(MAX_WORDS));
                values.extend(words.map(|(number, word)| (format!("word {number}"), vec![word.to_owned()])));
            }
        }
        // A list that is sorted by time or by a random id has its items in any order.
        values.values_mut().for_each(|items| items.sort_unstable());
        self.statuses.push(status);
        self.parts.push(values.into_iter().map(|(place, items)| (place, items.join(", "))).collect());
    }
}

/// The items of a list share one place.
fn flatten(json: &Value, place: &str, depth: usize, values: &mut BTreeMap<String, Vec<String>>) {
    let mut add = |place: String, text: String| values.entry(place).or_default().push(text);
    match json {
        Value::Object(_) | Value::Array(_) if depth == MAX_DEPTH => {}
        Value::Object(members) => {
            add(format!("fields of {}", if place.is_empty() { "the body" } else { place }), members.len().to_string());
            for (name, member) in members.iter().filter(|(name, _)| !names::is_diagnostic(name)) {
                flatten(member, &format!("{place}/{name}"), depth + 1, values);
            }
        }
        Value::Array(items) => {
            add(format!("items of {}", if place.is_empty() { "the body" } else { place }), items.len().to_string());
            items.iter().for_each(|item| flatten(item, &format!("{place}/*"), depth + 1, values));
        }
        scalar => add(if place.is_empty() { "the body" } else { place }.into(), scalar.to_string()),
    }
}

impl Baseline {
    /// Takes in a run in which the request at index `first` went first.
    pub fn add(&mut self, first: usize, outcome: Outcome) {
        let patterns = &mut self.patterns[first];
        let Some(pattern) = patterns.iter_mut().find(|pattern| pattern.stable.statuses == outcome.statuses) else {
            return patterns.push(Pattern { stable: outcome, runs: 1 });
        };
        pattern.runs += 1;
        for (stable, parts) in pattern.stable.parts.iter_mut().zip(&outcome.parts) {
            stable.retain(|place, text| parts.get(place) == Some(text));
        }
    }

    /// Whether one of the serial orders gives this outcome.
    pub fn explains(&self, outcome: &Outcome) -> bool {
        let agrees = |(stable, parts): (&Parts, &Parts)| stable.iter().all(|(at, text)| parts.get(at) == Some(text));
        self.patterns.iter().flatten().any(|Pattern { stable, runs }| {
            // One run cannot show which parts are stable.
            stable.statuses == outcome.statuses && (*runs == 1 || stable.parts.iter().zip(&outcome.parts).all(agrees))
        })
    }

    /// For each order, what it gives most often.
    pub fn usual(&self) -> [Outcome; 2] {
        let usual = |patterns: &Vec<Pattern>| Some(patterns.iter().max_by_key(|pattern| pattern.runs)?.stable.clone());
        self.patterns.each_ref().map(|patterns| usual(patterns).unwrap_or_default())
    }
}
