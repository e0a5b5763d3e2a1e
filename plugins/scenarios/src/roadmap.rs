//! Runs a suite in the order of its features, and skips what a failure has already explained.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::judge::{Crowd, Objection, Verdict};
use crate::suite::{Suite, Test};

/// One test, tried.
pub struct Trial {
    pub objections: Vec<Objection>,
    pub crowd: Arc<Crowd>,
    /// The end of what the driver wrote there.
    pub stderr: String,
}

impl Trial {
    pub fn inconclusive(why: &str) -> Self {
        let objections = vec![Objection::new(Verdict::Inconclusive, None, why)];
        Self { objections, crowd: Crowd::new(Vec::new()), stderr: String::new() }
    }
}

weir_schemas::words! {
    /// Of a test or a feature, from best to worst.
    pub enum Standing {
        Untested = "untested",
        Pass = "pass",
        Blocked = "blocked",
        Inconclusive = "inconclusive",
        Fail = "fail",
    }
}

pub struct FeatureResult<'s> {
    /// Absent for the tests that name no feature.
    pub name: Option<&'s str>,
    pub title: &'s str,
    pub standing: Standing,
    /// The features, needed directly or not, that were tried and did not pass.
    pub blocked_by: BTreeSet<&'s str>,
    pub tests: Vec<TestResult<'s>>,
}

pub struct TestResult<'s> {
    pub test: &'s Test,
    pub standing: Standing,
    pub seconds: f64,
    /// Absent if it was blocked.
    pub trial: Option<Trial>,
}

/// `try_test` also says how many seconds it took.
pub fn follow<'s>(suite: &'s Suite, mut try_test: impl FnMut(&'s Test) -> (Trial, f64)) -> Vec<FeatureResult<'s>> {
    let mut causes: HashMap<&str, BTreeSet<&str>> = HashMap::new();
    let mut results = Vec::new();
    let declared =
        suite.features.iter().map(|(name, feature)| (Some(name.as_str()), feature.title.as_str(), &feature.needs[..]));
    for (name, title, needs) in declared.chain([(None, "", &[][..])]) {
        let blocked_by: BTreeSet<&str> =
            needs.iter().filter_map(|need| causes.get(need.as_str())).flatten().copied().collect();
        let own = suite.tests().filter(|test| test.feature.as_deref() == name);
        let tests: Vec<_> =
            own.map(|test| TestResult::new(test, blocked_by.is_empty().then(|| try_test(test)))).collect();
        let standing = tests.iter().map(|test| test.standing).max().unwrap_or(Standing::Untested);
        if let Some(name) = name {
            causes.insert(name, if standing > Standing::Blocked { [name].into() } else { blocked_by.clone() });
        }
        if name.is_some() || !tests.is_empty() {
            results.push(FeatureResult { name, title, standing, blocked_by, tests });
        }
    }
    results
}

impl<'s> TestResult<'s> {
    fn new(test: &'s Test, tried: Option<(Trial, f64)>) -> Self {
        let Some((mut trial, seconds)) = tried else {
            return Self { test, standing: Standing::Blocked, seconds: 0.0, trial: None };
        };
        trial.objections.sort_by_key(|objection| std::cmp::Reverse(objection.verdict));
        let standing = match trial.objections.first().map_or(Verdict::Pass, |worst| worst.verdict) {
            Verdict::Pass => Standing::Pass,
            Verdict::Inconclusive => Standing::Inconclusive,
            Verdict::Fail => Standing::Fail,
        };
        Self { test, standing, seconds, trial: Some(trial) }
    }
}
