//! `weir check`.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use weir_decode::Decoder;
use weir_pipeline::Filter;
use weir_report::escape;
use weir_rules::{Rule, Rules};
use weir_runtime::clock;
use weir_schemas::Time;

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
    settings.build_sources()?;

    let rules = settings.rules.load()?;
    if let Some(target) = &args.svg {
        draw_rules(&rules, target)?;
    }

    let mut report = String::new();
    writeln!(report, "data      {}, with {} of history", settings.data_dir.display(), settings.history.max_size)?;
    writeln!(report, "listen    {}", settings.listen)?;
    writeln!(report, "sources   {}", list(settings.sources.keys()))?;
    writeln!(report, "scopes    {}", list(&settings.risk.scopes))?;
    writeln!(report, "windows   {}", list(&settings.risk.windows))?;
    writeln!(report, "pushes    {}", list(settings.findings.push.keys()))?;
    report += &describe_rules(&rules, clock::now());
    super::plugins::check(&settings, &mut report)?;
    writeln!(report, "The settings are valid.")?;
    super::print(report.as_bytes())
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".into() } else { items.join(", ") }
}

/// A line for each rule.
fn describe_rules(rules: &Rules, now: Time) -> String {
    let line = |rule: &Rule| {
        let (file, line) = rule.place();
        let steps = rule.step_names().collect::<Vec<_>>().join(", ");
        let next = rule.schedule().and_then(|schedule| schedule.next(now));
        let opens = next.map_or_else(String::new, |slot| format!("; next opens at {slot}"));
        format!("rule      {}\n", escape::terminal(&format!("{} ({file}:{line}): {steps}{opens}", rule.name())))
    };
    rules.iter().map(line).collect()
}

/// Draws one rule in `target` if that is an `.svg` file, and else each rule in a file of that folder.
fn draw_rules(rules: &Rules, target: &Path) -> Result<()> {
    let write = |path: &Path, rule: &Rule| {
        fs::write(path, rule.svg()).with_context(|| format!("cannot write {}", path.display()))
    };
    ensure!(!rules.is_empty(), "--svg: there is no rule to draw; name a file with --rules");
    if target.extension().is_some_and(|end| end.eq_ignore_ascii_case("svg")) {
        ensure!(rules.iter().len() == 1, "--svg: there are {} rules, so name a folder", rules.iter().len());
        return rules.iter().try_for_each(|rule| write(target, rule));
    }
    fs::create_dir_all(target).with_context(|| format!("cannot make {}", target.display()))?;
    let mut taken = HashSet::default();
    for rule in rules.iter() {
        let mut stem = rule.name().replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        while !taken.insert(stem.to_lowercase()) {
            stem.push('_');
        }
        write(&target.join(format!("{stem}.svg")), rule)?;
    }
    Ok(())
}
