use serde_json::Value;
use weir_schemas::{Row, Time};
use weir_sdk::{Input, Inputs, Output};

use super::*;
use crate::plugin;

/// Runs the job as the daemon would after `previous`.
fn run(cells: &[Cell], previous: Option<&Output>) -> (Ranking, Output) {
    let mut inputs = Inputs::default();
    inputs.add_table("matrix", Cell::to_batch(cells));
    inputs.add_file("tests", "tests.csv", "id,activities,seconds\na,a,1\nb,b,1\nc,c,1");
    if let Some(previous) = previous {
        inputs.add_file("previous", "ranking.json", previous.files[0].1.clone());
        inputs.add_table("previous_pairs", previous.tables.iter().find(|table| table.0 == "pairs").unwrap().1.clone());
    }
    let out = plugin().run_job(&json!({ "tests": "tests.csv", "group_size": 2 }), "ranking", Time(7), &inputs).unwrap();
    assert_eq!(out.files[0].0, "ranking.json");
    (serde_json::from_slice(&out.files[0].1).unwrap(), out)
}

fn gauge(out: &Output, name: &str, labels: &[&str]) -> f64 {
    let mut named = out.metrics.iter().filter(|metric| metric.name == name);
    named.find(|metric| metric.labels.iter().map(|label| &label.1).eq(labels)).unwrap().value
}

#[test]
fn each_run_says_what_changed() {
    let monday = matrix(&[("a", "b", 2.0), ("a", "c", 1.0)]);
    let (first, out) = run(&monday, None);
    assert_eq!((first.created, first.changes), (Some(Time(7)), None));
    assert_eq!(run(&monday, Some(&out)).0.changes.unwrap().summary, "nothing changed");
    let reordered = run(&matrix(&[("a", "b", 1.0), ("a", "c", 2.0)]), Some(&out)).0;
    assert_eq!(reordered.changes.unwrap().summary, "the same groups in a new order");

    let (second, out) = run(&matrix(&[("a", "b", 2.0), ("b", "b", 2.0), ("a", "z", 1.0)]), Some(&out));
    let changes = second.changes.unwrap();
    let summary = "1 group added, 1 removed; 0 tests added, 1 removed; 2 risky pairs added, 1 removed; \
                   1 uncoverable pair added, 0 removed; coverage went from 100.0% to 75.0%";
    assert_eq!(changes.summary, summary);
    assert_eq!(changes.groups.first_added, [["b", "b"]]);
    assert_eq!(changes.pairs.first_removed, [["a", "c"]]);
    assert_eq!(gauge(&out, "covered_ratio", &[]), 0.75);
    assert_eq!(gauge(&out, "pairs", &["uncoverable"]), 1.0);
    assert_eq!(gauge(&out, "changes", &["pairs", "added"]), 2.0);
    assert_eq!([gauge(&out, "group_time_seconds", &["2"]), gauge(&out, "group_time_seconds", &["3"])], [2.0, 0.0]);
}

#[test]
fn neither_an_empty_matrix_nor_a_damaged_predecessor_fails_the_job() {
    let (empty, mut out) = run(&[], None);
    assert_has(&empty.notes[0], "the risk matrix is empty");
    out.files[0].1.truncate(5);
    let (next, _) = run(&matrix(&[("a", "b", 1.0), ("c", "c", 1.0)]), Some(&out));
    assert_eq!(next.groups.len(), 2);
    assert_has(&next.notes[0], "the previous ranking cannot be compared");
}

#[test]
fn by_default_the_history_gives_the_tests() {
    let job = plugin().plan(&json!({ "window": "1s" })).unwrap().jobs.remove(0);
    assert_eq!(job.inputs["events"], Input::History { window_micros: Some(1_000_000) });
    assert_eq!(job.inputs["matrix"], Input::Matrix { scope: None, window_micros: Some(1_000_000) });

    let mut inputs = Inputs::default();
    inputs.add_table("matrix", Cell::to_batch(&matrix(&[("a", "a", 1.0)])));
    inputs.add_table("events", super::catalogue::events(&[("1", "a", 0, 2, None)]).batch().clone());
    let out = plugin().run_job(&json!({}), "ranking", Time(0), &inputs).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&out.files[0].1).unwrap()["groups"][0]["seconds"], 4.0);
}

#[test]
fn bad_settings_and_catalogues_show_before_the_first_run() {
    assert_has(plugin().plan(&json!({ "groupsize": 3 })).unwrap_err(), "groupsize");
    assert_has(plugin().plan(&json!({ "tests": "a", "test_log": "b" })).unwrap_err(), "not both");
    let mut inputs = Inputs::default();
    inputs.add_file("tests", "tests.csv", "id,activities,seconds\na,a,1\na,b,1");
    assert_has(plugin().check_job(&json!({}), "ranking", &inputs).unwrap_err(), "duplicate id \"a\"");
}
