//! Opens the daemon's parts, hands each what it uses, and stops them in an order that loses nothing.

mod deployments;
mod provenance;
mod reload;
mod serve;
mod shown;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use weir_decode::Decoder;
use weir_host::jobs::{JobInputs, ReadLog};
use weir_host::plugins::Plugins;
use weir_pipeline::{Filter, Lifecycles, Pipeline, Reading, ensure_mostly_read};
use weir_runtime::accounts::Totals;
use weir_runtime::driver::Worker;
use weir_runtime::findings::Findings;
use weir_runtime::health::Health;
use weir_runtime::intake::{ConsumerStatus, Intake, IntakeContext, IntakeStatus, Rewind, notes};
use weir_runtime::mode::Mode;
use weir_runtime::readiness::Readiness;
use weir_runtime::risk::{LiveRisk, RiskConsumer, RiskContext};
use weir_runtime::rules::{CheckedRules, LiveRules};
use weir_runtime::snapshots::{SnapshotContents, SnapshotSchedule, Snapshots};
use weir_runtime::streams::Streams;
use weir_runtime::supervisor::{Done, Supervisor, Waited};
use weir_sources::Source;
use weir_store::{DataDir, Log, LogView};

use self::deployments::Deployments;
use self::reload::Reloader;
pub use self::reload::Reread;
pub use self::serve::serve;
use self::shown::Shown;
use crate::http::events::Receivers;
use crate::http::status::StatusSources;
use crate::logs::{Files, Logs};
use crate::metrics::Metrics;
use crate::settings::Settings;
use crate::{http, signals};

/// How long a shutdown waits for its last snapshot. Everything else is durable by then.
const LAST_SNAPSHOT: Duration = Duration::from_secs(3);

/// What to run.
pub struct Launch {
    pub settings: Settings,
    pub reread: Reread,
    pub mode: Mode,
    pub listen: Option<SocketAddr>,
    pub sources: Vec<(String, Box<dyn Source>)>,
}

pub fn run(Launch { settings, reread, mode, listen, sources }: Launch) -> Result<ExitCode> {
    // What can be refused comes first, so that a mistake changes nothing on disk.
    let checked_rules = CheckedRules::new(&settings.rules)?;
    let server = listen.map(|address| http::Server::bind(address, settings.token()?)).transpose()?;
    let (dir, mut writer) = open_storage(&settings, mode)?;
    if settings.has_deployed_models() {
        std::fs::create_dir_all(settings.models_folder())?;
    }
    let deployments = Deployments::now(&settings);
    let rewind = Rewind::of(&mut writer)?;
    let log = writer.view();

    let mut supervisor = Supervisor::default();
    let threads = supervisor.threads();
    let io = signals::watch(&threads)?;
    let hangups = signals::hangups(&io)?;

    // Open the parts.
    let findings = Arc::new(Findings::open(&settings.findings, &dir)?);
    let store = findings.store().clone();
    let streams =
        Arc::new(Streams::open(mode, &dir, log.clone(), rewind, &settings.filter, store.clone(), threads.clone())?);
    let rules = Arc::new(LiveRules::new(streams.clone()));
    let risk = Arc::new(LiveRisk::new(settings.risk.clone()));
    let health = health_of(risk.clone(), streams.clone(), findings.clone());
    let risk_consumer = RiskConsumer::open(RiskContext {
        mode,
        dir: dir.clone(),
        log: log.clone(),
        history_bytes: settings.history.max_size.as_u64(),
        accepted: notes::accounts(&writer)?.values().map(|account| account.accepted).sum(),
        filter: settings.filter.clone(),
        live: risk.clone(),
    })?;
    let context = IntakeContext {
        mode,
        threads: threads.clone(),
        health: health.clone(),
        risk: risk.clone(),
        consumers: consumer_status(risk.clone(), streams.clone()),
    };
    let intake = Intake::open(context, &dir, writer, settings.watermark(), sources)?;
    let inbox = intake.inbox();
    let intake_status = intake.status();
    let accounts = intake.accounts();
    let lateness = intake.lateness_histogram();
    let receivers = Receivers::start(&settings, intake.log(), inbox.clone(), &threads)?;
    let readiness = Readiness::new(intake_status.clone(), risk.clone(), streams.clone());
    let job_inputs = JobInputs {
        risk: risk.clone(),
        log: log.clone(),
        pipeline: Pipeline::new(Filter::new(&settings.filter)?, dir.scratch()?),
        streams: streams.clone(),
        read_log: log_reader(settings.clone()),
        readiness: readiness.clone(),
    };
    let plugins = Arc::new(Plugins::new(mode, dir.clone(), job_inputs, threads.clone()));
    let before = accounts.totals();
    if before.decoded > 0 {
        tracing::info!("restored {} records, and a checkpoint of {} events", before.decoded, risk.progress().events);
    }

    // Start them. Streams come before the intake, which writes steps of the watermark only while there is one.
    rules.apply(checked_rules)?;
    if start_plugins(&supervisor, plugins.clone(), &settings, health.clone())? == Waited::Interrupted {
        return stop(&streams, mode);
    }
    let risk_worker = risk_consumer.start(&threads)?;
    let intake_done = intake.start()?;
    let contents = SnapshotContents { risk: risk.clone(), findings: store, streams: streams.clone() };
    let schedule = (mode == Mode::Live).then(|| SnapshotSchedule {
        every: settings.snapshots.every.duration(),
        readiness: readiness.clone(),
        health: health.clone(),
    });
    let folder =
        dir.versioned_folder("snapshots", settings.snapshots.keep)?.within(settings.snapshots.max_size.as_u64());
    let snapshots = Snapshots::start(folder, contents, schedule, &threads)?;
    let reloader = Reloader::new(settings.clone(), reread, rules.clone(), plugins.clone(), threads)?;
    let reload_successful = reloader.start(hangups, deployments.clone().filter(|_| mode == Mode::Live))?;

    if let Some(server) = server {
        let metrics = Metrics::default().with(lateness).with(reload_successful).with(snapshots.status());
        let status = StatusSources {
            health,
            readiness,
            intake: intake_status.clone(),
            accounts: accounts.clone(),
            risk: risk.clone(),
        };
        let shown =
            Shown { status, rules, streams: streams.clone(), findings: findings.clone(), plugins: plugins.clone() };
        let inputs =
            [http::events::routes(receivers), http::traces::routes(Decoder::new(&settings.otlp_mapping())?, inbox)];
        server.start(shown.routes(metrics, &settings).into_iter().chain(inputs), &io)?;
    }

    // Wait, and stop them from the sources downwards.
    let has_read_all = wait_for_matrix(&mut supervisor, &intake_done, &risk_worker)? == Waited::Finished;
    if has_read_all && deployments.is_some_and(|mut deployments| deployments.have_changed()) {
        plugins.apply(plugins.check(&settings.plugin_config())?)?;
    }
    let is_complete =
        has_read_all && wait_for_streams_and_jobs(&supervisor, &log, &streams, plugins.clone())? == Waited::Finished;
    if !is_complete {
        snapshots.finish(Some(LAST_SNAPSHOT));
        return stop(&streams, mode);
    }
    snapshots.finish(None);
    streams.stop();
    supervisor.check()?;

    let new = accounts.totals().since(&before);
    findings.flush();
    if let Some(why) = risk.parked() {
        bail!("the matrix did not reach the end: {why}");
    }
    log_summary(&new, &risk, &dir);
    streams.ensure_complete()?;
    plugins.ensure_complete()?;
    if let Some(name) = intake_status.read(IntakeStatus::failed_sources).first() {
        bail!("the source {name} could not be read to its end");
    }
    ensure_mostly_read(new.rejected + new.set_aside, new.decoded)?;
    let total = accounts.totals();
    // A source that has had no record yet is fine: a later run goes on from here.
    if total.applied == 0 && total.decoded > 0 {
        Reading { skipped: total.skipped, ..Reading::default() }.ensure_events()?;
    }
    // A later run may well see only starts.
    if total.applied == new.applied {
        ensure_understood(intake_status.read(|status| status.lifecycles.clone()).into_values(), &settings)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn ensure_understood(mut sources: impl Iterator<Item = Lifecycles>, settings: &Settings) -> Result<()> {
    let rules = settings.rules.load()?;
    sources.try_for_each(|mut lifecycles| {
        lifecycles.allow(rules.iter().flat_map(|rule| rule.lifecycles()));
        Ok(lifecycles.ensure_understood()?)
    })
}

fn open_storage(settings: &Settings, mode: Mode) -> Result<(Arc<DataDir>, Log)> {
    let dir = Arc::new(DataDir::open(&settings.data_dir)?);
    // Threads that are not waited for may write until the process ends, so the lock must last as long.
    std::mem::forget(dir.clone());
    // A rebuild adds nothing, so it drops nothing, even if it was not given the daemon's history.max_size.
    let history_bytes = if mode == Mode::Rebuild { u64::MAX } else { settings.history.max_size.as_u64() };
    let mut log = Log::open(dir.folder("log")?, history_bytes)?;
    match mode {
        Mode::Rebuild => provenance::review_rebuild(settings, &log)?,
        Mode::Live | Mode::Once => provenance::review(settings, &mut log)?,
    }
    Ok((dir, log))
}

fn health_of(risk: Arc<LiveRisk>, streams: Arc<Streams>, findings: Arc<Findings>) -> Health {
    let health = Health::default();
    health.add_probe(move || risk.problems());
    health.add_probe(move || streams.problems());
    health.add_probe(move || findings.problems());
    health
}

fn consumer_status(risk: Arc<LiveRisk>, streams: Arc<Streams>) -> Box<dyn Fn() -> ConsumerStatus + Send> {
    Box::new(move || {
        let progress = risk.parked().is_none().then(|| risk.progress());
        ConsumerStatus {
            risk_read: progress.map(|progress| progress.read),
            risk_saved: progress.map(|progress| progress.saved),
            slowest_stream: streams.slowest_position(),
            has_streams: !streams.is_empty(),
            has_schedule: streams.has_schedule(),
        }
    })
}

fn log_reader(settings: Settings) -> ReadLog {
    Box::new(move |path, each| {
        Logs { reader: &Files, names: &[path.to_string_lossy().into()], settings: &settings }.events(|events| {
            each(events);
            Ok(())
        })
    })
}

fn start_plugins(
    supervisor: &Supervisor,
    plugins: Arc<Plugins>,
    settings: &Settings,
    health: Health,
) -> Result<Waited> {
    let config = settings.plugin_config();
    supervisor.run("plugins", move || plugins.start(&config, health))
}

/// Waits until the intake ends, or for a signal or a fault. However that goes, the log and the matrix are then saved.
fn wait_for_matrix(supervisor: &mut Supervisor, intake: &Done, risk: &Worker<RiskConsumer>) -> Result<Waited> {
    let mut outcome = supervisor.wait_for(intake);
    supervisor.begin_shutdown();
    intake.recv().ok();
    if matches!(outcome, Ok(Waited::Finished)) {
        risk.finish();
        outcome = supervisor.wait_for(risk.done());
    }
    risk.stop().wait();
    outcome.and_then(|waited| supervisor.check().map(|()| waited))
}

/// Waits until each stream has read the whole log or is stuck. Then runs the jobs, which cannot wait for their slots.
fn wait_for_streams_and_jobs(
    supervisor: &Supervisor,
    log: &LogView,
    streams: &Streams,
    plugins: Arc<Plugins>,
) -> Result<Waited> {
    if supervisor.wait_until(|| streams.has_reached(log.end()))? == Waited::Interrupted {
        return Ok(Waited::Interrupted);
    }
    supervisor.run("jobs", move || {
        plugins.run_configured_jobs();
        Ok(())
    })
}

/// Ends a run that a signal has stopped.
fn stop(streams: &Streams, mode: Mode) -> Result<ExitCode> {
    streams.stop();
    tracing::info!("stopped");
    if mode != Mode::Live {
        bail!("stopped by a signal before the end; `weir run` goes on from here");
    }
    Ok(ExitCode::SUCCESS)
}

fn log_summary(new: &Totals, risk: &LiveRisk, dir: &DataDir) {
    let Totals { decoded, rejected, duplicate, skipped, set_aside, .. } = *new;
    let coverage = risk.coverage();
    tracing::info!(
        "{decoded} new records, {rejected} rejected, {duplicate} duplicate, {skipped} skipped; {} executions in {}",
        coverage.executions,
        dir.root().join("snapshots/latest").display()
    );
    if set_aside + coverage.set_aside > 0 {
        let executions = coverage.set_aside;
        tracing::warn!("{set_aside} records and {executions} executions lie before history; raise history.max_size");
    }
    if let Some(why) = risk.why_empty() {
        tracing::warn!("the matrix is empty: {why}");
    }
}
