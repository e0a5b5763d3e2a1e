//! Jobs: their inputs, schedule, outputs and failures.

use std::fs;

use serde_json::Value;

use super::*;

const SURVEY: &str = "/api/v1/jobs/survey/survey.json";

fn trigger(daemon: &Daemon) -> u16 {
    daemon.request("POST", "/api/v1/jobs/survey", &[], b"").status
}

fn stored_runs(sandbox: &Sandbox) -> usize {
    let entries = fs::read_dir(sandbox.path("weir-data/jobs/survey")).expect("the job's folder");
    entries.flatten().filter(|entry| entry.file_name() != "latest").count()
}

#[test]
fn a_job_gets_each_kind_of_input_with_paths_relative_to_the_configuration() {
    let sandbox = with_probe("");
    sandbox.write(
        "etc/weir.toml",
        "plugin_path = '../plugins'
        [plugins.probe]
        tag = 't'
        [plugins.probe.inputs]
        matrix = { type = 'matrix' }
        recent_matrix = { type = 'matrix', window_micros = 120_000_000 }
        history = { type = 'history' }
        recent = { type = 'history', window_micros = 120_000_000 }
        log = { type = 'log', path = 'tests.jsonl' }
        file = { type = 'file', path = 'src/a.txt' }
        tree = { type = 'tree', path = 'src', extensions = ['java'] }
        tallies = { type = 'stream_table', table = 'tallies' }
        last_table = { type = 'previous', output = 'tallies' }
        last_file = { type = 'previous', output = 'survey.json' }",
    );
    for file in ["a.txt", "z.java", "deep/B.JAVA", ".git/c.java"] {
        sandbox.write(&format!("etc/src/{file}"), file);
    }
    sandbox.write("etc/tests.jsonl", steps(0..5));
    sandbox.write(
        "events.jsonl",
        [("a", "x", 0), ("b", "y", 0), ("a", "z", 8), ("a", "z", 9), ("b", "z", 10)]
            .map(|(c, a, m)| line(c, a, m))
            .concat(),
    );
    let daemon = sandbox.daemon(&["events.jsonl", "-c", "etc/weir.toml"]);

    let first = daemon.json(SURVEY);
    let rows =
        ["matrix", "recent_matrix", "history", "recent", "log", "last_table"].map(|name| first[name]["rows"].clone());
    assert_eq!(rows, [3, 1, 5, 2, 5, 0]);
    let texts = |survey: &Value, name: &str| {
        Vec::from_iter(survey[name]["files"].as_array().unwrap().iter().map(|file| file[1].clone()))
    };
    assert_eq!(texts(&first, "file"), ["a.txt"]);
    assert_eq!(texts(&first, "tree"), ["deep/B.JAVA", "z.java"]);
    assert!(texts(&first, "last_file").is_empty());

    eventually("the stream", || (daemon.metric("weir_probe_cases") == Some(2.0)).then_some(()));
    assert_eq!(trigger(&daemon), 200);
    let second = daemon.json(SURVEY);
    assert_eq!((&second["tallies"]["rows"], &second["last_table"]["rows"]), (&json!(2), &json!(1)));
    assert_eq!(texts(&second, "last_file"), [first.to_string()]);
}

#[test]
fn runs_are_stored_served_and_pruned() {
    let sandbox = with_probe("[plugins.probe]\ninputs = {}\nkeep = 2");
    let daemon = sandbox.daemon(&RUN);
    assert_eq!(daemon.json(SURVEY), json!({}));
    assert_eq!([trigger(&daemon), trigger(&daemon)], [200, 200]);

    assert_eq!(stored_runs(&sandbox), 2);
    assert_eq!(sandbox.table::<weir_probe::Tally>("weir-data/jobs/survey/latest/tallies.parquet").len(), 1);
    let run = daemon.json("/api/v1/jobs/survey")["last_success"].take();
    assert_eq!(run["outputs"], json!(["tallies.parquet", "survey.json"]));
    let began: Time = serde_json::from_value(run["time"].clone()).unwrap();
    assert_eq!(daemon.metric("weir_job_last_success_timestamp_seconds{name=\"survey\"}"), Some(began.seconds()));
    assert_eq!(daemon.metric(r#"weir_probe_surveys_total{note="a \"quoted\" label"}"#), Some(3.0));
    for path in ["survey/absent.json", "survey/..%2F..%2F..%2Fweir-format", "absent/survey.json"] {
        assert_eq!(daemon.get(&format!("/api/v1/jobs/{path}")).status, 404, "{path}");
    }
    daemon.stop().says(&["plugin probe: surveyed"]);
}

#[test]
fn missed_slots_get_one_run_and_a_restart_gets_none() {
    // Half a year away, so that no slot passes while the test runs.
    let month = (clock_now().timestamp().to_zoned_datetime(jiff::tz::TimeZone::UTC).month() + 5) % 12 + 1;
    let sandbox = with_probe(&format!(
        "[plugins.probe]\ninputs = {{}}\nschedule = '30 2 1 {month} *'\ntimezone = 'Asia/Kolkata'"
    ));
    let report = sandbox.weir(&["check", "-c", "weir.toml"]).exits(0).stdout;
    assert_eq!(report.matches(&format!("-{month:02}-01 02:30 +05:30")).count(), 3, "{report}");

    let runs_after_a_start = || {
        let daemon = sandbox.daemon(&RUN);
        let next = || daemon.metric("weir_job_next_run_timestamp_seconds{name=\"survey\"}");
        eventually("the next run to lie ahead", || next().filter(|&next| next > clock_now().seconds() + 86_400.0));
        stored_runs(&sandbox)
    };
    assert_eq!([runs_after_a_start(), runs_after_a_start()], [1, 1]);
    let record = "weir-data/jobs/survey/latest/run.json";
    let mut run: Value = serde_json::from_str(&sandbox.read(record)).unwrap();
    run["time"] = "2015-01-01T00:00:00Z".into();
    sandbox.write(record, run.to_string());
    assert_eq!([runs_after_a_start(), runs_after_a_start()], [2, 2]);
}

fn clock_now() -> Time {
    jiff::Timestamp::now().into()
}

#[test]
fn a_failing_job_shows_in_health_keeps_its_last_output_and_is_tried_again() {
    for (fault, message) in [("error", "planted error"), ("panic", "planted panic"), ("malformed", "../astray.txt")] {
        let sandbox = with_probe(&format!("[plugins.probe]\ninputs = {{}}\nfault = '{fault}'\nfuse = 'fuse'"));
        let daemon = sandbox.daemon(&RUN);
        daemon.json(SURVEY);
        sandbox.write("fuse", "");
        let reply = daemon.request("POST", "/api/v1/jobs/survey", &[], b"");
        assert!(reply.status == 500 && reply.body.contains(message), "{reply:?}");
        assert_eq!(daemon.json(SURVEY), json!({}));
        assert_eq!(daemon.metric("weir_plugin_errors_total{plugin=\"probe\"}"), Some(1.0));
        eventually("the retry", || (stored_runs(&sandbox) == 2).then_some(()));
        daemon.expect_ok("/healthz");
    }
    let sandbox = with_probe("[plugins.probe]\ninputs = {}\nfault = 'error'");
    sandbox.weir(&[&["run", "--once"], &RUN[..]].concat()).exits(2).says(&["plugin probe: job survey: planted error"]);
    let daemon = sandbox.daemon(&RUN);
    daemon.expect_unhealthy(&["plugin probe: job survey: planted error"]);
    assert_eq!(daemon.get(SURVEY).status, 503);
}

#[test]
fn a_hanging_job_is_reported_and_holds_up_nothing() {
    let sandbox = with_probe("[plugins.probe]\ninputs = {}\nfault = 'hang'\nstall_after = '100ms'");
    let daemon = sandbox.daemon(&RUN);
    daemon.expect_unhealthy(&["plugin probe: job survey: it has not returned for over 100ms"]);
    assert_eq!(daemon.metric("weir_plugin_healthy{plugin=\"probe\"}"), Some(0.0));
    sandbox.append("events.jsonl", line("a", "x", 0) + &line("b", "y", 0));
    daemon.settled(2);
    assert!(daemon.json("/api/v1/ranking")["groups"][0].is_object());

    configure(&sandbox, "[plugins.probe]\ninputs = {}");
    daemon.reload();
    assert_eq!(daemon.json(SURVEY), json!({}));
    daemon.expect_ok("/healthz");
    daemon.stop();
}

#[test]
fn with_no_settings_a_ranking_is_made_on_request_and_again_once_there_is_a_matrix() {
    let sandbox = Sandbox::default();
    sandbox.write("events.jsonl", "");
    let daemon = sandbox.daemon(&["events.jsonl"]);
    daemon.settled(0);
    assert_eq!(daemon.json("/api/v1/jobs/ranking")["runs"], 0);
    assert_eq!(daemon.json("/api/v1/ranking")["groups"], json!([]));
    assert_eq!(daemon.metric("weir_plugin_healthy{plugin=\"prioritise\"}"), Some(1.0));

    sandbox.append("events.jsonl", line("a", "x", 0) + &line("b", "y", 0));
    eventually("a ranking", || daemon.json("/api/v1/ranking")["groups"][0].is_object().then_some(()));
}

#[test]
fn the_demo_ranks_unasked() {
    let sandbox = Sandbox::default();
    let daemon = Daemon::start(sandbox.command(&["demo"]));
    let last_success = || daemon.metric("weir_job_last_success_timestamp_seconds{name=\"ranking\"}");
    eventually("a ranking", || last_success().filter(|&time| time > 0.0));
    assert!(daemon.json("/api/v1/ranking")["groups"][0]["tests"].is_array());
}
