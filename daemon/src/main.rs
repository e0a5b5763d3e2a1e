//! The `weir` command and daemon. docs/architecture.md is the map.

mod agent;
mod cli;
mod clock;
mod demo;
mod engine;
mod http;
mod init;
mod logging;
mod logs;
mod metrics;
mod output;
mod plugins;
mod push;
mod risk;
mod rules;
mod settings;
mod verification;

/// Batches are allocated on one thread and freed on another, which the system allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
