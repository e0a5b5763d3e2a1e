//! `weir init`: looks at a sample of the user's events and writes a commented configuration.

mod template;
mod topic;
mod trial;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use weir_decode::{Mapping, Sample};
use weir_report::escape;
use weir_sources::{KafkaSettings, RegistrySettings};

use self::trial::Trial;
use crate::settings::{Settings, SourceKind};

#[derive(clap::Args)]
pub struct Args {
    /// Files, globs or folders of Parquet that hold your events
    #[arg(value_name = "FILE", required_unless_present_any = ["kafka", "source"], conflicts_with = "kafka")]
    files: Vec<String>,
    /// Kafka brokers to take the sample from
    #[arg(long, value_name = "BROKERS", requires = "topic")]
    kafka: Option<String>,
    /// The topic that holds your events, or a pattern; may be repeated
    #[arg(long, value_delimiter = ',', requires = "kafka")]
    topic: Vec<String>,
    /// The address of the schema registry, for Avro or Protobuf
    #[arg(long, value_name = "URL", requires = "kafka")]
    registry: Option<String>,
    /// An Avro schema or a .proto file, if there is no registry
    #[arg(long, value_name = "FILE", requires = "kafka", conflicts_with = "registry")]
    schema: Option<PathBuf>,
    /// Take the sample from this Kafka source of the configuration, with its credentials
    #[arg(long, value_name = "NAME", conflicts_with_all = ["kafka", "files"])]
    source: Option<String>,
    /// Write the configuration to this new file, and not to stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    mapping: Mapping,
}

/// Where the events are.
enum Origin {
    /// By absolute path, so that the configuration may be kept anywhere.
    Files(Vec<String>),
    Kafka(Box<KafkaSettings>),
}

pub fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let origin = args.origin(settings)?;
    let Args { output, mapping, .. } = args;
    let (guess, trial) = match &origin {
        Origin::Files(patterns) => {
            let guess = Sample::of_logs(patterns)?.guess(&mapping);
            let trial = Trial::of_logs(patterns, &guess);
            (guess, trial)
        }
        Origin::Kafka(settings) => {
            let messages = topic::first_messages(settings)?;
            let guess = Sample::of_messages(messages.clone()).guess(&mapping);
            let trial = Trial::of_messages(&messages, &guess);
            (guess, trial)
        }
    };
    let trial = trial.map_err(|error| match guess.mapping == mapping {
        true => error,
        false => anyhow!("{error}. That was with the best guess, {}; flags overrule it", guess.mapping.as_flags()),
    })?;
    tracing::info!("the sample gives {}", trial.summary());
    trial.preview().lines().for_each(weir_sdk::say);
    trial.doubts.iter().for_each(|doubt| tracing::warn!("{}", escape::terminal(doubt)));
    let text = template::configuration(&origin, &guess, &trial);
    let Some(path) = output else {
        crate::output::print(text.as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    };
    let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot create {}", path.display()))?;
    tracing::info!("wrote {0}; read it over, then start with `weir run --config {0}`", path.display());
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn origin(&self, settings: &Settings) -> Result<Origin> {
        if let Some(name) = &self.source {
            let Some(SourceKind::Kafka(kafka)) = settings.sources.get(name).map(|source| &source.kind) else {
                bail!("the configuration has no Kafka source {name:?}; name its file with --config");
            };
            return Ok(Origin::Kafka(KafkaSettings::clone(kafka).into()));
        }
        let Some(brokers) = self.kafka.clone() else {
            return Ok(Origin::Files(self.files.iter().map(|pattern| absolute(pattern)).collect::<Result<_>>()?));
        };
        Ok(Origin::Kafka(Box::new(KafkaSettings {
            registry: self.registry.clone().map(|url| RegistrySettings { url, ..RegistrySettings::default() }),
            schema: self.schema.as_deref().map(std::path::absolute).transpose()?,
            ..KafkaSettings::new(brokers, self.topic.clone())
        })))
    }
}

/// A glob for the same files, wherever it is used.
fn absolute(pattern: &str) -> Result<String> {
    ensure!(pattern != "-", "a configuration names its files, so give a file and not standard input");
    let escaped = |path: &Path| PathBuf::from(glob::Pattern::escape(&path.to_string_lossy()));
    let path = Path::new(pattern);
    let pattern = match path {
        _ if path.is_dir() => escaped(path).join(dataset_glob(path)?),
        _ if path.is_file() => escaped(path),
        _ => path.into(),
    };
    Ok(escaped(&std::env::current_dir()?).join(pattern).to_string_lossy().into())
}

/// What matches the files of the dataset in `folder`, and those of later partitions.
fn dataset_glob(folder: &Path) -> Result<String> {
    let files = weir_decode::dataset_files(folder)?;
    let parts = files[0].strip_prefix(folder)?.iter().map(|part| part.to_string_lossy());
    let glob = parts.map(|part| match part.split_once('=') {
        Some((column, _)) => format!("{}=*", glob::Pattern::escape(column)),
        None if part.ends_with(".parquet") => "*.parquet".into(),
        None => "part-*".into(),
    });
    Ok(Vec::from_iter(glob).join("/"))
}
