//! SIGHUP.

use super::*;

#[test]
fn new_plugins_and_changed_settings_take_effect_with_no_event_lost() {
    let sandbox = Sandbox::default();
    sandbox.write("plugins/README.txt", "");
    sandbox.write("events.jsonl", steps(0..3));
    configure(&sandbox, "");
    let daemon = sandbox.daemon(&RUN);
    daemon.settled(3);

    sandbox.install("probe");
    configure(&sandbox, "[plugins.probe]\ntag = 'old'");
    daemon.reload();
    expect_numbering(&daemon, "old", 2);

    configure(&sandbox, "[plugins.probe]\ntag = 'new'");
    for minute in 3..13 {
        daemon.signal(Signal::HUP);
        sandbox.append("events.jsonl", steps(minute..minute + 1));
        std::thread::sleep(std::time::Duration::from_millis(40));
    }
    expect_numbering(&daemon, "new", 12);
    assert_eq!(daemon.settled(13)["applied"], 13);
}

#[test]
fn a_disabled_plugin_stops_and_later_catches_up() {
    let sandbox = with_probe("[plugins.probe]\ntag = 't'\ninputs = {}");
    sandbox.append("events.jsonl", steps(0..3));
    let daemon = sandbox.daemon(&RUN);
    expect_numbering(&daemon, "t", 2);

    configure(&sandbox, "[plugins.probe]\ntag = 't'\ninputs = {}\nenabled = false");
    daemon.reload();
    assert_eq!(daemon.get("/api/v1/jobs/survey").status, 404);
    assert_eq!(daemon.get("/api/v1/streams/probe/tallies").status, 404);
    sandbox.append("events.jsonl", steps(3..6));
    daemon.settled(6);

    configure(&sandbox, "[plugins.probe]\ntag = 't'\ninputs = {}");
    daemon.reload();
    expect_numbering(&daemon, "t", 5);
}

#[test]
fn a_bad_configuration_leaves_the_old_one_running() {
    let sandbox = with_probe("[plugins.probe]\ntag = 'old'");
    let daemon = sandbox.daemon(&RUN);
    let changed = "[plugins.probe]\ntag = 'new'\n";
    for (mistake, message) in [
        ("not TOML", "weir.toml:4"),
        ("teg = 1", "unknown field `teg`"),
        ("[plugins.prioritise]\ntests = 'absent.json'", "absent.json"),
        ("[rules]\npaths = ['absent.toml']", "absent.toml"),
    ] {
        configure(&sandbox, &format!("{changed}{mistake}"));
        daemon.reload();
        assert!(daemon.log().lines().any(|line| line.contains("old ones stay") && line.contains(message)), "{message}");
    }
    sandbox.append("events.jsonl", steps(0..3));
    expect_numbering(&daemon, "old", 2);
    assert_eq!(daemon.metric("weir_reload_successful"), Some(0.0));

    configure(&sandbox, &format!("{changed}[risk]\nfactor = 0.2"));
    daemon.reload();
    expect_numbering(&daemon, "new", 2);
    assert_eq!(daemon.metric("weir_reload_successful"), Some(1.0));
    daemon.stop().says(&["changes to risk take effect at the next start"]);
}

#[test]
fn a_plugin_that_hangs_in_its_check_is_named_and_blocks_neither_a_later_reload_nor_a_stop() {
    let (sandbox, hanging) = (with_probe("[plugins.probe]\ntag = 'old'"), "[plugins.probe]\nhangs_in_check = true");
    sandbox.write("events.jsonl", steps(0..3));
    let daemon = sandbox.daemon(&RUN);
    configure(&sandbox, hanging);
    daemon.signal(Signal::HUP);
    let starting = Daemon::spawn(sandbox.command(&["run", "--config", "weir.toml", "--data-dir", "other"]));
    for daemon in [&daemon, &starting] {
        daemon.expect_log("plugin probe has not returned from its check");
    }
    starting.stop();
    daemon.expect_log("the old ones stay");
    assert_eq!(daemon.metric("weir_reload_successful"), Some(0.0));
    expect_numbering(&daemon, "old", 2);

    configure(&sandbox, "[plugins.probe]\ntag = 'new'");
    daemon.reload();
    expect_numbering(&daemon, "new", 2);
    assert_eq!(daemon.metric("weir_reload_successful"), Some(1.0));
}
