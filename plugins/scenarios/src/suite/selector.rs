//! Names with wildcards, and the sensors made of them.

use std::fmt;

use glob::Pattern;
use serde::Deserialize;

/// A name in which `*` stands for any text and `?` for one character.
#[derive(Clone, Deserialize)]
#[serde(from = "String")]
pub struct Selector {
    text: String,
    pattern: Option<Pattern>,
}

impl Selector {
    pub fn matches(&self, name: &str) -> bool {
        self.text == name || self.pattern.as_ref().is_some_and(|pattern| pattern.matches(name))
    }
}

impl From<String> for Selector {
    fn from(text: String) -> Self {
        let text = weir_expr::text::composed(&text).into_owned();
        let pattern = text.contains(['*', '?']).then(|| {
            // Brackets stay text, and `**` is no more than `*`.
            let mut letters: Vec<char> = text.chars().collect();
            letters.dedup_by(|a, b| (*a, *b) == ('*', '*'));
            Pattern::new(&String::from_iter(letters).replace('[', "[[]")).ok()
        });
        Self { text, pattern: pattern.flatten() }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// `ACTIVITY`, `ACTIVITY:start` or `ACTIVITY:end`: the events that go into a trace.
#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Sensor {
    pub activity: Selector,
    pub sees_start: bool,
    pub sees_end: bool,
}

impl From<String> for Sensor {
    fn from(text: String) -> Self {
        let (activity, sees_start, sees_end) = match text.rsplit_once(':') {
            Some((activity, "start")) => (activity, true, false),
            Some((activity, "end")) => (activity, false, true),
            _ => (text.as_str(), true, true),
        };
        Self { activity: activity.to_owned().into(), sees_start, sees_end }
    }
}
