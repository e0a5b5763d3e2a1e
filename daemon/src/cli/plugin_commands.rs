//! Plugins' commands as subcommands of `weir`. Plugins are loaded only for what the built-in parser refuses.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches, value_parser};
use weir_host::catalogue::{Catalogue, Installed};
use weir_sdk::{CommandSpec, Flag, StandardFlags};

use super::console::{Caller, HostConsole, takes_stretch};
use super::flags::{GlobalFlags, LogFlags, MatrixFlags, StretchFlags};
use crate::output::OutputFlags;
use crate::settings::Settings;

/// Runs a plugin's command, or exits with help or a usage error. `refusal` is what the `built_in` parser said.
pub fn run(built_in: clap::Command, refusal: &clap::Error) -> Result<ExitCode> {
    let commands =
        Settings::load(config_file().as_deref(), &[]).and_then(|settings| Commands::new(built_in, &settings));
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
    commands.run(name, own, settings, Caller::TERMINAL)
}

/// The command line with every plugin's commands added.
pub struct Commands {
    pub parser: clap::Command,
    /// What could not be added, and why.
    problems: Vec<String>,
    owners: BTreeMap<String, (Arc<Installed>, CommandSpec)>,
}

impl Commands {
    /// Loads the plugins, and adds their commands to `built_in`.
    pub fn new(built_in: clap::Command, settings: &Settings) -> Result<Self> {
        let catalogue = Catalogue::discover(&settings.plugin_config(), &Catalogue::default())?;
        let problems = catalogue.refused.iter().map(|(name, why)| format!("plugin {name}: {why}")).collect();
        let mut commands = Self { parser: built_in, problems, owners: BTreeMap::new() };
        for (name, plugin) in &catalogue.plugins {
            for spec in &plugin.manifest.commands {
                if let Err(error) = commands.add(plugin, spec) {
                    commands.problems.push(format!("plugin {name}: the command `{}` is left out: {error}", spec.name));
                }
            }
        }
        Ok(commands)
    }

    /// Whether `name` is a plugin's command.
    fn has(&self, name: &str) -> bool {
        self.owners.contains_key(name)
    }

    /// The standard flags of the command `name`.
    pub fn uses(&self, name: &str) -> Result<&[StandardFlags]> {
        Ok(&self.owner(name)?.1.uses)
    }

    fn owner(&self, name: &str) -> Result<&(Arc<Installed>, CommandSpec)> {
        self.owners.get(name).with_context(|| format!("no plugin has the command `{name}`"))
    }

    /// Runs the command `name`.
    pub fn run(&self, name: &str, matches: &ArgMatches, settings: Settings, caller: Caller<'_>) -> Result<ExitCode> {
        let (plugin, spec) = self.owner(name)?;
        let values = (0..spec.flags.len()).filter_map(|index| matches.get_raw(&id(index))).flatten();
        let console = HostConsole::new(&spec.uses, matches, settings, &Vec::from_iter(values), caller)?;
        match plugin.handle.run_command(name, &arguments(spec, matches), &console) {
            Ok(exit) => Ok(ExitCode::from(exit as u8)),
            Err(error) => Err(anyhow::anyhow!("{}: {error}", plugin.manifest.name)),
        }
    }

    fn add(&mut self, plugin: &Arc<Installed>, spec: &CommandSpec) -> Result<()> {
        ensure!(spec.name != "help" && self.parser.find_subcommand(&spec.name).is_none(), "its name is taken");
        let command = subcommand(spec);
        let mut taken = BTreeSet::from(["--help".to_owned(), "-h".to_owned()]);
        for arg in command.get_arguments().chain(self.parser.get_arguments()) {
            let long = arg.get_long().map(|long| format!("--{long}"));
            for spelling in long.into_iter().chain(arg.get_short().map(|short| format!("-{short}"))) {
                ensure!(taken.insert(spelling.clone()), "its flag {spelling} is taken");
            }
        }
        self.parser = std::mem::take(&mut self.parser).subcommand(command);
        self.owners.insert(spec.name.clone(), (plugin.clone(), spec.clone()));
        Ok(())
    }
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

fn id(index: usize) -> String {
    format!("plugin-{index}")
}

fn subcommand(spec: &CommandSpec) -> clap::Command {
    let own = spec.flags.iter().enumerate().map(|(index, flag)| arg(index, flag));
    let mut command = clap::Command::new(spec.name.clone()).args(own);
    if spec.uses.contains(&StandardFlags::Results) {
        command = OutputFlags::augment_args(command);
    }
    if spec.uses.contains(&StandardFlags::Matrix) {
        command = MatrixFlags::augment_args(command);
    }
    if takes_stretch(&spec.uses) {
        command = StretchFlags::augment_args(command);
        // A command may have its own --since or --until, which it then keeps.
        for name in ["since", "until"]
            .into_iter()
            .filter(|&name| spec.flags.iter().any(|flag| flag.long.as_deref() == Some(name)))
        {
            command = command.mut_arg(name, |arg| arg.long(format!("executions-{name}")));
        }
    }
    if spec.uses.contains(&StandardFlags::Logs) {
        command = LogFlags::augment_args(command);
    }
    let text = |text: &Option<String>| text.clone().map(clap::builder::StyledStr::from);
    let long_about = text(&spec.long_about);
    let after_help = text(&spec.after_help);
    command
        .about(spec.about.clone())
        .long_about(clap::builder::Resettable::from(long_about))
        .after_help(clap::builder::Resettable::from(after_help))
}

fn arg(index: usize, flag: &Flag) -> Arg {
    // The default is only shown: were clap to fill it in, the command could not tell that the flag was left out.
    let default = flag.default.as_ref().map(|value| format!(" [default: {value}]")).unwrap_or_default();
    let mut arg = Arg::new(id(index)).help(flag.help.clone() + &default).required(flag.required).hide(flag.hidden);
    if let Some(long) = &flag.long {
        arg = arg.long(long.clone());
    }
    if let Some(short) = flag.short {
        arg = arg.short(short);
    }
    if flag.value.is_none() && !arg.is_positional() {
        return arg.action(if flag.repeated { ArgAction::Count } else { ArgAction::SetTrue });
    }
    let (least, most) = flag.values.unwrap_or((1, 1));
    arg = arg.value_name(flag.value.clone().unwrap_or_else(|| "VALUE".into())).num_args(least..=most.max(least).max(1));
    arg = arg.action(if flag.repeated { ArgAction::Append } else { ArgAction::Set });
    match flag.choices.is_empty() {
        true => arg.value_parser(value_parser!(OsString)),
        false => arg.value_parser(PossibleValuesParser::new(flag.choices.clone())),
    }
}

/// The command's own part of the command line, in the plain form that the header promises.
fn arguments(spec: &CommandSpec, matches: &ArgMatches) -> Vec<OsString> {
    let mut flags = Vec::new();
    let mut positionals = vec![OsString::from("--")];
    for (index, flag) in spec.flags.iter().enumerate() {
        let occurrences = matches.get_raw_occurrences(&id(index)).into_iter().flatten();
        let long = flag.long.as_ref().map(|long| format!("--{long}"));
        let Some(spelling) = long.or(flag.short.map(|short| format!("-{short}"))).map(OsString::from) else {
            positionals.extend(occurrences.flatten().map(OsString::from));
            continue;
        };
        if flag.value.is_none() {
            let times = if flag.repeated { matches.get_count(&id(index)) } else { matches.get_flag(&id(index)).into() };
            flags.extend(std::iter::repeat_n(spelling, times.into()));
            continue;
        }
        for values in occurrences.map(Vec::from_iter) {
            match values[..] {
                [value] => flags.push([spelling.as_os_str(), value].join("=".as_ref())),
                _ => flags.extend([spelling.clone()].into_iter().chain(values.iter().map(OsString::from))),
            }
        }
    }
    [flags, positionals].concat()
}
