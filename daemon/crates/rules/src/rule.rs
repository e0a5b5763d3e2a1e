//! A compiled rule.

use std::sync::Arc;

use jiff::ToSpan;
use jiff::civil::{self, Date};
use weir_expr::{Expr, Period, Schedule, Value, Zone};
use weir_schemas::{Severity, Time};

use crate::RuleFile;
use crate::bits::Bits;
use crate::calendar::{Calendar, Length};
use crate::flow::Flow;

/// The description of one process: its steps, their order and their time limits.
#[derive(Debug)]
pub struct Rule {
    pub(crate) name: String,
    pub(crate) file: Arc<RuleFile>,
    pub(crate) line: usize,
    /// Where in the file it is written. The rules of one `for_each` share this.
    pub(crate) table: usize,
    pub(crate) opening: Opening,
    pub(crate) steps: Vec<Step>,
    pub(crate) flow: Flow,
    pub(crate) limits: Vec<Limit>,
    pub(crate) zone: Zone,
    pub(crate) calendar: Calendar,
    /// The steps that are forbidden, or may happen only so often.
    pub(crate) prohibitions: Bits,
    pub(crate) params: Value,
    pub(crate) expire: Period,
    pub(crate) require_start: bool,
    /// Whether instances are named by an expression or a slot, and so belong to no process.
    pub(crate) correlated: bool,
    /// Variables that it reads but does not set, with their lines.
    pub(crate) inherits: Vec<(String, usize)>,
}

/// What makes the first step happen.
#[derive(Debug)]
pub enum Opening {
    Event,
    Schedule(Box<Schedule>),
    Parent { rule: String, step: String, line: usize },
}

#[derive(Debug)]
pub struct Step {
    pub name: String,
    /// Absent for a first step that no event causes.
    pub trigger: Option<Trigger>,
    pub set: Vec<(Arc<str>, Expr)>,
    pub checks: Vec<(String, Expr)>,
    pub not_before: Vec<(usize, Bound)>,
    /// Its places in [`Rule::limits`].
    pub limits: Bits,
    /// The limits that are measured from it.
    pub arms: Bits,
    pub warn: Option<Length>,
    /// Whether it must not happen once its predecessors have.
    pub is_forbidden: bool,
    pub at_most: Option<u32>,
    pub severity: Severity,
    pub message: Option<String>,
}

/// The events that make a step happen.
#[derive(Debug)]
pub struct Trigger {
    pub activity: String,
    pub process: Option<String>,
    pub lifecycle: String,
    /// A condition on the event alone.
    pub filter: Option<Expr>,
    /// A condition that also reads the instance.
    pub guard: Option<Expr>,
    pub correlate: Option<Expr>,
    /// Whether a failed or cancelled end counts too, as the step reads `status`.
    pub takes_any_status: bool,
}

/// A time by which `step` must happen once `anchor` has.
#[derive(Debug)]
pub struct Limit {
    pub step: usize,
    pub anchor: usize,
    pub bound: Bound,
    /// For [`Bound::Given`], what gives the time when `anchor` happens.
    pub due: Option<Expr>,
    /// Set when `step` comes in the round after `anchor`: the first step of that loop.
    pub loop_head: Option<usize>,
}

/// A point in time, given the time of an earlier step.
#[derive(Clone, Copy, Debug)]
pub enum Bound {
    After(Length),
    /// A time in the data, which the instance keeps.
    Given,
    /// A time of day.
    Clock(civil::Time, Day),
}

/// The day that a time of day is on, counted from an earlier step.
#[derive(Clone, Copy, Debug)]
pub enum Day {
    Plus(i16),
    /// That of the next `until` o'clock; the day before it for a window that spans midnight.
    Next {
        until: civil::Time,
    },
}

impl Rule {
    /// Its name, with parameters filled in.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file and line that define it.
    pub fn place(&self) -> (&str, usize) {
        (&self.file.name, self.line)
    }

    /// The names of its steps, first to last.
    pub fn step_names(&self) -> impl Iterator<Item = &str> {
        self.flow.order.iter().map(|&step| self.steps[step].name.as_str())
    }

    /// The lifecycles of the events that its steps are.
    pub fn lifecycles(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| Some(step.trigger.as_ref()?.lifecycle.as_str()))
    }

    /// The schedule that opens its instances, if one does.
    pub fn schedule(&self) -> Option<&Schedule> {
        match &self.opening {
            Opening::Schedule(schedule) => Some(schedule),
            _ => None,
        }
    }

    pub(crate) fn step_named(&self, name: &str) -> Option<usize> {
        self.steps.iter().position(|step| step.name == name)
    }

    pub(crate) fn sets(&self, variable: &str) -> bool {
        self.steps.iter().flat_map(|step| &step.set).any(|(name, _)| &**name == variable)
    }

    /// The bound as a rule's reader would say it: `5m after received`, or `08:15 Europe/Riga`.
    pub(crate) fn describe(&self, anchor: usize, bound: Bound) -> String {
        match bound {
            Bound::After(length) => format!("{length} after {}", self.steps[anchor].name),
            Bound::Given => format!("the time given at {}", self.steps[anchor].name),
            Bound::Clock(clock, day) => {
                let clock = clock.strftime(if clock.second() == 0 { "%H:%M" } else { "%H:%M:%S" });
                match day {
                    Day::Plus(days @ 1..) => format!("{clock} {} on day +{days}", self.zone),
                    _ => format!("{clock} {}", self.zone),
                }
            }
        }
    }
}

impl Bound {
    /// The instant, or the end of time if no calendar holds it.
    #[inline]
    pub fn from(self, anchor: Time, rule: &Rule) -> Time {
        match self {
            Self::After(length) => rule.calendar.after(anchor, length, &rule.zone),
            Self::Clock(clock, day) => day.at(clock, anchor, &rule.zone).unwrap_or(Time::MAX),
            Self::Given => Time::MAX,
        }
    }
}

impl Day {
    fn at(self, clock: civil::Time, anchor: Time, zone: &Zone) -> Option<Time> {
        let on = |date: Date, clock| zone.0.to_timestamp(date.to_datetime(clock)).ok().map(Time::from);
        let today = zone.at(anchor).date();
        let days = match self {
            Self::Plus(days) => days,
            Self::Next { until } => i16::from(on(today, until)? < anchor) - i16::from(clock > until),
        };
        on(today.checked_add(days.days()).ok()?, clock)
    }
}
