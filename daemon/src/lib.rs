//! The `weir` command and daemon, and the way in for the Python package. docs/architecture.md is the map.

mod agent;
pub mod cli;
mod daemon;
mod demo;
mod http;
mod init;
mod logging;
pub mod logs;
mod metrics;
mod output;
pub mod settings;
mod signals;
