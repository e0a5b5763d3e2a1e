//! Drops and renames events. It is a stage apart from decoding, so that history can be filtered anew.

mod activities;
mod condition;
mod executions;
mod splits;

use std::sync::Arc;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_expr::Period;
use weir_schemas::{Event, Events, EventsBuilder, Lifecycle, NewEvent, digest};

use self::activities::{Activities, Verdict};
use self::condition::Condition;
pub use self::executions::WholeExecutions;
pub use self::splits::{Split, SplitWatch};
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

    /// The longest execution that counts. [`Self::apply`] can judge only rows with both times; pairing does the rest.
    pub fn max_duration(&self) -> Option<Period> {
        self.max_duration
    }

    /// Whether it has any `where`.
    pub fn has_conditions(&self) -> bool {
        !self.conditions.is_empty()
    }

    /// The events that pass, renamed. Each row is judged by itself: see [`WholeExecutions`] and [`SplitWatch`].
    pub fn apply(&self, events: &Events) -> Events {
        let events = self.select(events);
        if !self.has_conditions() {
            return events;
        }
        let kept = self.judge(&events);
        events.filter(|event| kept[event.row()])
    }

    /// The events that pass all but the conditions, renamed.
    pub fn select(&self, events: &Events) -> Events {
        let events = match &self.activities {
            Some(activities) => by_activity(events, activities),
            None => events.clone(),
        };
        let Some(limit) = self.max_duration else { return events };
        events.filter(|event| event.start().is_none_or(|start| event.time() <= start.plus(limit.micros())))
    }

    /// For each event, whether every condition holds.
    fn judge(&self, events: &Events) -> Vec<bool> {
        let mut kept = vec![true; events.len()];
        self.conditions.iter().for_each(|condition| condition.narrow(events, &mut kept));
        kept
    }
}

/// What a start has in common with the ends that it may pair with, if `event` is a start or such an end.
fn pairing_key(event: Event<'_>) -> Option<u128> {
    let is_half = matches!((event.lifecycle(), event.start()), (Lifecycle::Start, _) | (Lifecycle::End, None));
    let parts = [event.process(), event.case(), Some(event.activity()), event.instance()];
    is_half.then(|| digest(0, parts.map(Option::unwrap_or_default)))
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
