//! `weir test`, on SpiffWorkflow as it is and as it has been broken on purpose, and scenarios in the daemon.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;
use weir_schemas::Finding;
use weir_tests::{Outcome, Sandbox, eventually, repository};

fn shipped(path: &str) -> String {
    repository().join(path).to_string_lossy().into()
}

fn has_engine() -> bool {
    let found = Outcome::of(Command::new("python3").args(["-c", "import SpiffWorkflow"])).status == Some(0);
    if !found {
        weir_tests::skip("the Python package SpiffWorkflow");
    }
    found
}

/// The features that stand at each verdict other than `pass`.
fn troubles(rows: &Value) -> BTreeMap<&str, Vec<&str>> {
    let mut troubles: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for row in rows.as_array().into_iter().flatten().filter(|row| row["verdict"] != "pass") {
        troubles.entry(row["verdict"].as_str().unwrap_or("")).or_default().extend(row["feature"].as_str());
    }
    troubles.values_mut().for_each(|features| {
        features.sort_unstable();
        features.dedup();
    });
    troubles
}

#[test]
fn the_shipped_suite_passes_on_the_engine_and_on_its_recording() {
    if !has_engine() {
        return;
    }
    let (sandbox, suite) = (Sandbox::default(), shipped("config/scenarios/suite.toml"));
    let outputs = ["--junit", "junit.xml", "--html", "report.html", "--record", "run.jsonl"];
    let summary = sandbox.weir(&[&["test", &suite], &outputs[..]].concat()).exits(0).stdout;
    assert!(summary.ends_with("\npass: 22\n"), "{summary}");
    assert!((1..=16).all(|feature| sandbox.read("junit.xml").contains(&format!("classname=\"BPMN.F{feature}\""))));
    assert!(sandbox.read("report.html").contains("ACT3: completed\nin: {&quot;d1&quot;"));

    assert_eq!(
        troubles(&sandbox.weir(&["test", &suite, "--log", "run.jsonl", "--format", "json"]).exits(0).json()),
        [].into()
    );
    sandbox.write("run.jsonl", sandbox.read("run.jsonl").replace("\"e2\":\"data2\"", "\"e2\":\"lost\""));
    let tampered = sandbox.weir(&["test", &suite, "--log", "run.jsonl"]).exits(1).stdout;
    assert!(tampered.contains("ACT3 got e1=data1 and e2=lost"), "{tampered}");
}

#[test]
fn each_broken_engine_fails_its_feature_and_blocks_the_dependants() {
    if !has_engine() {
        return;
    }
    let after_sequence = "F10 F11 F12 F13 F14 F15 F16 F2 F6 F7 F8 F9 errors isolated-persistence isolation signals";
    for (fault, feature, blocked, evidence) in [
        ("early_join", "F8", "F11 F12", "ACT3 got e1=data1 and e2=null"),
        ("run_twice", "F5", after_sequence, r#"= ["first","second","second""#),
        ("leak", "isolation", "isolated-persistence", "order was also"),
        ("amnesia", "F15", "F16 isolated-persistence", "third had no variable \"kept\""),
    ] {
        let driver = format!("python3 -B '{}' {fault}", shipped("tests/scenarios/broken_engine.py"));
        let args = ["test", &shipped("config/scenarios/suite.toml"), "--driver", &driver, "--format", "json"];
        let rows = Sandbox::default().weir(&args).exits(1).json();
        assert_eq!(
            troubles(&rows),
            [("fail", vec![feature]), ("blocked", blocked.split(' ').collect())].into(),
            "{rows:#}"
        );
        let message = |verdict| {
            rows.as_array().unwrap().iter().find(|row| row["verdict"] == verdict).unwrap()["message"].as_str()
        };
        assert!(message("fail").unwrap().contains(evidence), "{fault}: {:?}", message("fail"));
        assert_eq!(message("blocked").unwrap(), format!("blocked by {feature}"));
    }
}

const ONE_TEST: &str = "[[tests]]\nname = '<b>t</b>'\nactivities = ['work']\nassert = [\"activated('work') == 1\"]\n";

fn is_running(sandbox: &Sandbox, pid_file: &str) -> bool {
    let state = std::fs::read_to_string(format!("/proc/{}/stat", sandbox.read(pid_file).trim()));
    state.is_ok_and(|state| !state.contains(") Z "))
}

#[test]
fn a_bad_driver_is_inconclusive_shows_its_stderr_and_leaves_no_process() {
    let ready = r#"echo '{"type":"ready"}'"#;
    for (misdeed, cause) in [
        ("sleep 600".to_owned(), "not ready"),
        (format!("{ready}; sleep 600"), "hangs"),
        (format!("{ready}; exit 3"), "exit status: 3"),
        (format!("{ready}; yes nonsense"), "\"nonsense\", which is not in the protocol"),
        (format!(r#"{ready}; echo '{{"type":"finished","instance":"x"}}'; sleep 600"#), "never started"),
    ] {
        let sandbox = Sandbox::default();
        sandbox.write("suite.toml", format!("timeout = '2s'\n{ONE_TEST}"));
        let driver = format!("echo '<last words>' >&2; sleep 600 & echo $! > child; {misdeed}");
        let args = ["test", "suite.toml", "--driver", &driver, "--format", "json", "--html", "report.html"];
        let row = sandbox.weir(&args).exits(1).json()[0].take();
        assert!(row["verdict"] == "inconclusive" && row["message"].as_str().unwrap().contains(cause), "{row}");
        assert!(row["stderr"].as_str().unwrap().starts_with("<last words>"), "{row}");
        assert!(!sandbox.read("report.html").contains("<last") && !sandbox.read("report.html").contains("<b>t"));
        eventually("the driver's child to end", || (!is_running(&sandbox, "child")).then_some(()));
    }
}

#[test]
fn a_driver_does_not_outlive_a_killed_weir() {
    let sandbox = Sandbox::default();
    sandbox.write("suite.toml", ONE_TEST);
    let mut weir = sandbox
        .command(&["test", "suite.toml", "--driver", "echo $$ > new; mv new driver; sleep 600"])
        .spawn()
        .unwrap();
    eventually("the driver", || sandbox.path("driver").exists().then_some(()));
    weir.kill().and_then(|()| weir.wait()).unwrap();
    eventually("the driver to end", || (!is_running(&sandbox, "driver")).then_some(()));
}

/// A driver that reports no activity, for an engine that logs `work` once under a case of its own choosing.
const LOGGING_ENGINE: &str = r#"read load; echo '{"type":"ready"}'; read start
echo '{"case":"engine-7","activity":"work","time":"2026-01-05T09:00:00Z"}' >> engine.jsonl
echo "$start" | sed 's/"type":"start"/"type":"finished","case":"engine-7"/'; cat > /dev/null"#;

#[test]
fn observation_can_come_from_the_engines_log_or_from_a_daemon() {
    for through_daemon in [false, true] {
        let sandbox = Sandbox::default();
        let daemon = through_daemon.then(|| sandbox.daemon(&["engine.jsonl"]));
        let observe =
            daemon.as_ref().map_or("log = 'engine.jsonl'".into(), |daemon| format!("daemon = '{}'", daemon.url));
        sandbox.write("suite.toml", format!("observe.{observe}\n{ONE_TEST}"));
        sandbox.weir(&["test", "suite.toml", "--driver", LOGGING_ENGINE]).exits(0);
        let again = sandbox.weir(&["test", "suite.toml", "--driver", LOGGING_ENGINE]).exits(1).stdout;
        assert!(again.contains("activated(\"work\") = 2"), "{again}");
    }
}

#[test]
fn a_name_is_the_same_however_the_suite_and_the_driver_spell_its_accent() {
    let sandbox = Sandbox::default();
    let driver = r#"read load; echo '{"type":"ready"}'; read start
echo "$start" | sed 's/"type":"start"/"type":"started","task":"1","activity":"work"/'
echo "$start" | sed 's/"type":"start"/"type":"finished"/'; cat > /dev/null"#;
    for (in_suite, in_driver) in [("caf\u{e9}", "cafe\u{301}"), ("cafe\u{301}", "caf\u{e9}")] {
        sandbox.write("suite.toml", ONE_TEST.replace("work", in_suite));
        sandbox.weir(&["test", "suite.toml", "--driver", &driver.replace("work", in_driver)]).exits(0);
    }
}

#[test]
fn a_daemon_behind_https_is_spoken_to_in_tls() {
    const HANDSHAKE: u8 = 22;
    let (sandbox, listener) = (Sandbox::default(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("https://{}", listener.local_addr().unwrap());
    let first_byte = std::thread::spawn(move || {
        let mut byte = [0];
        std::io::Read::read_exact(&mut listener.accept()?.0, &mut byte).map(|()| byte[0])
    });
    sandbox.write("suite.toml", format!("observe.daemon = '{url}'\n{ONE_TEST}"));
    let mut command = sandbox.command(&["test", "suite.toml", "--driver", LOGGING_ENGINE]);
    let summary = weir_tests::Outcome::of(command.env("NO_PROXY", "*").env("no_proxy", "*")).exits(1).stdout;
    assert!(summary.contains("the engine's events cannot be read"), "{summary}");
    assert_eq!(first_byte.join().unwrap().unwrap(), HANDSHAKE);
}

#[test]
fn the_same_assertions_judge_a_log_and_live_cases() {
    let sandbox = Sandbox::default();
    let rows = ["1,pay,00,5", "1,ship,01,", "2,ship,02,", "3,pay,03,0", "3,ship,04,", "4,pay,05,0"];
    let row = |row: &str| row.replacen(",0", ",2026-01-05T09:00:0", 1) + "\n";
    sandbox.write("log.csv", format!("case,activity,time,amount\n{}", String::from_iter(rows.map(row))));
    let test = "[[tests]]\nname = 'paid'\nactivities = ['pay', 'ship']\nends = 'ship'";
    sandbox.write(
        "etc/suite.toml",
        format!("{test}\nassert = [\"before('pay', 'ship') && double(output('pay', 1, 'amount')) > 0.0\"]"),
    );
    let summary = sandbox.weir(&["test", "etc/suite.toml", "--log", "log.csv"]).exits(1).stdout;
    let objected: Vec<&str> = summary.lines().filter_map(|line| Some(line.split_once(": before")?.0.trim())).collect();
    assert_eq!(objected, ["2", "3"], "{summary}");

    sandbox.weir(&["test", "etc/suite.toml", "--log", "log.csv", "--junit=./log.csv"]).exits(2).says(&["given twice"]);

    sandbox.write("etc/weir.toml", "data_dir = '../data'\nplugins.scenarios.suite = 'suite.toml'");
    sandbox.weir(&["run", "log.csv", "--once", "--config", "etc/weir.toml"]);
    let mut findings = sandbox.table::<Finding>("data/snapshots/latest/findings.parquet");
    findings.sort_by_key(|finding| finding.time);
    assert_eq!(
        Vec::from_iter(findings.iter().map(|finding| (&*finding.rule, &*finding.case))),
        [("paid", "2"), ("paid", "3")]
    );
    assert!(findings[0].message.contains("no run of \"pay\" was observed"), "{findings:?}");
}
