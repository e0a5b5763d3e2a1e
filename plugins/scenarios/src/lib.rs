//! Scenario tests for workflow engines.
//!
//! A `suite` describes tests. `drive` runs one on an engine and a log or the daemon supplies others' events; either way
//! the result is `Instance`s, on which `judge` gives verdicts. Only `command` and `drive`'s process and sources do I/O.

mod command;
mod drive;
mod instance;
mod judge;
mod live;
mod report;
mod roadmap;
mod suite;
#[cfg(test)]
mod tests;

use weir_sdk::{Command, Inputs, Plan, Plugin, Result, Stream};

struct Scenarios;

impl Plugin for Scenarios {
    const NAME: &str = "scenarios";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const ABOUT: &str = env!("CARGO_PKG_DESCRIPTION");
    type Settings = live::Settings;

    fn plan(settings: &live::Settings) -> Result<Plan> {
        Ok(settings.plan())
    }

    fn open_stream(settings: &live::Settings, inputs: &Inputs) -> Result<Box<dyn Stream>> {
        Ok(Box::new(live::Watcher::open(settings, inputs)?))
    }

    fn commands() -> Vec<Command> {
        vec![Command::new("test", command::run).reads_logs().writes_results()]
    }
}

weir_sdk::export!(Scenarios as scenarios);
