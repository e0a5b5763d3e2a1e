//! Temporal workflow histories.
//!
//! An activity's name is on the event that schedules it, and its start is written only when it closes. So a history
//! is one record, read whole. Every event has an id, which lets a growing history be read again and again.
//!
//! A reset begins a new run with a copy of an old one's history. Rules and models need the copy to follow the new run,
//! but the work was done once. So that is given under the old run, where it is a duplicate if that run is read too.

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use weir_schemas::{Element, Lifecycle, NewEvent, Status, Time};

use super::Preset;
use super::sink::{Scalar, Sink, attributes, parse};
use crate::Reason;
use crate::error::RecordError;
use crate::record::json;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkflowHistory<'a> {
    #[serde(borrow)]
    events: Option<Vec<&'a RawValue>>,
    history: Option<Box<WorkflowHistory<'a>>>,
    workflow_id: Scalar<'a>,
    run_id: Scalar<'a>,
}

struct HistoryEvent<'a> {
    id: Scalar<'a>,
    time: Time,
    /// Such as `activityTaskStarted`. It is taken from the name of the details, which has one spelling only.
    kind: String,
    details: Details<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details<'a> {
    #[serde(borrow)]
    workflow_type: Option<Named<'a>>,
    activity_type: Option<Named<'a>>,
    task_queue: Option<Named<'a>>,
    signal_name: Scalar<'a>,
    workflow_id: Scalar<'a>,
    original_execution_run_id: Scalar<'a>,
    base_run_id: Scalar<'a>,
    new_run_id: Scalar<'a>,
    scheduled_event_id: Scalar<'a>,
    started_event_id: Scalar<'a>,
    attempt: Scalar<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named<'a> {
    #[serde(borrow)]
    name: Scalar<'a>,
}

/// What an event amounts to.
#[derive(Default)]
struct Step<'a> {
    activity: String,
    lifecycle: Lifecycle<'static>,
    /// The event that opened it.
    instance: &'a str,
    started: Option<&'a HistoryEvent<'a>>,
    status: Status,
    /// Only an activity has one, and only an activity is work.
    task_queue: Option<&'a str>,
    /// Whether it is the end that a reset puts to the old run.
    is_reset: bool,
}

/// Reads a history, a bare list of its events, or a list of histories.
pub(super) fn read(text: &str, sink: &mut Sink<'_>) -> Result<(), RecordError> {
    if !text.starts_with('[') {
        return read_history(parse(Preset::Temporal, text)?, sink);
    }
    let items: Vec<&RawValue> = parse(Preset::Temporal, text)?;
    if items.first().is_some_and(|first| json::at_path(first.get(), &["eventId".into()]).is_some()) {
        return read_history(WorkflowHistory { events: Some(items), ..WorkflowHistory::default() }, sink);
    }
    for item in items {
        if let Err(fault) = parse(Preset::Temporal, item.get()).and_then(|history| read_history(history, sink)) {
            sink.output.reject(fault, item.get().as_bytes(), sink.position);
        }
    }
    Ok(())
}

fn read_history(history: WorkflowHistory<'_>, sink: &mut Sink<'_>) -> Result<(), RecordError> {
    let missing =
        |what| RecordError::new(Reason::MissingField, format_args!("this is no whole Temporal history: {what}"));
    let events = history.events.or(history.history.and_then(|inner| inner.events));
    let events = events.ok_or_else(|| missing("it has no `events`"))?;
    let events = events.iter().map(|event| HistoryEvent::parse(event.get(), sink)).collect::<Result<Vec<_>, _>>()?;
    let first = events.first().filter(|first| first.kind == "workflowExecutionStarted");
    let first = first.ok_or_else(|| missing("it does not begin with WorkflowExecutionStarted"))?;
    let resets = Vec::from_iter(events.iter().enumerate().filter(|(_, event)| !event.details.new_run_id.is_empty()));
    let newest = resets.last().map_or(&first.details.original_execution_run_id, |(_, reset)| &reset.details.new_run_id);
    let run = [&history.run_id, newest].into_iter().find(|id| !id.is_empty());
    let run = run.ok_or_else(|| missing("it has no run id"))?;
    let workflow_id = if history.workflow_id.is_empty() { &first.details.workflow_id } else { &history.workflow_id };
    let by_id: HashMap<&str, &HistoryEvent<'_>> = events.iter().map(|event| (&*event.id, event)).collect();

    for (index, event) in events.iter().enumerate() {
        let copied_from = resets.get(resets.partition_point(|&(at, _)| at < index));
        let Some(step) = event.step(first, &by_id) else {
            sink.skip()?;
            continue;
        };
        let event = NewEvent {
            case: Some(run),
            activity: &step.activity,
            lifecycle: step.lifecycle,
            start: step.started.map(|started| started.time),
            time: event.time,
            instance: Some(step.instance),
            status: step.status,
            id: Some(&event.id),
            attributes: Some(&attributes(&[
                ("workflow_type", name(&first.details.workflow_type)),
                ("workflow_id", workflow_id),
                ("attempt", step.started.map_or("", |started| &started.details.attempt)),
            ])),
            verify_only: step.task_queue.is_none(),
            element: (step.instance == &*first.id).then_some(Element::Case),
            ..NewEvent::default()
        };
        let queue = step.task_queue.filter(|queue| !queue.is_empty());
        match copied_from.map(|(_, reset)| &*reset.details.base_run_id) {
            None => sink.push(event, queue.as_slice(), &[]),
            Some(base) if step.is_reset => sink.push(NewEvent { case: Some(base), ..event }, &[], &[]),
            Some(base) => {
                sink.push(NewEvent { case: Some(base), ..event }, queue.as_slice(), &[]);
                sink.push(NewEvent { verify_only: true, ..event }, queue.as_slice(), &[]);
            }
        }
        sink.check_room()?;
    }
    Ok(())
}

impl<'a> HistoryEvent<'a> {
    fn parse(text: &'a str, sink: &mut Sink<'_>) -> Result<Self, RecordError> {
        let mut id = None;
        let mut time = None;
        let mut kind = String::new();
        let mut details = "{}";
        let visited = json::members(text, |key, value| match (&*key, key.strip_suffix("EventAttributes")) {
            ("eventId", _) => id = json::scalar(value),
            ("eventTime", _) => time = json::scalar(value),
            (_, Some(name)) if value != "null" => {
                kind = name.into();
                details = value;
            }
            _ => {}
        });
        let Some((id, time)) = visited.ok().and(id.zip(time)) else {
            return Err(RecordError::new(Reason::MissingField, "a Temporal history event has no eventId or eventTime"));
        };
        Ok(Self { id: Scalar(id), time: sink.time(&time)?, kind, details: parse(Preset::Temporal, details)? })
    }

    fn step(&'a self, first: &'a Self, by_id: &HashMap<&str, &'a Self>) -> Option<Step<'a>> {
        let workflow = |event: &Self| format!("workflow/{}", name(&event.details.workflow_type));
        if !self.details.new_run_id.is_empty() {
            let end = Step { activity: workflow(first), instance: &first.id, ..Step::default() };
            return Some(Step { status: Status::Cancelled, is_reset: true, ..end });
        }
        let subjects = ["activityTask", "workflowExecution", "childWorkflowExecution", "timer"];
        let (subject, outcome) =
            subjects.iter().find_map(|&subject| Some((subject, self.kind.strip_prefix(subject)?)))?;
        let status = match (subject, outcome) {
            ("workflowExecution", "Started") => {
                let lifecycle = Lifecycle::Start;
                return Some(Step { activity: workflow(first), lifecycle, instance: &first.id, ..Step::default() });
            }
            ("workflowExecution", "Signaled") => {
                let activity = format!("signal/{}", &*self.details.signal_name);
                return Some(Step { activity, instance: &self.id, ..Step::default() });
            }
            (_, "Completed" | "ContinuedAsNew" | "Fired") => Status::Ok,
            (_, "Failed" | "TimedOut") => Status::Failed,
            (_, "Canceled" | "Terminated") => Status::Cancelled,
            _ => return None,
        };
        let earlier = |id: &Scalar<'_>| by_id.get(&**id).copied();
        let started = earlier(&self.details.started_event_id);
        let step = Step { instance: &self.details.started_event_id, started, status, ..Step::default() };
        Some(match subject {
            "workflowExecution" => Step { activity: workflow(first), instance: &first.id, ..step },
            "childWorkflowExecution" => Step { activity: workflow(self), ..step },
            "timer" => Step { activity: "timer".into(), ..step },
            _ => {
                let scheduled = earlier(&self.details.scheduled_event_id)?;
                let activity = Some(name(&scheduled.details.activity_type)).filter(|name| !name.is_empty())?.into();
                Step {
                    activity,
                    instance: &scheduled.id,
                    task_queue: Some(name(&scheduled.details.task_queue)),
                    ..step
                }
            }
        })
    }
}

fn name<'a>(named: &'a Option<Named<'_>>) -> &'a str {
    named.as_ref().map_or("", |named| &named.name)
}
