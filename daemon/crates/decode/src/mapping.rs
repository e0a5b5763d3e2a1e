//! The settings that say how records become events.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_expr::Period;

use crate::{DurationUnit, Preset};

/// The `time_format` of a log with no times. Only [`Decoder`](crate::Decoder) sets it.
pub(crate) const UNTIMED: &str = "\0";

/// Where the parts of an event are found. Each is a column, an XES attribute or a JSON path such as `order.id`.
/// Without one, the usual names are tried.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", command(next_help_heading = "Reading events", about = None, long_about = None))]
pub struct Mapping {
    /// Where the records are within a reply, such as `data.spans` or `status.nodes.*`. They get the fields around them
    /// as `outer.NAME`
    #[cfg_attr(feature = "clap", arg(long, value_name = "PATH"))]
    pub records: Option<String>,
    /// The field that names the case: a column, an XES attribute or a JSON path
    #[cfg_attr(feature = "clap", arg(long, value_name = "FIELD"))]
    pub case: Option<String>,
    /// The field that names the activity
    #[cfg_attr(feature = "clap", arg(long, value_name = "FIELD"))]
    pub activity: Option<String>,
    /// The field with the start time, in rows that hold a whole execution
    #[cfg_attr(feature = "clap", arg(long, value_name = "FIELD"))]
    pub start: Option<String>,
    /// The field with the end time, in rows that hold a whole execution
    #[cfg_attr(feature = "clap", arg(long, value_name = "FIELD"))]
    pub end: Option<String>,
    /// The field that says how long it took, in rows that hold only a start or only an end
    #[cfg_attr(feature = "clap", arg(long, value_name = "FIELD"))]
    pub duration: Option<String>,
    /// The unit of a duration that is a bare number, unless the field's name ends with it
    #[cfg_attr(feature = "clap", arg(long, value_name = "UNIT", hide_short_help = true))]
    pub duration_unit: Option<DurationUnit>,
    /// The field with the time, in rows that hold one event
    #[cfg_attr(feature = "clap", arg(long, value_name = "FIELD"))]
    pub time: Option<String>,
    /// The field that says `start`, `complete`, `failed` or `abort`
    #[cfg_attr(feature = "clap", arg(long, value_name = "FIELD"))]
    pub lifecycle: Option<String>,
    /// The field that ties a start to its end
    #[cfg_attr(feature = "clap", arg(long, value_name = "FIELD"))]
    pub instance: Option<String>,
    /// The field with the resource, or a list of them
    #[cfg_attr(feature = "clap", arg(long, value_name = "FIELD"))]
    pub resource: Option<String>,
    /// The field that names the process
    #[cfg_attr(feature = "clap", arg(long, value_name = "FIELD"))]
    pub process: Option<String>,
    /// The field that says `ok`, `failed` or `cancelled`
    #[cfg_attr(feature = "clap", arg(long, value_name = "FIELD"))]
    pub status: Option<String>,
    /// The field by which a redelivered event is recognised
    #[cfg_attr(feature = "clap", arg(long, value_name = "FIELD"))]
    pub id: Option<String>,
    /// More values of the lifecycle field that mean `start`
    #[cfg_attr(feature = "clap", arg(long, value_name = "WORD", value_delimiter = ',', hide_short_help = true))]
    pub start_words: Vec<String>,
    /// More values of the lifecycle or status field that mean `complete` or `ok`
    #[cfg_attr(feature = "clap", arg(long, value_name = "WORD", value_delimiter = ',', hide_short_help = true))]
    pub end_words: Vec<String>,
    /// More values of the lifecycle or status field that mean `failed`; `*` is any other status
    #[cfg_attr(feature = "clap", arg(long, value_name = "WORD", value_delimiter = ',', hide_short_help = true))]
    pub failed_words: Vec<String>,
    /// More values of the lifecycle or status field that mean `cancelled`
    #[cfg_attr(feature = "clap", arg(long, value_name = "WORD", value_delimiter = ',', hide_short_help = true))]
    pub cancelled_words: Vec<String>,
    /// More values of the lifecycle or status field that mean that it never ran
    #[cfg_attr(feature = "clap", arg(long, value_name = "WORD", value_delimiter = ',', hide_short_help = true))]
    pub skipped_words: Vec<String>,
    /// The zone of times that carry none, such as `Europe/Amsterdam` or `+02:00`; UTC by default
    #[cfg_attr(feature = "clap", arg(long, value_name = "ZONE", allow_hyphen_values = true))]
    pub timezone: Option<String>,
    /// How times are written: a pattern such as `%d/%m/%Y %H:%M:%S`, or `day-first`, `month-first`, `epoch-s`,
    /// `epoch-ms`, `epoch-us`, `epoch-ns` or `excel`
    #[cfg_attr(feature = "clap", arg(long, value_name = "FORMAT"))]
    pub time_format: Option<String>,
    /// The engine that wrote the records
    #[cfg_attr(feature = "clap", arg(long, value_name = "ENGINE", ignore_case = true))]
    pub preset: Option<Preset>,
}

impl Mapping {
    /// These settings, with those of `fallback` where they have none.
    #[must_use]
    pub fn or(self, fallback: Self) -> Self {
        Self {
            records: self.records.or(fallback.records),
            case: self.case.or(fallback.case),
            activity: self.activity.or(fallback.activity),
            start: self.start.or(fallback.start),
            end: self.end.or(fallback.end),
            duration: self.duration.or(fallback.duration),
            duration_unit: self.duration_unit.or(fallback.duration_unit),
            time: self.time.or(fallback.time),
            lifecycle: self.lifecycle.or(fallback.lifecycle),
            instance: self.instance.or(fallback.instance),
            resource: self.resource.or(fallback.resource),
            process: self.process.or(fallback.process),
            status: self.status.or(fallback.status),
            id: self.id.or(fallback.id),
            start_words: list_or(self.start_words, fallback.start_words),
            end_words: list_or(self.end_words, fallback.end_words),
            failed_words: list_or(self.failed_words, fallback.failed_words),
            cancelled_words: list_or(self.cancelled_words, fallback.cancelled_words),
            skipped_words: list_or(self.skipped_words, fallback.skipped_words),
            timezone: self.timezone.or(fallback.timezone),
            time_format: self.time_format.or(fallback.time_format),
            preset: self.preset.or(fallback.preset),
        }
    }

    /// How far out of order the preset's engine usually reports.
    pub fn lateness(&self) -> Option<Period> {
        self.preset.map(Preset::lateness)
    }

    /// The fields that it names.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.named().map(|(_, field)| field)
    }

    /// These settings as they would be typed into a shell.
    pub fn as_flags(&self) -> String {
        let Ok(Value::Object(settings)) = serde_json::to_value(self) else { return String::new() };
        let flag = |(key, value): (String, Value)| {
            let texts = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
            let text = Vec::from_iter(texts.iter().filter_map(Value::as_str)).join(",");
            let is_plain = text.chars().all(|character| character.is_alphanumeric() || "_-.,:/".contains(character));
            let word = if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) };
            (!word.is_empty()).then(|| format!("--{} {word}", key.replace('_', "-")))
        };
        Vec::from_iter(settings.into_iter().filter_map(flag)).join(" ")
    }

    pub(crate) fn is_untimed(&self) -> bool {
        self.time_format.as_deref() == Some(UNTIMED)
    }

    /// The field that the user named for `role`.
    pub(crate) fn field(&self, role: Role) -> Option<&str> {
        match role {
            Role::Case => &self.case,
            Role::Activity => &self.activity,
            Role::Start => &self.start,
            Role::End => &self.end,
            Role::Duration => &self.duration,
            Role::Time => &self.time,
            Role::Lifecycle => &self.lifecycle,
            Role::Instance => &self.instance,
            Role::Resource => &self.resource,
            Role::Process => &self.process,
            Role::Status => &self.status,
            Role::Id => &self.id,
        }
        .as_deref()
    }

    pub(crate) fn field_mut(&mut self, role: Role) -> &mut Option<String> {
        match role {
            Role::Case => &mut self.case,
            Role::Activity => &mut self.activity,
            Role::Start => &mut self.start,
            Role::End => &mut self.end,
            Role::Duration => &mut self.duration,
            Role::Time => &mut self.time,
            Role::Lifecycle => &mut self.lifecycle,
            Role::Instance => &mut self.instance,
            Role::Resource => &mut self.resource,
            Role::Process => &mut self.process,
            Role::Status => &mut self.status,
            Role::Id => &mut self.id,
        }
    }

    /// The roles that the user named a field for.
    pub(crate) fn named(&self) -> impl Iterator<Item = (Role, &str)> {
        Role::ALL.iter().filter_map(|&role| Some((role, self.field(role)?)))
    }
}

/// A list that is set replaces the one beneath it.
fn list_or(own: Vec<String>, fallback: Vec<String>) -> Vec<String> {
    if own.is_empty() { fallback } else { own }
}

weir_schemas::words! {
    /// A part of an event. Its word is also its flag and the first of its usual names.
    pub(crate) enum Role {
        Case = "case",
        Activity = "activity",
        Start = "start",
        End = "end",
        Duration = "duration",
        Time = "time",
        Lifecycle = "lifecycle",
        Instance = "instance",
        Resource = "resource",
        Process = "process",
        Status = "status",
        Id = "id",
    }
}
