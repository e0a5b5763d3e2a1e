//! What a released weir stored opens whole.

use std::process::Command;

use weir_schemas::{Cell, Finding};
use weir_tests::{Outcome, Sandbox, repository};

/// A duplicate, the end of a stored start, a start that undoes a stored pair, and the step that a deadline waits for.
const MORE: &str = r#"{"id":"1","case":"o-1","activity":"charge","start":"2026-01-05T09:00:00Z","end":"2026-01-05T09:00:10Z"}
{"id":"7","case":"o-4","activity":"ship","lifecycle":"complete","time":"2026-01-05T09:11:00Z"}
{"id":"8","case":"o-2","activity":"charge","lifecycle":"start","time":"2026-01-05T08:59:59Z"}
{"id":"9","case":"o-1","activity":"ship","start":"2026-01-05T09:10:30Z","end":"2026-01-05T09:12:00Z"}
"#;

#[test]
fn a_data_directory_of_format_1_goes_on_as_if_it_had_just_been_written() {
    goes_on_as_if_just_written("tests/fixtures/format-1/.");
}

#[test]
fn a_data_directory_of_format_2_goes_on_as_if_it_had_just_been_written() {
    goes_on_as_if_just_written("tests/fixtures/format-2/.");
}

fn goes_on_as_if_just_written(fixture: &str) {
    let [old, new] = [true, false].map(|is_old| {
        let sandbox = Sandbox::default();
        Outcome::of(Command::new("cp").arg("-R").arg(repository().join(fixture)).arg(sandbox.path(""))).exits(0);
        let once = || sandbox.weir(&["run", "--config", "weir.toml", "--once"]).exits(0);
        if !is_old {
            std::fs::remove_dir_all(sandbox.path("data")).expect("the fixture has data");
            once();
        }
        sandbox.append("orders.jsonl", MORE);
        // A part that could not be read would be made again from history, with a warning.
        let log = once().says(&[" 4 new records, 0 rejected, 1 duplicate", "6 executions"]).stderr;
        assert!(!log.contains("WARN"), "{log}");

        let mut findings = sandbox.table::<Finding>("data/snapshots/latest/findings.parquet");
        findings.sort_by(|a, b| a.id.cmp(&b.id));
        (
            sandbox.table::<Cell>("data/snapshots/latest/risk.parquet"),
            findings,
            sandbox.read("data/dead-letters/000000.jsonl").lines().count(),
        )
    });
    assert_eq!(old, new);
    let has = |case: &str, kind: &str, status: &str| {
        old.1.iter().any(|found| (&*found.case, found.kind.as_str(), found.status.as_str()) == (case, kind, status))
    };
    assert!(
        has("o-1", "deadline", "resolved") && has("o-2", "deadline", "open") && has("o-3", "model", "open"),
        "{:?}",
        old.1
    );
}
