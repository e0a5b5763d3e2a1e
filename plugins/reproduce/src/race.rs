//! A race: the requests of one run, with placeholders for what differs from run to run. It is also the saved file.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::message::{BodyFormat, Request};
use crate::names::{pattern, words};

/// The environment's variables that a race may use. A file cannot have any other sent.
pub const SECRET_PREFIX: &str = "WEIR_SECRET_";
/// The most requests in one run.
pub const MAX_STEPS: usize = 100;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\$|\$\{(\w+)\}"));

/// The values of placeholders.
pub type Values = HashMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Race {
    pub activity: String,
    pub other: String,
    /// The placeholder for the entity has this name, in [`placeholder_name`]'s spelling.
    pub key: String,
    /// How long after the first request to start the second, before all other offsets are tried.
    #[serde(default)]
    pub offsets_ms: Vec<f64>,
    /// Placeholders that get a new value like this one in each run.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub fresh: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<Step>,
    pub together: [Step; 2],
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Step>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// The method, a space, and the path with its query.
    pub request: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub body: String,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub headers: IndexMap<String, String>,
    /// Placeholders that get their value from this place in the reply.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub take: IndexMap<String, String>,
}

impl Race {
    pub fn parse(text: &str) -> Result<Self, String> {
        let race: Self = weir_expr::text::toml(text).map_err(|error| error.to_string())?;
        if race.steps().count() > MAX_STEPS {
            return Err(format!("it has more than the limit of {MAX_STEPS} requests"));
        }
        let mut known = Vec::from_iter(race.fresh.keys().map(String::as_str));
        for step in race.steps() {
            if !step.request.split_once(' ').is_some_and(|(_, target)| target.starts_with('/')) {
                return Err(format!("{:?} is not a method and a path, such as \"GET /orders\"", step.request));
            }
            if let Some(name) = step.placeholders().find(|name| !known.contains(name) && !is_secret(name)) {
                return Err(format!("{} uses ${{{name}}}, which is neither `fresh` nor taken before", step.request));
            }
            known.extend(step.take.keys().map(String::as_str));
        }
        Ok(race)
    }

    pub fn to_toml(&self) -> String {
        let text = toml::to_string(self).expect("tables, lists, text and numbers");
        format!("# Two requests that race. To run them again: weir reproduce THIS_FILE --url URL\n{text}")
    }

    /// A name that differs when the requests do.
    pub fn file_name(&self) -> String {
        let last_word = |step: &Step| {
            let route = PLACEHOLDER.replace_all(step.request.split('?').next().unwrap_or_default(), "");
            words(&route).pop().unwrap_or_default().chars().take(40).collect::<String>()
        };
        let steps = Vec::from_iter(self.steps());
        let hash = xxh3_64(&serde_json::to_vec(&steps).expect("lists, objects and text"));
        format!("{}-{:06x}.toml", self.together.each_ref().map(last_word).join("-"), hash >> 40)
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.before.iter().chain(self.observed())
    }

    /// The steps whose replies are the outcome.
    pub fn observed(&self) -> impl Iterator<Item = &Step> {
        self.together.iter().chain(&self.after)
    }
}

impl Step {
    /// The request to send, or the placeholder that has no value. A header is left out if its secret is not set.
    pub fn fill(&self, values: &Values) -> Result<Request, String> {
        let (method, target) = self.request.split_once(' ').unwrap_or_default();
        let in_url = |value: &str| utf8_percent_encode(value, RESERVED).to_string();
        let mut request = Request {
            method: method.into(),
            target: fill(target, values, in_url)?,
            body: self.body.clone(),
            ..Request::default()
        };
        for (name, text) in &self.headers {
            match fill(text, values, str::to_owned) {
                Ok(value) => _ = request.headers.insert(name.to_lowercase(), value),
                Err(missing) if is_secret(&missing) => {}
                Err(missing) => return Err(missing),
            }
        }
        request.body = match request.body_format() {
            BodyFormat::Json => fill(&self.body, values, in_json),
            BodyFormat::Form => fill(&self.body, values, in_url),
            BodyFormat::Multipart | BodyFormat::Text => fill(&self.body, values, str::to_owned),
        }?;
        Ok(request)
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        let texts = [&self.request, &self.body].into_iter().chain(self.headers.values());
        texts.flat_map(|text| PLACEHOLDER.captures_iter(text)).filter_map(|found| Some(found.get(1)?.as_str()))
    }
}

pub fn is_secret(placeholder: &str) -> bool {
    placeholder.starts_with(SECRET_PREFIX)
}

/// `order_id` for `order.id` or `orderId`.
pub fn placeholder_name(name: &str) -> String {
    Some(words(name).join("_")).filter(|name| !name.is_empty()).unwrap_or("value".into())
}

/// Recorded text, in which nothing is then a placeholder.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

fn fill(text: &str, values: &Values, escape: impl Fn(&str) -> String) -> Result<String, String> {
    let mut missing = None;
    let filled = PLACEHOLDER.replace_all(text, |found: &regex::Captures<'_>| {
        let Some(name) = found.get(1) else { return "$".into() };
        values.get(name.as_str()).map(|value| escape(value)).unwrap_or_else(|| {
            missing.get_or_insert(name.as_str().to_owned());
            String::new()
        })
    });
    missing.map_or(Ok(filled.into()), Err)
}

/// The quotes are the template's.
fn in_json(value: &str) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    quoted[1..quoted.len() - 1].into()
}
