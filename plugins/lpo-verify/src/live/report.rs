//! Verdicts as rows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use weir_schemas::Time;

use super::automaton::Automaton;
use super::case::{Case, Progress};
use super::deviation::{expected, list, running, still_running};
use super::entry::Entry;
use super::routes::Monitor;

weir_schemas::words! {
    /// How a case stands to its model.
    pub enum Conformance {
        /// Every step was allowed, and it is at a final marking.
        Fits = "fits",
        /// Every step was allowed, but it is not at a final marking.
        Incomplete = "incomplete",
        /// A step was not allowed.
        Violates = "violates",
        /// There is no telling, as when the budget did not suffice.
        Unknown = "unknown",
        /// Every step was allowed, and its engine ended it from outside.
        Cancelled = "cancelled",
    }
}

impl Conformance {
    pub(super) fn of(progress: &Progress) -> Self {
        match progress {
            Progress::MayEnd | Progress::Finished => Self::Fits,
            Progress::Unfinished => Self::Incomplete,
            Progress::Violates(_) => Self::Violates,
            Progress::Unsure | Progress::Unknown(_) => Self::Unknown,
            Progress::Cancelled => Self::Cancelled,
        }
    }
}

weir_schemas::table! {
    /// The verdict on a case.
    #[derive(Clone, Debug, PartialEq)]
    pub struct CaseReport {
        /// The case.
        pub case: String,
        /// How it stands.
        pub verdict: Conformance,
        /// Its process, if it has one.
        pub process: Option<String>,
        /// Its model.
        pub model: String,
        /// How many of its executions have ended.
        pub steps: u64,
        /// When it deviated, or else when its newest step was.
        pub time: Time,
        /// The first step that was not allowed.
        pub step: Option<String>,
        /// What is wrong with that step.
        pub cause: Option<String>,
        /// What could have started instead, or in an incomplete case can start next.
        pub expected: Vec<String>,
        /// The verdict in words, unless it fits.
        pub message: Option<String>,
        /// What the model calls that step, where the log has its id.
        pub step_name: Option<String>,
    }
}

impl CaseReport {
    /// `waiting` is from [`waiting`], where that is wanted.
    pub(super) fn of(entry: &Entry, model: &Monitor, waiting: Option<(Vec<String>, String)>) -> Self {
        let (expected, message) = waiting.unzip();
        let report = Self {
            case: entry.name.to_string(),
            verdict: Conformance::of(&entry.case.progress),
            process: entry.process.as_deref().map(String::from),
            model: model.name.clone(),
            steps: entry.case.steps,
            time: entry.newest,
            step: None,
            cause: None,
            expected: expected.unwrap_or_default(),
            message,
            step_name: None,
        };
        match &entry.case.progress {
            Progress::Violates(deviation) => Self {
                time: deviation.time,
                step: Some(deviation.step.clone()),
                cause: Some(deviation.cause.clone()),
                expected: deviation.expected.clone(),
                message: Some(deviation.message(&model.automaton.activities)),
                step_name: Some(deviation.name(&model.automaton.activities).into()),
                ..report
            },
            Progress::Unknown(reason) => Self { message: Some(reason.to_string()), ..report },
            Progress::Unsure => {
                let message = "every step was allowed, but the search for a final marking passed the budget";
                Self { message: Some(message.into()), ..report }
            }
            _ => report,
        }
    }
}

/// For an incomplete case, what can start next and a message about it.
pub(super) fn waiting(case: &mut Case, automaton: &mut Automaton) -> Option<(Vec<String>, String)> {
    let state = case.waiting_state(automaton)?;
    let (next, running) = (expected(automaton, state), running(automaton, state));
    let may_stop = automaton.outlook(state).is_ok_and(|outlook| outlook.may_stop);
    let message = match (&running[..], &next[..]) {
        ([], []) if may_stop => "the case has not reached an end event".to_owned(),
        ([], []) => "the case is stuck: it is not at its end, and nothing can start".to_owned(),
        ([], next) => format!("the case is waiting for {}", list(next, "or")),
        (running, _) => still_running(running),
    };
    Some((next, message))
}

weir_schemas::table! {
    /// A way in which cases deviate.
    #[derive(Clone, Debug, PartialEq)]
    pub struct DeviationCount {
        /// The model.
        pub model: String,
        /// The first step that was not allowed, as the model calls it.
        pub step: String,
        /// What is wrong with it.
        pub cause: String,
        /// How many cases.
        pub cases: u64,
        /// One of them.
        pub example: String,
    }
}

/// The deviations in some reports, commonest first.
pub fn count_deviations(reports: &[CaseReport]) -> Vec<DeviationCount> {
    let mut counts = BTreeMap::new();
    for report in reports {
        let CaseReport { model, case, step_name: Some(step), cause: Some(cause), .. } = report else { continue };
        let first = || DeviationCount {
            model: model.clone(),
            step: step.clone(),
            cause: cause.clone(),
            cases: 0,
            example: case.clone(),
        };
        counts.entry((model, step, cause)).or_insert_with(first).cases += 1;
    }
    let mut rows = Vec::from_iter(counts.into_values());
    rows.sort_by_key(|row| Reverse(row.cases));
    rows
}
