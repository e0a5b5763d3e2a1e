//! Finds a valid token flow, or the events for which there is none.

use std::collections::{BinaryHeap, VecDeque};

use super::network::{Network, entry};

const UNREACHED: usize = usize::MAX;
/// A round is slow if it pays off less than one part in this many.
const SLOW_ROUND: i64 = 16;

/// How a valid flow was found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    Firing,
    MaxFlow,
}

/// Why there is no valid flow.
pub(super) struct Shortage {
    /// Events that together take more than all before them give.
    pub starved: Vec<usize>,
    /// The events before this one can be paid for.
    pub paid_until: usize,
}

impl Network {
    /// Makes the flow valid, with all spare tokens carried to the last node.
    pub fn settle(&mut self) -> Result<Method, Shortage> {
        self.fire_forwards();
        let Some(first_debt) = self.balance.iter().position(|&balance| balance < 0) else { return Ok(Method::Firing) };
        self.restart();
        self.fire_backwards();
        let mut method = Method::Firing;
        if self.balance[0] < 0 {
            method = Method::MaxFlow;
            // Firing has carried tokens far from where they may be needed, so no flow at all is the better start.
            self.restart();
            let paid_until = self.event_of(first_debt).unwrap_or(0);
            self.collect_debts().map_err(|starved| Shortage { starved, paid_until })?;
        }
        self.fire_forwards();
        Ok(method)
    }

    fn restart(&mut self) {
        self.flow.fill(0);
        self.balance.clone_from(&self.supply);
    }

    /// Each node pays its successors' debts and hands the rest to the first of them.
    fn fire_forwards(&mut self) {
        for node in 0..self.nodes() {
            for i in 0..self.outgoing(node).len() {
                let link = self.outgoing(node)[i];
                self.send(node, link, self.balance[node].min(-self.balance[link.other]).max(0));
            }
            if let Some(&link) = self.outgoing(node).first() {
                self.send(node, link, self.balance[node].max(0));
            }
        }
    }

    /// Each node collects from its predecessors and leaves the rest of its debt to the last of them.
    fn fire_backwards(&mut self) {
        for node in (0..self.nodes()).rev() {
            for i in 0..self.incoming(node).len() {
                let link = self.incoming(node)[i];
                self.send(node, link, self.balance[node].max(-self.balance[link.other]).min(0));
            }
            if let Some(&link) = self.incoming(node).last() {
                self.send(node, link, self.balance[node].min(0));
            }
        }
    }

    /// A maximum flow by highest-label push-relabel. Debts move towards spare tokens rather than the reverse, so the
    /// first debt that cannot reach any ends the search. The nodes that no spare token reaches are then a cut.
    ///
    /// Stale heights send debts wandering far into the past, which is always open to them. So each round measures the
    /// heights afresh, and relabels only if the round before paid off little.
    fn collect_debts(&mut self) -> Result<(), Vec<usize>> {
        let mut owed_before = i64::MAX;
        loop {
            let debtors: Vec<usize> = (0..self.nodes()).filter(|&node| self.balance[node] < 0).collect();
            let owed: i64 = debtors.iter().map(|&node| -self.balance[node]).sum();
            if owed == 0 {
                return Ok(());
            }
            let is_slow = std::mem::replace(&mut owed_before, owed) - owed < owed / SLOW_ROUND;
            let height = self.distances_from_spare_tokens(if is_slow { usize::MAX } else { debtors.len() });
            if debtors.iter().any(|&node| height[node] == UNREACHED) {
                let is_starved = |&i: &usize| height[entry(i)] == UNREACHED && self.supply[entry(i)] < 0;
                return Err(self.indices().filter(is_starved).map(|i| self.events[i]).collect());
            }
            let debtors = debtors.into_iter().map(|node| (height[node], node)).collect();
            self.push_and_relabel(debtors, height, if is_slow { self.size() } else { 0 });
        }
    }

    /// Moves each debt downhill until it is paid or stuck. Lifting a stuck one is paid for from `budget`.
    fn push_and_relabel(&mut self, mut debtors: BinaryHeap<(usize, usize)>, mut height: Vec<usize>, mut budget: usize) {
        let mut next_link = vec![0; self.nodes()];
        while let Some((_, node)) = debtors.pop() {
            while self.balance[node] < 0 && height[node] != UNREACHED {
                let Some(&link) = self.links(node).get(next_link[node]) else {
                    let Some(left) = budget.checked_sub(next_link[node]) else { break };
                    let sources = self.links(node).iter().filter(|&&link| self.room_to(node, link) > 0);
                    height[node] = sources.map(|link| height[link.other].saturating_add(1)).min().unwrap_or(UNREACHED);
                    (budget, next_link[node]) = (left, 0);
                    continue;
                };
                let tokens = self.room_to(node, link).min(-self.balance[node]);
                if tokens == 0 || height[link.other] >= height[node] {
                    next_link[node] += 1;
                    continue;
                }
                if (0..tokens).contains(&self.balance[link.other]) {
                    debtors.push((height[link.other], link.other));
                }
                self.send(node, link, -tokens);
            }
        }
    }

    /// Goes no further once it has reached that many `debtors`.
    fn distances_from_spare_tokens(&self, mut debtors: usize) -> Vec<usize> {
        let mut queue: VecDeque<usize> = (0..self.nodes()).filter(|&node| self.balance[node] > 0).collect();
        let mut distance = vec![UNREACHED; self.nodes()];
        queue.iter().for_each(|&node| distance[node] = 0);
        while let Some(node) = queue.pop_front().filter(|_| debtors > 0) {
            for &link in self.links(node) {
                if distance[link.other] == UNREACHED && self.room_from(node, link) > 0 {
                    distance[link.other] = distance[node] + 1;
                    debtors -= usize::from(self.balance[link.other] < 0);
                    queue.push_back(link.other);
                }
            }
        }
        distance
    }
}
