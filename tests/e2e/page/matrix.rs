//! The matrix.

use rand::prelude::*;
use serde_json::json;
use weir_tests::browser::key;
use weir_tests::{Sandbox, workload};

use super::{at_each_width, check_looks, choose, each, lines, step};

#[test]
fn among_four_hundred_activities_a_quiet_pair_far_above_chance_comes_first() {
    let (sandbox, mut executions) = (Sandbox::default(), workload::executions(20_000, 1));
    let mut rng = StdRng::seed_from_u64(1);
    for execution in executions.iter_mut().filter(|execution| execution.id % 3 == 0) {
        execution.activity = format!("step {:03}", rng.random_range(0..394));
    }
    let together =
        (0..30).flat_map(|n| ["audit", "backup"].map(|name| step(&format!("{name}{n}"), name, 30.0 * f64::from(n))));
    sandbox.write("log.jsonl", workload::lines(&executions) + &lines(together));
    let daemon = sandbox.daemon(&["log.jsonl"]);
    daemon.settled(executions.len() + 60);
    at_each_width(|browser| {
        browser.open(&format!("{}/#/matrix", daemon.url));
        browser.wait_for("#pairs tbody tr", &["audit with backup", "above chance"]);
        browser.wait_for("#legend", &["chance or less", "20 of 400 activities"]);
        browser.wait_for("#matrix", &["Exposure divided by its chance"]);
        let opacity = "document.getElementById('grid').getContext('2d').getImageData(1, 0, 1, 1).data[3]";
        assert!(browser.evaluate(opacity).as_u64() > Some(200));
        check_looks(browser, "matrix");

        choose(browser, "size", "500");
        browser.wait_for("#legend", &["· 400 activities"]);
        let heights = each(browser, ".sides span", "offsetHeight");
        assert_eq!(heights, json!(vec![18; 400]));
        check_looks(browser, "large-matrix");
        choose(browser, "size", "20");

        choose(browser, "sort", "exposure");
        browser.wait_for("#legend", &["exposure"]);
        assert!(!browser.wait_for("#pairs tbody tr", &["with"]).contains("audit with backup"));

        choose(browser, "sort", "chance");
        browser.type_into("#search", "BACK");
        browser.wait_until("document.querySelector('.sides')?.innerText.startsWith('backup\\naudit')");
        let pairs = each(browser, "#pairs td a", "innerText");
        assert!(pairs.as_array().unwrap().iter().all(|pair| pair.as_str().unwrap().contains("backup")), "{pairs}");
        browser.type_into("#grid", key::RIGHT);
        browser.wait_for("#pair", &["backup with backup"]);
        browser.type_into("#grid", key::RIGHT);
        browser.wait_for("#pair", &["backup with audit", "in audit"]);
    });
}

#[test]
fn a_pair_and_the_reason_for_an_empty_matrix_follow_the_scope() {
    let sandbox = Sandbox::default();
    let one_case = |n| ["pick", "pack"].map(|name| step(&format!("c{n}"), name, 10.0 * f64::from(n)));
    sandbox.write("log.jsonl", lines((0..12).flat_map(one_case)));
    let daemon = sandbox.daemon(&["log.jsonl"]);
    daemon.settled(24);
    at_each_width(|browser| {
        browser.open(&format!("{}/#/matrix", daemon.url));
        browser.wait_for("#empty", &["executions of different cases overlap", "finds 12 overlapping pairs"]);
        check_looks(browser, "empty-matrix");

        choose(browser, "scope", "all");
        choose(browser, "window", "1d");
        browser.wait_for("#pairs", &["newest event, at 2026-01-01 09:01:50"]);
        browser.click("#pairs td a");
        browser.wait_for("#pair", &["pack with pick"]);
        browser.reload();
        browser.wait_for("#pair", &["pack with pick", "all, last 1d", "complete\n12"]);
        assert!(!browser.wait_for("main", &["Heat map"]).contains("empty"));

        choose(browser, "scope", "cross-case");
        let pair = browser.wait_for("#pair", &["have not overlapped"]);
        assert!(!pair.contains("exposure"), "{pair}");
        browser.wait_for("#empty", &["different cases"]);
    });
}

#[test]
fn the_advice_for_a_log_with_no_start_times_leads_to_a_matrix() {
    at_each_width(|browser| {
        let sandbox = Sandbox::default();
        let row = |case| format!("{case},pay,2026-01-01T00:00:00Z,2026-01-01T00:00:05Z\n");
        sandbox.write("log.csv", format!("case,activity,t0,time\n{}{}", row("a"), row("b")));
        let daemon = sandbox.daemon(&["log.csv"]);
        browser.open(&format!("{}/#/matrix", daemon.url));
        browser.wait_for("#empty", &["--start and --end", "a new --data-dir"]);
        daemon.stop();
        browser.wait_for("#outage", &["weir does not answer"]);

        let daemon = sandbox.daemon(&["log.csv", "--start", "t0", "--end", "time", "--data-dir", "new"]);
        browser.open(&format!("{}/#/matrix", daemon.url));
        browser.wait_for("#pairs", &["pay with pay"]);
    });
}

#[test]
fn a_whole_name_finds_that_activity_alone() {
    let sandbox = Sandbox::default();
    let pairs = [("ship", "audit"), ("ship abroad", "backup")].into_iter().zip([0.0, 9.0]);
    sandbox.write("log.jsonl", lines(pairs.flat_map(|((a, b), time)| [step(a, a, time), step(b, b, time)])));
    let daemon = sandbox.daemon(&["log.jsonl"]);
    daemon.settled(4);
    let found = |text| daemon.json(&format!("/api/v1/risk/pairs?search={text}"))["total"].clone();
    assert_eq!(["shi", "ship", "ship%20abroad"].map(found), [2, 1, 1]);
}

#[test]
fn the_first_pairs_may_come_before_the_heat_map() {
    at_each_width(|browser| {
        let sandbox = Sandbox::default();
        sandbox.write("log.jsonl", lines([step("a", "pay", 0.0)]));
        let daemon = sandbox.daemon(&["log.jsonl"]);
        browser.open(&format!("{}/#/matrix", daemon.url));
        browser.wait_for("#empty", &["The matrix is empty"]);
        browser.wait_until("document.querySelector('main').ariaBusy == 'false'");

        let block = |urls: &[&str]| browser.devtools("Network.setBlockedURLs", &json!({ "urls": urls }));
        browser.devtools("Network.enable", &json!({}));
        block(&["*/risk/grid*"]);
        sandbox.append("log.jsonl", lines([step("b", "pay", 0.0)]));
        browser.wait_for("#pairs", &["pay with pay"]);
        block(&[]);
        browser.wait_for("#legend", &["1 activity"]);
    });
}
