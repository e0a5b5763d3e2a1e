//! From an event to the steps and instances that it may concern.

use foldhash::HashMap;
use weir_expr::{EvalError, EventScope, Expr, Scope, Value, value};
use weir_schemas::{Event, Time};

use super::instance::{InstanceKey, InstanceName};
use super::slots;
use super::versions::Version;
use crate::Rule;
use crate::rule::Trigger;

/// The steps that each activity can make happen, as version and step.
#[derive(Default)]
pub struct Routes {
    by_activity: HashMap<String, Vec<(usize, usize)>>,
    /// Whether some step may name its activity as `process/activity`.
    has_labels: bool,
    /// Whether some instances are not cases.
    pub correlates: bool,
}

impl Routes {
    pub fn new(versions: &[Version]) -> Self {
        let mut routes = Self::default();
        for (version, Version { rule, .. }) in versions.iter().enumerate() {
            routes.correlates |= rule.correlated || rule.steps.len() == 1;
            for (step, trigger) in
                rule.steps.iter().enumerate().filter_map(|(i, step)| Some((i, step.trigger.as_ref()?)))
            {
                routes.has_labels |= trigger.activity.contains('/');
                routes.by_activity.entry(trigger.activity.clone()).or_default().push((version, step));
            }
        }
        routes
    }

    #[inline]
    pub fn of(&self, event: Event<'_>) -> impl Iterator<Item = (usize, usize)> {
        let steps = |activity: &str| self.by_activity.get(activity).map_or(&[][..], Vec::as_slice);
        let by_other_name = match event.process() {
            Some(_) if self.has_labels => steps(&event.label()),
            Some(_) => &[],
            None => qualified(event).map_or(&[][..], |(_, activity)| steps(activity)),
        };
        steps(event.activity()).iter().chain(by_other_name).copied()
    }
}

/// `yes / no` is one name.
#[inline]
fn qualified(event: Event<'_>) -> Option<(&str, &str)> {
    event.qualified().filter(|(process, _)| !process.ends_with(' '))
}

/// An event that matches a step.
pub struct StepMatch {
    pub depth: usize,
    pub key: InstanceKey,
    pub version: usize,
    pub rank: usize,
    pub step: usize,
    pub row: usize,
    pub target: Target,
}

/// Which instance an event belongs to.
pub enum Target {
    /// That of its process and case.
    Case,
    /// That of its case, whatever the process.
    BareCase,
    Value(String),
    Slot(Time, String),
}

impl Target {
    /// The instance for which `trigger` holds, if it does. An error says why that cannot be told.
    #[inline]
    pub fn of(rule: &Rule, trigger: &Trigger, scope: &EventScope<'_>) -> Result<Option<Self>, String> {
        Self::under(trigger.filter.as_ref(), rule, trigger, scope)
    }

    /// The same for an event that may yet be paired. Its `when` cannot be judged, as that may read the start.
    pub fn before_pairing(rule: &Rule, trigger: &Trigger, scope: &EventScope<'_>) -> Result<Option<Self>, String> {
        Self::under(trigger.filter.as_ref().filter(|_| scope.event().start().is_some()), rule, trigger, scope)
    }

    #[inline]
    fn under(
        when: Option<&Expr>,
        rule: &Rule,
        trigger: &Trigger,
        scope: &EventScope<'_>,
    ) -> Result<Option<Self>, String> {
        let event = scope.event();
        let own = || event.process().or_else(|| Some(qualified(event)?.0));
        let is_other_process = trigger.process.as_deref().is_some_and(|process| own() != Some(process));
        if is_other_process || event.lifecycle().as_str() != trigger.lifecycle {
            return Ok(None);
        }
        let names = (&rule.parameters(), scope);
        if let Some(when) = when
            && !holds(when.test(&names)).map_err(|error| format!("`{when}`: {error}"))?
        {
            return Ok(None);
        }
        let correlate = trigger.correlate.as_ref().filter(|expr| expr.source() != "case" || rule.schedule().is_some());
        let value =
            correlate.map(|expr| expr.eval(&names).map_err(|error| format!("`{expr}`: {error}"))).transpose()?;
        if let Some(schedule) = rule.schedule() {
            let slot = slots::named_by(value.as_ref(), event.time(), schedule, &rule.zone)?;
            return Ok(Some(Self::Slot(slot, slots::name(slot, &rule.zone))));
        }
        match value {
            Some(Value::Null) => Err("`correlate` is null".into()),
            Some(value) => Ok(Some(Self::Value(value::to_text(&value)))),
            // No later step can join an event that has no case, so only a rule of one step accepts it.
            None if event.case().is_none() && rule.steps.len() > 1 => Err("the event has no case".into()),
            None => Ok(Some(if rule.correlated { Self::BareCase } else { Self::Case })),
        }
    }

    #[inline]
    pub fn name<'a>(&'a self, event: Event<'a>) -> InstanceName<'a> {
        match self {
            Self::Case => InstanceName { process: event.process(), case: event.case().unwrap_or_default() },
            Self::BareCase => InstanceName { process: None, case: event.case().unwrap_or_default() },
            Self::Value(case) | Self::Slot(_, case) => InstanceName { process: None, case },
        }
    }
}

impl Rule {
    /// The scope that holds `params`.
    pub(super) fn parameters(&self) -> impl Scope {
        |name: &str| (name == "params").then(|| self.params.clone())
    }
}

/// A `when` does not hold for an event that lacks what it reads.
pub fn holds(result: Result<bool, EvalError>) -> Result<bool, EvalError> {
    if let Err(EvalError::Missing(_)) = result { Ok(false) } else { result }
}
