//! The token, proxies, and a daemon that does not answer.

use rustix::process::Signal;
use weir_tests::browser::key;
use weir_tests::{Daemon, Sandbox, proxy, workload};

use super::{RULE, at_each_width, check_looks, lines, step};

#[test]
fn a_wrong_token_is_refused_and_the_right_one_opens_the_address() {
    let sandbox = Sandbox::default();
    let mut command = sandbox.command(&["run"]);
    command.env("WEIR_API_TOKEN", "s3cret");
    let daemon = Daemon::start(command);
    at_each_width(|browser| {
        browser.open(&format!("{}/#/findings", daemon.url));
        let offer = |token: &str| browser.type_into("#token", &format!("{token}{}", key::ENTER));
        offer("wrong");
        browser.wait_for("#sign-in", &["refused that token"]);
        offer("“s3cret”");
        browser.wait_for("#sign-in", &["curly quote"]);
        browser.reload();
        browser.wait_for("#sign-in", &["curly quote"]);
        check_looks(browser, "token");
        offer("s3cret");
        browser.wait_for("#findings", &["Nothing is being verified", "--rules"]);
        browser.click("a.brand");
        browser.wait_for("#first-steps", &["No events yet", "weir run --kafka"]);
        check_looks(browser, "no-events");
        browser.evaluate("sessionStorage.clear()");
    });
}

#[test]
fn it_works_under_a_prefix_with_or_without_the_closing_slash() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(200, 3));
    sandbox.write("log.jsonl", workload::lines(&executions));
    let daemon = sandbox.daemon(&["log.jsonl"]);
    daemon.settled(executions.len());
    at_each_width(|browser| {
        let url = proxy::serve(&daemon.url, "/tools/weir");
        browser.open(&format!("{url}#/ranking"));
        browser.wait_for("#ranking", &["200 executions of 4 activities"]);
        assert_eq!(browser.evaluate("location.href"), format!("{url}/#/ranking"));
        let runs = || daemon.json("/api/v1/jobs/ranking")["runs"].as_u64();
        let before = runs();
        browser.click("#rank:enabled");
        weir_tests::eventually("another run", || (runs() > before).then_some(()));
        // The first load, without the slash, asked the proxy for files that it does not have.
        browser.errors();
        browser.click("header a[href='#/matrix']");
        browser.wait_for("#pairs", &["charge with"]);
    });
}

#[test]
fn a_daemon_that_hangs_is_reported_and_no_other_case_is_shown_meanwhile() {
    let sandbox = Sandbox::default();
    sandbox.write("log.jsonl", lines([step("ann", "order", 0.0), step("bob", "order", 1.0), step("z", "tick", 900.0)]));
    sandbox.write("rule.toml", RULE);
    let daemon = sandbox.daemon(&["log.jsonl", "--rules", "rule.toml"]);
    at_each_width(|browser| {
        browser.open(&daemon.url);
        browser.wait_for("#overdue", &["ann", "bob", "paid"]);
        browser.click("#overdue tr:first-child td a");
        browser.wait_for("#finding", &["bob"]);

        daemon.signal(Signal::STOP);
        browser.evaluate("history.back()");
        browser.click("#overdue tr:last-child td a");
        let shown = browser.wait_for("main", &["weir does not answer", "its last answer, at 2"]);
        assert!(!shown.contains("bob"), "{shown}");
        browser.wait_for("#state", &["no answer"]);
        browser.screenshot("no-answer.png");

        daemon.signal(Signal::CONT);
        browser.wait_for("#finding", &["ann"]);
        browser.wait_for("#state", &["live"]);
    });
}
