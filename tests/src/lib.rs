//! What the end-to-end tests share: the built programs, a running daemon, sample logs and outside servers.

mod alertmanager;
pub mod browser;
mod build;
mod daemon;
pub mod engines;
pub mod kafka;
mod leash;
mod maven;
mod plugins;
pub mod postgresql;
pub mod prometheus;
pub mod proxy;
pub mod registry;
mod run;
pub mod spark;
pub mod stub;
pub mod temporal;
mod webhook;
pub mod workload;

use std::io::Write;
use std::time::{Duration, Instant};

pub use alertmanager::Alertmanager;
pub use build::{artifact, repository};
pub use daemon::{Daemon, Reply};
pub use leash::free_ports;
pub use run::{Outcome, Sandbox};
pub use webhook::Webhook;

/// How long a test waits for something that should happen soon. It is long because a busy machine is no fault.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// The user as whom root runs what must not have its rights.
pub const NOBODY: u32 = 65534;

/// Asks until `probe` gives a value. Panics with `what` if it never does.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Says loudly that the calling test is skipped because `missing` is not installed. In CI that is a failure.
#[track_caller]
pub fn skip(missing: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    assert!(std::env::var_os("CI").is_none(), "{test} needs {missing}, and no test may be skipped in CI");
    // Straight to the stream, as the test runner hides `eprintln!` from tests that pass.
    writeln!(std::io::stderr(), "SKIPPED {test}: it needs {missing}").ok();
}
