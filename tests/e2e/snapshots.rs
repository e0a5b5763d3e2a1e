//! How much room snapshots take.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;

use weir_tests::{Sandbox, workload};

/// The size of each file among the snapshots, by inode.
fn files(sandbox: &Sandbox) -> BTreeMap<u64, u64> {
    let snapshots = fs::read_dir(sandbox.path("weir-data/snapshots")).expect("snapshots can be listed");
    let files = snapshots.flat_map(|snapshot| {
        fs::read_dir(snapshot.expect("snapshots can be listed").path()).expect("snapshots can be listed")
    });
    files
        .map(|file| file.expect("snapshots can be listed").metadata().expect("snapshots can be listed"))
        .map(|file| (file.ino(), file.len()))
        .collect()
}

#[test]
fn snapshots_share_the_files_that_have_not_changed_and_keep_to_their_size() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(600, 1));
    let mut parts = executions.chunks(100);
    let mut add_one = |settings: &str| {
        sandbox.write("weir.toml", settings);
        sandbox.append("log.jsonl", workload::lines(parts.next().unwrap()));
        sandbox.weir(&["run", "--once", "log.jsonl", "--config", "weir.toml"]).exits(0);
        fs::metadata(sandbox.path("weir-data/snapshots/latest/findings.parquet")).unwrap().ino()
    };
    let findings = add_one("");
    let one: u64 = files(&sandbox).values().sum();
    assert_eq!([add_one(""), add_one(""), add_one("")], [findings; 3]);
    assert!(files(&sandbox).values().sum::<u64>() > 2 * one);

    add_one(&format!("snapshots.max_size = {}", 2 * one));
    assert!(files(&sandbox).values().sum::<u64>() <= 2 * one);
    add_one("snapshots.max_size = 1");
    assert_eq!(crate::history::snapshot(&sandbox), workload::cross_case(&executions));
}
