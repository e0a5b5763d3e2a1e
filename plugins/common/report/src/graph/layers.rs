//! Puts every node in a layer, so that each edge, turned round if it closes a cycle, leads to a later one.
//!
//! The layout does not know the picture's direction: layers follow one another *along* it, and the slots of one layer
//! lie side by side *across* it.

/// Once there are this many slots, further long edges are drawn directly, over whatever lies between their ends.
const MAX_SLOTS: usize = 200_000;
const NODE_GAP: f64 = 22.0;
const EDGE_GAP: f64 = 12.0;

/// The room that something needs, measured from the line on which its edges run.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Room {
    pub along: f64,
    pub before: f64,
    pub after: f64,
}

/// An edge, with room for its label if it has one.
pub(super) struct Link {
    pub from: usize,
    pub to: usize,
    pub label: Option<Room>,
}

/// A node, or the passage of an edge through a layer.
#[derive(Default)]
pub(super) struct Slot {
    pub room: Room,
    pub layer: usize,
    pub is_node: bool,
    /// Neighbours in the layer before.
    pub earlier: Vec<usize>,
    /// Neighbours in the layer after.
    pub later: Vec<usize>,
}

/// The slots of one edge from its earlier end to its later one. A self-loop has none.
#[derive(Default)]
pub(super) struct Track {
    pub slots: Vec<usize>,
    /// Whether the arrow points at the earlier end.
    pub reversed: bool,
    pub label_slot: Option<usize>,
}

/// A graph in layers. The first slots are its nodes, and tracks are in the order of its links.
pub(super) struct Layered {
    pub slots: Vec<Slot>,
    pub layers: Vec<Vec<usize>>,
    pub tracks: Vec<Track>,
}

impl Layered {
    pub fn new(nodes: &[Room], links: &[Link]) -> Self {
        let layer = with_label_layers(&ranks(nodes.len(), links), links);
        let node = |(&room, &layer)| Slot { room, layer, is_node: true, ..Slot::default() };
        let layers = vec![Vec::new(); layer.iter().max().map_or(0, |last| last + 1)];
        let mut layered = Self { slots: nodes.iter().zip(&layer).map(node).collect(), layers, tracks: Vec::new() };
        layered.tracks = links.iter().map(|link| layered.lay_track(link)).collect();
        layered.fill_layers();
        layered
    }

    /// Each slot's index in its layer.
    pub fn positions(&self) -> Vec<usize> {
        let mut position = vec![0; self.slots.len()];
        for layer in &self.layers {
            layer.iter().enumerate().for_each(|(i, &slot)| position[slot] = i);
        }
        position
    }

    /// The least distance from a slot's line to that of the next in its layer.
    pub fn distance(&self, slot: usize, next: usize) -> f64 {
        let (a, b) = (&self.slots[slot], &self.slots[next]);
        a.room.after + b.room.before + if a.is_node && b.is_node { NODE_GAP } else { EDGE_GAP }
    }

    fn lay_track(&mut self, link: &Link) -> Track {
        if link.from == link.to {
            return Track::default();
        }
        let reversed = self.slots[link.from].layer > self.slots[link.to].layer;
        let (first, last) = if reversed { (link.to, link.from) } else { (link.from, link.to) };
        let between = self.slots[first].layer + 1..self.slots[last].layer;
        let mut track = Track { slots: vec![first], reversed, label_slot: None };
        let passages = if self.slots.len() < MAX_SLOTS { between.len() } else { usize::from(link.label.is_some()) };
        for layer in between.take(passages) {
            track.slots.push(self.slots.len());
            self.slots.push(Slot { layer, ..Slot::default() });
        }
        track.slots.push(last);
        if let Some(room) = link.label {
            self.slots[track.slots[1]].room = room;
            track.label_slot = Some(track.slots[1]);
        }
        for pair in track.slots.windows(2) {
            if self.slots[pair[0]].layer + 1 == self.slots[pair[1]].layer {
                self.slots[pair[0]].later.push(pair[1]);
                self.slots[pair[1]].earlier.push(pair[0]);
            }
        }
        track
    }

    /// Depth first, which leaves a tree without crossings and keeps unconnected parts apart.
    fn fill_layers(&mut self) {
        let mut seen = vec![false; self.slots.len()];
        let mut stack: Vec<usize> = (0..self.slots.len()).rev().filter(|&s| self.slots[s].earlier.is_empty()).collect();
        while let Some(slot) = stack.pop() {
            if !std::mem::replace(&mut seen[slot], true) {
                self.layers[self.slots[slot].layer].push(slot);
                stack.extend(self.slots[slot].later.iter().rev());
            }
        }
    }
}

/// The longest path to each node, after which nodes move on wherever that shortens more edges than it stretches.
fn ranks(nodes: usize, links: &[Link]) -> Vec<usize> {
    let order =
        super::cycles::order(nodes, links.iter().map(|link| (link.from, link.to)).filter(|(from, to)| from != to));
    let mut position = vec![0; nodes];
    order.iter().enumerate().for_each(|(i, &node)| position[node] = i);
    let (mut later, mut incoming) = (vec![Vec::new(); nodes], vec![0; nodes]);
    for &Link { from, to, .. } in links.iter().filter(|link| link.from != link.to) {
        let (first, last) = if position[from] < position[to] { (from, to) } else { (to, from) };
        later[first].push(last);
        incoming[last] += 1;
    }
    let mut rank = vec![0; nodes];
    for &node in &order {
        later[node].iter().for_each(|&next| rank[next] = rank[next].max(rank[node] + 1));
    }
    for &node in order.iter().rev().filter(|&&node| later[node].len() > incoming[node]) {
        rank[node] = later[node].iter().map(|&next| rank[next] - 1).min().unwrap_or(rank[node]);
    }
    rank
}

/// Each node's layer, once a layer for labels follows every rank at which a labelled edge begins.
fn with_label_layers(rank: &[usize], links: &[Link]) -> Vec<usize> {
    let mut layers_taken = vec![1; rank.len()];
    for link in links.iter().filter(|link| link.label.is_some() && link.from != link.to) {
        layers_taken[rank[link.from].min(rank[link.to])] = 2;
    }
    let start = |next: &mut usize, taken: &usize| Some(std::mem::replace(next, *next + taken));
    let first_layer: Vec<usize> = layers_taken.iter().scan(0, start).collect();
    rank.iter().map(|&rank| first_layer[rank]).collect()
}
