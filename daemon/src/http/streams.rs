//! The routes for streams, their tables, and cases.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use weir_order::Instance;
use weir_runtime::streams::{FoundCase, StreamStatus, Streams, TimelineError};
use weir_schemas::{Event, Events};

use super::{ApiError, ApiQuery, blocking, rows_of_total};
use crate::output::json_rows;

const DEFAULT_ROWS: usize = 1000;
const MAX_ROWS: usize = 100_000;

pub fn routes(streams: Arc<Streams>) -> Router {
    Router::new()
        .route("/api/v1/streams", get(list))
        .route("/api/v1/streams/{stream}/{table}", get(table))
        .route("/api/v1/timeline", get(case_events))
        .route("/api/v1/cases", get(cases))
        .with_state(streams)
}

#[derive(Serialize)]
struct NamedStatus {
    name: String,
    #[serde(flatten)]
    status: StreamStatus,
}

async fn list(State(streams): State<Arc<Streams>>) -> Json<Vec<NamedStatus>> {
    Json(streams.statuses().into_iter().map(|(name, status)| NamedStatus { name, status }).collect())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rows {
    limit: Option<usize>,
    offset: Option<usize>,
}

async fn table(
    State(streams): State<Arc<Streams>>,
    Path((stream, name)): Path<(String, String)>,
    ApiQuery(Rows { limit, offset }): ApiQuery<Rows>,
) -> Result<Response, ApiError> {
    let missing = |what: String| ApiError(StatusCode::NOT_FOUND, what);
    blocking(move || {
        streams.status(&stream).ok_or_else(|| missing(format!("no stream {stream} runs")))?;
        let tables = streams.tables(&stream).map_err(|why| unavailable(&stream, &why))?;
        let Some((_, table)) = tables.iter().find(|(found, _)| *found == name) else {
            let names: Vec<_> = tables.iter().map(|(name, _)| name).collect();
            return Err(missing(format!("stream {stream} has no table {name}; it has {names:?}")));
        };
        let first = offset.unwrap_or(0).min(table.num_rows());
        let length = limit.unwrap_or(DEFAULT_ROWS).min(MAX_ROWS).min(table.num_rows() - first);
        Ok(rows_of_total(json_rows(&table.slice(first, length)).collect(), table.num_rows()))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    process: Option<String>,
    case: String,
}

async fn case_events(
    State(streams): State<Arc<Streams>>,
    ApiQuery(Case { process, case }): ApiQuery<Case>,
) -> Result<Response, ApiError> {
    let instance = Instance { process: process.filter(|process| !process.is_empty()), case };
    blocking(move || {
        let events = streams.timeline(instance).map_err(|error| match error {
            TimelineError::Unavailable { stream, why } => unavailable(&stream, &why),
            TimelineError::Storage(error) => error.into(),
        })?;
        Ok(Json(Vec::from_iter(events.iter().flat_map(Events::iter).map(Event::to_json))).into_response())
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseSearch {
    search: String,
}

async fn cases(
    State(streams): State<Arc<Streams>>,
    ApiQuery(CaseSearch { search }): ApiQuery<CaseSearch>,
) -> Result<Json<Vec<FoundCase>>, ApiError> {
    blocking(move || Ok(Json(streams.find_cases(&search)?))).await
}

fn unavailable(stream: &str, why: &anyhow::Error) -> ApiError {
    ApiError(StatusCode::SERVICE_UNAVAILABLE, format!("stream {stream} cannot answer: {why}"))
}
