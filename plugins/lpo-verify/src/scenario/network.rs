//! The flow network of one place.

use std::ops::Range;

use super::region::{Region, Touch};

/// Each event is two nodes: at its *entry* it takes tokens, and at its *exit* it gives them. Tokens may pass from an
/// entry to its exit, and along the order from an exit to an entry, in any number. The first node holds the initial
/// marking, and the last collects what is left. Every arc leads to a higher node.
pub(super) struct Network {
    /// The events, in order.
    pub events: Vec<usize>,
    /// By node, the tokens given less those taken.
    pub supply: Vec<i64>,
    /// By node, the supply plus what flows in less what flows out. The flow is valid when none is negative.
    pub balance: Vec<i64>,
    /// By arc. Arc `i` passes through event `i`.
    pub flow: Vec<i64>,
    links: Vec<Link>,
    /// By node, where its incoming links begin and where its outgoing ones do; and then the end of all.
    bounds: Vec<usize>,
}

/// An arc, seen from one of its ends.
#[derive(Clone, Copy, Default)]
pub(super) struct Link {
    pub arc: usize,
    pub other: usize,
}

pub(super) fn entry(event: usize) -> usize {
    2 * event + 1
}

pub(super) fn exit(event: usize) -> usize {
    2 * event + 2
}

impl Network {
    pub fn new(Region { events, arcs }: Region, initial: i64, touches: &[Touch]) -> Self {
        let last = entry(events.len());
        let mut supply = vec![0; last + 1];
        supply[0] = initial;
        let mut touches = touches.iter().peekable();
        for (i, &event) in events.iter().enumerate() {
            if let Some(touch) = touches.next_if(|touch| touch.event == event) {
                (supply[entry(i)], supply[exit(i)]) = (-touch.takes, touch.gives);
            }
        }
        let mut is_linked = vec![false; last + 1];
        let mut all: Vec<(usize, usize)> = (0..events.len()).map(|i| (entry(i), exit(i))).collect();
        for (from, to) in arcs.into_iter().map(|(from, to)| (exit(from), entry(to))) {
            (is_linked[from], is_linked[to]) = (true, true);
            all.push((from, to));
        }
        all.extend((0..=events.len()).map(entry).filter(|&node| !is_linked[node]).map(|node| (0, node)));
        all.extend((0..events.len()).map(exit).filter(|&node| !is_linked[node]).map(|node| (node, last)));

        let (links, bounds) = link(last + 1, &all);
        Self { events, balance: supply.clone(), supply, flow: vec![0; all.len()], links, bounds }
    }

    pub fn nodes(&self) -> usize {
        self.supply.len()
    }

    /// Nodes and arcs together, as a measure of work.
    pub fn size(&self) -> usize {
        self.nodes() + self.flow.len()
    }

    /// The indices of its events.
    pub fn indices(&self) -> Range<usize> {
        0..self.events.len()
    }

    /// The event that a node belongs to.
    pub fn event_of(&self, node: usize) -> Option<usize> {
        self.events.get(node.checked_sub(1)? / 2).copied()
    }

    pub fn incoming(&self, node: usize) -> &[Link] {
        &self.links[self.bounds[2 * node]..self.bounds[2 * node + 1]]
    }

    pub fn outgoing(&self, node: usize) -> &[Link] {
        &self.links[self.bounds[2 * node + 1]..self.bounds[2 * node + 2]]
    }

    /// Incoming links, then outgoing ones.
    pub fn links(&self, node: usize) -> &[Link] {
        &self.links[self.bounds[2 * node]..self.bounds[2 * node + 2]]
    }

    /// How many tokens can move from `node` over a link: any number along an arc, and against it those that flow.
    pub fn room_from(&self, node: usize, link: Link) -> i64 {
        if link.other > node { i64::MAX } else { self.flow[link.arc] }
    }

    /// How many can move to `node` over a link.
    pub fn room_to(&self, node: usize, link: Link) -> i64 {
        if link.other < node { i64::MAX } else { self.flow[link.arc] }
    }

    /// Moves tokens from `node` over a link, or to it if they are negative.
    pub fn send(&mut self, node: usize, link: Link, tokens: i64) {
        self.flow[link.arc] += if link.other > node { tokens } else { -tokens };
        self.balance[node] -= tokens;
        self.balance[link.other] += tokens;
    }
}

/// A counting sort of both ends of every arc.
fn link(nodes: usize, arcs: &[(usize, usize)]) -> (Vec<Link>, Vec<usize>) {
    let ends = |(arc, &(from, to)): (usize, &(usize, usize))| {
        [(2 * to, Link { arc, other: from }), (2 * from + 1, Link { arc, other: to })]
    };
    let mut bounds = vec![0; 2 * nodes + 1];
    arcs.iter().enumerate().flat_map(ends).for_each(|(list, _)| bounds[list] += 1);
    (1..bounds.len()).for_each(|list| bounds[list] += bounds[list - 1]);
    let mut links = vec![Link::default(); 2 * arcs.len()];
    for (list, link) in arcs.iter().enumerate().rev().flat_map(ends) {
        bounds[list] -= 1;
        links[bounds[list]] = link;
    }
    (links, bounds)
}
