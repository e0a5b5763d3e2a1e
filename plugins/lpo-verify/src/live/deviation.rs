//! Says why a step could not happen, and what could have.

use serde::{Deserialize, Serialize};
use weir_report::wording::{abridged, joined};
use weir_schemas::Time;

use super::automaton::{Automaton, Move, Outcome, State};
use super::history::{CALL, Edge, Halt, History, Mark, STRANGER};
use crate::net::{Activities, Role};

const MAX_LISTED: usize = 8;

/// The first step of a case that its model does not allow.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Deviation {
    pub time: Time,
    /// As the log has it.
    pub step: String,
    /// What is wrong with the step, in words that are the same for cases that go wrong in the same way.
    pub cause: String,
    /// What could have started instead.
    pub expected: Vec<String>,
    /// The step and occurrence in its finding's id.
    pub raised_for: (String, u64),
}

impl Deviation {
    /// For a history that has halted at a mark, whose activity is `step`.
    pub fn at(history: &History, halt: &Halt, step: &str, automaton: &mut Automaton) -> Self {
        let &Halt { index, state, last, .. } = halt;
        let mark = &history.marks[index];
        let is_step =
            |mark: &Mark| mark.activity != CALL && automaton.activities.role(mark.activity as usize) != Role::Arming;
        let has_ended = |mark: &&Mark| matches!(mark.edge, Edge::End | Edge::Whole) && is_step(mark);
        let last = history.past().iter().chain(&last).rfind(has_ended);
        let outlook = automaton.outlook(state).unwrap_or_default();
        let has_shown_end = last.is_some_and(|last| automaton.activities.role(last.activity as usize) == Role::End);
        let is_complete = !outlook.is_running && (outlook.must_stop || (has_shown_end && outlook.has_shown_end));
        let cause = if mark.activity == STRANGER {
            "is not in the model".to_owned()
        } else if mark.edge == Edge::End {
            "ended well, though the case had gone on as if it were interrupted".to_owned()
        } else if is_complete {
            "happened after the case was complete".to_owned()
        } else if let Some(overlap) = overlap(automaton, state, mark.activity, last.is_none()) {
            overlap
        } else if let Some(last) = last {
            let how = if last.outcome == Outcome::Cancelled { ", which was cancelled" } else { "" };
            let running = Some(running(automaton, state)).filter(|names| !names.is_empty());
            let beside = running.map(|names| format!(", while {}", still_running(&names))).unwrap_or_default();
            format!("cannot happen after `{}`{how}{beside}", automaton.activities.name(last.activity as usize))
        } else {
            "cannot happen first".to_owned()
        };
        let before = history.marks[..index].iter();
        let occurrence = before.filter(|other| other.activity == mark.activity && other.edge != Edge::End).count();
        let expected = expected(automaton, state);
        Self { time: mark.time, step: step.into(), cause, expected, raised_for: (step.into(), occurrence as u64) }
    }

    /// What the model calls its step.
    pub fn name<'a>(&'a self, activities: &'a Activities) -> &'a str {
        activities.find(&self.step).map_or(&self.step, |activity| activities.name(activity))
    }

    pub fn message(&self, activities: &Activities) -> String {
        let instead = if self.expected.is_empty() { "nothing".into() } else { list(&self.expected, "or") };
        format!("`{}` {}; {instead} could have started", self.name(activities), self.cause)
    }
}

/// The names of the activities that can start.
pub(super) fn expected(automaton: &mut Automaton, state: State) -> Vec<String> {
    automaton.expected(state).into_iter().map(|activity| automaton.activities.word(activity).into()).collect()
}

/// The names of the activities that are running.
pub(super) fn running(automaton: &Automaton, state: State) -> Vec<String> {
    let running = automaton.possibilities(state)[0].running.iter();
    let mut names: Vec<String> = running.map(|&(a, _)| automaton.activities.name(a as usize).into()).collect();
    names.dedup();
    names
}

/// Names in quotes, with `conjunction` before the last.
pub(super) fn list(names: &[String], conjunction: &str) -> String {
    joined(&abridged(names.iter().map(|name| format!("`{name}`")), MAX_LISTED), conjunction)
}

/// The cause, if that is a step that is running: one that it should have waited for, itself, or any if none has ended.
fn overlap(automaton: &mut Automaton, state: State, activity: u32, is_first: bool) -> Option<String> {
    let all: Vec<u32> = automaton.possibilities(state)[0].running.iter().map(|&(activity, _)| activity).collect();
    let mut fits_after = |awaited: &[u32]| {
        let end = |state, &activity| automaton.step(state, Move::End { activity, younger: 0, outcome: Outcome::Done });
        awaited.iter().try_fold(state, end).and_then(|state| automaton.step(state, Move::Start(activity))).is_ok()
    };
    let single = all.chunk_by(|a, b| a == b).map(|same| same[0]).find(|&awaited| fits_after(&[awaited]));
    let names = match single.or(all.contains(&activity).then_some(activity)) {
        Some(other) => vec![automaton.activities.name(other as usize).into()],
        None if !all.is_empty() && (is_first || fits_after(&all)) => running(automaton, state),
        None => return None,
    };
    Some(match single.and_then(|other| shared(automaton, state, activity, other)) {
        Some(place) => format!("overlapped {}, and both need `{place}`", list(&names, "and")),
        None => format!("cannot start while {}", still_running(&names)),
    })
}

pub(super) fn still_running(names: &[String]) -> String {
    format!("{} {} still running", list(names, "and"), if names.len() == 1 { "is" } else { "are" })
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
