//! A rules file as it is written. Text keeps its position, and is parsed once parameters are filled in.

use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;
use weir_schemas::Severity;

pub type Text = Spanned<String>;

/// One rule, or with `rules` a list of them.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleDocument {
    pub name: Option<Text>,
    pub process: Option<Text>,
    pub correlate: Option<Text>,
    pub timezone: Option<Text>,
    pub calendar: Option<CalendarDocument>,
    pub expire: Option<Text>,
    pub severity: Option<Severity>,
    pub require_start: Option<bool>,
    #[serde(default)]
    pub params: toml::Table,
    #[serde(default)]
    pub for_each: Vec<toml::Table>,
    #[serde(default)]
    pub steps: IndexMap<Text, StepDocument>,
    #[serde(default)]
    pub rules: Vec<Spanned<RuleDocument>>,
}

impl RuleDocument {
    /// Whether it says anything but `rules`.
    pub fn describes_a_rule(&self) -> bool {
        [&self.name, &self.process, &self.correlate, &self.timezone, &self.expire].iter().any(|text| text.is_some())
            || self.calendar.is_some()
            || self.severity.is_some()
            || self.require_start.is_some()
            || !(self.params.is_empty() && self.for_each.is_empty() && self.steps.is_empty())
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CalendarDocument {
    pub days: Option<Text>,
    pub hours: Option<Text>,
    /// Dates, with quotes or without.
    pub holidays: Vec<Spanned<toml::Value>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StepDocument {
    pub activity: Option<Text>,
    pub process: Option<Text>,
    pub lifecycle: Option<Text>,
    pub when: Option<Text>,
    pub correlate: Option<Text>,
    pub schedule: Option<Text>,
    pub started_by: Option<Parent>,
    pub after: Vec<Text>,
    pub after_any: Vec<Text>,
    #[serde(rename = "final")]
    pub is_final: bool,
    pub forbidden: bool,
    pub at_most: Option<u32>,
    pub within: IndexMap<Text, Text>,
    pub due: IndexMap<Text, Text>,
    pub not_before: IndexMap<Text, Text>,
    pub earliest: Option<Text>,
    pub latest: Option<Text>,
    pub day: Option<Spanned<u8>>,
    pub warn: Option<Text>,
    pub set: IndexMap<Text, Text>,
    pub checks: IndexMap<Text, Text>,
    pub severity: Option<Severity>,
    pub message: Option<Text>,
}

impl StepDocument {
    pub fn has_deadline(&self) -> bool {
        !self.within.is_empty() || !self.due.is_empty() || self.latest.is_some()
    }

    pub fn is_prohibition(&self) -> bool {
        self.forbidden || self.at_most.is_some()
    }

    /// The first of its settings that only an event can give meaning to.
    pub fn event_setting(&self) -> Option<&Text> {
        let plain = [&self.activity, &self.process, &self.lifecycle, &self.when, &self.correlate];
        plain.into_iter().flatten().chain(self.set.keys()).chain(self.checks.keys()).next()
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parent {
    pub rule: Text,
    pub step: Text,
}
