//! Lays a graph out and paints it.

use super::figure::{Figure, Text};
use super::layers::{Layered, Link, Room};
use super::ordering::reduce_crossings;
use super::placement::Placement;
use super::route::routes;
use super::{Direction, Edge, Graph};
use crate::Element;
use crate::svg::{self, Point};

const MARGIN: f64 = 14.0;
const ROW: f64 = 26.0;
const ARROW: f64 = 8.0;
const LOOP: f64 = 20.0;
const LABEL_GAP: f64 = 3.0;

pub(super) fn svg(graph: &Graph) -> String {
    let drawing = Drawing::new(graph);
    let (width, height) = graph.direction.turn((drawing.placement.extent_along, drawing.placement.extent_across));
    let top = MARGIN + if graph.title.is_empty() { 0.0 } else { ROW };
    let (legend, legend_width) = legend(graph, top + height + ROW);
    let full_width = width.max(legend_width).max(1.2 * svg::text_width(&graph.title)) + 2.0 * MARGIN;
    let full_height = top + height + MARGIN + if legend.is_empty() { 0.0 } else { ROW };
    let mut picture = svg::document(full_width.ceil(), full_height.ceil(), &graph.title);
    if !graph.title.is_empty() {
        picture.push(svg::text((MARGIN, MARGIN + 10.0), &graph.title).attr("font-weight", "bold"));
    }
    let body = drawing.paint().attr("transform", format!("translate({MARGIN} {top})"));
    format!("{}\n", picture.child(body).children(legend))
}

/// A graph with a place for everything.
pub(super) struct Drawing<'a> {
    graph: &'a Graph,
    figures: Vec<Figure<'a>>,
    labels: Vec<Text>,
    /// For each self-loop, how far beyond its node's centre it turns.
    loop_heights: Vec<f64>,
    pub layered: Layered,
    pub placement: Placement,
}

impl<'a> Drawing<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let figures: Vec<_> = graph.nodes.iter().map(|node| Figure::new(node, graph.direction)).collect();
        let labels: Vec<_> = graph.edges.iter().map(|edge| Text::note(&edge.label)).collect();
        let mut rooms: Vec<_> = figures.iter().map(Figure::room).collect();
        let (mut links, mut loop_heights) = (Vec::new(), Vec::new());
        for (edge, label) in graph.edges.iter().zip(&labels) {
            let (along, across) = label.extent(graph.direction);
            let room = &mut rooms[edge.from];
            loop_heights.push(room.before + LOOP);
            if edge.from == edge.to {
                *room = Room { along: room.along.max(along), before: room.before + LOOP + LABEL_GAP + across, ..*room };
            }
            let label = (along > 0.0).then_some(Room { along, before: across + LABEL_GAP, after: 0.0 });
            links.push(Link { from: edge.from, to: edge.to, label });
        }
        let mut layered = Layered::new(&rooms, &links);
        reduce_crossings(&mut layered);
        Self { graph, figures, labels, loop_heights, placement: Placement::new(&layered), layered }
    }

    fn paint(&self) -> Element {
        let routes = routes(&self.layered, &self.placement, &self.figures);
        let edges = routes.iter().enumerate().map(|(edge, route)| self.paint_edge(edge, route));
        let nodes = self.figures.iter().enumerate().map(|(node, figure)| figure.paint(self.centre(node)));
        Element::new("g").children(edges).children(nodes)
    }

    fn centre(&self, slot: usize) -> Point {
        (self.placement.along(self.layered.slots[slot].layer), self.placement.across[slot])
    }

    fn paint_edge(&self, i: usize, route: &[Point]) -> Element {
        let (edge, track, direction) = (&self.graph.edges[i], &self.layered.tracks[i], self.graph.direction);
        let (arrow, label_base) = if edge.from == edge.to {
            let (along, across) = self.centre(edge.from);
            let (side, turn) = (across - self.figures[edge.from].half_across, across - self.loop_heights[i]);
            (Arrow::self_loop(along, side, turn), Some((along, turn)))
        } else {
            (Arrow::along(route, if track.reversed { -1.0 } else { 1.0 }), track.label_slot.map(|s| self.centre(s)))
        };
        let label = label_base.into_iter().flat_map(|(along, across)| {
            let across = across - LABEL_GAP - self.labels[i].extent(direction).1 / 2.0;
            self.labels[i].paint(direction.turn((along, across)), edge.tint.stroke())
        });
        arrow.paint(edge, direction).children(label)
    }
}

/// Cubic curves from `tail`, and a head that lies along the unit vector `heading` and ends at `tip`.
struct Arrow {
    tail: Point,
    curves: Vec<[Point; 3]>,
    tip: Point,
    heading: Point,
}

impl Arrow {
    /// `sign` is 1 for a route that runs with the picture's direction, and -1 for one against it.
    fn along(route: &[Point], sign: f64) -> Self {
        let tip = route[route.len() - 1];
        let neck = sign * tip.0 - ARROW;
        let points: Vec<Point> = route.iter().map(|&(at, across)| (sign * neck.min(sign * at), across)).collect();
        let curve = |pair: &[Point]| {
            let middle = f64::midpoint(pair[0].0, pair[1].0);
            [(middle, pair[0].1), (middle, pair[1].1), pair[1]]
        };
        let curves = points.windows(2).filter(|pair| pair[0] != pair[1]).map(curve).collect();
        Self { tail: points[0], curves, tip, heading: (sign, 0.0) }
    }

    /// Leaves the node's `side`, turns at `turn` and comes back.
    fn self_loop(along: f64, side: f64, turn: f64) -> Self {
        let (out, back) = (along - 6.0, along + 6.0);
        let curves =
            vec![[(out - 3.0, turn), (out, turn), (along, turn)], [(back, turn), (back, turn), (back, side - ARROW)]];
        Self { tail: (out, side), curves, tip: (back, side), heading: (0.0, 1.0) }
    }

    fn paint(&self, edge: &Edge, direction: Direction) -> Element {
        let text = |point: Point| {
            let (x, y) = direction.turn(point);
            format!("{x:.1},{y:.1}")
        };
        let curves: String = self.curves.iter().map(|curve| format!(" C{}", curve.map(text).join(" "))).collect();
        let mut line = Element::new("path").attr("d", format!("M{}{curves}", text(self.tail))).attr("fill", "none");
        if edge.dashed {
            line = line.attr("stroke-dasharray", "5 3");
        }
        let (tip, (along, across)) = (self.tip, self.heading);
        let barb = |side: f64| (tip.0 - ARROW * along + side * across, tip.1 - ARROW * across + side * along);
        // A polygon rather than a marker, whose id would clash with that of another picture on the same page.
        let head = Element::new("polygon").attr("points", [tip, barb(3.2), barb(-3.2)].map(text).join(" "));
        let colour = edge.tint.stroke();
        let line = line.attr("stroke", colour).attr("stroke-width", 1.2);
        Element::new("g").attr("class", "edge").child(line).child(head.attr("fill", colour))
    }
}

/// A row of swatches with its baseline at `y`, and its width.
fn legend(graph: &Graph, y: f64) -> (Vec<Element>, f64) {
    let (mut row, mut x) = (Vec::new(), MARGIN);
    for (tint, meaning) in &graph.legend {
        row.push(svg::rect((x, y - 10.0), 12.0, 12.0).attr("fill", tint.fill()).attr("stroke", tint.stroke()));
        row.push(svg::text((x + 17.0, y), meaning));
        x += 28.0 + svg::text_width(meaning);
    }
    (row, x - MARGIN)
}
