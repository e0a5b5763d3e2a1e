//! `/api/v1/findings`.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use weir_findings::Query;
use weir_runtime::findings::Findings;

use super::{ApiError, ApiQuery, blocking, rows_of_total};

pub fn routes(findings: Arc<Findings>) -> Router {
    Router::new().route("/api/v1/findings", get(list)).with_state(findings)
}

async fn list(State(findings): State<Arc<Findings>>, ApiQuery(query): ApiQuery<Query>) -> Result<Response, ApiError> {
    blocking(move || {
        let (rows, total) = findings.store().reader()?.list(&query)?;
        Ok(rows_of_total(rows, total))
    })
    .await
}
