//! Camunda 8 exporter records, as the Elasticsearch and Kafka exporters write them.
//!
//! A called instance joins the case of its root although it runs another process. So the process goes into the
//! activity's name, and is not part of the case.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use weir_schemas::{Element, Lifecycle, NewEvent, Status};

use super::recent::Recent;
use super::sink::{Scalar, Sink, attributes, parse};
use super::{Preset, camunda8};
use crate::Reason;
use crate::error::RecordError;
use crate::record::json;

pub(super) const WORK: [&str; 4] = ["SERVICE_TASK", "SEND_TASK", "SCRIPT_TASK", "BUSINESS_RULE_TASK"];
pub(super) const BODY: &str = "MULTI_INSTANCE_BODY";
const JOB_CREATED: &str = "job-created";
const JOB_FAILED: &str = "job-failed";
const INCIDENT: &str = "incident";
/// The lifecycles of its events that neither start nor end an element.
pub(crate) const NOTES: [&str; 3] = [JOB_CREATED, JOB_FAILED, INCIDENT];
pub(super) const PROCESS_INSTANCE: &str = "process_instance";
const JOB_TYPE: &str = "job_type";
const LISTENERS: [&str; 2] = ["EXECUTION_LISTENER", "TASK_LISTENER"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record<'a> {
    #[serde(borrow)]
    value_type: Scalar<'a>,
    intent: Scalar<'a>,
    record_type: Option<Scalar<'a>>,
    key: Scalar<'a>,
    timestamp: Scalar<'a>,
    partition_id: Option<Scalar<'a>>,
    position: Option<Scalar<'a>>,
    value: &'a RawValue,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Value<'a> {
    #[serde(borrow)]
    bpmn_process_id: Scalar<'a>,
    version: Scalar<'a>,
    element_id: Scalar<'a>,
    bpmn_element_type: Scalar<'a>,
    process_instance_key: Scalar<'a>,
    parent_process_instance_key: Scalar<'a>,
    root_process_instance_key: Scalar<'a>,
    element_instance_path: Option<Vec<Vec<Scalar<'a>>>>,
    element_instance_key: Scalar<'a>,
    #[serde(rename = "type")]
    job_type: Scalar<'a>,
    job_kind: Scalar<'a>,
    error_type: Scalar<'a>,
    tenant_id: Scalar<'a>,
}

pub(super) fn read(text: &str, memory: &mut ZeebeState, sink: &mut Sink<'_>) -> Result<(), RecordError> {
    let record: Record<'_> = match parse(Preset::Zeebe, text) {
        Err(_) if camunda8::is_item(text) => return camunda8::read(text, sink),
        record => record?,
    };
    let Some((lifecycle, status)) = record.semantics() else { return sink.skip() };
    let value: Value<'_> = parse(Preset::Zeebe, record.value.get())?;
    // The body of a multi-instance task bears the same id as each of its instances, which are what runs.
    // A listener's job is not the work of its task.
    if &*value.bpmn_element_type == BODY || LISTENERS.contains(&&*value.job_kind) {
        return sink.skip();
    }
    if value.element_id.is_empty() || key(&value.process_instance_key).is_none() {
        let missing =
            RecordError::new(Reason::MissingField, "the record's value has no elementId or processInstanceKey");
        return if matches!(lifecycle, Lifecycle::Other(_)) { sink.skip() } else { Err(missing) };
    }
    let is_element = !matches!(lifecycle, Lifecycle::Other(_));
    let instance: &str = if is_element { &record.key } else { &value.element_instance_key };
    let job = memory.job(instance).filter(|_| lifecycle == Lifecycle::End).cloned().unwrap_or_default();
    let job_type: &str = if is_element { &job.kind } else { &value.job_type };
    let id = record.partition_id.as_deref().zip(record.position.as_deref()).map(|(part, at)| format!("{part}:{at}"));
    // A migration renames an element while it runs. Its end keeps the name of its start, so that they pair.
    let name = || format!("{}/{}", &*value.bpmn_process_id, &*value.element_id);
    let activity = job.activity.as_deref().map_or_else(name, String::from);
    let root = memory.root(&value);
    let is_retried = job.has_failed && status == Status::Ok;
    let event = NewEvent {
        case: Some(&root.to_string()),
        activity: &activity,
        lifecycle,
        time: sink.time(&record.timestamp)?,
        instance: Some(instance),
        status: if is_retried { Status::Failed } else { status },
        id: id.as_deref(),
        attributes: Some(&attributes(&[
            (PROCESS_INSTANCE, &value.process_instance_key),
            ("element_type", &value.bpmn_element_type),
            (JOB_TYPE, job_type),
            ("error_type", &value.error_type),
            ("tenant", &value.tenant_id),
        ])),
        verify_only: !WORK.contains(&&*value.bpmn_element_type),
        element: is_element.then(|| match element(&value.bpmn_element_type, is_retried) {
            Element::Case if key(&value.process_instance_key) != Some(root) => Element::Call,
            element => element,
        }),
        version: Some(&*value.version).filter(|version| !version.is_empty()),
        // Keys are handed out in the order in which elements are activated.
        sequence: key(instance),
        ..NewEvent::default()
    };
    memory.learn(event, &value.process_instance_key, job_type);
    sink.push(event, Some(job_type).filter(|kind| !kind.is_empty()).as_slice(), &[]);
    Ok(())
}

/// What an element of a type is.
pub(super) fn element(kind: &str, is_retried: bool) -> Element {
    match kind {
        "PROCESS" => Element::Case,
        _ if is_retried => Element::RetriedTask,
        _ if kind.ends_with("TASK") || kind == "CALL_ACTIVITY" => Element::Task,
        _ => Element::Control,
    }
}

impl Record<'_> {
    fn semantics(&self) -> Option<(Lifecycle<'static>, Status)> {
        if self.record_type.as_deref().is_some_and(|kind| kind != "EVENT") {
            return None;
        }
        Some(match (&*self.value_type, &*self.intent) {
            ("PROCESS_INSTANCE", "ELEMENT_ACTIVATING") => (Lifecycle::Start, Status::Ok),
            ("PROCESS_INSTANCE", "ELEMENT_COMPLETED") => (Lifecycle::End, Status::Ok),
            ("PROCESS_INSTANCE", "ELEMENT_TERMINATED") => (Lifecycle::End, Status::Cancelled),
            ("JOB", "CREATED") => (Lifecycle::Other(JOB_CREATED), Status::Ok),
            ("JOB", "FAILED") => (Lifecycle::Other(JOB_FAILED), Status::Failed),
            ("INCIDENT", "CREATED") => (Lifecycle::Other(INCIDENT), Status::Failed),
            _ => return None,
        })
    }
}

/// Facts from earlier records that an element's own records lack. They can be rebuilt from the decoded events.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct ZeebeState {
    /// By called instance. Before Camunda 8.9 a record names only its instance's direct caller.
    roots: Recent<i64>,
    /// By element instance.
    jobs: Recent<Job>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Job {
    /// What its element was called when it started.
    activity: Option<Box<str>>,
    kind: Box<str>,
    has_failed: bool,
}

impl ZeebeState {
    /// Learns again from an event that was decoded earlier.
    pub fn recall(&mut self, event: NewEvent<'_>) {
        let attribute = |name: &str| json::scalar(json::at_path(event.attributes?, &[name.into()])?);
        if let Some(process_instance) = attribute(PROCESS_INSTANCE) {
            self.learn(event, &process_instance, &attribute(JOB_TYPE).unwrap_or_default());
        }
    }

    fn learn(&mut self, event: NewEvent<'_>, process_instance: &str, job_type: &str) {
        if let Some((instance, root)) = key(process_instance).zip(event.case.and_then(key))
            && instance != root
        {
            *self.roots.entry(instance) = root;
        }
        let Some(element) = event.instance.and_then(key) else { return };
        match event.lifecycle {
            Lifecycle::Start => self.jobs.entry(element).activity = Some(event.activity.into()),
            Lifecycle::End => self.jobs.remove(element),
            Lifecycle::Other(_) => {
                let job = self.jobs.entry(element);
                job.has_failed |= event.status == Status::Failed;
                if job.kind.is_empty() {
                    job.kind = job_type.into();
                }
            }
        }
    }

    fn root(&self, value: &Value<'_>) -> i64 {
        let own = key(&value.process_instance_key).unwrap_or_default();
        let by_path = value.element_instance_path.iter().flatten().flatten().next().and_then(|first| key(first));
        let by_parent =
            key(&value.parent_process_instance_key).map(|parent| *self.roots.get(parent).unwrap_or(&parent));
        // Keep the root that was chosen first, or a start and its end could fall in different cases.
        self.roots.get(own).copied().or(key(&value.root_process_instance_key)).or(by_path).or(by_parent).unwrap_or(own)
    }

    fn job(&self, element: &str) -> Option<&Job> {
        self.jobs.get(key(element)?)
    }
}

/// Zeebe writes -1 for no key.
pub(super) fn key(text: &str) -> Option<i64> {
    text.parse().ok().filter(|&key| key >= 0)
}
