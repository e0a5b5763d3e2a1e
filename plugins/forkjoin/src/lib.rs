//! Test sequences, conflicts and lints for Java fork/join code, from source alone.
//!
//! The dependences, flow graph and sequences are those of Verma and Arora, "Test Sequence Generation for Java7
//! Fork/Join Using Interference Dependence" (2014). `java` reads the source, `run` takes each task down its paths on
//! symbolic values, and `conflicts`, `lints` and `orders` judge the runs. Only `command` does I/O.

mod analysis;
mod command;
mod conflicts;
mod coverage;
mod dependence;
mod effects;
mod flow;
mod java;
mod job;
mod lints;
mod orders;
pub mod output;
pub mod report;
mod run;
mod sequences;

use weir_schemas::Time;
use weir_sdk::{Command, Inputs, Output, Plan, Plugin, Result};

pub use analysis::{Options, analyse};
pub use command::read_sources;
pub use coverage::{Coverage, Observations, SequenceCoverage, Verdict};
pub use java::Source;
pub use report::Report;

/// The size in bytes beyond which a file is not read.
const LARGEST_FILE: usize = 4 << 20;

struct ForkJoin;

impl Plugin for ForkJoin {
    const NAME: &str = "forkjoin";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const ABOUT: &str = env!("CARGO_PKG_DESCRIPTION");
    type Settings = job::Settings;

    fn plan(settings: &job::Settings) -> Result<Plan> {
        Ok(job::plan(settings))
    }

    fn check_job(_: &job::Settings, _job: &str, inputs: &Inputs) -> Result<()> {
        job::check(inputs)
    }

    fn run_job(settings: &job::Settings, _job: &str, _now: Time, inputs: &Inputs, out: &mut Output) -> Result<()> {
        job::run(settings, inputs, out)
    }

    fn commands() -> Vec<Command> {
        vec![Command::new("forkjoin", command::run).reads_logs().writes_results()]
    }
}

weir_sdk::export!(ForkJoin as forkjoin);

fn too_large() -> String {
    format!("only regular files of up to {} MiB are read", LARGEST_FILE >> 20)
}

fn unread(path: &std::path::Path, cause: impl std::fmt::Display) -> report::Problem {
    report::Problem { at: report::Location { file: path.display().to_string(), line: 1 }, message: cause.to_string() }
}
