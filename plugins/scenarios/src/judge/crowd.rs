//! The instances of one test, and what holds between them.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use weir_schemas::Time;

use crate::instance::Instance;

pub struct Crowd {
    instances: Vec<Instance>,
    spans: Vec<(Time, Time)>,
    /// Each in rising order.
    starts: Vec<Time>,
    ends: Vec<Time>,
    /// For each variable asked about, the instances in which each of its values was seen.
    holders: Mutex<HashMap<String, HashMap<String, Vec<usize>>>>,
}

impl Crowd {
    pub fn new(instances: Vec<Instance>) -> Arc<Self> {
        let spans: Vec<_> = instances.iter().map(Instance::span).collect();
        let (mut starts, mut ends): (Vec<_>, Vec<_>) = spans.iter().copied().unzip();
        starts.sort_unstable();
        ends.sort_unstable();
        Arc::new(Self { instances, spans, starts, ends, holders: Mutex::default() })
    }

    pub fn instances(&self) -> &[Instance] {
        &self.instances
    }

    /// How many others share an instant with the instance at `place`.
    pub fn concurrent_with(&self, place: usize) -> usize {
        let (start, end) = self.spans[place];
        let met =
            self.starts.partition_point(|&other| other <= end) - self.ends.partition_point(|&other| other < start);
        met.saturating_sub(1)
    }

    /// The values, as JSON, that `variable` had anywhere in the instance at `place`.
    pub fn values(&self, place: usize, variable: &str) -> BTreeSet<String> {
        let runs = self.instances[place].runs.iter().chain(&self.instances[place].whole);
        runs.flat_map(|run| [&run.inputs, &run.outputs])
            .filter_map(|data| data.get(variable))
            .map(ToString::to_string)
            .collect()
    }

    /// A value of `variable` that the instance at `place` shares with a concurrent one, and that one.
    pub fn shared(&self, place: usize, variable: &str) -> Option<(String, &Instance)> {
        let mut holders = self.holders.lock().unwrap_or_else(PoisonError::into_inner);
        let holders = holders.entry(variable.into()).or_insert_with(|| {
            let mut holders: HashMap<String, Vec<usize>> = HashMap::new();
            for place in 0..self.instances.len() {
                self.values(place, variable)
                    .into_iter()
                    .for_each(|value| holders.entry(value).or_default().push(place));
            }
            holders
        });
        let (start, end) = self.spans[place];
        let is_concurrent =
            |&&other: &&usize| other != place && self.spans[other].0 <= end && start <= self.spans[other].1;
        let mut values = self.values(place, variable).into_iter();
        values.find_map(|value| {
            holders.get(&value)?.iter().find(is_concurrent).map(|&other| (value, &self.instances[other]))
        })
    }
}
