//! Finds a valid token flow, or the events for which there is none.

use std::collections::{BinaryHeap, VecDeque};

use super::network::{Network, entry};

const UNREACHED: usize = usize::MAX;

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
            // Firing forwards leaves debts where they arise, which is the better start.
            self.restart();
            self.fire_forwards();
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
    fn collect_debts(&mut self) -> Result<(), Vec<usize>> {
        loop {
            let mut height = self.distances_from_spare_tokens();
            let debtors = (0..self.nodes()).filter(|&node| self.balance[node] < 0);
            let mut debtors: BinaryHeap<_> = debtors.map(|node| (height[node], node)).collect();
            match debtors.peek() {
                None => return Ok(()),
                Some(&(UNREACHED, _)) => {
                    let is_starved = |&i: &usize| height[entry(i)] == UNREACHED && self.supply[entry(i)] < 0;
                    return Err(self.indices().filter(is_starved).map(|i| self.events[i]).collect());
                }
                Some(_) => self.push_and_relabel(&mut debtors, &mut height),
            }
        }
    }

    /// Works until the debts are paid or relabelling has cost as much as measuring all heights afresh.
    fn push_and_relabel(&mut self, debtors: &mut BinaryHeap<(usize, usize)>, height: &mut [usize]) {
        let (mut next_link, mut relabelling) = (vec![0; self.nodes()], 0);
        while let Some((_, node)) = debtors.pop() {
            while self.balance[node] < 0 {
                let Some(&link) = self.links(node).get(next_link[node]) else {
                    let sources = self.links(node).iter().filter(|&&link| self.room_to(node, link) > 0);
                    height[node] = sources.map(|link| height[link.other].saturating_add(1)).min().unwrap_or(UNREACHED);
                    relabelling += 1 + std::mem::take(&mut next_link[node]);
                    if height[node] == UNREACHED || relabelling > self.size() {
                        return;
                    }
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

    fn distances_from_spare_tokens(&self) -> Vec<usize> {
        let mut queue: VecDeque<usize> = (0..self.nodes()).filter(|&node| self.balance[node] > 0).collect();
        let mut distance = vec![UNREACHED; self.nodes()];
        queue.iter().for_each(|&node| distance[node] = 0);
        while let Some(node) = queue.pop_front() {
            for &link in self.links(node) {
                if distance[link.other] == UNREACHED && self.room_from(node, link) > 0 {
                    distance[link.other] = distance[node] + 1;
                    queue.push_back(link.other);
                }
            }
        }
        distance
    }
}
