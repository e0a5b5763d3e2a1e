//! The paper's Algorithm 3: the fork/join flow graph, as the union of all paths.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::java::Node;
use crate::orders::step_name;
use crate::report::{FlowEdge, FlowGraph, FlowNode, StepKind};
use crate::run::{Ending, Manner, Run, Step};

#[derive(Default)]
pub struct Flow<'a> {
    /// By the code, the kind of step and, for the children of one `invokeAll`, their position.
    nodes: IndexMap<(Node<'a>, StepKind, usize), FlowNode>,
    edges: BTreeSet<FlowEdge>,
}

impl<'a> Flow<'a> {
    /// Adds a run, and gives the nodes that it visits.
    pub fn add(&mut self, run: &Run<'a>) -> Vec<usize> {
        let steps = &run.steps[..run.steps.len() - usize::from(run.ending == Ending::Unfinished)];
        let mut visited: Vec<usize> = steps.iter().map(|step| self.node(step, step.kind, 0)).collect();
        let invokes =
            |step: usize| run.spawns.iter().any(|spawn| spawn.start == step && spawn.manner == Manner::Invoked);
        for (step, pair) in visited.windows(2).enumerate().filter(|(step, _)| !invokes(*step)) {
            self.edges.insert(FlowEdge { from: pair[0], to: pair[1], when: steps[step].outcome });
        }
        for (index, spawn) in run.spawns.iter().enumerate().filter(|(_, spawn)| spawn.manner != Manner::Called) {
            let position = run.spawns[..index].iter().filter(|other| other.start == spawn.start).count();
            let child = self.node(&steps[spawn.start], StepKind::Child, position);
            self.edges.insert(FlowEdge { from: visited[spawn.start], to: child, when: None });
            self.edges.extend(spawn.joined.map(|join| FlowEdge { from: child, to: visited[join], when: None }));
            visited.push(child);
        }
        visited
    }

    pub fn finish(self) -> FlowGraph {
        FlowGraph { nodes: self.nodes.into_values().collect(), edges: self.edges.into_iter().collect() }
    }

    fn node(&mut self, step: &Step<'a>, kind: StepKind, position: usize) -> usize {
        let entry = self.nodes.entry((step.node, kind, position));
        let (index, line) = (entry.index(), step.site.line);
        entry.or_insert_with(|| FlowNode { step: step_name(line, kind), line, kind, code: code(step.node, kind) });
        index
    }
}

fn code(node: Node<'_>, kind: StepKind) -> String {
    let part = |role| node.child(role).map_or(String::new(), |part| part.bare().excerpt());
    match (kind, node.kind()) {
        (StepKind::Start, _) => format!("{}()", part("name")),
        (StepKind::End, _) => "end".into(),
        (StepKind::Child, _) => "subtask runs".into(),
        (StepKind::Branch, "enhanced_for_statement") => format!("for ({} : {})", part("name"), part("value")),
        (StepKind::Branch, "catch_clause") => format!("catch ({})", node.first().unwrap_or(node).excerpt()),
        (StepKind::Branch, "synchronized_statement") => {
            format!("synchronized {}", node.first().unwrap_or(node).excerpt())
        }
        (StepKind::Branch, kind) => format!("{} ({})", kind.split('_').next().unwrap_or(kind), part("condition")),
        _ => node.excerpt(),
    }
}
