//! Decides who may ask: the holder of the token or, without one, programs and weir's own page on this machine.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::{Result, ensure};
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::{ApiError, grpc};

/// Paths that, like the page's own files, need no token. They give nothing away without one.
const OPEN: [&str; 3] = ["/", "/healthz", "/readyz"];

pub struct Guard {
    token: Option<String>,
}

/// On each request: whether it may see the user's data.
#[derive(Clone, Copy)]
pub struct Trusted(pub bool);

impl Guard {
    pub fn new(address: SocketAddr, token: Option<String>) -> Result<Self> {
        ensure!(
            address.ip().is_loopback() || token.is_some(),
            "{address} can be reached from other machines, so the API needs a token; set WEIR_API_TOKEN or api_token, \
             or listen on 127.0.0.1"
        );
        Ok(Self { token })
    }

    fn admit(&self, request: &Request) -> Result<Trusted, ApiError> {
        let text = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let path = request.uri().path();
        let is_open = [Method::GET, Method::HEAD].contains(request.method())
            && (OPEN.contains(&path) || path.starts_with("/page/"));
        if let Some(token) = &self.token {
            let offered = text("authorization").and_then(|value| value.split_once(' '));
            let holds =
                offered.is_some_and(|(scheme, offered)| scheme.eq_ignore_ascii_case("bearer") && same(offered, token));
            let refusal = ApiError(
                StatusCode::UNAUTHORIZED,
                "send the API token as `Authorization: Bearer TOKEN`; commands take it from WEIR_API_TOKEN".into(),
            );
            return if holds || is_open { Ok(Trusted(holds)) } else { Err(refusal) };
        }
        // A site can point its own name at 127.0.0.1, and its pages are then same-origin with this server.
        let host = text("host").or(request.uri().authority().map(Authority::as_str));
        if !host.is_none_or(names_loopback) {
            let why = "without a token, weir answers only to localhost and loopback addresses; set WEIR_API_TOKEN";
            return Err(ApiError(StatusCode::FORBIDDEN, why.into()));
        }
        // Behind a proxy the origin is the proxy's, so the browser's own verdict counts where it gives one.
        let is_foreign = match text("sec-fetch-site") {
            Some("same-origin") => false,
            None | Some("none") => text("origin").is_some_and(|origin| origin.strip_prefix("http://") != host),
            Some(_) => true,
        };
        // A link from elsewhere may open the page, which the linking site cannot read.
        let is_link = is_open && text("sec-fetch-mode") == Some("navigate");
        let is_page_file = is_open && path.starts_with("/page/");
        if is_foreign && !is_link && !is_page_file {
            return Err(ApiError(StatusCode::FORBIDDEN, "requests from another site's page are refused".into()));
        }
        Ok(Trusted(true))
    }
}

pub async fn check(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Response {
    let mut response = match guard.admit(&request) {
        Ok(trusted) => {
            request.extensions_mut().insert(trusted);
            next.run(request).await
        }
        Err(refusal) if grpc::is_call(&request) => grpc::failure(refusal),
        Err(refusal) => refusal.into_response(),
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    let inert = HeaderValue::from_static("default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'");
    headers.entry(header::CONTENT_SECURITY_POLICY).or_insert(inert);
    response
}

fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

/// Takes the same time wherever the two differ.
fn same(offered: &str, token: &str) -> bool {
    let difference = offered.bytes().zip(token.bytes()).fold(0, |difference, (a, b)| difference | (a ^ b));
    std::hint::black_box(difference) == 0 && offered.len() == token.len()
}
