//! What `weir agent` sends. Records travel decoded, so the daemon needs none of the agent's mappings.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use weir_schemas::{Element, Event, EventsBuilder, Lifecycle, NewEvent, Status, Time};

use crate::{Reason, Reject, Rereading};

/// The body of a request. With no chunks it is a heartbeat.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentRequest<P> {
    /// The state of the agent's sources.
    #[serde(rename = "standing")]
    pub agent_state: AgentState,
    /// How long ago that state was last confirmed. It is an age and not a time, as the hosts' clocks may differ.
    #[serde(default)]
    pub age_micros: u32,
    /// The bytes that wait in the agent's buffer behind these.
    pub backlog: u64,
    /// The oldest chunks that have not been acknowledged.
    #[serde(rename = "parcels")]
    pub chunks: Vec<P>,
}

/// Whether an agent may have events that it has not sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentState {
    /// There are none: its sources have just been read to their ends, and its buffer is empty.
    Current,
    /// It may still send events from the past.
    Behind,
    /// One of its sources is out of reach, for this reason.
    #[serde(rename = "troubled")]
    Unreachable(String),
}

/// Records that are stored and sent as a whole.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Chunk<I> {
    /// The run of the agent that made it.
    pub run: String,
    /// Its number in that run, by which the daemon recognises a chunk that is sent again.
    pub number: u64,
    /// What it holds.
    pub items: Vec<I>,
    /// Set if its events may have been sent before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rereading: Option<Rereading>,
}

/// What became of some records.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "nearly every item is an event")]
pub enum Item<'a> {
    /// One was read.
    Event(WireEvent<'a>),
    /// One was rejected.
    #[expect(missing_docs, reason = "documented on `Reject`")]
    Reject { position: String, reason: Reason, message: String, record: String },
    /// This many were passed over on purpose.
    Skipped(u64),
    /// Some were lost, for this reason.
    Gap(String),
}

impl From<Reject> for Item<'_> {
    fn from(Reject { position, reason, message, record }: Reject) -> Self {
        let record = String::from_utf8_lossy(&record[..record.len().min(1 << 20)]).into();
        Self::Reject { position, reason, message, record }
    }
}

/// Every field of an [`Event`].
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WireEvent<'a> {
    process: Option<Cow<'a, str>>,
    case: Option<Cow<'a, str>>,
    activity: Cow<'a, str>,
    lifecycle: Cow<'a, str>,
    start: Option<Time>,
    time: Time,
    instance: Option<Cow<'a, str>>,
    resources: Vec<Cow<'a, str>>,
    reads: Vec<Cow<'a, str>>,
    status: Status,
    id: Option<Cow<'a, str>>,
    attributes: Option<Box<RawValue>>,
    verify_only: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    environment: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    element: Option<Element>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    version: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sequence: Option<i64>,
}

impl<'a> From<Event<'a>> for Item<'a> {
    fn from(event: Event<'a>) -> Self {
        Self::Event(WireEvent {
            process: event.process().map(Cow::from),
            case: event.case().map(Cow::from),
            activity: event.activity().into(),
            lifecycle: event.lifecycle().as_str().into(),
            start: event.start(),
            time: event.time(),
            instance: event.instance().map(Cow::from),
            resources: event.resources().map(Cow::from).collect(),
            reads: event.reads().map(Cow::from).collect(),
            status: event.status(),
            id: event.id().map(Cow::from),
            attributes: event.attributes().and_then(|text| RawValue::from_string(text.into()).ok()),
            verify_only: event.verify_only(),
            environment: event.environment().map(Cow::from),
            element: event.element(),
            version: event.version().map(Cow::from),
            sequence: event.sequence(),
        })
    }
}

impl WireEvent<'_> {
    /// Adds it to `events`. Fails on values that no decoder produces.
    pub fn add_to(&self, events: &mut EventsBuilder) -> Result<(), &'static str> {
        let attributes = self.attributes.as_deref().map(RawValue::get);
        if self.start > Some(self.time) {
            return Err("an event ends before it starts");
        }
        if attributes.is_some_and(|text| !text.starts_with('{')) {
            return Err("an event's attributes are no object");
        }
        let known = [Lifecycle::Start, Lifecycle::End].into_iter().find(|known| known.as_str() == self.lifecycle);
        let event = NewEvent {
            process: self.process.as_deref(),
            case: self.case.as_deref(),
            activity: &self.activity,
            lifecycle: known.unwrap_or(Lifecycle::Other(&self.lifecycle)),
            start: self.start,
            time: self.time,
            instance: self.instance.as_deref(),
            status: self.status,
            id: self.id.as_deref(),
            attributes,
            verify_only: self.verify_only,
            environment: self.environment.as_deref(),
            element: self.element,
            version: self.version.as_deref(),
            sequence: self.sequence,
        };
        events.push_using(event, self.resources.iter().map(AsRef::as_ref), self.reads.iter().map(AsRef::as_ref));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_of_an_event_survives_serialisation() {
        let mut events = EventsBuilder::default();
        let full = NewEvent {
            process: Some("shop"),
            case: Some("o\"1"),
            activity: "charge",
            lifecycle: Lifecycle::End,
            start: Some(Time(-1)),
            time: Time(1_767_225_600_000_001),
            instance: Some("7"),
            status: Status::Cancelled,
            id: Some("9"),
            attributes: Some(r#"{"activity":"shadow","big":123456789012345678901234567890}"#),
            verify_only: true,
            environment: Some("staging"),
            element: Some(Element::Task),
            version: Some("2"),
            sequence: Some(5),
        };
        events.push_using(full, ["db", "queue"], ["cache"]);
        for lifecycle in [Lifecycle::Start, Lifecycle::Other("schedule")] {
            events.push(NewEvent { activity: "ship", lifecycle, ..NewEvent::default() });
        }
        let sent = events.finish();

        let json = serde_json::to_string(&Vec::from_iter(sent.iter().map(Item::from))).unwrap();
        for item in serde_json::from_str::<Vec<Item<'_>>>(&json).unwrap() {
            let Item::Event(event) = item else { panic!("only events were sent") };
            event.add_to(&mut events).unwrap();
        }
        assert_eq!(events.finish().batch(), sent.batch());
    }
}
