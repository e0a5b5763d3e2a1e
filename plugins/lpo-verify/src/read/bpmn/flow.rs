//! The flow nodes and sequence flows of one process or sub-process.

use foldhash::HashMap;
use roxmltree::Node;

use super::Builder;
use super::elements::{self, Kind, title};
use super::scope::{Throw, Thrown};
use crate::net::Role;
use crate::read::Fault;
use crate::read::xml::{child, children, id, refusal, tag};

/// The translated content of a process or sub-process.
pub(super) struct Body<'a, 'i> {
    /// Where a token starts it.
    pub begin: usize,
    /// Where its tokens end up.
    pub ended: usize,
    /// Whether it can hold several tokens at once.
    pub splits: bool,
    /// What it throws and does not catch.
    pub throws: Vec<Throw<'a, 'i>>,
}

/// A flow node with the places around it.
struct Wired<'a, 'i> {
    node: Node<'a, 'i>,
    kind: Kind,
    /// One place, where flows merge; for a parallel gateway, one for each flow.
    entries: Vec<usize>,
    exit: usize,
    is_entered: bool,
    /// Each outgoing flow, with the place that it leads to.
    outgoing: Vec<(Node<'a, 'i>, usize)>,
    /// Its boundary events, with their exits.
    boundaries: Vec<(Node<'a, 'i>, usize)>,
}

impl Builder {
    pub(super) fn body<'a, 'i>(&mut self, container: Node<'a, 'i>) -> Result<Body<'a, 'i>, Fault> {
        let [begin, ended] = ["start", "end"].map(|end| self.place(format!("the {end} of {}", title(container))));
        let mut body = Body { begin, ended, splits: false, throws: Vec::new() };
        let nodes = self.wire(container)?;
        self.start(container, &nodes, &mut body)?;
        for wired in &nodes {
            self.node(wired, &nodes, &mut body)?;
            self.leave(wired, &mut body)?;
        }
        Ok(body)
    }

    fn wire<'a, 'i>(&mut self, container: Node<'a, 'i>) -> Result<Vec<Wired<'a, 'i>>, Fault> {
        let (mut nodes, mut index) = (Vec::new(), HashMap::default());
        for (node, kind) in container.children().filter_map(|node| Some((node, elements::kind(node)?))) {
            if index.insert(id(node), nodes.len()).is_some() {
                return Err(refusal(node, "repeats an id"));
            }
            let [entry, exit] = ["before", "after"].map(|side| self.place(format!("{side} {}", title(node))));
            let (outgoing, boundaries) = (Vec::new(), Vec::new());
            nodes.push(Wired { node, kind, entries: vec![entry], exit, is_entered: false, outgoing, boundaries });
        }
        let find = |node: Node<'a, 'i>, attribute| {
            let name = node.attribute(attribute).unwrap_or_default();
            let found = index.get(name).or_else(|| index.get(elements::reference(node, attribute)?)).copied();
            found.ok_or_else(|| refusal(node, &format!("dangles: `{}` has no element `{name}`", title(container))))
        };
        for flow in children(container, "sequenceFlow") {
            let (source, target) = (find(flow, "sourceRef")?, find(flow, "targetRef")?);
            let target = &mut nodes[target];
            if std::mem::replace(&mut target.is_entered, true) && target.kind == Kind::Parallel {
                target.entries.push(self.place(format!("before {}", title(target.node))));
            }
            let entry = target.entries[target.entries.len() - 1];
            nodes[source].outgoing.push((flow, entry));
        }
        for boundary in children(container, "boundaryEvent") {
            let (exit, host) = (nodes[index[id(boundary)]].exit, find(boundary, "attachedToRef")?);
            if !matches!(nodes[host].kind, Kind::Task | Kind::SubProcess) {
                return Err(refusal(boundary, "is attached to something other than an activity"));
            }
            nodes[host].boundaries.push((boundary, exit));
        }
        Ok(nodes)
    }

    /// Any one start event begins it. Without start events, all that nothing leads to begin together.
    fn start(
        &mut self,
        container: Node<'_, '_>,
        nodes: &[Wired<'_, '_>],
        body: &mut Body<'_, '_>,
    ) -> Result<(), Fault> {
        let mut events = nodes.iter().filter(|wired| wired.kind == Kind::Start).peekable();
        if events.peek().is_some() {
            events.for_each(|event| _ = self.silent(event.node, &[body.begin], &event.entries));
            return Ok(());
        }
        let is_first = |w: &&Wired<'_, '_>| !w.is_entered && w.kind != Kind::Boundary && link(w.node).is_none();
        let firsts: Vec<usize> = nodes.iter().filter(is_first).map(|wired| wired.entries[0]).collect();
        if firsts.is_empty() {
            return Err(refusal(container, "has no start event"));
        }
        body.splits |= firsts.len() > 1;
        self.silent(container, &[body.begin], &firsts);
        Ok(())
    }

    /// Leads from a node's entries to its exit.
    fn node<'a, 'i>(
        &mut self,
        wired: &Wired<'a, 'i>,
        nodes: &[Wired<'a, 'i>],
        body: &mut Body<'a, 'i>,
    ) -> Result<(), Fault> {
        let &Wired { node, kind, ref entries, exit, .. } = wired;
        let throws = kind == Kind::End || tag(node) == "intermediateThrowEvent";
        if let Some(thrown) = Thrown::by(node).filter(|_| throws) {
            body.throws.push(Throw { event: node, thrown, place: entries[0], onwards: exit });
        } else if let Some(name) = link(node).filter(|_| throws) {
            let catch = nodes.iter().find(|w| tag(w.node) == "intermediateCatchEvent" && link(w.node) == Some(name));
            let catch = catch.ok_or_else(|| refusal(node, &format!("dangles: nothing catches the link `{name}`")))?;
            self.silent(node, entries, &[catch.exit]);
        } else if matches!(kind, Kind::Task | Kind::SubProcess) {
            self.activity(node, entries[0], exit, &wired.boundaries, body)?;
        } else {
            self.silent(node, entries, &[exit]);
            // Some logs have intermediate events and some do not.
            if kind == Kind::Intermediate && link(node).is_none() {
                self.transition(node, Role::Step, entries, &[exit]);
            }
        }
        Ok(())
    }

    /// Leads from a node's exit along one of its flows, or along all.
    fn leave(&mut self, wired: &Wired<'_, '_>, body: &mut Body<'_, '_>) -> Result<(), Fault> {
        let &Wired { node, kind, exit, ref outgoing, .. } = wired;
        let is_default = |flow| node.attribute("default") == Some(id(flow));
        let is_conditional = |flow| is_default(flow) || child(flow, "conditionExpression").is_some();
        let conditional = outgoing.iter().filter(|&&(flow, _)| is_conditional(flow)).count();
        let is_either_or =
            outgoing.len() == 2 && conditional == 2 && outgoing.iter().any(|&(flow, _)| is_default(flow));
        if outgoing.is_empty() {
            self.silent(node, &[exit], &[body.ended]);
        } else if kind == Kind::Choice || (is_either_or && kind != Kind::Parallel) {
            outgoing.iter().for_each(|&(_, target)| _ = self.silent(node, &[exit], &[target]));
        } else if outgoing.len() > 1 && conditional > 0 && kind != Kind::Parallel {
            return Err(refusal(node, "is not supported: its conditional flows act as an inclusive gateway"));
        } else {
            body.splits |= outgoing.len() > 1;
            self.silent(node, &[exit], &outgoing.iter().map(|&(_, target)| target).collect::<Vec<_>>());
        }
        Ok(())
    }
}

fn link<'a>(event: Node<'a, '_>) -> Option<&'a str> {
    let name = child(event, "linkEventDefinition")?.attribute("name").filter(|name| !name.is_empty());
    Some(name.or_else(|| event.attribute("name")).unwrap_or_default())
}
