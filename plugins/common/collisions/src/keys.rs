//! Which attributes name an entity, and which executions use each of their values.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use weir_schemas::{Event, digest, spans};

use crate::attributes;
use crate::log::Log;
use crate::timeline::{Timeline, Use};

/// The key whose values are an execution's resources.
const RESOURCE: &str = "resource";
/// Attributes are judged on an even sample of this many executions.
const SAMPLE: usize = 100_000;
const MAX_NAMES: usize = 2000;
/// Of more keys, those that the most executions carry are tried.
const MAX_KEYS: usize = 32;
/// An execution's values of one key beyond these are left out.
const MAX_VALUES: usize = 64;
/// An attribute with fewer values is a category, such as a region.
const MIN_VALUES: usize = 10;

/// A whole number is an amount if its name ends in one of these words.
const AMOUNTS: [&str; 23] = [
    "amount", "attempt", "attempts", "balance", "bytes", "cents", "cost", "count", "duration", "latency", "length",
    "millis", "ms", "offset", "port", "price", "qty", "quantity", "retries", "seconds", "size", "total", "weight",
];
/// The namespaces in which OpenTelemetry describes the call and where it ran, and weir's own.
const PLUMBING: [&str; 25] = [
    "client",
    "cloud",
    "code",
    "container",
    "db",
    "deployment",
    "error",
    "exception",
    "host",
    "http",
    "k8s",
    "net",
    "network",
    "os",
    "otel",
    "peer",
    "process",
    "rpc",
    "server",
    "service",
    "telemetry",
    "thread",
    "url",
    "user_agent",
    "weir",
];

weir_schemas::words! {
    /// Why an attribute is not taken for a key.
    pub enum Reason {
        /// Its values are numbers that measure something.
        Amount = "amount",
        /// It has too few values to name entities.
        FewValues = "few-values",
        /// Its values are hardly ever shared between cases, and then only by one activity.
        RequestId = "request-id",
        /// It describes the call, or where it ran.
        Plumbing = "plumbing",
        /// Other keys are carried more often.
        TooMany = "too-many",
        /// Other keys were asked for.
        NotAskedFor = "not-asked-for",
    }
}

/// Which keys were tried.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct KeyChoice {
    /// In order of name.
    pub tried: Vec<String>,
    /// Those that were asked for, and that no execution has.
    pub unknown: Vec<String>,
    /// The other attributes.
    pub passed_over: BTreeMap<String, Reason>,
    /// The activities that write, and carry no key that names an entity.
    pub writers_without_key: Vec<String>,
}

/// A key to try.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Key {
    pub name: String,
    /// Whether the user or a route says that it names an entity.
    pub is_sure: bool,
    /// Whether it is `resource`, with too few values to name entities.
    pub is_coarse: bool,
}

/// What the sample shows of one attribute.
#[derive(Default)]
struct Profile {
    count: usize,
    /// By activity, its values, until one has [`MIN_VALUES`].
    values: HashMap<u32, HashSet<String>>,
    has_many_values: bool,
    integers: usize,
    fractions: usize,
    is_route_parameter: bool,
}

/// The keys that are `wanted` or, if none is, those that may name entities, and why the others do not.
pub(crate) fn choose(log: &Log<'_>, wanted: &[String]) -> (Vec<Key>, BTreeMap<String, Reason>) {
    let profiles = profiles(log);
    let mut passed_over = BTreeMap::new();
    if !wanted.is_empty() {
        let as_logged = |name: &String| {
            let alike = || profiles.keys().find(|known| known.eq_ignore_ascii_case(name));
            profiles.get_key_value(name).map(|(known, _)| known).or_else(alike).unwrap_or(name).clone()
        };
        let names = BTreeSet::from_iter(wanted.iter().map(as_logged));
        passed_over
            .extend(profiles.into_keys().filter(|name| !names.contains(name)).map(|name| (name, Reason::NotAskedFor)));
        return (names.into_iter().map(|name| Key { name, is_sure: true, is_coarse: false }).collect(), passed_over);
    }
    let mut profiles = Vec::from_iter(profiles);
    profiles.sort_by_key(|(_, profile)| (!profile.is_route_parameter, Reverse(profile.count)));
    let mut keys = Vec::new();
    for (name, profile) in profiles {
        let reason = profile.why_no_key(&name).or((keys.len() == MAX_KEYS).then_some(Reason::TooMany));
        match reason {
            Some(reason) if name != RESOURCE => _ = passed_over.insert(name, reason),
            _ => keys.push(Key { name, is_sure: profile.is_route_parameter, is_coarse: reason.is_some() }),
        }
    }
    (keys, passed_over)
}

fn profiles(log: &Log<'_>) -> BTreeMap<String, Profile> {
    let mut profiles: HashMap<String, Profile> = HashMap::default();
    let step = log.executions.len().div_ceil(SAMPLE).max(1);
    // A fixed stride could fall in step with a log that repeats itself.
    let is_sampled = |&number: &u32| (u64::from(number).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) % step as u64 == 0;
    for number in (0..log.executions.len() as u32).filter(is_sampled) {
        let event = log.event(number);
        let activity = log.executions[number as usize].activity;
        for_each_value(event, |name, text, _| {
            if !profiles.contains_key(name) && profiles.len() < MAX_NAMES {
                profiles.insert(name.into(), Profile::default());
            }
            profiles.get_mut(name).into_iter().for_each(|profile| profile.add(name, text, event, activity));
        });
    }
    profiles.into_iter().collect()
}

impl Profile {
    fn add(&mut self, name: &str, text: &str, event: Event<'_>, activity: u32) {
        self.count += 1;
        if !self.has_many_values {
            let values = self.values.entry(activity).or_default();
            if !values.contains(text) {
                values.insert(text.into());
            }
            self.has_many_values = values.len() >= MIN_VALUES;
        }
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = text.trim_start_matches('-');
        self.integers += usize::from(is_digits(unsigned));
        self.fractions += usize::from(unsigned.split_once('.').is_some_and(|(a, b)| is_digits(a) && is_digits(b)));
        let parameter = name.strip_prefix(spans::PARAMETER_PREFIX).unwrap_or(name);
        let is_own = spans::OWN_ATTRIBUTES.contains(&name);
        let is_in_route = || event.activity().split('/').any(|part| spans::route_parameter(part) == Some(parameter));
        self.is_route_parameter = self.is_route_parameter || (!is_own && is_in_route());
    }

    fn why_no_key(&self, name: &str) -> Option<Reason> {
        let is_number = self.integers + self.fractions == self.count;
        let namespace = name.split_once('.').map(|(namespace, _)| namespace);
        if self.is_route_parameter {
            None
        } else if namespace.is_some_and(|namespace| PLUMBING.contains(&namespace)) && name != "client.id" {
            Some(Reason::Plumbing)
        } else if is_number && (self.fractions > 0 || AMOUNTS.contains(&last_word(name).as_str())) {
            Some(Reason::Amount)
        } else {
            self.has_few_values().then_some(Reason::FewValues)
        }
    }

    /// In all, or in each activity, as with the name of a span or of a table. A short log cannot show the latter.
    fn has_few_values(&self) -> bool {
        let in_all = HashSet::from_iter(self.values.values().flatten()).len();
        let by_activity: usize = self.values.values().map(HashSet::len).sum();
        !self.has_many_values && (in_all < MIN_VALUES || self.count >= 2 * by_activity)
    }
}

/// `price` of `unit_price` and of `unitPrice`.
fn last_word(name: &str) -> String {
    let last = name.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or(name);
    let capital = last.rfind(char::is_uppercase).filter(|_| last.ends_with(char::is_lowercase));
    last[capital.unwrap_or(0)..].to_lowercase()
}

/// Visits each name and text of an event, and whether the event only reads it.
pub(crate) fn for_each_value(event: Event<'_>, mut visit: impl FnMut(&str, &str, bool)) {
    let only_reads = only_reads(event);
    attributes::for_each(event.attributes().unwrap_or_default(), |name, text| {
        if name != RESOURCE {
            visit(name, text, only_reads);
        }
    });
    event.resources().for_each(|resource| visit(RESOURCE, resource, false));
    event.reads().for_each(|resource| visit(RESOURCE, resource, true));
}

/// An execution that names no resource may write.
pub(crate) fn only_reads(event: Event<'_>) -> bool {
    event.resources().len() == 0 && event.reads().len() > 0
}

/// The same text in two environments names two entities.
pub(crate) fn hash(event: Event<'_>, text: &str) -> u64 {
    digest(event.environment_hash().into(), [text]) as u64
}

/// The text of the event's value of `key` that has this `value` as its hash.
pub(crate) fn text_of(event: Event<'_>, key: &str, value: u64) -> String {
    let mut found = String::new();
    for_each_value(event, |name, text, _| {
        if name == key && hash(event, text) == value {
            text.clone_into(&mut found);
        }
    });
    found
}

/// The uses of each of `keys`.
pub(crate) fn uses(log: &Log<'_>, keys: &[Key]) -> Vec<Vec<Use>> {
    let places: HashMap<&str, usize> = keys.iter().map(|key| key.name.as_str()).zip(0..).collect();
    let of_batch = |batch| {
        let mut uses = vec![Vec::new(); keys.len()];
        let mut found = Vec::new();
        for (execution, event) in log.of_batch(batch) {
            for_each_value(event, |name, text, only_reads| {
                found.extend(places.get(name).map(|&key| (key, hash(event, text), only_reads)));
            });
            found.sort_unstable();
            // A value that is both read and written counts as written, which sorts first.
            found.dedup_by_key(|&mut (key, value, _)| (key, value));
            for of_key in found.chunk_by(|a, b| a.0 == b.0) {
                let siblings = of_key.len().min(MAX_VALUES) as u16;
                for &(key, value, only_reads) in of_key.iter().take(MAX_VALUES) {
                    uses[key].push(Use { value, execution, only_reads, siblings });
                }
            }
            found.clear();
        }
        uses
    };
    let mut by_batch: Vec<_> = (0..log.batches.len()).into_par_iter().map(of_batch).collect();
    let of_key = |key: usize| Vec::from_iter(by_batch.iter_mut().map(|uses| std::mem::take(&mut uses[key]))).concat();
    (0..keys.len()).map(of_key).collect()
}

/// How far cases share the values of a key.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sharing {
    values: usize,
    /// Those that a second case has.
    shared: usize,
    /// Those that it has in another activity.
    across_activities: usize,
}

impl Sharing {
    pub fn of(timeline: &Timeline) -> Self {
        let mut sharing = Self { values: timeline.values.len(), ..Self::default() };
        for (_, entries) in timeline.values.iter().filter(|(_, entries)| entries.len() > 1) {
            let first = &timeline.entries[entries.start].execution;
            let others = timeline.entries[entries.clone()][1..].iter().map(|entry| &entry.execution);
            let mut of_other_cases = others.filter(|other| !other.shares_case(first)).peekable();
            sharing.shared += usize::from(of_other_cases.peek().is_some());
            sharing.across_activities += usize::from(of_other_cases.any(|other| other.activity != first.activity));
        }
        sharing
    }

    pub fn merge(&mut self, other: Self) {
        self.values += other.values;
        self.shared += other.shared;
        self.across_activities += other.across_activities;
    }

    pub fn is_empty(self) -> bool {
        self.values == 0
    }

    /// Whether other cases hardly ever have a value again, and then only as a retry or a double click does.
    pub fn is_request_id(self) -> bool {
        10 * self.shared < self.values && 10 * self.across_activities <= self.shared
    }
}
