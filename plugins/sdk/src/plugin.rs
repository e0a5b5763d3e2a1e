//! The trait that a plugin implements.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_schemas::Time;

use crate::{Command, CommandSpec, Inputs, Output, Plan, Result, Stream};

/// A plugin: any of a stream, jobs and commands. [`export!`](crate::export!) makes it loadable.
pub trait Plugin: 'static {
    /// Its name in `[plugins.NAME]`, in lower case, digits and `-`.
    const NAME: &str;
    /// Its version, usually `env!("CARGO_PKG_VERSION")`.
    const VERSION: &str;
    /// One line on what it does.
    const ABOUT: &str;

    /// The keys of `[plugins.NAME]`, whose doc comments are the user's reference.
    ///
    /// Mark it `#[serde(default, deny_unknown_fields)]`: with no such section, it is read from an empty table. The host
    /// keeps the keys `enabled`, `schedule`, `timezone`, `keep` and `stall_after` for itself.
    type Settings: DeserializeOwned + JsonSchema;

    /// Says what these settings ask the daemon to run, or what is wrong with them.
    fn plan(_settings: &Self::Settings) -> Result<Plan> {
        Ok(Plan::default())
    }

    /// Opens the stream that the plan asked for, with the files that it named. `weir check` does this too.
    fn open_stream(_settings: &Self::Settings, _inputs: &Inputs) -> Result<Box<dyn Stream>> {
        Err("there is no stream".into())
    }

    /// Checks a job's files ahead of its first run. `inputs` has only its files and trees.
    fn check_job(_settings: &Self::Settings, _job: &str, _inputs: &Inputs) -> Result<()> {
        Ok(())
    }

    /// Runs one of the plan's jobs, with no I/O. `now` is the time by the host's clock.
    fn run_job(_settings: &Self::Settings, job: &str, _now: Time, _inputs: &Inputs, _out: &mut Output) -> Result<()> {
        Err(format!("there is no job `{job}`").into())
    }

    /// The subcommands that it adds to `weir`.
    fn commands() -> Vec<Command> {
        Vec::new()
    }
}

/// The settings of a plugin that has none.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

/// How a plugin describes itself to the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// See [`Plugin::NAME`].
    pub name: String,
    /// See [`Plugin::VERSION`].
    pub version: String,
    /// See [`Plugin::ABOUT`].
    #[serde(default)]
    pub about: String,
    /// The JSON Schema of its settings.
    #[serde(default)]
    pub settings: serde_json::Value,
    /// Its subcommands.
    #[serde(default)]
    pub commands: Vec<CommandSpec>,
}

impl Manifest {
    pub(crate) fn of<P: Plugin>() -> Self {
        Self {
            name: P::NAME.into(),
            version: P::VERSION.into(),
            about: P::ABOUT.into(),
            settings: schemars::schema_for!(P::Settings).to_value(),
            commands: P::commands().iter().map(Command::spec).collect(),
        }
    }
}
