//! The web page, in Chromium. Every test runs at the width of a desktop and of a phone.

mod access;
mod cases;
mod findings;
mod matrix;
mod views;

use serde_json::{Value, json};
use weir_schemas::Time;
use weir_tests::browser::Browser;

/// 2026-01-01T00:00:00Z, which is 09:00 in the browser's zone.
const NEW_YEAR: Time = Time(1_767_225_600_000_000);
/// A case is paid within a minute of its order.
const RULE: &str = "name = 'payment'\n[steps.ordered]\nactivity = 'order'\n\
                    [steps.paid]\nactivity = 'pay'\nafter = ['ordered']\nwithin = { ordered = '1m' }\nfinal = true";

/// Runs `test` at each width, and checks that no script failed.
fn at_each_width(test: impl Fn(&Browser)) {
    let Some(browser) = Browser::start() else { return };
    browser.devtools("Emulation.setTimezoneOverride", &json!({ "timezoneId": "Asia/Tokyo" }));
    for (width, height) in [(1400, 1000), (375, 1500)] {
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        browser.devtools("Emulation.setDeviceMetricsOverride", &screen);
        browser.open("about:blank");
        test(&browser);
        assert_eq!(browser.errors(), [Value::Null; 0]);
    }
}

/// Checks the view as `looks.js` does, in dark and in light, and takes pictures of it.
#[track_caller]
fn check_looks(browser: &Browser, view: &str) {
    browser.wait_until("document.querySelector('main').ariaBusy == 'false'");
    let width = browser.evaluate("innerWidth");
    for theme in ["dark", "light"] {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": theme }] });
        browser.devtools("Emulation.setEmulatedMedia", &features);
        browser.screenshot(&format!("{view}-{width}-{theme}.png"));
        let faults = browser.evaluate(&format!("eval({})", json!(include_str!("looks.js"))));
        assert_eq!(faults, json!([]), "{view}, {width} wide and {theme}");
    }
}

/// Picks `value` in the list with the id `name`.
#[track_caller]
fn choose(browser: &Browser, name: &str, value: &str) {
    browser.click(&format!("#{name} option[value='{value}']"));
}

/// The value of the JavaScript `property` for each element at `selector`.
fn each(browser: &Browser, selector: &str, property: &str) -> Value {
    browser.evaluate(&format!("[...document.querySelectorAll({})].map(found => found.{property})", json!(selector)))
}

/// The record of an execution of half a second, which starts `seconds` after [`NEW_YEAR`].
fn step(case: &str, activity: &str, seconds: f64) -> Value {
    let start = NEW_YEAR.plus((seconds * 1e6) as i64);
    json!({ "case": case, "activity": activity, "start": start, "end": start.plus(500_000) })
}

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}
