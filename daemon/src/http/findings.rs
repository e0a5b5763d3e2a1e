//! `/api/v1/findings`.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use serde::Serialize;
use weir_findings::{Group, Query};
use weir_runtime::findings::Findings;

use super::{ApiError, ApiQuery, blocking, rows_of_total};

pub fn routes(findings: Arc<Findings>) -> Router {
    Router::new()
        .route("/api/v1/findings", get(list))
        .route("/api/v1/findings/counts", get(counts))
        .with_state(findings)
}

async fn list(State(findings): State<Arc<Findings>>, ApiQuery(query): ApiQuery<Query>) -> Result<Response, ApiError> {
    blocking(move || {
        let (rows, total) = findings.store().list(&query)?;
        Ok(rows_of_total(rows, total))
    })
    .await
}

#[derive(Serialize)]
struct Count {
    #[serde(flatten)]
    group: Group,
    count: i64,
}

async fn counts(State(findings): State<Arc<Findings>>) -> Json<Vec<Count>> {
    Json(findings.store().groups().into_iter().map(|(group, count)| Count { group, count }).collect())
}
