//! The matrix: its cells, its pairs in order, a grid for a heat map, one pair with examples, and the executions behind it.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use weir_expr::{Period, Zone};
use weir_risk::{Ends, Grid, Matrix, Measure, Scope, Window};
use weir_runtime::risk::LiveRisk;
use weir_schemas::{Event, Events, Time};

use super::{ApiError, ApiQuery, blocking};

const GRID_ACTIVITIES: usize = 500;
const DEFAULT_PAIRS: usize = 100;
const MAX_PAIRS: usize = 10_000;
const EXAMPLES: usize = 3;
const MAX_EXECUTIONS: usize = 100_000;

pub fn routes(risk: Arc<LiveRisk>) -> Router {
    Router::new()
        .route("/api/v1/risk", get(cells))
        .route("/api/v1/risk/grid", get(grid))
        .route("/api/v1/risk/pairs", get(pairs))
        .route("/api/v1/risk/pair", get(pair))
        .route("/api/v1/executions", get(executions))
        .with_state(risk)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    scope: Option<Scope>,
    window: Option<Period>,
    since: Option<String>,
    until: Option<String>,
    /// Only this many of the most exposed pairs.
    top: Option<usize>,
    /// Only this many of the pairs that go with failure.
    harmful: Option<usize>,
    /// Only this many of the pairs that are surely above chance.
    above_chance: Option<usize>,
}

async fn cells(
    State(risk): State<Arc<LiveRisk>>,
    ApiQuery(query): ApiQuery<Parameters>,
) -> Result<impl IntoResponse, ApiError> {
    let Parameters { scope, window, since, until, top, harmful, above_chance } = query;
    blocking(move || {
        let (window, _) = select(&risk, window, since, until)?;
        let matrix = risk.pick(&window, scope).map_err(ApiError::bad_request)?;
        let body = match (top, harmful, above_chance) {
            (None, None, None) => json_array(matrix.cells()),
            (Some(limit), None, None) => json_array(matrix.top(limit).into_iter()),
            (None, Some(limit), None) => json_array(matrix.harmful(limit).into_iter()),
            (None, None, Some(limit)) => json_array(matrix.above_chance(limit).into_iter()),
            _ => return Err(ApiError::bad_request("ask for only one of top, harmful and above_chance")),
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
    since: Option<String>,
    until: Option<String>,
    limit: Option<usize>,
    #[serde(default)]
    colour: Measure,
    /// Only activities with this in their name, in any letter case.
    #[serde(default)]
    search: String,
    /// Takes the activities from the head of the pairs in this order, and so with the partners of what is searched for.
    sort: Option<Measure>,
}

async fn grid(
    State(risk): State<Arc<LiveRisk>>,
    ApiQuery(query): ApiQuery<GridParameters>,
) -> Result<Json<Grid>, ApiError> {
    blocking(move || {
        let (window, _) = select(&risk, query.window, query.since, query.until)?;
        let matrix = risk.pick(&window, query.scope).map_err(ApiError::bad_request)?;
        let limit = query.limit.unwrap_or(GRID_ACTIVITIES).min(GRID_ACTIVITIES);
        Ok(Json(match query.sort {
            Some(measure) => matrix.ranked_grid(measure, limit, meant_by(&query.search, &matrix)),
            None => matrix.grid(query.colour, limit, containing(&query.search)),
        }))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PairsParameters {
    scope: Option<Scope>,
    window: Option<Period>,
    since: Option<String>,
    until: Option<String>,
    #[serde(default)]
    sort: Measure,
    /// Only pairs with the activity of this name or, if there is none, with this in one of their names.
    #[serde(default)]
    search: String,
    limit: Option<usize>,
    #[serde(default)]
    offset: usize,
}

async fn pairs(
    State(risk): State<Arc<LiveRisk>>,
    ApiQuery(query): ApiQuery<PairsParameters>,
) -> Result<Json<Value>, ApiError> {
    blocking(move || {
        let PairsParameters { scope, window, since, until, sort, search, limit, offset } = query;
        let is_window = window.is_some();
        let (window, ends) = select(&risk, window, since, until)?;
        let matrix = risk.pick(&window, scope).map_err(ApiError::bad_request)?;
        let end = offset.saturating_add(limit.unwrap_or(DEFAULT_PAIRS).min(MAX_PAIRS));
        let (ranked, total) = matrix.ranked(sort, meant_by(&search, &matrix), offset..end);
        let pairs =
            Vec::from_iter(ranked.into_iter().map(|(cell, evidence)| json!({ "cell": cell, "evidence": evidence })));
        let why_empty = matrix.is_empty().then(|| {
            let over_all_time = risk.why_empty_in(scope.unwrap_or(risk.settings().scope()));
            over_all_time.unwrap_or_else(|| "nothing overlaps in this window".into())
        });
        let window_end = (is_window && !matrix.is_empty()).then_some(ends.end());
        Ok(Json(json!({
            "pairs": pairs,
            "total": total,
            "why_empty": why_empty,
            "truncated": window.truncated,
            "window_end": window_end,
        })))
    })
    .await
}

/// A test for the activity that is called `text`, or if `matrix` has none, for those that contain it.
fn meant_by(text: &str, matrix: &Matrix) -> impl Fn(&str) -> bool + use<> {
    let whole = matrix.activities().iter().any(|(name, _)| name == text).then(|| text.to_owned());
    let is_part = containing(text);
    move |name| whole.as_ref().map_or_else(|| is_part(name), |whole| name == whole)
}

/// A test for names that have `text` in them, in any letter case.
fn containing(text: &str) -> impl Fn(&str) -> bool + use<> {
    let text = text.to_lowercase();
    move |name| name.to_lowercase().contains(&text)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PairParameters {
    scope: Option<Scope>,
    window: Option<Period>,
    since: Option<String>,
    until: Option<String>,
    activity: String,
    other: String,
}

async fn pair(
    State(risk): State<Arc<LiveRisk>>,
    ApiQuery(query): ApiQuery<PairParameters>,
) -> Result<Json<Value>, ApiError> {
    blocking(move || {
        let PairParameters { scope, window, since, until, activity, other } = query;
        let (window, ends) = select(&risk, window, since, until)?;
        let matrix = risk.pick(&window, scope).map_err(ApiError::bad_request)?;
        let scope = scope.unwrap_or(risk.settings().scope());
        let examples = risk.history()?.examples([&activity, &other], scope, &ends, EXAMPLES)?;
        let examples: Vec<Value> = examples.iter().map(|two| two.iter().map(Event::to_json).collect()).collect();
        Ok(Json(json!({ "cell": matrix.cell(&activity, &other), "examples": examples })))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stretch {
    since: Option<String>,
    until: Option<String>,
}

async fn executions(
    State(risk): State<Arc<LiveRisk>>,
    ApiQuery(Stretch { since, until }): ApiQuery<Stretch>,
) -> Result<impl IntoResponse, ApiError> {
    blocking(move || {
        let ends = ends_between(since, until)?;
        let mut batches = Vec::<Events>::new();
        for batch in risk.history()?.latest(&ends) {
            batches.push(batch?);
            if batches.iter().map(Events::len).sum::<usize>() > MAX_EXECUTIONS {
                let advice = "ask for less with since and until";
                return Err(ApiError::bad_request(format!("there are over {MAX_EXECUTIONS} executions; {advice}")));
            }
        }
        let records = |batch: Events| (0..batch.len()).map(move |row| batch.get(row).to_json());
        Ok(([(header::CONTENT_TYPE, "application/json")], json_array(batches.into_iter().rev().flat_map(records))))
    })
    .await
}

/// The matrices that a request asks for, and the ends of their executions.
fn select(
    risk: &LiveRisk,
    window: Option<Period>,
    since: Option<String>,
    until: Option<String>,
) -> Result<(Window, Ends), ApiError> {
    let fault = |error| if risk.is_served() { ApiError::bad_request(error) } else { ApiError::from(error) };
    if since.is_none() && until.is_none() {
        return Ok((risk.window(window, false).map_err(fault)?, risk.ends(window)?));
    }
    if window.is_some() {
        return Err(ApiError::bad_request("ask for a window or for since and until, not both"));
    }
    let ends = ends_between(since, until)?;
    Ok((risk.between(&ends).map_err(fault)?, ends))
}

fn ends_between(since: Option<String>, until: Option<String>) -> Result<Ends, ApiError> {
    let time = |text: String| Zone::default().time(&text).map_err(ApiError::bad_request);
    let ends = since.map_or(Ok(Time::MIN), time)?..=until.map_or(Ok(Time::MAX), time)?;
    if ends.is_empty() {
        return Err(ApiError::bad_request("since is later than until"));
    }
    Ok(ends)
}

/// Streams the items, since millions of them as text would not fit in memory.
fn json_array(items: impl Iterator<Item = impl Serialize> + Send + 'static) -> Body {
    let mut items = items.enumerate();
    let pieces = std::iter::from_fn(move || {
        let mut piece = Vec::new();
        for (index, item) in items.by_ref().take(256) {
            piece.extend(if index == 0 { &b""[..] } else { b",\n" });
            serde_json::to_writer(&mut piece, &item).ok()?;
        }
        (!piece.is_empty()).then_some(piece)
    });
    let whole = [b"[".to_vec()].into_iter().chain(pieces).chain([b"]\n".to_vec()]);
    Body::from_stream(futures_util::stream::iter(whole.map(Ok::<_, std::convert::Infallible>)))
}
