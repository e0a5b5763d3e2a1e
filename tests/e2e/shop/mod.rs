//! A real service with two races, on Flask and PostgreSQL, and its pytest suites.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use weir_tests::postgresql::{PASSWORD, Postgres};
use weir_tests::{Daemon, Outcome, repository};

pub const ORDER: &str = "shop/POST /products/<sku>/orders";
pub const RESTOCK: &str = "shop/POST /products/<sku>/restock";
pub const SIGN_UP: &str = "shop/POST /users/<username>";

/// The shop's database.
pub struct Shop(Postgres);

/// The shop while it serves.
pub struct Server {
    child: Child,
    pub url: String,
}

impl Shop {
    /// `None` where the test must be skipped.
    pub fn new() -> Option<Self> {
        let packages = "import flask, psycopg2, pytest, sqlalchemy, grpc, opentelemetry.instrumentation.requests";
        if !Command::new("python3").args(["-c", packages]).output().is_ok_and(|output| output.status.success()) {
            weir_tests::skip("the Python packages of tests/requirements.txt");
            return None;
        }
        let postgres = Postgres::start()?;
        drop(postgres.connect());
        Some(Self(postgres))
    }

    /// Has its customers come and go, and gives the suspects that `daemon` finds in its traces.
    pub fn suspects(&self, daemon: &Daemon, flags: &[&str]) -> Value {
        Outcome::of(self.with_arguments(&mut traced("python3", "shop", daemon)).args(flags)).exits(0);
        named_by(daemon)
    }

    /// What follows `python` in a shell, to have its customers come and go.
    pub fn arguments(&self) -> String {
        let mut python = Command::new("python3");
        Vec::from_iter(self.with_arguments(&mut python).get_args().map(|word| format!("'{}'", word.display())))
            .join(" ")
    }

    /// Starts it with empty tables. Its traces go to `daemon`, if there is one.
    pub fn serve(&self, daemon: Option<&Daemon>, flags: &[&str]) -> Server {
        let mut command = daemon.map_or(Command::new("python3"), |daemon| traced("python3", "shop", daemon));
        self.with_arguments(&mut command).arg("--serve").args(flags).env("OTEL_BSP_SCHEDULE_DELAY", "200");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("Python starts");
        let url = BufReader::new(child.stdout.take().expect("a pipe")).lines().next();
        Server { child, url: url.expect("the shop serves").expect("a line") }
    }

    fn with_arguments<'a>(&self, python: &'a mut Command) -> &'a mut Command {
        python.arg(repository().join("tests/e2e/shop/shop.py")).arg(format!("{} password={PASSWORD}", self.0.server))
    }
}

impl Drop for Server {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        self.child.wait().ok();
    }
}

/// The suspects, once `daemon` has counted the traces of the customers.
pub fn named_by(daemon: &Daemon) -> Value {
    let records = daemon.json("/api/v1/status")["records"]["decoded"].as_u64().expect("a count");
    daemon.settled(records as usize);
    assert!(daemon.metric(r#"weir_matrix_executions{scope="cross-case",window="all"}"#) > Some(2500.0));
    assert_eq!(daemon.request("POST", "/api/v1/jobs/suspects", &[], b"").status, 200);
    daemon.json("/api/v1/suspects")
}

/// A Python program under stock instrumentation.
pub fn traced(program: &str, service: &str, daemon: &Daemon) -> Command {
    let mut command = Command::new("opentelemetry-instrument");
    command.arg(program).envs([
        ("OTEL_SERVICE_NAME", service),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &daemon.url),
        ("OTEL_METRICS_EXPORTER", "none"),
        ("OTEL_LOGS_EXPORTER", "none"),
        ("no_proxy", "127.0.0.1"),
    ]);
    command
}

/// The source of one of its suites.
pub fn suite(name: &str) -> String {
    std::fs::read_to_string(repository().join("tests/e2e/shop").join(name)).expect("a suite")
}
