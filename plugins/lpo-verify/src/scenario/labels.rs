//! The transitions that each event may stand for.

use foldhash::HashMap;

use super::{Event, ScenarioError};
use crate::net::{Activities, Net, Role, sole};

pub(super) struct Labels {
    /// The choices that occur.
    choices: Vec<Vec<usize>>,
    /// Each event's choice.
    of_event: Vec<usize>,
    /// Whether the net has silent transitions and the scenario names none.
    pub omits_silent: bool,
}

impl Labels {
    pub fn new<'a>(net: &Net, events: impl Iterator<Item = &'a Event>) -> Result<Self, ScenarioError> {
        let activities = Activities::new(net);
        let silent = silent_transitions(net);
        let omits_silent = net.transitions.iter().any(|transition| transition.role.is_silent());
        let mut labels = Self { choices: Vec::new(), of_event: Vec::new(), omits_silent };
        let mut known: HashMap<&str, usize> = HashMap::default();
        for Event { id, label } in events {
            let choice = *known.entry(label).or_insert(labels.choices.len());
            labels.of_event.push(choice);
            if choice < labels.choices.len() {
                continue;
            }
            if let Some(activity) = activities.find(label) {
                let steps =
                    activities.transitions(activity).iter().filter(|&&t| net.transitions[t].role != Role::Firing);
                labels.choices.push(steps.copied().collect());
            } else if let Some(transitions) = silent.get(label.as_str()) {
                labels.choices.push(transitions.clone());
                labels.omits_silent = false;
            } else {
                let complaint =
                    weir_expr::text::unknown("transition", label, activities.named().map(|a| activities.word(a)));
                return Err(ScenarioError::UnknownLabel { event: id.clone(), complaint });
            }
        }
        Ok(labels)
    }

    pub fn of(&self, event: usize) -> &[usize] {
        &self.choices[self.of_event[event]]
    }

    /// Each event's transition, if nothing is left to choose.
    pub fn certain(&self) -> Option<Vec<usize>> {
        let transitions = (0..self.of_event.len()).map(|event| sole(self.of(event)).copied());
        if self.omits_silent { None } else { transitions.collect() }
    }
}

/// By id and name. Those of a translated diagram are not the user's, and cannot be named.
fn silent_transitions(net: &Net) -> HashMap<&str, Vec<usize>> {
    let mut found: HashMap<&str, Vec<usize>> = HashMap::default();
    for (i, transition) in net.transitions.iter().enumerate() {
        if transition.role.is_silent() && net.diagram.is_none() {
            found.entry(&transition.id).or_default().push(i);
            if transition.name != transition.id {
                found.entry(&transition.name).or_default().push(i);
            }
        }
    }
    found
}
