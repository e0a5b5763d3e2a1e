//! Drops and renames events. It is a stage apart from decoding, so that history can be filtered anew.
//!
//! Names come first, as both rows of an execution share theirs. Everything else judges whole executions, after pairing.

mod activities;
mod condition;

use std::sync::Arc;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_expr::Period;
use weir_pairing::needs_pairing;
use weir_schemas::{Event, Events, EventsBuilder, NewEvent};

use self::activities::{Activities, Verdict};
use self::condition::Condition;
use weir_decode::quoted;

/// Which events count, and under which names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", command(next_help_heading = "Filtering events", about = None, long_about = None))]
pub struct FilterSettings {
    /// Keep only these activities: a name, with `*` and `?` as wildcards, or a regular expression that begins with `^`
    #[cfg_attr(feature = "clap", arg(long, value_name = "PATTERN"))]
    pub include: Vec<String>,
    /// Drop these activities, written as for `include`
    #[cfg_attr(feature = "clap", arg(long, value_name = "PATTERN"))]
    pub exclude: Vec<String>,
    /// Keep only executions for which this holds: `region=eu`, or CEL such as `amount > 100`
    #[cfg_attr(feature = "clap", arg(id = "where", long = "where", value_name = "CONDITION"))]
    #[serde(rename = "where")]
    pub conditions: Vec<String>,
    /// Drop executions that take longer than this, such as `12h`
    #[cfg_attr(feature = "clap", arg(long, value_name = "LENGTH"))]
    pub max_duration: Option<Period>,
    /// Replace what a regular expression matches in activity names: `\d+={id}`
    #[cfg_attr(feature = "clap", arg(long, value_name = "REGEX=TEXT"))]
    pub rename: Vec<String>,
}

impl FilterSettings {
    /// These settings, with those of `fallback` where they have none.
    #[must_use]
    pub fn or(self, fallback: Self) -> Self {
        let list_or = |own: Vec<String>, fallback| if own.is_empty() { fallback } else { own };
        Self {
            include: list_or(self.include, fallback.include),
            exclude: list_or(self.exclude, fallback.exclude),
            conditions: list_or(self.conditions, fallback.conditions),
            max_duration: self.max_duration.or(fallback.max_duration),
            rename: list_or(self.rename, fallback.rename),
        }
    }
}

/// A filter setting that cannot be compiled.
#[derive(Debug, thiserror::Error)]
#[error("--{flag} {}: {cause}", quoted(value))]
pub struct FilterError {
    flag: &'static str,
    value: String,
    cause: String,
}

impl FilterError {
    fn new(flag: &'static str, value: &str, cause: impl ToString) -> Self {
        Self { flag, value: value.into(), cause: cause.to_string() }
    }
}

/// Compiled [`FilterSettings`]. Clones are cheap, and the default keeps everything.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    activities: Option<Arc<Activities>>,
    conditions: Arc<[Condition]>,
    max_duration: Option<Period>,
}

impl Filter {
    /// Compiles the patterns and conditions.
    pub fn new(settings: &FilterSettings) -> Result<Self, FilterError> {
        Ok(Self {
            activities: Activities::new(settings)?.map(Arc::new),
            conditions: settings.conditions.iter().map(|text| Condition::new(text)).collect::<Result<_, _>>()?,
            max_duration: settings.max_duration,
        })
    }

    /// The events whose activities pass, renamed.
    pub fn by_name(&self, events: &Events) -> Events {
        self.activities.as_ref().map_or_else(|| events.clone(), |activities| by_activity(events, activities))
    }

    /// The events that pass as far as can be told before pairing: starts and ends are judged only by name.
    pub fn before_pairing(&self, events: &Events) -> Events {
        let events = self.by_name(events);
        if !weir_order::Filter::judges_executions(self) {
            return events;
        }
        let kept = self.judge(&events, |event| !needs_pairing(event));
        events.filter(|event| kept[event.row()] || needs_pairing(event))
    }

    /// What users should know of the events so far: the conditions that drop them because they cannot be worked out.
    pub fn warnings(&self) -> Vec<String> {
        self.conditions.iter().filter_map(Condition::warning).collect()
    }

    pub(crate) fn has_conditions(&self) -> bool {
        !self.conditions.is_empty()
    }

    pub(crate) fn is_too_long(&self, execution: Event<'_>) -> bool {
        let limit = self.max_duration.zip(execution.start());
        limit.is_some_and(|(limit, start)| execution.time() > start.plus(limit.micros()))
    }

    /// For each event, whether it is `asked` about and passes.
    fn judge(&self, events: &Events, asked: impl Fn(Event<'_>) -> bool) -> Vec<bool> {
        let mut kept = Vec::from_iter(events.iter().map(|event| asked(event) && !self.is_too_long(event)));
        self.conditions.iter().for_each(|condition| condition.narrow(events, &mut kept));
        kept
    }
}

impl weir_order::Filter for Filter {
    fn judges_executions(&self) -> bool {
        self.has_conditions() || self.max_duration.is_some()
    }

    fn keeps(&self, executions: &Events) -> Vec<bool> {
        self.judge(executions, |_| true)
    }
}

/// The patterns run once for each distinct activity of a batch.
fn by_activity(events: &Events, activities: &Activities) -> Events {
    let mut verdicts = HashMap::default();
    let kept = events.filter(|event| {
        let verdict = verdicts.entry(label_parts(events, event)).or_insert_with(|| activities.judge(event));
        *verdict != Verdict::Drop
    });
    if !verdicts.values().any(|verdict| matches!(verdict, Verdict::Rename(_))) {
        return kept;
    }
    let mut renamed = EventsBuilder::default();
    for event in events.iter() {
        match &verdicts[&label_parts(events, event)] {
            Verdict::Drop => {}
            Verdict::Keep => renamed.push_copy(event),
            Verdict::Rename(activity) => {
                renamed.push_using(NewEvent { activity, ..event.into() }, event.resources(), event.reads());
            }
        }
    }
    renamed.finish()
}

/// Borrowed from the batch, which outlives the view of one row that a closure is given.
fn label_parts<'a>(events: &'a Events, event: Event<'_>) -> (Option<&'a str>, &'a str) {
    let event = events.get(event.row());
    (event.process(), event.activity())
}
