//! Health, readiness, metrics and the state of the sources.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde_json::{Value, json};

use super::guard::Trusted;
use super::{ApiError, blocking};
use crate::engine::status::{SourceStatus, Totals};
use crate::engine::{Hub, Locked};

pub async fn health(
    State(hub): State<Arc<Hub>>,
    Extension(Trusted(trusted)): Extension<Trusted>,
) -> (StatusCode, String) {
    let problems: String = hub.problems().iter().map(|(part, problem)| format!("{part}: {problem}\n")).collect();
    match problems.is_empty() {
        true => (StatusCode::OK, "ok\n".into()),
        false => (StatusCode::SERVICE_UNAVAILABLE, if trusted { problems } else { "unhealthy\n".into() }),
    }
}

pub async fn readiness(State(hub): State<Arc<Hub>>) -> (StatusCode, &'static str) {
    if hub.is_caught_up() { (StatusCode::OK, "ready\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "catching up\n") }
}

pub async fn metrics(State(hub): State<Arc<Hub>>) -> Result<impl IntoResponse, ApiError> {
    let text = blocking(move || Ok(crate::metrics::render(&hub)?)).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

pub async fn status(State(hub): State<Arc<Hub>>) -> Json<Value> {
    let describe = |(name, source): (&String, &SourceStatus)| {
        json!({
            "name": name,
            "running": source.running,
            "caught_up": source.caught_up,
            "problem": source.problem(),
            "inputs": source.inputs.len(),
            "lag": source.lag(),
            "records": source.account,
        })
    };
    let sources: Vec<Value> = hub.sources.locked().iter().map(describe).collect();
    let intake = hub.intake.locked().clone();
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "ready": hub.is_caught_up(),
        "problems": hub.problems(),
        "records": Totals::of(&hub),
        "sources": sources,
        "history": { "bytes": intake.log_bytes, "start": intake.horizon },
        "risk": {
            "scopes": hub.settings.risk.scopes,
            "windows": hub.settings.risk.windows,
            "coverage": hub.risk.coverage(),
            "why_empty": hub.risk.why_empty(),
        },
        "dead_letters": intake.dead_letters,
    }))
}
