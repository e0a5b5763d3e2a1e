//! `weir run`, `weir rebuild`, `weir demo` and `weir serve`: the ways to start the daemon.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use weir_runtime::mode::Mode;

use super::flags::{DaemonFlags, GlobalFlags, data_dir_parser};
use crate::daemon::{self, Launch, Reread};
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct RunArgs {
    /// The address of the web page, API and metrics; 127.0.0.1:9347 by default
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Catch up, write a snapshot and exit. Nothing is served unless --listen is given
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    daemon: DaemonFlags,
}

#[derive(clap::Args)]
pub struct RebuildArgs {
    #[command(flatten)]
    daemon: DaemonFlags,
}

#[derive(clap::Args)]
pub struct DemoArgs {
    /// The address of the web page, API and metrics; 127.0.0.1:9347 by default
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
}

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The folder of snapshots, which holds `latest`; `snapshots` in the settings' data_dir by default
    folder: Option<PathBuf>,
    /// The address of the web page, API and metrics; 127.0.0.1:9347 by default
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Where it keeps what it has pushed, and the outputs of jobs; `serve` in the settings' data_dir by default
    #[arg(long, value_name = "DIR", value_parser = data_dir_parser())]
    data_dir: Option<PathBuf>,
}

pub fn serve(args: ServeArgs, settings: Settings) -> Result<ExitCode> {
    settings.validate()?;
    let folder = args.folder.unwrap_or_else(|| settings.data_dir.join("snapshots"));
    let data_dir = args.data_dir.unwrap_or_else(|| settings.data_dir.join("serve"));
    daemon::serve(folder, &Settings { data_dir, listen: args.listen.unwrap_or(settings.listen), ..settings })
}

pub fn run(args: RunArgs, mut settings: Settings, global: &GlobalFlags) -> Result<ExitCode> {
    args.daemon.apply(&mut settings)?;
    daemon::run(Launch {
        reread: reread(global, &args.daemon),
        mode: if args.once { Mode::Once } else { Mode::Live },
        listen: args.listen.or((!args.once).then_some(settings.listen)),
        sources: settings.build_sources()?,
        settings,
    })
}

pub fn rebuild(args: &RebuildArgs, mut settings: Settings, global: &GlobalFlags) -> Result<ExitCode> {
    args.daemon.apply(&mut settings)?;
    require_history(&settings)?;
    let reread = reread(global, &args.daemon);
    daemon::run(Launch { reread, mode: Mode::Rebuild, listen: None, sources: Vec::new(), settings })
}

/// Keeps a command that works on a data directory from making a new one out of a misspelt path.
pub fn require_history(settings: &Settings) -> Result<()> {
    let dir = &settings.data_dir;
    ensure!(
        weir_store::DataDir::exists(dir),
        "{} holds no history; name the data directory with --data-dir",
        dir.display()
    );
    Ok(())
}

pub fn demo(args: &DemoArgs, settings: Settings) -> Result<ExitCode> {
    let folder = tempfile::Builder::new().prefix("weir-demo-").tempdir()?;
    let listen = args.listen.or(Some(settings.listen));
    let settings = Settings {
        api_token: settings.api_token,
        findings: settings.findings,
        ..crate::demo::settings(folder.path())?
    };
    daemon::run(Launch {
        mode: Mode::Live,
        listen,
        sources: vec![("shop".into(), crate::demo::source()?)],
        settings: settings.clone(),
        reread: Box::new(move || Ok(settings.clone())),
    })
}

fn reread(global: &GlobalFlags, daemon: &DaemonFlags) -> Reread {
    let global = global.clone();
    let daemon = daemon.clone();
    Box::new(move || {
        let mut settings = global.settings()?;
        daemon.apply(&mut settings)?;
        Ok(settings)
    })
}

/// Takes `localhost:9347` as well as a literal address.
fn address(text: &str) -> Result<SocketAddr, String> {
    let literal = text.strip_prefix("localhost:").map_or(text.into(), |port| format!("127.0.0.1:{port}"));
    literal.parse().map_err(|_| "expected an address and a port, such as 127.0.0.1:9347".into())
}
