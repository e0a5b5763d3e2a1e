//! Decides whether a scenario, a labelled partial order (LPO), is an execution of a net.
//!
//! It is when every set of concurrent events can fire together once all that precedes them has. That holds place by
//! place, and for one place it holds when tokens can flow along the order from where they are given to where they are
//! taken: the compact token flows of Bergenthum and Lorenz.

mod completion;
mod flow;
mod labels;
mod lpo;
mod necessity;
mod network;
mod order;
mod prefix;
mod process;
mod region;
mod tagged;

use serde::Deserialize;
use weir_report::wording::abridged;

use crate::net::{MAX_TOKENS, Net};
use completion::Completion;
use labels::Labels;
use lpo::Lpo;
use order::Order;

/// Events and their order.
#[derive(Clone, Debug, Default)]
pub struct Scenario {
    /// The events. All else refers to them by index.
    pub events: Vec<Event>,
    /// Pairs of an earlier and a later event. The order is their transitive closure.
    pub order: Vec<(usize, usize)>,
    /// What its file says of it as a test.
    pub expect: Option<Expectation>,
}

/// An event of a scenario.
#[derive(Clone, Debug)]
pub struct Event {
    /// What tells it from the others.
    pub id: String,
    /// The name or id of its transition.
    pub label: String,
}

/// Whether a net should allow a scenario.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Expectation {
    /// It should.
    Required,
    /// It should not.
    Forbidden,
}

/// What is known about a scenario in a net.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    /// The scenario's Hasse diagram: the pairs that no others imply.
    pub arcs: Vec<(usize, usize)>,
    /// Executable events, each after those that precede it. All of them, unless there is a `blockage`.
    pub prefix: Vec<usize>,
    /// A process of the prefix.
    pub process: Process,
    /// Of an executable scenario, the arcs that it can do without, one at a time.
    pub redundant: Vec<(usize, usize)>,
    /// Why it is not executable.
    pub blockage: Option<Blockage>,
    /// For how many places firing forwards and backwards left it to a maximum flow to decide.
    pub max_flows: usize,
}

/// Events that directly follow the prefix and cannot fire together.
#[derive(Clone, Debug, Default)]
pub struct Blockage {
    /// Those that take from the place.
    pub blocked: Vec<usize>,
    /// The place.
    pub place: usize,
    /// Its tokens after the prefix.
    pub tokens: i64,
    /// What the blocked events need of it.
    pub needed: i64,
    /// The other events that directly follow the prefix.
    pub following: Vec<usize>,
    /// Every place that runs short somewhere in the scenario.
    pub short_places: Vec<usize>,
    /// Whether the prefix was grown to its end, as it is unless the scenario is very large and has many faults.
    pub is_maximal: bool,
}

/// An occurrence net.
#[derive(Clone, Debug, Default)]
pub struct Process {
    /// Its events, each after its causes.
    pub firings: Vec<Firing>,
    /// Its conditions. Those with the same place, giver and taker are listed as one.
    pub conditions: Vec<Condition>,
}

/// An occurrence of a transition.
#[derive(Clone, Copy, Debug)]
pub struct Firing {
    /// The transition.
    pub transition: usize,
    /// The scenario's event, unless this is a silent step that the scenario leaves out.
    pub event: Option<usize>,
}

/// Tokens on their way from one firing to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Condition {
    /// Where they lie.
    pub place: usize,
    /// The firing that gave them, unless they were there at first.
    pub from: Option<usize>,
    /// The firing that takes them, unless they are left at the end.
    pub to: Option<usize>,
    /// How many.
    pub tokens: i64,
}

/// Why a scenario has no verdict.
#[derive(Debug, thiserror::Error)]
pub enum ScenarioError {
    /// The ids along a cycle.
    #[error("the order has a cycle: {0}")]
    Cycle(String),
    /// An event stands for no transition.
    #[error("event `{event}` has an unknown label: {complaint}")]
    UnknownLabel {
        /// The event's id.
        event: String,
        /// Its label, and any transition with much the same name.
        complaint: String,
    },
    /// Too many tokens pass through that place.
    #[error("place `{0}` overflows: over {MAX_TOKENS} tokens pass through it")]
    Overflow(String),
    /// The search among silent and duplicate transitions passed its budget.
    #[error(
        "the verdict is unknown: there are too many ways to choose silent and duplicate transitions; \
         label each event with a transition's id, and list the silent ones too"
    )]
    Undecided,
}

/// Verifies a scenario, in about linear time if each event names one transition and no silent ones are left out.
pub fn verify(net: &Net, scenario: &Scenario) -> Result<Verdict, ScenarioError> {
    let (order, events) =
        Order::new(scenario.events.len(), &scenario.order).map_err(|cycle| cycle_error(scenario, &cycle))?;
    let labels = Labels::new(net, events.iter().map(|&event| &scenario.events[event]))?;
    let mut verdict = match labels.certain() {
        Some(transitions) => Lpo::new(net, &order, &transitions)?.verdict(),
        None => Completion::new(net, &order, &labels)?.verdict()?,
    };
    verdict.arcs = order.arcs().collect();
    if let Some(blockage) = &mut verdict.blockage {
        blockage.following = order.successors_of(&verdict.prefix);
        blockage.following.retain(|event| blockage.blocked.binary_search(event).is_err());
    }
    verdict.renumber(&events);
    Ok(verdict)
}

fn cycle_error(scenario: &Scenario, cycle: &[usize]) -> ScenarioError {
    const SHOWN: usize = 12;
    let id = |&event: &usize| format!("`{}`", scenario.events[event].id);
    let mut ids = abridged(cycle.iter().map(id), SHOWN);
    ids.extend(cycle.first().map(id));
    ScenarioError::Cycle(ids.join(" -> "))
}

impl Verdict {
    /// Whether the scenario is an execution of the net.
    pub fn is_executable(&self) -> bool {
        self.blockage.is_none()
    }

    /// Whether it is one, and none has less order.
    pub fn is_minimal(&self) -> bool {
        self.is_executable() && self.redundant.is_empty()
    }

    fn renumber(&mut self, number: &[usize]) {
        let pairs = self.arcs.iter_mut().chain(&mut self.redundant).flat_map(|(a, b)| [a, b]);
        let fired = self.process.firings.iter_mut().filter_map(|firing| firing.event.as_mut());
        let waiting = self.blockage.iter_mut().flat_map(|b| b.blocked.iter_mut().chain(&mut b.following));
        pairs.chain(fired).chain(waiting).chain(&mut self.prefix).for_each(|event| *event = number[*event]);
    }
}
