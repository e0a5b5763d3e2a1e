//! The web page, built into the binary.

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;

use super::ApiError;

/// It loads nothing from elsewhere, and runs only the one inline script of `index.html`. Pictures come through the API,
/// which may need the token.
const POLICY: &str = "default-src 'none'; script-src 'self' 'sha256-jqNudvZjoaPXSZigUGCfjh1IA0iAUh4xN3yYdLuXBvg='; \
                      style-src 'self'; connect-src 'self'; img-src data:; form-action 'none'; base-uri 'none'; \
                      frame-ancestors 'none'";

macro_rules! files {
    ($($name:literal),+ $(,)?) => { &[$(($name, include_str!(concat!("../../page/", $name)))),+] };
}

const FILES: &[(&str, &str)] = files![
    "address.js",
    "api.js",
    "bpmn-layout.js",
    "bpmn-path.js",
    "bpmn.js",
    "cases.js",
    "data.js",
    "diagram.js",
    "dom.js",
    "finding.js",
    "findings.js",
    "format.js",
    "frame.js",
    "heat-map.js",
    "main.js",
    "matrix.js",
    "overview.js",
    "parts.js",
    "ranking.js",
    "sources.js",
    "style.css",
    "suspects.js",
    "terms.js",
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
