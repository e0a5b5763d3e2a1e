//! All that a task needs of the settings and the files on the driver.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use weir::cli::Call;
use weir::settings::{Settings, SourceKind};
use weir_decode::Mapping;
use weir_expr::Period;
use weir_host::catalogue::Catalogue;
use weir_host::setup::Setups;
use weir_order::Clock;
use weir_pipeline::{Filter, FilterSettings, Pipeline, Stretch};
use weir_rules::{Engine, RuleFile, Rules};
use weir_runtime::risk::RiskSettings;
use weir_sdk::{Input, Inputs, Stream};
use weir_sources::KafkaSettings;

use super::route::task_of_case;

weir_schemas::words! {
    /// What a job is for.
    #[derive(Default)]
    pub enum Purpose {
        /// The matrix of a DataFrame.
        Risk = "risk",
        /// Its suspects.
        Suspects = "suspects",
        /// Its findings.
        Verify = "verify",
        /// The verdicts on its cases.
        Conform = "conform",
        /// All that a daemon makes of some topics.
        #[default]
        Stream = "stream",
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Plan {
    pub purpose: Purpose,
    pub mapping: Mapping,
    pub filter: FilterSettings,
    pub risk: RiskSettings,
    pub stretch: Stretch,
    pub rules: Vec<RuleFile>,
    pub max_open: usize,
    /// The command line, without its files.
    pub words: Vec<String>,
    /// For `conform`, the model's file or folder, and the files in that.
    pub model: ModelFiles,
    pub sources: BTreeMap<String, Source>,
    pub clock: Clock,
    pub plugins: Vec<PluginStream>,
    pub plugin_path: Vec<PathBuf>,
    /// How many tasks keep a stream's state.
    pub shards: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub kafka: KafkaSettings,
    pub mapping: Mapping,
    pub lateness: Period,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PluginStream {
    pub name: String,
    pub settings: serde_json::Value,
    /// The input that each belongs to, its name and its content.
    pub files: Vec<(String, PathBuf, Vec<u8>)>,
}

impl Plan {
    /// For a command line of the form `COMMAND FLAGS -- [FILE] LOG`.
    pub fn of_command(words: &[String]) -> Result<Self> {
        let (mut settings, stretch) = Call::parse(words)?.options()?;
        let purpose = Purpose::from_word(&words[0]).context("Spark has no such command")?;
        settings.risk.scopes.truncate(1);
        let flags = words.iter().take_while(|&word| word != "--").filter(|word| !word.starts_with("--config="));
        let mut plan = Self { purpose, stretch, words: flags.cloned().collect(), ..Self::of_settings(&settings)? };
        match purpose {
            Purpose::Verify => plan.rules = settings.rules.read()?,
            Purpose::Conform => plan.model = read_model(words[words.len() - 2].as_ref())?,
            _ => {}
        }
        plan.engine().map(|_| plan)
    }

    /// For the Kafka sources, rules and stream plugins of a daemon's `settings`.
    pub fn of_daemon(settings: &Settings, shards: usize) -> Result<Self> {
        settings.validate()?;
        let mut plan = Self { rules: settings.rules.read()?, shards, ..Self::of_settings(settings)? };
        for (name, source) in &settings.sources {
            let SourceKind::Kafka(kafka) = &source.kind else { bail!("sources.{name}: Spark reads only Kafka") };
            let mapping = source.decoder(&settings.mapping)?.mapping().clone();
            let lateness = settings.watermark().lateness[name];
            plan.sources.insert(name.clone(), Source { kafka: kafka.clone(), mapping, lateness });
        }
        ensure!(!plan.sources.is_empty(), "the settings have no Kafka source");
        let config = settings.plugin_config();
        for setup in Setups::new(&Catalogue::discover(&config, &Catalogue::default())?, &config)?.ready {
            let Some(inputs) = setup.check(&settings.risk.scopes)? else { continue };
            let names = setup.plan.stream.iter().flat_map(BTreeMap::keys);
            let files = names.flat_map(|name| inputs.files(name).map(move |file| (name, file)));
            let files = files.map(|(name, file)| (name.clone(), file.path.clone(), file.bytes.clone())).collect();
            plan.plugins.push(PluginStream { name: setup.name().into(), settings: setup.settings.clone(), files });
        }
        plan.engine().map(|_| plan)
    }

    fn of_settings(settings: &Settings) -> Result<Self> {
        let plan = Self {
            mapping: settings.mapping.clone(),
            filter: settings.filter.clone(),
            risk: settings.risk.clone(),
            max_open: settings.rules.max_open,
            clock: settings.clock,
            plugin_path: settings.plugin_path.clone(),
            ..Self::default()
        };
        plan.pipeline().map(|_| plan)
    }

    pub fn pipeline(&self) -> Result<Pipeline> {
        Ok(Pipeline::new(Filter::new(&self.filter)?, std::env::temp_dir()))
    }

    pub fn engine(&self) -> Result<Engine> {
        Ok(Engine::new(Rules::compile(&self.rules)?, self.max_open))
    }

    /// The engine for the instances of one of so many `tasks`.
    pub fn engine_of(&self, task: usize, tasks: usize) -> Result<Engine> {
        Ok(self.engine()?.with_share(move |case| task_of_case(case, tasks) == task))
    }

    /// The streams of its plugins.
    pub fn open_plugins(&self) -> Result<Vec<Box<dyn Stream>>> {
        let settings = Settings { plugin_path: self.plugin_path.clone(), ..Settings::default() };
        let catalogue = Catalogue::discover(&settings.plugin_config(), &Catalogue::default())?;
        let open = |PluginStream { name, settings, files }: &PluginStream| {
            let plugin = catalogue.plugins.get(name).with_context(|| format!("an executor lacks the plugin {name}"))?;
            let mut inputs = Inputs::default();
            files.iter().for_each(|(input, path, bytes)| _ = inputs.add_file(input, path, bytes.clone()));
            plugin.handle.open_stream(settings, &inputs).map_err(Error::from_boxed)
        };
        self.plugins.iter().map(open).collect()
    }

    pub fn has_streams(&self) -> bool {
        !self.rules.is_empty() || !self.plugins.is_empty()
    }

    /// The values of the flag `--key`.
    pub fn keys(&self) -> Vec<String> {
        self.words.iter().filter_map(|word| word.strip_prefix("--key=")).map(String::from).collect()
    }
}

/// The name of a file or folder, and its files by their paths from there on.
type ModelFiles = (PathBuf, Vec<(PathBuf, Vec<u8>)>);

fn read_model(path: &Path) -> Result<ModelFiles> {
    let path = std::path::absolute(path)?;
    let name = PathBuf::from(path.file_name().unwrap_or("models".as_ref()));
    let tree =
        Input::Tree { path: path.clone(), extensions: weir_lpo_verify::live::EXTENSIONS.map(String::from).into() };
    let inputs = weir_host::files::read(&[(String::new(), tree)].into(), &path)?;
    let from_name = |file: &Path| name.iter().chain(file.iter().skip(path.iter().count())).collect();
    let files = inputs.files("").map(|file| (from_name(&file.path), file.bytes.clone())).collect();
    Ok((name, files))
}
