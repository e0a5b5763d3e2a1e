//! `weir suspects`.

use std::path::PathBuf;

use weir_collisions::Analysis;
use weir_report::escape;
use weir_sdk::{Console, Exit, Format, Order, Result, say};

const EXAMPLES: &str = "Examples:
  weir suspects events.jsonl
  weir suspects traces.jsonl --preset otlp --since 2026-01-05
  weir suspects events.jsonl --key sku --key account -o suspects.json

The exit status is 1 if a suspect is proven.";

/// Name the races: which two activities, on which entity, and what fails
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The event logs to read
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    /// An attribute that names an entity, or `resource`; may be repeated. Without it, weir finds the keys itself
    #[arg(long = "key", value_name = "NAME")]
    keys: Vec<String>,
    /// How many suspects the table format shows
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
}

pub fn run(args: Args, console: &dyn Console) -> Result<Exit> {
    let mut batches = Vec::new();
    console.events(&args.logs, Order::Executions, &mut |executions| {
        batches.push(executions.clone());
        Ok(())
    })?;
    let analysis = Analysis::of(&batches, &args.keys);
    if let Some(unknown) = analysis.keys.unknown_message() {
        return Err(unknown.into());
    }
    if let Some(blind_spot) = analysis.keys.blind_spot(analysis.failures > 0) {
        say(&format!("warning: {blind_spot}"));
    }
    match console.format() {
        Format::Table => console.write_document(escape::lines(analysis.lines(args.top)).as_bytes())?,
        Format::Json => console.write_document(crate::json(&analysis.suspects)?.as_bytes())?,
        Format::Csv | Format::Parquet => console.write_table(&crate::table(&analysis))?,
    }
    if console.format() != Format::Table {
        [analysis.summary()].iter().chain(&analysis.keys.lines()).for_each(|line| say(line));
    }
    Ok(if analysis.proven().next().is_some() { Exit::Findings } else { Exit::Fine })
}
