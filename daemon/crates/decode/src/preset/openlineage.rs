//! OpenLineage run events.
//!
//! Each event of a run may tell a part of what is known of it, so the parts are remembered and add up.

use serde::{Deserialize, Serialize};
use weir_schemas::{Element, Event, Lifecycle, NewEvent, Status, digest};

use super::Preset;
use super::recent::Recent;
use super::sink::{Scalar, Sink, attributes, parse};
use crate::Reason;
use crate::error::RecordError;
use crate::record::json;

/// The lifecycle of an event that neither starts nor ends its run.
pub(crate) const RUNNING: &str = "running";
const NAMESPACE: &str = "namespace";
const INTEGRATION: &str = "integration";
const JOB_TYPE: &str = "job_type";
/// The most datasets that one run is remembered to read, and to write.
const MAX_DATASETS: usize = 10_000;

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

/// What the events so far have said of each run, by a hash of its id. It can be rebuilt from the decoded events.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Runs(Recent<Known>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Known {
    /// The first that was chosen, or a start and its end could fall in different cases.
    case: String,
    integration: String,
    job_type: String,
    only_encloses: bool,
    written: Vec<String>,
    read: Vec<String>,
}

pub(super) fn read(text: &str, runs: &mut Runs, sink: &mut Sink<'_>) -> Result<(), RecordError> {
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
        _ => (Lifecycle::Other(RUNNING), Status::Ok),
    };
    let time = sink.time(&event.event_time)?;
    let kind = job.facets.and_then(|facets| facets.job_type).unwrap_or_default();
    let told = Known {
        case: run.outermost().into(),
        integration: kind.integration.to_string(),
        job_type: kind.job_type.to_string(),
        only_encloses: kind.only_encloses(),
        written: names(event.outputs),
        read: names(event.inputs),
    };
    let known = runs.learn(&run.run_id, lifecycle, told);
    let event = NewEvent {
        case: Some(&known.case),
        activity: &activity(&job.namespace, &job.name),
        lifecycle,
        time,
        instance: Some(&run.run_id),
        status,
        id: Some(&run.run_id),
        attributes: Some(&attributes(&[
            (NAMESPACE, &job.namespace),
            (INTEGRATION, &known.integration),
            (JOB_TYPE, &known.job_type),
        ])),
        verify_only: known.only_encloses,
        element: (known.only_encloses && known.case == *run.run_id).then_some(Element::Case),
        ..NewEvent::default()
    };
    let [written, read] = [&known.written, &known.read].map(|names| Vec::from_iter(names.iter().map(String::as_str)));
    sink.push(event, &written, &read);
    Ok(())
}

/// The namespace has no slash, so that rules and models can name a job by what follows the first.
fn activity(namespace: &str, job: &str) -> String {
    if namespace.is_empty() { job.into() } else { format!("{}/{job}", namespace.replace('/', "%2F")) }
}

impl Runs {
    pub fn recall(&mut self, event: Event<'_>) {
        let attribute = |name: &str| json::scalar(json::at_path(event.attributes()?, &[name.into()])?);
        let Some(run) = event.instance().filter(|&run| event.id() == Some(run) && attribute(NAMESPACE).is_some())
        else {
            return;
        };
        let told = Known {
            case: event.case().unwrap_or(run).into(),
            integration: attribute(INTEGRATION).unwrap_or_default().into(),
            job_type: attribute(JOB_TYPE).unwrap_or_default().into(),
            only_encloses: event.verify_only(),
            written: event.resources().map(String::from).collect(),
            read: event.reads().map(String::from).collect(),
        };
        self.learn(run, event.lifecycle(), told);
    }

    /// Adds what an event `told`, and gives the sum.
    fn learn(&mut self, run: &str, lifecycle: Lifecycle<'_>, told: Known) -> Known {
        let known = self.0.entry(digest(0, [run]) as i64);
        let texts = [
            (&mut known.case, told.case),
            (&mut known.integration, told.integration),
            (&mut known.job_type, told.job_type),
        ];
        texts.into_iter().filter(|(old, _)| old.is_empty()).for_each(|(old, new)| *old = new);
        known.only_encloses |= told.only_encloses;
        for (names, more) in [(&mut known.written, told.written), (&mut known.read, told.read)] {
            names.truncate(MAX_DATASETS);
            names.extend(more);
            names.sort_unstable();
            names.dedup();
        }
        known.read.retain(|name| known.written.binary_search(name).is_err());
        let sum = known.clone();
        // The case stays, for a start that comes after its end.
        if lifecycle == Lifecycle::End {
            known.written = Vec::new();
            known.read = Vec::new();
        }
        sum
    }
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

fn names(datasets: Option<Vec<Dataset<'_>>>) -> Vec<String> {
    let name = |dataset: &Dataset<'_>| format!("{}/{}", &*dataset.namespace, dataset.name.trim_start_matches('/'));
    datasets.iter().flatten().map(name).collect()
}
