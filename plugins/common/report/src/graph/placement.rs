//! Gives ordered slots their coordinates, with edges as straight as the order allows.

use super::layers::{Layered, Slot};
use super::straighten::{median, straighten};

const SWEEPS: usize = 24;
const LAYER_GAP: f64 = 34.0;
const LABEL_LAYER_GAP: f64 = 18.0;

/// Where everything is. All coordinates lie between zero and the extents.
pub(super) struct Placement {
    /// For each slot, the line on which its edges run.
    pub across: Vec<f64>,
    /// For each layer, where it begins and ends.
    pub bands: Vec<(f64, f64)>,
    pub extent_along: f64,
    pub extent_across: f64,
}

impl Placement {
    pub fn new(graph: &Layered) -> Self {
        let mut across = vec![0.0; graph.slots.len()];
        for layer in &graph.layers {
            settle(graph, layer, &vec![(0.0, 1.0); layer.len()], &mut across);
        }
        for sweep in 0..SWEEPS {
            let count = graph.layers.len();
            for layer in (0..count).map(|i| &graph.layers[if sweep % 2 == 0 { i } else { count - 1 - i }]) {
                let wishes: Vec<_> = layer.iter().map(|&slot| wish(graph, slot, sweep, &across)).collect();
                settle(graph, layer, &wishes, &mut across);
            }
        }
        straighten(graph, &mut across);
        let low = graph.slots.iter().zip(&across).map(|(slot, at)| at - slot.room.before).reduce(f64::min);
        across.iter_mut().for_each(|at| *at -= low.unwrap_or(0.0));
        let extent_across = graph.slots.iter().zip(&across).map(|(slot, at)| at + slot.room.after).fold(0.0, f64::max);
        let bands = bands(graph, &across);
        Self { extent_along: bands.last().map_or(0.0, |band| band.1), extent_across, across, bands }
    }

    /// The middle of a layer.
    pub fn along(&self, layer: usize) -> f64 {
        f64::midpoint(self.bands[layer].0, self.bands[layer].1)
    }
}

/// Where a slot would like to be, and how much. Early sweeps look only at the side they come from, which moves whole
/// chains at once; the last ones balance both sides.
fn wish(graph: &Layered, slot: usize, sweep: usize, across: &[f64]) -> (f64, f64) {
    let Slot { earlier, later, is_node, .. } = &graph.slots[slot];
    let behind = if sweep.is_multiple_of(2) { earlier } else { later };
    let neighbours: Vec<usize> = if sweep < SWEEPS - 3 && !behind.is_empty() {
        behind.clone()
    } else {
        earlier.iter().chain(later).copied().collect()
    };
    let weight = if *is_node { neighbours.len() as f64 } else { 3.0 };
    median(neighbours.iter().map(|&neighbour| across[neighbour])).map_or((across[slot], 0.01), |at| (at, weight))
}

/// Puts a layer's slots as near their wishes as their order and sizes allow: isotonic regression, by pooling
/// neighbours that are in each other's way.
fn settle(graph: &Layered, layer: &[usize], wishes: &[(f64, f64)], across: &mut [f64]) {
    struct Pool {
        first: usize,
        shift: f64,
        weight: f64,
    }
    let mut packed = vec![0.0; layer.len()];
    for i in 1..layer.len() {
        packed[i] = packed[i - 1] + graph.distance(layer[i - 1], layer[i]);
    }
    let mut pools: Vec<Pool> = Vec::new();
    for (first, &(at, weight)) in wishes.iter().enumerate() {
        let mut pool = Pool { first, shift: at - packed[first], weight };
        while let Some(last) = pools.pop_if(|last| last.shift > pool.shift) {
            let weight = last.weight + pool.weight;
            pool = Pool { shift: (last.shift * last.weight + pool.shift * pool.weight) / weight, weight, ..last };
        }
        pools.push(pool);
    }
    let mut end = layer.len();
    for pool in pools.iter().rev() {
        (pool.first..end).for_each(|i| across[layer[i]] = packed[i] + pool.shift);
        end = pool.first;
    }
}

/// Layers stand further apart where edges between them are steep.
fn bands(graph: &Layered, across: &[f64]) -> Vec<(f64, f64)> {
    let has_nodes = |layer: &[usize]| layer.iter().any(|&slot| graph.slots[slot].is_node);
    let mut bands: Vec<(f64, f64)> = Vec::new();
    for (i, layer) in graph.layers.iter().enumerate() {
        let climbs = |&slot: &usize| graph.slots[slot].earlier.iter().map(move |&e| (across[e] - across[slot]).abs());
        let steepest = layer.iter().flat_map(climbs).fold(0.0, f64::max);
        let begin = bands.last().map_or(0.0, |last| {
            let gap = if has_nodes(layer) && has_nodes(&graph.layers[i - 1]) { LAYER_GAP } else { LABEL_LAYER_GAP };
            last.1 + gap + (steepest / 5.0).min(120.0)
        });
        bands.push((begin, begin + layer.iter().map(|&slot| graph.slots[slot].room.along).fold(0.0, f64::max)));
    }
    bands
}
