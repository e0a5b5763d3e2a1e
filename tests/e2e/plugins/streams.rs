//! Stream plugins in the daemon, sound and failing.

use weir_schemas::Finding;

use super::*;

#[test]
fn a_failed_stream_resumes_from_its_last_good_state_and_misses_no_event() {
    let faults = [("error", "planted error"), ("panic", "panicked: planted panic"), ("malformed", "malformed output")];
    for (fault, message) in faults {
        let sandbox = with_probe(&format!("[plugins.probe]\ntag = 't'\nfault = '{fault}'\nfuse = 'fuse'"));
        sandbox.write("fuse", "");
        sandbox.append("events.jsonl", steps(0..4));
        // The stop saves a state with three events, which the failure must go back to.
        let daemon = sandbox.daemon(&RUN);
        expect_numbering(&daemon, "t", 3);
        daemon.stop();

        let daemon = sandbox.daemon(&RUN);
        sandbox.append("events.jsonl", line("c", "trap", 4) + &steps(5..9));
        expect_numbering(&daemon, "t", 8);
        daemon.expect_ok("/healthz");
        assert_eq!(daemon.json("/api/v1/streams/probe/tallies"), json!([{ "case": "c", "events": 8 }]));
        assert_eq!(daemon.metric("weir_plugin_errors_total{plugin=\"probe\"}"), Some(1.0));
        assert_eq!(daemon.metric("weir_stream_events_total{stream=\"probe\"}"), Some(8.0));
        daemon.stop().says(&["stream probe failed", message]);
    }
}

#[test]
fn a_stream_that_keeps_failing_is_parked_while_the_rest_goes_on() {
    let sandbox = with_probe("[plugins.probe]\ntag = 't'\nfault = 'panic'");
    sandbox.append("events.jsonl", steps(0..2) + &line("c", "trap", 2) + &steps(3..4));
    let daemon = sandbox.daemon(&RUN);
    daemon.expect_unhealthy(&["stream probe: parked", "planted panic"]);
    assert_eq!(daemon.metric("weir_plugin_healthy{plugin=\"probe\"}"), Some(0.0));
    assert_eq!(daemon.metric("weir_plugin_errors_total{plugin=\"probe\"}"), Some(3.0));
    sandbox.append("events.jsonl", steps(4..7));
    daemon.settled(7);

    configure(&sandbox, "[plugins.probe]\ntag = 't'");
    daemon.reload();
    expect_numbering(&daemon, "t", 6);
    daemon.expect_ok("/healthz");
}

#[test]
fn a_hanging_stream_holds_up_nothing_and_a_reload_replaces_it() {
    let sandbox = with_probe("[plugins.probe]\ntag = 't'\nfault = 'hang'");
    sandbox.append("events.jsonl", steps(0..3));
    let daemon = sandbox.daemon(&RUN);
    expect_numbering(&daemon, "t", 2);
    sandbox.append("events.jsonl", line("c", "trap", 3) + &steps(4..7));
    daemon.settled(7);
    eventually("the stream to hang", || (daemon.get("/api/v1/streams/probe/tallies").status == 503).then_some(()));

    configure(&sandbox, "[plugins.probe]\ntag = 't'");
    daemon.reload();
    expect_numbering(&daemon, "t", 6);
    daemon.stop();
}

#[test]
fn a_stream_that_hangs_for_a_minute_is_reported_and_fails_a_single_run() {
    let sandbox = with_probe("[plugins.probe]\ntag = 't'\nfault = 'hang'");
    sandbox.append("events.jsonl", line("c", "trap", 0) + &steps(1..4));
    let (daemon, report) = (sandbox.daemon(&RUN), "it has not returned for over 60 seconds");
    let once = sandbox.weir(&[&["run", "--once", "--data-dir", "other"], &RUN[..]].concat());
    once.exits(2).says(&["the stream probe did not reach the end", report]);

    daemon.expect_unhealthy(&["stream probe", report]);
    daemon.expect_log(&format!("stream probe: {report}"));
    assert_eq!(daemon.metric("weir_plugin_healthy{plugin=\"probe\"}"), Some(0.0));
    configure(&sandbox, "[plugins.probe]\ntag = 't'");
    daemon.reload();
    expect_numbering(&daemon, "t", 3);
    daemon.expect_ok("/healthz");
}

#[test]
fn once_fails_when_a_stream_is_parked_and_still_publishes_what_it_found() {
    let sandbox = with_probe("[plugins.probe]\ntag = 't'\nfault = 'error'");
    let once = [&["run", "--once"], &RUN[..]].concat();
    sandbox.append("events.jsonl", steps(0..2));
    sandbox.weir(&once).exits(0);
    sandbox.append("events.jsonl", line("c", "trap", 2));
    sandbox.weir(&once).exits(2).says(&["the stream probe did not reach the end", "planted error"]);
    assert_eq!(sandbox.table::<Finding>("weir-data/snapshots/latest/findings.parquet").len(), 2);
}

#[test]
fn a_plugin_that_keeps_crashing_the_process_is_named_and_left_out() {
    let sandbox = with_probe("[plugins.probe]\ntag = 't'\nfault = 'crash'");
    sandbox.append("events.jsonl", line("c", "trap", 0) + &steps(1..3));
    for _ in 0..3 {
        let outcome = sandbox.weir(&[&["run", "--once"], &RUN[..]].concat());
        assert_eq!(outcome.says(&["plugin probe crashed the process"]).status, None);
    }
    let daemon = sandbox.daemon(&RUN);
    daemon.expect_unhealthy(&["plugin probe: not started, as it crashed the process 3 times"]);
    daemon.settled(3);

    configure(&sandbox, "[plugins.probe]\ntag = 't'");
    daemon.reload();
    // `--once` has already moved the watermark past the last event.
    expect_numbering(&daemon, "t", 3);
    daemon.expect_ok("/healthz");
}

#[test]
fn a_segfault_in_c_is_traced_to_its_plugin() {
    let sandbox = with_probe("[plugins.probe]\ntag = 't'\n[plugins.faulty]\ncrash = true");
    sandbox.install_c(FAULTY, "faulty");
    let outcome = sandbox.weir(&[&["run", "--once"], &RUN[..]].concat());
    assert_eq!((outcome.status, outcome.stderr.contains("probe crashed")), (None, false));
    outcome.says(&["plugin faulty crashed the process"]);
}

#[test]
fn the_example_plugins_in_c_and_rust_raise_their_findings() {
    let sandbox = Sandbox::default();
    sandbox.install_c("plugins/examples/c/slow.c", "slow");
    sandbox.install("repeats");
    configure(&sandbox, "[plugins.repeats]\nlimit = 1");
    let halves = "case,activity,lifecycle,time\n\
        \"a \"\"é\"\"\",pay,start,2026-01-01T00:00:00Z\n\
        b,pay,start,2026-01-01T00:00:10Z\n\
        b,pay,complete,2026-01-01T00:01:10Z\n\
        \"a \"\"é\"\"\",pay,complete,2026-01-01T00:01:20Z\n\
        b,pay,complete,2026-01-01T00:09:00Z\n";
    sandbox.write("events.csv", halves);
    sandbox.weir(&["run", "events.csv", "--once", "-c", "weir.toml"]).exits(0);

    let findings = sandbox.table::<Finding>("weir-data/snapshots/latest/findings.parquet");
    let mut found = Vec::from_iter(findings.iter().map(|f| format!("{} {} {}: {}", f.time, f.rule, f.case, f.message)));
    found.sort();
    assert_eq!(
        found,
        ["2026-01-01T00:01:20Z slow a \"é\": took 80 s", "2026-01-01T00:09:00Z repeats b: pay has run 2 times"]
    );
}
