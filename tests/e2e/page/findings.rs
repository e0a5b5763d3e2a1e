//! The list of findings, and one finding.

use serde_json::json;
use weir_tests::Sandbox;

use super::{RULE, at_each_width, check_looks, choose, each, lines, step};

#[test]
fn five_thousand_findings_are_counted_filtered_sorted_and_paged_to_the_oldest() {
    let sandbox = Sandbox::default();
    let record = |n: i32| {
        let mut record = step(&format!("case-{n}"), if n < 4200 { "order" } else { "claim" }, f64::from(n));
        record["process"] = json!(if n < 4200 { "sales" } else { "claims" });
        record
    };
    sandbox.write("log.jsonl", lines((0..5000).map(record).chain([9000.0, 9001.0].map(|at| step("z", "tick", at)))));
    sandbox.write("rules/payment.toml", format!("severity = 'critical'\n{RULE}"));
    sandbox.write("rules/refund.toml", RULE.replace("payment", "refund").replace("'order'", "'claim'"));
    let daemon = sandbox.daemon(&["log.jsonl", "--rules", "rules"]);
    at_each_width(|browser| {
        browser.open(&daemon.url);
        browser.wait_for("#by-rule", &["payment · paid", "4,200", "refund · paid", "800"]);
        browser.click("#by-rule td a");
        browser.wait_for("#list tbody tr", &["case-4199", "critical", "sales"]);
        browser.click("#list a[rel=last]");
        browser.wait_for("#list", &["4,151–4,200 of 4,200"]);
        browser.reload();
        browser.wait_for("#list tbody tr:last-child", &["case-0", "2026-01-01 09:01:00"]);
        assert_eq!(each(browser, "#rule, #status", "value"), json!(["open", "payment"]));
        check_looks(browser, "findings");

        browser.click(".controls a");
        browser.wait_for("#list", &["1–50 of 5,000", "case-4999"]);
        browser.wait_for("#process", &["claims (800)", "sales (4,200)"]);
        for (sort, first) in [("oldest", "case-0"), ("severity", "case-4199")] {
            choose(browser, "sort", sort);
            browser.wait_for("#list tbody tr", &[first]);
        }
        choose(browser, "process", "claims");
        browser.wait_for("#total", &["800 findings"]);
        browser.type_into("#case", "case-4321");
        browser.wait_for("#list", &["1 finding", "refund"]);
    });
}

#[test]
fn the_overview_puts_one_critical_finding_before_many_errors() {
    let sandbox = Sandbox::default();
    let steps = [("ann", "order", 0.0), ("bob", "order", 1.0), ("cy", "claim", 2.0), ("z", "tick", 900.0)];
    sandbox.write("log.jsonl", lines(steps.map(|(case, activity, at)| step(case, activity, at))));
    let refund = RULE.replace("payment", "refund").replace("'order'", "'claim'");
    sandbox.write("rules/payment.toml", RULE);
    sandbox.write("rules/refund.toml", format!("severity = 'critical'\n{refund}"));
    let daemon = sandbox.daemon(&["log.jsonl", "--rules", "rules"]);
    weir_tests::eventually("three findings", || daemon.json("/api/v1/findings").get(2).map(drop));
    at_each_width(|browser| {
        browser.open(&daemon.url);
        browser.wait_for("#by-rule", &["payment · paid", "refund · paid"]);
        assert_eq!(each(browser, "#by-rule .badge", "innerText"), json!(["critical", "error"]));
    });
}

#[test]
fn a_list_holds_still_while_a_finding_follows_its_status() {
    at_each_width(|browser| {
        let sandbox = Sandbox::default();
        let add = |records: &[(&str, &str, f64)]| {
            sandbox.append("log.jsonl", lines(records.iter().map(|&(case, activity, at)| step(case, activity, at))));
        };
        add(&[("ann", "order", 0.0), ("bob", "order", 1.0), ("z", "tick", 100.0), ("z", "tick", 101.0)]);
        sandbox.write("rule.toml", RULE);
        let daemon = sandbox.daemon(&["log.jsonl", "--rules", "rule.toml"]);
        weir_tests::eventually("two findings", || daemon.json("/api/v1/findings").get(1).map(drop));
        browser.open(&format!("{}/#/findings", daemon.url));
        browser.wait_for("#list", &["ann", "bob"]);
        browser.evaluate("document.querySelector('#list td a').focus()");

        add(&[("cy", "order", 110.0), ("bob", "pay", 120.68973), ("z", "tick", 300.0), ("z", "tick", 301.0)]);
        browser.wait_for("#list", &["Show 1 new finding", "resolved"]);
        assert_eq!(each(browser, "#list td a", "innerText"), json!(["bob", "ann"]));
        assert_eq!(browser.evaluate("document.activeElement.innerText"), "bob");
        browser.click("#news");
        browser.wait_for("#list tbody tr", &["cy"]);

        browser.click("#list tr:last-child td a");
        browser.wait_for("#finding", &["ann", "open", "did not happen by 2026-01-01 09:01:00"]);
        check_looks(browser, "finding");
        add(&[("ann", "pay", 30.0)]);
        assert!(!browser.wait_for("#finding", &["withdrawn", "never true"]).contains("did not happen"));
        browser.wait_for("#steps", &["2 steps"]);

        browser.evaluate("history.back()");
        browser.click("#list tr:first-child td a");
        browser.wait_for("#finding", &["cy", "did not happen"]);
        add(&[("cy", "pay", 310.68973), ("z", "tick", 400.0), ("z", "tick", 401.0)]);
        assert!(!browser.wait_for("#finding", &["Resolved", "came 2.34 min late"]).contains("did not happen"));
        check_looks(browser, "resolved");
    });
}

#[test]
fn a_finding_that_another_branch_resolved_names_that_branch() {
    let sandbox = Sandbox::default();
    let steps = [step("ann", "order", 0.0), step("ann", "refuse", 90.0), step("z", "tick", 900.0)];
    sandbox.write("log.jsonl", lines(steps));
    sandbox.write("rule.toml", format!("{RULE}\n[steps.refuse]\nafter = ['ordered']\nfinal = true"));
    let daemon = sandbox.daemon(&["log.jsonl", "--rules", "rule.toml"]);
    weir_tests::eventually("the finding", || daemon.json("/api/v1/findings?status=resolved").get(0).map(drop));
    at_each_width(|browser| {
        browser.open(&format!("{}/#/findings", daemon.url));
        browser.click("#list td a");
        browser.wait_for("#finding", &["Resolved", "refuse came instead"]);
    });
}
