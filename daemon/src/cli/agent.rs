//! `weir agent`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use bytesize::ByteSize;
use weir_runtime::sync::Locked;
use weir_sources::Server;
use weir_store::DataDir;

use crate::agent::{self, Launch};
use crate::settings::Settings;
use crate::signals;

#[derive(clap::Args)]
pub struct Args {
    /// The daemon, such as http://weir.example:9347. Its token is taken from WEIR_API_TOKEN or api_token
    #[arg(long, value_name = "URL")]
    to: String,
    /// The daemon's name for this agent: a section [sources.NAME] of its settings, with type = "agent"
    #[arg(long)]
    name: String,
    /// Where the buffer and the sources' positions are kept; weir-data by default
    #[arg(long, value_name = "DIR", value_parser = super::flags::data_dir_parser())]
    data_dir: Option<PathBuf>,
    /// How much may wait on disk for the daemon. Beyond it, the sources wait
    #[arg(long, value_name = "SIZE", default_value = "1GiB")]
    max_buffer: ByteSize,
    /// Forward what there is and exit
    #[arg(long)]
    once: bool,
}

pub fn run(Args { to, name, data_dir, max_buffer, once }: Args, settings: &Settings) -> Result<ExitCode> {
    let daemon = Server::new(&to, settings.token()?).map_err(|why| anyhow!("--to: {why}"))?;
    let sources = settings.build_sources()?;
    ensure!(!sources.is_empty(), "an agent needs a --config file with at least one [sources.NAME] to read");
    let dir = DataDir::open(data_dir.as_ref().unwrap_or(&settings.data_dir))?;

    let (running, stop) = crossbeam_channel::bounded(0);
    let running = std::sync::Arc::new(std::sync::Mutex::new(Some(running)));
    let runtime = signals::on_stop_signal(move || drop(running.locked().take()))?;
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));

    agent::run(Launch { sources, dir, daemon, name, max_buffer: max_buffer.as_u64().max(1), once }, &stop)?;
    Ok(ExitCode::SUCCESS)
}
