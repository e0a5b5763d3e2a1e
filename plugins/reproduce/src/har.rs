//! Recordings in the HTTP Archive format, version 1.2.

use base64::prelude::*;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::{self, HeaderMap, Uri};
use weir_expr::Zone;
use weir_schemas::Time;

use crate::message::{CONNECTION_HEADERS, Exchange, Reply, Request};

/// The size past which a recording is refused.
pub const MAX_BYTES: usize = 512 << 20;
/// A longer body of a reply is neither recorded nor searched for ids.
const MAX_REPLY_BYTES: usize = 1 << 20;

/// What a recording ends with.
pub const END: &str = "\n]}}\n";

/// Headers that tell of the recorded client, its cache, its trace or the recorded host.
const CLIENT_HEADERS: [&str; 16] = [
    "b3",
    "baggage",
    "cache-control",
    "dnt",
    "forwarded",
    "if-modified-since",
    "if-none-match",
    "origin",
    "pragma",
    "priority",
    "referer",
    "sentry-trace",
    "traceparent",
    "tracestate",
    "upgrade-insecure-requests",
    "user-agent",
];
const CLIENT_HEADER_PREFIXES: [&str; 4] = [":", "sec-", "x-b3-", "x-forwarded-"];

#[derive(Deserialize)]
struct Archive {
    log: Log,
}

#[derive(Deserialize)]
struct Log {
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    started_date_time: Option<String>,
    request: EntryRequest,
    response: Option<EntryResponse>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EntryRequest {
    method: String,
    url: String,
    #[serde(default)]
    headers: Vec<Pair>,
    post_data: Option<Content>,
}

#[derive(Default, Deserialize)]
struct EntryResponse {
    /// Browsers write 0 or -1 where no reply came.
    status: i64,
    #[serde(default)]
    headers: Vec<Pair>,
    content: Option<Content>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    #[serde(default)]
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Content {
    mime_type: Option<String>,
    text: Option<String>,
    encoding: Option<String>,
    params: Option<Vec<Pair>>,
}

/// The exchanges in the order in which they began, except those whose request is not text or not HTTP.
pub fn read(text: &str) -> Result<Vec<Exchange>, String> {
    let archive: Archive =
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|error| {
            // A message of serde's may quote a value, and that may be a cookie.
            let cause = weir_expr::text::without_value(&error.inner().to_string());
            format!("this is no HAR recording: at `{}`: {cause}", error.path())
        })?;
    let mut entries = archive.log.entries;
    if entries.is_empty() {
        return Err("the recording has no requests".into());
    }
    let start = |entry: &Entry| Zone::default().time(entry.started_date_time.as_deref()?).ok();
    if entries.iter().all(|entry| start(entry).is_some()) {
        entries.sort_by_cached_key(start);
    }
    Ok(entries.into_iter().filter_map(Entry::exchange).collect())
}

impl Entry {
    fn exchange(self) -> Option<Exchange> {
        let EntryRequest { method, url, headers, post_data } = self.request;
        let url: Uri = Some(url).filter(|url| weir_fetch::is_url(url))?.replace(' ', "%20").parse().ok()?;
        let target = url.query().map_or(url.path().into(), |query| format!("{}?{query}", url.path()));
        let content = post_data.unwrap_or_default();
        let mut headers = replayed(headers);
        if let Some(mime_type) = content.mime_type.clone().filter(|mime_type| !mime_type.is_empty()) {
            headers.entry("content-type".into()).or_insert(mime_type);
        }
        let request = Request { method: method.to_uppercase(), target, headers, body: content.into_text()? };

        let EntryResponse { status, headers, content } = self.response.unwrap_or_default();
        // Firefox puts all cookies into one header, a line each.
        let lines = |Pair { name, value }: Pair| {
            Vec::from_iter(value.lines().map(|line| (name.to_lowercase(), line.to_owned())))
        };
        let reply = Reply {
            status: status.try_into().unwrap_or(0),
            headers: headers.into_iter().flat_map(lines).collect(),
            body: content.and_then(Content::into_text).filter(|body| body.len() <= MAX_REPLY_BYTES).unwrap_or_default(),
        };
        Some(Exchange { origin: weir_fetch::origin(&url), request, reply })
    }
}

impl Content {
    /// `None` if it is not text.
    fn into_text(self) -> Option<String> {
        match (self.text.filter(|text| !text.is_empty()), self.encoding.as_deref()) {
            (Some(text), Some("base64")) => String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok(),
            (Some(text), _) => Some(text),
            (None, _) => {
                let pairs = self.params.into_iter().flatten().map(|pair| (pair.name, pair.value));
                Some(form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish())
            }
        }
    }
}

/// The headers that are worth sending again.
fn replayed(headers: Vec<Pair>) -> IndexMap<String, String> {
    let mut kept = IndexMap::<String, String>::new();
    for Pair { name, value } in headers {
        let name = name.to_lowercase();
        let is_dropped = CONNECTION_HEADERS.iter().chain(&CLIENT_HEADERS).any(|dropped| name == *dropped)
            || CLIENT_HEADER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || (name == "accept" && value == "*/*");
        if !is_dropped {
            let separator = if name == "cookie" { "; " } else { ", " };
            kept.entry(name).and_modify(|earlier| earlier.extend([separator, &value])).or_insert(value);
        }
    }
    kept
}

/// What a recording begins with.
pub fn beginning() -> String {
    let creator = json!({ "name": "weir", "version": env!("CARGO_PKG_VERSION") });
    format!(r#"{{"log":{{"version":"1.2","creator":{creator},"entries":["#)
}

/// One entry of a recording.
pub fn entry(request: &http::Request<Vec<u8>>, reply: &http::Response<Vec<u8>>, start: Time, millis: f64) -> Value {
    let query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let mut sent = json!({
        "method": request.method().as_str(),
        "url": request.uri().to_string(),
        "queryString": Vec::from_iter(query.map(|(name, value)| json!({ "name": name, "value": value }))),
    });
    describe(&mut sent, request.headers(), request.body());
    if !request.body().is_empty() {
        sent["postData"] = content(request.headers(), request.body());
    }
    let kept = Some(reply.body().as_slice()).filter(|body| body.len() <= MAX_REPLY_BYTES).unwrap_or_default();
    let mut received = json!({
        "status": reply.status().as_u16(),
        "statusText": reply.status().canonical_reason().unwrap_or_default(),
        "content": content(reply.headers(), kept),
        "redirectURL": header(reply.headers(), "location"),
    });
    received["content"]["size"] = reply.body().len().into();
    describe(&mut received, reply.headers(), reply.body());
    json!({
        "startedDateTime": start,
        "time": millis,
        "request": sent,
        "response": received,
        "cache": {},
        "timings": { "send": 0, "wait": millis, "receive": 0 },
    })
}

/// Adds what requests and responses both have.
fn describe(message: &mut Value, headers: &HeaderMap, body: &[u8]) {
    let pairs = headers.iter().map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())));
    message["headers"] = pairs.map(|(name, value)| json!({ "name": name, "value": value })).collect();
    message["httpVersion"] = "HTTP/1.1".into();
    message["cookies"] = json!([]);
    message["headersSize"] = (-1).into();
    message["bodySize"] = body.len().into();
}

fn content(headers: &HeaderMap, body: &[u8]) -> Value {
    let mime_type = header(headers, "content-type");
    match str::from_utf8(body) {
        Ok(text) => json!({ "mimeType": mime_type, "text": text }),
        Err(_) => json!({ "mimeType": mime_type, "text": BASE64_STANDARD.encode(body), "encoding": "base64" }),
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
