//! The element instances and process instances of Camunda 8's REST API, version 2.

use serde::Deserialize;
use weir_schemas::{Lifecycle, NewEvent, Status};

use super::Preset;
use super::sink::{Scalar, Sink, attributes, parse};
use super::zeebe::{BODY, PROCESS_INSTANCE, WORK, element, key};
use crate::error::RecordError;
use crate::record::json;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Item<'a> {
    #[serde(borrow)]
    process_instance_key: Scalar<'a>,
    process_definition_id: Scalar<'a>,
    process_definition_version: Scalar<'a>,
    element_instance_key: Scalar<'a>,
    element_id: Scalar<'a>,
    #[serde(rename = "type")]
    kind: Scalar<'a>,
    state: Scalar<'a>,
    start_date: Scalar<'a>,
    end_date: Scalar<'a>,
    incident_key: Scalar<'a>,
    tenant_id: Scalar<'a>,
}

pub(super) fn is_item(text: &str) -> bool {
    ["processInstanceKey", "processDefinitionId"].iter().all(|&field| json::at_path(text, &[field.into()]).is_some())
}

/// An item comes again when it has finished, so it gives a start and an end.
pub(super) fn read(text: &str, sink: &mut Sink<'_>) -> Result<(), RecordError> {
    let item: Item<'_> = parse(Preset::Zeebe, text)?;
    let (name, instance, kind) = match &*item.element_id {
        "" => (&*item.process_definition_id, &*item.process_instance_key, "PROCESS"),
        name => (name, &*item.element_instance_key, &*item.kind),
    };
    if kind == BODY || kind == "SEQUENCE_FLOW" {
        return sink.skip();
    }
    let mut time = |text: &str| (!text.is_empty()).then(|| sink.time(text)).transpose();
    let (start, end) = (time(&item.start_date)?, time(&item.end_date)?);
    if start.or(end).is_none() {
        return Err(RecordError::new(crate::Reason::MissingField, "the item has no startDate"));
    }
    let status = match &*item.state {
        "TERMINATED" => Status::Cancelled,
        _ if key(&item.incident_key).is_some() => Status::Failed,
        _ => Status::Ok,
    };
    let event = NewEvent {
        case: Some(&item.process_instance_key),
        activity: &format!("{}/{name}", &*item.process_definition_id),
        instance: Some(instance),
        id: Some(instance),
        attributes: Some(&attributes(&[
            (PROCESS_INSTANCE, &item.process_instance_key),
            ("element_type", kind),
            ("tenant", &item.tenant_id),
        ])),
        verify_only: !WORK.contains(&kind),
        element: Some(element(kind, false)),
        version: Some(&*item.process_definition_version).filter(|version| !version.is_empty()),
        sequence: key(instance),
        ..NewEvent::default()
    };
    if let Some(time) = start {
        sink.push(NewEvent { lifecycle: Lifecycle::Start, time, ..event }, &[], &[]);
    }
    if let Some(time) = end {
        let element = Some(element(kind, status == Status::Failed));
        sink.push(NewEvent { time, status, element, ..event }, &[], &[]);
    }
    Ok(())
}
