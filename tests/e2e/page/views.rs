//! The overview, suspects, the ranking and sources.

use serde_json::json;
use weir_tests::{Daemon, Sandbox, eventually, workload};

use super::{RULE, at_each_width, check_looks, each, lines, step};

#[test]
fn the_demo_opens_on_its_race_and_leads_to_the_evidence() {
    let sandbox = Sandbox::default();
    let demo = Daemon::start(sandbox.command(&["demo"]));
    at_each_width(|browser| {
        browser.open(&demo.url);
        browser.wait_for("#suspects", &["reserve stock with update stock", "product", "in order-", "in restock-"]);
        browser.wait_for("#overdue", &["order-", "shipped"]);
        browser.wait_for("#by-rule", &["shop · pack parcel"]);
        browser.wait_for("header", &["live", "Times in Asia/Tokyo"]);
        check_looks(browser, "overview");

        browser.click("header a[href='#/suspects']");
        browser.wait_for("#suspects", &["fails-during", "Keys tried"]);
        check_looks(browser, "suspects");
        browser.click("#suspects td a");
        browser.wait_for("#next", &[&format!("weir reproduce {}", demo.url)]);
        browser.reload();
        browser.wait_for("#suspect", &["reserve stock with update stock", "would be expected", "more often"]);
        check_looks(browser, "suspect");

        browser.click("#next a");
        browser.wait_for("#pair", &["reserve stock fails", "as often when it meets update stock", "failed"]);
        browser.wait_for("#harmful", &["reserve stock with update stock"]);
        check_looks(browser, "demo-pair");
        browser.click("#pair .lane a");
        browser.wait_for("#case", &["order-", "place order", "reserve stock"]);

        browser.open(&format!("{}/#/findings?kind=model", demo.url));
        browser.click("#list td a");
        browser.wait_until("document.querySelector('.bpmn .wrong')?.dataset.id == 'pack-parcel'");
        check_looks(browser, "demo-finding");

        let background = || browser.evaluate("getComputedStyle(document.body).backgroundColor");
        browser.click("#theme");
        browser.reload();
        assert_eq!(background(), "rgb(20, 23, 28)");
        browser.click("#theme");
        assert_eq!(background(), "rgb(244, 245, 247)");
        browser.evaluate("localStorage.clear()");
    });
}

#[test]
fn the_ranking_is_whole_and_can_be_made_again_and_downloaded() {
    let (sandbox, mut executions) = (Sandbox::default(), workload::executions(2000, 3));
    executions.iter_mut().for_each(|execution| execution.activity = format!("step {}", execution.id * 7 % 19));
    sandbox.write("log.jsonl", workload::lines(&executions));
    let tests: String = (0..18).map(|number| format!("test-{number},step {number},5\n")).collect();
    sandbox.write("tests.csv", format!("id,activities,seconds\n{tests}"));
    sandbox.write("weir.toml", "[plugins.prioritise]\ntests = 'tests.csv'\ngroup_size = 2");
    let daemon = sandbox.daemon(&["log.jsonl", "--config", "weir.toml"]);
    daemon.settled(executions.len());
    at_each_width(|browser| {
        browser.open(&format!("{}/#/ranking", daemon.url));
        browser.wait_for("#ranking", &["2,000 executions of 19 activities", "18 tests of tests.csv", "next run"]);
        check_looks(browser, "ranking");
        let before = daemon.json("/api/v1/ranking");
        let groups = before["groups"].as_array().unwrap().len();
        browser.click("#groups a[rel=last]");
        browser.wait_for("#groups", &[&format!("101–{groups} of {groups}")]);
        assert_eq!(each(browser, "#groups tr:last-child td:first-child", "textContent"), json!([groups.to_string()]));
        browser.click(".tabs a:last-child");
        browser.wait_for("#groups tbody", &["with step 18"]);

        browser.click("#rank:enabled");
        let after = eventually("a new ranking", || {
            Some(daemon.json("/api/v1/ranking")).filter(|after| after["created"] != before["created"])
        });
        browser.wait_for("#ranking", &["since the run before", "Rank again"]);
        let folder = tempfile::tempdir().unwrap();
        browser.devtools("Browser.setDownloadBehavior", &json!({ "behavior": "allow", "downloadPath": folder.path() }));
        browser.click("#download");
        let saved = || serde_json::from_slice(&std::fs::read(folder.path().join("ranking.json")).ok()?).ok();
        assert_eq!(eventually::<serde_json::Value>("the download", saved), after);
    });
}

#[test]
fn a_ranking_that_fails_is_one_problem_and_not_an_error_of_the_page() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(200, 3));
    sandbox.write("log.jsonl", workload::lines(&executions));
    sandbox.write("tests.csv", "id,activities,seconds\nstray,not in the log,5\n");
    sandbox.write("weir.toml", "[plugins.prioritise]\ntests = 'tests.csv'");
    let daemon = sandbox.daemon(&["log.jsonl", "--config", "weir.toml"]);
    daemon.settled(executions.len());
    at_each_width(|browser| {
        browser.open(&format!("{}/#/ranking", daemon.url));
        browser.wait_for("#ranking", &["There is no ranking yet", "no test runs an activity"]);
        browser.wait_for("#state", &["1 problem"]);
        browser.click("a.brand");
        browser.wait_for("#troubles", &["no test runs an activity"]);
        check_looks(browser, "troubles");
    });
}

#[test]
fn sources_tell_of_what_was_lost_turned_away_or_never_found() {
    at_each_width(|browser| {
        let sandbox = Sandbox::default();
        sandbox.write("log.jsonl", lines([step("a", "order", 0.0)]) + "{\"half\": a record\n");
        sandbox.write("weir.toml", "[sources.orders]\ntype = 'file'\npaths = ['log.jsonl', 'later/*.jsonl']");
        let first = sandbox.daemon(&["--config", "weir.toml"]);
        first.settled(2);
        first.stop();
        sandbox.append("log.jsonl", lines([step("b", "order", 1.0)]));
        sandbox.write("later/passed.jsonl", "");
        sandbox.weir(&["source", "reset", "orders", "--to", "latest", "--config", "weir.toml"]).exits(0);
        std::fs::remove_file(sandbox.path("later/passed.jsonl")).unwrap();

        let daemon = sandbox.daemon(&["--config", "weir.toml"]);
        browser.open(&format!("{}/#/sources", daemon.url));
        browser.wait_for("#troubles", &["source orders: no file matches", "later/*.jsonl"]);
        browser.wait_for(
            "#accounts",
            &["decoded", "applied", "duplicate", "rejected", "skipped", "set aside", "buffered"],
        );
        browser.wait_for("#sources", &["1 (1 malformed)", "Events may have been lost", "are passed over"]);
        browser.wait_for("#dead-letters", &["{\"half\": a record"]);
        check_looks(browser, "sources");

        sandbox.write("later/found.jsonl", lines([step("c", "order", 2.0)]));
        browser.wait_for("#state", &["live"]);
        sandbox.write("later/broken.jsonl", b"\x1f\x8b begins as gzip does, and is none\n");
        browser.wait_for("#troubles", &["broken.jsonl"]);
    });
}

#[test]
fn a_broken_source_is_not_hidden_by_a_noisy_one_and_says_that_it_holds_up_the_rules() {
    at_each_width(|browser| {
        let sandbox = Sandbox::default();
        sandbox.write("rule.toml", RULE);
        sandbox.write("good.jsonl", lines([step("a", "order", 0.0)]));
        sandbox.write("noisy.csv", "case,activity,start,end\n");
        sandbox.write("broken.csv", "ticket,what,when\n1,2,3\n");
        let source = |file: &str| format!("sources.{} = {{ type = 'file', paths = ['{file}'] }}\n", &file[..4]);
        sandbox.write("weir.toml", String::from_iter(["good.jsonl", "noisy.csv", "broken.csv"].map(source)));
        let daemon = sandbox.daemon(&["--config", "weir.toml", "--rules", "rule.toml"]);
        browser.open(&daemon.url);
        browser.wait_for("#troubles", &["broken.csv", "no rule or model is checked"]);
        browser.wait_for("#overdue", &["none has been checked yet"]);

        sandbox.append("noisy.csv", "b,order,2026-01-02,2026-01-01\n".repeat(300));
        browser.wait_for("#troubles", &["source nois: every record has been rejected"]);
        daemon.settled(302);
        browser.open(&format!("{}/#/sources", daemon.url));
        browser.wait_for("#dead-letters", &["noisy.csv:301", "broken.csv"]);
    });
}

#[test]
fn suspects_say_what_they_wait_for_until_the_first_snapshot_comes() {
    at_each_width(|browser| {
        let sandbox = Sandbox::default();
        let served = Daemon::start(sandbox.command(&["serve", "alone/snapshots"]));
        browser.open(&served.url);
        browser.wait_for("#troubles", &["has no latest yet"]);
        browser.wait_for("#suspects", &["once it has caught up"]);
        sandbox.write("log.jsonl", lines([step("a", "pay", 0.0)]));
        sandbox.weir(&["run", "--once", "log.jsonl", "--data-dir", "alone"]).exits(0);
        browser.wait_for("#suspects", &["No failure is tied to a collision"]);
        browser.open(&format!("{}/#/suspects", served.url));
        browser.wait_for("#suspects", &["This covers the 7d up to the newest event"]);
    });
}

#[test]
fn names_stay_text() {
    let (sandbox, mut executions) = (Sandbox::default(), workload::executions(200, 2));
    let name = "<script>window.ran = 1</script><img src=x onerror=\"window.ran = 1\">'=1+1&a#b";
    for execution in &mut executions {
        execution.case = format!("{name}{}", execution.case);
        execution.activity = name.into();
    }
    sandbox.write("log.jsonl", format!("{}{name}\n", workload::lines(&executions)));
    sandbox.write("rule.toml", RULE.replace("'order'", &json!(name).to_string()).replace("1m", "1s"));
    let daemon = sandbox.daemon(&["log.jsonl", "--rules", "rule.toml"]);
    at_each_width(|browser| {
        let shows_it = |part| {
            browser.wait_for(part, &[name]);
            assert_eq!(
                browser.evaluate("[window.ran, document.querySelector('main script, main img')]"),
                json!([null, null])
            );
        };
        for (view, part) in [("sources", "#dead-letters"), ("findings", "#list"), ("matrix", "#pairs")] {
            browser.open(&format!("{}/#/{view}", daemon.url));
            shows_it(part);
        }
        browser.click("#pairs td a");
        shows_it("#pair");
        browser.click("#pair .lane a");
        shows_it("#case .timeline");
        check_looks(browser, "long-names");
    });
}
