//! Plugins' commands on the command line.

use std::fs::File;

use weir_tests::Outcome;
use weir_tests::workload::{counts_in, cross_case, executions, lines};

use super::*;

fn tally(sandbox: &Sandbox, args: &[&str]) -> Outcome {
    sandbox.weir(&[&["tally", "--config", "weir.toml"], args].concat())
}

#[test]
fn help_shows_the_commands_own_flags_and_the_standard_ones() {
    let sandbox = with_probe("");
    assert!(sandbox.weir(&["--config=weir.toml", "--help"]).exits(0).stdout.contains("Count the events of each case"));
    let help = tally(&sandbox, &["--help"]).exits(0).stdout;
    for phrase in
        ["Count the events", "<LOG>...", "-n, --most <N>", "[default: 100]", "--timezone", "--scope", "--format"]
    {
        assert!(help.contains(phrase), "{phrase} is not in:\n{help}");
    }
    assert!(help.contains("--matrix") && !help.contains("--matrix..."), "{help}");
    sandbox.weir(&["tally", "events.jsonl"]).exits(2).says(&["unrecognized subcommand"]);
    tally(&sandbox, &[]).exits(2).says(&["<LOG>"]);
    tally(&sandbox, &["events.jsonl", "-n", "many"]).exits(2).says(&["invalid value 'many'", "--most"]);
}

#[test]
fn the_host_reads_logs_and_writes_results_under_the_standard_flags() {
    let sandbox = with_probe("");
    sandbox.write(
        "log.csv",
        "ticket;activity;time\n=1+1;a;2026-01-01 10:00\nt;a;2026-01-01 10:01\nt;b;2026-01-01 10:02\n",
    );
    let csv = tally(&sandbox, &["log.csv", "--case", "ticket", "--format", "csv"]).exits(0);
    assert_eq!(csv.stdout, "case,events\n'=1+1,1\nt,2\n");
    tally(&sandbox, &["--case=ticket", "-n1", "log.csv"]).exits(1);
    tally(&sandbox, &["--case=ticket", "-n1", "log.csv", "--exclude", "b", "-o", "out.parquet"]).exits(0);
    assert_eq!(sandbox.table::<weir_probe::Tally>("out.parquet").len(), 2);

    let said = tally(&sandbox, &["log.csv", "--say=--case", "--say", "", "--say", "a=b c", "--format=json"]).exits(0);
    assert_eq!(said.stdout, "json: --case||a=b c");
    tally(&sandbox, &["log.csv", "-o", "log.csv"]).exits(2).says(&["is also an input"]);
    tally(&sandbox, &["absent.csv"]).exits(2).says(&["absent.csv"]);
}

#[test]
fn a_command_gets_the_matrix_and_may_read_standard_input_twice() {
    let (sandbox, executions) = (with_probe(""), executions(200, 3));
    sandbox.write("events.jsonl", lines(&executions) + "not JSON\n");
    let matrix = tally(&sandbox, &["events.jsonl", "--matrix", "--format", "json"]).exits(0);
    assert_eq!(counts_in(matrix.json()), cross_case(&executions));

    let mut rank = sandbox.command(&["rank", "-", "--format", "json"]);
    let piped = Outcome::of(rank.stdin(File::open(sandbox.path("events.jsonl")).unwrap())).exits(0);
    assert_eq!(piped.json()["groups"], sandbox.weir(&["rank", "events.jsonl", "--format", "json"]).json()["groups"]);
    assert_eq!(piped.stderr.matches("1 rejected").count(), 1, "{}", piped.stderr);
}

#[test]
fn a_panic_in_a_command_names_the_plugin() {
    let sandbox = with_probe("");
    sandbox.write("events.jsonl", line("c", "trap", 0));
    tally(&sandbox, &["events.jsonl"]).exits(2).says(&["probe: panicked: planted panic"]);
}

#[test]
fn a_built_in_command_loads_no_plugin() {
    let sandbox = with_probe("");
    sandbox.write("weir.toml", "plugin_path = ['absent']");
    sandbox.write("events.jsonl", steps(0..2));
    sandbox.weir(&["risk", "events.jsonl", "-c", "weir.toml"]).exits(0);
    sandbox.weir(&["rank", "events.jsonl", "-c", "weir.toml"]).exits(2).says(&["plugin_path: cannot read"]);
}
