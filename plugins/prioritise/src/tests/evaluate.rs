use serde_json::Value;

use super::*;
use crate::evaluate::{Horizon, Trace};
use crate::strategy::Group;

#[test]
fn the_measures_match_their_formulas() {
    let cells = matrix(&[("a", "a", 5.0), ("b", "b", 3.0), ("c", "c", 2.0)]);
    let tests = catalogue(&[("a", "a", 1.0), ("b", "b", 4.0), ("c", "c", 1.0)]);
    let groups = [0, 1].map(|test| Group { members: vec![test, test], metrics: None });
    let trace = Trace::of(&Problem::new(&cells, &tests).unwrap(), &groups, &[&vec![0, 1], &vec![0, 2]]);
    let (horizon, searches) = (Horizon::of([&trace].into_iter()), trace.searches().collect::<Vec<_>>());

    assert_eq!(searches[0].apfd(horizon), 1.0 - 3.0 / 4.0 + 1.0 / 4.0);
    assert_eq!(searches[0].cost_apfd(horizon), (0.9 + 0.4) / 2.0);
    assert_eq!(searches[0].found_all(), Some((2, 10.0)));
    // The fault on c is never found, so it has position 3.
    assert_eq!(searches[1].apfd(horizon), 1.0 - 4.0 / 4.0 + 1.0 / 4.0);
    assert_eq!(searches[1].cost_apfd(horizon), 0.9 / 2.0);
    assert_eq!(searches[1].found_all(), None);
    assert_eq!([1.9, 2.0, 10.0].map(|seconds| trace.covered_by(seconds)), [0.0, 0.5, 0.8]);
    assert_eq!([0.5, 0.6, 0.9].map(|share| trace.seconds_to_cover(share)), [Some(2.0), Some(10.0), None]);
}

#[test]
fn every_strategy_is_scored_and_drawn_the_same_for_a_seed() {
    let folder = tempfile::tempdir().unwrap();
    let tests = catalogue(&[("a", "a", 1.0), ("b", "b", 1.0), ("c", "c", 1.0), ("slow", "a b c", 100.0)]);
    let (tests, svg) = (write_catalogue(folder.path(), &tests), write(folder.path(), "curves.svg", ""));
    let console = console(matrix(&[("a", "b", 3.0), ("b", "c", 2.0), ("a", "c", 1.0)]), Format::Json);
    let evaluate = |seed| {
        let flags = ["--tests", &tests, "--svg", &svg, "--faults", "2", "--plant", "exposure", "--seed", seed];
        command(&console, &[&["evaluate", "log"], &flags[..]].concat()).unwrap();
        serde_json::from_str::<Vec<Value>>(&printed(&console)).unwrap()
    };
    let scores = evaluate("1");
    assert_eq!(scores, evaluate("1"));
    assert_ne!(scores, evaluate("2"));
    assert_eq!(
        scores.iter().map(|score| &score["strategy"]).collect::<Vec<_>>(),
        ["cover", "paper", "coverage", "random"]
    );
    assert_eq!(
        [&scores[0]["found_all"], &scores[0]["seconds_to_find_all"], &scores[0]["curve"][99][1]],
        [1.0, 3.0, 1.0]
    );
    assert!(scores[1..].iter().all(|score| score["cost_apfd"].as_f64() < scores[0]["cost_apfd"].as_f64()));

    let svg = std::fs::read_to_string(svg).unwrap();
    let svg = roxmltree::Document::parse(&svg).unwrap();
    assert_eq!(svg.descendants().filter(|node| node.has_tag_name("polyline")).count(), 4);
}
