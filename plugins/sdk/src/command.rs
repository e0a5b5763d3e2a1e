//! Subcommands that a plugin adds to `weir`.

use std::ffi::OsString;

use clap::{ArgAction, ArgMatches};
use serde::{Deserialize, Serialize};

use crate::{Console, Result};

/// How a command ended. An error is exit status 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Exit status 0.
    Fine = 0,
    /// Exit status 1: it worked, and found something wrong.
    Findings = 1,
}

type Run = dyn Fn(&ArgMatches, &dyn Console) -> Result<Exit>;

/// A subcommand. It may do I/O and start processes, and never runs inside the daemon.
pub struct Command {
    parser: clap::Command,
    run: Box<Run>,
    uses: Vec<StandardFlags>,
}

impl Command {
    /// A command whose flags and help come from `A`, a struct that derives `clap::Args` and has no subcommands.
    pub fn new<A: clap::Args + 'static>(name: &'static str, run: fn(A, &dyn Console) -> Result<Exit>) -> Self {
        Self {
            parser: A::augment_args(clap::Command::new(name)).name(name).bin_name(format!("weir {name}")),
            run: Box::new(move |matches, console| run(A::from_arg_matches(matches)?, console)),
            uses: Vec::new(),
        }
    }

    /// Has the host add `--case`, `--timezone`, `--preset` and the other flags behind [`Console::events`].
    #[must_use]
    pub fn reads_logs(self) -> Self {
        self.using(StandardFlags::Logs)
    }

    /// Has the host add the log flags, and `--since`, `--until` and `--window` for [`Order::Executions`](crate::Order::Executions).
    #[must_use]
    pub fn reads_executions(self) -> Self {
        self.reads_logs().using(StandardFlags::Stretch)
    }

    /// Has the host add the log flags, and `--scope` and the others behind [`Console::matrix`].
    #[must_use]
    pub fn reads_matrix(self) -> Self {
        self.reads_logs().using(StandardFlags::Matrix)
    }

    /// Has the host add `--format` and `-o`.
    #[must_use]
    pub fn writes_results(self) -> Self {
        self.using(StandardFlags::Results)
    }

    fn using(mut self, flags: StandardFlags) -> Self {
        self.uses.push(flags);
        self
    }

    pub(crate) fn name(&self) -> &str {
        self.parser.get_name()
    }

    pub(crate) fn spec(&self) -> CommandSpec {
        let mut parser = self.parser.clone().disable_help_flag(true).disable_version_flag(true);
        parser.build();
        CommandSpec {
            name: self.name().into(),
            about: parser.get_about().map(ToString::to_string).unwrap_or_default(),
            long_about: parser.get_long_about().map(ToString::to_string),
            after_help: parser.get_after_help().or(parser.get_after_long_help()).map(ToString::to_string),
            flags: parser.get_arguments().map(Flag::of).collect(),
            uses: self.uses.clone(),
        }
    }

    pub(crate) fn run(self, arguments: Vec<OsString>, console: &dyn Console) -> Result<Exit> {
        let matches = self.parser.no_binary_name(true).try_get_matches_from(arguments);
        let matches = matches.map_err(|error| error.to_string().trim_start_matches("error: ").trim_end().to_owned())?;
        (self.run)(&matches, console)
    }
}

/// A command as the manifest declares it: enough for the host to give help and tell the command's flags from its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandSpec {
    /// The word after `weir`.
    pub name: String,
    /// One line of help.
    pub about: String,
    /// The help under `--help`, if longer.
    pub long_about: Option<String>,
    /// Help that follows the flags, such as examples.
    pub after_help: Option<String>,
    /// Its flags, and its positional arguments in order.
    pub flags: Vec<Flag>,
    /// The flags that the host adds.
    pub uses: Vec<StandardFlags>,
}

/// A group of flags that the host adds to a command and acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StandardFlags {
    /// How logs are read and filtered.
    Logs,
    /// How the matrix is computed.
    Matrix,
    /// In which stretch of time executions count. `Matrix` has these too.
    Stretch,
    /// Where the result goes, and in which format.
    Results,
}

/// A flag or, with neither `long` nor `short`, a positional argument.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flag {
    /// The name after `--`.
    pub long: Option<String>,
    /// The letter after `-`.
    pub short: Option<char>,
    /// What help calls its value, such as `FILE`. None for a switch.
    pub value: Option<String>,
    /// Its help.
    pub help: String,
    /// Whether it must be given.
    pub required: bool,
    /// Whether it may be given more than once.
    pub repeated: bool,
    /// The least and most values that it takes at a time, unless exactly one.
    pub values: Option<(usize, usize)>,
    /// The values allowed, if they are few.
    pub choices: Vec<String>,
    /// The value that the command assumes without it, for help.
    pub default: Option<String>,
    /// Whether help leaves it out.
    pub hidden: bool,
}

impl Flag {
    fn of(arg: &clap::Arg) -> Self {
        let switch = Self {
            long: arg.get_long().map(String::from),
            short: arg.get_short(),
            help: arg.get_long_help().or(arg.get_help()).map(ToString::to_string).unwrap_or_default(),
            required: arg.is_required_set(),
            repeated: matches!(arg.get_action(), ArgAction::Append | ArgAction::Count),
            hidden: arg.is_hide_set(),
            ..Self::default()
        };
        if !arg.get_action().takes_values() {
            return switch;
        }
        let value = arg.get_value_names().and_then(<[_]>::first).map(ToString::to_string);
        let values = arg.get_num_args().map(|range| (range.min_values(), range.max_values()));
        Self {
            value: Some(value.unwrap_or_else(|| arg.get_id().as_str().to_uppercase())),
            values: values.filter(|&range| range != (1, 1)),
            choices: arg.get_possible_values().iter().map(|choice| choice.get_name().into()).collect(),
            default: arg.get_default_values().first().map(|value| value.to_string_lossy().into()),
            ..switch
        }
    }
}
