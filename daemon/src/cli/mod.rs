//! The command line.

mod agent;
mod call;
mod check;
mod console;
mod flags;
mod plugin_commands;
mod plugins;
mod risk;
mod run;
mod source;
mod verify;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

pub use self::call::Call;
use self::console::Caller;
use self::flags::GlobalFlags;
use self::plugin_commands::Commands;
use crate::settings::Settings;

/// Finds the activities of a workflow that really run at the same time, and checks running cases against their rules.
#[derive(Parser)]
#[command(
    name = "weir",
    version,
    max_term_width = 120,
    after_help = "Exit status: 0 fine, 1 findings, 2 unusable input or usage."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon on a simulated shop
    Demo(run::DemoArgs),
    /// Run the daemon: follow files and topics, keep the matrix, serve metrics and write snapshots
    Run(run::RunArgs),
    /// Serve the snapshots that a Spark job writes: metrics, API, page, pushes and jobs
    Serve(run::ServeArgs),
    /// Print the hidden-concurrency matrix of stored logs
    Risk(risk::Args),
    /// Check stored logs against rules, and print the findings
    Verify(verify::Args),
    /// Look at a sample of your events and write a commented configuration
    Init(crate::init::Args),
    /// Check the settings without starting anything
    Check(check::Args),
    /// List the plugins, where each is from, and its settings
    Plugins(plugins::Args),
    /// Recompute from history after a change of settings
    Rebuild(run::RebuildArgs),
    /// Read sources on this host, and forward their events to the daemon on another
    Agent(agent::Args),
    /// Manage the position of a source
    #[command(subcommand)]
    Source(source::Command),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of the configuration file
    Schema,
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    exit_status(match Cli::try_parse() {
        Ok(Cli { command, global }) => dispatch(command, &global),
        Err(version) if version.kind() == clap::error::ErrorKind::DisplayVersion => version.exit(),
        Err(refusal) => plugin_commands::run(Cli::command(), &refusal),
    })
}

fn dispatch(command: Command, global: &GlobalFlags) -> Result<ExitCode> {
    let is_daemon = matches!(command, Command::Demo(_) | Command::Run(_) | Command::Serve(_) | Command::Agent(_));
    let settings = global.settings()?;
    crate::logging::start(settings.log_format, settings.log_level, is_daemon);
    match command {
        Command::Demo(args) => run::demo(&args, settings),
        Command::Run(args) => run::run(args, settings, global),
        Command::Serve(args) => run::serve(args, settings),
        Command::Risk(args) => risk::run(args, settings, Caller::TERMINAL),
        Command::Verify(args) => verify::run(args, settings, Caller::TERMINAL),
        Command::Init(args) => crate::init::run(args, &settings),
        Command::Check(args) => check::run(&args, settings),
        Command::Agent(args) => agent::run(args, &settings),
        Command::Plugins(args) => plugins::list(&args, &settings),
        Command::Rebuild(args) => run::rebuild(&args, settings, global),
        Command::Source(command) => source::run(command, settings),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Commands::new(Cli::command(), &settings)?.parser, "weir", &mut script);
            print(&script)
        }
        Command::Schema => print(format!("{:#}\n", schemars::schema_for!(Settings).as_value()).as_bytes()),
    }
}

fn print(bytes: &[u8]) -> Result<ExitCode> {
    crate::output::print(bytes).map(|()| ExitCode::SUCCESS)
}

fn exit_status(outcome: Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        if tracing::dispatcher::has_been_set() {
            tracing::error!("{error:#}");
        } else {
            writeln!(std::io::stderr(), "ERROR {error:#}").ok();
        }
        ExitCode::from(2)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_do_not_clash() {
        Cli::command().debug_assert();
    }
}
