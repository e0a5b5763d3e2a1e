//! Says why a step could not happen, and what could have.

use serde::{Deserialize, Serialize};
use weir_report::wording::{abridged, joined};
use weir_schemas::Time;

use super::automaton::{Automaton, Move, Outlook, State};
use super::history::{Edge, History, STRANGER};

const MAX_LISTED: usize = 8;

/// The first step of a case that its model does not allow.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Deviation {
    pub time: Time,
    pub step: String,
    /// What is wrong with the step, in words that are the same for cases that go wrong in the same way.
    pub cause: String,
    /// What could have started instead.
    pub expected: Vec<String>,
    /// The step and occurrence in its finding's id.
    pub raised_for: (String, u64),
}

impl Deviation {
    /// For a history that has been run up to its last mark, whose activity is `step`.
    pub fn at_last_mark(history: &History, step: &str, automaton: &mut Automaton) -> Self {
        let index = history.marks.len() - 1;
        let (mark, before) = (&history.marks[index], &history.marks[..index]);
        let state = history.state_before(index);
        let word = |automaton: &Automaton, activity: u32| automaton.activities.word(activity as usize).to_owned();
        let cause = if mark.activity == STRANGER {
            "is not in the model".to_owned()
        } else if mark.edge == Edge::End {
            "ended well, though the case had gone on as if it were interrupted".to_owned()
        } else if automaton.outlook(state) == Ok(Outlook::MustEnd) {
            "happened after the case was complete".to_owned()
        } else if let Some(overlap) = overlap(automaton, state, mark.activity) {
            overlap
        } else if let Some(last) = before.iter().rfind(|mark| matches!(mark.edge, Edge::End | Edge::Whole)) {
            format!("cannot happen after `{}`", word(automaton, last.activity))
        } else {
            "cannot happen first".to_owned()
        };
        let occurrence =
            before.iter().filter(|other| other.activity == mark.activity && other.edge != Edge::End).count();
        let expected = expected(automaton, state);
        Self { time: mark.time, step: step.into(), cause, expected, raised_for: (step.into(), occurrence as u64) }
    }

    pub fn message(&self) -> String {
        match &self.expected[..] {
            [] => format!("`{}` {}; nothing could have started", self.step, self.cause),
            expected => format!("`{}` {}; {} could have started", self.step, self.cause, list(expected, "or")),
        }
    }
}

/// The names of the activities that can start.
pub(super) fn expected(automaton: &mut Automaton, state: State) -> Vec<String> {
    automaton.expected(state).into_iter().map(|activity| automaton.activities.word(activity).into()).collect()
}

/// The names of the activities that are running.
pub(super) fn running(automaton: &Automaton, state: State) -> Vec<String> {
    let running = automaton.possibilities(state)[0].running.iter();
    let mut names: Vec<String> = running.map(|&(a, _)| automaton.activities.word(a as usize).into()).collect();
    names.dedup();
    names
}

/// Names in quotes, with `conjunction` before the last.
pub(super) fn list(names: &[String], conjunction: &str) -> String {
    joined(&abridged(names.iter().map(|name| format!("`{name}`")), MAX_LISTED), conjunction)
}

/// The cause, if the step would have fitted had it waited for one that was running, or for all.
fn overlap(automaton: &mut Automaton, state: State, activity: u32) -> Option<String> {
    let all: Vec<u32> = automaton.possibilities(state)[0].running.iter().map(|&(activity, _)| activity).collect();
    let mut fits_after = |awaited: &[u32]| {
        let end = |state, &activity| automaton.step(state, Move::End { activity, younger: 0, failed: false });
        awaited.iter().try_fold(state, end).and_then(|state| automaton.step(state, Move::Start(activity))).is_ok()
    };
    let single = all.chunk_by(|a, b| a == b).map(|same| &same[..1]).find(|awaited| fits_after(awaited));
    let (names, resource) = match single {
        Some(&[other]) => {
            (vec![automaton.activities.word(other as usize).into()], shared(automaton, state, activity, other))
        }
        _ if !all.is_empty() && fits_after(&all) => (running(automaton, state), None),
        _ => return None,
    };
    let names = list(&names, "and");
    Some(match resource {
        Some(place) => format!("overlapped {names}, and both need `{place}`"),
        None => format!("started before {names} had ended"),
    })
}

/// A named place that `activity` lacks, and that `other` has borrowed.
fn shared(automaton: &Automaton, state: State, activity: u32, other: u32) -> Option<String> {
    let net = automaton.net();
    let transitions =
        |activity: u32| automaton.activities.transitions(activity as usize).iter().map(|&t| &net.transitions[t]);
    let is_borrowed = |place| transitions(other).any(|t| t.preset.tokens(place) > 0 && t.postset.tokens(place) > 0);
    let marking = &automaton.possibilities(state)[0].marking;
    let place = transitions(activity).flat_map(|t| marking.lacking(&t.preset)).find(|&place| is_borrowed(place))?;
    net.diagram.is_none().then(|| net.place_names()[place].into())
}
