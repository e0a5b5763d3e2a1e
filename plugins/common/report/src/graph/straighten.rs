//! Puts each unbranched run of slots, such as a long edge, on one line.

use super::layers::Layered;

const ROUNDS: usize = 6;

/// Slots in successive layers that move as one.
#[derive(Clone, Default)]
struct Run {
    slots: Vec<usize>,
    /// The runs on either side, with the least distance to each.
    before: Vec<(usize, f64)>,
    after: Vec<(usize, f64)>,
}

/// Moves slots as little as it can, and keeps their order and distance.
pub(super) fn straighten(graph: &Layered, across: &mut [f64]) {
    let (runs, run_of) = runs(graph);
    let order = side_by_side(&runs);
    let mut line: Vec<f64> =
        runs.iter().map(|run| median(run.slots.iter().map(|&s| across[s])).unwrap_or(0.0)).collect();
    // Pushing all one way gives a valid layout, and so does the mean of two valid layouts.
    let (mut high, mut low) = (line.clone(), line.clone());
    order.iter().for_each(|&run| high[run] = high[run].max(runs[run].lowest(&high)));
    order.iter().rev().for_each(|&run| low[run] = low[run].min(runs[run].highest(&low)));
    order.iter().for_each(|&run| line[run] = f64::midpoint(high[run], low[run]));

    let middle = median(line.iter().copied()).unwrap_or(0.0);
    for &run in (0..ROUNDS).flat_map(|_| order.iter().chain(order.iter().rev())) {
        let ends = runs[run].slots.iter().flat_map(|&s| graph.slots[s].earlier.iter().chain(&graph.slots[s].later));
        let wish = median(ends.map(|&slot| run_of[slot]).filter(|&other| other != run).map(|other| line[other]));
        line[run] = wish.unwrap_or(middle).max(runs[run].lowest(&line)).min(runs[run].highest(&line));
    }
    across.iter_mut().zip(run_of).for_each(|(at, run)| *at = line[run]);
}

pub(super) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let count = values.len();
    (count > 0).then(|| f64::midpoint(values[(count - 1) / 2], values[count / 2]))
}

impl Run {
    fn lowest(&self, line: &[f64]) -> f64 {
        self.before.iter().map(|&(run, distance)| line[run] + distance).fold(f64::NEG_INFINITY, f64::max)
    }

    fn highest(&self, line: &[f64]) -> f64 {
        self.after.iter().map(|&(run, distance)| line[run] - distance).fold(f64::INFINITY, f64::min)
    }
}

/// The runs, and each slot's run. Where two would cross, one ends.
fn runs(graph: &Layered) -> (Vec<Run>, Vec<usize>) {
    let (position, mut run_of) = (graph.positions(), vec![0; graph.slots.len()]);
    let mut runs: Vec<Run> = Vec::new();
    for layer in &graph.layers {
        let mut free_from = 0;
        for &slot in layer {
            run_of[slot] = match graph.slots[slot].earlier[..] {
                [only] if graph.slots[only].later.len() == 1 && position[only] >= free_from => {
                    free_from = position[only] + 1;
                    run_of[only]
                }
                _ => {
                    runs.push(Run::default());
                    runs.len() - 1
                }
            };
            runs[run_of[slot]].slots.push(slot);
        }
        for pair in layer.windows(2) {
            let (a, b, distance) = (run_of[pair[0]], run_of[pair[1]], graph.distance(pair[0], pair[1]));
            runs[a].after.push((b, distance));
            runs[b].before.push((a, distance));
        }
    }
    (runs, run_of)
}

/// The runs, each after all that lie before it.
fn side_by_side(runs: &[Run]) -> Vec<usize> {
    let mut waiting: Vec<usize> = runs.iter().map(|run| run.before.len()).collect();
    let mut ready: Vec<usize> = (0..runs.len()).filter(|&run| waiting[run] == 0).collect();
    let mut order = Vec::new();
    while let Some(run) = ready.pop() {
        order.push(run);
        for &(next, _) in &runs[run].after {
            waiting[next] -= 1;
            ready.extend((waiting[next] == 0).then_some(next));
        }
    }
    order
}
