//! BPMN 2.0 processes, translated into nets.
//!
//! Tasks become visible transitions and everything else silent ones. Data and time are not followed, so any branch of
//! a choice may be taken and any timer may fire.

mod activity;
mod elements;
mod flow;
mod scope;
mod simplify;

use roxmltree::Node;

use super::{Fault, xml};
use crate::net::{Diagram, Final, MAX_TOKENS, Marking, Net, Place, Role, Transition};

/// The processes that have content. An empty one stands for a collapsed pool.
pub(super) fn processes<'a, 'i>(definitions: Node<'a, 'i>) -> Vec<Node<'a, 'i>> {
    xml::children(definitions, "process").filter(|&process| elements::has_content(process)).collect()
}

pub(super) fn read(process: Node<'_, '_>) -> Result<Net, Fault> {
    elements::check(process)?;
    let mut builder = Builder::default();
    let (start, end) = (builder.place("the start".into()), builder.place("the end".into()));
    builder.process(process, start, end)?;

    let mut net = builder.net;
    let rooms = net.initial.clone();
    net.initial.set(start, 1);
    net.finals = vec![Final { most: rooms.iter().chain([(end, MAX_TOKENS)]).collect(), least: Marking::of(end, 1) }];
    simplify::simplify(&mut net);
    if net.transitions.iter().all(|transition| transition.role.is_silent()) {
        return Err(xml::refusal(process, "has no tasks"));
    }
    let is_logged =
        |&node: &Node<'_, '_>| elements::kind(node).is_some() || matches!(xml::tag(node), "process" | "sequenceFlow");
    let words = process.descendants().filter(is_logged).flat_map(|node| [xml::id(node).to_owned(), xml::name(node)]);
    let scenery = words.filter(|word| !word.is_empty()).collect();
    net.diagram = Some(Diagram { deployed: process.attribute("isExecutable") == Some("true"), scenery });
    (net.id, net.name) = (xml::id(process).into(), xml::name(process));
    Ok(net)
}

/// The net so far. A sub-process owns the places and transitions made while it is being translated.
#[derive(Default)]
struct Builder {
    net: Net,
    /// What each place is for, by index.
    uses: Vec<Use>,
    rooms: Vec<scope::Room>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    /// It holds BPMN's own tokens.
    Flow,
    /// The same, but an interruption waits for the token to move on.
    Held,
    /// It counts something.
    Counter,
}

impl Builder {
    fn place(&mut self, description: String) -> usize {
        self.place_for(Use::Flow, description)
    }

    fn place_for(&mut self, usage: Use, description: String) -> usize {
        self.uses.push(usage);
        self.net.places.push(Place { id: description, ..Place::default() });
        self.net.places.len() - 1
    }

    /// A transition for `element`, with each place listed as often as its weight.
    fn transition(&mut self, element: Node<'_, '_>, role: Role, from: &[usize], to: &[usize]) -> &mut Transition {
        let marking = |places: &[usize]| {
            let mut marking = Marking::default();
            places.iter().for_each(|&place| marking.set(place, marking.tokens(place) + 1));
            marking
        };
        let (id, name) = (xml::id(element).into(), elements::title(element));
        let index = self.net.transitions.len();
        self.net.transitions.push(Transition {
            id,
            name,
            role,
            preset: marking(from),
            postset: marking(to),
            hidden: false,
        });
        &mut self.net.transitions[index]
    }

    fn silent(&mut self, element: Node<'_, '_>, from: &[usize], to: &[usize]) -> &mut Transition {
        self.transition(element, Role::Silent, from, to)
    }
}
