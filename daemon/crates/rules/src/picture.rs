//! A rule as a drawing.

use weir_report::graph::{Direction, Edge, Graph, Node, Shape, Tint};

use crate::Rule;
use crate::rule::Opening;

impl Rule {
    /// Its steps, links and time limits as an SVG document. A broken arrow is one of an `after_any`.
    pub fn svg(&self) -> String {
        let mut graph = Graph::new(&self.name, Direction::Down);
        let nodes: Vec<_> = (0..self.steps.len()).map(|step| graph.add(self.node(step))).collect();
        for link in &self.flow.links {
            let edge = Edge::new(nodes[link.from], nodes[link.to]);
            graph.connect(if link.any { edge.dashed() } else { edge });
        }
        graph.legend(Tint::Blue, "opens an instance");
        if !self.limits.is_empty() {
            graph.legend(Tint::Yellow, "has a deadline");
        }
        graph.svg()
    }

    fn node(&self, index: usize) -> Node {
        let step = &self.steps[index];
        let mut extras = Vec::new();
        match (&step.trigger, &self.opening) {
            (Some(trigger), _) if trigger.activity != step.name => extras.push(format!("on {}", trigger.activity)),
            (None, Opening::Schedule(schedule)) => extras.push(format!("at {schedule} {}", self.zone)),
            (None, Opening::Parent { rule, step, .. }) => extras.push(format!("with {step} of {rule}")),
            _ => {}
        }
        extras.extend(step.not_before.iter().map(|&(anchor, bound)| format!("from {}", self.describe(anchor, bound))));
        let limits = step.limits.iter().map(|limit| &self.limits[limit]);
        extras.extend(limits.map(|limit| format!("by {}", self.describe(limit.anchor, limit.bound))));
        extras.extend(step.is_forbidden.then(|| "forbidden".into()));
        extras.extend(step.at_most.map(|most| format!("at most {most}")));
        extras.extend(step.checks.iter().map(|(name, _)| format!("check {name}")));

        let tint = match index == self.flow.start {
            true => Tint::Blue,
            false if step.is_forbidden => Tint::Red,
            false if step.limits.is_empty() => Tint::Plain,
            false => Tint::Yellow,
        };
        let node = Node::new(&step.name).shape(Shape::Rounded).tint(tint).note(extras.join("\n"));
        if self.flow.finals.has(index) { node.doubled() } else { node }
    }
}
