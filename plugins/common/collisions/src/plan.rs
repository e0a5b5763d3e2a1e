//! Which keys are tried, and how their values are split into parts.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Events};

use crate::Reason;
use crate::keys::{self, Key};
use crate::log::Log;

/// The most failures that are compared on one key.
pub(crate) const FAILURES: usize = 50_000;

/// What all parts of an analysis agree on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub(crate) keys: Vec<Key>,
    pub(crate) passed_over: BTreeMap<String, Reason>,
    /// In order of name.
    pub(crate) activities: Vec<String>,
    /// The share of the failures that is compared, if there are several parts.
    pub(crate) compared: Option<f64>,
    /// How many parts the ordinary values are dealt out to.
    shared_parts: usize,
    /// The values that are used so often that each has a part to itself, in order.
    hot: Vec<u64>,
}

impl Plan {
    /// Parts of about `size` executions, for a log with these `activities`. Each in the `sample` stands for `weight`.
    pub fn split(sample: &[Events], wanted: &[String], activities: &[String], weight: usize, size: usize) -> Self {
        let log = Log::new(sample, activities);
        let whole = Self::whole(&log, wanted);
        let mut uses: HashMap<u64, usize> = HashMap::default();
        keys::uses(&log, &whole.keys).iter().flatten().for_each(|used| *uses.entry(used.value).or_default() += weight);
        // A few appearances in a thin sample are chance.
        let least_hot = (size / 2).max(8 * weight);
        let mut hot = Vec::from_iter(uses.extract_if(|_, uses| *uses > least_hot).map(|(value, _)| value));
        hot.sort_unstable();
        let failures = weight * log.executions.iter().filter(|execution| execution.has_failed()).count();
        Self {
            compared: Some((FAILURES as f64 / failures.max(1) as f64).min(1.0)),
            shared_parts: uses.values().sum::<usize>().div_ceil(size).max(1),
            hot,
            ..whole
        }
    }

    /// One part.
    pub(crate) fn whole(log: &Log<'_>, wanted: &[String]) -> Self {
        let (keys, passed_over) = keys::choose(log, wanted);
        Self { keys, passed_over, activities: log.activities.clone(), compared: None, shared_parts: 1, hot: Vec::new() }
    }

    /// How many parts there are.
    pub fn parts(&self) -> usize {
        self.shared_parts + self.hot.len()
    }

    /// Visits the parts that need `execution`, perhaps more than once each.
    pub fn route(&self, execution: Event<'_>, each: &mut dyn FnMut(usize)) {
        keys::for_each_value(execution, |name, text, _| {
            if self.keys.iter().any(|key| key.name == name) {
                each(self.part_of(keys::hash(execution, text)));
            }
        });
    }

    pub(crate) fn part_of(&self, value: u64) -> usize {
        self.hot.binary_search(&value).map_or(value as usize % self.shared_parts, |place| self.shared_parts + place)
    }
}
