//! Compensation. A handler may run once for each run of its activity, at any time after compensation was thrown.
//!
//! Engines differ in which activities a throw reaches and in whether it waits. So a handler is in no scope, and is
//! never required.

use foldhash::HashMap;
use roxmltree::{Node, NodeId};

use super::Builder;
use super::elements::{self, Kind, Repetition, is_set, title, unprefixed};
use super::events::is_compensation;
use super::flow::Wired;
use crate::net::Role;
use crate::read::xml::{id, tag};

/// The compensation handlers of one scope.
#[derive(Default)]
pub(super) struct Handlers {
    /// Each with the place that counts the runs of its activity, if both are plain tasks.
    runs_by_handler: HashMap<NodeId, Option<usize>>,
    runs_by_activity: HashMap<NodeId, Vec<usize>>,
}

impl Handlers {
    pub fn has(&self, node: Node<'_, '_>) -> bool {
        self.runs_by_handler.contains_key(&node.id())
    }

    /// The place at which a node begins, after its run has been counted.
    pub fn count_entry(&self, builder: &mut Builder, wired: &Wired<'_, '_>) -> usize {
        let Some(counters) = self.runs_by_activity.get(&wired.node.id()) else { return wired.entries[0] };
        let counted = builder.place(format!("before {}", title(wired.node)));
        builder.silent(wired.node, &wired.entries, &[&counters[..], &[counted]].concat());
        counted
    }
}

impl Builder {
    pub(super) fn compensation_handlers(&mut self, container: Node<'_, '_>, nodes: &[Wired<'_, '_>]) -> Handlers {
        let mut handlers = Handlers::default();
        let marked = nodes.iter().filter(|wired| is_set(wired.node, "isForCompensation") && wired.incoming.is_empty());
        handlers.runs_by_handler.extend(marked.map(|wired| (wired.node.id(), None)));
        if !nodes.iter().any(|wired| wired.kind == Kind::Boundary && is_compensation(wired.node)) {
            return handlers;
        }
        let by_id = HashMap::from_iter(nodes.iter().map(|wired| (id(wired.node), wired)));
        let find = |node: Node<'_, '_>, attribute| by_id.get(unprefixed(node.attribute(attribute)?)).copied();
        let is_plain =
            |wired: &Wired<'_, '_>| wired.kind == Kind::Task && elements::repetition(wired.node) == Repetition::Once;
        // Tools put an association in the scope of its ends, or anywhere above that.
        let associations =
            container.ancestors().flat_map(|above| above.children()).filter(|&node| tag(node) == "association");
        for association in associations {
            let Some((event, handler)) = find(association, "sourceRef").zip(find(association, "targetRef")) else {
                continue;
            };
            if event.kind != Kind::Boundary || !is_compensation(event.node) || !handler.incoming.is_empty() {
                continue;
            }
            let activity = find(event.node, "attachedToRef").filter(|activity| is_plain(activity) && is_plain(handler));
            let counter = handlers.runs_by_handler.entry(handler.node.id()).or_default();
            if let Some(activity) = activity {
                let runs = *counter.get_or_insert_with(|| self.counter(format!("runs of {}", title(activity.node))));
                handlers.runs_by_activity.entry(activity.node.id()).or_default().push(runs);
            }
        }
        handlers
    }

    pub(super) fn compensate(&mut self, handler: Node<'_, '_>, handlers: &Handlers) {
        let Some(&Some(runs)) = handlers.runs_by_handler.get(&handler.id()) else {
            return self.compensate_freely(handler);
        };
        self.note(handler, "compensates: it may run after compensation is thrown, and need not");
        self.transition(handler, Role::Step, &[runs, self.compensating], &[self.compensating]);
    }

    /// Lets the tasks of a handler run in any order and number.
    pub(super) fn compensate_freely(&mut self, handler: Node<'_, '_>) {
        self.note(handler, "compensates: it may run any number of times after compensation is thrown");
        for (task, _) in elements::within(handler).filter(|&(_, kind)| kind == Kind::Task) {
            self.transition(task, Role::Step, &[self.compensating], &[self.compensating]);
        }
    }
}
