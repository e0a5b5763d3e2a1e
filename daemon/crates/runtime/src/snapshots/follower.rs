//! Puts each new snapshot of a folder where a daemon's own results would be.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use weir_findings::{FindingStore, FindingsUpdate, Reported};
use weir_order::Outcome;
use weir_pipeline::Coverage;
use weir_risk::{History, Matrix, Window};
use weir_schemas::{Finding, Time};
use weir_sdk::{Metric, MetricKind};
use weir_sources::InputState;
use weir_store::{LogView, Position};

use super::{JobStatus, Snapshot, SnapshotStatus};
use crate::accounts::{Accounts, IntakeCounts};
use crate::clock;
use crate::health::Health;
use crate::intake::{IntakeStatus, SourceStatus};
use crate::risk::LiveRisk;
use crate::rules::LiveRules;
use crate::streams::{Served, StreamProgress, Streams};
use crate::sync::Published;

/// What the findings are stored under.
const STREAM: &str = "snapshots";
/// A job that has missed this many snapshots, and been silent for [`LEAST_SILENCE`] microseconds, is a problem.
const MISSED: i64 = 10;
const LEAST_SILENCE: i64 = 300_000_000;

/// The parts that a [`Follower`] fills.
pub struct Following {
    /// Gets the matrices and the latest executions.
    pub risk: Arc<LiveRisk>,
    /// Gets the findings, and pushes those that are news.
    pub findings: Arc<FindingStore>,
    /// Gets the tables.
    pub streams: Arc<Streams>,
    /// Gets the statistics.
    pub rules: Arc<LiveRules>,
    /// Is told if there is no snapshot, no new one, or one that tells of a problem.
    pub health: Health,
}

/// Follows a folder of snapshots.
pub struct Follower {
    folder: PathBuf,
    parts: Following,
    intake: Published<IntakeStatus>,
    accounts: Arc<Accounts>,
    status: Published<SnapshotStatus>,
    /// The snapshot that is shown, and when it was written.
    shown: Option<(PathBuf, SystemTime)>,
    job: JobStatus,
}

impl Follower {
    /// Follows `folder`. From now on no stream runs. `log` is empty.
    pub fn new(folder: PathBuf, parts: Following, log: LogView) -> Result<Self> {
        parts.streams.serve(Served::default());
        let accounts = Arc::new(Accounts::open(log, parts.risk.clone(), IntakeCounts::default())?);
        let (intake, status, shown, job) = Default::default();
        Ok(Self { folder, parts, intake, accounts, status, shown, job })
    }

    /// How the job's sources are doing.
    pub fn intake(&self) -> Published<IntakeStatus> {
        self.intake.clone()
    }

    /// What has become of its records.
    pub fn accounts(&self) -> Arc<Accounts> {
        self.accounts.clone()
    }

    /// How current the snapshot is.
    pub fn status(&self) -> Published<SnapshotStatus> {
        self.status.clone()
    }

    /// Shows the latest snapshot, if it is new. Gives the changes to each plugin's own metrics.
    pub fn refresh(&mut self) -> BTreeMap<String, Vec<Metric>> {
        let outcome = self.show_latest();
        let problem = outcome.as_ref().err().map(|error| format!("{error:#}"));
        self.parts.health.set_problem("snapshots", problem.or_else(|| self.silence()));
        self.parts.health.set_problem("job", self.job.problem.clone());
        outcome.unwrap_or_default()
    }

    fn silence(&self) -> Option<String> {
        let (time, every) = self.job.time.zip(self.job.every)?;
        let is_silent = time.plus(every.micros().saturating_mul(MISSED).max(LEAST_SILENCE)) < clock::now();
        is_silent.then(|| format!("the job has written none since {time}"))
    }

    fn show_latest(&mut self) -> Result<BTreeMap<String, Vec<Metric>>> {
        let path = self.folder.join("latest").canonicalize();
        let path = path.with_context(|| format!("{} has no `latest` yet", self.folder.display()))?;
        let latest = (path.clone(), path.metadata()?.modified()?);
        if self.shown.as_ref() == Some(&latest) {
            return Ok(BTreeMap::new());
        }
        let snapshot = Snapshot(&path);
        let written = jiff::Timestamp::try_from(latest.1)?.into();
        let of_daemon =
            || JobStatus { streams: ["rules", "lpo-verify"].map(String::from).into(), ..JobStatus::default() };
        let job = snapshot.status()?.unwrap_or_else(of_daemon);
        self.show(snapshot, &job, written)?;
        self.store(snapshot.findings()?, &job)?;
        self.show_sources(&job);
        self.status.edit().current_at = Some(written);
        self.shown = Some(latest);
        let earlier = std::mem::replace(&mut self.job, job);
        let changes = |(plugin, now): (&String, &Vec<Metric>)| {
            (plugin.clone(), changes(earlier.metrics.get(plugin).map_or(&[], Vec::as_slice), now))
        };
        Ok(self.job.metrics.iter().map(changes).collect())
    }

    fn show(&self, snapshot: Snapshot<'_>, job: &JobStatus, written: Time) -> Result<()> {
        let Following { risk, streams, rules, .. } = &self.parts;
        let settings = risk.settings();
        let mut windows = BTreeMap::<_, Window>::new();
        for (place, window) in settings.with_all_time().enumerate() {
            for &scope in &settings.scopes {
                let Some(cells) = snapshot.cells(settings, scope, window)? else { continue };
                let activities = job.activities.get(place).map_or(&[][..], Vec::as_slice);
                let matrix = Matrix::of_cells(scope, settings.weights, &cells, activities);
                windows.entry(window).or_default().matrices.insert(scope, matrix);
            }
        }
        let whole = windows.get(&None).and_then(|window| window.matrices.get(&settings.scope()));
        let executions = whole.context("the snapshot has no risk.parquet")?.executions().unsigned_abs();
        let latest = snapshot.executions()?;
        let history = History::of(settings.counting(), std::slice::from_ref(&latest))?;

        let mut served = Served { executions: latest, ..Served::default() };
        for stream in &job.streams {
            let progress = StreamProgress { watermark: job.watermark, counts: job.events, ..StreamProgress::default() };
            served.streams.insert(stream.clone(), (progress, snapshot.tables(stream)?));
        }
        served.streams.retain(|_, (_, tables)| job.time.is_some() || !tables.is_empty());
        streams.serve(served);
        rules.serve(job.rules.clone());
        risk.serve(windows, history, Coverage { executions, ..job.coverage }, job.rows, written);
        Ok(())
    }

    /// The findings of the first snapshot are history, and so are those of a job's backlog.
    fn store(&self, findings: Vec<Finding>, job: &JobStatus) -> Result<()> {
        let store = &self.parts.findings;
        let earlier = store.reported::<bool>(STREAM)?;
        let is_news = earlier.is_some_and(|earlier| earlier.news);
        let position = earlier.map_or(0, |earlier| earlier.position + 1);
        let outcome = Outcome { findings, replayed: Vec::new() };
        let update = FindingsUpdate { position, history_from: 0, outcome, news_from: is_news.then_some(Time::MIN) };
        store.record(STREAM, &[update], clock::now())?;
        Ok(store.set_reported(STREAM, &Reported { position, news: is_news || !job.has_backlog })?)
    }

    fn show_sources(&self, job: &JobStatus) {
        let mut intake = self.intake.edit();
        for (name, account) in &job.sources {
            let input = |(name, &lag): (&String, &u64)| {
                (name.clone(), (if lag > 0 { InputState::Reading } else { InputState::AtEnd }, lag))
            };
            let source = SourceStatus {
                running: true,
                caught_up: true,
                failure: job.problem.clone(),
                inputs: job.lag.get(name).into_iter().flatten().map(input).collect(),
                warnings: Vec::new(),
                account: account.clone(),
            };
            intake.sources.insert(name.clone(), source);
        }
        intake.dead_letters = job.dead_letters.iter().cloned().collect();
        intake.committed_at = job.time;
        intake.caught_up_at = Some(Position(0));
        self.accounts.serve(IntakeCounts::of(&job.sources));
    }
}

/// What takes the metrics from their `earlier` values to those of `now`.
fn changes(earlier: &[Metric], now: &[Metric]) -> Vec<Metric> {
    let change = |metric: &Metric| {
        let before = earlier.iter().find(|other| (&other.name, &other.labels) == (&metric.name, &metric.labels));
        let before = before.filter(|_| metric.kind == MetricKind::Counter).map_or(0.0, |before| before.value);
        Metric { value: metric.value - before, ..metric.clone() }
    };
    now.iter().map(change).collect()
}
