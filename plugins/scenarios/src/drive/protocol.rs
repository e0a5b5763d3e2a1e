//! The lines that pass between weir and a driver.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use weir_schemas::Status;

use crate::instance::Data;

pub const VERSION: u32 = 1;

/// From weir.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Order {
    Load { protocol: u32, models: Vec<PathBuf> },
    Start { instance: String, process: Option<String>, data: Data },
    Complete { instance: String, task: String, outputs: Data },
    Fail { instance: String, task: String, error: String },
    Signal { instance: String, name: String },
    Suspend { instance: String },
    Resume { instance: String },
    Ping,
}

/// From the driver. Fields that weir does not know are ignored.
#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Report {
    Ready,
    Pong,
    Started {
        instance: String,
        task: String,
        activity: String,
        #[serde(default)]
        inputs: Data,
        /// Whether it goes on only once weir completes or fails it.
        #[serde(default)]
        waits: bool,
    },
    Ended {
        instance: String,
        task: String,
        #[serde(default)]
        status: Status,
        #[serde(default)]
        outputs: Data,
    },
    Finished {
        instance: String,
        #[serde(default)]
        status: Status,
        #[serde(default)]
        data: Data,
        error: Option<String>,
        /// The instance's case in the engine's own events, if that is not its name.
        case: Option<String>,
    },
    /// The driver cannot go on.
    Error {
        message: String,
    },
}
