//! The three calls that are made to Temporal's HTTP API.

use serde_json::{Value, json};
use weir_schemas::Time;

use super::TemporalSettings;
use crate::SettingsError;
use crate::web::{Reply, Server, encode};

const PAGE_RUNS: &str = "100";
/// The parts of history events that hold the application's data, which is large and not needed.
const PAYLOADS: [&str; 10] = [
    "input",
    "result",
    "details",
    "header",
    "memo",
    "searchAttributes",
    "failure",
    "lastFailure",
    "continuedFailure",
    "lastCompletionResult",
];

#[derive(Clone)]
pub(super) struct Api {
    server: Server,
    workflows: String,
}

/// One run of a workflow.
pub(super) struct Run {
    pub(super) workflow: String,
    pub(super) id: String,
    pub(super) closed: Option<Time>,
    /// Only a closed run is listed with it.
    length: Option<u64>,
}

impl Api {
    pub(super) fn new(settings: &TemporalSettings) -> Result<Self, SettingsError> {
        let token = settings.token.as_ref().map(|token| token.reveal("token")).transpose()?;
        let server = Server::new(&settings.url, token).map_err(|error| SettingsError(format!("url: {error}")))?;
        Ok(Self { server, workflows: format!("/api/v1/namespaces/{}/workflows", encode(&settings.namespace)) })
    }

    /// A page of the runs that match `query`, and the token of the next.
    pub(super) fn runs(&self, query: &str, page: Option<&str>) -> Result<(Vec<Run>, Option<String>), String> {
        let parameters = [("query", query), ("pageSize", PAGE_RUNS), ("nextPageToken", page.unwrap_or_default())];
        let listing = self.server.get(&self.workflows, &parameters)?.into_json()?;
        let run = |info: &Value| {
            Some(Run {
                workflow: info["execution"]["workflowId"].as_str()?.into(),
                id: info["execution"]["runId"].as_str()?.into(),
                closed: info["closeTime"]
                    .as_str()
                    .and_then(|time| time.parse::<jiff::Timestamp>().ok())
                    .map(Time::from),
                length: history_length(info),
            })
        };
        let runs: Option<_> = listing["executions"].as_array().into_iter().flatten().map(run).collect();
        Ok((runs.ok_or("a listed workflow has no id")?, next_page(&listing)))
    }

    /// How many events the run's history has, unless it has been deleted.
    pub(super) fn history_length(&self, run: &Run) -> Result<Option<u64>, String> {
        if let Some(length) = run.length.filter(|_| run.closed.is_some()) {
            return Ok(Some(length));
        }
        Ok(self.about(run, "", "")?.and_then(|description| history_length(&description["workflowExecutionInfo"])))
    }

    /// The whole history as the preset reads it, unless it has been deleted.
    pub(super) fn history(&self, run: &Run) -> Result<Option<String>, String> {
        let mut events = Vec::new();
        let mut page = Some(String::new());
        while let Some(token) = page {
            let Some(mut reply) = self.about(run, "/history", &token)? else { return Ok(None) };
            page = next_page(&reply);
            if let Some(Value::Array(more)) = reply.pointer_mut("/history/events").map(Value::take) {
                events.extend(more.into_iter().filter_map(slim));
            }
        }
        Ok(Some(json!({ "workflowId": run.workflow, "runId": run.id, "events": events }).to_string()))
    }

    fn about(&self, run: &Run, part: &str, page: &str) -> Result<Option<Value>, String> {
        let path = format!("{}/{}{part}", self.workflows, encode(&run.workflow));
        match self.server.get(&path, &[("execution.runId", &run.id), ("nextPageToken", page)])? {
            // Unlike a run that has been deleted, a path that the server cannot route comes with no details.
            reply @ Reply { status: 404, .. } if run.workflow.contains('/') && reply.field("details").is_none() => {
                Err(format!(
                    "the server's own HTTP API cannot address the workflow {:?}, as its id has a slash; set `url` to Temporal's \
                 web UI, which can",
                    run.workflow
                ))
            }
            Reply { status: 404, .. } => Ok(None),
            reply => reply.into_json().map(Some),
        }
    }
}

fn history_length(info: &Value) -> Option<u64> {
    info["historyLength"].as_str()?.parse().ok()
}

fn next_page(reply: &Value) -> Option<String> {
    reply["nextPageToken"].as_str().filter(|token| !token.is_empty()).map(String::from)
}

/// Drops payloads, and workflow tasks other than a reset, so that the longest history stays within a record's size.
fn slim(mut event: Value) -> Option<Value> {
    for (name, attributes) in event.as_object_mut()? {
        if name.starts_with("workflowTask") && attributes.is_object() && attributes["newRunId"].is_null() {
            return None;
        }
        attributes
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|field, _| !PAYLOADS.contains(&field.as_str())));
    }
    Some(event)
}
