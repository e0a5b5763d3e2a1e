//! Requests to an HTTP API that answers in JSON.

use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use ureq::http::{Response, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig, TlsProvider, parse_pem};
use ureq::{Agent, Body, RequestBuilder};

const MAX_REPLY_BYTES: u64 = 128 << 20;

/// A server, and the credentials for it. Errors are fit to be shown.
#[derive(Clone)]
pub struct Server {
    agent: Agent,
    url: String,
    /// The scheme and the secret of the `authorization` header.
    credentials: Option<(&'static str, String)>,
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
        let credentials = token.map(|token| ("Bearer", token));
        Ok(Self { agent: agent(RootCerts::PlatformVerifier), url: url.trim_end_matches('/').into(), credentials })
    }

    /// Has it log in with a password, and not with a token.
    pub(super) fn with_password(self, user: &str, password: &str) -> Self {
        Self { credentials: Some(("Basic", STANDARD.encode(format!("{user}:{password}")))), ..self }
    }

    /// The same server, with this bearer token.
    pub(super) fn with_token(&self, token: &str) -> Self {
        Self { credentials: Some(("Bearer", token.into())), ..self.clone() }
    }

    /// Has it trust the certificates in this PEM file, and not the system's.
    pub(super) fn trusting(self, file: &Path) -> Result<Self, String> {
        let pem = std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        let certificate =
            |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
        let certificates = Vec::from_iter(parse_pem(&pem).filter_map(certificate));
        if certificates.is_empty() {
            return Err(format!("{} holds no certificate in PEM", file.display()));
        }
        Ok(Self { agent: agent(RootCerts::new_with_certs(&certificates)), ..self })
    }

    /// Asks for a document of a media type.
    pub(super) fn get_document(&self, path: &str, media_type: &str) -> Result<Reply, String> {
        let request = self.prepare(self.agent.get(format!("{}{path}", self.url)), &[]);
        self.reply(request.header("accept", media_type).call())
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

    /// Sends a form.
    pub(super) fn post_form(&self, path: &str, form: &[(&str, &str)]) -> Result<Reply, String> {
        let request = self.prepare(self.agent.post(format!("{}{path}", self.url)), &[]);
        self.reply(request.send_form(form.iter().copied().filter(|(_, value)| !value.is_empty())))
    }

    fn prepare<B>(&self, request: RequestBuilder<B>, parameters: &[(&str, &str)]) -> RequestBuilder<B> {
        let request = request.query_pairs(parameters.iter().copied().filter(|(_, value)| !value.is_empty()));
        let header = self.credentials.iter().map(|(scheme, secret)| format!("{scheme} {secret}"));
        header.fold(request, |request, header| request.header("authorization", header))
    }

    fn reply(&self, response: Result<Response<Body>, ureq::Error>) -> Result<Reply, String> {
        let read = |response: Response<Body>| {
            let status = response.status().as_u16();
            let body = response.into_body().into_with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
            // A server that refuses a token may quote it.
            let body = match self
                .credentials
                .as_ref()
                .map(|(_, token)| token)
                .filter(|token| status >= 400 && !token.is_empty())
            {
                Some(token) => String::from_utf8_lossy(&body).replace(token, super::secret::HIDDEN).into_bytes(),
                None => body,
            };
            Ok(Reply { status, body, url: self.url.clone() })
        };
        response.and_then(read).map_err(|error| format!("{}: {error}", self.url))
    }
}

impl Reply {
    /// A field of the body, if that is a JSON object.
    pub(super) fn field(&self, name: &str) -> Option<Value> {
        serde_json::from_slice::<Value>(&self.body).ok()?.get_mut(name).map(Value::take)
    }

    /// The body of a success, which need not be JSON.
    pub(super) fn into_bytes(self) -> Result<Vec<u8>, String> {
        if (200..300).contains(&self.status) { Ok(self.body) } else { self.into_json().map(|_| Vec::new()) }
    }

    /// The body of a success, or else the cause that the server gives.
    pub fn into_json(self) -> Result<Value, String> {
        let Self { status, body, url } = self;
        match serde_json::from_slice::<Value>(&body) {
            Ok(json) if (200..300).contains(&status) => Ok(json),
            Ok(json) => {
                let cause = ["error", "message", "detail"]
                    .iter()
                    .find_map(|key| json[key].as_str())
                    .unwrap_or("it gives no cause");
                Err(format!("{url} answers {status}: {cause}"))
            }
            Err(_) => Err(format!("{url} answers {status}, and not in JSON")),
        }
    }
}

fn agent(roots: RootCerts) -> Agent {
    let config = Agent::config_builder()
        .tls_config(TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(roots).build())
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(Duration::from_secs(5)))
        .timeout_global(Some(Duration::from_secs(60)));
    config.build().into()
}

/// Text as one segment of a path.
pub(super) fn encode(text: &str) -> String {
    let encode = |byte: u8| {
        if byte.is_ascii_alphanumeric() || byte == b'-' { char::from(byte).into() } else { format!("%{byte:02X}") }
    };
    text.bytes().map(encode).collect()
}
