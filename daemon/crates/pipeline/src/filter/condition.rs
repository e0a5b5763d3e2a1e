//! `where`.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use weir_expr::text::composed;
use weir_expr::{EvalError, EventScope, Expr, Scope, Value, value};
use weir_schemas::{Event, Events, Lifecycle};

use super::FilterError;
use weir_decode::JsonPath;
use weir_decode::quoted;

#[derive(Debug)]
pub(super) struct Condition {
    source: String,
    test: Test,
    /// Whether it could be worked out for any event.
    has_answered: AtomicBool,
    /// The warnings about the first event that lacked a name, and the first on which it failed otherwise.
    missing: OnceLock<String>,
    failed: OnceLock<String>,
}

#[derive(Debug)]
enum Test {
    /// `key=value`, which CEL has no other use for.
    Equals {
        key: String,
        path: JsonPath,
        wanted: String,
    },
    Cel(Expr),
}

impl Condition {
    pub fn new(source: &str) -> Result<Self, FilterError> {
        let is_key = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || " _-.:@".contains(c));
        let test = match composed(source).split_once('=').map(|(key, wanted)| (key.trim(), wanted)) {
            Some((key, wanted)) if is_key(key) && !wanted.starts_with('=') => {
                if wanted.contains("&&") || wanted.contains("||") {
                    let advice = "to combine conditions, write CEL: a == 'x' && b > 1";
                    return Err(FilterError::new("where", source, advice));
                }
                let wanted = wanted.trim().trim_matches(['"', '\'']).into();
                Test::Equals { key: key.into(), path: JsonPath::new(key), wanted }
            }
            _ => Test::Cel(source.parse().map_err(|error| FilterError::new("where", source, error))?),
        };
        Ok(Self {
            source: source.into(),
            test,
            has_answered: false.into(),
            missing: OnceLock::new(),
            failed: OnceLock::new(),
        })
    }

    /// The fields and attributes that it reads.
    fn names(&self) -> &[String] {
        match &self.test {
            Test::Equals { key, .. } => std::slice::from_ref(key),
            Test::Cel(expr) => expr.names(),
        }
    }

    /// Clears the flag of each event for which it does not hold. Where it cannot be worked out, it does not.
    pub fn narrow(&self, events: &Events, kept: &mut [bool]) {
        let mut has_answered = false;
        for (event, kept) in events.iter().zip(kept).filter(|(_, kept)| **kept) {
            let verdict = self.test(event);
            *kept = verdict == Ok(true);
            match verdict {
                Ok(_) => has_answered = true,
                // Its end may yet bring what the condition reads.
                Err(_) if event.lifecycle() == Lifecycle::Start => {}
                Err(error) => self.note(&error, event),
            }
        }
        self.has_answered.fetch_or(has_answered, Ordering::Relaxed);
    }

    /// Some events lack an attribute as a matter of course. When all do, its name is likely misspelt.
    pub fn warning(&self) -> Option<String> {
        let missing = self.missing.get().filter(|_| !self.has_answered.load(Ordering::Relaxed));
        self.failed.get().or(missing).cloned()
    }

    fn note(&self, error: &EvalError, event: Event<'_>) {
        let first = if matches!(error, EvalError::Failed(_)) { &self.failed } else { &self.missing };
        first.get_or_init(|| format!("--where {} drops events as {error}{}", quoted(&self.source), self.values(event)));
    }

    fn test(&self, event: Event<'_>) -> Result<bool, EvalError> {
        let scope = EventScope::new(event);
        match &self.test {
            Test::Cel(expr) => expr.test(&scope),
            Test::Equals { key, wanted, .. } if key == "resource" => {
                Ok(event.resources().chain(event.reads()).any(|resource| resource == wanted))
            }
            Test::Equals { key, path, wanted } => {
                // An attribute is compared as it is written, so that a long number keeps every digit.
                let attribute = event.attributes().and_then(|attributes| path.find(attributes));
                let is_wanted = attribute.iter().flatten().any(|found| composed(found) == *wanted);
                if is_wanted || (attribute.is_some() && !EventScope::FIELDS.contains(&key.as_str())) {
                    return Ok(is_wanted);
                }
                let found = scope.lookup(key).ok_or_else(|| EvalError::Missing(key.clone()))?;
                Ok(found != Value::Null && value::to_text(&found) == *wanted)
            }
        }
    }

    /// What it reads as text in `event`, which is the usual reason why a comparison fails.
    fn values(&self, event: Event<'_>) -> String {
        let text = |name: &String| match EventScope::new(event).lookup(name)? {
            Value::String(text) => Some(format!("; {name} is the text {}", quoted(&text))),
            _ => None,
        };
        self.names().iter().filter_map(text).collect()
    }
}
