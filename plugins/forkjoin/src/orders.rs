//! The paper's Algorithm 4: the orders in which a path's steps and its children's runs may happen.
//!
//! Two orders are the same test if they differ only in items that do not depend on each other. Sleep sets (Godefroid)
//! give exactly one order of each kind.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::report::{Condition, StepKind};
use crate::run::{Manner, Run};

/// How many items the search may place for each order that it is asked for.
const EFFORT: usize = 20_000;

/// A step of a run, or the run of one of its spawns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Step(usize),
    Child(usize),
}

/// A path as a partial order: the task's own steps in a chain, then its forked children.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    pub(crate) items: Vec<(u32, StepKind)>,
    children: Vec<Child>,
    /// The pairs of parallel items whose order matters, the smaller index first.
    pub(crate) dependent: BTreeSet<(usize, usize)>,
    pub(crate) conditions: Vec<Condition>,
}

/// A forked subtask, and the steps between which it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Child {
    /// Its index among the run's spawns.
    spawn: usize,
    /// The step that forks it.
    fork: usize,
    /// The first step that must come after it.
    end: usize,
}

impl Path {
    pub(crate) fn new(run: &Run<'_>) -> Self {
        let mut items: Vec<_> = run.steps.iter().map(|step| (step.site.line, step.kind)).collect();
        let forked = run.spawns.iter().enumerate().filter(|(_, spawn)| spawn.manner != Manner::Called);
        let children: Vec<_> =
            forked.map(|(index, spawn)| Child { spawn: index, fork: spawn.start, end: spawn.end() }).collect();
        items.extend(children.iter().map(|child| (run.steps[child.fork].site.line, StepKind::Child)));
        Self { items, children, dependent: BTreeSet::new(), conditions: run.conditions.clone() }
    }

    /// What tells it from other paths.
    pub(crate) fn key(&self) -> impl std::hash::Hash + Eq + use<> {
        (self.items.clone(), self.children.clone(), self.conditions.clone())
    }

    pub(crate) fn depend(&mut self, pairs: impl IntoIterator<Item = [Item; 2]>) {
        let pairs: Vec<_> = pairs.into_iter().map(|pair| pair.map(|item| self.index(item))).collect();
        self.dependent.extend(pairs.into_iter().map(|[a, b]| (a.min(b), a.max(b))));
    }

    pub(crate) fn depend_on_all(&mut self) {
        let pairs = (self.steps()..self.items.len()).flat_map(|child| (0..child).map(move |other| (other, child)));
        self.dependent = pairs.filter(|&(a, b)| !self.precedes(a, b) && !self.precedes(b, a)).collect();
    }

    /// Each item's name: `29`, `37:fork`, and `37:fork#2` for the second of a name.
    pub(crate) fn names(&self) -> Vec<String> {
        let mut counts: HashMap<String, usize> = HashMap::default();
        let number = |name: String| match counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => name,
            count => format!("{name}#{count}"),
        };
        self.items.iter().map(|&(line, kind)| step_name(line, kind)).map(number).collect()
    }

    /// Whether an item is a statement on the same line as the statement before it.
    pub(crate) fn continues_line(&self, item: usize) -> bool {
        self.items[item].1 == StepKind::Statement && item > 0 && self.items[item - 1] == self.items[item]
    }

    /// Whether item `a` comes before item `b` in every order.
    pub(crate) fn precedes(&self, a: usize, b: usize) -> bool {
        let child = |item: usize| item.checked_sub(self.steps()).map(|child| self.children[child]);
        match (child(a), child(b)) {
            (None, None) => a < b,
            (None, Some(later)) => a <= later.fork,
            (Some(earlier), None) => earlier.end <= b,
            (Some(earlier), Some(later)) => earlier.end <= later.fork,
        }
    }

    /// Up to `most` orders, and whether those are all. In the first, each child runs as soon as it is forked.
    pub(crate) fn orders(&self, most: usize) -> (Vec<Vec<usize>>, bool) {
        let effort = EFFORT.saturating_mul(most.max(1));
        let mut search = Search {
            path: self,
            order: Vec::new(),
            placed: vec![false; self.items.len()],
            found: Vec::new(),
            most,
            effort,
        };
        let complete = search.extend(0, &[]);
        (search.found, complete)
    }

    /// A possible beginning that ends with the two parallel items: the name of each step, and its place in the run.
    pub(crate) fn witness(&self, items: [Item; 2]) -> Vec<(String, usize)> {
        let (names, [a, b]) = (self.names(), items.map(|item| self.index(item)));
        let first = self.orders(1).0.pop().unwrap_or_default();
        let before = first.into_iter().filter(|&item| self.precedes(item, a) || self.precedes(item, b));
        let step = |item: usize| item.checked_sub(self.steps()).map_or(item, |child| self.children[child].fork);
        before.chain([a, b]).map(|item| (names[item].clone(), step(item))).collect()
    }

    fn steps(&self) -> usize {
        self.items.len() - self.children.len()
    }

    fn index(&self, item: Item) -> usize {
        match item {
            Item::Step(step) => step,
            Item::Child(spawn) => self.steps() + self.children.partition_point(|child| child.spawn < spawn),
        }
    }

    fn depends(&self, a: usize, b: usize) -> bool {
        self.dependent.contains(&(a.min(b), a.max(b)))
    }
}

/// A statement or branch goes by its line alone.
pub fn step_name(line: u32, kind: StepKind) -> String {
    if matches!(kind, StepKind::Statement | StepKind::Branch) { line.to_string() } else { format!("{line}:{kind}") }
}

struct Search<'p> {
    path: &'p Path,
    order: Vec<usize>,
    placed: Vec<bool>,
    found: Vec<Vec<usize>>,
    most: usize,
    effort: usize,
}

impl Search<'_> {
    /// Finds the orders that go on from here without beginning with a sleeping item. False if it had to give up.
    fn extend(&mut self, next_step: usize, asleep: &[usize]) -> bool {
        let path = self.path;
        if self.order.len() == path.items.len() {
            let has_room = self.found.len() < self.most;
            self.found.extend(has_room.then(|| self.order.clone()));
            return has_room;
        }
        let mut asleep = asleep.to_vec();
        for item in self.candidates(next_step) {
            if asleep.contains(&item) {
                continue;
            }
            let Some(effort) = self.effort.checked_sub(1) else { return false };
            self.effort = effort;
            let still_asleep: Vec<usize> = asleep.iter().copied().filter(|&other| !path.depends(item, other)).collect();
            self.order.push(item);
            self.placed[item] = true;
            if !self.extend(next_step + usize::from(item < path.steps()), &still_asleep) {
                return false;
            }
            self.placed[item] = false;
            self.order.pop();
            asleep.push(item);
        }
        true
    }

    /// The items that can come next; only one, if nothing still to come depends on it.
    fn candidates(&self, next_step: usize) -> Vec<usize> {
        let path = self.path;
        let waiting = || (path.steps()..).zip(&path.children).filter(|(item, _)| !self.placed[*item]);
        let mut enabled: Vec<usize> =
            waiting().filter(|(_, child)| child.fork < next_step).map(|(item, _)| item).collect();
        let step_is_free = next_step < path.steps() && waiting().all(|(_, child)| child.end > next_step);
        enabled.extend(step_is_free.then_some(next_step));
        let is_independent =
            |item: usize| (next_step..path.items.len()).all(|other| self.placed[other] || !path.depends(item, other));
        match enabled[..] {
            [first, _, ..] if is_independent(first) => vec![first],
            [_, .., last] if last == next_step && is_independent(last) && !self.found.is_empty() => vec![last],
            _ => enabled,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn every_order(path: &Path, order: &mut Vec<usize>, all: &mut Vec<Vec<usize>>) {
        let left: Vec<usize> = (0..path.items.len()).filter(|item| !order.contains(item)).collect();
        all.extend(left.is_empty().then(|| order.clone()));
        for &item in left.iter().filter(|&&item| !left.iter().any(|&other| path.precedes(other, item))) {
            order.push(item);
            every_order(path, order, all);
            order.pop();
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn one_order_is_listed_for_each_way_to_order_the_dependent_pairs(
            windows in prop::collection::vec((0..4usize, 1..5usize), 0..4),
            kept in prop::collection::vec(any::<bool>(), 32),
        ) {
            let child = |(spawn, &(fork, span))| Child { spawn, fork, end: fork + span };
            let children: Vec<_> = windows.iter().enumerate().map(child).collect();
            let items = vec![(1, StepKind::Statement); 5 + children.len()];
            let mut path = Path { items, children, dependent: BTreeSet::new(), conditions: Vec::new() };
            path.depend_on_all();
            path.dependent = path.dependent.iter().zip(kept).filter(|(_, kept)| *kept).map(|(pair, _)| *pair).collect();
            let kind = |order: &Vec<usize>| -> Vec<bool> {
                let at = |item| order.iter().position(|&other| other == item);
                path.dependent.iter().map(|&(a, b)| at(a) < at(b)).collect()
            };

            let mut all = Vec::new();
            every_order(&path, &mut Vec::new(), &mut all);
            let (listed, complete) = path.orders(10_000);

            let kinds: BTreeSet<_> = all.iter().map(kind).collect();
            prop_assert!(complete && listed.iter().all(|order| all.contains(order)));
            prop_assert_eq!(listed.len(), kinds.len());
            prop_assert_eq!(listed.iter().map(kind).collect::<BTreeSet<_>>(), kinds);
        }
    }
}
