//! Reads the conditions of a process off a valid token flow.

use super::Condition;
use super::network::Network;

/// Tokens by the event that gave them, latest on top.
#[derive(Clone, Default)]
struct Pile(Vec<(Option<usize>, i64)>);

impl Network {
    /// Follows the tokens of this settled network from where they are given to where they are taken or left.
    pub fn conditions(&self, place: usize) -> Vec<Condition> {
        let mut piles = vec![Pile::default(); self.nodes()];
        let mut conditions = Vec::new();
        for node in 0..self.nodes() {
            let (mut pile, event) = (std::mem::take(&mut piles[node]), self.event_of(node));
            let taken = match self.supply[node] {
                _ if node + 1 == self.nodes() => std::mem::take(&mut pile),
                given @ 1.. => {
                    pile.0.push((event, given));
                    Pile::default()
                }
                taken => pile.take(-taken),
            };
            conditions.extend(taken.0.into_iter().map(|(from, tokens)| Condition { place, from, to: event, tokens }));
            // The main stream moves whole, or a long chain would copy its passing tokens at every event.
            let Some(main) = self.outgoing(node).iter().max_by_key(|link| self.flow[link.arc]) else { continue };
            for link in self.outgoing(node).iter().filter(|link| link.arc != main.arc) {
                piles[link.other].add(pile.take(self.flow[link.arc]));
            }
            piles[main.other].add(pile);
        }
        conditions.sort_unstable();
        conditions.dedup_by(|next, kept| {
            let is_same = (next.from, next.to) == (kept.from, kept.to);
            kept.tokens += if is_same { next.tokens } else { 0 };
            is_same
        });
        conditions
    }
}

impl Pile {
    fn take(&mut self, mut tokens: i64) -> Self {
        let mut taken = Self::default();
        while let Some((giver, left)) = self.0.last_mut().filter(|_| tokens > 0) {
            let part = tokens.min(*left);
            taken.0.push((*giver, part));
            (tokens, *left) = (tokens - part, *left - part);
            self.0.pop_if(|(_, left)| *left == 0);
        }
        taken
    }

    fn add(&mut self, mut other: Self) {
        if other.0.len() > self.0.len() {
            std::mem::swap(self, &mut other);
        }
        self.0.append(&mut other.0);
    }
}
