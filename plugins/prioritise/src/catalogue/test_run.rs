//! A catalogue learned from the log of a test run.

use std::collections::{BTreeMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use weir_report::wording::first_of;
use weir_schemas::{Event, Events, Status, Time};
use weir_sdk::Result;

use super::variants::{CaseKey, backends, case_key, is_work, seconds_between};
use super::{Catalogue, Step, Test, Times};

/// Where OpenTelemetry puts a reply's status. It does not count a 4xx as the server's failure.
const HTTP_STATUS: [&str; 2] = ["http.response.status_code", "http.status_code"];
/// Where it puts the header that carries baggage.
const BAGGAGE: [&str; 2] = ["http.request.header.baggage", "baggage"];
/// How many activities a note names.
const NAMED: usize = 5;

/// Takes the paired events of a test run and finds what each test ran.
///
/// An event belongs to the test that its attribute names, or else to the first test named in its case.
#[derive(Debug)]
pub struct TestRun {
    attribute: String,
    /// What each test did in each case. Under no test is what the case did without saying for whom.
    cases: IndexMap<Option<CaseKey>, IndexMap<Option<String>, Work>>,
    /// The activities that wrote in some test.
    writers: HashSet<String>,
}

#[derive(Debug, Default)]
struct Work {
    /// For each activity, its first execution among those that did most.
    executions: IndexMap<String, Execution>,
    backends: IndexSet<String>,
    span: Option<(Time, Time)>,
}

#[derive(Clone, Copy, Debug)]
struct Execution {
    span: (Time, Time),
    has_succeeded: bool,
    /// Unknown if it names no resource.
    has_written: Option<bool>,
}

impl TestRun {
    /// A run whose events name their test in `attribute`.
    pub fn new(attribute: &str) -> Self {
        Self { attribute: attribute.into(), cases: IndexMap::new(), writers: HashSet::new() }
    }

    /// Takes in a batch.
    pub fn add(&mut self, events: &Events) {
        for event in events.iter() {
            let attributes = event.attributes().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
            let case = case_key(event);
            let test = self.test_of(&attributes);
            if case.is_none() && test.is_none() {
                continue;
            }
            let work = self.cases.entry(case).or_default().entry(test).or_default();
            let execution = Execution::of(event, &attributes);
            work.widen(execution.span);
            if is_work(event) {
                self.writers.extend((execution.has_written == Some(true)).then(|| event.label().into_owned()));
                work.add(event.label().into_owned(), execution);
                work.backends.extend(backends(event));
            }
        }
    }

    /// The tests, by id. One that `times` lacks takes as long as its cases did together.
    pub fn finish(self, times: &Times) -> Result<Catalogue> {
        let mut works = BTreeMap::<String, (Work, f64)>::new();
        for mut case in self.cases.into_values() {
            let mut unclaimed = case.shift_remove(&None);
            for (id, mut work) in case.into_iter().filter_map(|(id, work)| Some((id?, work))) {
                work.absorb(unclaimed.take().unwrap_or_default());
                let (all, seconds) = works.entry(id).or_default();
                *seconds += work.span.map_or(0.0, seconds_between);
                all.absorb(work);
            }
        }
        let mut tests = Vec::new();
        let mut uncovered = Vec::new();
        for (id, (work, seconds)) in works {
            let steps = work.steps();
            let covers =
                |step: &&Step| step.succeeded && (step.wrote != Some(false) || !self.writers.contains(&step.activity));
            uncovered
                .extend(steps.iter().filter(|step| !covers(step)).map(|step| format!("{:?} in {id:?}", step.activity)));
            tests.push(Test {
                seconds: times.of(&id).unwrap_or(seconds),
                id,
                activities: steps.iter().filter(covers).map(|step| step.activity.clone()).collect(),
                backends: work.backends.into_iter().collect(),
                command: None,
                traced_seconds: work.span.map(seconds_between),
                steps,
            });
        }
        tests.retain(|test| !test.activities.is_empty());
        let uncovered = Some(first_of(&uncovered, NAMED)).filter(|_| !uncovered.is_empty());
        let uncovered = uncovered.map(|list| format!("these failed or wrote nothing, and so cover no pair: {list}"));
        if tests.is_empty() {
            let unnamed = || format!("no activity in the test run's log has the attribute `{}`", self.attribute);
            return Err(uncovered.unwrap_or_else(unnamed).into());
        }
        Ok(Catalogue { notes: times.note(&tests).into_iter().chain(uncovered).collect(), tests, is_variants: false })
    }

    fn test_of(&self, attributes: &Value) -> Option<String> {
        // Engines wrap their attributes, and XES puts those of a whole case under `case:`.
        let holders = [Some(attributes), attributes.get("attributes")];
        let value = holders.into_iter().flatten().find_map(|holder| {
            let nested = || self.attribute.split('.').try_fold(holder, |value, key| value.get(key));
            let prefixed = || ["case:", "baggage."].iter().find_map(|at| holder.get(format!("{at}{}", self.attribute)));
            holder.get(&self.attribute).or_else(nested).or_else(prefixed)
        });
        match value {
            Some(Value::String(id)) if !id.is_empty() => Some(id.clone()),
            Some(Value::Number(id)) => Some(id.to_string()),
            _ => self.test_in_baggage(attributes),
        }
    }

    /// The header is a list such as `user=7, test.id=test_pay%5Beur%5D;ttl=1`.
    fn test_in_baggage(&self, attributes: &Value) -> Option<String> {
        let header = BAGGAGE.iter().find_map(|name| attributes.get(name))?;
        let lines = header.as_array().map_or(std::slice::from_ref(header), Vec::as_slice);
        let members = lines.iter().filter_map(Value::as_str).flat_map(|line| line.split(','));
        let mut pairs = members.filter_map(|member| member.split(';').next()?.split_once('='));
        let (_, id) = pairs.find(|(name, _)| name.trim() == self.attribute)?;
        Some(percent_decode_str(id.trim()).decode_utf8_lossy().into())
    }
}

impl Execution {
    fn of(event: Event<'_>, attributes: &Value) -> Self {
        let code = HTTP_STATUS.iter().find_map(|name| attributes.get(name));
        let code = code.and_then(|code| code.as_u64().or_else(|| code.as_str()?.parse().ok()));
        // A request that writes no table has its service for a resource.
        let has_written = event.resources().any(|resource| attributes["service"] != resource);
        Self {
            span: (event.start().unwrap_or(event.time()), event.time()),
            has_succeeded: event.status() == Status::Ok && code.is_none_or(|code| code < 400),
            has_written: (has_written || event.reads().len() > 0).then_some(has_written),
        }
    }
}

impl Work {
    fn widen(&mut self, (start, end): (Time, Time)) {
        self.span = Some(self.span.map_or((start, end), |span| (span.0.min(start), span.1.max(end))));
    }

    fn add(&mut self, activity: String, execution: Execution) {
        let order = |it: &Execution| (!it.has_succeeded, it.has_written == Some(false), it.span);
        let known = self.executions.entry(activity).or_insert(execution);
        *known = std::cmp::min_by_key(*known, execution, order);
    }

    fn absorb(&mut self, other: Self) {
        other.executions.into_iter().for_each(|(activity, execution)| self.add(activity, execution));
        self.backends.extend(other.backends);
        if let Some(span) = other.span {
            self.widen(span);
        }
    }

    fn steps(&self) -> Vec<Step> {
        let step = |(activity, execution): (&String, &Execution)| Step {
            activity: activity.clone(),
            start: self.span.map_or(0.0, |(begin, _)| seconds_between((begin, execution.span.0))),
            seconds: seconds_between(execution.span),
            succeeded: execution.has_succeeded,
            wrote: execution.has_written,
        };
        self.executions.iter().map(step).collect()
    }
}
