//! The paper's example, and the choice of sequences.

use std::collections::BTreeSet;

use serde_json::json;
use weir_forkjoin::{Options, analyse};

use crate::{report, report_of, sources, task};

#[test]
fn sum_has_the_papers_def_use_pairs() {
    let pairs = json!([
        [27, 29],
        [27, 30],
        [28, 28],
        [28, 29],
        [29, 29],
        [29, 30],
        [34, 35],
        [34, 36],
        [35, 37],
        [35, 40],
        [36, 38],
        [38, 41],
        [40, 41]
    ]);
    assert_eq!(json!(task(&report(&["Sum.java"]), "Sum").dependences), pairs);
}

#[test]
fn sum_has_the_papers_sequences_and_the_one_it_omits() {
    let report = report(&["Sum.java"]);
    let lines: Vec<&[u32]> = task(&report, "Sum").sequences.iter().map(|sequence| &sequence.lines[..]).collect();
    let expected: [&[u32]; 5] = [
        &[23, 25, 27, 28, 30, 43],
        &[23, 25, 27, 28, 29, 28, 30, 43],
        &[23, 25, 34, 35, 36, 37, 38, 39, 40, 41, 43],
        &[23, 25, 34, 35, 36, 38, 37, 39, 40, 41, 43],
        &[23, 25, 34, 35, 36, 38, 39, 37, 40, 41, 43],
    ];
    assert_eq!(lines, expected);
    assert!(!report.has_findings());
}

#[test]
fn paths_carry_their_boundary_values() {
    let report = report(&["Sum.java"]);
    let first = |sequence: usize| json!(task(&report, "Sum").sequences[sequence].conditions[0]);
    let expected = |holds, value| json!({"line": 25, "condition": "to - from <= CUTOFF", "holds": holds, "boundary": {"expression": "to - from", "value": value}});
    assert_eq!((first(0), first(4)), (expected(true, 5000), expected(false, 5001)));
}

#[test]
fn boundaries_suit_each_comparison() {
    for (test, expected) in [
        ("n < 8", json!([7, 8])),
        ("n > 8", json!([9, 8])),
        ("n >= 1 << 3", json!([8, 7])),
        ("8 < n", json!([9, 8])),
        ("8 >= n", json!([8, 9])),
        ("n == 8", json!([8, 9])),
        ("n <= limit", json!(["limit", "limit + 1"])),
        ("x < 8", json!([null, null])),
    ] {
        let report = report_of(format!(
            "class T extends RecursiveAction {{ int n, limit; double x; void compute() {{ if ({test}) go(); }} }}"
        ));
        let values =
            report.tasks[0].sequences.iter().map(|sequence| json!(sequence.conditions[0])["boundary"]["value"].clone());
        assert_eq!(json!(values.collect::<Vec<_>>()), expected, "{test}");
    }
}

#[test]
fn the_flow_graph_has_the_child_beside_the_steps_between_fork_and_join() {
    let report = report(&["Sum.java"]);
    let graph = &task(&report, "Sum").graph;
    let edges: BTreeSet<String> = graph
        .edges
        .iter()
        .map(|edge| format!("{}>{}", graph.nodes[edge.from].step, graph.nodes[edge.to].step))
        .collect();
    let expected = "23:start>25 25>27 27>28 28>29 29>28 28>30 30>43:end 25>34 34>35 35>36 36>37:fork 37:fork>38:call \
                    38:call>39 39>40:join 37:fork>37:child 37:child>40:join 40:join>41 41>43:end";
    assert_eq!(edges, expected.split(' ').map(String::from).collect());
}

#[test]
fn the_all_node_sequences_visit_every_node() {
    for task in &report(&["Sum.java", "Idioms.java"]).tasks {
        let chosen = task.sequences.iter().filter(|sequence| sequence.all_nodes);
        let visited: BTreeSet<&str> =
            chosen.flat_map(|sequence| &sequence.steps).filter_map(|step| step.split('#').next()).collect();
        assert_eq!(visited, task.graph.nodes.iter().map(|node| &*node.step).collect(), "{}", task.class);
    }
}

#[test]
fn orders_that_differ_on_no_dependence_are_listed_only_on_request() {
    let silent = sources(&["Sum.java"])[0].text().replace("System.out.println(", "String.valueOf(");
    let count = |all_orders| {
        let source = weir_forkjoin::Source::new("Sum.java", silent.as_bytes());
        analyse(&[source], Options { all_orders, ..Options::default() }).unwrap().tasks[0].sequences.len()
    };
    assert_eq!((count(false), count(true)), (3, 5));
}

#[test]
fn the_cap_is_stated_only_when_it_leaves_something_out() {
    let capped = |max_sequences| {
        let report = analyse(&sources(&["Sum.java"]), Options { max_sequences, ..Options::default() }).unwrap();
        (report.tasks[0].sequences.len(), report.tasks[0].capped_at)
    };
    assert_eq!([1, 4, 5].map(capped), [(1, Some(1)), (4, Some(4)), (5, None)]);
}

#[test]
fn definitions_reach_through_jumps_and_handlers() {
    let report = report_of(
        "class T extends RecursiveTask<Integer> { Integer compute() {
            int x = 0;
            outer: while (more()) {
                x = 1;
                for (;;) { if (done()) continue outer; break; }
                x = 2;
            }
            use(x);
            try { x = 3;
                  x = 4; }
            catch (Error e) { return x; }
            switch (x) { case 1: x = 5;
                         case 2: use(x);
                         default: x = 6; }
            return x; } }",
    );
    let expected = json!([
        [2, 8],
        [2, 11],
        [4, 8],
        [4, 11],
        [6, 8],
        [6, 11],
        [9, 11],
        [10, 11],
        [10, 12],
        [10, 13],
        [12, 13],
        [14, 15]
    ]);
    assert_eq!(json!(report.tasks[0].dependences), expected);
}
