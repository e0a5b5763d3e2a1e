//! Commands that a program calls, with logs of its own and for a table.

use anyhow::{Result, anyhow, bail};
use clap::{ArgMatches, CommandFactory, FromArgMatches};
use weir_pipeline::Stretch;
use weir_schemas::RecordBatch;
use weir_sdk::StandardFlags;

use super::console::{Caller, apply_flags};
use super::flags::GlobalFlags;
use super::plugin_commands::Commands;
use super::{Cli, risk, verify};
use crate::logs::Reader;
use crate::settings::Settings;

/// A command line that reads logs and gives a result.
pub struct Call {
    /// Those of `--config` and the environment, which its other flags override.
    pub settings: Settings,
    commands: Commands,
    name: String,
    matches: ArgMatches,
}

impl Call {
    /// Takes the words after `weir`.
    pub fn parse(words: &[String]) -> Result<Self> {
        let mut commands = Commands::new(Cli::command().no_binary_name(true), &Settings::default())?;
        let mut matches = commands.parser.try_get_matches_from_mut(words).map_err(without_usage)?;
        let settings = GlobalFlags::from_arg_matches(&matches)?.settings()?;
        let Some((name, matches)) = matches.remove_subcommand() else { bail!("no command is named") };
        Ok(Self { settings, commands, name, matches })
    }

    /// Runs it. The result is in batches of which the first may be empty, or in the file that `-o` names.
    pub fn run(self, reader: &dyn Reader) -> Result<Vec<RecordBatch>> {
        let (receiver, result) = crossbeam_channel::unbounded();
        let caller = Caller { reader, receiver: Some(receiver) };
        match self.name.as_str() {
            "risk" => risk::run(FromArgMatches::from_arg_matches(&self.matches)?, self.settings, caller),
            "verify" => verify::run(FromArgMatches::from_arg_matches(&self.matches)?, self.settings, caller),
            name => self.commands.run(name, &self.matches, self.settings, caller),
        }?;
        Ok(result.try_iter().collect())
    }

    /// What it would run under, for a program that runs the pipeline itself.
    pub fn options(mut self) -> Result<(Settings, Stretch)> {
        let stretch = match self.name.as_str() {
            "risk" => apply_flags(&[StandardFlags::Logs, StandardFlags::Matrix], &self.matches, &mut self.settings)?,
            "verify" => {
                let until = verify::Args::from_arg_matches(&self.matches)?.apply(&mut self.settings)?;
                Stretch { until, ..Stretch::default() }
            }
            name => apply_flags(self.commands.uses(name)?, &self.matches, &mut self.settings)?,
        };
        Ok((self.settings, stretch))
    }
}

fn without_usage(error: clap::Error) -> anyhow::Error {
    let text = error.render().to_string();
    let lines = text.lines().take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let lines = lines.map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("tip: to pass"));
    anyhow!("{}", Vec::from_iter(lines).join(" ").replace(" tip:", ";").trim_start_matches("error: "))
}
