//! The routes for findings, streams and the events of a case.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use weir_order::Instance;
use weir_schemas::{Event, Events};

use super::status::Status;
use super::timeline;
use crate::engine::{Hub, Locked};
use crate::http::{ApiError, Asked, blocking};
use crate::output::json_rows;

const DEFAULT_ROWS: usize = 1000;
const MAX_ROWS: usize = 100_000;

pub fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/api/v1/findings", get(findings))
        .route("/api/v1/streams", get(streams))
        .route("/api/v1/streams/{stream}/{table}", get(table))
        .route("/api/v1/timeline", get(case_events))
}

async fn findings(
    State(hub): State<Arc<Hub>>,
    Asked(query): Asked<weir_findings::Query>,
) -> Result<Response, ApiError> {
    blocking(move || {
        let (findings, total) = hub.verification.context.ledger.reader()?.list(&query)?;
        Ok(page(findings, total))
    })
    .await
}

#[derive(Serialize)]
struct NamedStatus {
    name: String,
    #[serde(flatten)]
    status: Status,
}

async fn streams(State(hub): State<Arc<Hub>>) -> Json<Vec<NamedStatus>> {
    Json(hub.verification.statuses().into_iter().map(|(name, status)| NamedStatus { name, status }).collect())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rows {
    limit: Option<usize>,
    offset: Option<usize>,
}

async fn table(
    State(hub): State<Arc<Hub>>,
    Path((stream, name)): Path<(String, String)>,
    Asked(Rows { limit, offset }): Asked<Rows>,
) -> Result<Response, ApiError> {
    let missing = |what: String| ApiError(StatusCode::NOT_FOUND, what);
    blocking(move || {
        hub.verification.status(&stream).ok_or_else(|| missing(format!("no stream {stream} runs")))?;
        let tables = hub.verification.tables(&stream).map_err(|why| unavailable(&stream, &why))?;
        let Some((_, table)) = tables.iter().find(|(found, _)| *found == name) else {
            let names: Vec<_> = tables.iter().map(|(name, _)| name).collect();
            return Err(missing(format!("stream {stream} has no table {name}; it has {names:?}")));
        };
        let first = offset.unwrap_or(0).min(table.num_rows());
        let length = limit.unwrap_or(DEFAULT_ROWS).min(MAX_ROWS).min(table.num_rows() - first);
        Ok(page(json_rows(&table.slice(first, length)).collect(), table.num_rows()))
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
    State(hub): State<Arc<Hub>>,
    Asked(Case { process, case }): Asked<Case>,
) -> Result<Response, ApiError> {
    let instance = Instance { process: process.filter(|process| !process.is_empty()), case };
    blocking(move || {
        let (verification, context) = (&hub.verification, &hub.verification.context);
        let mut working = verification.handles();
        working.retain(|_, handle| handle.status().problem.is_none());
        // Every stream's index knows the cases, and one that correlates knows its own instances too.
        let events = match working.into_iter().max_by_key(|(_, handle)| handle.status().correlates) {
            Some((stream, handle)) => {
                handle.ask(move |session| session.timeline(&instance)).map_err(|why| unavailable(&stream, &why))??
            }
            None => {
                let _alone = verification.scanning.locked();
                timeline::collect(context, vec![0..=context.log.end().0], &instance, None)?
            }
        };
        Ok(Json(Vec::from_iter(events.iter().flat_map(Events::iter).map(Event::to_json))).into_response())
    })
    .await
}

fn page(rows: Vec<impl Serialize>, total: impl ToString) -> Response {
    ([("weir-total-count", total.to_string())], Json(rows)).into_response()
}

fn unavailable(stream: &str, why: &anyhow::Error) -> ApiError {
    ApiError(StatusCode::SERVICE_UNAVAILABLE, format!("stream {stream} cannot answer: {why}"))
}
