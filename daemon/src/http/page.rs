//! The web page, built into the binary.

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;

use super::ApiError;

/// It loads nothing from elsewhere and runs no inline script. Pictures come through the API, which may need the token.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src blob: data:; \
                      form-action 'none'; base-uri 'none'; frame-ancestors 'none'";

macro_rules! files {
    ($($name:literal),+ $(,)?) => { &[$(($name, include_str!(concat!("../../page/", $name)))),+] };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "dom.js",
    "findings.js",
    "format.js",
    "heat-map.js",
    "main.js",
    "ranking.js",
    "risk.js",
    "sources.js",
    "style.css",
    "timeline.js",
];

pub async fn index() -> impl IntoResponse {
    let headers = [(header::CONTENT_TYPE, "text/html; charset=utf-8"), (header::CONTENT_SECURITY_POLICY, POLICY)];
    (headers, include_str!("../../page/index.html"))
}

pub async fn file(Path(name): Path<String>) -> Result<impl IntoResponse, ApiError> {
    let missing = || ApiError(StatusCode::NOT_FOUND, "the page has no such file".into());
    let (_, text) = FILES.iter().find(|(known, _)| *known == name).ok_or_else(missing)?;
    let kind = if name.ends_with(".css") { "text/css; charset=utf-8" } else { "text/javascript; charset=utf-8" };
    Ok(([(header::CONTENT_TYPE, kind)], *text))
}
