//! What a span is, by OpenTelemetry's semantic conventions, old and new.

use super::wire::Span;

const SERVER: i32 = 2;
const CONSUMER: i32 = 5;
/// A request that is open for longer is taken for a connection that idles.
const STREAM_NANOS: u64 = 300_000_000_000;
/// The response that turns a request into a WebSocket.
const SWITCHING_PROTOCOLS: i64 = 101;
const NOT_FOUND: i64 = 404;
/// How much of a path names an activity when there is no route.
const PATH_SEGMENTS: usize = 4;
const READS: [&str; 14] = [
    "select",
    "get",
    "mget",
    "hget",
    "hmget",
    "hgetall",
    "exists",
    "scan",
    "find",
    "count",
    "search",
    "query",
    "getitem",
    "batchgetitem",
];

/// Attributes that a span lacks are empty.
#[derive(Default)]
pub(super) struct SpanSemantics<'a> {
    name: &'a str,
    kind: i32,
    nanos: u64,
    method: &'a str,
    route: &'a str,
    url: &'a str,
    response: i64,
    is_rpc: bool,
    database: &'a str,
    namespace: &'a str,
    collection: &'a str,
    operation: &'a str,
    query: &'a str,
    broker: &'a str,
    destination: &'a str,
}

impl<'a> SpanSemantics<'a> {
    pub fn of(span: &'a Span) -> Self {
        let nanos = span.end_time_unix_nano.saturating_sub(span.start_time_unix_nano);
        let mut semantics = Self { name: &span.name, kind: span.kind, nanos, ..Self::default() };
        for pair in &span.attributes {
            let text = pair.text().unwrap_or("");
            match pair.key.as_str() {
                "http.request.method" | "http.method" => semantics.method = text,
                "http.route" => semantics.route = text,
                "url.path" | "http.target" => semantics.url = text,
                "url.full" | "http.url" if semantics.url.is_empty() => semantics.url = text,
                "http.response.status_code" | "http.status_code" => {
                    let number = pair.value.as_ref().and_then(|value| value.int_value);
                    semantics.response = number.or(text.parse().ok()).unwrap_or(0);
                }
                "rpc.system" | "rpc.system.name" | "rpc.method" => semantics.is_rpc = true,
                "db.system.name" | "db.system" => semantics.database = text,
                "db.namespace" | "db.name" => semantics.namespace = text,
                "db.collection.name" | "db.sql.table" | "db.mongodb.collection" => semantics.collection = text,
                "db.operation.name" | "db.operation" => semantics.operation = text,
                "db.query.text" | "db.statement" => semantics.query = text,
                "messaging.system" => semantics.broker = text,
                "messaging.destination.name" | "messaging.destination" => semantics.destination = text,
                _ => {}
            }
        }
        semantics
    }

    pub fn is_work(&self) -> bool {
        !self.database.is_empty() || ([SERVER, CONSUMER].contains(&self.kind) && !self.is_stream())
    }

    pub fn only_reads(&self) -> bool {
        !self.database.is_empty()
            && READS.iter().any(|read| self.operation().eq_ignore_ascii_case(read))
            && !["FOR UPDATE", "for update"].iter().any(|lock| self.query.contains(lock))
    }

    /// `service/GET /orders/{id}`, `service/SELECT orders`, or the service and the span's own name.
    pub fn write_activity(&self, service: &str, out: &mut String) {
        out.extend([service, "/"]);
        let is_request = self.kind == SERVER && !self.is_rpc;
        let method = if self.method.is_empty() { self.name.split(' ').next().unwrap_or("") } else { self.method };
        if is_request && !self.route.is_empty() {
            out.extend([if method.starts_with('/') { "HTTP" } else { method }, " ", self.route]);
        } else if is_request && !self.url.is_empty() && self.has_bare_name() {
            out.push_str(method);
            // Scanners request countless paths, each of which would become an activity.
            if self.response != NOT_FOUND {
                write_path(out, self.path());
            }
        } else if !self.collection.is_empty() && !self.operation().is_empty() {
            out.extend([self.operation(), " ", self.collection]);
        } else {
            out.push_str(if self.name.is_empty() { "span" } else { self.name.trim_start_matches('/') });
        }
    }

    /// The table or database, the queue, or the service whose memory its requests share.
    pub fn write_resource(&self, service: &str, out: &mut String) {
        let parts = match self.kind {
            _ if !self.database.is_empty() => [self.database, self.namespace, self.collection],
            CONSUMER if !self.destination.is_empty() => [self.broker, self.destination, ""],
            SERVER | CONSUMER => [service, "", ""],
            _ => return,
        };
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            out.extend([if out.is_empty() { "" } else { "/" }, part]);
        }
    }

    fn is_stream(&self) -> bool {
        let call = self.name.rsplit('/').next().unwrap_or("");
        let is_call = self.is_rpc || (self.method.is_empty() && self.kind == SERVER);
        (is_call && (call.starts_with("Stream") || call.ends_with("Stream") || call == "Watch"))
            || self.response == SWITCHING_PROTOCOLS
            || (self.kind == SERVER && self.nanos > STREAM_NANOS)
    }

    /// Whether the name says no more than the method, or is the path with its ids.
    fn has_bare_name(&self) -> bool {
        let rest = self.name.trim_start_matches("HTTP").trim_start().trim_start_matches(self.method).trim_start();
        rest.is_empty() || rest == "ingress" || rest == self.path()
    }

    fn path(&self) -> &'a str {
        let url = self.url.split(['?', '#']).next().unwrap_or("");
        url.split_once("://").map_or(url, |(_, rest)| rest.find('/').map_or("", |path| &rest[path..]))
    }

    fn operation(&self) -> &'a str {
        let texts = [self.operation, self.query, self.name];
        texts.into_iter().find_map(|text| text.split_ascii_whitespace().next()).unwrap_or("")
    }
}

/// The first segments of `path`, with `{id}` for those that look like one.
fn write_path(out: &mut String, path: &str) {
    let is_version = |text: &str| text.strip_prefix('v').is_some_and(|number| number.parse::<u8>().is_ok());
    let is_word = |text: &str| {
        text.len() <= 30
            && text.bytes().all(|byte| byte.is_ascii_alphabetic() || b"-_.".contains(&byte))
            && text.bytes().any(|byte| byte.is_ascii_lowercase())
    };
    out.push_str(" /");
    for (place, segment) in path.split('/').filter(|segment| !segment.is_empty()).take(PATH_SEGMENTS).enumerate() {
        out.extend([
            if place == 0 { "" } else { "/" },
            if is_word(segment) || is_version(segment) { segment } else { "{id}" },
        ]);
    }
}
