//! The stored runs of one job: dated folders of tables and files, and `latest`.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use weir_schemas::Time;
use weir_sdk::{Inputs, Output};
use weir_store::{DataDir, VersionedFolder, parquet};

use crate::files::is_plain_name;

const RECORD: &str = "run.json";

/// What is known of a successful run. It is stored with the outputs, so no crash can part it from them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// When it began.
    pub time: Time,
    /// How long it took.
    pub seconds: f64,
    /// The plugin's version.
    pub version: String,
    /// A hash of the plugin's settings.
    pub settings: String,
    /// Whether it was given an empty matrix.
    pub lacked_data: bool,
    /// The names of the stored files.
    pub outputs: Vec<String>,
}

/// The folder `jobs/NAME` of the data directory.
#[derive(Clone)]
pub struct Outputs(VersionedFolder);

impl Outputs {
    pub(super) fn open(data: &DataDir, job: &str, keep: usize) -> Result<Self> {
        Ok(Self(data.versioned_folder(format!("jobs/{job}"), keep)?))
    }

    /// The names under which `out` would be stored, if they are fit to use.
    pub(super) fn names(out: &Output) -> Result<Vec<String>> {
        let tables = out.tables.iter().map(|(name, _)| format!("{name}.parquet"));
        let names = Vec::from_iter(tables.chain(out.files.iter().map(|(name, _)| name.clone())));
        let mut taken = BTreeSet::from([RECORD]);
        for name in &names {
            ensure!(is_plain_name(name), "malformed output: the name \"{name}\" is not letters, digits, -, _ and .");
            ensure!(taken.insert(name), "malformed output: the name \"{name}\" is taken");
        }
        Ok(names)
    }

    /// Stores `out`, whose [`Self::names`] are in `run`, as the latest.
    pub(super) fn publish(&self, run: &Run, out: &Output) -> Result<PathBuf> {
        self.0.publish(run.time, |folder| {
            for (name, table) in &out.tables {
                parquet::write(&folder.join(format!("{name}.parquet")), table)?;
            }
            for (name, bytes) in &out.files {
                fs::write(folder.join(name), bytes).with_context(|| format!("cannot store {name}"))?;
            }
            Ok(fs::write(folder.join(RECORD), serde_json::to_vec_pretty(run)?)?)
        })
    }

    /// The latest run. One whose record was removed or damaged counts as none, so the job runs again.
    pub(super) fn last_run(&self) -> Option<Run> {
        serde_json::from_slice(&fs::read(self.latest(RECORD)?).ok()?).ok()
    }

    /// The path of one of the latest run's files, if it has one of that name.
    pub fn latest(&self, name: &str) -> Option<PathBuf> {
        Some(self.0.latest().join(name)).filter(|path| is_plain_name(name) && path.is_file())
    }

    /// Adds the latest run's table or file called `output`, if there is one.
    pub(super) fn add_previous(&self, output: &str, name: &str, inputs: &mut Inputs) -> Result<()> {
        if let Some(path) = self.latest(output) {
            inputs.add_file(name, &path, fs::read(&path).with_context(|| path.display().to_string())?);
        } else if let Some(path) = self.latest(&format!("{output}.parquet")) {
            inputs.add_table(name, parquet::read(&path)?);
        }
        Ok(())
    }
}
