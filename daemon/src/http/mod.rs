//! The HTTP server: health, metrics and the API.

pub mod body;
mod guard;
mod risk;
mod status;
mod traces;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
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
        runtime.spawn(axum::serve(listener, app).into_future());
        Ok(())
    }
}

fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/", get(status::index))
        .route("/healthz", get(status::health))
        .route("/readyz", get(status::readiness))
        .route("/metrics", get(status::metrics))
        .route("/api/v1/status", get(status::status))
        .route("/api/v1/events", post(crate::push::post))
        .route("/api/v1/risk", get(risk::cells))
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

/// Runs work that may take a while, off the one thread that serves every request.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(work).await?
}
