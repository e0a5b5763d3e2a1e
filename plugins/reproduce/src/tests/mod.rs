//! Tests of plans, which send nothing, and of trials against small services.

mod plans;
mod trials;

use serde_json::{Value, json};

/// An entry of a recording. Bodies that are not text are sent as JSON.
fn entry(request: &str, body: Value, status: u16, reply: Value) -> Value {
    let (method, target) = request.split_once(' ').expect("a method and a path");
    let text =
        |body: Value| if body.is_null() { String::new() } else { body.as_str().map_or(body.to_string(), Into::into) };
    let url = if target.starts_with('/') { format!("https://recorded.invalid{target}") } else { target.into() };
    json!({
        "request": { "method": method, "url": url, "headers": [], "postData": { "text": text(body) } },
        "response": { "status": status, "headers": [], "content": { "text": text(reply) } },
    })
}

/// The entry with a header on its `request` or its `response`.
fn with(mut entry: Value, side: &str, name: &str, value: &str) -> Value {
    entry[side]["headers"].as_array_mut().expect("a list").push(json!({ "name": name, "value": value }));
    entry
}

fn recording(entries: &[Value]) -> String {
    json!({ "log": { "entries": entries } }).to_string()
}
