//! What a span is, by OpenTelemetry's semantic conventions, old and new.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use weir_schemas::spans::route_parameter;

use super::database::Query;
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
/// More of a path or a route is not looked at.
const MAX_SEGMENTS: usize = 64;
const SAFE_METHODS: [&str; 3] = ["GET", "HEAD", "OPTIONS"];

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
    /// If it is a database span.
    pub query: Option<Query<'a>>,
    broker: &'a str,
    destination: &'a str,
}

impl<'a> SpanSemantics<'a> {
    pub fn of(span: &'a Span) -> Self {
        let nanos = span.end_time_unix_nano.saturating_sub(span.start_time_unix_nano);
        let mut semantics = Self { name: &span.name, kind: span.kind, nanos, ..Self::default() };
        let mut query = Query { name: &span.name, ..Query::default() };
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
                "db.system.name" | "db.system" => query.system = text,
                "db.namespace" | "db.name" => query.namespace = text,
                "db.collection.name" | "db.sql.table" | "db.mongodb.collection" => query.collection = text,
                "db.operation.name" | "db.operation" => query.operation = text,
                "db.query.text" | "db.statement" => query.text = text,
                "messaging.system" => semantics.broker = text,
                "messaging.destination.name" | "messaging.destination" => semantics.destination = text,
                _ => {}
            }
        }
        semantics.query = (!query.system.is_empty()).then(|| query.parsed());
        semantics
    }

    /// Whether it serves a request or consumes a message.
    pub fn is_request(&self) -> bool {
        [SERVER, CONSUMER].contains(&self.kind) && !self.is_stream()
    }

    /// Whether its method promises to change nothing.
    pub fn is_safe(&self) -> bool {
        self.kind == SERVER && !self.is_rpc && SAFE_METHODS.contains(&self.method())
    }

    /// `service/GET /orders/{id}`, `service/SELECT orders`, or the service and the span's own name.
    pub fn write_activity(&self, service: &str, out: &mut String) {
        out.extend([service, "/"]);
        let is_request = self.kind == SERVER && !self.is_rpc;
        let method = self.method();
        if is_request && !self.route.is_empty() {
            out.extend([if method.starts_with('/') { "HTTP" } else { method }, " ", self.route]);
        } else if is_request && !self.url.is_empty() && self.has_bare_name() {
            out.push_str(method);
            // Scanners request countless paths, each of which would become an activity.
            if self.response != NOT_FOUND {
                write_path(out, self.path());
            }
        } else if let Some([operation, table]) = self.query.as_ref().and_then(Query::subject) {
            out.extend([operation, " ", table]);
        } else {
            out.push_str(if self.name.is_empty() { "span" } else { self.name.trim_start_matches('/') });
        }
    }

    /// The queue that it consumes, or the service whose memory its requests share.
    pub fn own_resource(&self, service: &'a str) -> Option<Cow<'a, str>> {
        match (self.kind, self.broker, self.destination) {
            (SERVER, ..) | (CONSUMER, _, "") => Some(service.into()),
            (CONSUMER, "", destination) => Some(destination.into()),
            (CONSUMER, broker, destination) => Some(format!("{broker}/{destination}").into()),
            _ => None,
        }
    }

    /// The parameters of the route in its `activity`, which is without the service, and their values in its path.
    pub fn parameters<'r>(&self, activity: &'r str) -> Vec<(&'r str, Cow<'a, str>)> {
        let route = activity.split_once(' ').map_or("", |(_, route)| route);
        if self.kind != SERVER || !route.contains(['{', '<', ':', '[']) {
            return Vec::new();
        }
        let route = Vec::from_iter(segments(route));
        let path = Vec::from_iter(segments(self.path()));
        let fits = |path: &&[&str]| {
            route.iter().zip(*path).all(|(part, segment)| part == segment || route_parameter(part).is_some())
        };
        // A route may leave out the prefix under which its application is mounted.
        let Some(path) = path.windows(route.len()).find(fits) else { return Vec::new() };
        let value = |(part, segment): (&&'r str, &&'a str)| {
            Some((route_parameter(part)?, percent_decode_str(segment).decode_utf8_lossy()))
        };
        route.iter().zip(path).filter_map(value).collect()
    }

    fn method(&self) -> &'a str {
        if self.method.is_empty() { self.name.split(' ').next().unwrap_or("") } else { self.method }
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
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty()).take(MAX_SEGMENTS)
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
    for (place, segment) in segments(path).take(PATH_SEGMENTS).enumerate() {
        out.extend([
            if place == 0 { "" } else { "/" },
            if is_word(segment) || is_version(segment) { segment } else { "{id}" },
        ]);
    }
}
