use super::draw::Drawing;
use super::ordering::crossings;
use super::*;

fn graph(nodes: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Graph {
    let mut graph = Graph::new("", Direction::Right);
    let ids: Vec<_> = (0..nodes).map(|i| graph.add(Node::new(format!("node {i}")))).collect();
    edges.into_iter().for_each(|(from, to)| graph.connect(Edge::new(ids[from], ids[to])));
    graph
}

/// Every shape, with cycles, self-loops, parallel edges and labels.
fn tangle(seed: usize) -> Graph {
    let mut state = seed;
    let mut below = |bound: usize| {
        state = (state * 1_103_515_245 + 12_345) % (1 << 31);
        (state >> 8) % bound
    };
    let mut graph = Graph::new("tangle", [Direction::Right, Direction::Down][seed % 2]);
    for _ in 0..=below(14) {
        let shape = [Shape::Box, Shape::Rounded, Shape::Circle, Shape::Bar][below(4)];
        graph.add(Node::new("word ".repeat(below(7))).shape(shape).note("note ".repeat(below(3))));
    }
    for _ in 0..below(25) {
        let (from, to) = (NodeId(below(graph.nodes.len())), NodeId(below(graph.nodes.len())));
        graph.connect(Edge::new(from, to).label(["", "", "a label"][below(3)]));
    }
    graph
}

#[test]
fn nothing_overlaps_or_leaves_the_picture() {
    for seed in 0..200 {
        let graph = tangle(seed);
        let Drawing { layered, placement, .. } = Drawing::new(&graph);
        for (layer, band) in layered.layers.iter().zip(&placement.bands) {
            let mut taken = 0.0;
            for &slot in layer {
                let room = layered.slots[slot].room;
                assert!(placement.across[slot] - room.before > taken - 1e-6, "seed {seed}");
                assert!(room.along < band.1 - band.0 + 1e-6, "seed {seed}");
                taken = placement.across[slot] + room.after;
            }
            assert!(taken < placement.extent_across + 1e-6, "seed {seed}");
        }
        assert!(placement.bands.windows(2).all(|pair| pair[0].1 < pair[1].0), "seed {seed}");
        let picture = graph.svg();
        let count = |class: &str| picture.matches(&format!("class=\"{class}\"")).count();
        assert_eq!((count("node"), count("edge")), (graph.nodes.len(), graph.edges.len()), "seed {seed}");
        assert!(!picture.contains("NaN"), "seed {seed}");
    }
}

#[test]
fn only_the_edge_that_closes_a_cycle_points_backwards() {
    let graph = graph(4, [(2, 1), (1, 2), (0, 1), (2, 3)]);
    let reversed: Vec<_> = Drawing::new(&graph).layered.tracks.iter().map(|track| track.reversed).collect();
    assert_eq!(reversed, [true, false, false, false]);
}

#[test]
fn parallel_branches_in_a_loop_lie_side_by_side() {
    let graph = graph(5, [(0, 1), (0, 2), (1, 3), (2, 3), (3, 4), (4, 1), (4, 2)]);
    let layers: Vec<_> = Drawing::new(&graph).layered.slots[..5].iter().map(|slot| slot.layer).collect();
    assert_eq!(layers, [0, 1, 1, 2, 3]);
}

#[test]
fn avoidable_crossings_are_removed() {
    let zigzag = graph(7, [(0, 4), (0, 5), (1, 6), (2, 4), (2, 6), (3, 5)]);
    assert_eq!(crossings(&Drawing::new(&zigzag).layered), 0);
    let complete = graph(6, (0..3).flat_map(|from| (3..6).map(move |to| (from, to))));
    assert_eq!(crossings(&Drawing::new(&complete).layered), 9);
}

#[test]
fn a_long_chain_is_one_straight_line() {
    let chain = graph(5_000, (1..5_000).map(|to| (to - 1, to)));
    let across = Drawing::new(&chain).placement.across;
    assert!(across.iter().all(|&line| line == across[0]));
}

#[test]
fn text_stays_text() {
    let text = "</text><b>\"];&";
    let mut graph = Graph::new(text, Direction::Down);
    let node = graph.add(Node::new(text).note(text).tooltip(text));
    graph.connect(Edge::new(node, node).label(text));
    graph.legend(Tint::Red, text);
    let picture = graph.svg();
    let picture = roxmltree::Document::parse(&picture).unwrap();
    let texts: Vec<_> = picture.descendants().filter(|n| n.has_tag_name("text")).map(|n| n.text()).collect();
    assert_eq!(texts, [Some(text); 5]);
    assert!(graph.dot().contains(r##"n0 -> n0 [color="#495057", label="</text><b>\"];&amp;"];"##));
}

#[test]
fn an_empty_graph_is_an_empty_picture() {
    assert!(roxmltree::Document::parse(&graph(0, []).svg()).is_ok());
}
