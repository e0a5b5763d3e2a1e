//! The stream that holds each finished live case to a suite's assertions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_expr::Period;
use weir_schemas::{Event, Events, Finding, FindingKind, FindingStatus, Lifecycle, Severity, Time};
use weir_sdk::{Input, Inputs, Output, Plan, Result, State, Stream};

use crate::instance::Instance;
use crate::judge::{Crowd, Objection, Verdict, judge};
use crate::suite::{Suite, Test};

const STATE_VERSION: u32 = 1;
const MAX_RUNS: usize = 10_000;

/// `[plugins.scenarios]`.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The suite whose assertions each finished case is held to. Without one, nothing runs in the daemon.
    suite: Option<PathBuf>,
    /// A case is forgotten after this long with no event. For a test with no `ends`, that is when it has finished.
    idle: Period,
    /// The most cases that are followed. Past it, the one idle longest is dropped, with a finding.
    max_cases: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { suite: None, idle: Period::from_secs(3600), max_cases: 100_000 }
    }
}

impl Settings {
    pub fn plan(&self) -> Plan {
        let Some(path) = self.suite.clone() else { return Plan::default() };
        let models = Input::Tree { path: path.parent().unwrap_or(&path).into(), extensions: vec!["bpmn".into()] };
        Plan::default().stream_input("suite", Input::File { path }).stream_input("models", models)
    }
}

pub struct Watcher {
    suite: Suite,
    idle: i64,
    max_cases: usize,
    cases: BTreeMap<Key, Case>,
    /// Every case, by its last event.
    by_age: BTreeSet<(Time, Key)>,
    /// Cases that a test's `ends` has finished, which wait for the rest of that instant.
    ending: BTreeSet<(Time, Key, usize)>,
}

/// A process and a case.
type Key = (Option<String>, String);

#[derive(Serialize, Deserialize)]
struct Case {
    instance: Instance,
    last: Time,
    /// The tests that have yet to judge it. Once none has, it is kept only so that later events open no new case.
    pending: BTreeSet<usize>,
}

impl Watcher {
    pub fn open(settings: &Settings, inputs: &Inputs) -> Result<Self> {
        let file = inputs.file("suite").ok_or("the suite was not given")?;
        let read = |path: &Path| {
            let found = inputs.files("models").chain([file]).find(|file| plain(&file.path).eq(plain(path)));
            Ok(found.ok_or("in the daemon, a model must be a .bpmn file in or below the suite's folder")?.bytes.clone())
        };
        let suite = Suite::load(&file.path, read)?;
        suite.require_activities()?;
        let compares = |test: &&Test| {
            let mut expressions = test.assertions().flat_map(|assertion| assertion.expressions());
            expressions
                .any(|expression| ["isolated", "concurrent"].iter().any(|name| !expression.calls_of(name).is_empty()))
        };
        if let Some(test) = suite.tests().find(compares) {
            let why = "the daemon judges each case alone, so `isolated` and `concurrent` need `weir test`";
            return Err(format!("{}: {:?}: {why}", suite.path.display(), test.name).into());
        }
        let (cases, by_age, ending) = Default::default();
        Ok(Self { suite, idle: settings.idle.micros(), max_cases: settings.max_cases.max(1), cases, by_age, ending })
    }

    fn observe(&mut self, event: Event<'_>, key: Key, out: &mut Output) {
        if !self.cases.contains_key(&key) {
            self.admit(&key, event.time(), out);
        }
        let Some(case) = self.cases.get_mut(&key) else { return };
        self.by_age.remove(&(std::mem::replace(&mut case.last, event.time()), key.clone()));
        self.by_age.insert((case.last, key.clone()));
        if !case.pending.is_empty() {
            case.instance.observe(event.to_json());
        }
        let is_end = |test: &Test| {
            event.lifecycle() == Lifecycle::End && test.ends.as_ref().is_some_and(|ends| ends.matches(event.activity()))
        };
        let ended = case.pending.iter().filter(|&&test| is_end(self.suite.tests[test].get_ref()));
        self.ending.extend(ended.map(|&test| (event.time(), key.clone(), test)));
        if case.instance.runs.len() > MAX_RUNS {
            self.give_up(&key, event.time(), &format!("it has over {MAX_RUNS} runs"), out);
        }
    }

    /// Begins to follow a case, if any test judges it.
    fn admit(&mut self, key: &Key, time: Time, out: &mut Output) {
        let instance = Instance { process: key.0.clone(), name: key.1.clone(), ..Instance::default() };
        let judges = self.suite.tests().enumerate().filter(|(_, test)| test.judges(&instance));
        let pending: BTreeSet<usize> = judges.map(|(index, _)| index).collect();
        if pending.is_empty() {
            return;
        }
        if self.cases.len() >= self.max_cases
            && let Some((_, oldest)) = self.by_age.pop_first()
        {
            self.give_up(&oldest, time, &format!("over {} cases are open", self.max_cases), out);
            self.cases.remove(&oldest);
        }
        self.cases.insert(key.clone(), Case { instance, last: time, pending });
    }

    /// Judges the cases that have finished, given every event up to `through`.
    fn settle(&mut self, through: Time, out: &mut Output) {
        while let Some((time, key, test)) = self.ending.first().filter(|(time, ..)| *time <= through).cloned() {
            self.ending.pop_first();
            self.conclude(&key, test, time, out);
        }
        while let Some((last, key)) = self.by_age.first().filter(|(last, _)| last.plus(self.idle) <= through).cloned() {
            self.by_age.pop_first();
            for test in self.cases.get(&key).map(|case| case.pending.clone()).unwrap_or_default() {
                if self.suite.tests[test].get_ref().ends.is_none() {
                    self.conclude(&key, test, last.plus(self.idle), out);
                } else {
                    count(self.suite.tests[test].get_ref(), "unfinished", out);
                }
            }
            self.cases.remove(&key);
        }
    }

    fn conclude(&mut self, key: &Key, test: usize, time: Time, out: &mut Output) {
        let Some(case) = self.cases.get_mut(key).filter(|case| case.pending.contains(&test)) else { return };
        case.pending.remove(&test);
        let instance = if case.pending.is_empty() { std::mem::take(&mut case.instance) } else { case.instance.clone() };
        let test = self.suite.tests[test].get_ref();
        let objections = judge(test, &Crowd::new(vec![instance]));
        count(test, objections.iter().map(|objection| objection.verdict).max().unwrap_or(Verdict::Pass).as_str(), out);
        objections.into_iter().for_each(|objection| out.finding(finding(test, key, time, objection)));
    }

    fn give_up(&mut self, key: &Key, time: Time, why: &str, out: &mut Output) {
        let Some(case) = self.cases.get_mut(key) else { return };
        case.instance = Instance::default();
        for test in std::mem::take(&mut case.pending).into_iter().map(|test| self.suite.tests[test].get_ref()) {
            count(test, Verdict::Inconclusive.as_str(), out);
            let objection = Objection::new(Verdict::Inconclusive, None, format!("it was not judged: {why}"));
            out.finding(finding(test, key, time, objection));
        }
    }
}

impl Stream for Watcher {
    fn events(&mut self, events: &Events, out: &mut Output) -> Result<()> {
        for (event, case) in events.iter().filter_map(|event| Some((event, event.case()?))) {
            self.settle(event.time().plus(-1), out);
            self.observe(event, (event.process().map(Into::into), case.into()), out);
        }
        Ok(())
    }

    fn advance(&mut self, watermark: Time, out: &mut Output) -> Result<()> {
        self.settle(watermark, out);
        out.gauge("open_cases", "Cases that are being followed.", &[], self.cases.len() as f64);
        Ok(())
    }

    fn reset(&mut self, process: Option<&str>, case: &str) -> Result<()> {
        let key = (process.map(Into::into), case.into());
        self.ending.retain(|(_, ending, _)| *ending != key);
        if let Some(case) = self.cases.remove(&key) {
            self.by_age.remove(&(case.last, key));
        }
        Ok(())
    }

    fn save(&self) -> Result<State> {
        Ok(State { version: STATE_VERSION, bytes: serde_json::to_vec(&(Vec::from_iter(&self.cases), &self.ending))? })
    }

    fn restore(&mut self, state: &State) -> Result<()> {
        let (cases, ending): (Vec<(Key, Case)>, _) = serde_json::from_slice(state.bytes_of_version(STATE_VERSION)?)?;
        self.by_age = cases.iter().map(|(key, case)| (case.last, key.clone())).collect();
        (self.cases, self.ending) = (cases.into_iter().collect(), ending);
        Ok(())
    }
}

fn plain(path: &Path) -> impl Iterator<Item = Component<'_>> {
    path.components().filter(|part| *part != Component::CurDir)
}

fn count(test: &Test, verdict: &str, out: &mut Output) {
    let help = "Cases judged. One that is replayed counts again.";
    out.count("verdicts_total", help, &[("test", &test.name), ("verdict", verdict)], 1.0);
}

fn finding(test: &Test, (process, case): &Key, time: Time, objection: Objection) -> Finding {
    let (step, instance) =
        (objection.assertion.unwrap_or_default(), format!("{}\0{case}", process.as_deref().unwrap_or("")));
    let is_failure = objection.verdict == Verdict::Fail;
    Finding {
        id: Finding::stable_id(&test.name, &instance, &step, 0, FindingKind::Check),
        time,
        rule: test.name.clone(),
        case: case.clone(),
        step,
        kind: FindingKind::Check,
        severity: if is_failure { Severity::Error } else { Severity::Warning },
        status: FindingStatus::Open,
        message: if is_failure { objection.message } else { format!("inconclusive: {}", objection.message) },
        process: process.clone(),
    }
}
