//! The HTTP server: the page, health, metrics and the API.

mod agents;
mod body;
mod connections;
pub mod events;
pub mod findings;
mod grpc;
mod guard;
pub mod metrics;
mod page;
pub mod plugins;
pub mod risk;
pub mod status;
pub mod streams;
pub mod traces;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;
use weir_sources::Stopped;

pub use self::guard::Guard;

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

    /// Serves the page and `routes`.
    pub fn start(self, routes: impl IntoIterator<Item = Router>, runtime: &Handle) -> Result<()> {
        let page = Router::new().route("/", get(page::index)).route("/page/{file}", get(page::file));
        let app = routes
            .into_iter()
            .fold(page, Router::merge)
            .fallback(async || ApiError(StatusCode::NOT_FOUND, "there is nothing at this path".into()))
            .layer(middleware::from_fn_with_state(Arc::new(self.guard), guard::check));
        let _inside = runtime.enter();
        let listener = tokio::net::TcpListener::from_std(self.listener)?;
        tracing::info!("listening on http://{}", listener.local_addr()?);
        runtime.spawn(connections::serve(listener, app));
        Ok(())
    }
}

/// A reply of `{"error": ...}`.
pub struct ApiError(pub StatusCode, pub String);

impl ApiError {
    /// The request is at fault.
    pub fn bad_request(why: impl std::fmt::Display) -> Self {
        Self(StatusCode::BAD_REQUEST, format!("{why:#}"))
    }

    /// Events could not be stored, as the intake has ended.
    fn stopping(_: Stopped) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, "the daemon is stopping; send this again later".into())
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
pub struct ApiQuery<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for ApiQuery<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let Query(query) = Query::try_from_uri(&parts.uri).map_err(|error| ApiError::bad_request(error.body_text()))?;
        Ok(Self(query))
    }
}

/// Some of the rows of a longer list, with the length of that in a header.
fn rows_of_total(rows: Vec<impl Serialize>, total: impl ToString) -> Response {
    ([("weir-total-count", total.to_string())], Json(rows)).into_response()
}

/// Runs work that may take a while, off the one thread that serves every request.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(work).await?
}
