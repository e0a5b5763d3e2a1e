use std::path::Path;

use weir_findings::{Ledger, Query, Report};
use weir_schemas::FindingStatus::{Open, Resolved};
use weir_schemas::{Finding, Time};

use crate::{finding, report};

fn open(folder: &Path, limit: u64) -> Ledger {
    Ledger::open(&folder.join("findings.db"), limit).expect("a ledger")
}

fn record(ledger: &Ledger, reports: &[Report]) {
    ledger.record("rules", reports, Time(0)).expect("a write");
}

fn standing(ledger: &Ledger) -> String {
    let line = |finding: Finding| format!("{} {}", finding.id, finding.status);
    ledger.reader().and_then(|reader| reader.all(|all| all.map(line).collect::<Vec<_>>().join(", "))).expect("a read")
}

fn history() -> [Report; 5] {
    [
        report(1, &[finding("a", 1, Open), finding("b", 2, Open), finding("c", 3, Open)], &[]),
        report(2, &[finding("a", 4, Open)], &["a", "b"]),
        report(3, &[finding("b", 2, Open), finding("c", 3, Open)], &["b", "c"]),
        report(3, &[finding("c", 3, Resolved)], &[]),
        report(4, &[finding("a", 5, Open)], &[]),
    ]
}

const AFTER_HISTORY: &str = "a1 withdrawn, b2 open, c3 resolved, a4 open, a5 open";

#[test]
fn a_replay_withdraws_what_it_does_not_find_again_in_its_own_stream_and_process() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = open(folder.path(), 100);
    ledger.record("model", &[report(1, &[finding("a", 8, Open)], &[])], Time(0)).unwrap();
    record(&ledger, &[report(1, &[Finding { process: Some("shop".into()), ..finding("a", 9, Open) }], &[])]);
    record(&ledger, &history());
    assert_eq!(standing(&ledger), format!("{AFTER_HISTORY}, a8 open, a9 open"));
}

#[test]
fn a_replay_cannot_disprove_what_was_found_before_history() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = open(folder.path(), 100);
    record(&ledger, &[report(1, &[finding("a", 1, Open)], &[]), report(2, &[finding("a", 2, Open)], &[])]);
    record(&ledger, &[Report { history_from: 2, ..report(3, &[], &["a"]) }]);
    assert_eq!(standing(&ledger), "a1 open, a2 withdrawn");
}

#[test]
fn recovery_from_any_point_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    record(&open(folder.path(), 100), &history());
    for from in 0..5 {
        let ledger = open(folder.path(), 100);
        let before = ledger.tally();
        record(&ledger, &history()[from..]);
        assert_eq!((standing(&ledger).as_str(), ledger.tally()), (AFTER_HISTORY, before));
    }
}

#[test]
fn a_recomputation_withdraws_only_what_history_still_covers_and_repeats_no_news() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = open(folder.path(), 100);
    record(&ledger, &history());
    let before = ledger.tally().last_change;
    ledger.begin_recompute("rules").unwrap();
    let again = [report(1, &[finding("c", 3, Open)], &[]), report(2, &[finding("c", 3, Resolved)], &[])];
    record(&ledger, &again.map(|report| Report { news_from: None, ..report }));
    record(&ledger, &[Report { news_from: None, ..report(4, &[finding("a", 5, Open)], &[]) }]);
    ledger.end_recompute("rules", Time(3), 4).unwrap();
    assert_eq!(standing(&ledger), "a1 withdrawn, b2 open, c3 resolved, a4 withdrawn, a5 open");
    assert_eq!(ledger.tally().last_change, before + 1);
}

#[test]
fn past_its_limit_the_longest_unchanged_go_and_the_tally_follows() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = open(folder.path(), 2);
    record(&ledger, &[report(1, &[finding("a", 1, Open), finding("b", 2, Open)], &[])]);
    record(&ledger, &[report(2, &[finding("a", 1, Resolved), finding("c", 3, Open)], &[])]);
    assert_eq!(standing(&ledger), "a1 resolved, c3 open");
    assert_eq!((ledger.tally().evicted, ledger.tally().stored), (1, open(folder.path(), 2).tally().stored));
}

#[test]
fn queries_filter_page_and_count() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = open(folder.path(), 100);
    record(&ledger, &history());
    let list = |query| {
        let (findings, total) = ledger.reader().unwrap().list(&query).unwrap();
        (findings.iter().map(|finding| &*finding.id).collect::<Vec<_>>().join(" "), total)
    };
    assert_eq!(list(Query { limit: Some(2), offset: Some(1), ..Query::default() }), ("a4 c3".into(), 5));
    assert_eq!(list(Query { case: Some("a".into()), status: Some(Open), ..Query::default() }), ("a5 a4".into(), 2));
    assert_eq!(list(Query { since: Some(Time(2)), until: Some(Time(3)), ..Query::default() }), ("c3 b2".into(), 2));
    assert_eq!(list(Query { case: Some("a' OR 1 --".into()), ..Query::default() }), (String::new(), 0));
}

#[test]
fn a_damaged_file_is_named_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("findings.db");
    std::fs::write(&path, [7; 4096]).unwrap();
    assert!(Ledger::open(&path, 1).unwrap_err().to_string().contains("findings.db: file is not a database"));
    assert_eq!(std::fs::read(&path).unwrap(), [7; 4096]);
}
