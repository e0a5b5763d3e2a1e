//! The paper's two pictures: the graph of dependences (Algorithm 2) and the fork/join flow graph.

use std::collections::{BTreeMap, BTreeSet};

use weir_report::graph::{Direction, Edge, Graph, Node, Shape, Tint};

use crate::report::{Report, StepKind, Task};

/// An arrow from each definition's line to the line of its use.
fn dependence_graph(task: &Task) -> Graph {
    let mut graph = Graph::new(format!("{}: definitions and uses", task.class), Direction::Down);
    let lines: BTreeSet<u32> = task.dependences.iter().flatten().copied().collect();
    let mut add = |line: u32| {
        let code = task.graph.nodes.iter().find(|node| node.line == line).map_or("", |node| &node.code);
        graph.add(Node::new(line.to_string()).shape(Shape::Circle).tooltip(code))
    };
    let nodes: BTreeMap<u32, _> = lines.into_iter().map(|line| (line, add(line))).collect();
    task.dependences.iter().for_each(|[definition, used]| graph.connect(Edge::new(nodes[definition], nodes[used])));
    graph
}

/// The steps of `compute()`, with each forked child beside the steps that it may overlap.
fn flow_graph(task: &Task) -> Graph {
    let mut graph = Graph::new(format!("{}: fork/join flow", task.class), Direction::Down);
    let racing: BTreeSet<u32> = task.conflicts.iter().flat_map(|conflict| conflict.lines).collect();
    let mut nodes = Vec::new();
    for node in &task.graph.nodes {
        let (shape, tint) = match node.kind {
            StepKind::Start | StepKind::End => (Shape::Rounded, Tint::Grey),
            StepKind::Child | StepKind::Call => (Shape::Rounded, Tint::Green),
            _ if racing.contains(&node.line) => (Shape::Box, Tint::Red),
            StepKind::Fork | StepKind::Join | StepKind::Complete => (Shape::Box, Tint::Blue),
            StepKind::Statement | StepKind::Branch => (Shape::Box, Tint::Plain),
        };
        nodes.push(graph.add(Node::new(&node.step).note(&node.code).shape(shape).tint(tint)));
    }
    for edge in &task.graph.edges {
        let arrow = Edge::new(nodes[edge.from], nodes[edge.to])
            .label(edge.when.map_or("", |holds| if holds { "yes" } else { "no" }));
        let is_parallel = [edge.from, edge.to].iter().any(|&end| task.graph.nodes[end].kind == StepKind::Child);
        graph.connect(if is_parallel { arrow.dashed().tint(Tint::Green) } else { arrow });
    }
    graph.legend(Tint::Blue, "fork, join or completion");
    graph.legend(Tint::Green, "subtask");
    if !racing.is_empty() {
        graph.legend(Tint::Red, "conflict");
    }
    graph
}

/// The name and text of both graphs of each task, as SVG and as DOT.
pub fn graph_files(report: &Report) -> Vec<(String, String)> {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    let mut files = Vec::new();
    for task in &report.tasks {
        let mut stem = task.qualified.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");
        let count = counts.entry(stem.to_lowercase()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            stem += &format!("-{count}");
        }
        for (kind, graph) in [("flow", flow_graph(task)), ("dependences", dependence_graph(task))] {
            files.extend([(format!("{stem}.{kind}.svg"), graph.svg()), (format!("{stem}.{kind}.dot"), graph.dot())]);
        }
    }
    files
}
