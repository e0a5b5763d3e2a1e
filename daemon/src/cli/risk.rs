//! `weir risk`.

use std::process::ExitCode;

use anyhow::Result;
use weir_schemas::{Cell, Row};
use weir_sdk::Format;
use weir_store::parquet;

use super::flags::{LogFlags, MatrixFlags};
use crate::output::{self, OutputFlags};
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// Logs to read: JSON Lines, JSON, CSV, XES or Parquet, plain or gzipped; globs; `-` is standard input
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<String>,
    /// How many pairs the table shows, or how many activities the heat map of `-o FILE.svg`
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    matrix: MatrixFlags,
    #[command(flatten)]
    log: LogFlags,
}

pub fn run(args: Args, mut settings: Settings) -> Result<ExitCode> {
    args.matrix.apply(&mut settings);
    args.log.apply(&mut settings);
    settings.validate()?;
    args.output.ensure_not_an_input(&args.logs)?;
    let format = if args.output.has_extension("svg") { None } else { Some(args.output.format()?) };

    let matrix = crate::logs::matrix(&args.logs, &settings, args.matrix.one_window()?)?;
    let scope = settings.risk.scope();
    match format {
        None => args.output.write_document(output::heat_map(&matrix, scope, args.top).as_bytes()),
        Some(Format::Table) => args.output.write_document(output::top_pairs(&matrix, scope, args.top).as_bytes()),
        Some(_) => args.output.write_table(Cell::schema().into(), parquet::batches(matrix.cells())),
    }?;
    Ok(ExitCode::SUCCESS)
}
