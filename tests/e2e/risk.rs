//! `weir risk`.

use std::fs::File;

use rand::prelude::*;
use serde_json::json;
use weir_schemas::Cell;
use weir_tests::workload::{self, counts_in, counts_of, cross_case};
use weir_tests::{Outcome, Sandbox};

/// Worked by hand: a1 contains b2, a1 touches a3, b2 misses a3 by less than their pads, and b1 is in a1's own case.
const SMALL: &str = "\
case,activity,start,end,resource
1,a,2026-01-05T09:00:00Z,2026-01-05T09:01:40Z,db
2,b,2026-01-05T09:00:50Z,2026-01-05T09:01:35Z,db
3,a,2026-01-05T09:01:40Z,2026-01-05T09:02:00Z,queue
1,b,2026-01-05T09:00:10Z,2026-01-05T09:00:20Z,db
";

fn with(log: &str) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("log.csv", log);
    sandbox
}

#[test]
fn each_scope_of_a_small_log() {
    let sandbox = with(SMALL);
    let rows = |scope| {
        let csv = sandbox.weir(&["risk", "log.csv", "--scope", scope, "--format", "csv"]).exits(0).stdout;
        Vec::from_iter(csv.lines().map(|line| line.split(',').take(8).collect::<Vec<_>>().join(",")))
    };
    let header = "activity,other,complete,partial,almost,executions,exposure,risk";
    assert_eq!(rows("cross-case"), [header, "a,a,0,2,0,2,0.8,0.8", "a,b,1,0,1,2,0.55,0.55", "b,a,1,0,1,2,0.55,0.55"]);
    assert_eq!(rows("all"), [header, "a,a,0,2,0,2,0.8,0.8", "a,b,2,0,1,2,1.05,1.0", "b,a,2,0,1,2,1.05,1.0"]);
    assert_eq!(rows("same-resource"), [header, "a,b,1,0,0,2,0.5,0.5", "b,a,1,0,0,2,0.5,0.5"]);
}

#[test]
fn shuffled_halves_over_several_files_and_stdin_give_the_matrix_by_definition() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(3000, 1));
    let mut lines: Vec<String> = executions.iter().flat_map(|execution| execution.halves()).collect();
    lines.shuffle(&mut StdRng::seed_from_u64(1));
    for (name, part) in ["in/a.jsonl", "in/b.jsonl", "piped"].into_iter().zip(lines.chunks(2000)) {
        sandbox.write(name, part.concat());
    }
    let mut command = sandbox.command(&["risk", "in/*.jsonl", "-", "-o", "risk.parquet"]);
    Outcome::of(command.stdin(File::open(sandbox.path("piped")).unwrap())).exits(0);
    assert_eq!(counts_of(sandbox.table::<Cell>("risk.parquet")), cross_case(&executions));
}

#[test]
fn duplicates_filters_and_windows_change_the_executions_counted() {
    let (sandbox, mut executions) = (Sandbox::default(), workload::executions(1000, 2));
    sandbox.write("log.jsonl", workload::lines(&executions) + &workload::lines(&executions[..100]));
    let flags = ["--exclude", "ship", "--max-duration", "800ms", "--window", "20s", "--format", "json"];
    let outcome = sandbox.weir(&[&["risk", "log.jsonl"], &flags[..]].concat()).exits(0).says(&["100 duplicates"]);

    executions.retain(|execution| execution.activity != "ship" && execution.end - execution.start <= 800_000);
    let newest = executions.last().unwrap().end;
    executions.retain(|execution| execution.end > newest - 20_000_000);
    assert_eq!(counts_in(outcome.json()), cross_case(&executions));
}

#[test]
fn the_table_shows_each_pair_once_and_sets_rare_activities_apart() {
    let table = with(SMALL).weir(&["risk", "log.csv"]).exits(0).stdout;
    let (common, rare) = table.split_once("under 10 executions").unwrap();
    assert!(common.contains("executions: 4") && !common.contains("Most exposed"), "{table}");
    let pairs: Vec<Vec<&str>> = rare.lines().skip(2).map(|line| line.split_whitespace().take(3).collect()).collect();
    assert_eq!(pairs, [["a", "a", "0.800"], ["a", "b", "0.550"]]);
}

#[test]
fn an_empty_matrix_says_why_and_what_another_scope_finds() {
    let sandbox = with(&SMALL.replace("\n2,", "\n1,").replace("\n3,", "\n1,"));
    let outcome = sandbox.weir(&["risk", "log.csv", "--format", "json"]).exits(0);
    assert_eq!(outcome.says(&["no executions of different cases overlap", "--scope all finds 4"]).json(), json!([]));

    let sandbox = with("case,activity,time\n1,a,2026-01-05T09:00:00Z\n");
    sandbox.weir(&["risk", "log.csv"]).exits(2).says(&["no start times", "--start"]);
}

#[test]
fn rejects_are_summed_up_and_are_fatal_only_as_a_majority() {
    let backwards = "4,a,2026-01-05T10:00:00Z,2026-01-05T09:00:00Z,db\n";
    let few = with(&format!("{SMALL}{}", backwards.repeat(4))).weir(&["risk", "log.csv"]);
    few.exits(0).says(&["4 rejected as ends-before-start", "log.csv:6"]);
    with(&format!("{SMALL}{}", backwards.repeat(5))).weir(&["risk", "log.csv"]).exits(2).says(&["5 of 9"]);
}

#[test]
fn ids_in_activity_names_are_refused_and_a_rename_mends_them() {
    let row = |id| format!("{id},get /orders/{id},2026-01-05T09:00:00Z,2026-01-05T09:00:01Z\n");
    let sandbox = with(&format!("case,activity,start,end\n{}", String::from_iter((0..20_001).map(row))));
    sandbox.weir(&["risk", "log.csv"]).exits(2).says(&["more than 20000 activities", "get /orders/20000", "--rename"]);
    let cells = sandbox.weir(&["risk", "log.csv", "--rename", r"\d+={id}", "--format", "json"]).exits(0).json();
    assert_eq!((&cells[0]["activity"], &cells[0]["complete"]), (&json!("get /orders/{id}"), &json!(20_001 * 20_000)));
}

#[test]
fn names_stay_text_in_a_spreadsheet_a_picture_and_a_terminal() {
    let sandbox = with(&SMALL.replace(",a,", ",=1+1,").replace(",b,", ",<script>\u{1b}[2J,"));
    assert!(sandbox.weir(&["risk", "log.csv", "--format", "csv"]).exits(0).stdout.contains("\n'=1+1,'=1+1,"));
    assert!(!sandbox.weir(&["risk", "log.csv"]).exits(0).stdout.contains('\u{1b}'));
    sandbox.weir(&["risk", "log.csv", "-o", "heat.svg"]).exits(0);
    let picture = sandbox.read("heat.svg");
    assert!(picture.contains("&lt;script&gt;") && !picture.contains("<script>"), "{picture}");
    assert_eq!(picture.matches("exposure 0.550").count(), 2);
}

#[test]
fn the_output_never_replaces_an_input() {
    let sandbox = with(SMALL);
    sandbox.weir(&["risk", "*.csv", "-o", "./log.csv"]).exits(2).says(&["also an input"]);
    assert_eq!(sandbox.read("log.csv"), SMALL);
}
