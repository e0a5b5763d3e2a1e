//! A plugin together with its settings, and what those ask the daemon to run.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use weir_expr::{Period, Schedule, Zone};
use weir_risk::Scope;
use weir_sdk::{Input, Inputs, Job, Plan};
use xxhash_rust::xxh3::xxh3_64;

use crate::catalogue::{Catalogue, Installed};
use crate::config::{PluginConfig, Section};
use crate::{files, overdue};

const DEFAULT_KEEP: usize = 30;
const DEFAULT_STALL: Period = Period::from_secs(3600);

/// A plugin whose settings have been checked.
pub struct Setup {
    /// The plugin.
    pub plugin: Arc<Installed>,
    /// Its section as written, if it has one.
    pub section: Option<Section>,
    /// The keys that are the plugin's and not the host's.
    pub settings: Value,
    /// The folder that relative paths start from.
    pub base: PathBuf,
    /// The stream and jobs that the settings ask for.
    pub plan: Plan,
    /// By job, for those that have one.
    pub schedules: BTreeMap<String, Schedule>,
    /// The time zone of the schedules.
    pub zone: Zone,
    /// How many runs of each job stay on disk.
    pub keep: usize,
    /// How long a job may run before it is reported as hanging.
    pub stall_after: Period,
}

/// The enabled plugins, and a message for each that cannot run through no fault of the configuration.
pub struct Setups {
    /// Those whose settings are sound.
    pub ready: Vec<Setup>,
    /// Why the others cannot run, by name.
    pub refused: BTreeMap<String, String>,
}

impl Setups {
    /// Gives each plugin its section. A mistake in any is an error.
    pub fn new(catalogue: &Catalogue, config: &PluginConfig) -> Result<Self> {
        let PluginConfig { sections, base, .. } = config;
        let is_known = |name: &&String| catalogue.plugins.contains_key(*name) || catalogue.refused.contains_key(*name);
        if let Some(name) = sections.keys().find(|name| !is_known(name)) {
            let known = Vec::from_iter(catalogue.plugins.keys().map(String::as_str)).join(", ");
            bail!("plugins.{name}: no such plugin is linked or on `plugin_path` (found: {known})");
        }
        let is_enabled = |name: &str| sections.get(name).and_then(|keys| keys.get("enabled")) != Some(&false.into());

        let mut setups = Self { ready: Vec::new(), refused: catalogue.refused.clone() };
        setups.refused.retain(|name, _| is_enabled(name));
        for (name, plugin) in catalogue.plugins.iter().filter(|(name, _)| is_enabled(name)) {
            match overdue::log_if_overdue(name, || Setup::new(plugin.clone(), sections.get(name), base)) {
                Ok(setup) => setups.ready.push(setup),
                Err(error) => _ = setups.refused.insert(name.clone(), fail_if_configured(name, error, config)?),
            }
        }
        let mut names = BTreeSet::new();
        for setup in &setups.ready {
            for Job { name, .. } in &setup.plan.jobs {
                ensure!(names.insert(name), "plugins.{}: another job is already called `{name}`", setup.name());
            }
        }
        Ok(setups)
    }
}

impl Setup {
    fn new(plugin: Arc<Installed>, section: Option<&Section>, base: &Path) -> Result<Self> {
        let mut keys = section.cloned().unwrap_or_default();
        take::<bool>(&mut keys, "enabled")?;
        let schedule = take::<Schedule>(&mut keys, "schedule")?;
        let zone = take::<Zone>(&mut keys, "timezone")?.unwrap_or_default();
        let keep = take(&mut keys, "keep")?.map_or(DEFAULT_KEEP, NonZeroUsize::get);
        let stall_after = take(&mut keys, "stall_after")?.unwrap_or(DEFAULT_STALL);

        let mut settings = Value::Object(keys);
        let plan = plugin.handle.plan(&settings).map_err(Error::from_boxed)?;
        ensure!(schedule.is_none() || !plan.jobs.is_empty(), "`schedule` is set, but these settings ask for no job");
        let mut schedules = BTreeMap::new();
        for job in &plan.jobs {
            ensure!(files::is_plain_name(&job.name), "\"{}\" cannot be the name of a job", job.name);
            let default = job.schedule.as_deref().map(str::parse).transpose()?;
            if let Some(schedule) = schedule.clone().or(default) {
                schedules.insert(job.name.clone(), schedule.in_zone(zone.clone()));
            }
        }
        // So that moving a line of the configuration does not change the fingerprint.
        settings.sort_all_objects();
        Ok(Self {
            plugin,
            section: section.cloned(),
            settings,
            base: base.into(),
            plan,
            schedules,
            zone,
            keep,
            stall_after,
        })
    }

    /// The plugin's name.
    pub fn name(&self) -> &str {
        &self.plugin.manifest.name
    }

    /// Whether it is the same code under the same section.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.plugin.origin == other.plugin.origin && self.section == other.section
    }

    /// A hash of the plugin's own settings.
    pub fn fingerprint(&self) -> u64 {
        xxh3_64(self.settings.to_string().as_bytes())
    }

    /// Has the plugin open its stream and check each job's files. Gives the stream's files, if there is a stream.
    pub fn check(&self, scopes: &[Scope]) -> Result<Option<Inputs>> {
        overdue::log_if_overdue(self.name(), || self.open_and_check(scopes))
    }

    fn open_and_check(&self, scopes: &[Scope]) -> Result<Option<Inputs>> {
        let handle = self.plugin.handle;
        let stream_inputs = self.plan.stream.as_ref().map(|wanted| files::read(wanted, &self.base)).transpose()?;
        if let Some(inputs) = &stream_inputs {
            handle.open_stream(&self.settings, inputs).map_err(Error::from_boxed)?;
        }
        for job in &self.plan.jobs {
            job.inputs.values().try_for_each(|input| self.check_input(input, scopes))?;
            let inputs = files::read(&job.inputs, &self.base)?;
            handle.check_job(&self.settings, &job.name, &inputs).map_err(Error::from_boxed)?;
        }
        Ok(stream_inputs)
    }

    fn check_input(&self, input: &Input, scopes: &[Scope]) -> Result<()> {
        match input {
            Input::Matrix { scope: Some(scope), .. } if !scopes.iter().any(|kept| kept.as_str() == scope) => {
                bail!("the scope \"{scope}\" is not among risk.scopes")
            }
            Input::StreamTable { table } if self.plan.stream.is_none() => {
                bail!("a job needs the table `{table}` of a stream that is not started")
            }
            Input::Log { path } => {
                let path = self.base.join(path);
                path.metadata().map(drop).with_context(|| format!("cannot read {}", path.display()))
            }
            _ => Ok(()),
        }
    }
}

/// If the plugin has a section, its error is a mistake in the configuration and is returned as one. Otherwise it only
/// keeps that plugin from running, and is returned as the reason.
pub(crate) fn fail_if_configured(plugin: &str, error: Error, config: &PluginConfig) -> Result<String> {
    if config.sections.contains_key(plugin) {
        return Err(error.context(format!("plugins.{plugin}")));
    }
    Ok(format!("{error:#}"))
}

fn take<T: DeserializeOwned>(keys: &mut Section, key: &'static str) -> Result<Option<T>> {
    keys.shift_remove(key).map(serde_json::from_value).transpose().context(key)
}
