//! Finds the arcs of the order that a place cannot do without.
//!
//! Taking the one pair (u, v) out of the order lets v start while u is still running. That goes wrong if, in some
//! state where u is running and v's other predecessors have ended, the place holds less than v takes. The least that
//! it holds in such a state is a minimum cut, which is the most that a valid flow lets move from u's exit back to u's
//! entry and to those other predecessors. Most arcs are decided without computing it.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::network::{Link, Network, entry, exit};

impl Network {
    /// The pairs of events that this settled network needs.
    pub fn needed_arcs(&mut self) -> Vec<(usize, usize)> {
        let component = self.components();
        let running_sum = |sum: &mut i64, supply: &i64| Some(std::mem::replace(sum, *sum + supply));
        let tokens_before: Vec<i64> = self.supply.iter().scan(0, running_sum).collect();
        let mut needed = Vec::new();
        for v in self.indices().map(entry) {
            let (takes, links) = (-self.supply[v], self.incoming(v).to_vec());
            let inflow: i64 = links.iter().map(|link| self.flow[link.arc]).sum();
            let returning = links.iter().filter(|link| component[link.other] == component[v]).count();
            for Link { arc, other: u_exit } in links.into_iter().filter(|link| link.other > 0) {
                let u = u_exit / 2 - 1;
                // What passes through u, and what v gets from others, is there in every such state.
                if self.supply[u_exit] == 0 || self.flow[u] + inflow - self.flow[arc] >= takes {
                    continue;
                }
                // The arc has flow, so u's exit and v's entry share a component, and only paths within it lead back.
                let cut_is_empty = component[entry(u)] != component[v] && returning == 1;
                let fails_in_sequence =
                    self.outgoing(u_exit)[0].other == v && tokens_before[v] - self.supply[u_exit] < takes;
                if cut_is_empty || fails_in_sequence || (takes > 1 && !self.can_return(u, v, takes, &component)) {
                    needed.extend(self.event_of(u_exit).zip(self.event_of(v)));
                }
            }
        }
        needed
    }

    /// Whether the cut holds at least `tokens`, by augmenting paths that are then undone.
    fn can_return(&mut self, u: usize, v: usize, mut tokens: i64, component: &[usize]) -> bool {
        let mut sent = Vec::new();
        while tokens > 0 {
            let Some(path) = self.path_back(u, v, component) else { break };
            let amount = path.iter().map(|&(node, link)| self.room_from(node, link)).fold(tokens, i64::min);
            for (node, link) in path {
                self.send(node, link, amount);
                sent.push((node, link, amount));
            }
            tokens -= amount;
        }
        sent.into_iter().for_each(|(node, link, amount)| self.send(node, link, -amount));
        tokens == 0
    }

    /// A shortest path with room from u's exit to its entry or to another predecessor of the node `v`.
    fn path_back(&self, u: usize, v: usize, component: &[usize]) -> Option<Vec<(usize, Link)>> {
        let is_goal = |node| node == entry(u) || self.incoming(v).binary_search_by_key(&node, |l| l.other).is_ok();
        let mut reached_by: HashMap<usize, (usize, Link)> = HashMap::default();
        let mut queue = VecDeque::from([exit(u)]);
        while let Some(node) = queue.pop_front() {
            for &link in self.links(node) {
                let leads_on = link.other != exit(u) && component[link.other] == component[node];
                if !leads_on || self.room_from(node, link) == 0 {
                    continue;
                }
                let Entry::Vacant(slot) = reached_by.entry(link.other) else { continue };
                slot.insert((node, link));
                if is_goal(link.other) {
                    let step_before = |(node, _): &(usize, Link)| reached_by.get(node).copied();
                    return Some(std::iter::successors(Some((node, link)), step_before).collect());
                }
                queue.push_back(link.other);
            }
        }
        None
    }

    /// By node, a name for its strongly connected component among the links with room (Kosaraju).
    fn components(&self) -> Vec<usize> {
        let mut component = vec![None; self.nodes()];
        for root in self.finishing_order().into_iter().rev() {
            let mut pending = vec![root];
            while let Some(node) = pending.pop() {
                if component[node].is_none() {
                    component[node] = Some(root);
                    let sources = self.links(node).iter().filter(|&&link| self.room_to(node, link) > 0);
                    pending.extend(sources.map(|link| link.other).filter(|&other| component[other].is_none()));
                }
            }
        }
        component.into_iter().flatten().collect()
    }

    /// Postorder from the first node, which reaches all.
    fn finishing_order(&self) -> Vec<usize> {
        let (mut seen, mut finished) = (vec![false; self.nodes()], Vec::with_capacity(self.nodes()));
        seen[0] = true;
        let mut stack = vec![(0, self.links(0).iter())];
        while let Some((node, links)) = stack.last_mut() {
            let node = *node;
            if let Some(link) = links.find(|&&link| !seen[link.other] && self.room_from(node, link) > 0) {
                seen[link.other] = true;
                stack.push((link.other, self.links(link.other).iter()));
            } else {
                finished.push(node);
                stack.pop();
            }
        }
        finished
    }
}
