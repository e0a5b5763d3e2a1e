//! Following files with the real binary. The sources crate has the many ways in which files can change.

use std::fs::{self, File};
use std::time::Duration;

use rand::prelude::*;
use weir_schemas::Time;
use weir_tests::workload::{self, Execution, counts_in, counts_of, cross_case, gzip};
use weir_tests::{Outcome, Sandbox};

const SNAPSHOT: &str = "weir-data/snapshots/latest/risk.parquet";

#[test]
fn rotations_of_every_kind_across_kills_give_the_matrix_of_the_whole() {
    let (sandbox, executions, mut rng) = (Sandbox::default(), workload::executions(3000, 6), StdRng::seed_from_u64(6));
    let mut lines: Vec<String> = executions.iter().flat_map(Execution::halves).collect();
    lines.shuffle(&mut rng);
    sandbox.write("app.log", "");
    sandbox.weir(&["run", "--once", "app.log"]).exits(0);
    for (round, part) in lines.chunks(500).enumerate() {
        let mut daemon = Some(sandbox.daemon(&["app.log"]));
        sandbox.append("app.log", part[..250].concat());
        std::thread::sleep(Duration::from_millis(rng.random_range(0..400)));
        daemon.take_if(|_| round % 2 == 0);
        sandbox.append("app.log", part[250..].concat());
        match round % 3 {
            0 => fs::rename(sandbox.path("app.log"), sandbox.path(format!("app.log.{round}"))).unwrap(),
            1 => sandbox.write(&format!("app.log.{round}"), sandbox.read("app.log")),
            _ => sandbox.write(&format!("app.log.{round}.gz"), gzip(sandbox.read("app.log"))),
        }
        sandbox.write("app.log", "");
        std::thread::sleep(Duration::from_millis(rng.random_range(0..300)));
    }
    let daemon = sandbox.daemon(&["app.log"]);
    assert_eq!(daemon.settled(lines.len())["applied"], lines.len());
    assert_eq!(counts_in(daemon.json("/api/v1/risk")), cross_case(&executions));
}

#[test]
fn files_of_any_format_dropped_into_a_glob_are_picked_up() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(300, 7));
    let daemon = sandbox.daemon(&["in/**/*"]);
    sandbox.write("in/a.jsonl.gz", gzip(workload::lines(&executions[..100])));
    sandbox.write(
        "in/deep/b.json",
        format!("[{}]", Vec::from_iter(executions[100..200].iter().map(Execution::line)).join(",")),
    );
    // weir's own table of executions serves as a Parquet log.
    let other = Sandbox::default();
    other.write("log.jsonl", workload::lines(&executions[200..]));
    other.weir(&["run", "--once", "log.jsonl"]).exits(0);
    fs::copy(other.path("weir-data/executions/00000000.parquet"), sandbox.path("in/c.parquet")).unwrap();

    daemon.settled(300);
    daemon.stop();
    sandbox.weir(&["run", "--once", "in/**/*"]).exits(0).says(&[" 0 new records"]);
    assert_eq!(counts_of(sandbox.table(SNAPSHOT)), cross_case(&executions));
}

#[test]
fn standard_input_is_read_even_when_gzipped() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(300, 8));
    sandbox.write("log.gz", gzip(workload::lines(&executions).trim_end()));
    Outcome::of(sandbox.command(&["run", "--once", "-"]).stdin(File::open(sandbox.path("log.gz")).unwrap())).exits(0);
    assert_eq!(counts_of(sandbox.table(SNAPSHOT)), cross_case(&executions));
}

/// Rows with no id, so that only their content tells a repeat.
pub fn export(executions: &[Execution]) -> String {
    let row = |one: &Execution| format!("{},{},{},{}\n", one.case, one.activity, Time(one.start), Time(one.end));
    format!("case,activity,start,end\n{}", String::from_iter(executions.iter().map(row)))
}

#[test]
fn an_export_that_is_rewritten_with_a_row_changed_or_copied_counts_each_row_once() {
    let (sandbox, mut executions) = (Sandbox::default(), workload::executions(501, 9));
    // Equal rows of one file are no repeats.
    executions[10] = executions[9].clone();
    sandbox.write("in/export.csv", export(&executions[..500]));
    let daemon = sandbox.daemon(&["in"]);
    daemon.settled(500);

    let rewritten = export(&[&executions[..499], &executions[500..]].concat());
    sandbox.write("in/export.csv", &rewritten);
    assert_eq!(daemon.settled(1000)["duplicate"], 499);
    drop(daemon);
    sandbox.write("in/export (1).csv", &rewritten);
    let daemon = sandbox.daemon(&["in"]);
    assert_eq!(daemon.settled(1500)["duplicate"], 999);
    assert_eq!(counts_in(daemon.json("/api/v1/risk")), cross_case(&executions));
    assert_eq!(daemon.json("/api/v1/status")["sources"][0]["records"]["gaps"], 0);
}

#[test]
fn an_export_of_the_last_days_counts_once_though_its_first_rows_go() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(500, 10));
    for days in [0..300, 100..400, 200..500] {
        sandbox.write("export.csv", export(&executions[days]));
        sandbox.weir(&["run", "--once", "export.csv"]).exits(0);
    }
    assert_eq!(counts_of(sandbox.table(SNAPSHOT)), cross_case(&executions));
}
