//! `weir init`: looks at a sample of the user's events and writes a commented configuration.

mod template;
mod topic;
mod trial;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use weir_decode::{Mapping, Sample};
use weir_sources::KafkaSettings;

use self::trial::Trial;

#[derive(clap::Args)]
pub struct Args {
    /// Files or globs that hold your events
    #[arg(value_name = "FILE", required_unless_present = "kafka", conflicts_with = "kafka")]
    files: Vec<String>,
    /// Kafka brokers to take the sample from
    #[arg(long, value_name = "BROKERS", requires = "topic")]
    kafka: Option<String>,
    /// The topic that holds your events; may be repeated
    #[arg(long, value_delimiter = ',', requires = "kafka")]
    topic: Vec<String>,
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
    Kafka(KafkaSettings),
}

pub fn run(Args { files, kafka, topic, output, mapping }: Args) -> Result<ExitCode> {
    let origin = match kafka {
        Some(brokers) => Origin::Kafka(KafkaSettings::new(brokers, topic)),
        None => Origin::Files(files.iter().map(|pattern| absolute(pattern)).collect::<Result<_>>()?),
    };
    let (guess, trial) = match &origin {
        Origin::Files(patterns) => {
            let guess = Sample::of_logs(patterns)?.guess(&mapping);
            let trial = Trial::of_logs(patterns, &guess.mapping)?;
            (guess, trial)
        }
        Origin::Kafka(settings) => {
            let messages = topic::first_messages(settings)?;
            let guess = Sample::of_messages(messages.clone()).guess(&mapping);
            let trial = Trial::of_messages(&messages, &guess.mapping)?;
            (guess, trial)
        }
    };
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

fn absolute(pattern: &str) -> Result<String> {
    ensure!(pattern != "-", "a configuration names its files, so give a file and not standard input");
    let folder = glob::Pattern::escape(&std::env::current_dir()?.to_string_lossy());
    let pattern = if Path::new(pattern).is_file() { glob::Pattern::escape(pattern) } else { pattern.into() };
    Ok(Path::new(&folder).join(pattern).to_string_lossy().into())
}
