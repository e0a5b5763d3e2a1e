//! The plugins that the daemon is running, and the change from one configuration's to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use weir_runtime::health::{Health, Problems};
use weir_runtime::mode::Mode;
use weir_runtime::supervisor::Threads;
use weir_runtime::sync::Locked;
use weir_sdk::Inputs;
use weir_store::DataDir;

use crate::catalogue::Catalogue;
use crate::config::PluginConfig;
use crate::jobs::{Job, JobInputs};
use crate::monitor::Monitor;
use crate::setup::{Setup, Setups, fail_if_configured};
use crate::stream;

const HEALTH_INTERVAL: Duration = Duration::from_millis(250);

/// The daemon's plugins.
pub struct Plugins {
    mode: Mode,
    dir: Arc<DataDir>,
    threads: Threads,
    inputs: Arc<JobInputs>,
    current: Mutex<Arc<Generation>>,
}

/// The plugins of one configuration.
#[derive(Default)]
pub struct Generation {
    /// Every plugin that is installed, enabled or not.
    pub catalogue: Catalogue,
    /// Those that run, by name.
    pub running: BTreeMap<String, Arc<Running>>,
    /// Why other enabled ones do not.
    refused: BTreeMap<String, String>,
}

/// One plugin under one section of the settings.
pub struct Running {
    /// Its errors and its own metrics.
    pub monitor: Arc<Monitor>,
    setup: Arc<Setup>,
    jobs: Vec<Arc<Job>>,
}

/// A configuration's plugins, loaded and checked. Nothing has changed until it is applied.
pub struct CheckedPlugins {
    generation: Generation,
    /// The files of each plugin that has a stream.
    streams: BTreeMap<String, Inputs>,
}

impl Plugins {
    /// No plugins yet. Their streams will run among those of `inputs`, and their jobs' outputs be kept in `dir`.
    pub fn new(mode: Mode, dir: Arc<DataDir>, inputs: JobInputs, threads: Threads) -> Self {
        Self { mode, dir, threads, inputs: Arc::new(inputs), current: Mutex::default() }
    }

    /// Starts the plugins of `config`, and the thread that tells `health` of their problems.
    pub fn start(self: &Arc<Self>, config: &PluginConfig, health: Health) -> Result<()> {
        self.apply(self.check(config)?)?;
        let plugins = self.clone();
        self.threads.spawn("plugin-health", move || {
            let mut reported = Problems::new();
            let mut hanging = BTreeSet::new();
            loop {
                reported = plugins.report_health(&health, &reported);
                hanging = plugins.log_hanging_streams(&hanging);
                if plugins.threads.stops_within(HEALTH_INTERVAL) {
                    return Ok(());
                }
            }
        })?;
        Ok(())
    }

    /// Loads the plugins of `config`, and has each check its settings. It runs their code, which may hang.
    pub fn check(&self, config: &PluginConfig) -> Result<CheckedPlugins> {
        let earlier = self.current();
        let catalogue = Catalogue::discover(config, &earlier.catalogue)?;
        let Setups { ready, mut refused } = Setups::new(&catalogue, config)?;
        let mut running = BTreeMap::new();
        let mut streams = BTreeMap::new();
        for setup in ready {
            let name = setup.name().to_owned();
            let unchanged = earlier.running.get(&name).filter(|plugin| plugin.setup.is_same_as(&setup));
            let plugin = unchanged.cloned().map_or_else(|| self.open(setup), Ok)?;
            let Running { setup, monitor, .. } = &*plugin;
            if let Some(why) = monitor.crashes.refusal() {
                refused.insert(name, why);
                continue;
            }
            match monitor.crashes.record_during(|| setup.check(&self.inputs.risk.settings().scopes)) {
                Ok(inputs) => {
                    streams.extend(inputs.map(|inputs| (name.clone(), inputs)));
                    running.insert(name, plugin);
                }
                Err(error) => _ = refused.insert(name.clone(), fail_if_configured(&name, error, config)?),
            }
        }
        Ok(CheckedPlugins { generation: Generation { catalogue, running, refused }, streams })
    }

    /// Makes these the daemon's plugins. Streams go on from their place in the log, so none misses an event.
    pub fn apply(&self, CheckedPlugins { generation, streams }: CheckedPlugins) -> Result<()> {
        let next = Arc::new(generation);
        let earlier = std::mem::replace(&mut *self.current.locked(), next.clone());
        let is_in = |job, generation: &Generation| generation.jobs().any(|other| Arc::ptr_eq(job, other));
        earlier.jobs().filter(|job| !is_in(job, &next)).for_each(|job| job.retire());
        for (name, plugin) in &earlier.running {
            if plugin.setup.plan.stream.is_some() && !streams.contains_key(name) {
                self.inputs.streams.remove(name);
            }
        }
        for (name, inputs) in streams {
            let Running { setup, monitor, .. } = &*next.running[&name];
            self.inputs.streams.start(stream::spec(setup.clone(), inputs, monitor.clone()))?;
        }
        if self.mode == Mode::Live {
            next.jobs().filter(|job| !is_in(job, &earlier)).try_for_each(|job| job.start(&self.threads))?;
        }
        Ok(())
    }

    /// The plugins of the configuration that was applied last.
    pub fn current(&self) -> Arc<Generation> {
        self.current.locked().clone()
    }

    /// What is wrong with a plugin's library, jobs or stream.
    pub fn problem(&self, name: &str) -> Option<String> {
        self.current().problems().remove(name).or_else(|| self.inputs.streams.status(name)?.driver.problem)
    }

    /// Runs the jobs of each plugin that has a section, one after another.
    pub fn run_configured_jobs(&self) {
        let current = self.current();
        let configured = current.running.values().filter(|plugin| plugin.setup.section.is_some());
        for job in configured.flat_map(|plugin| &plugin.jobs) {
            if let Err(error) = job.run() {
                tracing::warn!("job {} wrote nothing: {error:#}", job.name());
            }
        }
    }

    /// Fails if a plugin did not do its part, in a run that was to do everything.
    pub fn ensure_complete(&self) -> Result<()> {
        match self.current().problems().pop_first() {
            Some((name, problem)) => bail!("plugin {name}: {problem}"),
            None => Ok(()),
        }
    }

    fn open(&self, setup: Setup) -> Result<Arc<Running>> {
        let monitor = Arc::new(Monitor::new(&setup, &self.dir.folder("state/plugins")?)?);
        let setup = Arc::new(setup);
        let open = |plan| Job::new(plan, setup.clone(), monitor.clone(), self.inputs.clone(), &self.dir);
        let jobs = setup.plan.jobs.iter().cloned().map(open).collect::<Result<_>>()?;
        Ok(Arc::new(Running { monitor, setup, jobs }))
    }

    /// Brings `health` up to date, given the problems that were last reported.
    fn report_health(&self, health: &Health, reported: &Problems) -> Problems {
        let problems = self.current().problems();
        for name in reported.keys().chain(problems.keys()) {
            health.set_problem(&format!("plugin {name}"), problems.get(name).cloned());
        }
        problems
    }

    /// A stream that hangs cannot log that itself. Logs those that are not `logged` yet, and returns all that hang.
    fn log_hanging_streams(&self, logged: &BTreeSet<String>) -> BTreeSet<String> {
        let mut hanging = BTreeSet::new();
        for name in self.current().running.keys() {
            let status = self.inputs.streams.status(name).map(|stream| stream.driver);
            let stuck = status.filter(|status| status.is_stuck && !status.parked);
            let Some(problem) = stuck.and_then(|status| status.problem) else { continue };
            if !logged.contains(name) {
                tracing::error!("stream {name}: {problem}; the rest goes on, and SIGHUP starts it again");
            }
            hanging.insert(name.clone());
        }
        hanging
    }
}

impl Generation {
    /// The enabled plugins, running or not.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        BTreeSet::from_iter(self.running.keys().chain(self.refused.keys())).into_iter()
    }

    /// The jobs of every running plugin.
    pub fn jobs(&self) -> impl Iterator<Item = &Arc<Job>> {
        self.running.values().flat_map(|plugin| &plugin.jobs)
    }

    /// What is wrong with each plugin's library or jobs. The runtime reports on streams.
    fn problems(&self) -> Problems {
        let mut problems = self.refused.clone();
        for (job, problem) in self.jobs().filter_map(|job| Some((job, job.problem()?))) {
            let problem = format!("job {}: {problem}", job.name());
            problems.entry(job.plugin().into()).and_modify(|all| *all += &format!("; {problem}")).or_insert(problem);
        }
        problems
    }
}
