//! weir's own log, on stderr.

use std::io::{IsTerminal, stderr};

use schemars::JsonSchema;
use tracing::Level;

weir_schemas::words! {
    /// How log lines are written.
    #[derive(Default, JsonSchema, clap::ValueEnum)]
    pub enum LogFormat {
        /// For people.
        #[default]
        Text = "text",
        /// One object a line.
        Json = "json",
    }
}

weir_schemas::words! {
    /// The least that is logged.
    #[derive(Default, JsonSchema, clap::ValueEnum)]
    pub enum LogLevel {
        /// Faults.
        Error = "error",
        /// And trouble that weir works around.
        Warn = "warn",
        /// And what it is doing.
        #[default]
        Info = "info",
        /// And detail.
        Debug = "debug",
    }
}

/// Starts the log. A one-shot command's text lines carry no time.
pub fn start(format: LogFormat, level: LogLevel, with_time: bool) {
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    let log = tracing_subscriber::fmt().with_writer(stderr).with_max_level(level).with_target(false);
    let log =
        log.with_ansi(stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()).log_internal_errors(false);
    match format {
        LogFormat::Json => log.json().flatten_event(true).init(),
        LogFormat::Text if with_time => log.init(),
        LogFormat::Text => log.without_time().init(),
    }
}
