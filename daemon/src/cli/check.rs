//! `weir check`.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use weir_decode::Decoder;
use weir_pipeline::Filter;

use super::flags::DaemonFlags;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// Draw the rules: each as a file in this folder, or the only one in this .svg file
    #[arg(long, value_name = "PATH")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    daemon: DaemonFlags,
}

pub fn run(args: &Args, mut settings: Settings) -> Result<ExitCode> {
    args.daemon.apply(&mut settings)?;
    Decoder::new(&settings.mapping)?;
    Filter::new(&settings.filter)?;
    crate::http::Guard::new(settings.listen, settings.token()?)?;
    settings.findings.targets()?;
    crate::engine::build_sources(&settings)?;

    let rules = settings.rules.load()?;
    if let Some(target) = &args.svg {
        crate::rules::check::draw(&rules, target)?;
    }

    let mut report = String::new();
    writeln!(report, "data      {}, with {} of history", settings.data_dir.display(), settings.history.max_size)?;
    writeln!(report, "listen    {}", settings.listen)?;
    writeln!(report, "sources   {}", list(settings.sources.keys()))?;
    writeln!(report, "scopes    {}", list(&settings.risk.scopes))?;
    writeln!(report, "windows   {}", list(&settings.risk.windows))?;
    writeln!(report, "pushes    {}", list(settings.findings.push.keys()))?;
    report += &crate::rules::check::describe(&rules, crate::clock::now());
    crate::plugins::report::check(&settings, &mut report)?;
    writeln!(report, "The settings are valid.")?;
    super::print(report.as_bytes())
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".into() } else { items.join(", ") }
}
