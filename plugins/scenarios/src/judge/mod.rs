//! Verdicts of assertions on instances.

mod analyzers;
mod crowd;
mod trace;

use std::sync::Arc;

use weir_expr::{EvalError, Expr, Function, Value, value};

pub use self::analyzers::{ANALYZERS, Parameter};
pub use self::crowd::Crowd;
use self::trace::Trace;
use crate::suite::{Assertion, Test};

pub const ASSERTION_NAMES: [&str; 4] = ["instance", "outcome", "data", "result"];

weir_schemas::words! {
    /// From best to worst.
    pub enum Verdict {
        Pass = "pass",
        Inconclusive = "inconclusive",
        Fail = "fail",
    }
}

/// Why a test did not pass.
#[derive(Clone, Debug, PartialEq)]
pub struct Objection {
    pub verdict: Verdict,
    pub instance: Option<String>,
    /// The assertion, where it is about one.
    pub assertion: Option<String>,
    pub message: String,
}

impl Objection {
    pub fn new(verdict: Verdict, instance: Option<&str>, message: impl Into<String>) -> Self {
        Self { verdict, instance: instance.map(Into::into), assertion: None, message: message.into() }
    }
}

impl std::fmt::Display for Objection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.instance.iter().chain(&self.assertion).try_for_each(|subject| write!(f, "{subject}: "))?;
        f.write_str(&self.message)
    }
}

/// Holds each instance of `crowd` to each of the test's assertions.
pub fn judge(test: &Test, crowd: &Arc<Crowd>) -> Vec<Objection> {
    let mut objections = Vec::new();
    for assertion in test.assertions() {
        let is_used = |name| assertion.expressions().any(|expression| !expression.calls_of(name).is_empty());
        let used: Vec<_> = ANALYZERS.into_iter().filter(|analyzer| is_used(analyzer.name)).collect();
        let sensors = assertion.trace.as_ref().and_then(|trace| test.traces.get(trace)).map(Vec::as_slice);
        let observable = trace::observable(&test.activities, sensors);
        for (place, instance) in crowd.instances().iter().enumerate() {
            let trace = Arc::new(Trace::new(crowd.clone(), place, sensors, observable.clone()));
            let functions: Vec<Function> = used.iter().map(|analyzer| analyzer.over(trace.clone())).collect();
            let objection = |(verdict, message)| Objection {
                assertion: Some(assertion.name.clone()),
                ..Objection::new(verdict, Some(&instance.name), message)
            };
            objections.extend(object(assertion, &trace, &functions).map(objection));
        }
    }
    objections
}

/// What is false fails. What is true only for want of anything to look at is inconclusive.
fn object(assertion: &Assertion, trace: &Trace, functions: &[Function]) -> Option<(Verdict, String)> {
    let instance = trace.instance();
    let scope = |name: &str| match name {
        "instance" => Some(Value::from(instance.name.as_str())),
        "outcome" => {
            let outcome = instance.whole.as_ref().map(|whole| whole.state().as_str());
            if outcome.is_none() {
                trace.note_missing("only a driver knows the outcome".into());
            }
            Some(outcome.into())
        }
        "data" => instance.data().map(value::from_fields),
        "result" => instance.result().map(value::from_fields),
        _ => None,
    };
    let truth = assertion.that.test_with(&scope, functions);
    let (mut values, missing) = trace.take_notes();
    let (verdict, cause) = match (truth, missing) {
        (Ok(true), None) => return None,
        (Ok(true), Some(missing)) => (Verdict::Inconclusive, format!("it holds, but {missing}")),
        (Ok(false), None) => (Verdict::Fail, String::new()),
        (Ok(false) | Err(_), Some(missing)) => (Verdict::Fail, missing),
        (Err(missing @ EvalError::Missing(_)), None) => (Verdict::Fail, missing.to_string()),
        (Err(error), None) => (Verdict::Inconclusive, format!("it cannot be evaluated: {error}")),
    };
    let shown =
        |expression: &Expr| expression.eval_with(&scope, functions).map_or("?".into(), |found| trace::text(&found));
    let pieces = assertion
        .message
        .iter()
        .map(|(text, expression)| text.clone() + &expression.as_ref().map(shown).unwrap_or_default());
    let read = assertion.that.names().iter().filter(|name| *name != "instance");
    values.extend(read.filter_map(|name| Some(format!("{name} = {}", trace::brief(&scope(name)?)))));

    let parts = [pieces.collect(), cause, values.join(", ")];
    let message = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<String>>().join("; ");
    Some((verdict, if message.is_empty() { "it is false".into() } else { message }))
}
