//! Pictures of nets, scenarios and processes, in VipTool's colours.

use weir_report::graph::{Direction, Edge, Graph, Node, NodeId, Shape, Tint};
use weir_report::wording::counted;

use crate::live::DeviationCount;
use crate::net::{Activities, Net, Role, Transition};
use crate::scenario::{Scenario, Verdict};

/// A net. With a verdict that has a blockage, the short place is red.
pub fn net(net: &Net, title: &str, verdict: Option<&Verdict>) -> Graph {
    let blockage = verdict.and_then(|verdict| verdict.blockage.as_ref());
    let mut graph = draw_net(net, title, blockage.map(|blockage| blockage.place), &vec![0; net.transitions.len()]);
    if let Some(blockage) = blockage {
        graph.legend(
            Tint::Red,
            format!("holds {} after the prefix, and the blocked events need {}", blockage.tokens, blockage.needed),
        );
    }
    graph
}

/// A net, with the transitions at which cases deviate in red.
pub fn deviations<'a>(net: &Net, title: &str, deviations: impl Iterator<Item = &'a DeviationCount>) -> Graph {
    let (activities, mut cases, mut strangers) = (Activities::new(net), vec![0; net.transitions.len()], 0);
    for deviation in deviations {
        match activities.find(&deviation.step) {
            Some(activity) => activities.transitions(activity).iter().for_each(|&t| cases[t] += deviation.cases),
            None => strangers += deviation.cases,
        }
    }
    let mut graph = draw_net(net, title, None, &cases);
    if cases.iter().any(|&count| count > 0) {
        graph.legend(Tint::Red, "first step that could not happen");
    }
    if strangers > 0 {
        graph.legend(Tint::Grey, format!("{} with a step that the model lacks", counted(strangers, "case")));
    }
    graph
}

/// A scenario's Hasse diagram: the prefix green, blocked events red, other successors yellow, redundant arcs dashed.
pub fn scenario(scenario: &Scenario, title: &str, verdict: &Verdict) -> Graph {
    let mut graph = Graph::new(title, Direction::Right);
    let mut tints = vec![Tint::Plain; scenario.events.len()];
    let blockage = verdict.blockage.clone().unwrap_or_default();
    for (events, tint, meaning) in [
        (&verdict.prefix, Tint::Green, "executable"),
        (&blockage.blocked, Tint::Red, "not concurrently enabled"),
        (&blockage.following, Tint::Yellow, "other successors"),
    ] {
        events.iter().for_each(|&event| tints[event] = tint);
        if !events.is_empty() {
            graph.legend(tint, meaning);
        }
    }
    let events = scenario.events.iter().zip(tints);
    let nodes: Vec<_> = events.map(|(event, tint)| graph.add(event_node(&event.label, &event.id).tint(tint))).collect();
    let redundant: foldhash::HashSet<_> = verdict.redundant.iter().collect();
    for arc in &verdict.arcs {
        let edge = Edge::new(nodes[arc.0], nodes[arc.1]);
        graph.connect(if redundant.contains(arc) { edge.tint(Tint::Blue).dashed() } else { edge });
    }
    if !redundant.is_empty() {
        graph.legend(Tint::Blue, "redundant arc");
    }
    graph
}

/// The process of a verdict's prefix. A condition that stands for several shows their number.
pub fn process(net: &Net, scenario: &Scenario, title: &str, verdict: &Verdict) -> Graph {
    let (mut graph, names) = (Graph::new(title, Direction::Right), net.place_names());
    let nodes = verdict.process.firings.iter().map(|firing| match firing.event.map(|event| &scenario.events[event]) {
        Some(event) => event_node(&event.label, &event.id).tint(Tint::Green),
        None => transition_node(&net.transitions[firing.transition]),
    });
    let firings: Vec<NodeId> = nodes.map(|node| graph.add(node)).collect();
    let short_place = verdict.blockage.as_ref().map(|blockage| blockage.place);
    for condition in verdict.process.conditions.iter().filter(|condition| !net.places[condition.place].hidden) {
        let is_short = Some(condition.place) == short_place && condition.to.is_none();
        let count = if condition.tokens > 1 { condition.tokens.to_string() } else { String::new() };
        let node = graph.add(place_node(net, condition.place, &names, count, is_short));
        condition.from.into_iter().for_each(|from| graph.connect(Edge::new(firings[from], node)));
        condition.to.into_iter().for_each(|to| graph.connect(Edge::new(node, firings[to])));
    }
    graph
}

/// `cases` counts the deviations at each transition. Interrupted tasks and bookkeeping are left out.
fn draw_net(net: &Net, title: &str, short_place: Option<usize>, cases: &[u64]) -> Graph {
    let (mut graph, names) = (Graph::new(title, Direction::Right), net.place_names());
    let is_shown = |transition: &Transition| transition.role != Role::Firing && !transition.hidden;
    let shown = || net.transitions.iter().zip(cases).filter(|(transition, _)| is_shown(transition));
    let mut is_used = vec![net.diagram.is_none(); net.places.len()];
    shown().flat_map(|(t, _)| t.preset.places().chain(t.postset.places())).for_each(|place| is_used[place] = true);

    // Marked places come first, so that a cycle is drawn from where it starts.
    let mut order: Vec<usize> = (0..net.places.len()).collect();
    order.sort_by_key(|&place| net.initial.tokens(place) == 0);
    let mut places = vec![None; net.places.len()];
    for place in order.into_iter().filter(|&p| Some(p) == short_place || (is_used[p] && !net.places[p].hidden)) {
        let node = place_node(net, place, &names, dots(net.initial.tokens(place)), Some(place) == short_place);
        let is_final = net.finals.iter().any(|end| end.least.tokens(place) > 0);
        places[place] = Some(graph.add(if is_final { node.doubled() } else { node }));
    }
    for (transition, &cases) in shown() {
        let node = transition_node(transition);
        let node = graph.add(if cases > 0 { node.tint(Tint::Red).note(counted(cases, "case")) } else { node });
        let takes =
            transition.preset.iter().filter_map(|(place, weight)| Some((Edge::new(places[place]?, node), weight)));
        let gives =
            transition.postset.iter().filter_map(|(place, weight)| Some((Edge::new(node, places[place]?), weight)));
        for (edge, weight) in takes.chain(gives) {
            graph.connect(if weight > 1 { edge.label(weight.to_string()) } else { edge });
        }
    }
    graph
}

fn place_node(net: &Net, place: usize, names: &[&str], inside: String, is_short: bool) -> Node {
    let node = Node::new(inside).shape(Shape::Circle).tooltip(names[place]);
    if is_short { node.tint(Tint::Red).note(names[place]) } else { node.note(&net.places[place].name) }
}

fn transition_node(transition: &Transition) -> Node {
    if transition.role.is_silent() {
        Node::new("").shape(Shape::Bar).tooltip(&transition.name)
    } else {
        Node::new(&transition.name).tooltip(&transition.id)
    }
}

/// Shows the id too, unless it is the label or one that an editor made up.
fn event_node(label: &str, id: &str) -> Node {
    let node = Node::new(label).tooltip(id);
    if id == label || id.len() > 12 { node } else { node.note(id) }
}

fn dots(tokens: i64) -> String {
    if tokens <= 2 { "●".repeat(tokens as usize) } else { tokens.to_string() }
}
