//! A graph in Graphviz's language.

use super::{Direction, Edge, Graph, Node, Shape};
use crate::escape::dot as quoted;

pub(super) fn write(graph: &Graph) -> String {
    let rankdir = if graph.direction == Direction::Right { "LR" } else { "TB" };
    let mut lines = vec![
        format!("graph [rankdir={rankdir}, label={}, labelloc=t, fontname=\"sans-serif\"]", quoted(&graph.title)),
        "node [fontname=\"sans-serif\", fontsize=12]".to_owned(),
        "edge [fontname=\"sans-serif\", fontsize=10]".to_owned(),
    ];
    lines.extend(graph.nodes.iter().enumerate().map(|(i, n)| format!("n{i} [{}]", node(n, graph.direction))));
    lines.extend(graph.edges.iter().map(edge));
    format!("digraph {{\n  {};\n}}\n", lines.join(";\n  "))
}

fn node(node: &Node, direction: Direction) -> String {
    let both = format!("{}\n{}", node.label, node.note);
    let (width, height) = direction.turn((0.1, 0.45));
    let bar = format!("shape=box, style=filled, width={width}, height={height}");
    let (shape, inside, beside, fill) = match node.shape {
        Shape::Box => ("shape=box, style=filled", both.trim(), "", node.tint.fill()),
        Shape::Rounded => ("shape=box, style=\"filled,rounded\"", both.trim(), "", node.tint.fill()),
        Shape::Circle => ("shape=circle, style=filled", node.label.as_str(), node.note.as_str(), node.tint.fill()),
        Shape::Bar => (bar.as_str(), "", both.trim(), node.tint.stroke()),
    };
    let look = format!("color=\"{}\", fillcolor=\"{fill}\"", node.tint.stroke());
    let doubled = if node.doubled { ", peripheries=2" } else { "" };
    let texts = optional("xlabel", beside) + &optional("tooltip", &node.tooltip);
    format!("label={}{texts}, {shape}, {look}{doubled}", quoted(inside))
}

fn edge(edge: &Edge) -> String {
    let (label, style) = (optional("label", &edge.label), if edge.dashed { ", style=dashed" } else { "" });
    format!("n{} -> n{} [color=\"{}\"{label}{style}]", edge.from, edge.to, edge.tint.stroke())
}

fn optional(name: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(", {name}={}", quoted(text)) }
}
