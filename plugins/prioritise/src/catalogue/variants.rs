//! A catalogue made of the case variants of a log.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexMap;
use weir_schemas::{Event, Events, Lifecycle, Time};
use weir_sdk::Result;
use xxhash_rust::xxh3::xxh3_64;

use super::{Catalogue, Test, distinct};

/// Back ends kept for an activity. Where resources are rows or orders, every variant would list them all.
const MAX_BACKENDS: usize = 32;

/// Takes paired events and makes one test of each distinct sequence of activities.
#[derive(Debug, Default)]
pub struct Variants {
    activities: IndexMap<String, Activity>,
    /// The start, end and activity of each case's executions.
    cases: HashMap<CaseKey, Vec<(Time, Time, usize)>>,
    /// Activities that ran outside any case.
    lone: BTreeSet<usize>,
}

#[derive(Debug, Default)]
struct Activity {
    executions: u64,
    seconds: f64,
    backends: BTreeSet<String>,
}

impl Variants {
    /// Takes in a batch.
    pub fn add(&mut self, events: &Events) {
        for event in events.iter().filter(|&event| is_work(event)) {
            let Some(start) = event.start() else { continue };
            let entry = self.activities.entry(event.label().into_owned());
            let index = entry.index();
            let activity = entry.or_default();
            activity.executions += 1;
            activity.seconds += seconds_between((start, event.time()));
            let room = MAX_BACKENDS.saturating_sub(activity.backends.len());
            activity.backends.extend(backends(event).take(room));
            if let Some(case) = case_key(event) {
                self.cases.entry(case).or_default().push((start, event.time(), index));
            } else {
                self.lone.insert(index);
            }
        }
    }

    /// The tests, by id. Each takes the sum of its steps' mean times.
    pub fn finish(mut self) -> Result<Catalogue> {
        if self.activities.is_empty() {
            return Err("there are no executions to make case variants of; give a test catalogue".into());
        }
        let mut variants: BTreeSet<Vec<usize>> = self.lone.iter().map(|&activity| vec![activity]).collect();
        for mut steps in std::mem::take(&mut self.cases).into_values() {
            steps.sort_unstable_by_key(|&(start, end, activity)| (start, end, self.name(activity)));
            variants.insert(steps.into_iter().map(|(.., activity)| activity).collect());
        }
        let tests: BTreeMap<_, _> = variants.iter().map(|steps| self.test(steps)).map(|t| (t.id.clone(), t)).collect();
        Ok(Catalogue { tests: tests.into_values().collect(), notes: Vec::new(), is_variants: true })
    }

    fn test(&self, steps: &[usize]) -> Test {
        let names: Vec<&str> = steps.iter().map(|&step| self.name(step)).collect();
        let steps = steps.iter().map(|&step| &self.activities[step]);
        let seconds: f64 = steps.clone().map(|step| step.seconds / step.executions as f64).sum();
        Test {
            // A hash rather than a number, so that a variant keeps its id from one night to the next.
            id: format!("variant-{:012x}", xxh3_64(names.join("\0").as_bytes()) >> 16),
            activities: distinct(names),
            seconds: (seconds * 1e6).round() / 1e6,
            backends: distinct(steps.flat_map(|step| &step.backends).map(String::as_str)),
            ..Test::default()
        }
    }

    fn name(&self, activity: usize) -> &str {
        self.activities.get_index(activity).map_or("", |(name, _)| name)
    }
}

/// A process and a case in it.
pub(super) type CaseKey = (Option<String>, String);

pub(super) fn case_key(event: Event<'_>) -> Option<CaseKey> {
    Some((event.process().map(String::from), event.case()?.into()))
}

/// Whether the event ends an activity that can race with another.
pub(super) fn is_work(event: Event<'_>) -> bool {
    event.lifecycle() == Lifecycle::End && !event.verify_only()
}

pub(super) fn backends(event: Event<'_>) -> impl Iterator<Item = String> {
    event.resources().chain(event.reads()).map(String::from)
}

pub(super) fn seconds_between((start, end): (Time, Time)) -> f64 {
    end.0.abs_diff(start.0) as f64 / 1e6
}
