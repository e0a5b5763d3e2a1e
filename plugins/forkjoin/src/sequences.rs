//! Test sequences for all-path and all-node coverage.

use std::collections::BTreeSet;

use crate::orders::Path;
use crate::report::{Sequence, StepKind};

/// A path and the nodes of the flow graph that it visits.
pub type Visiting = (Path, BTreeSet<usize>);

/// At most `most` sequences, and whether those are all. If not, those for all-node coverage are kept first, and then
/// one order of each path before a second of any.
pub fn sequences(paths: &[Visiting], most: usize) -> (Vec<Sequence>, bool) {
    let covering = covering(paths);
    let others = (0..paths.len()).filter(|path| !covering.contains(path));
    let chosen: Vec<usize> = covering.iter().copied().chain(others).take(most).collect();
    let (mut sequences, mut complete) = (Vec::new(), chosen.len() == paths.len());
    for (position, &index) in chosen.iter().enumerate() {
        let path = &paths[index].0;
        let (orders, all) = path.orders(most - sequences.len() - (chosen.len() - position - 1));
        complete &= all;
        let names = path.names();
        sequences.extend(orders.into_iter().enumerate().map(|(number, order)| Sequence {
            id: format!("{}.{}", index + 1, number + 1),
            all_nodes: number == 0 && covering.contains(&index),
            conditions: path.conditions.clone(),
            steps: order.iter().map(|&item| names[item].clone()).collect(),
            lines: lines(path, &order),
            path: index,
            order,
        }));
    }
    sequences.sort_by_key(|sequence| sequence.path);
    (sequences, complete)
}

/// A few paths that together visit every node, chosen greedily.
fn covering(paths: &[Visiting]) -> Vec<usize> {
    let mut left: BTreeSet<usize> = paths.iter().flat_map(|(_, nodes)| nodes).copied().collect();
    let mut chosen = Vec::new();
    while !left.is_empty() {
        let gain = |&index: &usize| paths[index].1.intersection(&left).count();
        let Some(best) = (0..paths.len()).rev().max_by_key(gain) else { break };
        left.retain(|node| !paths[best].1.contains(node));
        chosen.push(best);
    }
    chosen
}

fn lines(path: &Path, order: &[usize]) -> Vec<u32> {
    let mut items: Vec<(u32, StepKind)> =
        order.iter().map(|&item| path.items[item]).filter(|item| item.1 != StepKind::Fork).collect();
    items.dedup_by(|later, earlier| later.0 == earlier.0 && later.1 != StepKind::Child);
    items.into_iter().map(|item| item.0).collect()
}
