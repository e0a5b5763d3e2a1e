//! One receiver of findings, and what is sent to it.

use std::time::Duration;

use serde_json::{Map, Value, json};
use ureq::Agent;
use ureq::http::{HeaderValue, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use weir_schemas::{Finding, FindingStatus, Time};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Alertmanager takes an alert for resolved unless it is sent again in time. This allows for a restart of weir.
const ALERT_LEASE: i64 = 15 * 60 * 1_000_000;

/// What a receiver expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// `{"findings": [...]}`, once for each change of status.
    Webhook,
    /// Alertmanager's second API. An open finding is an alert that fires for up to the given microseconds.
    Alertmanager(i64),
}

/// A target's settings are unusable. The text quotes neither the address nor the token, as both may be secret.
#[derive(Debug, thiserror::Error, PartialEq)]
pub enum TargetError {
    /// The address is no HTTP URL.
    #[error("the url must be a whole address that begins with http:// or https://")]
    Url,
    /// The token cannot go in a header.
    #[error("the token holds a line break or another character that a header cannot")]
    Token,
}

/// Why a request was not accepted.
#[derive(Debug, thiserror::Error)]
pub(super) enum SendError {
    /// The receiver takes no body of this size.
    #[error("it answered {}", StatusCode::PAYLOAD_TOO_LARGE)]
    TooLarge,
    /// It objects to the body, either to one finding or to any.
    #[error("it answered {0}")]
    Invalid(StatusCode),
    /// Anything that is no fault of the findings.
    #[error("{0}")]
    Unavailable(String),
}

/// Where findings are pushed.
pub struct Target {
    pub(super) name: String,
    pub(super) protocol: Protocol,
    url: Uri,
    authorization: Option<HeaderValue>,
    agent: Agent,
}

impl Target {
    /// A target whose progress is kept under `name`. For Alertmanager, `url` is its root. It does not connect.
    pub fn new(name: &str, protocol: Protocol, url: &str, bearer_token: Option<&str>) -> Result<Self, TargetError> {
        let url = match protocol {
            Protocol::Webhook => url.into(),
            Protocol::Alertmanager(_) => {
                format!("{}/api/v2/alerts", url.trim_end_matches('/').trim_end_matches("/api/v2/alerts"))
            }
        };
        let is_http = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.host() > Some("");
        let url = url.parse().ok().filter(is_http).ok_or(TargetError::Url)?;
        let authorization = bearer_token.map(|token| HeaderValue::from_str(&format!("Bearer {token}")));
        let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier);
        // A redirect would turn the POST into a GET, and its success would be taken for delivery.
        let config = Agent::config_builder().max_redirects(0).http_status_as_error(false).tls_config(tls.build());
        Ok(Self {
            name: name.into(),
            protocol,
            url,
            authorization: authorization.transpose().map_err(|_| TargetError::Token)?,
            agent: config.timeout_global(Some(TIMEOUT)).user_agent("weir").build().new_agent(),
        })
    }

    /// Sends `findings` in one request.
    pub(super) fn send(&self, findings: &[Finding], now: Time) -> Result<(), SendError> {
        let body = match self.protocol {
            Protocol::Webhook => json!({ "findings": findings }),
            Protocol::Alertmanager(_) => findings.iter().map(|finding| alert(finding, now)).collect(),
        };
        let mut request = self.agent.post(&self.url).content_type("application/json");
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        match request.send(body.to_string()).map(|response| response.status()) {
            Ok(status) if status.is_success() => Ok(()),
            Ok(StatusCode::PAYLOAD_TOO_LARGE) => Err(SendError::TooLarge),
            Ok(status @ (StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY)) => {
                Err(SendError::Invalid(status))
            }
            Ok(status) => Err(SendError::Unavailable(format!("it answered {status}"))),
            Err(ureq::Error::BadUri(_)) => Err(SendError::Unavailable(TargetError::Url.to_string())),
            Err(error) => Err(SendError::Unavailable(error.to_string())),
        }
    }
}

fn alert(finding: &Finding, now: Time) -> Value {
    let labels = [
        ("alertname", "WeirFinding"),
        ("id", &finding.id),
        ("rule", &finding.rule),
        ("process", finding.process.as_deref().unwrap_or_default()),
        ("case", &finding.case),
        ("step", &finding.step),
        ("kind", finding.kind.as_str()),
        ("severity", finding.severity.as_str()),
    ];
    let labels: Map<_, _> = labels
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    let ends = if finding.status == FindingStatus::Open { now.plus(ALERT_LEASE) } else { now };
    json!({
        "labels": labels,
        "annotations": { "summary": finding.message, "status": finding.status },
        // One alert that ends before it starts, or has a year that Go cannot read, would fail its whole request.
        "startsAt": finding.time.min(now).max(Time(0)),
        "endsAt": ends,
    })
}
