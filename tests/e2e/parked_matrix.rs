//! A matrix that cannot go on stops nothing else.

use weir_tests::workload::{self, counts_in, cross_case};
use weir_tests::{Sandbox, eventually};

use crate::findings::{deadline_rule, event, now, statuses};
use crate::history::{bulky, snapshot};

#[test]
fn ids_in_activity_names_park_the_matrix_alone_and_the_rename_that_it_names_cures_it() {
    let (sandbox, mut executions) = (Sandbox::default(), workload::executions(500, 9));
    let orders = executions.iter_mut().filter(|execution| execution.activity == "order");
    orders.for_each(|execution| execution.activity = format!("GET /order/{}", execution.id));
    sandbox.write("log.jsonl", workload::lines(&executions));
    sandbox.write("rule.toml", deadline_rule("1s"));
    let flags = ["log.jsonl", "--max-activities", "50", "--rules", "rule.toml"];
    let rename = r"^GET /order/\d+$=GET /order/{id}";

    for (round, case) in ["first", "second"].into_iter().enumerate() {
        let daemon = sandbox.daemon(&flags);
        daemon.expect_unhealthy(&["matrix: parked", "more than 50 activities", &format!("--rename '{rename}'")]);
        daemon.expect_ok("/readyz");
        sandbox.append("log.jsonl", event(case, "received", now()));
        eventually("a deadline", || (statuses(&daemon).len() > round).then_some(()));
        daemon.stop();
    }
    sandbox.weir(&[&["run", "--once"], &flags[..]].concat()).exits(2).says(&["the matrix did not reach the end"]);

    let daemon = sandbox.daemon(&[&flags[..], &["--rename", rename]].concat());
    assert_eq!(daemon.settled(502)["applied"], 502);
    let orders = executions.iter_mut().filter(|execution| execution.activity.starts_with("GET"));
    orders.for_each(|execution| execution.activity = "GET /order/{id}".into());
    assert_eq!(counts_in(daemon.json("/api/v1/risk")), cross_case(&executions));
    daemon.expect_ok("/healthz");
}

#[test]
fn too_many_cells_park_the_matrix_until_the_limit_is_raised() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(500, 9));
    sandbox.write("log.jsonl", workload::lines(&executions));
    sandbox.write("weir.toml", "risk.max_cells = 5");
    let daemon = sandbox.daemon(&["log.jsonl", "--config", "weir.toml"]);
    daemon.expect_unhealthy(&["matrix: parked", "cells"]);
    daemon.stop();
    sandbox.weir(&["run", "--once", "log.jsonl"]).exits(0).says(&[" 0 new records"]);
    assert_eq!(snapshot(&sandbox), cross_case(&executions));
}

#[test]
fn a_change_that_would_lose_counts_from_before_history_waits_for_a_rebuild() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(8000, 11));
    sandbox.write("weir.toml", "history.max_size = '4MiB'");
    sandbox.write("log.jsonl", String::from_iter(executions.iter().map(|execution| bulky(execution.line()))));
    let run = ["run", "--once", "log.jsonl", "--config", "weir.toml"];
    let changed = ["--config", "weir.toml", "--exclude", "ship"];
    sandbox.weir(&run).exits(0);

    let daemon = sandbox.daemon(&changed);
    daemon.expect_unhealthy(&["matrix: parked", "weir rebuild"]);
    assert_eq!(counts_in(daemon.json("/api/v1/risk")), cross_case(&executions));
    daemon.stop();
    sandbox.weir(&run).exits(0);
    assert_eq!(snapshot(&sandbox), cross_case(&executions));

    sandbox.weir(&[&["rebuild"], &changed[..]].concat()).exits(0).says(&["the new matrix will lack"]);
    sandbox.weir(&[&["run", "--once"], &changed[..]].concat()).exits(0);
    assert_eq!(snapshot(&sandbox).len(), 3 * 3);
}
