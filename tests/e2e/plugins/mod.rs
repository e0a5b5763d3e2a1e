//! The plugin host, mostly by way of the plugin in tests/probe.

mod boundary;
mod commands;
mod jobs;
mod loading;
mod reload;
mod streams;

use rustix::process::Signal;
use serde_json::json;
use weir_schemas::Time;
use weir_tests::{Daemon, Sandbox, eventually};

const FAULTY: &str = "tests/probe/faulty.c";
const RUN: [&str; 3] = ["events.jsonl", "--config", "weir.toml"];

/// A sandbox with the probe installed, these sections in `weir.toml`, and an empty `events.jsonl`.
fn with_probe(sections: &str) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.install("probe");
    sandbox.write("events.jsonl", "");
    configure(&sandbox, sections);
    sandbox
}

fn configure(sandbox: &Sandbox, sections: &str) {
    sandbox.write("weir.toml", format!("plugin_path = ['plugins']\n{sections}"));
}

/// An execution that ends that many minutes into 2026, after 90 seconds.
fn line(case: &str, activity: &str, minute: i64) -> String {
    let end = Time(1_767_225_600_000_000 + minute * 60_000_000);
    format!("{}\n", json!({ "case": case, "activity": activity, "start": end.plus(-90_000_000), "end": end }))
}

/// An execution of the case `c` in each of `minutes`.
fn steps(minutes: std::ops::Range<i64>) -> String {
    minutes.map(|minute| line("c", "step", minute)).collect()
}

/// Waits until the open findings are the probe's for the first `count` events of the case `c`, each once.
///
/// The log must have one event more, to move the watermark past them.
#[track_caller]
fn expect_numbering(daemon: &Daemon, tag: &str, count: usize) {
    let mut expected = Vec::from_iter((1..=count).map(|number| format!("{tag} c {number}")));
    expected.sort();
    eventually(&format!("the findings {expected:?}"), || (open_findings(daemon) == expected).then_some(()));
}

fn open_findings(daemon: &Daemon) -> Vec<String> {
    let findings = daemon.json("/api/v1/findings");
    let open = findings.as_array().expect("rows").iter().filter(|finding| finding["status"] == "open");
    let mut messages = Vec::from_iter(open.map(|finding| finding["message"].as_str().expect("text").to_owned()));
    messages.sort();
    messages
}
