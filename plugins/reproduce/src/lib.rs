//! `weir record` and `weir reproduce`.
//!
//! `plan` turns a suspect and a recording into a `Race`: the requests to send. `trial` sends them, one after the other
//! and together, and compares the outcomes. `plan` and `outcome` do no I/O.

mod client;
mod commands;
mod fields;
mod fresh;
mod har;
mod message;
mod names;
mod outcome;
mod plan;
mod proxy;
mod race;
mod report;
mod reproducer;
mod suspect;
#[cfg(test)]
mod tests;
mod trial;

use weir_sdk::{Command, NoSettings, Plugin};

struct Reproduce;

impl Plugin for Reproduce {
    const NAME: &str = "reproduce";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const ABOUT: &str = env!("CARGO_PKG_DESCRIPTION");
    type Settings = NoSettings;

    fn commands() -> Vec<Command> {
        vec![
            Command::new("record", commands::record::run),
            Command::new("reproduce", commands::reproduce::run).writes_results(),
        ]
    }
}

weir_sdk::export!(Reproduce as reproduce);
