//! From an event to the steps and instances that it may concern.

use foldhash::HashMap;
use indexmap::IndexMap;
use weir_expr::{EvalError, EventScope, Expr, Scope, Value, value};
use weir_schemas::{Event, Lifecycle, Time};
use xxhash_rust::xxh3::xxh3_64;

use super::family::Role;
use super::instance::{InstanceKey, InstanceName};
use super::slots;
use super::versions::Version;
use crate::Rule;
use crate::bits::Bits;
use crate::rule::Trigger;

/// Fewer steps than this are as quick to try one by one.
const LEAST_INDEXED: usize = 4;

/// A version, and one of its steps.
type Route = (usize, usize);

/// The steps that each activity can make happen.
#[derive(Default)]
pub struct Routes {
    by_activity: HashMap<String, ActivityRoutes>,
    /// Whether some step may name its activity as `process/activity`.
    has_labels: bool,
    /// Whether some instances are not cases.
    pub correlates: bool,
}

/// The steps of one activity.
#[derive(Default)]
struct ActivityRoutes {
    always: Vec<Route>,
    /// Those whose `when` needs a field or attribute to have a certain value: by its name, then by that value.
    by_value: Vec<(String, HashMap<u64, Vec<Route>>)>,
}

impl Routes {
    pub fn new(versions: &[Version]) -> Self {
        let mut routes = Self::default();
        let common_steps = |version: &Version| match version.role {
            Role::Common { family, steps } => Some((family, steps)),
            _ => None,
        };
        let common: HashMap<u64, Bits> = versions.iter().filter_map(common_steps).collect();
        let mut by_name: IndexMap<(&str, Option<&str>), Vec<_>> = IndexMap::new();
        for (version, Version { rule, role, .. }) in versions.iter().enumerate() {
            routes.correlates |= rule.correlated || rule.steps.len() == 1;
            let is_own = |&step: &usize| match role {
                Role::Single => true,
                Role::Member { family } => !common.get(family).is_some_and(|common| common.has(step)),
                Role::Common { steps, .. } => steps.has(step),
            };
            for step in (0..rule.steps.len()).filter(is_own) {
                let Some(trigger) = &rule.steps[step].trigger else { continue };
                routes.has_labels |= trigger.activity.contains('/');
                let (name, values) = required_values(rule, trigger).unzip();
                by_name
                    .entry((&trigger.activity, name))
                    .or_default()
                    .push(((version, step), values.unwrap_or_default()));
            }
        }
        for ((activity, name), steps) in by_name {
            routes.by_activity.entry(activity.into()).or_default().add(name, steps);
        }
        routes
    }

    /// The steps that the event in `scope` may make happen.
    #[inline]
    pub fn of<'a>(&'a self, scope: &'a EventScope<'_>) -> impl Iterator<Item = Route> + 'a {
        let event = scope.event();
        let by_other_name = match event.process() {
            Some(_) if self.has_labels => self.by_activity.get(&*event.label()),
            Some(_) => None,
            None => qualified(event).and_then(|(_, activity)| self.by_activity.get(activity)),
        };
        self.by_activity.get(event.activity()).into_iter().chain(by_other_name).flat_map(|routes| routes.of(scope))
    }
}

impl ActivityRoutes {
    /// Adds steps, each with the values that it needs `name` to have, if there is such a name.
    fn add(&mut self, name: Option<&str>, steps: Vec<(Route, Vec<u64>)>) {
        let Some(name) = name.filter(|_| steps.len() >= LEAST_INDEXED) else {
            return self.always.extend(steps.into_iter().map(|(route, _)| route));
        };
        let mut by_value: HashMap<u64, Vec<Route>> = HashMap::default();
        for (route, values) in steps {
            values.into_iter().for_each(|value| by_value.entry(value).or_default().push(route));
        }
        by_value.values_mut().for_each(Vec::dedup);
        self.by_value.push((name.into(), by_value));
    }

    #[inline]
    fn of<'a>(&'a self, scope: &'a EventScope<'_>) -> impl Iterator<Item = Route> + 'a {
        let picked = self.by_value.iter().filter_map(|(name, steps)| steps.get(&hash_of(&scope.lookup(name)?)?));
        self.always.iter().chain(picked.flatten()).copied()
    }
}

/// A name, and the values of which it must have one for `trigger` to hold, before or after pairing.
fn required_values<'a>(rule: &Rule, trigger: &'a Trigger) -> Option<(&'a str, Vec<u64>)> {
    let (name, values) = trigger.filter.as_ref()?.required_values(&rule.parameters())?;
    let hashes = values.iter().map(hash_of).collect::<Option<_>>()?;
    (!["start", "duration"].contains(&name)).then_some((name, hashes))
}

/// The same for any two texts or numbers that are equal in CEL.
fn hash_of(value: &Value) -> Option<u64> {
    let number = match *value {
        Value::String(ref text) => return Some(xxh3_64(text.as_bytes())),
        Value::Int(number) => number as f64,
        Value::UInt(number) => number as f64,
        Value::Float(number) => number,
        _ => return None,
    };
    // Adding zero makes the negative zero positive.
    Some((number + 0.0).to_bits())
}

/// `yes / no` is one name.
#[inline]
fn qualified(event: Event<'_>) -> Option<(&str, &str)> {
    event.qualified().filter(|(process, _)| !process.ends_with(' '))
}

/// An event that matches a step.
#[derive(Clone)]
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
#[derive(Clone)]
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
        if !trigger.takes_process_of(event) || event.lifecycle().as_str() != trigger.lifecycle {
            return Ok(None);
        }
        if !trigger.takes_any_status && event.lifecycle() == Lifecycle::End && !event.has_succeeded() {
            return Ok(None);
        }
        let names = (&rule.parameters(), scope);
        if let Some(when) = when
            && !holds(when.test(&names)).map_err(|error| format!("`{when}`: {error}"))?
        {
            return Ok(None);
        }
        Self::named_by(rule, trigger, scope)
    }

    /// The instance that an event cancels, whose first step it would name.
    pub fn cancelled_by(rule: &Rule, scope: &EventScope<'_>) -> Option<Self> {
        let first = rule.flow.order.iter().find_map(|&step| rule.steps[step].trigger.as_ref())?;
        let is_own = rule.schedule().is_none() && (!rule.correlated || first.takes_process_of(scope.event()));
        is_own.then(|| Self::named_by(rule, first, scope).ok()?)?
    }

    #[inline]
    fn named_by(rule: &Rule, trigger: &Trigger, scope: &EventScope<'_>) -> Result<Option<Self>, String> {
        let event = scope.event();
        let names = (&rule.parameters(), scope);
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
            None if event.case().is_none() && (rule.steps.len() > 1 || rule.steps[0].at_most.is_some()) => {
                Err("the event has no case".into())
            }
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

impl Trigger {
    #[inline]
    fn takes_process_of(&self, event: Event<'_>) -> bool {
        let own = || event.process().or_else(|| Some(qualified(event)?.0));
        self.process.as_deref().is_none_or(|process| own() == Some(process))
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
