//! Requests to an HTTP API that answers in JSON.

use std::time::Duration;

use serde_json::Value;
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use ureq::{Agent, Body, RequestBuilder};

const MAX_REPLY_BYTES: u64 = 128 << 20;

/// A server, and the bearer token for it. Errors are fit to be shown.
#[derive(Clone)]
pub struct Server {
    agent: Agent,
    url: String,
    token: Option<String>,
}

/// What a server answered.
pub struct Reply {
    /// The status code.
    pub status: u16,
    body: Vec<u8>,
    url: String,
}

impl Server {
    /// Checks the URL. It does not connect.
    pub fn new(url: &str, token: Option<String>) -> Result<Self, &'static str> {
        let is_plain = |uri: Uri| {
            let has_host = uri.authority().is_some_and(|authority| !authority.as_str().contains('@'));
            matches!(uri.scheme_str(), Some("http" | "https")) && has_host && uri.query().is_none()
        };
        if !url.parse().is_ok_and(is_plain) {
            return Err("give an address such as http://host:1234, with no password or query in it");
        }
        let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier).build();
        let config = Agent::config_builder()
            .tls_config(tls)
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(5)))
            .timeout_global(Some(Duration::from_secs(60)));
        Ok(Self { agent: config.build().into(), url: url.trim_end_matches('/').into(), token })
    }

    /// Parameters with no value are left out.
    pub fn get(&self, path: &str, parameters: &[(&str, &str)]) -> Result<Reply, String> {
        self.reply(self.prepare(self.agent.get(format!("{}{path}", self.url)), parameters).call())
    }

    /// Sends JSON.
    pub fn post(&self, path: &str, parameters: &[(&str, &str)], json: &[u8]) -> Result<Reply, String> {
        let request = self.prepare(self.agent.post(format!("{}{path}", self.url)), parameters);
        self.reply(request.content_type("application/json").send(json))
    }

    fn prepare<B>(&self, request: RequestBuilder<B>, parameters: &[(&str, &str)]) -> RequestBuilder<B> {
        let request = request.query_pairs(parameters.iter().copied().filter(|(_, value)| !value.is_empty()));
        self.token.iter().fold(request, |request, token| request.header("authorization", format!("Bearer {token}")))
    }

    fn reply(&self, response: Result<Response<Body>, ureq::Error>) -> Result<Reply, String> {
        let read = |response: Response<Body>| {
            let status = response.status().as_u16();
            let body = response.into_body().into_with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
            // A server that refuses a token may quote it.
            let body = match self.token.as_deref().filter(|token| status >= 400 && !token.is_empty()) {
                Some(token) => String::from_utf8_lossy(&body).replace(token, super::secret::HIDDEN).into_bytes(),
                None => body,
            };
            Ok(Reply { status, body, url: self.url.clone() })
        };
        response.and_then(read).map_err(|error| format!("{}: {error}", self.url))
    }
}

impl Reply {
    /// Whether the body is a JSON object with this field.
    pub(super) fn has_field(&self, name: &str) -> bool {
        serde_json::from_slice::<Value>(&self.body).is_ok_and(|json| json.get(name).is_some())
    }

    /// The body of a success, or else the cause that the server gives.
    pub fn into_json(self) -> Result<Value, String> {
        let Self { status, body, url } = self;
        match serde_json::from_slice::<Value>(&body) {
            Ok(json) if (200..300).contains(&status) => Ok(json),
            Ok(json) => {
                let cause = json["error"].as_str().or(json["message"].as_str()).unwrap_or("it gives no cause");
                Err(format!("{url} answers {status}: {cause}"))
            }
            Err(_) => Err(format!("{url} answers {status}, and not in JSON")),
        }
    }
}

/// Text as one segment of a path.
pub(super) fn encode(text: &str) -> String {
    let encode = |byte: u8| {
        if byte.is_ascii_alphanumeric() || byte == b'-' { char::from(byte).into() } else { format!("%{byte:02X}") }
    };
    text.bytes().map(encode).collect()
}
