//! Requests and replies, as text.

use indexmap::IndexMap;

/// Headers that belong to one connection, or that the client works out itself.
pub const CONNECTION_HEADERS: [&str; 12] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// By name in lower case.
    pub headers: IndexMap<String, String>,
    pub body: String,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: u16,
    /// Names are in lower case, and may repeat.
    pub headers: Vec<(String, String)>,
    pub body: String,
}

/// A recorded request and its reply.
#[derive(Clone, Debug, Default)]
pub struct Exchange {
    /// The scheme and host that it went to.
    pub origin: String,
    pub request: Request,
    pub reply: Reply,
}

/// How a request's body holds its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BodyFormat {
    Json,
    Form,
    Multipart,
    Text,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split_once('?').map_or(&self.target, |(path, _)| path)
    }

    pub fn is_read(&self) -> bool {
        ["GET", "HEAD", "OPTIONS"].contains(&self.method.as_str())
    }

    pub fn body_format(&self) -> BodyFormat {
        let content_type = self.headers.get("content-type").map_or("", String::as_str);
        // `curl -d` and `fetch` send JSON under other types.
        if self.body.trim_start().starts_with(['{', '[']) {
            BodyFormat::Json
        } else if content_type.contains("x-www-form-urlencoded") {
            BodyFormat::Form
        } else if content_type.starts_with("multipart/") {
            BodyFormat::Multipart
        } else {
            BodyFormat::Text
        }
    }
}

impl Reply {
    pub fn is_success(&self) -> bool {
        is_success(self.status)
    }
}

impl Exchange {
    /// Whether it may have changed something.
    pub fn wrote(&self) -> bool {
        !self.request.is_read() && self.reply.is_success()
    }
}

/// A redirect counts, as forms answer with one.
pub fn is_success(status: u16) -> bool {
    (200..400).contains(&status)
}
