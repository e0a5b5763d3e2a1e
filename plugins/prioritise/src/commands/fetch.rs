//! Gets a ranking from a file or a daemon, and refuses one that is not fit to run.

use std::net::IpAddr;
use std::path::Path;
use std::time::{Duration, SystemTime};

use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use weir_expr::Period;
use weir_schemas::Time;
use weir_sdk::Result;

use super::{read, time_of};
use crate::figures::lasting;
use crate::ranking::Ranking;

const ENDPOINT: &str = "/api/v1/ranking";
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_BYTES: usize = 256 << 20;

/// A ranking no older than `max_age`, with at least one group and no empty one.
pub(super) fn ranking(source: &str, max_age: Period) -> Result<Ranking> {
    if source.starts_with("http://") || source.starts_with("https://") {
        let url = source.parse().map_err(|_| "the ranking's URL is not valid")?;
        return from_url(&url, max_age).map_err(|error| format!("{}: {error}", without_secrets(&url)).into());
    }
    let file = read(Path::new(source), MAX_BYTES)?;
    let modified = file.path.metadata().and_then(|file| file.modified()).ok().map(time_of);
    checked(&file.bytes, modified, max_age).map_err(|error| format!("{source}: {error}").into())
}

fn from_url(url: &Uri, max_age: Period) -> Result<Ranking> {
    let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier).build();
    let agent = ureq::Agent::config_builder().tls_config(tls).timeout_global(Some(PATIENCE));
    // A redirect or a proxy could hand the token to another host.
    let agent = if is_loopback(url) { agent.proxy(None) } else { agent };
    let agent = agent.max_redirects(0).http_status_as_error(false).build().new_agent();

    let mut parts = url.clone().into_parts();
    if url.path() == "/" {
        parts.path_and_query =
            Some(url.query().map_or(ENDPOINT.into(), |query| format!("{ENDPOINT}?{query}")).parse()?);
    }
    let request = agent.get(Uri::from_parts(parts)?);
    let is_daemon = url.path() == "/" || url.path().ends_with(ENDPOINT);
    let mut response = match std::env::var("WEIR_API_TOKEN") {
        Ok(token) if is_daemon => request.header("authorization", format!("Bearer {token}")).call()?,
        _ => request.call()?,
    };
    let body = response.body_mut().with_config().limit(MAX_BYTES as u64).read_to_vec()?;
    if !response.status().is_success() {
        let reason: String = String::from_utf8_lossy(&body).trim().chars().take(200).collect();
        return Err(format!("the answer is {}: {}", response.status(), weir_report::escape::terminal(&reason)).into());
    }
    let mut ranking = checked(&body, None, max_age)?;
    // Whoever answers at an address must not get to choose what runs here.
    ranking.catalogue.iter_mut().for_each(|test| test.command = None);
    Ok(ranking)
}

fn checked(bytes: &[u8], modified: Option<Time>, max_age: Period) -> Result<Ranking> {
    let mut ranking: Ranking = serde_json::from_str(&weir_expr::text::decode(bytes)?)
        .map_err(|error| format!("this is not the output of `weir rank --format json`: {error}"))?;
    if ranking.groups.is_empty() {
        let notes = ranking.notes.iter().map(|note| format!("; {}", weir_report::escape::terminal(note)));
        return Err(format!("the ranking has no groups{}", notes.collect::<String>()).into());
    }
    for (rank, group) in (1..).zip(&mut ranking.groups) {
        group.rank = rank;
        if group.tests.is_empty() {
            return Err(format!("group {rank} has no `tests`").into());
        }
    }
    let created = ranking.created.or(modified).ok_or("the ranking has no `created` time, so it may be stale")?;
    let age = time_of(SystemTime::now()).0.saturating_sub(created.0);
    if age > max_age.micros() {
        let age = lasting(age as f64 / 1e6);
        return Err(format!("the ranking is stale: it is {age} old and --max-age is {max_age}; rank again").into());
    }
    Ok(ranking)
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The scheme and the host. Any other part of a URL may hold a token.
fn without_secrets(url: &Uri) -> String {
    let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
    format!("{}://{host}", url.scheme_str().unwrap_or_default())
}
