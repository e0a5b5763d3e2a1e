//! `where`.

use std::sync::Once;

use weir_expr::{EvalError, EventScope, Expr, Scope, Value, value};
use weir_schemas::{Event, Events};

use super::FilterError;
use crate::error::quoted;
use crate::record::{json, path_steps};

#[derive(Debug)]
pub(super) struct Condition {
    source: String,
    test: Test,
    warning: Once,
}

#[derive(Debug)]
enum Test {
    /// `key=value`, which CEL has no other use for.
    Equals {
        key: String,
        path: Vec<String>,
        wanted: String,
    },
    Cel(Expr),
}

impl Condition {
    pub fn new(source: &str) -> Result<Self, FilterError> {
        let is_key = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || " _-.:@".contains(c));
        let test = match source.split_once('=').map(|(key, wanted)| (key.trim(), wanted)) {
            Some((key, wanted)) if is_key(key) && !wanted.starts_with('=') => {
                if wanted.contains("&&") || wanted.contains("||") {
                    return Err(FilterError::new(
                        "where",
                        source,
                        "to combine conditions, write CEL: a == 'x' && b > 1",
                    ));
                }
                let wanted = wanted.trim().trim_matches(['"', '\'']).into();
                Test::Equals { key: key.into(), path: path_steps(key), wanted }
            }
            _ => Test::Cel(source.parse().map_err(|error| FilterError::new("where", source, error))?),
        };
        Ok(Self { source: source.into(), test, warning: Once::new() })
    }

    /// The events for which it holds. Where it cannot be worked out, it does not.
    pub fn apply(&self, events: &Events) -> Events {
        let (mut error, mut answered) = (None, false);
        let kept = events.filter(|event| match self.test(event) {
            Ok(holds) => {
                answered = true;
                holds
            }
            Err(cause) => {
                error = Some(cause);
                false
            }
        });
        // Some events lack an attribute as a matter of course. When all do, its name is likely misspelt.
        if let Some(error) = error.filter(|error| !answered || matches!(error, EvalError::Failed(_))) {
            self.warning.call_once(|| tracing::warn!("--where {} drops events as {error}", quoted(&self.source)));
        }
        kept
    }

    fn test(&self, event: Event<'_>) -> Result<bool, EvalError> {
        match &self.test {
            Test::Cel(expr) => expr.test(&EventScope::new(event)),
            Test::Equals { key, wanted, .. } if key == "resource" => {
                Ok(event.resources().chain(event.reads()).any(|resource| resource == wanted))
            }
            Test::Equals { key, path, wanted } => {
                let attribute = event.attributes().and_then(|attributes| json::at_path(attributes, path));
                let is_field = EventScope::FIELDS.contains(&key.as_str());
                let field =
                    is_field.then(|| EventScope::new(event).lookup(key)).flatten().filter(|v| *v != Value::Null);
                if attribute.is_none() && !is_field {
                    return Err(EvalError::Missing(key.clone()));
                }
                Ok(attribute.and_then(json::scalar).is_some_and(|found| found == *wanted)
                    || field.is_some_and(|found| value::to_text(&found) == *wanted))
            }
        }
    }
}
