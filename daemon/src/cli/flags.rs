//! Groups of flags that several commands share. Each overrides the settings.

use std::mem::take;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use serde_json::json;
use weir_decode::Mapping;
use weir_expr::{Period, Zone};
use weir_pipeline::{FilterSettings, Stretch};
use weir_risk::Scope;
use weir_schemas::Time;
use weir_sources::{FileSettings, KafkaSettings, StartAt};

use crate::logging::{LogFormat, LogLevel};
use crate::settings::{Settings, SourceKind, SourceSettings, local_folder};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Settings", next_display_order = 900)]
pub struct GlobalFlags {
    /// The configuration file
    #[arg(long, short, global = true, value_name = "FILE", env = "WEIR_CONFIG")]
    pub config: Option<PathBuf>,
    /// How weir's own log is written
    #[arg(long, global = true, value_name = "FORMAT", hide_short_help = true)]
    log_format: Option<LogFormat>,
    /// The least that is logged
    #[arg(long, global = true, value_name = "LEVEL", hide_short_help = true)]
    log_level: Option<LogLevel>,
}

impl GlobalFlags {
    /// The settings of the file, the environment and these flags.
    pub fn settings(&self) -> Result<Settings> {
        let flags = [("log_format", json!(self.log_format)), ("log_level", json!(self.log_level))];
        Settings::load(self.config.as_deref(), &flags)
    }
}

// The flags of every command that reads logs.
#[derive(Clone, clap::Args)]
pub struct LogFlags {
    #[command(flatten)]
    mapping: Mapping,
    #[command(flatten)]
    filter: FilterSettings,
}

impl LogFlags {
    pub fn apply(&self, settings: &mut Settings) {
        let sources = settings.sources.values_mut().map(|source| &mut source.mapping);
        for mapping in sources.chain([&mut settings.mapping]) {
            *mapping = self.mapping.clone().or(take(mapping));
        }
        settings.filter = self.filter.clone().or(take(&mut settings.filter));
    }
}

// The flags of every command that counts overlaps.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Counting overlaps")]
pub struct MatrixFlags {
    /// Which pairs of executions count; cross-case by default. The daemon takes several
    #[arg(long, value_delimiter = ',', value_parser = scope_parser())]
    pub scope: Vec<Scope>,
    /// The share of its duration by which an execution is padded at each end; 0.1 by default
    #[arg(long, value_name = "SHARE")]
    factor: Option<f64>,
    /// The most activities to accept
    #[arg(long, value_name = "N", hide_short_help = true)]
    max_activities: Option<usize>,
    /// The most non-zero cells to accept
    #[arg(long, value_name = "N", hide_short_help = true)]
    max_cells: Option<usize>,
}

impl MatrixFlags {
    pub fn apply(&self, settings: &mut Settings) {
        let risk = &mut settings.risk;
        override_with(Some(self.scope.clone()).filter(|scopes| !scopes.is_empty()), &mut risk.scopes);
        override_with(self.factor, &mut risk.factor);
        override_with(self.max_activities, &mut risk.max_activities);
        override_with(self.max_cells, &mut risk.max_cells);
    }

    /// The same for a command that gives one matrix.
    pub fn apply_for_one(&self, settings: &mut Settings) -> Result<()> {
        ensure!(self.scope.len() <= 1, "this command gives one matrix, so it takes one --scope");
        self.apply(settings);
        Ok(())
    }
}

// The flags of every command that takes the executions of a stretch of time.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Choosing a stretch of time")]
pub struct StretchFlags {
    /// Only executions that end at or after this time, such as 2026-01-05 or 2026-01-05T18:00:00Z
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only executions that end at or before this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Only executions that end this close to the newest, such as `7d`
    #[arg(long, value_name = "LENGTH", conflicts_with_all = ["since", "until"])]
    window: Option<Period>,
}

impl StretchFlags {
    pub fn stretch(&self, settings: &Settings) -> Result<Stretch> {
        let time = |flag, text: &Option<String>| text.as_deref().map(|text| time(flag, text, settings)).transpose();
        let window = self.window.map(Period::micros);
        Ok(Stretch { since: time("since", &self.since)?, until: time("until", &self.until)?, window })
    }
}

// The flags of the daemon, and of the commands that work on its data directory.
#[derive(Clone, clap::Args)]
pub struct DaemonFlags {
    /// Files or globs to follow, as the source `files`; `-` is standard input
    #[arg(value_name = "FILE")]
    files: Vec<String>,
    /// Kafka brokers to read from, as the source `kafka`
    #[arg(long, value_name = "BROKERS", requires = "topic")]
    kafka: Option<String>,
    /// A topic to read; may be repeated
    #[arg(long, value_delimiter = ',', requires = "kafka")]
    topic: Vec<String>,
    /// Where to begin in a topic that was never read: earliest (the default), latest or a time
    #[arg(long, value_name = "WHERE")]
    from: Option<StartAt>,
    /// A rules file, or a folder of them, in place of those in the settings; may be repeated
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
    /// A Petri net or BPMN model to check each case against, as `plugins.lpo-verify.model`
    #[arg(long, value_name = "FILE")]
    net: Option<PathBuf>,
    /// Where history, checkpoints and snapshots are kept; weir-data by default
    #[arg(long, value_name = "DIR", value_parser = data_dir_parser())]
    data_dir: Option<PathBuf>,
    /// The windows that metrics and snapshots have, such as `1d,7d`
    #[arg(long, value_name = "LENGTH", value_delimiter = ',')]
    window: Vec<Period>,
    #[command(flatten)]
    matrix: MatrixFlags,
    #[command(flatten)]
    log: LogFlags,
}

impl DaemonFlags {
    pub fn apply(&self, settings: &mut Settings) -> Result<()> {
        override_with(self.data_dir.clone(), &mut settings.data_dir);
        override_with(Some(self.rules.clone()).filter(|paths| !paths.is_empty()), &mut settings.rules.paths);
        if !self.files.is_empty() {
            let files = SourceKind::File(FileSettings { paths: self.files.clone() });
            settings.sources.insert("files".into(), SourceSettings::new(files));
        }
        if let Some(brokers) = &self.kafka {
            let kafka = SourceKind::Kafka(KafkaSettings::new(brokers.clone(), self.topic.clone()));
            let source = settings.sources.entry("kafka".into()).or_insert(SourceSettings::new(kafka));
            let SourceKind::Kafka(kafka) = &mut source.kind else {
                bail!("--kafka: the source `kafka` is of another type")
            };
            kafka.brokers = brokers.clone();
            kafka.topics = self.topic.clone();
        }
        for source in settings.sources.values_mut() {
            if let SourceKind::Kafka(kafka) = &mut source.kind {
                override_with(self.from, &mut kafka.from);
            }
        }
        if let Some(net) = &self.net {
            let model = serde_json::to_value(std::path::absolute(net)?)?;
            settings.plugins.entry("lpo-verify".into()).or_default().insert("model".into(), model);
        }
        override_with(Some(self.window.clone()).filter(|windows| !windows.is_empty()), &mut settings.risk.windows);
        self.matrix.apply(settings);
        self.log.apply(settings);
        settings.validate()
    }
}

/// A time with an offset, or a date or local time in `--timezone`.
pub fn time(flag: &str, text: &str, settings: &Settings) -> Result<Time> {
    let zone: Zone = settings.mapping.timezone.as_deref().map(str::parse).transpose()?.unwrap_or_default();
    zone.time(text).map_err(|why| anyhow!("--{flag} {why}"))
}

fn override_with<T>(flag: Option<T>, setting: &mut T) {
    if let Some(value) = flag {
        *setting = value;
    }
}

pub fn data_dir_parser() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(local_folder)
}

fn scope_parser() -> impl TypedValueParser<Value = Scope> {
    PossibleValuesParser::new(Scope::ALL.iter().map(|scope| scope.as_str()))
        .try_map(|word| Scope::from_word(&word).ok_or("no such scope"))
}
