//! One instance under a test's direction.

use std::collections::HashMap;

use weir_expr::{EvalError, Value, value};
use weir_schemas::Time;

use super::protocol::Order;
use crate::instance::{Instance, Run};
use crate::judge::Verdict;
use crate::suite::{Animation, Instantiation, Test};

/// An instance and its part in the test.
pub struct Player<'t> {
    pub instance: Instance,
    /// Its number in the test, from 1.
    number: usize,
    /// Its case in the engine's own events.
    pub case: String,
    pub schema: &'t Instantiation,
    pub is_last_of_schema: bool,
    pub is_finished: bool,
    pub error: Option<String>,
    /// The place in `instance.runs` of each task under way.
    pub active: HashMap<String, usize>,
    pub runs_of: HashMap<String, usize>,
    pub suspended_until: Option<Time>,
}

impl<'t> Player<'t> {
    pub fn new(test: &Test, schema: &'t Instantiation, prefix: &str, number: usize, is_last_of_schema: bool) -> Self {
        let case = format!("{prefix}{number}");
        let instance = Instance { name: case.clone(), test: Some(test.name.clone()), ..Instance::default() };
        let (is_finished, error, active, runs_of, suspended_until) = Default::default();
        Self { instance, number, case, schema, is_last_of_schema, is_finished, error, active, runs_of, suspended_until }
    }

    /// How it differs from the outcome that the test wants, if it was started and does.
    pub fn wrong_outcome(&self) -> Option<String> {
        let outcome = self.instance.whole.as_ref().map(Run::state).filter(|&outcome| outcome != self.schema.outcome)?;
        let mut waiting: Vec<&str> =
            self.active.values().map(|&run| self.instance.runs[run].activity.as_str()).collect();
        waiting.sort_unstable();
        let detail = self.error.clone().unwrap_or_else(|| format!("under way: {waiting:?}"));
        Some(format!("it should be {}, and is {outcome} ({detail})", self.schema.outcome))
    }

    pub fn start(&mut self, now: Time) -> Result<Order, (Verdict, String)> {
        let computed = self.schema.data.evaluate(&|name: &str| self.lookup(name));
        let data = computed.map_err(|(name, error)| (Verdict::Inconclusive, format!("data `{name}`: {error}")))?;
        self.instance.whole = Some(Run { start: Some(now), inputs: data.clone(), ..Run::default() });
        Ok(Order::Start { instance: self.instance.name.clone(), process: self.schema.process.clone(), data })
    }

    /// The order that ends a waiting task, unless the engine has ended it meanwhile.
    pub fn answer(
        &self,
        task: String,
        nth: usize,
        step: Option<&Animation>,
    ) -> Result<Option<Order>, (Verdict, String)> {
        let Some(run) = self.active.get(&task).map(|&run| &self.instance.runs[run]) else { return Ok(None) };
        let instance = self.instance.name.clone();
        if let Some(error) = step.and_then(|step| step.fail.clone()) {
            return Ok(Some(Order::Fail { instance, task, error }));
        }
        let scope = |name: &str| match name {
            "input" => Some(value::from_fields(&run.inputs)),
            "activity" => Some(run.activity.as_str().into()),
            "run" => Some(Value::Int(nth as i64)),
            other => self.lookup(other),
        };
        let outputs = step.map(|step| step.outputs.evaluate(&scope)).transpose().map_err(|(name, error)| {
            // An input that the engine failed to bring is its fault. Any other error may be the test's.
            let verdict = if matches!(error, EvalError::Missing(_)) { Verdict::Fail } else { Verdict::Inconclusive };
            (
                verdict,
                format!("{} cannot compute `{name}` from {}: {error}", run.activity, serde_json::json!(run.inputs)),
            )
        })?;
        Ok(Some(Order::Complete { instance, task, outputs: outputs.unwrap_or_default() }))
    }

    fn lookup(&self, name: &str) -> Option<Value> {
        match name {
            "instance" => Some(self.instance.name.as_str().into()),
            "number" => Some(Value::Int(self.number as i64)),
            _ => None,
        }
    }
}
