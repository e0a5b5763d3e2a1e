//! Cases, and their violations on a diagram.

use serde_json::json;
use weir_tests::browser::{Browser, key};
use weir_tests::{Daemon, Sandbox, eventually};

use super::{at_each_width, check_looks, each, lines, step};

const CLAIM: &str = include_str!("claim.bpmn");

#[test]
fn any_case_is_found_by_its_id_or_business_key_and_shown_whole() {
    let sandbox = Sandbox::default();
    let long = "0b7e1c52-9f3a-4d68-b1e4-7a2c5d9e8f10";
    let keyed = |case: &str, activity: &str, at: i32, key: &str| {
        let mut record = step(case, activity, f64::from(at));
        record["process"] = "loans".into();
        record["business_key"] = key.into();
        record["customer"] = json!({ "id": format!("of-{key}") });
        record
    };
    let steps = (0..252).map(|n| keyed(long, &format!("step {n}"), n, "LOAN-7"));
    sandbox.write("log.jsonl", lines(steps.chain([keyed("b", "ask", 1, "LOAN-8"), keyed("c", "ask", 2, "LOAN-8")])));
    let daemon = sandbox.daemon(&["log.jsonl"]);
    daemon.settled(254);
    at_each_width(|browser| {
        let look_up = |text: &str| {
            browser.open(&format!("{}/#/cases", daemon.url));
            browser.wait_until("document.getElementById('lookup')?.value === ''");
            browser.type_into("#lookup", &format!("{text}{}", key::ENTER));
        };
        for text in [long, "LOAN-7", "of-LOAN-7"] {
            look_up(text);
            browser.wait_for("#case", &[long, "loans", "LOAN-7", "customer.id", "252 steps", "step 251"]);
        }
        browser.wait_for("#case-findings", &["no finding"]);
        check_looks(browser, "case");
        look_up("LOAN-8");
        browser.wait_for("#results", &["2 cases", "business_key"]);
        browser.click("#results td a");
        browser.wait_for("#case", &["1 step"]);
        browser.reload();
        browser.wait_for("#case", &["c loans", "1 step"]);
        look_up("LOAN");
        browser.wait_for("#results", &["no case with that id or value"]);
    });
}

/// Checks claims against `model`: one skips its decision, one is decided twice, and one step has no case.
fn check_claims(sandbox: &Sandbox, file: &str, model: &str) -> Daemon {
    let skips = ["Register the claim", "<b>Inspect</b> the damage", "Pay"].map(|name| ("skips", name));
    let repeats = ["register", "decide", "decide"].map(|name| ("repeats", name));
    let steps = skips.into_iter().chain(repeats).zip(0..).map(|((case, name), at)| step(case, name, f64::from(at)));
    let mut caseless = step("", "Pay", 10.0);
    caseless.as_object_mut().expect("a record").remove("case");
    sandbox.write("log.jsonl", lines(steps.chain([caseless, step("z", "register", 900.0)])));
    sandbox.write(file, model);
    sandbox.daemon(&["log.jsonl", "--net", file])
}

fn open_finding_of(browser: &Browser, daemon: &Daemon, case: &str) {
    let path = format!("/api/v1/findings?case={case}");
    let id = eventually("the finding", || daemon.json(&path)[0]["id"].as_str().map(String::from));
    browser.open(&format!("{}/#/finding?id={id}", daemon.url));
}

#[track_caller]
fn expect_marks(browser: &Browser, taken: &[&str], wrong: &str) {
    let marks = || [".bpmn .taken", ".bpmn .wrong"].map(|selector| each(browser, selector, "dataset.id"));
    eventually(&format!("{taken:?} and {wrong}"), || (marks() == [json!(taken), json!([wrong])]).then_some(()));
}

#[test]
fn each_violation_is_drawn_on_the_users_diagram_with_its_own_path() {
    let sandbox = Sandbox::default();
    let daemon = check_claims(&sandbox, "claim.bpmn", CLAIM);
    at_each_width(|browser| {
        open_finding_of(browser, &daemon, "skips");
        expect_marks(browser, &["f1", "f2", "large", "start", "register", "size", "inspect"], "pay");
        assert_eq!(each(browser, "[data-id=inspect] rect", "getAttribute('x')"), json!(["490"]));
        assert_eq!(each(browser, "[data-id=inspect] text", "textContent"), json!(["<b>Inspect</b> the damage "]));
        browser.wait_until("document.querySelector('.bpmn .wrong').getBoundingClientRect().right < innerWidth");
        check_looks(browser, "violation");

        let width = "document.querySelector('.bpmn').clientWidth";
        let before = browser.evaluate(width);
        browser.click("#zoom-in");
        browser.wait_until(&format!("{width} > {before}"));
        browser.click("#zoom-fit");
        browser.wait_until(&format!("{width} < innerWidth"));

        open_finding_of(browser, &daemon, "repeats");
        expect_marks(browser, &["f1", "f2", "small", "f4", "start", "register", "size", "merge"], "decide");
        open_finding_of(browser, &daemon, "");
        browser.wait_for("#steps", &["no case"]);
        expect_marks(browser, &[], "pay");
    });
}

#[test]
fn a_model_with_no_layout_is_drawn_all_the_same() {
    let sandboxes = [Sandbox::default(), Sandbox::default()];
    let (bare, _) = CLAIM.split_once("<bpmndi:BPMNDiagram>").unwrap();
    let bpmn = check_claims(&sandboxes[0], "claim.bpmn", &format!("{bare}</definitions>"));
    let net = ".type pn\n.transitions\nt1 register\nt2 decide\n.places\na 1\nb 0\nc 0\n.arcs\na t1\nt1 b\nb t2\nt2 c\n";
    let net = check_claims(&sandboxes[1], "claim.pn", net);
    at_each_width(|browser| {
        open_finding_of(browser, &bpmn, "skips");
        expect_marks(browser, &["f1", "f2", "large", "start", "register", "size", "inspect"], "pay");
        browser.wait_for("#model", &["The file has no layout"]);
        check_looks(browser, "no-layout");
        open_finding_of(browser, &net, "repeats");
        browser.wait_until("document.querySelector('#model img')?.naturalWidth > 0");
        check_looks(browser, "net");
    });
}
