//! The HTTP client of plugins' commands. It follows no redirect, which could hand a token to another host.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use ureq::config::ConfigBuilder;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use ureq::typestate::AgentScope;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BYTES: u64 = 256 << 20;

/// The settings of a client that trusts what the system trusts, and takes any status for an answer.
pub fn client() -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier).build();
    ureq::Agent::config_builder().tls_config(tls).max_redirects(0).http_status_as_error(false)
}

/// Whether an argument is a URL rather than a path.
pub fn is_url(source: &str) -> bool {
    source.starts_with("http://") || source.starts_with("https://")
}

/// Whether a host, as a URL spells it, is this machine.
pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The scheme and the host. Any other part of a URL may hold a token.
pub fn origin(url: &Uri) -> String {
    let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
    format!("{}://{host}", url.scheme_str().unwrap_or_default())
}

/// Gets `url`, or the daemon's `route` if the URL has no path, and has `parse` read it. A daemon is sent its token.
pub fn get<T>(
    url: &str,
    route: &str,
    parse: impl FnOnce(Vec<u8>) -> Result<T, Box<dyn Error + Send + Sync>>,
) -> Result<T, String> {
    let url: Uri = url.parse().map_err(|_| "the daemon's URL is not valid")?;
    body(&url, route).and_then(parse).map_err(|error| format!("{}: {error}", origin(&url)))
}

fn body(url: &Uri, route: &str) -> Result<Vec<u8>, Box<dyn Error + Send + Sync>> {
    let client = client().timeout_global(Some(TIMEOUT));
    let client = if url.host().is_some_and(is_loopback) { client.proxy(None) } else { client };

    let mut parts = url.clone().into_parts();
    if url.path() == "/" {
        parts.path_and_query = Some(url.query().map_or(route.into(), |query| format!("{route}?{query}")).parse()?);
    }
    let request = client.build().new_agent().get(Uri::from_parts(parts)?);
    let is_daemon = url.path() == "/" || url.path().ends_with(route);
    let mut response = match std::env::var("WEIR_API_TOKEN") {
        Ok(token) if is_daemon => request.header("authorization", format!("Bearer {token}")).call()?,
        _ => request.call()?,
    };
    let body = response.body_mut().with_config().limit(MAX_BYTES).read_to_vec()?;
    if !response.status().is_success() {
        let reason: String = String::from_utf8_lossy(&body).trim().chars().take(200).collect();
        return Err(format!("the answer is {}: {}", response.status(), weir_report::escape::terminal(&reason)).into());
    }
    Ok(body)
}
