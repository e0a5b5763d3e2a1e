//! Checkpoints, the size limit of history, and `weir rebuild`.

use std::fs;

use weir_schemas::Cell;
use weir_tests::Sandbox;
use weir_tests::workload::{self, Counts, Execution, counts_in, counts_of, cross_case};

const DAY: i64 = 86_400_000_000;

fn once(sandbox: &Sandbox, flags: &[&str]) -> weir_tests::Outcome {
    sandbox.weir(&[&["run", "log.jsonl", "--once"], flags].concat())
}

/// The record with a kilobyte more.
pub fn bulky(line: String) -> String {
    line.replacen('{', &format!("{{\"note\":\"{}\",", "x".repeat(1000)), 1)
}

pub fn snapshot(sandbox: &Sandbox) -> Counts {
    counts_of(sandbox.table::<Cell>("weir-data/snapshots/latest/risk.parquet"))
}

#[test]
fn changed_settings_count_history_again_and_so_does_a_rebuild() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(1000, 8));
    sandbox.write("log.jsonl", workload::lines(&executions));
    once(&sandbox, &[]).exits(0);
    once(&sandbox, &["--exclude", "ship"]).exits(0).says(&["counting history again", " 0 new records"]);
    let kept = Vec::from_iter(executions.iter().filter(|execution| execution.activity != "ship").cloned());
    assert_eq!(snapshot(&sandbox), cross_case(&kept));

    fs::remove_file(sandbox.path("log.jsonl")).unwrap();
    sandbox.weir(&["rebuild"]).exits(0);
    assert_eq!(snapshot(&sandbox), cross_case(&executions));
    sandbox.weir(&["run", "--once"]).exits(0);
    sandbox.weir(&["rebuild", "--data-dir", "elsewhere"]).exits(2).says(&["holds no history"]);
}

#[test]
fn a_backfill_of_daily_files_that_is_larger_than_history_is_counted_whole() {
    let (sandbox, mut executions) = (Sandbox::default(), workload::executions(24_000, 9));
    sandbox.write("weir.toml", "history.max_size = '4MiB'");
    // Their names are in another order than their days.
    for (day, (name, part)) in (0..).zip(["mon", "tue", "wed", "thu"].into_iter().zip(executions.chunks_mut(6000))) {
        for execution in &mut *part {
            execution.start += day * DAY;
            execution.end += day * DAY;
        }
        sandbox.write(&format!("in/{name}.jsonl"), String::from_iter(part.iter().map(|one| bulky(one.line()))));
    }
    sandbox.weir(&["run", "--once", "--config", "weir.toml", "in"]).exits(0);
    assert!(!sandbox.path("weir-data/log/00000000000000000000.log").exists(), "history has dropped nothing");
    assert_eq!(snapshot(&sandbox), cross_case(&executions));
}

#[test]
fn an_execution_that_spans_all_of_history_meets_every_other_case() {
    let (sandbox, mut executions) = (Sandbox::default(), workload::executions(3000, 9));
    sandbox.write("log.jsonl", "");
    for part in executions.chunks(1000) {
        sandbox.append("log.jsonl", workload::lines(part));
        once(&sandbox, &[]).exits(0);
    }
    let daemon = sandbox.daemon(&["log.jsonl"]);
    let end = executions[2999].end;
    for (id, case) in [(3000, "a-new-case"), (3001, "case-300")] {
        executions.push(Execution { id, case: case.into(), activity: "approve".into(), start: end - DAY, end });
        sandbox.append("log.jsonl", executions[id].line());
        daemon.settled(id + 1);
        assert_eq!(counts_in(daemon.json("/api/v1/risk")), cross_case(&executions));
    }
}

#[test]
fn a_zeroed_or_torn_checkpoint_changes_no_result() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(900, 10));
    let (newest, previous) = ("weir-data/state/risk/checkpoint", "weir-data/state/risk/checkpoint.previous");
    for part in executions[..600].chunks(300) {
        sandbox.append("log.jsonl", workload::lines(part));
        once(&sandbox, &[]).exits(0);
    }
    sandbox.write(newest, vec![0; 500]);
    sandbox.append("log.jsonl", workload::lines(&executions[600..]));
    once(&sandbox, &[]).exits(0).says(&["going on from the checkpoint before"]);
    assert_eq!(snapshot(&sandbox), cross_case(&executions));

    sandbox.write(newest, &fs::read(sandbox.path(newest)).unwrap()[..40]);
    sandbox.write(previous, "");
    once(&sandbox, &[]).exits(0).says(&["counting history again"]);
    assert_eq!(snapshot(&sandbox), cross_case(&executions));
}

#[test]
fn history_keeps_to_its_size_and_sets_aside_what_falls_before_it() {
    let (sandbox, mut executions) = (Sandbox::default(), workload::executions(12_002, 11));
    sandbox.write("weir.toml", "history.max_size = '4MiB'");
    let (late, too_late) = (executions.remove(11_500), executions.remove(10));
    sandbox.write("log.jsonl", String::from_iter(executions.iter().map(|execution| bulky(execution.line()))));
    once(&sandbox, &["--config", "weir.toml"]).exits(0);

    sandbox.append("log.jsonl", late.line() + &too_late.line());
    let daemon = sandbox.daemon(&["log.jsonl", "--config", "weir.toml"]);
    let accounts = daemon.settled(12_002);
    assert_eq!((&accounts["applied"], &accounts["set_aside"]), (&12_001.into(), &1.into()));
    executions.push(late);
    assert_eq!(counts_in(daemon.json("/api/v1/risk")), cross_case(&executions));
    assert!(sandbox.read("weir-data/dead-letters/000000.jsonl").contains("set-aside"));

    let files = fs::read_dir(sandbox.path("weir-data/log")).unwrap();
    let bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!(bytes < 5 << 20, "the log takes {bytes} bytes");
}

#[test]
fn a_file_is_not_counted_again_under_another_sources_name() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(100, 12));
    sandbox.write("log.jsonl", workload::lines(&executions));
    let named =
        |name: &str| sandbox.write("weir.toml", format!("sources.{name} = {{ type = 'file', paths = ['*.jsonl'] }}"));
    named("app");
    once(&sandbox, &["--config", "weir.toml"]).exits(2).says(&["app and files both read", "log.jsonl"]);

    once(&sandbox, &[]).exits(0);
    sandbox.weir(&["run", "--once", "--config", "weir.toml"]).exits(2).says(&["has been read as the source files"]);
    named("files");
    sandbox.weir(&["run", "--once", "--config", "weir.toml"]).exits(0);
    assert_eq!(snapshot(&sandbox), cross_case(&executions));
}

#[test]
fn a_glob_never_matches_weirs_own_output() {
    let sandbox = Sandbox::default();
    sandbox.write("in/log.jsonl", workload::lines(&workload::executions(100, 13)) + "not json\n");
    sandbox.weir(&["run", "**/*.jsonl", "--once"]).exits(0).says(&["101 new records, 1 rejected"]);
    sandbox.weir(&["run", "**/*l", "--once"]).exits(0).says(&[" 0 new records"]);
}

#[test]
fn a_mapping_that_gave_nothing_can_be_corrected_and_any_other_change_is_pointed_out() {
    let (sandbox, mut executions) = (Sandbox::default(), workload::executions(100, 14));
    executions.retain(|execution| execution.start < execution.end);
    sandbox.write("log.jsonl", workload::lines(&executions));
    once(&sandbox, &["--start", "end", "--end", "start"]).exits(2);
    once(&sandbox, &[]).exits(0);
    assert_eq!(snapshot(&sandbox), cross_case(&executions));

    sandbox.weir(&["rebuild", "--case", "id"]).exits(2).says(&["cannot apply another mapping"]);
    once(&sandbox, &["--case", "id"]).exits(0).says(&["mapping of the source files has changed", " 0 new records"]);
}

#[test]
fn executions_that_a_crash_left_unpublished_appear_at_the_next_start() {
    let (sandbox, table) = (Sandbox::default(), "weir-data/executions/00000000.parquet");
    sandbox.write("log.jsonl", workload::lines(&workload::executions(100, 15)));
    once(&sandbox, &[]).exits(0);
    fs::remove_file(sandbox.path(table)).unwrap();
    let _daemon = sandbox.daemon(&["log.jsonl"]);
    assert_eq!(weir_store::parquet::read(&sandbox.path(table)).unwrap().num_rows(), 100);
}
