//! The files of one snapshot.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use weir_expr::Period;
use weir_order::Counts;
use weir_pipeline::{Coverage, RowCounts};
use weir_risk::{Matrix, Scope};
use weir_rules::RuleStatistics;
use weir_schemas::{Cell, Events, Finding, RecordBatch, Row, Time};
use weir_sdk::Metric;
use weir_store::{AtPath, StoreError, parquet};

use crate::intake::DeadLetter;
use crate::intake::notes::Account;
use crate::risk::RiskSettings;

const FINDINGS: &str = "findings.parquet";
const EXECUTIONS: &str = "executions.parquet";
const STATUS: &str = "status.json";

/// The folder of a snapshot.
#[derive(Clone, Copy)]
pub struct Snapshot<'a>(pub &'a Path);

/// What a Spark job says of itself in its snapshots, as it has no metrics of its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JobStatus {
    /// When it wrote this.
    pub time: Option<Time>,
    /// How often it does.
    pub every: Option<Period>,
    /// Whether it has yet to verify what its topics held when it first started.
    pub has_backlog: bool,
    /// What became of each source's records.
    pub sources: BTreeMap<String, Account>,
    /// By source and partition, the messages that its last micro-batch left unread.
    pub lag: BTreeMap<String, BTreeMap<String, u64>>,
    /// Why it reads nothing.
    pub problem: Option<String>,
    /// The latest records that were rejected, newest first.
    pub dead_letters: Vec<DeadLetter>,
    /// What became of the rows that were accepted.
    pub rows: RowCounts,
    /// What became of the starts and ends.
    pub coverage: Coverage,
    /// For all time and then each window, the executions of each activity.
    pub activities: Vec<Vec<(String, i64)>>,
    /// The names of its streams.
    pub streams: Vec<String>,
    /// How far their time has come.
    pub watermark: Option<Time>,
    /// What has become of their events.
    pub events: Counts,
    /// What each rule has seen.
    pub rules: Vec<RuleStatistics>,
    /// Each plugin's own metrics. Counters are totals.
    pub metrics: BTreeMap<String, Vec<Metric>>,
}

impl Snapshot<'_> {
    /// Writes the matrices of one `window`.
    pub fn write_matrices(
        self,
        settings: &RiskSettings,
        window: Option<Period>,
        matrices: BTreeMap<Scope, Matrix>,
    ) -> Result<(), StoreError> {
        let mut matrices = matrices.into_iter();
        matrices.try_for_each(|(scope, matrix)| write_rows(&self.matrix_file(settings, scope, window), matrix.cells()))
    }

    /// Writes all the findings.
    pub fn write_findings(self, findings: impl Iterator<Item = Finding>) -> Result<(), StoreError> {
        write_rows(&self.0.join(FINDINGS), findings)
    }

    /// Writes `STREAM-NAME.parquet`.
    pub fn write_table(self, stream: &str, name: &str, table: &RecordBatch) -> Result<(), StoreError> {
        // A plugin chose the name, so it may be unfit for a path.
        let name = name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        parquet::write(&self.0.join(format!("{stream}-{name}.parquet")), table)
    }

    /// Writes what only a Spark job's snapshots have: its `status`, and the `latest` executions.
    pub fn write_job(self, status: &JobStatus, latest: &[Events]) -> Result<()> {
        let path = self.0.join(EXECUTIONS);
        let schema = Events::default().to_executions_table().schema();
        let tables = latest.iter().map(Events::to_executions_table);
        File::create(&path).and_then(|file| parquet::encode(file, schema, tables)).at(&path)?;
        let path = self.0.join(STATUS);
        Ok(fs::write(&path, serde_json::to_vec_pretty(status)?).at(&path)?)
    }

    pub(super) fn status(self) -> Result<Option<JobStatus>> {
        let read = |path: PathBuf| serde_json::from_slice(&fs::read(&path).at(&path)?).context(STATUS);
        existing(self.0.join(STATUS)).map(read).transpose()
    }

    pub(super) fn cells(
        self,
        settings: &RiskSettings,
        scope: Scope,
        window: Option<Period>,
    ) -> Result<Option<Vec<Cell>>> {
        existing(self.matrix_file(settings, scope, window)).map(|path| read_rows(&path)).transpose()
    }

    pub(super) fn findings(self) -> Result<Vec<Finding>> {
        read_rows(&self.0.join(FINDINGS))
    }

    pub(super) fn executions(self) -> Result<Events> {
        let read = |path: PathBuf| Ok(Events::from_executions_table(&parquet::read(&path)?)?);
        existing(self.0.join(EXECUTIONS)).map_or(Ok(Events::default()), read)
    }

    /// The tables of `stream`, by name.
    pub(super) fn tables(self, stream: &str) -> Result<Vec<(String, RecordBatch)>> {
        let mut tables = Vec::new();
        for entry in fs::read_dir(self.0).at(self.0)? {
            let path = entry.at(self.0)?.path();
            let stem = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".parquet"));
            if let Some(name) = stem.and_then(|stem| stem.strip_prefix(stream)?.strip_prefix('-')) {
                tables.push((name.into(), parquet::read(&path)?));
            }
        }
        Ok(tables)
    }

    /// `risk.parquet` is the first scope over all time. The others add their scope, their window or both.
    fn matrix_file(self, settings: &RiskSettings, scope: Scope, window: Option<Period>) -> PathBuf {
        let scope = if scope == settings.scope() { String::new() } else { format!("-{scope}") };
        self.0.join(format!("risk{scope}{}.parquet", window.map(|window| format!("-{window}")).unwrap_or_default()))
    }
}

fn existing(path: PathBuf) -> Option<PathBuf> {
    path.exists().then_some(path)
}

fn write_rows<R: Row>(path: &Path, rows: impl Iterator<Item = R>) -> Result<(), StoreError> {
    File::create(path).and_then(|file| parquet::encode(file, R::schema().into(), parquet::batches(rows))).at(path)
}

fn read_rows<R: Row>(path: &Path) -> Result<Vec<R>> {
    R::from_batch(&parquet::read(path)?).with_context(|| path.display().to_string())
}
