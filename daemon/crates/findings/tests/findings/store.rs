use std::path::Path;

use weir_findings::{FindingStore, FindingsUpdate, Query, Sort};
use weir_schemas::FindingStatus::{Open, Resolved};
use weir_schemas::{Finding, Time};

use crate::{finding, update};

fn open(folder: &Path, limit: u64) -> FindingStore {
    FindingStore::open(&folder.join("findings.db"), limit).expect("a store")
}

fn record(store: &FindingStore, updates: &[FindingsUpdate]) {
    store.record("rules", updates, Time(0)).expect("a write");
}

fn standing(store: &FindingStore) -> String {
    let line = |finding: Finding| format!("{} {}", finding.id, finding.status);
    store.reader().and_then(|reader| reader.all(|all| all.map(line).collect::<Vec<_>>().join(", "))).expect("a read")
}

fn history() -> [FindingsUpdate; 5] {
    [
        update(1, &[finding("a", 1, Open), finding("b", 2, Open), finding("c", 3, Open)], &[]),
        update(2, &[finding("a", 4, Open)], &["a", "b"]),
        update(3, &[finding("b", 2, Open), finding("c", 3, Open)], &["b", "c"]),
        update(3, &[finding("c", 3, Resolved)], &[]),
        update(4, &[finding("a", 5, Open)], &[]),
    ]
}

const AFTER_HISTORY: &str = "a1 withdrawn, b2 open, c3 resolved, a4 open, a5 open";

#[test]
fn a_replay_withdraws_what_it_does_not_find_again_in_its_own_stream_and_process() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), 100);
    store.record("model", &[update(1, &[finding("a", 8, Open)], &[])], Time(0)).unwrap();
    record(&store, &[update(1, &[Finding { process: Some("shop".into()), ..finding("a", 9, Open) }], &[])]);
    record(&store, &history());
    assert_eq!(standing(&store), format!("{AFTER_HISTORY}, a8 open, a9 open"));
}

#[test]
fn a_replay_cannot_disprove_what_was_found_before_history() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), 100);
    record(&store, &[update(1, &[finding("a", 1, Open)], &[]), update(2, &[finding("a", 2, Open)], &[])]);
    record(&store, &[FindingsUpdate { history_from: 2, ..update(3, &[], &["a"]) }]);
    assert_eq!(standing(&store), "a1 open, a2 withdrawn");
}

#[test]
fn recovery_from_any_point_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    record(&open(folder.path(), 100), &history());
    for from in 0..5 {
        let store = open(folder.path(), 100);
        let before = store.counts();
        record(&store, &history()[from..]);
        assert_eq!((standing(&store).as_str(), store.counts()), (AFTER_HISTORY, before));
    }
}

#[test]
fn a_recomputation_withdraws_only_what_history_still_covers_and_repeats_no_news() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), 100);
    record(&store, &history());
    let before = store.counts().last_change;
    store.begin_recompute("rules").unwrap();
    let again = [update(1, &[finding("c", 3, Open)], &[]), update(2, &[finding("c", 3, Resolved)], &[])];
    record(&store, &again.map(|update| FindingsUpdate { news_from: None, ..update }));
    record(&store, &[FindingsUpdate { news_from: None, ..update(4, &[finding("a", 5, Open)], &[]) }]);
    store.end_recompute("rules", Time(3), 4).unwrap();
    assert_eq!(standing(&store), "a1 withdrawn, b2 open, c3 resolved, a4 withdrawn, a5 open");
    assert_eq!(store.counts().last_change, before + 1);
}

#[test]
fn past_its_limit_the_longest_unchanged_go_and_the_tally_follows() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), 2);
    record(&store, &[update(1, &[finding("a", 1, Open), finding("b", 2, Open)], &[])]);
    record(&store, &[update(2, &[finding("a", 1, Resolved), finding("c", 3, Open)], &[])]);
    assert_eq!(standing(&store), "a1 resolved, c3 open");
    assert_eq!((store.counts().evicted, store.counts().stored), (1, open(folder.path(), 2).counts().stored));
    assert_eq!(store.groups(), open(folder.path(), 2).groups());
}

#[test]
fn queries_filter_page_and_count() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), 100);
    record(&store, &history());
    let list = |query| {
        let (findings, total) = store.list(&query).unwrap();
        (findings.iter().map(|finding| &*finding.id).collect::<Vec<_>>().join(" "), total)
    };
    assert_eq!(list(Query { limit: Some(2), offset: Some(1), ..Query::default() }), ("a4 c3".into(), 5));
    assert_eq!(list(Query { case: Some("a".into()), status: Some(Open), ..Query::default() }), ("a5 a4".into(), 2));
    assert_eq!(list(Query { since: Some(Time(2)), until: Some(Time(3)), ..Query::default() }), ("c3 b2".into(), 2));
    assert_eq!(list(Query { case: Some("a' OR 1 --".into()), ..Query::default() }), (String::new(), 0));
    assert_eq!(list(Query { sort: Sort::Oldest, limit: Some(2), ..Query::default() }), ("a1 b2".into(), 5));
    assert_eq!(list(Query { ids: Some("b2,a5,z9".into()), ..Query::default() }), ("a5 b2".into(), 2));
    for status in [Open, Resolved] {
        let by_groups = Query { status: Some(status), ..Query::default() };
        assert_eq!(list(by_groups.clone()), list(Query { since: Some(Time::MIN), ..by_groups }));
    }
}

#[test]
fn a_damaged_file_is_named_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("findings.db");
    std::fs::write(&path, [7; 4096]).unwrap();
    assert!(FindingStore::open(&path, 1).unwrap_err().to_string().contains("findings.db: file is not a database"));
    assert_eq!(std::fs::read(&path).unwrap(), [7; 4096]);
}
