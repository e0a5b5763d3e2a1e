//! Suspects as `weir suspects` writes them, and the requests that their activities stand for.

use serde::Deserialize;
use weir_schemas::spans::{PARAMETER_PREFIX, route_parameter};

use crate::fields::Field;
use crate::message::Request;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Suspect {
    pub activity: String,
    pub other: String,
    pub key: String,
    pub victim: Option<String>,
    verdict: Option<String>,
    #[serde(default)]
    examples: Vec<Example>,
}

#[derive(Clone, Debug, Deserialize)]
struct Example {
    offset_seconds: Option<f64>,
}

impl Suspect {
    pub fn read_all(bytes: &[u8]) -> weir_sdk::Result<Vec<Self>> {
        let text = weir_expr::text::decode(bytes)?;
        let suspects = serde_json::from_str(&text).map_err(|error| weir_expr::text::without_value(&error.to_string()));
        Ok(suspects.map_err(|cause| format!("this is not the output of `weir suspects --format json`: {cause}"))?)
    }

    pub fn is_proven(&self) -> bool {
        self.verdict.as_deref() != Some("unproven")
    }

    /// The victim, unless it fails in the collision itself.
    pub fn later_victim(&self) -> Option<&str> {
        let victim = self.victim.as_deref()?;
        let is_party = victim == self.activity || victim == self.other;
        (!is_party || self.verdict.as_deref() == Some("fails-later")).then_some(victim)
    }

    /// How long after `activity` the `other` began in production, in milliseconds.
    pub fn offsets(&self) -> Vec<f64> {
        self.examples.iter().filter_map(|example| Some(example.offset_seconds? * 1e3)).collect()
    }

    /// The key as a request calls it.
    pub fn field_name(&self) -> &str {
        self.key.strip_prefix(PARAMETER_PREFIX).unwrap_or(&self.key)
    }
}

/// The method and route of an activity such as `shop/POST /products/{sku}`.
#[derive(Debug)]
pub struct Route<'a> {
    method: &'a str,
    segments: Vec<&'a str>,
}

impl<'a> Route<'a> {
    pub fn of(activity: &'a str) -> Result<Self, String> {
        let method_at = |space: usize| activity[..space].rsplit(['/', ' ']).next().unwrap_or_default();
        let is_method = |word: &str| word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_uppercase());
        let space = activity.match_indices(' ').map(|(space, _)| space).find(|&space| is_method(method_at(space)));
        let space = space.ok_or_else(|| format!("{activity:?} is no HTTP request, such as \"shop/POST /orders\""))?;
        Ok(Self { method: method_at(space), segments: segments(&activity[space + 1..]) })
    }

    /// How many segments of the request's path come before the route, if it matches.
    ///
    /// A route may leave out the prefix under which its application is mounted.
    pub fn prefix_of(&self, request: &Request) -> Option<usize> {
        let path = segments(request.path());
        let prefix = path.len().checked_sub(self.segments.len())?;
        let fits = |(part, segment): (&&str, &&str)| part == segment || route_parameter(part).is_some();
        // "HTTP" stands for a method that the trace did not give.
        let is_method = self.method == request.method || self.method == "HTTP";
        (is_method && self.segments.iter().zip(&path[prefix..]).all(fits)).then_some(prefix)
    }

    /// Which of a matching request's fields holds `key`.
    pub fn key_among<'f>(&self, key: &str, prefix: usize, fields: impl Iterator<Item = &'f Field>) -> Option<usize> {
        let in_route = self.segments.iter().position(|part| route_parameter(part) == Some(key));
        let place = in_route.map(|index| format!("path:{}", prefix + index + 1));
        fields
            .into_iter()
            .position(|field| place.as_ref().map_or_else(|| field.is_called(key), |it| field.place == *it))
    }
}

fn segments(path: &str) -> Vec<&str> {
    path.split('/').filter(|segment| !segment.is_empty()).collect()
}
