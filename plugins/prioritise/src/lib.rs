//! Ranks groups of tests by the concurrency they cover, measures the rankings, and runs them.
//!
//! A catalogue and a matrix make a `Problem`, a strategy turns that into groups, and a `Ranking` explains them. Only
//! `commands` and `run` do I/O.

mod catalogue;
mod changes;
mod commands;
mod coverage;
mod evaluate;
mod figures;
mod job;
mod problem;
mod ranking;
mod run;
mod strategy;
mod tables;
#[cfg(test)]
mod tests;

pub use catalogue::{Catalogue, Invocation, Step, Test, Times};
use weir_schemas::Time;
use weir_sdk::{Command, Inputs, Output, Plan, Plugin, Result};

struct Prioritise;

impl Plugin for Prioritise {
    const NAME: &str = "prioritise";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const ABOUT: &str = env!("CARGO_PKG_DESCRIPTION");
    type Settings = job::Settings;

    fn plan(settings: &job::Settings) -> Result<Plan> {
        Ok(Plan::default().job(job::plan(settings)?))
    }

    fn check_job(_: &job::Settings, _: &str, inputs: &Inputs) -> Result<()> {
        job::check(inputs)
    }

    fn run_job(settings: &job::Settings, _: &str, now: Time, inputs: &Inputs, out: &mut Output) -> Result<()> {
        job::run(settings, now, inputs, out)
    }

    fn commands() -> Vec<Command> {
        commands::all()
    }
}

weir_sdk::export!(Prioritise as prioritise);
