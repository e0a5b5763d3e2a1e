//! Chooses which edges of a cycle point backwards.

use std::collections::VecDeque;

/// Loops nested deeper than this are broken wherever a search meets them, which bounds the work.
const MAX_NESTING: usize = 32;

/// The nodes in an order in which only edges within a cycle point backwards (Bourdoncle's weak topological order).
///
/// Each strongly connected part begins at the node nearest the sources, and the rest of it is ordered in the same way.
/// A plain depth-first order would put one parallel branch of a loop after the loop's end.
pub(super) fn order(nodes: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
    let (mut successors, mut predecessors) = (vec![Vec::new(); nodes], vec![Vec::new(); nodes]);
    for (from, to) in edges {
        successors[from].push(to);
        predecessors[to].push(from);
    }
    let mut graph = Adjacency { successors, predecessors, is_unseen: vec![false; nodes] };
    let arrival = graph.breadth_first_arrival();
    let mut order = Vec::with_capacity(nodes);
    let mut parts: Vec<_> = graph.components(&(0..nodes).collect::<Vec<_>>()).map(|part| (part, 0)).collect();
    while let Some((mut part, nesting)) = parts.pop() {
        part.sort_unstable_by_key(|&node| arrival[node]);
        if nesting == MAX_NESTING {
            order.append(&mut part);
        } else {
            order.push(part[0]);
            parts.extend(graph.components(&part[1..]).map(|inner| (inner, nesting + 1)));
        }
    }
    order
}

struct Adjacency {
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
    /// Set only during a search, for the nodes that it may yet enter.
    is_unseen: Vec<bool>,
}

impl Adjacency {
    /// When each node is reached from the sources, or failing that from the first node not yet reached.
    fn breadth_first_arrival(&self) -> Vec<Option<usize>> {
        let nodes = self.successors.len();
        let mut queue: VecDeque<usize> = (0..nodes).filter(|&node| self.predecessors[node].is_empty()).collect();
        let (mut arrival, mut others, mut clock) = (vec![None; nodes], 0..nodes, 0..);
        while let Some(node) = queue.pop_front().or_else(|| others.next()) {
            if arrival[node].is_none() {
                arrival[node] = clock.next();
                queue.extend(&self.successors[node]);
            }
        }
        arrival
    }

    /// The strongly connected components among `nodes`, each before those that lead to it (Kosaraju).
    fn components(&mut self, nodes: &[usize]) -> impl Iterator<Item = Vec<usize>> + use<> {
        let mut search = |roots: &[usize], neighbours: &[Vec<usize>]| -> Vec<Vec<usize>> {
            roots.iter().for_each(|&node| self.is_unseen[node] = true);
            roots.iter().map(|&root| postorder(root, neighbours, &mut self.is_unseen)).collect()
        };
        let mut finished = search(nodes, &self.successors).concat();
        finished.reverse();
        search(&finished, &self.predecessors).into_iter().rev().filter(|part| !part.is_empty())
    }
}

fn postorder(root: usize, neighbours: &[Vec<usize>], is_unseen: &mut [bool]) -> Vec<usize> {
    let mut enter = |node: usize| std::mem::take(&mut is_unseen[node]).then(|| (node, neighbours[node].iter()));
    let (mut stack, mut finished) = (Vec::from_iter(enter(root)), Vec::new());
    while let Some((_, ahead)) = stack.last_mut() {
        match ahead.find_map(|&next| enter(next)) {
            Some(next) => stack.push(next),
            None => finished.extend(stack.pop().map(|(node, _)| node)),
        }
    }
    finished
}
