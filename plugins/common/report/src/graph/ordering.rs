//! Orders the slots of each layer so that few edges cross.

use super::layers::Layered;

const SWEEPS: usize = 16;

/// Sweeps back and forth, sorting by the mean position of neighbours, and keeps the best order met.
pub(super) fn reduce_crossings(graph: &mut Layered) {
    let mut best = (crossings(graph), graph.layers.clone());
    let mut position = graph.positions();
    for sweep in 0..SWEEPS {
        if best.0 == 0 {
            break;
        }
        let (forwards, count) = (sweep % 2 == 0, graph.layers.len());
        for layer in 0..count {
            sort_layer(graph, if forwards { layer } else { count - 1 - layer }, forwards, &mut position);
        }
        // Swapping on a tie every other round gets out of orders that no single swap improves.
        (0..count).for_each(|layer| swap_neighbours(graph, layer, sweep % 4 >= 2, &mut position));
        let found = crossings(graph);
        if found < best.0 {
            best = (found, graph.layers.clone());
        }
    }
    graph.layers = best.1;
}

/// The number of pairs of edges that cross, by a Fenwick tree over each layer.
pub(super) fn crossings(graph: &Layered) -> usize {
    let position = graph.positions();
    let mut total = 0;
    for pair in graph.layers.windows(2) {
        let width = pair[1].len();
        let mut tree = vec![0; width + 1];
        for &slot in &pair[0] {
            let from_far_side = || graph.slots[slot].later.iter().map(|&next| width - position[next]);
            for end in from_far_side() {
                let mut i = end - 1;
                while i > 0 {
                    total += tree[i];
                    i &= i - 1;
                }
            }
            for mut i in from_far_side() {
                while i <= width {
                    tree[i] += 1;
                    i += i & i.wrapping_neg();
                }
            }
        }
    }
    total
}

/// A slot without neighbours on the side looked at stays where it is.
fn sort_layer(graph: &mut Layered, layer: usize, forwards: bool, position: &mut [usize]) {
    let mean = |&slot: &usize| {
        let neighbours = if forwards { &graph.slots[slot].earlier } else { &graph.slots[slot].later };
        let sum: usize = neighbours.iter().map(|&neighbour| position[neighbour]).sum();
        (!neighbours.is_empty()).then(|| (sum as f64 / neighbours.len() as f64, slot))
    };
    let mut moving: Vec<(f64, usize)> = graph.layers[layer].iter().filter_map(mean).collect();
    let places: Vec<usize> = moving.iter().map(|&(_, slot)| position[slot]).collect();
    moving.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (place, (_, slot)) in places.into_iter().zip(moving) {
        graph.layers[layer][place] = slot;
        position[slot] = place;
    }
}

fn swap_neighbours(graph: &mut Layered, layer: usize, on_tie: bool, position: &mut [usize]) {
    for i in 1..graph.layers[layer].len() {
        let (a, b) = (graph.layers[layer][i - 1], graph.layers[layer][i]);
        let crossed = |left: usize, right: usize| {
            let (left, right) = (&graph.slots[left], &graph.slots[right]);
            let beyond = |&l: &usize, others: &[usize]| others.iter().filter(|&&r| position[l] > position[r]).count();
            left.earlier.iter().map(|l| beyond(l, &right.earlier)).sum::<usize>()
                + left.later.iter().map(|l| beyond(l, &right.later)).sum::<usize>()
        };
        let (now, swapped) = (crossed(a, b), crossed(b, a));
        if swapped < now || (on_tie && swapped == now && now > 0) {
            graph.layers[layer].swap(i - 1, i);
            position.swap(a, b);
        }
    }
}
