//! `weir risk`.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use weir_pipeline::{Budget, Risk};
use weir_risk::Measure;
use weir_schemas::{Cell, Row};
use weir_sdk::Format;
use weir_store::parquet;

use super::console::Caller;
use super::flags::{LogFlags, MatrixFlags, StretchFlags};
use crate::logs::Logs;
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
    /// What comes first: pairs that are surely above chance, as in the table by default, or the most exposed
    #[arg(long, value_name = "BY", value_parser = measure_parser())]
    sort: Option<Measure>,
    /// What the heat map shows: exposure, or how many times its chance that is
    #[arg(long, value_name = "BY", value_parser = measure_parser(), default_value = "exposure", alias = "color")]
    colour: Measure,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    stretch: StretchFlags,
    #[command(flatten)]
    matrix: MatrixFlags,
    #[command(flatten)]
    log: LogFlags,
}

pub fn run(mut args: Args, mut settings: Settings, Caller { reader, receiver }: Caller<'_>) -> Result<ExitCode> {
    args.output = args.output.sending_to(receiver);
    args.matrix.apply_for_one(&mut settings)?;
    args.log.apply(&mut settings);
    settings.validate()?;
    args.output.ensure_not_an_input(&args.logs)?;
    let format = if args.output.has_extension("svg") { None } else { Some(args.output.format()?) };

    let for_suspects = (format == Some(Format::Table)).then_some(Budget::MODEST);
    let stretch = args.stretch.stretch(&settings)?;
    let Risk { matrix, latest, .. } =
        Logs { reader, names: &args.logs, settings: &settings }.risk(stretch, for_suspects)?;
    let scope = settings.risk.scope();
    match (format, args.sort) {
        (None, _) => args.output.write_document(output::heat_map(&matrix, scope, args.colour, args.top).as_bytes()),
        (Some(Format::Table), sort) => {
            let text = output::top_pairs(&matrix, &latest, scope, sort.unwrap_or(Measure::Chance), args.top);
            args.output.write_document(text.as_bytes())
        }
        (Some(_), None) => args.output.write_table(Cell::schema().into(), parquet::batches(matrix.cells())),
        (Some(_), Some(sort)) => {
            args.output.write_table(Cell::schema().into(), parquet::batches(matrix.cells_by(sort).into_iter()))
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

fn measure_parser() -> impl TypedValueParser<Value = Measure> {
    PossibleValuesParser::new(Measure::ALL.iter().map(|measure| measure.as_str()))
        .try_map(|word| Measure::from_word(&word).ok_or("no such measure"))
}
