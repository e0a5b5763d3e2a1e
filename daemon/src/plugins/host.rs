//! The plugins that the daemon is running, and the change from one configuration's to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use crossbeam_channel::RecvTimeoutError;
use weir_sdk::Inputs;

use super::catalogue::Catalogue;
use super::jobs::Job;
use super::monitor::Monitor;
use super::setup::{Setup, Setups, excuse};
use super::stream;
use crate::engine::{Hub, Locked, Mode};
use crate::settings::Settings;

const HEALTH_INTERVAL: Duration = Duration::from_millis(250);

/// The daemon's plugins.
#[derive(Default)]
pub struct Plugins {
    current: Mutex<Arc<Generation>>,
}

/// The plugins of one configuration.
#[derive(Default)]
pub(super) struct Generation {
    pub catalogue: Catalogue,
    pub running: BTreeMap<String, Arc<Running>>,
    /// Why others are not.
    pub refused: BTreeMap<String, String>,
}

pub(super) struct Running {
    pub setup: Arc<Setup>,
    pub monitor: Arc<Monitor>,
    pub jobs: Vec<Arc<Job>>,
}

/// A configuration's plugins, loaded and checked. Nothing has changed until it is applied.
pub struct Prepared {
    generation: Generation,
    /// The files of each plugin that has a stream.
    streams: BTreeMap<String, Inputs>,
}

impl Plugins {
    /// Starts the plugins of the daemon's settings, and the thread that reports their health.
    pub fn start(hub: &Arc<Hub>) -> Result<()> {
        Prepared::new(hub, &hub.settings)?.apply(hub)?;
        let watched = hub.clone();
        hub.spawn("plugin-health", move || {
            let (mut reported, mut hanging) = (BTreeMap::new(), BTreeSet::new());
            loop {
                reported = report_health(&watched, &reported);
                hanging = log_hanging_streams(&watched, &hanging);
                if watched.stop.recv_timeout(HEALTH_INTERVAL) != Err(RecvTimeoutError::Timeout) {
                    return Ok(());
                }
            }
        })?;
        Ok(())
    }

    /// Runs the jobs of each plugin that has a section, one after another.
    pub fn run_configured_jobs(hub: &Arc<Hub>) -> Result<()> {
        let current = hub.plugins.current();
        let configured = current.running.values().filter(|plugin| plugin.setup.section.is_some());
        for job in configured.flat_map(|plugin| &plugin.jobs) {
            if let Err(error) = job.run(hub) {
                tracing::warn!("job {} wrote nothing: {error:#}", job.name());
            }
        }
        Ok(())
    }

    /// Ends a run that was to do everything: fails if a plugin did not do its part.
    pub fn conclude(&self) -> Result<()> {
        match self.current().problems().pop_first() {
            Some((name, problem)) => bail!("plugin {name}: {problem}"),
            None => Ok(()),
        }
    }

    pub(super) fn current(&self) -> Arc<Generation> {
        self.current.locked().clone()
    }
}

impl Generation {
    /// The enabled plugins, running or not.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        BTreeSet::from_iter(self.running.keys().chain(self.refused.keys())).into_iter()
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Arc<Job>> {
        self.running.values().flat_map(|plugin| &plugin.jobs)
    }

    /// What is wrong with each plugin's library or jobs. Verification reports on streams.
    pub fn problems(&self) -> BTreeMap<String, String> {
        let mut problems = self.refused.clone();
        for (job, problem) in self.jobs().filter_map(|job| Some((job, job.problem()?))) {
            let problem = format!("job {}: {problem}", job.name());
            problems.entry(job.plugin().into()).and_modify(|all| *all += &format!("; {problem}")).or_insert(problem);
        }
        problems
    }
}

impl Prepared {
    pub fn new(hub: &Hub, settings: &Settings) -> Result<Self> {
        let earlier = hub.plugins.current();
        let catalogue = Catalogue::discover(&settings.plugin_path, &earlier.catalogue)?;
        let Setups { ready, mut refused } = Setups::new(&catalogue, settings)?;
        let (mut running, mut streams) = (BTreeMap::new(), BTreeMap::new());
        for setup in ready {
            let name = setup.name().to_owned();
            let unchanged = earlier.running.get(&name).filter(|plugin| plugin.setup.is_same_as(&setup));
            let plugin = unchanged.cloned().map_or_else(|| Running::new(hub, setup), Ok)?;
            let Running { setup, monitor, .. } = &*plugin;
            if let Some(why) = monitor.crashes.bar() {
                refused.insert(name, why);
                continue;
            }
            match monitor.crashes.blame(|| setup.try_out(&hub.settings.risk.scopes)) {
                Ok(inputs) => {
                    streams.extend(inputs.map(|inputs| (name.clone(), inputs)));
                    running.insert(name, plugin);
                }
                Err(error) => _ = refused.insert(name.clone(), excuse(&name, error, settings)?),
            }
        }
        Ok(Self { generation: Generation { catalogue, running, refused }, streams })
    }

    /// Makes these the daemon's plugins. Streams go on from their place in the log, so none misses an event.
    pub fn apply(self, hub: &Arc<Hub>) -> Result<()> {
        let next = Arc::new(self.generation);
        let earlier = std::mem::replace(&mut *hub.plugins.current.locked(), next.clone());
        let is_in = |job, generation: &Generation| generation.jobs().any(|other| Arc::ptr_eq(job, other));
        earlier.jobs().filter(|job| !is_in(job, &next)).for_each(|job| job.retire());
        for (name, plugin) in &earlier.running {
            if plugin.setup.plan.stream.is_some() && !self.streams.contains_key(name) {
                hub.verification.remove_stream(name);
            }
        }
        for (name, inputs) in self.streams {
            let Running { setup, monitor, .. } = &*next.running[&name];
            hub.verification.set_stream(stream::spec(setup.clone(), inputs, monitor.clone()))?;
        }
        if hub.mode == Mode::Live {
            next.jobs().filter(|job| !is_in(job, &earlier)).try_for_each(|job| job.start(hub))?;
        }
        Ok(())
    }
}

impl Running {
    fn new(hub: &Hub, setup: Setup) -> Result<Arc<Self>> {
        let monitor = Arc::new(Monitor::new(&setup, &hub.dir.folder("state/plugins")?)?);
        let setup = Arc::new(setup);
        let jobs = setup.plan.jobs.iter().map(|job| Job::new(hub, job.clone(), setup.clone(), monitor.clone()));
        Ok(Arc::new(Self { jobs: jobs.collect::<Result<_>>()?, setup, monitor }))
    }
}

/// Brings `/healthz` up to date, given the problems that were last reported.
fn report_health(hub: &Hub, reported: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let problems = hub.plugins.current().problems();
    for name in reported.keys().chain(problems.keys()) {
        hub.set_problem(&format!("plugin {name}"), problems.get(name).cloned());
    }
    problems
}

/// A stream that hangs cannot log that itself. Gives those that hang now, having been given those already `logged`.
fn log_hanging_streams(hub: &Hub, logged: &BTreeSet<String>) -> BTreeSet<String> {
    let mut hanging = BTreeSet::new();
    for name in hub.plugins.current().running.keys() {
        let stuck = hub.verification.status(name).filter(|stream| stream.is_stuck && !stream.parked);
        let Some(problem) = stuck.and_then(|stream| stream.problem) else { continue };
        if !logged.contains(name) {
            tracing::error!("stream {name}: {problem}; the rest goes on, and SIGHUP starts it again");
        }
        hanging.insert(name.clone());
    }
    hanging
}
