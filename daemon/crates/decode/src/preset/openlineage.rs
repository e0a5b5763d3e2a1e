//! OpenLineage run events.

use serde::Deserialize;
use weir_schemas::{Lifecycle, NewEvent, Status};

use super::Preset;
use super::sink::{Scalar, Sink, attributes, parse};
use crate::Reason;
use crate::error::RecordError;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RunEvent<'a> {
    #[serde(borrow)]
    event_time: Scalar<'a>,
    #[serde(default)]
    event_type: Scalar<'a>,
    run: Option<Run<'a>>,
    job: Option<Job<'a>>,
    inputs: Option<Vec<Dataset<'a>>>,
    outputs: Option<Vec<Dataset<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Run<'a> {
    #[serde(borrow)]
    run_id: Scalar<'a>,
    facets: Option<Box<RunFacets<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RunFacets<'a> {
    #[serde(borrow)]
    parent: Option<Parent<'a>>,
    /// What Airflow's early integration called it.
    parent_run: Option<Parent<'a>>,
}

#[derive(Deserialize)]
struct Parent<'a> {
    #[serde(borrow)]
    run: Run<'a>,
    root: Option<Box<Parent<'a>>>,
}

#[derive(Deserialize)]
struct Job<'a> {
    #[serde(borrow, default)]
    namespace: Scalar<'a>,
    name: Scalar<'a>,
    facets: Option<JobFacets<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JobFacets<'a> {
    #[serde(borrow)]
    job_type: Option<JobType<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JobType<'a> {
    #[serde(borrow)]
    integration: Scalar<'a>,
    job_type: Scalar<'a>,
    processing_type: Scalar<'a>,
}

#[derive(Deserialize)]
struct Dataset<'a> {
    #[serde(borrow)]
    namespace: Scalar<'a>,
    name: Scalar<'a>,
}

pub(super) fn read(text: &str, sink: &mut Sink<'_>) -> Result<(), RecordError> {
    let event: RunEvent<'_> = parse(Preset::Openlineage, text)?;
    // Events about a job or a dataset alone have no run.
    let Some(run) = event.run else { return sink.skip() };
    let job = event.job.filter(|job| !job.name.is_empty());
    let job = job.ok_or_else(|| RecordError::new(Reason::MissingField, "the run event has no job.name"))?;
    let (lifecycle, status) = match event.event_type.to_uppercase().as_str() {
        "START" => (Lifecycle::Start, Status::Ok),
        "COMPLETE" => (Lifecycle::End, Status::Ok),
        "FAIL" => (Lifecycle::End, Status::Failed),
        "ABORT" => (Lifecycle::End, Status::Cancelled),
        _ => return sink.skip(),
    };
    let kind = job.facets.and_then(|facets| facets.job_type).unwrap_or_default();
    let written = names(event.outputs);
    let mut read = names(event.inputs);
    read.retain(|name| written.binary_search(name).is_err());
    let event = NewEvent {
        case: Some(run.outermost()),
        activity: &job.name,
        lifecycle,
        time: sink.time(&event.event_time)?,
        instance: Some(&run.run_id),
        status,
        id: Some(&run.run_id),
        attributes: Some(&attributes(&[
            ("namespace", &job.namespace),
            ("integration", &kind.integration),
            ("job_type", &kind.job_type),
        ])),
        verify_only: kind.only_encloses(),
        ..NewEvent::default()
    };
    let [written, read] = [&written, &read].map(|names| names.iter().map(String::as_str).collect::<Vec<_>>());
    sink.push(event, &written, &read);
    Ok(())
}

impl Run<'_> {
    /// The id of the root run, else of the parent, else its own.
    fn outermost(&self) -> &str {
        let parent = self.facets.as_ref().and_then(|facets| facets.parent.as_ref().or(facets.parent_run.as_ref()));
        parent.map_or(&self.run_id, |parent| &parent.root.as_deref().unwrap_or(parent).run.run_id)
    }
}

impl JobType<'_> {
    /// A whole DAG, Spark application or dbt invocation, or a stream that never ends.
    fn only_encloses(&self) -> bool {
        matches!((&*self.integration, &*self.job_type), (_, "DAG" | "APPLICATION") | ("DBT", "JOB"))
            || &*self.processing_type == "STREAMING"
    }
}

/// Sorted and distinct.
fn names(datasets: Option<Vec<Dataset<'_>>>) -> Vec<String> {
    let name = |dataset: &Dataset<'_>| format!("{}/{}", &*dataset.namespace, dataset.name.trim_start_matches('/'));
    let mut names: Vec<String> = datasets.iter().flatten().map(name).collect();
    names.sort_unstable();
    names.dedup();
    names
}
