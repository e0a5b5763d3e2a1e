//! `weir rank`, `weir evaluate` and `weir run-groups`, and the loop from a service's events to its race.

mod bank;

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use weir_tests::{Sandbox, eventually};

use bank::Bank;

/// The bank's one test, and its customers' program: `client.sh PORT ACTIVITY` fails if its booking is lost.
const CLIENT: &str = r#"exec 3<>"/dev/tcp/127.0.0.1/$1"
ask() { echo "$1 case-$$" >&3; read -r answer <&3; echo "$1: $answer"; [ "$answer" = ok ]; }
ask "$2" && { [ "$2" = quote ] || ask audit; }
"#;

const LOG: &str = "case,activity,start,end,test.id
1,charge,2026-01-05T09:00:00Z,2026-01-05T09:00:10Z,=buy
2,charge,2026-01-05T09:00:01Z,2026-01-05T09:00:03Z,return
2,refund,2026-01-05T09:00:04Z,2026-01-05T09:00:06Z,
";

#[test]
fn a_scheduled_ranking_exposes_a_race_that_no_test_shows_alone() {
    let sandbox = Sandbox::default();
    let port = Bank::open(&sandbox.path("bank.jsonl")).unwrap().to_string();
    sandbox.write("client.sh", CLIENT);
    let client = |activity: &str| {
        let mut client = Command::new("bash");
        client.arg(sandbox.path("client.sh")).args([&port, activity]).stdout(Stdio::null()).spawn().unwrap()
    };
    let activities = ["deposit", "withdraw", "quote"];
    let test = |id| json!({ "id": id, "activities": [id], "seconds": 1, "command": ["bash", "client.sh", port, id] });
    sandbox.write("tests.json", json!(activities.map(test)).to_string());
    for activity in activities {
        assert!(client(activity).wait().unwrap().success(), "{activity} fails alone");
    }

    sandbox.install("prioritise");
    let settings = "plugin_path = ['plugins']\n[plugins.prioritise]\nschedule = '* * * * *'\ntests = 'tests.json'";
    sandbox.write("weir.toml", settings);
    let plugins = sandbox.weir(&["plugins", "--config", "weir.toml"]).exits(0).stdout;
    assert!(plugins.contains("libweir_prioritise.so"), "{plugins}");
    let daemon = sandbox.daemon(&["bank.jsonl", "--config", "weir.toml"]);
    // The run at start-up comes before any overlap, so only the schedule can bring a ranking with groups.
    eventually("the first run", || (daemon.get("/api/v1/ranking").status == 200).then_some(()));

    for _ in 0..3 {
        for mut customer in activities.map(client) {
            customer.wait().unwrap();
        }
    }
    let ranking = eventually("a ranking of all the traffic", || {
        Some(daemon.json("/api/v1/ranking")).filter(|ranking| ranking["covered_pairs"].as_u64() >= Some(3))
    });
    assert!(ranking["changes"]["pairs"]["added"].as_u64() > Some(0), "{ranking}");
    eventually("the metrics", || daemon.metric("weir_prioritise_covered_ratio").filter(|&covered| covered == 1.0));

    let flags = ["--tests", "tests.json", "--repeat", "3", "--junit", "races.xml", "--format", "json"];
    let run = sandbox.weir(&[&["run-groups", &daemon.url], &flags[..]].concat());
    let reports = run.exits(1).json();
    for report in reports.as_array().unwrap().iter().filter(|report| report["verdict"] != "passed") {
        assert_eq!(report["verdict"], "fails-only-with-others", "{report}");
        let rival = if report["test"] == "deposit" { "withdraw" } else { "deposit" };
        assert!(report["test"] != "quote" && report["others"].as_array().unwrap().contains(&json!(rival)), "{report}");
    }
    let junit = sandbox.read("races.xml");
    assert!(junit.contains("<failure message=\"fails only with others") && junit.contains("audit: lost"), "{junit}");
    daemon.stop();
}

#[test]
fn a_log_alone_is_ranked_and_evaluated_by_its_variants() {
    let sandbox = Sandbox::default();
    sandbox.write("log.csv", LOG);
    let ranking = sandbox.weir(&["rank", "log.csv", "--format", "json"]).exits(0).json();
    assert_eq!([&ranking["seconds"], &ranking["covered"]], [14.0, 1.0]);
    assert_eq!(ranking["groups"][0]["reason"], "adds 2 risky pairs: charge ∥ charge, charge ∥ refund");

    let scores = sandbox.weir(&["evaluate", "log.csv", "--svg", "curves.svg", "--format", "json"]).exits(0).json();
    assert_eq!(scores[0]["seconds_to_find_all"], 14.0);
    assert!(sandbox.read("curves.svg").starts_with("<svg"));
}

#[test]
fn a_catalogue_is_learned_from_a_test_run_and_its_report() {
    let sandbox = Sandbox::default();
    sandbox.write("log.csv", LOG);
    sandbox.write("reports/unit.xml", r#"<testsuite><testcase name="=buy" time="0.5"/></testsuite>"#);
    let rank =
        |format| sandbox.weir(&["rank", "log.csv", "--test-log", "log.csv", "--times", "reports", "--format", format]);
    let ranking: Value = rank("json").exits(0).says(&["no time in the JUnit reports: \"return\""]).json();
    let learned = |test: &Value| json!([test["id"], test["activities"], test["seconds"], test["traced_seconds"]]);
    let tests = Value::from_iter(ranking["catalogue"].as_array().unwrap().iter().map(learned));
    assert_eq!(tests, json!([["=buy", ["charge"], 0.5, 10.0], ["return", ["charge", "refund"], 5.0, 5.0]]));

    let sheet = rank("csv").exits(0).stdout;
    let cells = csv::Reader::from_reader(sheet.as_bytes()).into_records().flatten().map(|row| row[1].to_owned());
    let cells: Vec<String> = cells.collect();
    assert!(cells[0].contains("=buy") && !cells.iter().any(|cell| cell.starts_with('=')), "{sheet}");
}

#[test]
fn no_test_outlives_a_killed_run() {
    let sandbox = Sandbox::default();
    sandbox.write("ranking.json", r#"{"groups":[{"tests":["hang"]}]}"#);
    let template = "sleep 600 & echo $! > pid.new; mv pid.new pid; wait";
    let mut weir = sandbox.command(&["run-groups", "ranking.json", "--command-template", template]).spawn().unwrap();
    let pid = eventually("the test to start", || std::fs::read_to_string(sandbox.path("pid")).ok());
    weir.kill().and_then(|()| weir.wait()).unwrap();
    let is_alive =
        || std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "));
    eventually("the test to end", || (!is_alive()).then_some(()));
}
