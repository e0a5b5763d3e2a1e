//! `weir source reset`.

use std::process::ExitCode;

use anyhow::{Context, Result};
use weir_runtime::intake::notes;
use weir_sources::StartAt;
use weir_store::{DataDir, Log};

use super::flags::DaemonFlags;
use crate::settings::Settings;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Move a stopped source on, and record the gap. Give the same source flags or --config as to `weir run`
    Reset {
        /// The source: its name in the configuration, or `files` or `kafka` for those given by flags
        name: String,
        /// Where to go on from: earliest, latest or a time
        #[arg(long, value_name = "WHERE")]
        to: StartAt,
        #[command(flatten)]
        daemon: DaemonFlags,
    },
}

pub fn run(Command::Reset { name, to, daemon }: Command, mut settings: Settings) -> Result<ExitCode> {
    daemon.apply(&mut settings)?;
    let source = settings.sources.get(&name).with_context(|| {
        let known = Vec::from_iter(settings.sources.keys());
        format!("there is no source {name:?} among {known:?}; give the same source flags or --config as to `weir run`")
    })?;
    super::run::require_history(&settings)?;
    let dir = DataDir::open(&settings.data_dir)?;
    // With no consumer running to hold on to its history, none may be dropped.
    let mut log = Log::open(dir.folder("log")?, u64::MAX)?;

    let mut source = source
        .build(&settings.mapping, weir_sources::DeployedModels::default())?
        .context("events are sent to this source, so it has no position")?;
    let reset = source.reset(&notes::positions(&log, &name), to)?;
    notes::replace_positions(&mut log, &name, reset.positions);
    let mut account = notes::accounts(&log)?.remove(&name).unwrap_or_default();
    reset.gaps.iter().for_each(|gap| account.record_gap(gap));
    notes::set_account(&mut log, &name, &account)?;
    log.commit()?;

    let gaps: String = reset.gaps.iter().map(|gap| format!("gap: {gap}\n")).collect();
    super::print(format!("{gaps}{name} will go on from {to}.\n").as_bytes())
}
