//! The command and the job, through the plugin's function table.

use serde_json::{Value, json};
use weir_forkjoin::output::FindingRow;
use weir_forkjoin::{SequenceCoverage, plugin};
use weir_schemas::{Events, Row, Time};
use weir_sdk::{Exit, Format, Inputs, MemoryConsole};

use crate::{events, fixture, sources};

fn run(console: &MemoryConsole, path: &str, flags: &[&str]) -> weir_sdk::Result<Exit> {
    let path = fixture(path).display().to_string();
    plugin().run_command("forkjoin", &[&[&*path], flags].concat(), console)
}

fn console(format: Format) -> MemoryConsole {
    MemoryConsole { format, ..MemoryConsole::default() }
}

/// Runs of Sum: two with the child first, one with it last, one in which it ran before its fork, and one cut short.
fn runs_of_sum() -> Events {
    let runs = [
        ("a", "37:fork 37:child 38:call 39 40:join"),
        ("b", "37:fork 37:child 38:call 39 40:join"),
        ("c", "37:fork 38:call 39 37:child 40:join"),
        ("d", "37:child 37:fork 38:call 39 40:join"),
        ("e", "37:fork"),
    ];
    let labels: Vec<_> = runs
        .iter()
        .flat_map(|(case, steps)| steps.split(' ').map(move |step| (*case, format!("Sum/{step}"))))
        .collect();
    events(labels.iter().map(|(case, label)| (*case, &**label)).chain([("a", "charge")]))
}

fn seen(table: &weir_schemas::RecordBatch) -> Vec<u64> {
    SequenceCoverage::from_batch(table).expect("a coverage table").iter().map(|row| row.seen).collect()
}

#[test]
fn json_has_the_documented_shape() {
    let console = console(Format::Json);
    assert_eq!(run(&console, "live/LostUpdates.java", &[]).unwrap(), Exit::Findings);
    let task = &serde_json::from_slice::<Value>(&console.document.borrow()).unwrap()["tasks"][0];
    assert_eq!(task["file"], json!(fixture("live/LostUpdates.java")));
    assert_eq!((&task["class"], &task["dependences"], &task["lints"]), (&json!("LostUpdates"), &json!([]), &json!([])));
    assert_eq!(
        (&task["conflicts"][0]["variable"], &task["conflicts"][0]["lines"]),
        (&json!("leaves"), &json!([12, 12]))
    );
}

#[test]
fn a_single_task_is_shown_with_its_sequences() {
    let console = console(Format::Table);
    assert_eq!(run(&console, "Sum.java", &["--all-nodes"]).unwrap(), Exit::Fine);
    let text = String::from_utf8(console.document.take()).unwrap();
    assert!(
        text.contains("is false (try to - from = 5001)\n    3.1* 23:start 25 34") && !text.contains("3.2"),
        "{text}"
    );
}

#[test]
fn lints_come_as_rows_and_as_sarif() {
    let (console, folder) = (console(Format::Csv), tempfile::tempdir().unwrap());
    let (copy, log) = (folder.path().join("my tasks.java"), folder.path().join("out.sarif"));
    std::fs::copy(fixture("Lints.java"), &copy).unwrap();
    run(&console, copy.to_str().unwrap(), &["--sarif", log.to_str().unwrap()]).unwrap();

    let rows = FindingRow::from_batch(&console.tables.borrow()[0]).unwrap();
    let sarif: Value = serde_json::from_slice(&std::fs::read(log).unwrap()).unwrap();
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    assert_eq!((rows.len(), results.len(), &*rows[0].kind, rows[0].line), (12, 12, "never-joined", 13));
    let location = &results[0]["locations"][0]["physicalLocation"];
    assert_eq!((&results[0]["ruleId"], &location["region"]["startLine"]), (&json!("never-joined"), &json!(13)));
    assert!(location["artifactLocation"]["uri"].as_str().unwrap().ends_with("/my%20tasks.java"));
}

#[test]
fn graphs_are_written_as_svg_and_dot() {
    let folder = tempfile::tempdir().unwrap();
    run(&console(Format::Table), "Sum.java", &["--graphs", folder.path().to_str().unwrap()]).unwrap();
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(
        (read("Sum.dependences.dot").matches(" -> ").count(), read("Sum.flow.dot").matches(" -> ").count()),
        (13, 18)
    );
    assert!(read("Sum.flow.svg").contains("from &lt;= CUTOFF") && read("Sum.dependences.svg").contains(">41<"));
}

#[test]
fn unusable_paths_are_errors_that_name_them() {
    let empty = tempfile::tempdir().unwrap();
    for (path, cause) in [
        ("Absent.java", "No such file"),
        ("../../Cargo.toml", "not a .java file"),
        (empty.path().to_str().unwrap(), "no .java files"),
    ] {
        let error = run(&console(Format::Json), path, &[]).unwrap_err().to_string();
        assert!(error.contains(path) && error.contains(cause), "{error}");
    }
}

#[test]
fn the_command_reports_coverage_and_fails_on_an_impossible_order() {
    let console = MemoryConsole { events: vec![runs_of_sum()], ..MemoryConsole::default() };
    assert_eq!(run(&console, "Sum.java", &["--events", "steps.jsonl"]).unwrap(), Exit::Findings);
    assert_eq!(seen(&console.tables.borrow()[0]), [0, 0, 2, 0, 1]);
}

#[test]
fn the_job_publishes_coverage_as_a_table_and_metrics() {
    assert!(plugin().plan(&json!({})).unwrap().jobs.is_empty());
    assert!(plugin().plan(&json!({"source": "src"})).is_err());
    let settings = json!({"sources": "src", "window": "7d"});
    let job = plugin().plan(&settings).unwrap().jobs.remove(0);
    assert_eq!(job.inputs.keys().collect::<Vec<_>>(), ["events", "sources"]);

    let mut inputs = Inputs::default();
    inputs
        .add_file("sources", "Sum.java", sources(&["Sum.java"])[0].text())
        .add_table("events", runs_of_sum().batch().clone());
    let out = plugin().run_job(&settings, &job.name, Time(0), &inputs).unwrap();

    assert_eq!(seen(&out.tables.iter().find(|table| table.0 == "coverage").unwrap().1), [0, 0, 2, 0, 1]);
    let gauge =
        |label: &str| out.metrics.iter().find(|metric| metric.labels.iter().any(|pair| pair.1 == label)).unwrap().value;
    assert_eq!(["seen", "never", "matched", "impossible", "unmatched"].map(gauge), [2.0, 3.0, 3.0, 1.0, 1.0]);
}
