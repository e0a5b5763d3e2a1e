//! Health, readiness and the state of the sources.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Extension, Json, Router};
use serde_json::{Value, json};
use weir_runtime::accounts::Accounts;
use weir_runtime::health::Health;
use weir_runtime::intake::{IntakeStatus, SourceStatus};
use weir_runtime::readiness::Readiness;
use weir_runtime::risk::LiveRisk;
use weir_runtime::sync::Published;

use super::guard::Trusted;

/// How many of a source's warnings are shown.
const WARNINGS: usize = 100;

/// The status values that these routes show.
#[derive(Clone)]
pub struct StatusSources {
    pub health: Health,
    pub readiness: Readiness,
    pub intake: Published<IntakeStatus>,
    pub accounts: Arc<Accounts>,
    pub risk: Arc<LiveRisk>,
}

pub fn routes(sources: StatusSources) -> Router {
    Router::new()
        .route("/healthz", get(health).with_state(sources.health.clone()))
        .route("/readyz", get(readiness).with_state(sources.readiness.clone()))
        .route("/api/v1/status", get(status).with_state(sources))
}

async fn health(State(health): State<Health>, Extension(Trusted(trusted)): Extension<Trusted>) -> (StatusCode, String) {
    let problems: String = health.problems().iter().map(|(part, problem)| format!("{part}: {problem}\n")).collect();
    match problems.is_empty() {
        true => (StatusCode::OK, "ok\n".into()),
        false => (StatusCode::SERVICE_UNAVAILABLE, if trusted { problems } else { "unhealthy\n".into() }),
    }
}

async fn readiness(State(readiness): State<Readiness>) -> (StatusCode, &'static str) {
    if readiness.is_ready() { (StatusCode::OK, "ready\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "catching up\n") }
}

async fn status(
    State(StatusSources { health, readiness, intake, accounts, risk }): State<StatusSources>,
) -> Json<Value> {
    let describe = |(name, source): (&String, &SourceStatus)| {
        json!({
            "name": name,
            "running": source.running,
            "caught_up": source.caught_up,
            "problem": source.problem(),
            "warnings": Vec::from_iter(source.all_warnings().take(WARNINGS)),
            "inputs": source.inputs.len(),
            "lag": source.lag(),
            "records": source.account,
        })
    };
    let intake = intake.get();
    let sources: Vec<Value> = intake.sources.iter().map(describe).collect();
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "ready": readiness.is_ready(),
        "problems": health.problems(),
        "records": accounts.totals(),
        "sources": sources,
        "history": { "bytes": intake.log_bytes, "start": intake.horizon },
        "risk": {
            "scopes": risk.settings().scopes,
            "windows": risk.settings().windows,
            "coverage": risk.coverage(),
            "why_empty": risk.why_empty(),
        },
        "dead_letters": intake.dead_letters,
    }))
}
