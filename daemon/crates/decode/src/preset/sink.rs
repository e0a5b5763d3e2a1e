//! What the presets share: where their events go, and how they read JSON.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use weir_schemas::{NewEvent, Time};

use super::Preset;
use crate::Reason;
use crate::error::RecordError;
use crate::limits::{check_depth, check_event_bytes};
use crate::mapping::Role;
use crate::record::{DecodedBuilder, Position, check_order, json};
use crate::time::TimeReader;

/// Takes the events of one record.
pub(crate) struct Sink<'a> {
    pub output: &'a mut DecodedBuilder,
    pub times: &'a mut TimeReader,
    /// The attributes that the user chose over what the preset would take.
    pub overrides: &'a [(Role, Vec<String>)],
    /// The roles among them that no event has had yet.
    pub unseen: &'a mut Vec<Role>,
    pub position: Position<'a>,
    /// The size of the record's events so far.
    pub bytes: usize,
}

impl Sink<'_> {
    /// Adds an event with the resources that it may write and those that it only reads.
    pub fn push(&mut self, event: NewEvent<'_>, resources: &[&str], reads: &[&str]) {
        let texts = [event.activity, event.case.unwrap_or_default(), event.attributes.unwrap_or_default()];
        self.bytes += texts.iter().chain(resources).chain(reads).map(|text| text.len()).sum::<usize>();
        let in_order = event.start.map_or(Ok(()), |start| check_order(start, event.time));
        if let Err(fault) = in_order.and_then(|()| event.attributes.map_or(Ok(()), check_depth)) {
            return self.reject(fault, event);
        }
        if self.overrides.is_empty() {
            return self.output.events.push_using(event, resources.iter().copied(), reads.iter().copied());
        }
        let [case, activity, process, resource] =
            [Role::Case, Role::Activity, Role::Process, Role::Resource].map(|role| self.chosen(role, event.attributes));
        let event = NewEvent {
            case: case.as_deref().or(event.case),
            activity: activity.as_deref().unwrap_or(event.activity),
            process: process.as_deref().or(event.process),
            ..event
        };
        match resource.as_deref() {
            Some(resource) if resources.is_empty() && !reads.is_empty() => {
                self.output.events.push_using(event, [], [resource])
            }
            Some(resource) => self.output.events.push_using(event, [resource], []),
            None => self.output.events.push_using(event, resources.iter().copied(), reads.iter().copied()),
        }
    }

    /// Whether the user has named an attribute as the resource, and `event` lacks it.
    pub fn lacks_chosen_resource(&mut self, event: NewEvent<'_>) -> bool {
        self.overrides.iter().any(|(role, _)| *role == Role::Resource)
            && self.chosen(Role::Resource, event.attributes).is_none()
    }

    /// Fails once the record's events take too much memory. A reader of many events asks after each.
    pub fn check_room(&self) -> Result<(), RecordError> {
        check_event_bytes(self.bytes)
    }

    /// Rejects one of a record's many events. It is kept as a plain event, which can be mended and sent again.
    #[cold]
    pub fn reject(&mut self, fault: RecordError, event: NewEvent<'_>) {
        let attributes = event.attributes.and_then(|text| serde_json::from_str::<&RawValue>(text).ok());
        let record = serde_json::json!({
            "case": event.case,
            "activity": event.activity,
            "start": event.start,
            "end": event.time,
            "id": event.id,
            "attributes": attributes,
        });
        self.output.reject(fault, record.to_string().as_bytes(), self.position);
    }

    /// Passes over a record on purpose. It never fails, and has this type so that a reader can end with it.
    pub fn skip(&mut self) -> Result<(), RecordError> {
        self.output.skipped += 1;
        Ok(())
    }

    pub fn time(&mut self, text: &str) -> Result<Time, RecordError> {
        self.times.read(text)
    }

    fn chosen<'e>(&mut self, role: Role, attributes: Option<&'e str>) -> Option<Cow<'e, str>> {
        let (_, path) = self.overrides.iter().find(|(overridden, _)| *overridden == role)?;
        let value = json::scalar(json::at_path(attributes?, path)?).filter(|value| !value.is_empty())?;
        self.unseen.retain(|&unseen| unseen != role);
        Some(value)
    }
}

/// Reads a record of `preset`, or a part of one.
pub(super) fn parse<'a, T: Deserialize<'a>>(preset: Preset, text: &'a str) -> Result<T, RecordError> {
    serde_json::from_str(text).map_err(|error| {
        let reason = if error.is_data() { Reason::MissingField } else { Reason::Malformed };
        RecordError::new(
            reason,
            format_args!("this does not read as {} (--preset {preset}): {error}", preset.records()),
        )
    })
}

/// A string, or a number as it is written. Exporters differ in which they use for keys and times.
#[derive(Clone, Debug, Default)]
pub(super) struct Scalar<'a>(pub Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Scalar<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match <&RawValue>::deserialize(deserializer)?.get() {
            "null" => Ok(Self::default()),
            value => json::scalar(value).map(Self).ok_or_else(|| D::Error::custom("expected text or a number")),
        }
    }
}

impl std::ops::Deref for Scalar<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A JSON object of the `fields` that are not empty.
pub(super) fn attributes(fields: &[(&str, &str)]) -> String {
    let mut object = String::new();
    for (key, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
        json::write_key(&mut object, key);
        json::write_string(&mut object, value);
    }
    object.push_str(if object.is_empty() { "{}" } else { "}" });
    object
}
