//! How executions ended, how long they took, and values that are missing.

use super::*;
use crate::unknown_lifecycles;

fn with_statuses(column: &str, words: &[&str], settings: &str) -> Decoded {
    let rows = words.iter().map(|word| format!("{word},{},{},{word}\n", at(0), at(1)));
    read(format!("activity,start,end,{column}\n{}", String::from_iter(rows)), settings)
}

#[test]
fn the_outcomes_of_schedulers_are_failures_cancellations_or_never_ran() {
    let words =
        ["timed_out", "OUT_OF_MEMORY", "CANCELLED by 501", "skipped", "upstream_failed", "blocked", "in_progress"];
    let ended = ["- timed_out 0..1 failed", "- OUT_OF_MEMORY 0..1 failed", "- CANCELLED by 501 0..1 cancelled"];
    let named = with_statuses("state", &words, "status=state");
    assert_eq!(describe(&named.events), [&ended[..], &["- in_progress 0 start"]].concat());
    assert_eq!(named.skipped, 3);
    // An order may be blocked, too.
    let unnamed = with_statuses("status", &words, "");
    assert_eq!(describe(&unnamed.events), [&ended[..], &["- blocked 0..1", "- in_progress 0..1"]].concat());
}

#[test]
fn a_reason_after_the_word_changes_nothing() {
    let decoded = with_statuses("status", &["Failed - timeout", "Errored out", "Cancelled (user)", "error_free"], "");
    let expected = [
        "- Failed - timeout 0..1 failed",
        "- Errored out 0..1 failed",
        "- Cancelled (user) 0..1 cancelled",
        "- error_free 0..1",
    ];
    assert_eq!(describe(&decoded.events), expected);
}

#[test]
fn users_add_words_and_an_unknown_one_names_the_flags() {
    let settings = "status=state end_words=green failed_words=Red cancelled_words=grey skipped_words=white";
    let decoded = with_statuses("state", &["green", "RED", "grey", "white", "blue"], settings);
    assert_eq!(describe(&decoded.events), ["- green 0..1", "- RED 0..1 failed", "- grey 0..1 cancelled"]);
    assert_mentions(&decoded.rejects[0].message, &["\"blue\"", "--skipped-words"]);
    let any = with_statuses("state", &["ok", "connection reset"], "status=state failed_words=*");
    assert_eq!(describe(&any.events), ["- ok 0..1", "- connection reset 0..1 failed"]);
}

#[test]
fn a_job_that_never_ran_needs_no_times_and_its_conclusion_is_its_status() {
    let ran = format!(
        r#"{{"activity":"a","status":"completed","conclusion":"failure","started_at":"{}","completed_at":"{}"}}"#,
        at(0),
        at(1)
    );
    let decoded = messages([&ran, r#"{"activity":"b","status":"skipped"}"#], "");
    assert_eq!((describe(&decoded.events), decoded.skipped), (vec!["- a 0..1 failed".into()], 1));
}

#[test]
fn the_lifecycles_of_standards_are_known_and_others_are_listed() {
    let words =
        ["schedule", "start", "abort_activity", "pi_abort", "Closed.Completed", "Open.NotRunning", "step.begun"];
    let rows = words.map(|word| format!("a,{},{word}\n", at(0))).concat();
    let events = read(format!("activity,time,lifecycle\n{rows}"), "").events;
    assert_eq!(describe(&events)[1..5], ["- a 0 start", "- a 0 failed", "- a 0 cancelled", "- a 0"]);
    assert_eq!(Vec::from_iter(unknown_lifecycles(&events)), ["step.begun"]);
}

#[test]
fn na_is_no_resource_or_case_unless_it_is_quoted() {
    let time = at(0);
    let decoded = read(format!("case,activity,time,resource,region\nNA,NA,{time},NA,NA\na,b,{time},\"NA\",NA\n"), "");
    assert_eq!(describe(&decoded.events), ["- NA 0", "a b 0 @NA"]);
    assert_eq!(attributes(&decoded, 0)["region"], "NA");
}

#[test]
fn a_duration_gives_the_time_that_is_missing() {
    let lengths = [
        ("1m 10s", "70"),
        ("9.5s", "9.5"),
        ("350ms", "0.35"),
        ("1m10.5s", "70.5"),
        ("PT1M10S", "70"),
        ("00:01:10", "70"),
        ("1-00:00:01", "86401"),
        ("0 days 00:01:10.500000", "70.5"),
        ("1d 2h", "93600"),
    ];
    for (text, seconds) in lengths {
        let log = format!("activity,when,took\na,{},{text}\n", at(0));
        assert_eq!(describe(&read(&log, "start=when duration=took").events), [format!("- a 0..{seconds}")]);
        assert_eq!(describe(&read(&log, "end=when duration=took").events), [format!("- a -{seconds}..0")]);
    }
    let log = |column: &str, value: &str| format!("activity,start,{column}\na,{},{value}\n", at(0));
    assert_eq!(describe(&read(log("duration_ms", "1500"), "").events), ["- a 0..1.5"]);
    assert_eq!(describe(&read(log("duration", "2"), "duration_unit=min").events), ["- a 0..120"]);
    assert_eq!(describe(&read(log("duration", "-"), "").events), ["- a 0 start"]);
    assert_mentions(&refusal(log("duration", "2"), ""), &["--duration-unit"]);
    assert_mentions(&refusal(log("took", "1m 10s"), "end=took"), &["--duration"]);
    assert_eq!(rejects(&read(log("duration", "-1s"), "")), [(2, Reason::EndsBeforeStart)]);
}

#[test]
fn a_time_of_zero_is_not_set() {
    let running =
        ["0", "\"0001-01-01T00:00:00Z\""].map(|end| format!(r#"{{"activity":"a","start":"{}","end":{end}}}"#, at(0)));
    assert_eq!(describe(&messages(running, "").events), ["- a 0 start"; 2]);
}

#[test]
fn a_log_with_no_times_is_in_the_order_of_its_file_where_that_is_accepted() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let rows = (0..30_000).map(|row| format!("{},step {row}{}\n", row % 7, " ".repeat(100)));
    std::fs::write(&file, format!("case,activity\n{}", String::from_iter(rows))).unwrap();
    let events = read_path(file.path(), &decoder("").accepting_untimed()).unwrap().events;
    assert!(events.len() == 30_000 && events.times().is_sorted_by(|earlier, later| earlier < later));
    assert!(read_path(file.path(), &decoder("")).is_err());
    assert!(read_path(file.path(), &decoder("time=when").accepting_untimed()).is_err());
}
