//! A plugin for testing the host: it shows what it is given, and fails on demand.

mod command;
mod stream;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use weir_sdk::schemas::{Row, Time};
use weir_sdk::{Command, Input, Inputs, Job, Level, Output, Plan, Plugin, Result, Stream};

pub use crate::stream::Tally;

weir_sdk::export!(Probe as probe);

struct Probe;

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// Starts the stream, and begins each of its messages.
    tag: Option<String>,
    /// Starts the job, and names its inputs.
    #[schemars(with = "Option<Value>")]
    inputs: Option<BTreeMap<String, Input>>,
    /// How the job fails, and the stream at the activity `trap`.
    fault: Option<Fault>,
    /// Makes the fault happen only if this file can be removed, and so only once. With no `fault`, the file names it.
    fuse: Option<PathBuf>,
    /// Another activity for the stream to fail at.
    trap: Option<String>,
    /// Makes it hang as soon as its settings are checked.
    hangs_in_check: bool,
    /// How long the stream takes over each event.
    millis_an_event: u64,
    /// Stands for a secret.
    #[schemars(extend("writeOnly" = true))]
    password: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Fault {
    Error,
    Panic,
    Malformed,
    Hang,
    Crash,
}

impl Settings {
    /// Fails as the settings say, and returns whether the output should be malformed.
    fn misbehave(&self) -> Result<bool> {
        let named = || serde_json::from_value(fs::read_to_string(self.fuse.as_ref()?).ok()?.into()).ok();
        match self.fault.or_else(named).filter(|_| self.fuse.as_ref().is_none_or(|fuse| fs::remove_file(fuse).is_ok()))
        {
            None => Ok(false),
            Some(Fault::Malformed) => Ok(true),
            Some(Fault::Error) => Err("planted error".into()),
            Some(Fault::Panic) => panic!("planted panic"),
            Some(Fault::Crash) => std::process::abort(),
            Some(Fault::Hang) => hang(),
        }
    }
}

fn hang() -> ! {
    loop {
        std::thread::park();
    }
}

impl Plugin for Probe {
    const NAME: &str = "probe";
    const VERSION: &str = "1.2.3";
    const ABOUT: &str = "Shows what it is given";
    type Settings = Settings;

    fn plan(settings: &Settings) -> Result<Plan> {
        if settings.hangs_in_check {
            hang();
        }
        let jobs = Vec::from_iter(settings.inputs.clone().map(|inputs| Job { inputs, ..Job::new("survey") }));
        Ok(Plan { stream: settings.tag.as_ref().map(|_| BTreeMap::new()), jobs })
    }

    fn open_stream(settings: &Settings, _: &Inputs) -> Result<Box<dyn Stream>> {
        Ok(Box::new(stream::Numbering::new(settings.clone())))
    }

    /// Writes, for each input, its number of rows and its files.
    fn run_job(settings: &Settings, _: &str, _: Time, inputs: &Inputs, out: &mut Output) -> Result<()> {
        if settings.misbehave()? {
            out.file("../astray.txt", "");
        }
        let mut survey = serde_json::Map::new();
        for name in settings.inputs.iter().flat_map(BTreeMap::keys) {
            let rows: usize = inputs.batches(name).map(|batch| batch.num_rows()).sum();
            let files = inputs.files(name).map(|file| json!([file.path, String::from_utf8_lossy(&file.bytes)]));
            survey.insert(name.clone(), json!({ "rows": rows, "files": Vec::from_iter(files) }));
        }
        out.file("survey.json", serde_json::to_vec(&survey)?);
        out.table("tallies", Tally::to_batch(&[Tally { case: "job".into(), events: 1 }]));
        out.count("surveys_total", "Surveys made.", &[("note", "a \"quoted\" label")], 1.0);
        out.log(Level::Info, "surveyed");
        Ok(())
    }

    fn commands() -> Vec<Command> {
        vec![Command::new("tally", command::tally).reads_matrix().writes_results()]
    }
}
