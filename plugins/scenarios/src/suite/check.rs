//! Finds misspelt names and contradictions before anything runs.

use std::collections::{BTreeSet, HashSet};

use toml::Spanned;
use weir_expr::Expr;
use weir_expr::text::{line_at, unknown};
use weir_sdk::Result;

use super::{Animation, Assertion, Selector, Suite, Test};
use crate::judge::{ANALYZERS, ASSERTION_NAMES, Parameter};

const MAX_INSTANCES: usize = 100_000;
const DATA_NAMES: [&str; 2] = ["instance", "number"];
const OUTPUT_NAMES: [&str; 5] = ["input", "activity", "run", "instance", "number"];

type Checked = std::result::Result<(), String>;

impl Suite {
    /// For tests that have neither models nor `activities`, takes these to be all the activities, and checks again.
    pub fn assume_activities(&mut self, seen: &BTreeSet<String>) -> Result<()> {
        let undeclared = self.tests.iter_mut().map(Spanned::get_mut).filter(|test| test.activities.is_empty());
        undeclared.for_each(|test| test.activities.clone_from(seen));
        self.check()
    }

    /// Refuses tests whose names cannot be checked, where there is no log to take them from.
    pub fn require_activities(&self) -> Result<()> {
        let advice =
            "give it an XML model or list `activities`, so that a misspelt name can be told from an absent one";
        let declared = |test: &Test| if test.activities.is_empty() { Err(advice.into()) } else { Ok(()) };
        self.tests.iter().try_for_each(|test| self.locate(test, declared))
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.tests.is_empty() {
            return Err(format!("{}: there is no test", self.path.display()).into());
        }
        let mut names = HashSet::new();
        for spanned in &self.tests {
            let test = spanned.get_ref();
            if !names.insert(&test.name) {
                return self.locate(spanned, |test| Err(format!("two tests are named {:?}", test.name)));
            }
            self.locate(spanned, |test| self.check_test(test))?;
            test.animate.iter().try_for_each(|step| self.locate(step, |step| check_animation(step, test)))?;
            test.assertions.iter().try_for_each(|each| self.locate(each, |each| check_assertion(each, test)))?;
        }
        Ok(())
    }

    fn locate<T>(&self, part: &Spanned<T>, check: impl FnOnce(&T) -> Checked) -> Result<()> {
        let place = |fault| format!("{}:{}: {fault}", self.path.display(), line_at(&self.text, part.span().start));
        Ok(check(part.get_ref()).map_err(place)?)
    }

    fn check_test(&self, test: &Test) -> Checked {
        if let Some(feature) = test.feature.as_ref().filter(|feature| !self.features.contains_key(*feature)) {
            return Err(unknown("feature", feature, self.features.keys().map(String::as_str)));
        }
        if test.assertions.is_empty() {
            return Err("the test asserts nothing".into());
        }
        let instances = test.instances.iter().fold(0usize, |sum, instances| sum.saturating_add(instances.count));
        if !(1..=MAX_INSTANCES).contains(&instances) {
            return Err(format!("a test has from 1 to {MAX_INSTANCES} instances, not {instances}"));
        }
        let mut initial = test.instances.iter().flat_map(|instances| instances.data.expressions());
        initial.try_for_each(|expression| check_names(expression, &DATA_NAMES))?;
        let sensed = test.traces.values().flatten().map(|sensor| &sensor.activity);
        sensed.chain(&test.ends).try_for_each(|selector| test.check_selector(selector, None))
    }
}

impl Test {
    /// Fails if `selector` can match none of the test's activities, or none that `trace` observes.
    pub fn check_selector(&self, selector: &Selector, trace: Option<&str>) -> Checked {
        let mut matching = self.activities.iter().filter(|name| selector.matches(name)).peekable();
        if self.activities.is_empty() {
            return Ok(());
        }
        if matching.peek().is_none() {
            let fault = unknown("activity", &selector.to_string(), self.activities.iter().map(String::as_str));
            return Err(fault + " (one that is in no model or log can be listed in `activities`)");
        }
        match trace.and_then(|trace| self.traces.get_key_value(trace)) {
            Some((trace, sensors))
                if !matching.any(|name| sensors.iter().any(|sensor| sensor.activity.matches(name))) =>
            {
                Err(format!("the trace `{trace}` has no sensor on `{selector}`"))
            }
            _ => Ok(()),
        }
    }

    /// A test with no model judges events from elsewhere, which may hold any variable.
    fn check_variable(&self, name: &str) -> Checked {
        let initial = self.instances.iter().flat_map(|instances| instances.data.names());
        let outputs = self.animate.iter().flat_map(|step| step.get_ref().outputs.names());
        let known: Vec<&str> = initial.chain(outputs).chain(self.variables.iter().map(String::as_str)).collect();
        if known.contains(&name) || self.models.is_empty() {
            return Ok(());
        }
        Err(unknown("variable", name, known) + " (list those that the engine makes in `variables`)")
    }
}

fn check_animation(step: &Animation, test: &Test) -> Checked {
    if step.run == Some(0) {
        return Err("runs are numbered from 1".into());
    }
    if [!step.outputs.is_empty(), step.fail.is_some(), step.hold].iter().filter(|&&given| given).count() > 1 {
        return Err("give only one of `outputs`, `fail` and `hold`".into());
    }
    for expression in step.outputs.expressions() {
        check_names(expression, &OUTPUT_NAMES)?;
        expression.keys_of("input").into_iter().try_for_each(|variable| test.check_variable(variable))?;
    }
    test.check_selector(&step.activity, None)
}

fn check_assertion(assertion: &Assertion, test: &Test) -> Checked {
    let trace = assertion.trace.as_deref();
    if let Some(trace) = trace.filter(|trace| !test.traces.contains_key(*trace)) {
        return Err(unknown("trace", trace, test.traces.keys().map(String::as_str)));
    }
    for expression in assertion.expressions() {
        check_names(expression, &ASSERTION_NAMES)?;
        let mut variables = ["data", "result"].into_iter().flat_map(|map| expression.keys_of(map));
        variables.try_for_each(|variable| test.check_variable(variable))?;
        for analyzer in ANALYZERS {
            for arguments in expression.calls_of(analyzer.name) {
                analyzer.check_count(arguments.len())?;
                for (&parameter, names) in analyzer.parameters.iter().zip(&arguments) {
                    names.iter().try_for_each(|name| check_argument(parameter, name, test, trace))?;
                }
            }
        }
    }
    Ok(())
}

/// Checks a name that is spelt out in a call of an analyzer.
fn check_argument(parameter: Parameter, name: &str, test: &Test, trace: Option<&str>) -> Checked {
    match parameter {
        Parameter::Activity => test.check_selector(&name.to_owned().into(), trace),
        Parameter::Variable => test.check_variable(name),
        Parameter::Run => Err(format!("`{name}` stands where the number of a run should")),
    }
}

fn check_names(expression: &Expr, known: &[&str]) -> Checked {
    expression
        .unknown_name(|name| known.contains(&name))
        .map_or(Ok(()), |name| Err(unknown("name", name, known.iter().copied())))
}
