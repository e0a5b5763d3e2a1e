//! `/api/v1/risk`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::header;
use axum::response::IntoResponse;
use serde::Deserialize;
use weir_expr::Period;
use weir_risk::Scope;
use weir_schemas::Cell;

use super::{ApiError, blocking};
use crate::engine::Hub;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameters {
    scope: Option<Scope>,
    window: Option<Period>,
    /// Only this many of the most exposed pairs.
    top: Option<usize>,
    /// Only this many of the pairs that go with failure.
    harmful: Option<usize>,
}

pub async fn cells(
    State(hub): State<Arc<Hub>>,
    query: Result<Query<Parameters>, QueryRejection>,
) -> Result<impl IntoResponse, ApiError> {
    let Query(Parameters { scope, window, top, harmful }) =
        query.map_err(|error| ApiError::bad_request(error.body_text()))?;
    blocking(move || {
        let window = hub.risk.window(window, false)?;
        let matrix = hub.risk.pick(&window, scope).map_err(ApiError::bad_request)?;
        let body = match (top, harmful) {
            (None, None) => json_array(matrix.cells()),
            (Some(limit), None) => json_array(matrix.top(limit).into_iter()),
            (None, Some(limit)) => json_array(matrix.harmful(limit).into_iter()),
            (Some(_), Some(_)) => return Err(ApiError::bad_request("ask for top or for harmful, not both")),
        };
        let truncated = [("weir-window-truncated", window.truncated.to_string())];
        Ok(([(header::CONTENT_TYPE, "application/json")], truncated, body))
    })
    .await
}

/// Streams the cells, since millions of them as text would not fit in memory.
fn json_array(cells: impl Iterator<Item = Cell> + Send + 'static) -> Body {
    let mut cells = cells.enumerate();
    let pieces = std::iter::from_fn(move || {
        let mut piece = Vec::new();
        for (index, cell) in cells.by_ref().take(256) {
            piece.extend(if index == 0 { &b""[..] } else { b",\n" });
            serde_json::to_writer(&mut piece, &cell).ok()?;
        }
        (!piece.is_empty()).then_some(piece)
    });
    let whole = [b"[".to_vec()].into_iter().chain(pieces).chain([b"]\n".to_vec()]);
    Body::from_stream(futures_util::stream::iter(whole.map(Ok::<_, std::convert::Infallible>)))
}
