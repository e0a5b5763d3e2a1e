//! `weir rank`.

use std::time::SystemTime;

use indexmap::IndexMap;
use weir_report::wording::{counted, first_of};
use weir_schemas::Row;
use weir_sdk::{Console, Exit, Format, Result};

use super::{Grouping, Sources, say, warn, write_lines};
use crate::figures::{lasting, percent, time_of};
use crate::problem::Problem;
use crate::ranking::{RankedGroup, Ranking};
use crate::strategy::{Metrics, Strategy};
use crate::tables::group_rows;

const EXAMPLES: &str = "Examples:
  weir rank events.jsonl
  weir rank events.jsonl --tests tests.toml --budget 2h -o ranking.json
  weir rank events.jsonl --test-log test-run.jsonl --times junit.xml";

/// Rank groups of tests to run together, by the concurrency that they cover
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    sources: Sources,
    /// How groups are built and ordered
    #[arg(long, value_name = "NAME", default_value_t = Strategy::Cover)]
    strategy: Strategy,
    #[command(flatten)]
    grouping: Grouping,
    /// How many groups and uncoverable pairs the table format shows; the other formats have every group
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
}

pub(super) fn run(args: Args, console: &dyn Console) -> Result<Exit> {
    let options = args.grouping.options(args.strategy)?;
    let (matrix, catalogue) = args.sources.load(console)?;
    let problem = Problem::new(&matrix, &catalogue)?.with_suspects(&args.sources.executions(&matrix, console)?);
    let (mut ranking, _) = Ranking::new(&problem, &options, options.groups(&problem)?);
    ranking.created = Some(time_of(SystemTime::now()));

    warn(&ranking.notes);
    if !args.sources.test_log.is_empty() {
        say("a pair can race only if its tests share an entity; `weir run-groups --events` tells whether they do");
    }
    match console.format() {
        Format::Table => return write_lines(console, &for_people(&ranking, args.top)).map(|()| Exit::Fine),
        Format::Json => console.write_document(&ranking.json())?,
        Format::Csv | Format::Parquet => {
            console.write_table(&Row::to_batch(&group_rows(&ranking.groups)))?;
            uncoverable(&ranking, args.top).iter().for_each(|line| say(line));
        }
    }
    say(&ranking.summary());
    Ok(Exit::Fine)
}

fn for_people(ranking: &Ranking, top: usize) -> Vec<String> {
    let mut lines = vec![ranking.summary(), String::new()];
    lines.extend(ranking.groups.iter().take(top).flat_map(group));
    if ranking.groups.len() > top {
        let more = counted(ranking.groups.len() - top, "more group");
        lines.push(format!("     and {more}; see them with --top or --format json"));
    }
    if !ranking.uncoverable.is_empty() {
        lines.push(String::new());
        lines.extend(uncoverable(ranking, top));
    }
    lines
}

fn group(group: &RankedGroup) -> Vec<String> {
    let (seconds, covered) = (lasting(group.seconds), percent(group.covered));
    let mut lines = vec![
        format!("{:>3}. {}", group.rank, group.tests.join(", ")),
        format!("     takes {seconds}, brings coverage to {covered}"),
        format!("     {}", group.reason),
    ];
    lines.extend(group.metrics.iter().map(metrics));
    lines
}

fn metrics(metrics: &Metrics) -> String {
    let Metrics { priority, distinct_tests, highest_exposure, tests, backends, new_units, repeated_units, .. } =
        metrics;
    format!(
        "     priority {priority:.3}: time {}, distinct tests {distinct_tests}, highest exposure {highest_exposure:.3}; \
         tests {tests}, back ends {backends}, new units {new_units}, repeated units {repeated_units}",
        lasting(metrics.seconds)
    )
}

/// The tests to write.
fn uncoverable(ranking: &Ranking, top: usize) -> Vec<String> {
    if ranking.uncoverable.is_empty() {
        return Vec::new();
    }
    let mut needed = IndexMap::<&str, usize>::new();
    for activity in ranking.uncoverable.iter().flat_map(|pair| &pair.untested) {
        *needed.entry(activity).or_default() += 1;
    }
    let (pairs, share) = (counted(ranking.uncoverable.len(), "risky pair"), percent(1.0 - ranking.coverable));
    let mut lines = vec![format!("No test can cover {pairs}, with {share} of the exposure:")];
    lines.extend(ranking.uncoverable.iter().take(top).map(|pair| format!("  {:>9.3}  {pair}", pair.exposure)));
    let needed = needed.iter().map(|(activity, &pairs)| format!("{activity} ({})", counted(pairs, "pair")));
    lines.push(format!("Write tests that run {}", first_of(needed, top.max(1))));
    lines
}
