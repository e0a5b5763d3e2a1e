//! The HTTP server: the page, health, metrics and the API.

pub mod body;
mod connections;
mod guard;
mod page;
mod risk;
mod status;
mod traces;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;

pub use self::guard::Guard;
use crate::engine::Hub;

/// A bound address that is not served yet. Binding comes first, so that a bad address changes nothing on disk.
pub struct Server {
    listener: TcpListener,
    guard: Guard,
}

impl Server {
    pub fn bind(address: SocketAddr, token: Option<String>) -> Result<Self> {
        let guard = Guard::new(address, token)?;
        let listener = TcpListener::bind(address)
            .with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
        listener.set_nonblocking(true)?;
        Ok(Self { listener, guard })
    }

    pub fn start(self, hub: &Arc<Hub>, runtime: &Handle) -> Result<()> {
        let app =
            routes().layer(middleware::from_fn_with_state(Arc::new(self.guard), guard::check)).with_state(hub.clone());
        let _inside = runtime.enter();
        let listener = tokio::net::TcpListener::from_std(self.listener)?;
        tracing::info!("listening on http://{}", listener.local_addr()?);
        runtime.spawn(connections::serve(listener, app));
        Ok(())
    }
}

fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/", get(page::index))
        .route("/page/{file}", get(page::file))
        .route("/healthz", get(status::health))
        .route("/readyz", get(status::readiness))
        .route("/metrics", get(status::metrics))
        .route("/api/v1/status", get(status::status))
        .route("/api/v1/events", post(crate::push::post))
        .route("/api/v1/risk", get(risk::cells))
        .route("/api/v1/risk/grid", get(risk::grid))
        .route("/api/v1/risk/pair", get(risk::pair))
        .merge(crate::verification::api::routes())
        .route("/v1/traces", post(traces::export))
        .merge(crate::plugins::routes())
        .fallback(async || ApiError(StatusCode::NOT_FOUND, "there is nothing at this path".into()))
}

/// A reply of `{"error": ...}`.
pub struct ApiError(pub StatusCode, pub String);

impl ApiError {
    /// The request is at fault.
    pub fn bad_request(why: impl std::fmt::Display) -> Self {
        Self(StatusCode::BAD_REQUEST, format!("{why:#}"))
    }
}

impl<E: Into<anyhow::Error>> From<E> for ApiError {
    fn from(error: E) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, format!("{:#}", error.into()))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.0, Json(serde_json::json!({ "error": self.1 }))).into_response()
    }
}

/// A request's query, with a fault in it reported as an [`ApiError`].
pub struct Asked<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Asked<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let Query(asked) = Query::try_from_uri(&parts.uri).map_err(|error| ApiError::bad_request(error.body_text()))?;
        Ok(Self(asked))
    }
}

/// Runs work that may take a while, off the one thread that serves every request.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(work).await?
}
