//! The reports against what a real JVM does.

use std::collections::BTreeMap;
use std::process::Command;

use weir_forkjoin::{Observations, Verdict};

use crate::{events, fixture, report, sources, task};

/// Compiles fixtures, and gives what the class `main` prints, if one is named. None if there is no JDK.
fn java(paths: &[&str], main: Option<&str>) -> Option<String> {
    if Command::new("javac").arg("-version").output().is_err() {
        weir_tests::skip("a JDK");
        return None;
    }
    let classes = tempfile::tempdir().expect("a scratch folder");
    let run = |command: &mut Command| {
        let output = command.output().expect("the JDK starts");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    run(Command::new("javac")
        .arg("-d")
        .arg(classes.path())
        .args(sources(paths).iter().map(|source| fixture(source.path()))));
    main.map(|main| run(Command::new("java").arg("-cp").arg(classes.path()).arg(main)))
}

#[test]
fn the_fixtures_are_valid_java() {
    java(&[""], None);
}

#[test]
fn a_reported_race_loses_updates() {
    assert_eq!(report(&["live/LostUpdates.java"]).tasks[0].conflicts[0].variable, "leaves");
    let Some(printed) = java(&["live/LostUpdates.java"], Some("LostUpdates")) else { return };
    let counted: u32 = printed.trim().strip_suffix(" of 64").unwrap().parse().unwrap();
    assert!(counted < 64, "{printed}");
}

#[test]
fn every_order_on_a_real_pool_is_allowed_by_the_graph() {
    let Some(printed) = java(&["live"], Some("Observed")) else { return };
    let steps: Vec<(&str, &str)> = printed.lines().map(|line| line.split_once(' ').unwrap()).collect();
    let report = report(&["live/Observed.java"]);

    let mut observations = Observations::default();
    observations.add(&report, &events(steps.iter().copied()));
    let runs = observations.coverage(&report).runs;
    assert_eq!((runs[&Verdict::Impossible], runs[&Verdict::Unmatched]), (0, 0), "{runs:?}");
    assert!(runs[&Verdict::Matched] > 500, "{runs:?}");

    // Apart from the matcher: where the graph has no loop, no step comes after one that the graph puts behind it.
    let graph = &task(&report, "Pair").graph;
    let mut before: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (run, step) in
        steps.iter().filter_map(|(run, label)| Some((run, label.strip_prefix("Pair/")?.trim_end_matches("#1"))))
    {
        let mut behind = vec![graph.nodes.iter().position(|node| node.step == step).unwrap()];
        while let Some(node) = behind.pop() {
            assert!(!before.entry(run).or_default().contains(&&*graph.nodes[node].step), "run {run} at {step}");
            behind.extend(graph.edges.iter().filter(|edge| edge.from == node).map(|edge| edge.to));
        }
        before.entry(run).or_default().push(step);
    }
}
