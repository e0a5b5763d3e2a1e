//! The values in a request or a reply, each with its place.

use std::ops::Range;
use std::sync::LazyLock;

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::value::RawValue;

use crate::message::{BodyFormat, Reply, Request};
use crate::names::{self, pattern};

const MAX_DEPTH: usize = 32;
/// A reply's values beyond these are not looked at.
const MAX_REPLY_FIELDS: usize = 10_000;
/// Objects that only wrap a reply.
const WRAPPERS: [&str; 7] = ["attributes", "body", "data", "item", "items", "result", "results"];
/// Request headers that say how to read the message, and name nothing.
const FORMAT_HEADERS: [&str; 4] = ["accept", "accept-language", "content-type", "x-requested-with"];

/// The text that a field lies in.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Target,
    Header(String),
    Body,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub part: Part,
    /// Where in that text, without quotes.
    pub span: Range<usize>,
    /// Such as `/items/0/id` in JSON, `path:2`, `query:sku`, `header:etag` or `cookie:session`.
    pub place: String,
    /// For a segment of a path, the segment before it.
    pub name: String,
    /// The name of the JSON object that holds it.
    pub parent: String,
    /// Decoded.
    pub value: String,
}

impl Field {
    pub fn is_segment(&self) -> bool {
        self.place.starts_with("path:") || self.place.starts_with("location:")
    }

    pub fn is_cookie(&self) -> bool {
        self.place.starts_with("cookie:")
    }

    pub fn is_secret(&self) -> bool {
        self.is_cookie() || (!self.is_segment() && names::is_secret(&self.name))
    }

    /// What kind of thing it would be the id of.
    pub fn subject(&self) -> Option<String> {
        let parent = Some(self.parent.as_str()).filter(|parent| !WRAPPERS.contains(parent));
        names::subject(&self.name).or_else(|| names::subject(parent?))
    }

    /// Whether it is called `key`, in any spelling. `order.id` is also the `id` of `order`.
    pub fn is_called(&self, key: &str) -> bool {
        let key = names::words(key);
        let is_key = |name: &str| names::words(name) == key;
        !self.is_segment() && (is_key(&self.name) || is_key(&format!("{}.{}", self.parent, self.name)))
    }
}

/// Within each part, in the order of the text.
pub fn of_request(request: &Request) -> Vec<Field> {
    let mut target = Finder::new(Part::Target, &request.target);
    target.segments("path", request.path());
    target.pairs("query", request.target.split_once('?').map_or("", |(_, query)| query));
    let mut fields = target.fields;

    for (name, text) in request.headers.iter().filter(|(name, _)| !FORMAT_HEADERS.contains(&name.as_str())) {
        let mut header = Finder::new(Part::Header(name.clone()), text);
        match name.as_str() {
            "cookie" => text.split(';').for_each(|cookie| header.cookie(cookie)),
            _ => header.header(name),
        }
        fields.extend(header.fields);
    }

    let mut body = Finder::new(Part::Body, &request.body);
    match request.body_format() {
        BodyFormat::Json => body.json(&request.body, &mut Vec::new()),
        BodyFormat::Form => body.pairs("form", &request.body),
        BodyFormat::Multipart => body.multipart(),
        BodyFormat::Text => {}
    }
    fields.extend(body.fields);
    fields
}

/// What a client may take from a reply and send back.
pub fn of_reply(reply: &Reply) -> Vec<Field> {
    let mut body = Finder::new(Part::Body, &reply.body);
    let text = reply.body.trim();
    match text.chars().next() {
        Some('{' | '[') => body.json(text, &mut Vec::new()),
        Some('<') => body.html(),
        _ if text.contains(char::is_whitespace) => {}
        _ => body.plain("text".into(), "id", text.trim_matches('"')),
    }
    let mut fields = body.fields;
    fields.truncate(MAX_REPLY_FIELDS);

    for (name, text) in &reply.headers {
        let mut header = Finder::new(Part::Header(name.clone()), text);
        match name.as_str() {
            "set-cookie" => header.cookie(text.split(';').next().unwrap_or_default()),
            "location" => header.location(),
            _ => header.header(name),
        }
        fields.extend(header.fields);
    }
    fields
}

/// Collects the fields of one text. Its methods take slices of that text.
struct Finder<'a> {
    part: Part,
    text: &'a str,
    fields: Vec<Field>,
}

impl<'a> Finder<'a> {
    fn new(part: Part, text: &'a str) -> Self {
        Self { part, text, fields: Vec::new() }
    }

    fn add(&mut self, place: String, [name, parent]: [&str; 2], written: &str, value: String) {
        if !value.is_empty() {
            let start = written.as_ptr().addr() - self.text.as_ptr().addr();
            let span = start..start + written.len();
            self.fields.push(Field {
                part: self.part.clone(),
                span,
                place,
                name: name.into(),
                parent: parent.into(),
                value,
            });
        }
    }

    fn plain(&mut self, place: String, name: &str, written: &str) {
        self.add(place, [name, ""], written, written.into());
    }

    fn segments(&mut self, prefix: &str, path: &str) {
        let mut before = "";
        for (number, segment) in (1..).zip(path.split('/').filter(|segment| !segment.is_empty())) {
            let value = percent_decode_str(segment).decode_utf8_lossy().into();
            self.add(format!("{prefix}:{number}"), [before, ""], segment, value);
            before = segment;
        }
    }

    fn pairs(&mut self, prefix: &str, pairs: &str) {
        for pair in pairs.split('&') {
            if let Some(((_, written), (name, value))) =
                pair.split_once('=').zip(form_urlencoded::parse(pair.as_bytes()).next())
            {
                self.add(format!("{prefix}:{name}"), [&name, ""], written, value.into());
            }
        }
    }

    fn header(&mut self, name: &str) {
        // What a server hands out is the token without its scheme.
        let after_scheme = self.text.split_once(' ').filter(|_| name.ends_with("authorization"));
        self.plain(format!("header:{name}"), name, after_scheme.map_or(self.text, |(_, token)| token));
    }

    fn cookie(&mut self, cookie: &str) {
        if let Some((name, value)) = cookie.trim().split_once('=') {
            self.plain(format!("cookie:{name}"), name, value);
        }
    }

    fn location(&mut self) {
        let (address, query) = self.text.split_once('?').unwrap_or((self.text, ""));
        let after_scheme = address.split_once("://").map(|(_, rest)| rest);
        self.segments("location", after_scheme.map_or(address, |rest| rest.find('/').map_or("", |at| &rest[at..])));
        self.pairs("query", query);
    }

    /// `path` has the keys and indices that lead to `json`.
    fn json(&mut self, json: &str, path: &mut Vec<String>) {
        let json = json.trim();
        let members: Vec<(String, &RawValue)> = match json.as_bytes().first() {
            Some(b'{' | b'[') if path.len() == MAX_DEPTH => return,
            Some(b'{') => serde_json::from_str::<IndexMap<_, _>>(json).unwrap_or_default().into_iter().collect(),
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
                items.into_iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
            }
            Some(b't' | b'f' | b'n') | None => return,
            Some(_) => return self.scalar(json, path),
        };
        for (key, member) in members {
            path.push(key);
            self.json(member.get(), path);
            path.pop();
        }
    }

    fn scalar(&mut self, json: &str, path: &[String]) {
        let place = path.iter().flat_map(|key| ["/", key]).collect();
        let mut keys = path.iter().rev().filter(|key| !names::is_number(key));
        let names = [(); 2].map(|()| keys.next().map_or("", String::as_str));
        match serde_json::from_str(json) {
            Ok(text) => self.add(place, names, &json[1..json.len() - 1], text),
            Err(_) => self.add(place, names, json, json.into()),
        }
    }

    fn multipart(&mut self) {
        static FIELD: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"; name="([^"]+)"\r\n(?:[^\r\n]+\r\n)*\r\n([^\r\n]*)\r\n--"#));
        for (_, [name, value]) in FIELD.captures_iter(self.text).map(|found| found.extract()) {
            self.plain(format!("form:{name}"), name, value);
        }
    }

    /// The values that a page's forms and scripts send back.
    fn html(&mut self) {
        static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)<(?:input|meta)\s[^>]*>"));
        static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\sname=["']([^"']+)"#));
        static VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\s(?:value|content)=["']([^"']+)"#));
        for tag in TAG.find_iter(self.text) {
            let attribute = |which: &Regex| Some(which.captures(tag.as_str())?.get(1)?.as_str());
            if let Some((name, value)) = attribute(&NAME).zip(attribute(&VALUE)) {
                self.plain(format!("input:{name}"), name, value);
            }
        }
    }
}
