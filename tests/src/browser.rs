//! Headless Chromium, driven over WebDriver.

use std::path::Path;

use serde_json::{Value, json};

use crate::eventually;
use crate::leash::{Leash, free_ports, works};

/// WebDriver's names for keys.
pub mod key {
    /// Enter.
    pub const ENTER: &str = "\u{e007}";
    /// The right arrow.
    pub const RIGHT: &str = "\u{e014}";
}

/// A browser with one tab. Dropping it closes it.
pub struct Browser {
    session: String,
    _driver: Leash,
}

impl Browser {
    /// Opens an empty tab. If Chromium or its driver is not installed, the calling test is skipped.
    #[track_caller]
    pub fn start() -> Option<Self> {
        if !works("chromedriver", &["--version"]) {
            crate::skip("chromium and chromium-driver");
            return None;
        }
        let (folder, [port]) = (tempfile::tempdir().expect("a temporary folder").keep(), free_ports());
        let driver =
            Leash::start(Leash::command("TERM", &folder).arg("chromedriver").arg(format!("--port={port}")), port);

        let quiet =
            "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run";
        let mut args: Vec<String> = quiet.split(' ').map(Into::into).collect();
        args.extend(["--headless", "--disable-gpu", "--no-proxy-server"].map(Into::into));
        args.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".into());
        args.push(format!("--user-data-dir={}", folder.join("profile").display()));
        // Chromium will not start as root with its sandbox on.
        args.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".into()));
        let wanted = json!({ "goog:chromeOptions": { "args": args }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let sessions = format!("http://127.0.0.1:{port}/session");
        let created = send("POST", &sessions, &json!({ "capabilities": { "alwaysMatch": wanted } }));
        Some(Self { session: format!("{sessions}/{}", created["sessionId"].as_str()?), _driver: driver })
    }

    /// Goes to `url`.
    pub fn open(&self, url: &str) {
        self.post("url", &json!({ "url": url }));
    }

    /// Loads the page again.
    pub fn reload(&self) {
        self.post("refresh", &json!({}));
    }

    /// Sends a command of the DevTools protocol, such as one that emulates a screen.
    pub fn devtools(&self, command: &str, parameters: &Value) {
        self.post("goog/cdp/execute", &json!({ "cmd": command, "params": parameters }));
    }

    /// The value of a JavaScript expression in the page.
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("execute/sync", &json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// Waits until the element at `selector` shows each of `phrases`, and returns its text.
    #[track_caller]
    pub fn wait_for(&self, selector: &str, phrases: &[&str]) -> String {
        eventually(&format!("{selector} to show {phrases:?}"), || {
            let text = self.evaluate(&format!("document.querySelector({})?.innerText", json!(selector)));
            text.as_str().filter(|text| phrases.iter().all(|phrase| text.contains(phrase))).map(str::to_owned)
        })
    }

    /// Waits until a JavaScript expression is true.
    #[track_caller]
    pub fn wait_until(&self, expression: &str) {
        eventually(expression, || (self.evaluate(expression) == true).then_some(()));
    }

    /// Clicks the middle of an element, once it is there.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act_on(selector, "click", &json!({}));
    }

    /// Focuses an element and types.
    #[track_caller]
    pub fn type_into(&self, selector: &str, keys: &str) {
        self.act_on(selector, "value", &json!({ "text": keys }));
    }

    /// Script errors and refused loads since the last call. A reply of 4xx from weir is neither.
    pub fn errors(&self) -> Vec<Value> {
        let log = self.post("se/log", &json!({ "type": "browser" }));
        log.as_array().into_iter().flatten().filter(|entry| entry["source"] != "network").cloned().collect()
    }

    /// Saves a PNG as `name` in the folder that `SCREENSHOTS` names, if it is set.
    pub fn screenshot(&self, name: &str) {
        if let Some(folder) = std::env::var_os("SCREENSHOTS") {
            let encoded = send("GET", &format!("{}/screenshot", self.session), &Value::Null);
            let png = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded.as_str().unwrap_or_default());
            std::fs::write(Path::new(&folder).join(name), png.expect("base64")).expect("a writable folder");
        }
    }

    /// The page may be drawn again between finding an element and acting on it, so both are tried until they work.
    #[track_caller]
    fn act_on(&self, selector: &str, action: &str, body: &Value) {
        let attempt = |command: &str, body| try_send("POST", &format!("{}/{command}", self.session), body).ok();
        let wanted = json!({ "using": "css selector", "value": selector });
        eventually(&format!("{selector} to take a {action}"), || {
            let found = attempt("element", &wanted)?;
            attempt(&format!("element/{}/{action}", found.as_object()?.values().next()?.as_str()?), body)
        });
    }

    fn post(&self, command: &str, body: &Value) -> Value {
        send("POST", &format!("{}/{command}", self.session), body)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let script =
                json!({ "script": "return `${location}\n${document.body.innerText.slice(0, 3000)}`", "args": [] });
            let shown = try_send("POST", &format!("{}/execute/sync", self.session), &script).unwrap_or_default();
            eprintln!("the page: {}", shown.as_str().unwrap_or_default());
        }
        agent().delete(&self.session).call().ok();
    }
}

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent()
}

fn send(method: &str, url: &str, body: &Value) -> Value {
    try_send(method, url, body).unwrap_or_else(|refusal| panic!("{url}: {refusal}"))
}

fn try_send(method: &str, url: &str, body: &Value) -> Result<Value, Value> {
    let reply = if method == "GET" { agent().get(url).call() } else { agent().post(url).send(body.to_string()) };
    let reply = reply.expect("the driver answers");
    let is_ok = reply.status().is_success();
    let mut reply: Value = serde_json::from_reader(reply.into_body().into_reader()).expect("JSON");
    if is_ok { Ok(reply["value"].take()) } else { Err(reply) }
}
