//! BPMN 2.0 processes, translated into nets.
//!
//! Tasks and events become visible transitions and everything else silent ones. Data and time are not followed, so any
//! branch of a choice may be taken and any timer may fire. Where a net cannot be exact it allows more, and never less.

mod activity;
mod compensation;
mod elements;
mod events;
mod flow;
mod gateway;
mod room;
mod scope;
mod simplify;
mod wait;

use std::sync::Arc;

use foldhash::HashMap;
use roxmltree::{Node, NodeId};

use super::{Fault, xml};
use crate::net::{Diagram, Final, MAX_TOKENS, Marking, Net, Place, Role, Transition};

/// More than any case has of anything, such as instances of a task that run at once.
const PLENTY: i64 = 1_000_000;
/// No more obstacles than this are listed, as finding the line of each takes time.
const MAX_FAULTS: usize = 100;

/// The processes that have content. An empty one stands for a collapsed pool.
pub(super) fn processes<'a, 'i>(definitions: Node<'a, 'i>) -> Vec<Node<'a, 'i>> {
    xml::children(definitions, "process").filter(|&process| elements::has_content(process)).collect()
}

/// A net for each process of the file `source`, or all that is wrong with any.
pub(super) fn read(processes: &[Node<'_, '_>], source: &Arc<str>) -> Result<Vec<Net>, Fault> {
    let mut faults = Fault::default();
    let mut nets = Vec::new();
    for &process in processes {
        elements::check_size(process)?;
        let mut builder = Builder { faults, ..Builder::default() };
        nets.push(builder.translate(process, source.clone()));
        faults = builder.faults;
    }
    if faults.0.is_empty() { Ok(nets) } else { Err(faults) }
}

/// The net so far. An element owns the places that are made while it is being translated.
#[derive(Default)]
struct Builder {
    net: Net,
    /// What each place is for, by index.
    uses: Vec<Use>,
    faults: Fault,
    notes: Vec<String>,
    /// The places that count the runs of the innermost scope.
    runs: scope::Runs,
    /// Whether the element at hand is in a sub-process whose instances run at once.
    is_shared: bool,
    /// Marked by the silent end events of the process, which a log that has end events would have shown.
    unlogged_end: usize,
    /// See [`Diagram::unlogged`].
    unlogged: Vec<[usize; 2]>,
    /// For each event-based gateway, the places that say whether the log shows its events.
    races: HashMap<NodeId, [usize; 2]>,
    /// Marked once compensation has been thrown.
    compensating: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    /// It holds BPMN's own tokens.
    Flow,
    /// The same, but an interruption waits for the token to move on.
    Held,
    /// Its tokens keep nothing from ending, and are dropped when they are in the way.
    Idle,
    /// It counts something, in no scope. A case may end with any number.
    Counter,
}

impl Builder {
    fn translate(&mut self, process: Node<'_, '_>, source: Arc<str>) -> Net {
        let start = self.place("the start".into());
        let end = self.place("the end".into());
        self.unlogged_end = self.counter("an end that was not logged".into());
        self.compensating = self.counter("compensation".into());
        self.net.initial.set(start, 1);
        self.process(process, start, end);
        self.account_for_room();

        let counters = (0..self.uses.len()).filter(|&place| self.uses[place] == Use::Counter);
        let most: Marking = counters.chain([end]).map(|place| (place, MAX_TOKENS)).collect();
        let any_final = Final { least: Marking::of(end, 1), most };
        let mut logged_final = any_final.clone();
        logged_final.most.set(self.unlogged_end, 0);

        let is_logged = |&node: &Node<'_, '_>| {
            elements::kind(node).is_some() || matches!(xml::tag(node), "process" | "sequenceFlow")
        };
        let words =
            process.descendants().filter(is_logged).flat_map(|node| [xml::id(node).to_owned(), xml::name(node)]);
        let mut net = std::mem::take(&mut self.net);
        net.id = xml::id(process).into();
        net.name = xml::name(process);
        net.finals = vec![any_final];
        net.diagram = Some(Diagram {
            sources: vec![source],
            deployed: process.attribute("isExecutable") == Some("true"),
            scenery: words.filter(|word| !word.is_empty()).collect(),
            notes: std::mem::take(&mut self.notes),
            start,
            logged_final,
            unlogged: std::mem::take(&mut self.unlogged),
        });
        simplify::simplify(&mut net);
        net
    }

    fn refuse(&mut self, element: Node<'_, '_>, complaint: &str) {
        if self.faults.0.len() < MAX_FAULTS {
            self.faults.0.extend(xml::refusal(element, complaint).0);
        }
    }

    /// Says what more than the standard the net allows of an element.
    fn note(&mut self, element: Node<'_, '_>, allowance: &str) {
        self.notes.push(format!("`{}` {allowance}", elements::title(element)));
    }

    fn place(&mut self, description: String) -> usize {
        self.place_for(Use::Flow, description)
    }

    fn counter(&mut self, description: String) -> usize {
        self.place_for(Use::Counter, description)
    }

    fn place_for(&mut self, usage: Use, description: String) -> usize {
        let place = self.uses.len();
        self.uses.push(usage);
        self.net.places.push(Place { id: description, hidden: usage == Use::Counter, ..Place::default() });
        place
    }

    /// A token that is dropped from it goes to `dropped_to`, if anywhere.
    fn idle_place(&mut self, description: String, dropped_to: Option<usize>) -> usize {
        let place = self.place_for(Use::Idle, description);
        self.net.transitions.push(Transition {
            role: Role::Cleanup,
            preset: Marking::of(place, 1),
            postset: dropped_to.map(|place| Marking::of(place, 1)).unwrap_or_default(),
            hidden: true,
            ..Transition::default()
        });
        place
    }

    /// A transition for `element`, with each place listed as often as its weight.
    fn transition(&mut self, element: Node<'_, '_>, role: Role, from: &[usize], to: &[usize]) -> &mut Transition {
        let marking = |places: &[usize]| {
            let mut marking = Marking::default();
            places.iter().for_each(|&place| marking.set(place, marking.tokens(place) + 1));
            marking
        };
        let index = self.net.transitions.len();
        self.net.transitions.push(Transition {
            id: xml::id(element).into(),
            name: elements::title(element),
            role,
            preset: marking(from),
            postset: marking(to),
            ..Transition::default()
        });
        &mut self.net.transitions[index]
    }

    fn silent(&mut self, element: Node<'_, '_>, from: &[usize], to: &[usize]) -> &mut Transition {
        self.transition(element, Role::Silent, from, to)
    }
}
