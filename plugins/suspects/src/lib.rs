//! `weir suspects`, and the job that keeps suspects fresh in the daemon. The analysis is in `weir-collisions`.

mod command;
mod job;

use weir_collisions::Analysis;
use weir_schemas::{RecordBatch, Row, Time};
use weir_sdk::{Command, Inputs, Output, Plan, Plugin, Result};

struct Suspects;

impl Plugin for Suspects {
    const NAME: &str = "suspects";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const ABOUT: &str = env!("CARGO_PKG_DESCRIPTION");
    type Settings = job::Settings;

    fn plan(settings: &job::Settings) -> Result<Plan> {
        Ok(Plan::default().job(job::plan(settings)))
    }

    fn run_job(settings: &job::Settings, _: &str, _: Time, inputs: &Inputs, out: &mut Output) -> Result<()> {
        job::run(settings, inputs, out)
    }

    fn commands() -> Vec<Command> {
        vec![Command::new("suspects", command::run).reads_executions().writes_results()]
    }
}

weir_sdk::export!(Suspects as suspects);

fn table(analysis: &Analysis) -> RecordBatch {
    Row::to_batch(&Vec::from_iter(analysis.suspects.iter().map(|suspect| suspect.row.clone())))
}

fn json(value: &impl serde::Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}
