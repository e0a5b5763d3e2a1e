//! The matrix: its cells, a grid for a heat map, and one pair with examples.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use weir_expr::Period;
use weir_risk::{Grid, Scope};
use weir_runtime::risk::LiveRisk;
use weir_schemas::{Cell, Event};

use super::{ApiError, ApiQuery, blocking};

const GRID_ACTIVITIES: usize = 500;
const EXAMPLES: usize = 3;

pub fn routes(risk: Arc<LiveRisk>) -> Router {
    Router::new()
        .route("/api/v1/risk", get(cells))
        .route("/api/v1/risk/grid", get(grid))
        .route("/api/v1/risk/pair", get(pair))
        .with_state(risk)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    scope: Option<Scope>,
    window: Option<Period>,
    /// Only this many of the most exposed pairs.
    top: Option<usize>,
    /// Only this many of the pairs that go with failure.
    harmful: Option<usize>,
}

async fn cells(
    State(risk): State<Arc<LiveRisk>>,
    ApiQuery(query): ApiQuery<Parameters>,
) -> Result<impl IntoResponse, ApiError> {
    let Parameters { scope, window, top, harmful } = query;
    blocking(move || {
        let window = risk.window(window, false)?;
        let matrix = risk.pick(&window, scope).map_err(ApiError::bad_request)?;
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GridParameters {
    scope: Option<Scope>,
    window: Option<Period>,
    limit: Option<usize>,
    /// Only activities with this in their name, in any letter case.
    #[serde(default)]
    search: String,
}

async fn grid(
    State(risk): State<Arc<LiveRisk>>,
    ApiQuery(query): ApiQuery<GridParameters>,
) -> Result<Json<Grid>, ApiError> {
    blocking(move || {
        let matrix = risk.pick(&risk.window(query.window, false)?, query.scope).map_err(ApiError::bad_request)?;
        let limit = query.limit.unwrap_or(GRID_ACTIVITIES).min(GRID_ACTIVITIES);
        let search = query.search.to_lowercase();
        Ok(Json(matrix.grid(limit, |name| name.to_lowercase().contains(&search))))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PairParameters {
    scope: Option<Scope>,
    window: Option<Period>,
    activity: String,
    other: String,
}

async fn pair(
    State(risk): State<Arc<LiveRisk>>,
    ApiQuery(query): ApiQuery<PairParameters>,
) -> Result<Json<Value>, ApiError> {
    blocking(move || {
        let PairParameters { scope, window, activity, other } = query;
        let matrix = risk.pick(&risk.window(window, false)?, scope).map_err(ApiError::bad_request)?;
        let scope = scope.unwrap_or(risk.settings().scope());
        let examples = risk.history()?.examples(&activity, &other, scope, EXAMPLES)?;
        let examples: Vec<Value> = examples.iter().map(|two| two.iter().map(Event::to_json).collect()).collect();
        Ok(Json(json!({ "cell": matrix.cell(&activity, &other), "examples": examples })))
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
