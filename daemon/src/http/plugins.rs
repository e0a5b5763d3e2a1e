//! `/api/v1/plugins`, `/api/v1/jobs`, `/api/v1/ranking` and `/api/v1/suspects`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use weir_host::jobs::Job;
use weir_host::plugins::Plugins;

use super::{ApiError, ApiQuery, blocking};

/// How long a request waits for a run.
const TIMEOUT: Duration = Duration::from_secs(20);

pub fn routes(plugins: Arc<Plugins>) -> Router {
    let ranking = |plugins| output(plugins, Path(("ranking".into(), "ranking.json".into())));
    Router::new()
        .route("/api/v1/plugins", get(list))
        .route("/api/v1/jobs", get(jobs))
        .route("/api/v1/jobs/{job}", get(job).post(run))
        .route("/api/v1/jobs/{job}/{output}", get(output))
        .route("/api/v1/ranking", get(ranking))
        .route("/api/v1/suspects", get(suspects))
        .with_state(plugins)
}

async fn list(State(plugins): State<Arc<Plugins>>) -> Json<Value> {
    let current = plugins.current();
    let describe = |name: &String| {
        let plugin = current.catalogue.plugins.get(name);
        json!({
            "name": name,
            "version": plugin.map(|plugin| &plugin.manifest.version),
            "origin": plugin.map(|plugin| plugin.origin.to_string()),
            "problem": plugins.problem(name),
        })
    };
    Json(current.names().map(describe).collect())
}

async fn jobs(State(plugins): State<Arc<Plugins>>) -> Json<Value> {
    Json(plugins.current().jobs().map(|job| describe(job)).collect())
}

async fn job(State(plugins): State<Arc<Plugins>>, Path(name): Path<String>) -> Result<Json<Value>, ApiError> {
    Ok(Json(describe(&*find(&plugins, &name)?)))
}

/// Runs the job, and answers when it has ended or with 202 if that takes long.
async fn run(State(plugins): State<Arc<Plugins>>, Path(name): Path<String>) -> Result<Response, ApiError> {
    let job = find(&plugins, &name)?;
    let code = match wait_for(&job, job.request()).await {
        false => StatusCode::ACCEPTED,
        true if job.status().error.is_some() => StatusCode::INTERNAL_SERVER_ERROR,
        true => StatusCode::OK,
    };
    Ok((code, Json(describe(&job))).into_response())
}

/// The window of suspects is a setting, so a request that asks for another is refused.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoParameters {}

async fn suspects(State(plugins): State<Arc<Plugins>>, _: ApiQuery<NoParameters>) -> Result<Response, ApiError> {
    let job = find(&plugins, "suspects")?;
    wait_for(&job, job.refresh()).await;
    output(State(plugins), Path((job.name().into(), "suspects.json".into()))).await
}

async fn output(
    State(plugins): State<Arc<Plugins>>,
    Path((job, name)): Path<(String, String)>,
) -> Result<Response, ApiError> {
    let job = find(&plugins, &job)?;
    if job.status().last_success.is_none() {
        job.request_first();
        wait_for(&job, 1).await;
    }
    let status = job.status();
    let Some(run) = status.last_success else {
        let why = status.error.unwrap_or_else(|| "its first run has not ended".into());
        return Err(ApiError(StatusCode::SERVICE_UNAVAILABLE, format!("job {} has no output yet: {why}", job.name())));
    };
    let Some(path) = job.outputs.latest(&name) else {
        let why = format!("job {} has no output {name}, only {}", job.name(), run.outputs.join(", "));
        return Err(ApiError(StatusCode::NOT_FOUND, why));
    };
    let bytes = blocking(move || Ok(std::fs::read(path)?)).await?;
    Ok(([(header::CONTENT_TYPE, media_type(&name))], bytes).into_response())
}

fn find(plugins: &Plugins, name: &str) -> Result<Arc<Job>, ApiError> {
    let job = plugins.current().jobs().find(|job| job.name() == name).cloned();
    job.ok_or_else(|| ApiError(StatusCode::NOT_FOUND, format!("no running plugin has a job {name}")))
}

/// Whether the job gets to that many runs in time.
async fn wait_for(job: &Job, runs: u64) -> bool {
    let began = Instant::now();
    while job.status().runs < runs && began.elapsed() < TIMEOUT {
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
    job.status().runs >= runs
}

fn describe(job: &Job) -> Value {
    let mut described = json!(job.status());
    described["name"] = job.name().into();
    described["plugin"] = job.plugin().into();
    described
}

/// The server's content security policy keeps pages and pictures from running scripts.
fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("json" | "sarif") => "application/json",
        Some("parquet") => "application/vnd.apache.parquet",
        Some("svg") => "image/svg+xml",
        Some("html") => "text/html; charset=utf-8",
        Some("csv" | "dot" | "md" | "txt" | "xml") => "text/plain; charset=utf-8",
        _ => "application/octet-stream",
    }
}
