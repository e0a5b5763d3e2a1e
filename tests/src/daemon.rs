//! A running daemon.

use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use serde_json::Value;
use tempfile::NamedTempFile;
use ureq::http::Request;
use weir_schemas::Time;

use crate::{Outcome, PATIENCE, eventually};

/// A `weir` that serves on a free loopback port. Dropping it is a `kill -9`.
pub struct Daemon {
    child: Child,
    log: NamedTempFile,
    /// Such as `http://127.0.0.1:40123`.
    pub url: String,
}

/// An HTTP response.
#[derive(Debug)]
pub struct Reply {
    /// Its status code.
    pub status: u16,
    /// Its body.
    pub body: String,
}

impl Daemon {
    /// Starts a `weir run` or `weir demo` command, and waits until it listens.
    pub fn start(command: Command) -> Self {
        let mut daemon = Self::spawn(command);
        daemon.url = eventually("the daemon to listen", || {
            let (has_exited, log) = (daemon.has_exited(), daemon.log());
            let url = log.split_once("listening on ").and_then(|(_, rest)| rest.split_once(['\n', '"']));
            assert!(url.is_some() || !has_exited, "the daemon exited:\n{log}");
            url.map(|(url, _)| url.to_owned())
        });
        daemon
    }

    /// Starts one that may never get as far as listening, and so has no [`Self::url`].
    pub fn spawn(mut command: Command) -> Self {
        let log = NamedTempFile::new().expect("a temporary file");
        command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::null()).stderr(log.reopen().expect("the log file"));
        Self { child: command.spawn().expect("weir starts"), log, url: String::new() }
    }

    /// Whether the process has ended.
    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().expect("the child is ours").is_some()
    }

    /// Waits until it has logged `phrase`.
    #[track_caller]
    pub fn expect_log(&self, phrase: &str) {
        eventually(&format!("the log to say {phrase:?}"), || self.log().contains(phrase).then_some(()));
    }

    /// Waits until `/healthz` fails with each of `phrases`.
    #[track_caller]
    pub fn expect_unhealthy(&self, phrases: &[&str]) {
        eventually(&format!("/healthz to say {phrases:?}"), || {
            let reply = self.get("/healthz");
            (reply.status == 503 && phrases.iter().all(|phrase| reply.body.contains(phrase))).then_some(())
        });
    }

    /// Waits until `path`, such as `/healthz` or `/readyz`, answers 200.
    #[track_caller]
    pub fn expect_ok(&self, path: &str) {
        eventually(&format!("{path} to answer 200"), || (self.get(path).status == 200).then_some(()));
    }

    /// Sends SIGHUP, and waits until the daemon has dealt with it.
    #[track_caller]
    pub fn reload(&self) {
        let reloads = || self.log().matches("reloaded").count();
        let before = reloads();
        self.signal(Signal::HUP);
        eventually("the reload", || (reloads() > before).then_some(()));
    }

    /// The watermark of the slowest stream, once each has one.
    pub fn watermark(&self) -> Option<Time> {
        let streams: Vec<Value> = serde_json::from_value(self.json("/api/v1/streams")).expect("an array");
        streams.iter().map(|stream| Time::deserialize(&stream["watermark"]).ok()).min().flatten()
    }

    /// What it has logged so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).expect("the log file")).into_owned()
    }

    /// Sends a request with these headers and body.
    pub fn request(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        let config =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(PATIENCE));
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let sent = config.build().new_agent().run(request.body(body).expect("a valid request"));
        let mut response = sent.unwrap_or_else(|error| panic!("{method} {path}: {error}"));
        let body = response.body_mut().with_config().read_to_vec().expect("a whole body");
        Reply { status: response.status().as_u16(), body: String::from_utf8_lossy(&body).into_owned() }
    }

    /// Gets a path.
    pub fn get(&self, path: &str) -> Reply {
        self.request("GET", path, &[], b"")
    }

    /// Gets a path that answers with JSON.
    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        let reply = self.get(path);
        assert_eq!(reply.status, 200, "{path}: {}", reply.body);
        serde_json::from_str(&reply.body).expect("JSON")
    }

    /// The value of a series, written as `/metrics` has it: `weir_records_total{outcome="applied"}`.
    pub fn metric(&self, series: &str) -> Option<f64> {
        self.get("/metrics").body.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    /// Waits until `records` have been decoded and none is buffered, and returns the accounts.
    #[track_caller]
    pub fn settled(&self, records: usize) -> Value {
        eventually(&format!("{records} records to be counted"), || {
            let accounts = self.json("/api/v1/status")["records"].take();
            assert!(accounts["decoded"].as_u64() <= Some(records as u64), "more than {records} records: {accounts}");
            (accounts["decoded"] == records && accounts["buffered"] == 0).then_some(accounts)
        })
    }

    /// Sends a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the child is ours");
    }

    /// Waits for it to exit by itself.
    pub fn wait(mut self) -> Outcome {
        let status = eventually("the daemon to exit", || self.child.try_wait().expect("the child is ours"));
        Outcome { status: status.code(), stdout: String::new(), stderr: self.log() }
    }

    /// Stops it with SIGTERM, and checks that it exits cleanly.
    #[track_caller]
    pub fn stop(self) -> Outcome {
        self.signal(Signal::TERM);
        self.wait().exits(0)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
        if std::thread::panicking() {
            eprintln!("the daemon's log:\n{}", self.log());
        }
    }
}
