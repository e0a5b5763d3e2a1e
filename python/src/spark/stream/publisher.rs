//! The driver's part of a stream: it keeps the ledger and writes snapshots into the data directory.

use std::collections::{BTreeMap, VecDeque};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_pyarrow::PyArrowType;
use pyo3::prelude::*;
use serde_json::{Value, json};
use weir::settings::Settings;
use weir_expr::Period;
use weir_risk::{ALL_TIME, Ends, PartialCount, RECENT, matrices_of, window_until};
use weir_runtime::clock;
use weir_runtime::intake::DeadLetter;
use weir_runtime::snapshots::{JobStatus, Snapshot};
use weir_schemas::{Event, Events, Row, Time, digest};
use weir_store::{Checkpoint, DataDir, write_atomically};

use super::StreamStep;
use super::ledger::Ledger;
use super::pair::Paired;
use super::verify::{RULES, TablePart};
use crate::notes::noted;
use crate::spark::job::{Job, Sizing};
use crate::spark::parcel::{self, Parcel};
use crate::spark::plan::Plan;
use crate::spark::step::{View, newest};
use crate::spark::worker::Work;

type Batches = Vec<PyArrowType<RecordBatch>>;
/// Unread messages, by source and partition.
type Lag = BTreeMap<String, BTreeMap<String, u64>>;

const SHARDS: &str = "--shards";

/// A streaming job on the driver. While it lives, it holds the lock on the data directory.
#[pyclass(module = "weir._native")]
pub struct Publisher {
    settings: Settings,
    plan: Plan,
    sizing: Sizing,
    dir: DataDir,
    checkpoint: Checkpoint,
    ledger: Ledger,
    /// Where windows will end, once the changes are counted.
    window_end: Time,
    /// The executions that ended last, of the micro-batches up to this one.
    latest: (i64, Vec<Events>),
    tables: BTreeMap<(String, String), Vec<RecordBatch>>,
    dead_letters: VecDeque<DeadLetter>,
}

#[pymethods]
impl Publisher {
    #[new]
    fn open(py: Python<'_>, config: PathBuf, shards: usize, sizing: Sizing) -> PyResult<Self> {
        noted(py, || {
            let settings = Settings::load(Some(&config), &[])?;
            let plan = Plan::of_daemon(&settings, shards)?;
            let root = &settings.data_dir;
            ensure!(!root.join("log").exists(), "{} is a daemon's own; set another data_dir", root.display());
            let dir = DataDir::open(root)?;
            let checkpoint = Checkpoint::new(dir.folder("state")?.join("spark.checkpoint"));
            let ledger = checkpoint.load()?.unwrap_or_else(|| Ledger::new(fixed_settings(&plan)));
            if let Some(first) = ledger.settings.get(SHARDS).filter(|&first| *first != shards.to_string()) {
                bail!("this job's state is in {first} shards, not {shards}; run it with --shards {first}");
            }
            if let Some((name, _)) =
                fixed_settings(&plan).iter().find(|&(name, now)| ledger.settings.get(name) != Some(now))
            {
                bail!(
                    "{name} changed since this job first ran; change it back, or start anew with another data_dir and checkpoint"
                );
            }
            checkpoint.save(&ledger)?;
            let (window_end, latest, tables, dead_letters) = Default::default();
            Ok(Self { settings, plan, sizing, dir, checkpoint, ledger, window_end, latest, tables, dead_letters })
        })
    }

    /// What Python needs of the settings, as JSON. Kafka's properties have their secrets.
    fn describe(&self, py: Python<'_>) -> PyResult<String> {
        noted(py, || {
            let mut sources = serde_json::Map::new();
            for (name, source) in &self.plan.sources {
                let kafka = &source.kafka;
                ensure!(
                    kafka.token.is_none(),
                    "sources.{name}.token: give Spark's Kafka client its login with --kafka"
                );
                let mut properties = kafka.properties.0.clone();
                for (property, secret) in &kafka.secrets {
                    properties.insert(property.clone(), secret.reveal(&format!("sources.{name}.secrets"))?);
                }
                let from = match kafka.from {
                    weir_sources::StartAt::Time(time) => json!(time.0 / 1000),
                    other => json!(other),
                };
                let described =
                    json!({"brokers": kafka.brokers, "topics": kafka.topics, "from": from, "properties": properties});
                sources.insert(name.clone(), described);
            }
            let every = self.settings.snapshots.every.duration().as_secs_f64();
            let data_dir = std::path::absolute(self.dir.root())?;
            Ok(json!({"sources": sources, "every": every, "data_dir": data_dir, "verifies": self.plan.has_streams()})
                .to_string())
        })
    }

    /// The work of a `stage`: `pair`, `verify`, `tables`, or `fetch` from a `source`.
    #[pyo3(signature = (stage, source = None))]
    fn step(&self, py: Python<'_>, stage: &str, source: Option<String>) -> PyResult<Vec<u8>> {
        noted(py, || {
            let step = match (stage, source) {
                ("fetch", Some(source)) => StreamStep::Fetch(source),
                ("pair", None) => StreamStep::Pair,
                ("verify", None) => StreamStep::Verify,
                ("tables", None) => StreamStep::Tables,
                _ => bail!("there is no stage {stage}"),
            };
            Work::Stream(step).pack(&self.plan)
        })
    }

    /// The last micro-batches of `pair` and of `verify` that it has learnt of, and the last that it has counted.
    fn through(&self) -> (i64, i64, i64) {
        (self.ledger.paired_through, self.ledger.verified_through, self.ledger.counted.0)
    }

    /// Takes reports of `pair`. With them it `has_caught_up` with its topics, or not.
    fn learn_paired(&mut self, py: Python<'_>, reports: Batches, has_caught_up: bool) -> PyResult<()> {
        noted(py, || {
            for parcel in Parcel::sorted(reports.iter().map(|batch| &batch.0))? {
                let report: Paired = parcel.value()?;
                self.ledger.add_paired(parcel.batch, parcel.task, &report);
                self.keep_aside(&parcel, report)?;
            }
            if has_caught_up {
                self.ledger.backlog_until.get_or_insert(self.ledger.paired_watermark.unwrap_or(Time::MIN));
            }
            Ok(())
        })
    }

    fn learn_verified(&mut self, py: Python<'_>, reports: Batches) -> PyResult<()> {
        noted(py, || {
            for parcel in Parcel::sorted(reports.iter().map(|batch| &batch.0))? {
                self.ledger.add_verified(parcel.batch, parcel.task, parcel.value()?);
            }
            self.ledger.keep_findings(self.settings.findings.limit as usize);
            Ok(())
        })
    }

    /// Takes the streams' tables as they are now.
    fn learn_tables(&mut self, py: Python<'_>, reports: Batches) -> PyResult<()> {
        noted(py, || {
            self.tables.clear();
            for parcel in Parcel::sorted(reports.iter().map(|batch| &batch.0))? {
                let TablePart { stream, name, rows } = parcel.value()?;
                self.tables.entry((stream, name)).or_default().extend(parcel::decode(&rows)?);
            }
            Ok(())
        })
    }

    /// The job that counts what has changed, and the micro-batches whose executions it needs.
    fn changes(&mut self) -> (Job, Vec<i64>) {
        self.window_end = self.ledger.window_end(clock::now()).unwrap_or(Time::MIN);
        let risk = &self.plan.risk;
        let lengths = Vec::from_iter(risk.windows.iter().map(|window| window.micros()));
        let ends = [(self.window_end, false)].into_iter().chain(self.ledger.counted.1.map(|end| (end, true)));
        let views = ends.flat_map(|(end, is_earlier)| {
            (0..).zip(risk.with_all_time()).map(move |(place, window)| View {
                window: place,
                ends: ends_of(window, end),
                is_earlier,
            })
        });
        self.job_on(self.ledger.bearing_on_change(&lengths, self.window_end), views.collect())
    }

    /// Takes the summed counts of [`Self::changes`].
    fn learn_counts(&mut self, py: Python<'_>, counts: Batches) -> PyResult<()> {
        noted(py, || {
            for PyArrowType(batch) in counts {
                let windows = batch["window"].as_primitive::<Int64Type>().values();
                let counts = windows.iter().zip(PartialCount::from_batch(&batch)?);
                counts.for_each(|(&window, count)| self.ledger.add_count(window as usize, count));
            }
            self.ledger.counted = (self.ledger.paired_through, Some(self.window_end));
            Ok(())
        })
    }

    /// The job that finds new executions among those that ended last, and the micro-batches that it needs.
    fn latest(&self) -> (Job, Vec<i64>) {
        self.job_on(self.ledger.with_latest(self.latest.0), Vec::new())
    }

    /// Takes what that job has found.
    fn learn_latest(&mut self, job: &Job) {
        let latest = job.latest(std::mem::take(&mut self.latest.1));
        self.latest = (self.ledger.paired_through, newest(&latest, RECENT));
    }

    /// Writes a snapshot, and then the ledger. After a crash between the two, the same is learnt again.
    fn publish(&self, py: Python<'_>, lag: Lag, problem: Option<String>) -> PyResult<PathBuf> {
        noted(py, || {
            let snapshots = &self.settings.snapshots;
            let folder = self.dir.versioned_folder("snapshots", snapshots.keep)?.within(snapshots.max_size.as_u64());
            let status = JobStatus { lag, problem, ..self.ledger.status(self.plan.has_streams()) };
            let path = folder.publish(clock::now(), |draft| self.write(Snapshot(draft), status))?;
            self.checkpoint.save(&self.ledger)?;
            Ok(path)
        })
    }
}

impl Publisher {
    fn job_on(&self, batches: Vec<i64>, views: Vec<View>) -> (Job, Vec<i64>) {
        let executions = batches.iter().map(|batch| self.ledger.batches[batch].executions).sum();
        (Job::of_executions(self.plan.clone(), self.sizing, executions, views), batches)
    }

    /// Writes the rejected records and the late events of a report to files that are named after it.
    fn keep_aside(&mut self, parcel: &Parcel, Paired { rejects, late, .. }: Paired) -> Result<()> {
        let letter = |(source, reject): (String, _)| DeadLetter::of(&source, reject, Time(parcel.batch * 1000));
        let letters = Vec::from_iter(rejects.into_iter().map(letter));
        let late = Vec::from_iter(late.iter().flat_map(Events::iter).map(Event::to_json));
        for (folder, lines) in
            [("dead-letters", Vec::from_iter(letters.iter().map(|letter| json!(letter)))), ("late", late)]
        {
            if !lines.is_empty() {
                let path = self.dir.folder(folder)?.join(format!("{}-{}.jsonl", parcel.batch, parcel.task));
                let text = String::from_iter(lines.iter().map(|line: &Value| format!("{line}\n")));
                write_atomically(&path, |file| file.write_all(text.as_bytes()))?;
                tracing::info!("{} records are in {}", lines.len(), path.display());
            }
        }
        letters.into_iter().for_each(|letter| letter.show_among(&mut self.dead_letters));
        Ok(())
    }

    fn write(&self, snapshot: Snapshot<'_>, mut status: JobStatus) -> Result<()> {
        let risk = &self.plan.risk;
        for (place, window) in risk.with_all_time().enumerate() {
            let counts = self.ledger.counts.get(place).into_iter().flat_map(BTreeMap::values);
            let ends = ends_of(window, self.window_end);
            let mut matrices = matrices_of(risk.counting(), risk.limits(), counts, &self.latest.1, &ends)?;
            matrices.values_mut().for_each(|matrix| *matrix = matrix.clone().weighted(risk.weights));
            status
                .activities
                .push(matrices.values().next().map(|matrix| matrix.activities().into()).unwrap_or_default());
            snapshot.write_matrices(risk, window, matrices)?;
        }
        let mut findings = Vec::from_iter(self.ledger.findings.values().map(|(_, finding)| finding));
        findings.sort_unstable_by_key(|finding| (finding.time, &finding.id));
        snapshot.write_findings(findings.into_iter().cloned())?;

        status.streams.extend((!self.plan.rules.is_empty()).then(|| RULES.into()));
        status.streams.extend(self.plan.plugins.iter().map(|plugin| plugin.name.clone()));
        for ((stream, name), parts) in self.tables.iter().filter(|((stream, _), _)| status.streams.contains(stream)) {
            snapshot.write_table(stream, name, &arrow_select::concat::concat_batches(parts[0].schema_ref(), parts)?)?;
        }
        self.plan.sources.keys().for_each(|source| _ = status.sources.entry(source.clone()).or_default());
        status.time = Some(clock::now());
        status.every = Some(self.settings.snapshots.every);
        status.dead_letters = self.dead_letters.iter().cloned().collect();
        snapshot.write_job(&status, &self.latest.1)
    }
}

fn ends_of(window: Option<Period>, end: Time) -> Ends {
    window.map_or(ALL_TIME, |window| window_until(end, window.micros()))
}

/// The settings that cannot change while the stages keep their state. The rules can, as with a daemon's reload.
fn fixed_settings(plan: &Plan) -> BTreeMap<String, String> {
    let files =
        |plugin: &crate::spark::plan::PluginStream| digest(0, plugin.files.iter().map(|(.., bytes)| bytes)).to_string();
    let plugins = plan.plugins.iter().map(|plugin| json!([plugin.name, plugin.settings, files(plugin)]));
    let settings = [
        (SHARDS, json!(plan.shards)),
        ("`filter`", json!(plan.filter)),
        ("`risk`", json!([plan.risk.counting(), plan.risk.windows])),
        ("the list of sources", json!(Vec::from_iter(plan.sources.keys()))),
        ("a model or stream plugin", plugins.collect()),
        ("whether there are rules", json!(plan.rules.is_empty())),
    ];
    settings.into_iter().map(|(name, value)| (name.into(), value.to_string())).collect()
}
