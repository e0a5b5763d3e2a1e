//! Catalogues learned from events: from the log of a test run, or from the case variants of any log.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;
use weir_schemas::{Event, Events, Lifecycle, Time};
use weir_sdk::Result;
use xxhash_rust::xxh3::xxh3_64;

use super::{Catalogue, Test, Times, distinct};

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
            command: None,
        }
    }

    fn name(&self, activity: usize) -> &str {
        self.activities.get_index(activity).map_or("", |(name, _)| name)
    }
}

/// Takes the paired events of a test run and finds what each test ran.
///
/// An event belongs to the test that its attribute names, or else to the first test named in its case.
#[derive(Debug)]
pub struct TestRun {
    attribute: String,
    /// What each test did in each case. Under no test is what the case did without saying for whom.
    cases: IndexMap<Option<CaseKey>, IndexMap<Option<String>, Work>>,
}

#[derive(Debug, Default)]
struct Work {
    activities: IndexSet<String>,
    backends: IndexSet<String>,
    span: Option<(Time, Time)>,
}

impl TestRun {
    /// A run whose events name their test in `attribute`.
    pub fn new(attribute: &str) -> Self {
        Self { attribute: attribute.into(), cases: IndexMap::new() }
    }

    /// Takes in a batch.
    pub fn add(&mut self, events: &Events) {
        for event in events.iter() {
            let (case, test) = (case_key(event), self.test_of(event));
            if case.is_none() && test.is_none() {
                continue;
            }
            let work = self.cases.entry(case).or_default().entry(test).or_default();
            work.widen((event.start().unwrap_or(event.time()), event.time()));
            if is_work(event) {
                work.activities.insert(event.label().into_owned());
                work.backends.extend(backends(event));
            }
        }
    }

    /// The tests, by id. One that `times` lacks takes as long as its cases did together.
    pub fn finish(self, times: &Times) -> Result<Catalogue> {
        let mut tests = BTreeMap::<String, (Work, f64)>::new();
        for mut case in self.cases.into_values() {
            let mut unclaimed = case.shift_remove(&None);
            for (id, mut work) in case.into_iter().filter_map(|(id, work)| Some((id?, work))) {
                work.absorb(unclaimed.take().unwrap_or_default());
                let (all, seconds) = tests.entry(id).or_default();
                *seconds += work.span.map_or(0.0, seconds_between);
                all.absorb(work);
            }
        }
        let test = |(id, (work, seconds)): (String, (Work, f64))| Test {
            seconds: times.of(&id).unwrap_or(seconds),
            id,
            activities: work.activities.into_iter().collect(),
            backends: work.backends.into_iter().collect(),
            command: None,
        };
        let tests: Vec<Test> = tests.into_iter().map(test).filter(|test| !test.activities.is_empty()).collect();
        if tests.is_empty() {
            return Err(format!("no activity in the test run's log has the attribute `{}`", self.attribute).into());
        }
        Ok(Catalogue { notes: times.note(&tests).into_iter().collect(), tests, is_variants: false })
    }

    fn test_of(&self, event: Event<'_>) -> Option<String> {
        let attributes: Value = serde_json::from_str(event.attributes()?).ok()?;
        // Engines wrap their attributes, and XES puts those of a whole case under `case:`.
        let holders = [Some(&attributes), attributes.get("attributes")];
        let value = holders.into_iter().flatten().find_map(|holder| {
            let nested = || self.attribute.split('.').try_fold(holder, |value, key| value.get(key));
            holder.get(&self.attribute).or_else(nested).or_else(|| holder.get(format!("case:{}", self.attribute)))
        });
        match value? {
            Value::String(id) if !id.is_empty() => Some(id.clone()),
            Value::Number(id) => Some(id.to_string()),
            _ => None,
        }
    }
}

impl Work {
    fn widen(&mut self, (start, end): (Time, Time)) {
        self.span = Some(self.span.map_or((start, end), |span| (span.0.min(start), span.1.max(end))));
    }

    fn absorb(&mut self, other: Self) {
        self.activities.extend(other.activities);
        self.backends.extend(other.backends);
        if let Some(span) = other.span {
            self.widen(span);
        }
    }
}

/// A process and a case in it.
type CaseKey = (Option<String>, String);

fn case_key(event: Event<'_>) -> Option<CaseKey> {
    Some((event.process().map(String::from), event.case()?.into()))
}

/// Whether the event ends an activity that can race with another.
fn is_work(event: Event<'_>) -> bool {
    event.lifecycle() == Lifecycle::End && !event.verify_only()
}

fn backends(event: Event<'_>) -> impl Iterator<Item = String> {
    event.resources().chain(event.reads()).map(String::from)
}

fn seconds_between((start, end): (Time, Time)) -> f64 {
    end.0.abs_diff(start.0) as f64 / 1e6
}
