//! A real Temporal development server on loopback.

use std::process::Command;

use crate::leash::{Leash, free_ports, works};
use crate::{Outcome, repository};

/// A server of the test's own. Dropping it removes it.
pub struct Temporal {
    /// Its HTTP API.
    pub url: String,
    /// Its web UI, which serves the same API.
    pub ui_url: String,
    port: u16,
    _leash: Leash,
}

impl Temporal {
    /// Starts one. Where it or its Python SDK is not installed the calling test is skipped.
    #[track_caller]
    pub fn start() -> Option<Self> {
        if !works("temporal", &["--version"]) || !works("python3", &["-c", "import temporalio"]) {
            crate::skip("the `temporal` program and the Python package temporalio");
            return None;
        }
        let folder = tempfile::Builder::new().prefix("weir-temporal-").tempdir().expect("a temporary folder").keep();
        let [port, http, ui] = free_ports();
        let mut server = Leash::command("KILL", &folder);
        server.args(["temporal", "server", "start-dev", "--ip", "127.0.0.1"]);
        server.args(["--port", &port.to_string(), "--http-port", &http.to_string(), "--ui-port", &ui.to_string()]);
        let [url, ui_url] = [http, ui].map(|port| format!("http://127.0.0.1:{port}"));
        Some(Self { url, ui_url, port, _leash: Leash::start(&mut server, http) })
    }

    /// Runs `tests/temporal/orders.py` against it, and gives what that prints.
    pub fn orders(&self, args: &[&str]) -> String {
        let mut python = Command::new("python3");
        python.arg(repository().join("tests/temporal/orders.py")).arg(format!("127.0.0.1:{}", self.port));
        Outcome::of(python.args(args)).exits(0).stdout
    }
}
