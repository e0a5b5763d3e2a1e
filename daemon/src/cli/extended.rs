//! The command line with plugins' commands. Only what the built-in one cannot parse gets here, and loads plugins.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches};

use super::Cli;
use super::flags::GlobalFlags;
use super::plugin_commands::Commands;
use crate::settings::Settings;

/// Runs a plugin's command, or exits with help or a usage error. `refusal` is what the built-in parser said.
pub fn run(refusal: &clap::Error) -> Result<ExitCode> {
    let commands =
        Settings::load(config_file().as_deref()).and_then(|settings| Commands::new(Cli::command(), &settings));
    let mut commands = match commands {
        Err(_) if refusal.kind() != ErrorKind::InvalidSubcommand => refusal.exit(),
        commands => commands?,
    };
    let parsed = commands.parser.try_get_matches_from_mut(std::env::args_os());
    let matches = parsed.unwrap_or_else(|error| {
        commands.problems.iter().for_each(|problem| weir_sdk::say(&format!("WARN {problem}")));
        error.exit()
    });
    let Some((name, own)) = matches.subcommand().filter(|(name, _)| commands.has(name)) else { refusal.exit() };

    let settings = GlobalFlags::from_arg_matches(&matches)?.settings()?;
    crate::logging::start(settings.log_format, settings.log_level, false);
    commands.problems.iter().for_each(|problem| tracing::warn!("{problem}"));
    commands.run(name, own, settings)
}

/// `--config`, found ahead of parsing because the file says where the commands are.
fn config_file() -> Option<PathBuf> {
    let mut words = std::env::args_os().skip(1).take_while(|word| word != "--");
    while let Some(word) = words.next() {
        if word == "--config" || word == "-c" {
            return words.next().map(PathBuf::from);
        }
        if let Some(path) =
            ["--config=", "-c=", "-c"].iter().find_map(|flag| word.as_bytes().strip_prefix(flag.as_bytes()))
        {
            return Some(std::ffi::OsStr::from_bytes(path).into());
        }
    }
    std::env::var_os("WEIR_CONFIG").map(OsString::into)
}
