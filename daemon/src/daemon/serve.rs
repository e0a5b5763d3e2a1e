//! A daemon that reads no events, and shows the snapshots that another program writes.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use weir_host::jobs::JobInputs;
use weir_host::plugins::Plugins;
use weir_pipeline::{Filter, Pipeline};
use weir_runtime::findings::Findings;
use weir_runtime::intake::Rewind;
use weir_runtime::mode::Mode;
use weir_runtime::readiness::Readiness;
use weir_runtime::risk::LiveRisk;
use weir_runtime::rules::LiveRules;
use weir_runtime::snapshots::{Follower, Following};
use weir_runtime::streams::Streams;
use weir_runtime::supervisor::{Supervisor, Waited};
use weir_sdk::Output;
use weir_store::{DataDir, Log};

use super::shown::Shown;
use super::{health_of, log_reader, start_plugins};
use crate::http::status::StatusSources;
use crate::metrics::Metrics;
use crate::settings::Settings;
use crate::{http, signals};

const INTERVAL: Duration = Duration::from_millis(500);

/// Follows the snapshots in `folder` until a signal comes.
pub fn serve(folder: PathBuf, settings: &Settings) -> Result<ExitCode> {
    let server = http::Server::bind(settings.listen, settings.token()?)?;
    let root = &settings.data_dir;
    ensure!(!root.join("snapshots").exists(), "{} is a daemon's own; name another with --data-dir", root.display());
    let dir = Arc::new(DataDir::open(root)?);
    // Threads that are not waited for may write until the process ends, so the lock must last as long.
    std::mem::forget(dir.clone());
    // The parts that would read events get a log that stays empty.
    let log = Log::open(dir.folder("log")?, u64::MAX)?.view();

    let supervisor = Supervisor::default();
    let threads = supervisor.threads();
    let io = signals::watch(&threads)?;
    let findings = Arc::new(Findings::open(&settings.findings, &dir)?);
    let store = findings.store().clone();
    let streams = Streams::open(
        Mode::Live,
        &dir,
        log.clone(),
        Rewind::default(),
        &settings.filter,
        store.clone(),
        threads.clone(),
    )?;
    let streams = Arc::new(streams);
    let rules = Arc::new(LiveRules::new(streams.clone()));
    let risk = Arc::new(LiveRisk::new(settings.risk.clone()));
    let health = health_of(risk.clone(), streams.clone(), findings.clone());
    let following = Following {
        risk: risk.clone(),
        findings: store,
        streams: streams.clone(),
        rules: rules.clone(),
        health: health.clone(),
    };
    let mut follower = Follower::new(folder, following, log.clone())?;
    let readiness = Readiness::new(follower.intake(), risk.clone(), streams.clone());
    let job_inputs = JobInputs {
        risk: risk.clone(),
        log,
        pipeline: Pipeline::new(Filter::default(), dir.scratch()?),
        streams: streams.clone(),
        read_log: log_reader(settings.clone()),
        readiness: readiness.clone(),
    };
    let plugins = Arc::new(Plugins::new(Mode::Live, dir, job_inputs, threads.clone()));
    if start_plugins(&supervisor, plugins.clone(), settings, health.clone())? == Waited::Interrupted {
        return Ok(ExitCode::SUCCESS);
    }

    let status = StatusSources { health, readiness, intake: follower.intake(), accounts: follower.accounts(), risk };
    let shown = Shown { status, rules, streams, findings, plugins: plugins.clone() };
    server.start(shown.routes(Metrics::default().with(follower.status()), settings), &io)?;

    let daemon = threads.clone();
    let done = threads.spawn("follower", move || {
        loop {
            for (plugin, metrics) in follower.refresh() {
                if let Some(running) = plugins.current().running.get(&plugin) {
                    running.monitor.take_logs_and_metrics(&mut Output { metrics, ..Output::default() });
                }
            }
            if daemon.stops_within(INTERVAL) {
                return Ok(());
            }
        }
    })?;
    _ = supervisor.wait_for(&done)?;
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}
