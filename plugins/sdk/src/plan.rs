//! What a plugin's settings ask the daemon to run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The stream and jobs that the settings ask for. By default, none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// If a stream is to run, the files and trees that it is opened with, by name.
    pub stream: Option<BTreeMap<String, Input>>,
    /// The jobs.
    pub jobs: Vec<Job>,
}

impl Plan {
    /// Asks for a stream.
    #[must_use]
    pub fn stream(mut self) -> Self {
        self.stream.get_or_insert_default();
        self
    }

    /// Asks for a stream that is opened with an [`Input::File`] or [`Input::Tree`].
    #[must_use]
    pub fn stream_input(mut self, name: &str, input: Input) -> Self {
        self.stream.get_or_insert_default().insert(name.into(), input);
        self
    }

    /// Asks for a job.
    #[must_use]
    pub fn job(mut self, job: Job) -> Self {
        self.jobs.push(job);
        self
    }
}

/// Work that the daemon does on a schedule or on request, and whose outputs it stores and serves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// Its name among all plugins' jobs, in lower case, digits, `-` and `_`.
    pub name: String,
    /// Five-field cron, used unless the plugin's `schedule` setting, which the host reads, says otherwise.
    #[serde(default)]
    pub schedule: Option<String>,
    /// What the host gathers for each run, by name.
    #[serde(default)]
    pub inputs: BTreeMap<String, Input>,
}

impl Job {
    /// A job with no inputs and no schedule of its own.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), schedule: None, inputs: BTreeMap::new() }
    }

    /// Sets the default schedule.
    #[must_use]
    pub fn schedule(mut self, cron: &str) -> Self {
        self.schedule = Some(cron.into());
        self
    }

    /// Adds an input.
    #[must_use]
    pub fn input(mut self, name: &str, input: Input) -> Self {
        self.inputs.insert(name.into(), input);
        self
    }
}

/// Something for the host to gather. Relative paths are relative to the configuration file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Input {
    /// The risk matrix, as rows of [`Cell`](weir_schemas::Cell).
    Matrix {
        /// One of the daemon's scopes; by default its first.
        scope: Option<String>,
        /// Only executions that end this close to the newest end; by default all.
        window_micros: Option<i64>,
    },
    /// The daemon's events, paired and in event-time order.
    History {
        /// Only events this close to the newest; by default all.
        window_micros: Option<i64>,
    },
    /// The executions in the daemon's matrix, as for [`Order::Executions`](crate::Order::Executions).
    Executions {
        /// Only those that end this close to the newest end; by default all.
        window_micros: Option<i64>,
    },
    /// The events of a log file, paired and in event-time order.
    Log {
        /// The file.
        path: PathBuf,
    },
    /// One file.
    File {
        /// The file.
        path: PathBuf,
    },
    /// The files in and below a folder. A path that names a file gives that file.
    Tree {
        /// The folder.
        path: PathBuf,
        /// Only files with one of these extensions, such as `java`; all files if empty.
        #[serde(default)]
        extensions: Vec<String>,
    },
    /// One of the [`tables`](crate::Stream::tables) of this plugin's stream.
    StreamTable {
        /// The table's name.
        table: String,
    },
    /// A table or file from this job's last successful run. Absent on the first.
    Previous {
        /// The name that the job gave it.
        output: String,
    },
}
