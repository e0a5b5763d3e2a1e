//! How tokens leave a node, and how an inclusive gateway joins them.

use foldhash::{HashMap, HashSet};
use roxmltree::{Node, NodeId};

use super::elements::{Kind, title};
use super::flow::{Flow, Wired};
use super::scope::{Body, Runs};
use super::{Builder, Use};
use crate::read::xml::{child, id};

/// An inclusive gateway takes the square of its flows in arcs.
const MAX_OPTIONAL_FLOWS: usize = 100;

/// For each flow that may or may not be taken, the place of the token that has yet to decide.
pub(super) type Undecided = HashMap<NodeId, usize>;

impl Builder {
    /// Leads from a node's exit along one of its flows, along all, or along some.
    pub(super) fn leave(&mut self, wired: &Wired<'_, '_>, body: &mut Body<'_, '_>, undecided: &mut Undecided) {
        let &Wired { node, kind, exit, ref outgoing, .. } = wired;
        if outgoing.is_empty() {
            self.silent(node, &[exit], &[body.ended]);
            return;
        }
        if kind == Kind::Choice || outgoing.len() == 1 {
            outgoing.iter().for_each(|flow| _ = self.silent(node, &[exit], &[flow.place]));
            return;
        }
        let is_default =
            |flow: &Flow<'_, '_>| kind != Kind::Parallel && node.attribute("default") == Some(id(flow.element));
        // Diagrams that no engine runs put the conditions in the labels.
        let is_optional = |flow: &Flow<'_, '_>| match kind {
            Kind::Parallel => false,
            Kind::Inclusive if !outgoing.iter().any(is_conditional) => true,
            _ => kind == Kind::Complex || is_conditional(flow),
        };
        let (optional, sure): (Vec<&Flow<'_, '_>>, Vec<_>) =
            outgoing.iter().filter(|flow| !is_default(flow)).partition(|f| is_optional(f));
        let sure = Vec::from_iter(sure.into_iter().map(|flow: &Flow<'_, '_>| flow.place));
        if optional.len() > MAX_OPTIONAL_FLOWS {
            return self.refuse(node, &format!("has over {MAX_OPTIONAL_FLOWS} conditional flows"));
        }
        body.splits |= sure.len() + optional.len().max(outgoing.iter().filter(|flow| is_default(flow)).count()) > 1;

        if !sure.is_empty() {
            self.silent(node, &[exit], &sure);
        }
        if let Some(default) = outgoing.iter().find(|flow| is_default(flow)) {
            self.silent(node, &[exit], &[&sure[..], &[default.place]].concat());
        }
        // A transition for each flow that is the first to be taken. Those after it decide when they are needed.
        let mut later = sure;
        for (position, flow) in optional.iter().enumerate().rev() {
            self.silent(node, &[exit], &[&later[..], &[flow.place]].concat());
            if position > 0 {
                let place = self.place(format!("the choice of {}", title(flow.element)));
                self.silent(flow.element, &[place], &[flow.place]);
                self.silent(flow.element, &[place], &[]);
                undecided.insert(flow.element.id(), place);
                later.push(place);
            }
        }
    }

    /// The places of a join's steps: for each flow that is the first with a token, one for each flow.
    pub(super) fn prepare_join(&mut self, wired: &Wired<'_, '_>) {
        let flows = wired.incoming.len();
        if flows > MAX_OPTIONAL_FLOWS {
            return self.refuse(wired.node, &format!("joins over {MAX_OPTIONAL_FLOWS} flows"));
        }
        (0..flows * flows).for_each(|_| _ = self.place(format!("joining at {}", title(wired.node))));
    }

    /// Goes through the incoming flows, and of each takes the token or finds that none is on its way.
    pub(super) fn join_inclusively(&mut self, join: usize, nodes: &[Wired<'_, '_>], undecided: &Undecided) {
        let Wired { node, exit, ref incoming, ref inner, .. } = nodes[join];
        let steps = Vec::from_iter(inner.clone());
        let chains = Vec::from_iter(steps.chunks(incoming.len()));
        let upstream = Vec::from_iter(incoming.iter().map(|flow| upstream(flow.source, join, nodes)));
        let mut rooms = Vec::new();
        for ((flow, sources), chain) in incoming.iter().zip(&upstream).zip(&chains) {
            // A token that can reach every flow is not waited for.
            let awaited = sources.iter().filter(|source| !upstream.iter().all(|others| others.contains(source)));
            let mut places = Vec::from_iter(awaited.flat_map(|&source| places_of(&nodes[source], undecided)));
            places.extend(undecided.get(&flow.element.id()).into_iter().chain([&flow.place]).chain(*chain));
            places.retain(|&place| self.uses[place] != Use::Idle);
            rooms.push(self.room(format!("all on the way to {}", title(node)), places));
        }
        for (first, chain) in chains.into_iter().enumerate() {
            self.silent(node, &[incoming[first].place], &chain[..1]);
            for (step, index) in chain.windows(2).zip((0..incoming.len()).filter(|&index| index != first)) {
                if index > first {
                    self.silent(node, &[step[0], incoming[index].place], &[step[1]]);
                }
                self.when_none_is_coming(node, rooms[index], step[0], step[1]);
            }
            let last = chain[chain.len() - 1];
            self.silent(node, &[last], &[exit]);
            // Some engines also take a second token on a flow.
            incoming[first..].iter().for_each(|flow| self.silent(node, &[last, flow.place], &[last]).hidden = true);
        }
    }

    /// What is on its way may belong to another run of the scope.
    fn when_none_is_coming(&mut self, join: Node<'_, '_>, room: usize, from: usize, to: usize) {
        let Runs { active, abandoned } = self.runs;
        self.when_empty(join, room, from, to);
        self.silent(join, &[from, active, active], &[to, active, active]).hidden = true;
        self.silent(join, &[from, abandoned], &[to, abandoned]).hidden = true;
    }
}

fn is_conditional(flow: &Flow<'_, '_>) -> bool {
    child(flow.element, "conditionExpression").is_some()
}

/// `source` and the nodes from which flows lead to it, other than through `join`.
fn upstream(source: usize, join: usize, nodes: &[Wired<'_, '_>]) -> HashSet<usize> {
    let mut found = HashSet::default();
    let mut pending = vec![source];
    while let Some(node) = pending.pop() {
        if node != join && found.insert(node) {
            pending.extend(nodes[node].incoming.iter().map(|flow| flow.source));
        }
    }
    found
}

fn places_of(wired: &Wired<'_, '_>, undecided: &Undecided) -> impl Iterator<Item = usize> {
    let approaching = wired.incoming.iter().filter_map(|flow| undecided.get(&flow.element.id()).copied());
    approaching.chain(wired.entries.iter().copied()).chain(wired.inner.clone()).chain([wired.exit])
}
