//! `weir evaluate`.

use std::path::PathBuf;

use weir_schemas::Row;
use weir_sdk::{Console, Exit, Format, Result};

use super::{Grouping, Sources, warn, write_lines};
use crate::evaluate::{Experiment, Score, chart};
use crate::figures::{lasting, percent};
use crate::problem::Problem;
use crate::strategy::Strategy;

const EXAMPLES: &str = "Examples:
  weir evaluate events.jsonl --svg coverage.svg
  weir evaluate events.jsonl --tests tests.toml --group-size 4 --faults 3";

const HEADINGS: [&str; 10] =
    ["strategy", "groups", "size", "APFD", "cost APFD", "found all", "in groups", "in time", "50% in", "90% in"];

/// Plant faults on overlapping pairs and compare how soon each ranking strategy finds them
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    experiment: Experiment,
    #[command(flatten)]
    grouping: Grouping,
    /// Draw the exposure covered over test time
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

pub(super) fn run(args: Args, console: &dyn Console) -> Result<Exit> {
    let options = args.grouping.options(Strategy::Cover)?;
    let (matrix, catalogue) = args.sources.load(console)?;
    let problem = Problem::new(&matrix, &catalogue)?;
    warn(&problem.notes);
    let outcomes = args.experiment.run(&problem, &options)?;
    if let Some(path) = &args.svg {
        weir_sdk::write_side_file(path, chart(&outcomes))?;
    }

    if console.format() == Format::Json {
        console.write_document((serde_json::to_string(&outcomes)? + "\n").as_bytes())?;
        return Ok(Exit::Fine);
    }
    let scores: Vec<Score> = outcomes.into_iter().map(|outcome| outcome.score).collect();
    if console.format() == Format::Table {
        let rows = std::iter::once(HEADINGS.map(String::from)).chain(scores.iter().map(cells));
        write_lines(console, &rows.map(line).collect::<Vec<_>>())?;
    } else {
        console.write_table(&Score::to_batch(&scores))?;
    }
    Ok(Exit::Fine)
}

fn cells(score: &Score) -> [String; 10] {
    let time = |seconds: Option<f64>| seconds.map_or("never".into(), lasting);
    [
        score.strategy.to_string(),
        format!("{:.0}", score.groups),
        score.group_size.to_string(),
        format!("{:.3}", score.apfd),
        format!("{:.3}", score.cost_apfd),
        percent(score.found_all),
        score.groups_to_find_all.map_or("never".into(), |groups| format!("{groups:.1}")),
        time(score.seconds_to_find_all),
        time(score.seconds_to_cover_50),
        time(score.seconds_to_cover_90),
    ]
}

fn line([name, figures @ ..]: [String; 10]) -> String {
    figures.iter().fold(format!("{name:<8}"), |line, figure| format!("{line} {figure:>9}"))
}
