//! The flow nodes and sequence flows of one process or sub-process.

use std::ops::Range;

use foldhash::HashMap;
use roxmltree::Node;

use super::elements::{self, Kind, is_event_sub_process, is_set, title, unprefixed};
use super::events::{self, Thrown, link};
use super::scope::{Body, Catch, Throw, is_interrupting_handler};
use super::{Builder, PLENTY};
use crate::net::Role;
use crate::read::xml::{children, id, tag};

/// A flow node with the places around it.
pub(super) struct Wired<'a, 'i> {
    pub node: Node<'a, 'i>,
    pub kind: Kind,
    /// One place, where flows merge; for a gateway that joins, one for each flow.
    pub entries: Vec<usize>,
    pub exit: usize,
    pub incoming: Vec<Flow<'a, 'i>>,
    pub outgoing: Vec<Flow<'a, 'i>>,
    pub boundaries: Vec<Boundary<'a, 'i>>,
    /// The places between its entries and its exit.
    pub inner: Range<usize>,
}

/// A sequence flow between two of the wired nodes.
#[derive(Clone, Copy)]
pub(super) struct Flow<'a, 'i> {
    pub element: Node<'a, 'i>,
    pub source: usize,
    /// The entry that it leads to.
    pub place: usize,
}

/// A boundary event, and the flow that leaves it if there is just one.
#[derive(Clone, Copy)]
pub(super) struct Boundary<'a, 'i> {
    pub catch: Catch<'a, 'i>,
    pub flow: Option<Node<'a, 'i>>,
}

impl Builder {
    /// The content of a container, but for the event sub-processes that interrupt it.
    pub(super) fn body<'a, 'i>(&mut self, container: Node<'a, 'i>) -> Body<'a, 'i> {
        let mut body = self.empty_body(container);
        let mut nodes = self.wire(container);
        let handlers = self.compensation_handlers(container, &nodes);
        let begun = self.listen(container, &mut body);
        self.start(container, begun, &nodes, &mut body);
        let mut undecided = HashMap::default();
        for index in 0..nodes.len() {
            let first = self.uses.len();
            if handlers.has(nodes[index].node) {
                self.compensate(nodes[index].node, &handlers);
                continue;
            }
            let entry = handlers.count_entry(self, &nodes[index]);
            self.node(&nodes[index], entry, &nodes, &mut body);
            nodes[index].inner = first..self.uses.len();
            self.leave(&nodes[index], &mut body, &mut undecided);
        }
        for join in (0..nodes.len()).filter(|&index| nodes[index].joins_inclusively()) {
            self.join_inclusively(join, &nodes, &undecided);
            body.counts_runs = true;
        }
        body
    }

    fn wire<'a, 'i>(&mut self, container: Node<'a, 'i>) -> Vec<Wired<'a, 'i>> {
        let mut nodes = Vec::new();
        let mut index = HashMap::default();
        let own = container.children().filter(|&node| !is_event_sub_process(node));
        for (node, kind) in own.filter_map(|node| Some((node, elements::kind(node)?))) {
            if index.insert(id(node), nodes.len()).is_some() {
                self.refuse(node, "repeats an id");
            }
            let [entry, exit] = ["before", "after"].map(|side| self.place(format!("{side} {}", title(node))));
            let (incoming, outgoing, boundaries) = Default::default();
            nodes.push(Wired { node, kind, entries: vec![entry], exit, incoming, outgoing, boundaries, inner: 0..0 });
        }
        let find = |node: Node<'_, '_>, attribute| {
            let name = node.attribute(attribute)?;
            index.get(name).or_else(|| index.get(unprefixed(name))).copied()
        };
        for element in children(container, "sequenceFlow") {
            match (find(element, "sourceRef"), find(element, "targetRef")) {
                (Some(source), Some(target)) => self.connect(element, source, target, &mut nodes),
                (source, target) => {
                    let [source, target] = [source, target].map(|end| end.map(|end| nodes[end].node));
                    self.refuse_flow(element, source, target);
                }
            }
        }
        for boundary in (0..nodes.len()).filter(|&index| nodes[index].kind == Kind::Boundary).collect::<Vec<_>>() {
            let Wired { node: event, exit, ref outgoing, .. } = nodes[boundary];
            let flow = crate::net::sole(outgoing).map(|flow| flow.element);
            match find(event, "attachedToRef").filter(|&host| matches!(nodes[host].kind, Kind::Task | Kind::SubProcess))
            {
                Some(_) if events::is_compensation(event) => {}
                Some(host) => nodes[host].boundaries.push(Boundary { catch: Catch { event, exit }, flow }),
                None if outgoing.is_empty() => {}
                None => self.refuse(event, &format!("is attached to no activity of `{}`", title(container))),
            }
        }
        nodes
    }

    fn connect<'a, 'i>(&mut self, element: Node<'a, 'i>, source: usize, target: usize, nodes: &mut [Wired<'a, 'i>]) {
        let target = &mut nodes[target];
        if !target.incoming.is_empty() && matches!(target.kind, Kind::Parallel | Kind::Inclusive) {
            target.entries.push(self.place(format!("before {}", title(target.node))));
        }
        let flow = Flow { element, source, place: target.entries[target.entries.len() - 1] };
        target.incoming.push(flow);
        nodes[source].outgoing.push(flow);
    }

    /// A flow that touches no node of its scope changes nothing, and is let be.
    fn refuse_flow(&mut self, flow: Node<'_, '_>, source: Option<Node<'_, '_>>, target: Option<Node<'_, '_>>) {
        let (known, end, attribute) = match (source, target) {
            (Some(source), _) => (format!("from `{}`", title(source)), "target", "targetRef"),
            (_, Some(target)) => (format!("to `{}`", title(target)), "source", "sourceRef"),
            (None, None) => return,
        };
        let complaint = match flow.attribute(attribute).filter(|name| !name.is_empty()) {
            None => format!("{known} has no {end}"),
            Some(name) => {
                let container = flow.parent().map(title).unwrap_or_default();
                format!("{known} dangles: `{container}` has no element `{name}`")
            }
        };
        self.refuse(flow, &complaint);
    }

    /// Lets the event sub-processes that do not interrupt start at any time. Returns the place after that.
    fn listen<'a, 'i>(&mut self, container: Node<'a, 'i>, body: &mut Body<'a, 'i>) -> usize {
        let mut begun = body.begin;
        // Flowable does not interrupt for an escalation, whatever the model says.
        let is_escalation = |event| matches!(Thrown::by(event), Some(Thrown::Escalation(_)));
        let listens = |&node: &Node<'a, 'i>| {
            is_event_sub_process(node)
                && (!is_interrupting_handler(node) || children(node, "startEvent").any(is_escalation))
        };
        for handler in container.children().filter(listens) {
            let events = Vec::from_iter(children(handler, "startEvent"));
            if events.iter().any(|&event| events::is_compensation(event)) {
                self.compensate_freely(handler);
                continue;
            }
            let entry = self.place(format!("before {}", title(handler)));
            for &event in if events.is_empty() { std::slice::from_ref(&handler) } else { &events } {
                begun = self.arm(begun, Boundary { catch: Catch { event, exit: entry }, flow: None });
            }
            body.listeners.extend(events);
            body.splits = true;
            self.activity(handler, entry, body.ended, &[], body);
        }
        begun
    }

    /// Any one start event begins it. Without start events, all that nothing leads to begin together.
    fn start(&mut self, container: Node<'_, '_>, begun: usize, nodes: &[Wired<'_, '_>], body: &mut Body<'_, '_>) {
        let starts = Vec::from_iter(nodes.iter().filter(|w| w.kind == Kind::Start || is_set(w.node, "instantiate")));
        for start in &starts {
            self.silent(start.node, &[begun], &start.entries[..1]);
        }
        if starts.iter().any(|start| start.kind == Kind::Start || start.incoming.is_empty()) {
            return;
        }
        let is_first = |wired: &&Wired<'_, '_>| {
            let is_reached_otherwise =
                wired.kind == Kind::Boundary || link(wired.node).is_some() || is_set(wired.node, "isForCompensation");
            wired.incoming.is_empty() && !is_reached_otherwise
        };
        let mut firsts = Vec::from_iter(nodes.iter().filter(is_first).map(|wired| wired.entries[0]));
        if nodes.is_empty() {
            firsts.push(body.ended);
        } else if firsts.is_empty() {
            self.refuse(container, "has no start event");
        }
        body.splits |= firsts.len() > 1;
        self.silent(container, &[begun], &firsts);
    }

    /// Leads from a node's entries to its exit.
    fn node<'a, 'i>(&mut self, wired: &Wired<'a, 'i>, entry: usize, nodes: &[Wired<'a, 'i>], body: &mut Body<'a, 'i>) {
        let &Wired { node, kind, exit, .. } = wired;
        match kind {
            Kind::Task if wired.race(nodes).is_some() && wired.boundaries.is_empty() => {
                self.transition(node, Role::Catch, &[entry], &[exit]);
            }
            Kind::Task | Kind::SubProcess => self.activity(node, entry, exit, &wired.boundaries, body),
            Kind::End | Kind::Intermediate => self.event(wired, nodes, body),
            Kind::Inclusive if wired.joins_inclusively() => self.prepare_join(wired),
            Kind::Complex if wired.incoming.len() > 1 => {
                self.note(node, "is a complex gateway: each token that reaches it may go on or not");
                self.silent(node, &[entry], &[exit]);
                self.silent(node, &[entry], &[]);
            }
            _ => _ = self.silent(node, &wired.entries, &[exit]),
        }
    }

    /// Some logs have events and some do not, so each has a silent twin.
    fn event<'a, 'i>(&mut self, wired: &Wired<'a, 'i>, nodes: &[Wired<'a, 'i>], body: &mut Body<'a, 'i>) {
        let &Wired { node, kind, ref entries, exit, .. } = wired;
        let role = match tag(node) {
            "intermediateCatchEvent" => Role::Catch,
            "intermediateThrowEvent" => Role::Throw,
            _ => Role::End,
        };
        if let Some(name) = link(node).filter(|_| role != Role::Catch) {
            match nodes
                .iter()
                .find(|other| tag(other.node) == "intermediateCatchEvent" && link(other.node) == Some(name))
            {
                Some(catch) => _ = self.silent(node, entries, &[catch.exit]),
                // It goes on in another diagram.
                None => _ = self.silent(node, entries, &[exit]),
            }
            return;
        }
        if role == Role::Catch && link(node).is_none() {
            return self.wait(node, wired.race(nodes), entries[0], exit);
        }
        let thrown = Thrown::by(node).filter(|_| role != Role::Catch);
        let mut next = exit;
        if let Some(thrown) = thrown {
            next = self.place(format!("{} is thrown", title(node)));
            body.throws.push(Throw { event: node, thrown, place: next, onwards: exit });
        }
        let compensates =
            thrown == Some(Thrown::Cancellation) || (role != Role::Catch && events::is_compensation(node));
        let compensating = compensates.then_some(self.compensating);
        let unlogged = (kind == Kind::End && ends_process(node)).then_some(self.unlogged_end);
        let is_shown = link(node).is_none() && (thrown.is_none() || role == Role::End);
        for role in [Role::Silent].into_iter().chain(is_shown.then_some(role)) {
            let given = &mut self.transition(node, role, entries, &[next]).postset;
            compensating.into_iter().for_each(|place| given.set(place, PLENTY));
            unlogged.filter(|_| role.is_silent()).into_iter().for_each(|place| given.set(place, 1));
        }
    }
}

impl<'a, 'i> Wired<'a, 'i> {
    /// The event-based gateway that leads to it, if one does.
    fn race(&self, nodes: &[Self]) -> Option<Node<'a, 'i>> {
        self.incoming.iter().map(|flow| nodes[flow.source].node).find(|&source| tag(source) == "eventBasedGateway")
    }

    fn joins_inclusively(&self) -> bool {
        self.kind == Kind::Inclusive && self.incoming.len() > 1
    }
}

/// Whether an end event is the process's own, or that of one of its event sub-processes.
fn ends_process(event: Node<'_, '_>) -> bool {
    event.ancestors().skip(1).find(|&node| !is_event_sub_process(node)).is_some_and(|node| tag(node) == "process")
}
