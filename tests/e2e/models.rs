//! Models: `weir lpo`, `weir conform`, `weir run --net` and the demo's.

use rustix::process::Signal;
use serde_json::{Value, json};
use weir_schemas::Finding;
use weir_tests::{Daemon, Sandbox, eventually};

const COMPANY: &str = include_str!("../../plugins/lpo-verify/tests/files/company.pnml");
const OPENING: [(&str, u32, u32); 3] = [("query", 0, 1), ("check", 1, 2), ("suggestion", 2, 3)];
const IN_TURN: [(&str, u32, u32); 3] = [("agreement", 10, 20), ("approve", 20, 30), ("deal", 30, 31)];
const AT_ONCE: [(&str, u32, u32); 3] = [("approve", 12, 14), ("agreement", 10, 20), ("deal", 30, 31)];

/// Rows with both times, given in minutes.
fn rows(case: &str, steps: &[(&str, u32, u32)]) -> String {
    let time = |minute| format!("2020-01-06T09:{minute:02}:00Z");
    let row =
        |&(activity, start, end)| json!({ "case": case, "activity": activity, "start": time(start), "end": time(end) });
    steps.iter().map(|step| format!("{}\n", row(step))).collect()
}

fn company() -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("company.pnml", COMPANY);
    sandbox
}

fn model_findings(daemon: &Daemon) -> Vec<Value> {
    let findings = daemon.json("/api/v1/findings");
    findings.as_array().expect("rows").iter().filter(|finding| finding["kind"] == "model").cloned().collect()
}

#[test]
fn lpo_exits_by_its_verdict() {
    let sandbox = company();
    sandbox.write("good.run", ".type run\n.events\nquery\ncheck\n.arcs\nquery check\n");
    sandbox.write("bad.run", ".type run\n.events\nquery\ncheck\n");
    sandbox.write("cyclic.run", ".type run\n.events\nquery\n.arcs\nquery query\n");
    let lpo = |scenario| sandbox.weir(&["lpo", "company.pnml", scenario, "--format", "json"]);
    assert_eq!(lpo("good.run").exits(0).json()["minimal"], true);
    assert_eq!(lpo("bad.run").exits(1).json()["place"], "asked");
    lpo("cyclic.run").exits(2).says(&["cyclic.run", "cycle"]);
}

#[test]
fn conform_reads_a_log_grouped_by_case_and_sums_up() {
    let sandbox = company();
    let cases = [("1", &OPENING), ("1", &IN_TURN), ("2", &OPENING), ("2", &AT_ONCE), ("3", &OPENING)];
    sandbox.write("log.jsonl", cases.map(|(case, steps)| rows(case, steps)).concat());
    let outcome = sandbox.weir(&["conform", "company.pnml", "log.jsonl", "--format", "json"]).exits(1);
    let reports = outcome.says(&["1 fits, 1 incomplete, 1 violates", "both need `Res II`"]).json();
    assert_eq!([0, 1, 2].map(|case| reports[case]["verdict"].clone()), ["fits", "violates", "incomplete"]);
}

#[test]
fn open_cases_survive_a_restart_and_a_late_step_withdraws_a_violation() {
    let sandbox = company();
    let arguments = ["log.jsonl", "--net", "company.pnml"];
    let openings = rows("1", &OPENING) + &rows("2", &OPENING) + &rows("3", &OPENING[1..]);
    sandbox.write("log.jsonl", openings + &rows("clock", &[("query", 4, 5)]));
    let daemon = sandbox.daemon(&arguments);
    eventually("the first violation", || model_findings(&daemon).pop());
    daemon.signal(Signal::KILL);
    daemon.wait();

    let later = rows("1", &IN_TURN) + &rows("2", &AT_ONCE) + &rows("3", &OPENING[..1]);
    sandbox.append("log.jsonl", later + &rows("clock", &[("check", 40, 41)]));
    let daemon = sandbox.daemon(&arguments);
    eventually("the overlap and the withdrawal", || {
        let summary = |finding: &Value| json!([finding["case"], finding["step"], finding["status"]]).to_string();
        let mut findings: Vec<String> = model_findings(&daemon).iter().map(summary).collect();
        findings.sort();
        (findings == [r#"["2","approve","open"]"#, r#"["3","check","withdrawn"]"#]).then_some(())
    });
    daemon.stop();
}

#[test]
fn cases_that_were_closed_and_forgotten_are_judged_whole_when_they_come_back() {
    let findings = |limits: &str| {
        let sandbox = company();
        sandbox.write("weir.toml", format!("plugins.lpo-verify = {{ model = 'company.pnml', {limits} }}"));
        let parts: [&dyn Fn(u32) -> String; 3] = [
            &|case| rows(&case.to_string(), &OPENING),
            &|case| rows(&case.to_string(), if case % 5 == 0 { &AT_ONCE } else { &IN_TURN }),
            &|case| if case % 7 == 0 { rows(&case.to_string(), &[("deal", 40, 41)]) } else { String::new() },
        ];
        for part in parts {
            sandbox.append("log.jsonl", String::from_iter((1..=30).map(part)));
            sandbox.weir(&["run", "log.jsonl", "--config", "weir.toml", "--once"]).exits(0);
        }
        let mut findings = sandbox.table::<Finding>("weir-data/snapshots/latest/findings.parquet");
        findings.sort_by(|a, b| a.id.cmp(&b.id));
        findings
    };
    let remembering = findings("max_open = 100");
    let mut cases = Vec::from_iter(remembering.iter().map(|finding| finding.case.parse::<u32>().unwrap()));
    cases.sort_unstable();
    assert_eq!(cases, [5, 7, 10, 14, 15, 20, 21, 25, 28, 30]);
    assert_eq!(findings("max_open = 2, max_closed = 1"), remembering);
}

#[test]
fn a_late_execution_without_a_case_repeats_no_finding_of_the_others() {
    let findings = |parts: &[&str]| {
        let sandbox = company();
        for part in parts {
            sandbox.append("log.jsonl", part);
            sandbox.weir(&["run", "log.jsonl", "--net", "company.pnml", "--once"]).exits(0);
        }
        let mut findings = sandbox.table::<Finding>("weir-data/snapshots/latest/findings.parquet");
        findings.sort_by(|a, b| a.id.cmp(&b.id));
        findings
    };
    let [timely, late] = [&[("deal", 4, 5), ("deal", 4, 5), ("check", 8, 9)], &[("check", 1, 2); 3]]
        .map(|steps| rows("", steps).replace(r#""case":"","#, "").replace(r#","case":"""#, ""));
    let at_once = findings(&[&format!("{late}{timely}")]);
    assert_eq!(at_once.len(), 6);
    assert_eq!(findings(&[&timely, &late]), at_once);
}

#[test]
fn the_demo_shows_an_order_packed_without_being_charged() {
    let sandbox = Sandbox::default();
    let demo = Daemon::start(sandbox.command(&["demo"]));
    let findings = eventually("a violation", || Some(model_findings(&demo)).filter(|findings| !findings.is_empty()));
    assert!(findings.iter().all(|finding| finding["step"] == "pack parcel"), "{findings:?}");
    eventually("the picture", || (demo.get("/api/v1/jobs/models/model-1.svg").status == 200).then_some(()));
    demo.stop();
}
