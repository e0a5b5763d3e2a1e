//! `weir verify`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use weir_rules::{Engine, RuleStatistics};
use weir_schemas::{Finding, Row, Time};
use weir_sdk::Format;
use weir_store::parquet;

use super::console::Caller;
use super::flags::{LogFlags, time};
use crate::logs::{Logs, report_rule};
use crate::output::{self, OutputFlags};
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// A rules file, or a folder of them
    rules: PathBuf,
    /// Logs to read, in any order: JSON Lines, JSON, CSV, XES or Parquet, plain or gzipped; globs; `-` is standard input
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<String>,
    /// When time stops; at the last event by default. Later events are left out
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    log: LogFlags,
}

impl Args {
    /// Lays the flags over `settings`, and gives the time at which verification stops.
    pub fn apply(&self, settings: &mut Settings) -> Result<Option<Time>> {
        self.log.apply(settings);
        settings.rules.paths = vec![self.rules.clone()];
        self.until.as_ref().map(|text| time("until", text, settings)).transpose()
    }
}

pub fn run(mut args: Args, mut settings: Settings, Caller { reader, receiver }: Caller<'_>) -> Result<ExitCode> {
    let until = args.apply(&mut settings)?;
    args.output = args.output.sending_to(receiver);
    args.output.ensure_not_an_input(&args.logs)?;
    args.output.ensure_not_an_input(&settings.rules.files()?)?;
    let format = args.output.format()?;

    let rules = settings.rules.load()?;
    let lifecycles = Vec::from_iter(rules.iter().flat_map(|rule| rule.lifecycles()).map(String::from));
    let mut engine = Engine::new(rules, settings.rules.max_open);
    let findings = Logs { reader, names: &args.logs, settings: &settings }.read(|pipeline, logs, reading| {
        let findings = pipeline.findings(logs, &mut engine, until, reading)?;
        reading.lifecycles.allow(lifecycles.iter().map(String::as_str));
        reading.lifecycles.ensure_understood().map(|()| findings)
    })?;
    let status = ExitCode::from(u8::from(!findings.is_empty()));
    let statistics = engine.statistics();
    statistics.iter().for_each(report_rule);
    let written = match format {
        Format::Table => args.output.write_document(table(&findings, &statistics).as_bytes()),
        _ => args.output.write_table(Finding::schema().into(), parquet::batches(findings.into_iter())),
    };
    written.map(|()| status)
}

fn table(findings: &[Finding], rules: &[RuleStatistics]) -> String {
    let total = |figure: fn(&RuleStatistics) -> u64| rules.iter().map(figure).sum::<u64>();
    let started = total(|rule| rule.started);
    let finished = total(|rule| rule.finished);
    let open = total(|rule| rule.open);
    let cancelled = Some(total(|rule| rule.cancelled)).filter(|&count| count > 0);
    let cancelled = cancelled.map(|count| format!("{count} cancelled, ")).unwrap_or_default();
    let summary = format!(
        "Findings: {}. Instances: {started} started, {finished} finished, {cancelled}{open} open.\n",
        findings.len()
    );
    if findings.is_empty() {
        return summary;
    }
    let columns = ["time", "rule", "case", "step", "kind", "severity", "status", "message"].map(|name| (name, false));
    let row = |f: &Finding| {
        let case = f.process.as_ref().map_or_else(|| f.case.clone(), |process| format!("{process}/{}", f.case));
        let cells: [&dyn ToString; 8] = [&f.time, &f.rule, &case, &f.step, &f.kind, &f.severity, &f.status, &f.message];
        cells.map(ToString::to_string).into()
    };
    format!("{}\n{summary}", output::aligned(&columns, findings.iter().map(row)))
}
