//! The web page, in Chromium.

use serde_json::{Value, json};
use weir_tests::browser::{Browser, key};
use weir_tests::{Daemon, Sandbox, eventually, workload};

const NO_ERRORS: [Value; 0] = [];

/// How many different colours the heat map has.
const COLOURS: &str = "(c => new Set(new Uint32Array(c.getContext('2d').getImageData(0, 0, c.width, c.height).data.buffer)).size)(document.getElementById('grid'))";

#[test]
fn the_demo_shows_every_part_in_light_and_dark() {
    let sandbox = Sandbox::default();
    let demo = Daemon::start(sandbox.command(&["demo"]));
    let Some(browser) = Browser::open(&demo.url) else { return };
    browser.wait_for(
        "#pair",
        &["reserve stock with update stock", "Failure lift", "fails more often when it meets", "failed"],
    );
    assert!(browser.evaluate(COLOURS).as_u64() > Some(20));
    browser.wait_for("#finding-list", &["deadline", "model"]);
    browser.wait_for("#groups", &["covered so far"]);
    browser.wait_for("#source-list", &["shop", "following"]);

    browser.type_into("#kind", "model");
    eventually("only model findings", || {
        (!browser.wait_for("#finding-list", &["model"]).contains("deadline")).then_some(())
    });
    browser.click("#finding-list button");
    browser.wait_for("#finding", &["· model ·", "place order", "the finding, at"]);
    let has_picture = || browser.evaluate("document.querySelector('#model img')?.naturalWidth > 0") == true;
    eventually("the model's picture", || has_picture().then_some(()));
    browser.screenshot("light.png");

    let background = || browser.evaluate("getComputedStyle(document.body).backgroundColor");
    assert_eq!(background(), "rgb(244, 245, 247)");
    browser.click("#theme");
    assert_eq!(background(), "rgb(20, 23, 28)");
    browser.screenshot("dark.png");

    let foreign = "performance.getEntriesByType('resource').map(r => r.name).filter(url => !url.startsWith(origin))";
    assert_eq!(browser.evaluate(foreign), json!([]));
    assert_eq!(browser.errors(), NO_ERRORS);
}

#[test]
fn four_hundred_activities_can_be_searched_and_walked_by_keyboard() {
    let (sandbox, mut executions) = (Sandbox::default(), workload::executions(20_000, 1));
    executions
        .iter_mut()
        .for_each(|execution| execution.activity = format!("step {:03}", execution.id * execution.id % 997 % 400));
    executions.iter_mut().take(400).enumerate().for_each(|(i, execution)| execution.activity = format!("step {i:03}"));
    sandbox.write("log.jsonl", workload::lines(&executions));
    let daemon = sandbox.daemon(&["log.jsonl"]);
    daemon.settled(executions.len());
    let Some(browser) = Browser::open(&daemon.url) else { return };
    browser.wait_for("#legend", &["20 of 400 activities"]);
    browser.type_into("#limit", "500");
    eventually("all activities", || (!browser.wait_for("#legend", &["Exposure"]).contains("of 400")).then_some(()));
    browser.screenshot("large.png");

    browser.type_into("#search", "STEP 39");
    browser.wait_for("#legend", &["10 of 400 activities"]);
    browser.press(&[key::TAB, key::RIGHT, key::ENTER]);
    let names = daemon.json("/api/v1/risk/grid?search=step+39")["activities"].take();
    let pair = format!("{} with {}", names[0].as_str().unwrap(), names[1].as_str().unwrap());
    browser.wait_for("#readout", &[&pair]);
    browser.wait_for("#pair", &[&pair]);
    assert_eq!(browser.errors(), NO_ERRORS);
}

#[test]
fn names_stay_text() {
    let (sandbox, mut executions) = (Sandbox::default(), workload::executions(200, 2));
    let name = "<script>window.ran = 1</script><img src=x onerror=\"window.ran = 1\">'=1+1";
    for execution in &mut executions {
        execution.case = format!("{name}{}", execution.case);
        execution.activity = name.into();
    }
    sandbox.write("log.jsonl", format!("{}{name}\n", workload::lines(&executions)));
    let steps = format!("[steps.a]\nactivity = {0}\n[steps.b]\nactivity = 'b'\nafter = ['a']", json!(name));
    sandbox.write("rule.toml", format!("name = 'r'\n{steps}\nwithin = {{ a = '1s' }}\nfinal = true"));
    let daemon = sandbox.daemon(&["log.jsonl", "--rules", "rule.toml"]);
    let Some(browser) = Browser::open(&daemon.url) else { return };
    for part in ["#pair", "#top", "#finding-list", "#finding", "#dead-letters"] {
        browser.wait_for(part, &[name]);
    }
    assert_eq!(
        browser.evaluate("[window.ran, document.querySelectorAll('main script, main img').length]"),
        json!([null, 0])
    );
    assert_eq!(browser.errors(), NO_ERRORS);
}

#[test]
fn with_a_token_and_no_data_it_asks_for_the_one_and_says_how_to_get_the_other() {
    let sandbox = Sandbox::default();
    let mut command = sandbox.command(&["run"]);
    command.env("WEIR_API_TOKEN", "s3cret");
    let daemon = Daemon::start(command);
    let Some(browser) = Browser::open(&daemon.url) else { return };
    browser.wait_for("#summary", &["Token needed"]);
    browser.type_into("#token", &format!("s3cret{}", key::ENTER));
    browser.wait_for("#notice", &["No events yet", "weir run --kafka"]);
    browser.wait_for("#finding-list", &["--rules"]);
    browser.screenshot("empty.png");
    assert_eq!(browser.errors(), NO_ERRORS);

    daemon.stop();
    browser.wait_for("#notice", &["weir does not answer"]);
}

#[test]
fn a_ranking_that_fails_is_one_problem_and_not_an_error_of_the_page() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(200, 3));
    sandbox.write("log.jsonl", workload::lines(&executions));
    sandbox.write("tests.csv", "id,activities,seconds\nstray,not in the log,5\n");
    sandbox.write("weir.toml", "[plugins.prioritise]\ntests = 'tests.csv'");
    let daemon = sandbox.daemon(&["log.jsonl", "--config", "weir.toml"]);
    daemon.settled(executions.len());
    let Some(browser) = Browser::open(&daemon.url) else { return };
    browser.wait_for("#groups", &["There is no ranking yet"]);
    browser.wait_for("#summary", &["1 problem"]);
    browser.wait_for("#notice", &["no test runs an activity"]);
}
