//! The course of each edge: straight through layers, and curved between them.

use super::figure::Figure;
use super::layers::Layered;
use super::placement::Placement;
use crate::svg::Point;

const PORT_GAP: f64 = 8.0;

/// For each track, its (along, across) points from tail to tip. They come in pairs, one for each straight stretch.
pub(super) fn routes(graph: &Layered, placement: &Placement, figures: &[Figure<'_>]) -> Vec<Vec<Point>> {
    let exits = ports(graph, placement, figures, |slots| (slots[0], slots[1]));
    let entries = ports(graph, placement, figures, |slots| (slots[slots.len() - 1], slots[slots.len() - 2]));
    let mut routes = Vec::new();
    for (i, track) in graph.tracks.iter().enumerate() {
        let mut points = Vec::new();
        for (step, &slot) in track.slots.iter().enumerate() {
            let layer = graph.slots[slot].layer;
            let (centre, (begin, end)) = (placement.along(layer), placement.bands[layer]);
            let (from, to, offset) = match figures.get(slot) {
                Some(figure) if step == 0 => (centre + figure.reach(exits[i]), end, exits[i]),
                Some(figure) => (begin, centre - figure.reach(entries[i]), entries[i]),
                None => (begin, end, 0.0),
            };
            points.extend([from, to].map(|along| (along, placement.across[slot] + offset)));
        }
        if track.reversed {
            points.reverse();
        }
        routes.push(points);
    }
    routes
}

/// How far beside its node's centre each track meets it. Tracks fan out in the order of their next slots, so that
/// they do not cross at the node. `ends` picks a track's node and that next slot.
fn ports(
    graph: &Layered,
    placement: &Placement,
    figures: &[Figure<'_>],
    ends: impl Fn(&[usize]) -> (usize, usize),
) -> Vec<f64> {
    let mut fans = vec![Vec::new(); figures.len()];
    for (i, track) in graph.tracks.iter().enumerate().filter(|(_, track)| !track.slots.is_empty()) {
        let (node, next) = ends(&track.slots);
        fans[node].push((placement.across[next], i));
    }
    let mut offsets = vec![0.0; graph.tracks.len()];
    for (fan, figure) in fans.iter_mut().zip(figures) {
        fan.sort_by(|a, b| a.0.total_cmp(&b.0));
        let gaps = fan.len().saturating_sub(1) as f64;
        let gap = PORT_GAP.min(1.5 * figure.half_across / gaps.max(1.0));
        for (place, &(_, track)) in fan.iter().enumerate() {
            offsets[track] = (place as f64 - gaps / 2.0) * gap;
        }
    }
    offsets
}
