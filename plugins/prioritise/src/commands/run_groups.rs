//! `weir run-groups`.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use serde_json::json;
use weir_expr::Period;
use weir_report::junit;
use weir_report::wording::{counted, some_of};
use weir_schemas::Row;
use weir_sdk::{Console, Exit, Format, Result};

use super::{fetch, read, say, warn, write_lines};
use crate::catalogue::{Catalogue, Invocation, Test, Times};
use crate::ranking::{RankedGroup, Ranking};
use crate::run::{Limits, Member, Report, Runner, Template, Verdict, suites};

/// The most jobs that GitHub Actions makes of one matrix.
const MAX_MATRIX_JOBS: usize = 256;

const EXAMPLES: &str = "Examples:
  weir run-groups ranking.json --repeat 5 --junit races.xml
  weir run-groups http://127.0.0.1:9347 --command-template 'pytest {id}' --budget 2h
  weir run-groups ranking.json --github-matrix";

/// Run each group of a ranking at once, and tell races from tests that are just broken
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A file from `weir rank --format json`, or a daemon's URL
    ranking: String,
    /// A catalogue whose commands come before the template and a ranking file's own
    #[arg(long, value_name = "FILE")]
    tests: Option<PathBuf>,
    /// A line of shell that runs one test, with any of {id}, {activities}, {group}, {member} and {repeat}
    #[arg(long, value_name = "COMMAND")]
    command_template: Option<Template>,
    #[command(flatten)]
    limits: Limits,
    /// Refuse a ranking older than this
    #[arg(long, value_name = "TIME", default_value = "36h")]
    max_age: Period,
    /// Run only the group of this rank
    #[arg(long, value_name = "RANK")]
    group: Vec<usize>,
    /// Write the verdicts as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Run nothing, and print a job matrix for GitHub Actions with one job a group
    #[arg(long, conflicts_with = "junit")]
    github_matrix: bool,
}

pub(super) fn run(args: Args, console: &dyn Console) -> Result<Exit> {
    let ranking = fetch::ranking(&args.ranking, args.max_age)?;
    let groups = args.chosen(&ranking)?;
    if args.github_matrix {
        console.write_document(github_matrix(&groups, args.limits.budget)?.as_bytes())?;
        return Ok(Exit::Fine);
    }
    let members = args.members(&ranking, &groups)?;
    // Written first too, so that a bad path shows now and an interrupted run leaves no older verdicts behind.
    args.write_junit(&[])?;

    let (mut runner, mut reports) = (Runner::new(args.limits), Vec::new());
    for group in groups {
        let verdicts = runner.run(group, &group.tests.iter().map(|id| &members[id.as_str()]).collect::<Vec<_>>());
        if verdicts.iter().any(|report| report.verdict != Verdict::Skipped) {
            say(&format!("group {}: {}", group.rank, tally(&verdicts)));
        }
        reports.extend(verdicts);
    }
    args.write_junit(&reports)?;
    match console.format() {
        Format::Table => write_lines(console, &for_people(&reports))?,
        _ => console.write_table(&Report::to_batch(&reports))?,
    }
    if reports.iter().all(|report| report.verdict == Verdict::Skipped) {
        return Err("the budget ran out before any test had ended".into());
    }
    Ok(if reports.iter().any(|report| report.verdict.is_failure()) { Exit::Findings } else { Exit::Fine })
}

impl Args {
    fn chosen<'a>(&self, ranking: &'a Ranking) -> Result<Vec<&'a RankedGroup>> {
        let last = ranking.groups.len();
        if let Some(rank) = self.group.iter().find(|rank| !(1..=last).contains(rank)) {
            return Err(format!("there is no group {rank}: the ranking has {}", counted(last, "group")).into());
        }
        Ok(ranking.groups.iter().filter(|group| self.group.is_empty() || self.group.contains(&group.rank)).collect())
    }

    /// Every test of the groups with its command, so that nothing starts unless all can.
    fn members<'a>(&self, ranking: &Ranking, groups: &[&'a RankedGroup]) -> Result<HashMap<&'a str, Member>> {
        let given =
            self.tests.as_deref().map(|path| Catalogue::read(&read(path, Catalogue::MAX_BYTES)?, &Times::optional()));
        let given = given.transpose()?.unwrap_or_default();
        warn(&given.notes);
        let (given, ranked) = (by_id(&given.tests), by_id(&ranking.catalogue));

        let (mut members, mut missing) = (HashMap::new(), Vec::new());
        for id in groups.iter().flat_map(|group| &group.tests).map(String::as_str).collect::<BTreeSet<_>>() {
            let (given, ranked) = (given.get(id), ranked.get(id));
            let activities = given.or(ranked).map(|test| test.activities.join(",")).unwrap_or_default();
            let invocation = match (given.and_then(|test| test.command.clone()), &self.command_template) {
                (None, Some(template)) => Some(Invocation::Script(template.script(id, &activities)?)),
                (own, _) => own.or_else(|| ranked?.command.clone()),
            };
            match invocation {
                Some(invocation) => members.extend([(id, Member { id: id.into(), activities, invocation })]),
                None => missing.push(id),
            }
        }
        if !missing.is_empty() {
            let advice = "give --command-template, or --tests with a `command` for each";
            return Err(format!("there is no command for {}; {advice}", some_of(missing)).into());
        }
        Ok(members)
    }

    fn write_junit(&self, reports: &[Report]) -> Result<()> {
        self.junit.as_deref().map_or(Ok(()), |path| weir_sdk::write_side_file(path, junit::document(&suites(reports))))
    }
}

fn by_id(tests: &[Test]) -> HashMap<&str, &Test> {
    tests.iter().map(|test| (test.id.as_str(), test)).collect()
}

/// Only numbers go in, as a workflow pastes matrix values into its scripts.
fn github_matrix(groups: &[&RankedGroup], budget: Option<Period>) -> Result<String> {
    let mut left = budget.map_or(f64::INFINITY, |budget| budget.duration().as_secs_f64());
    let affordable = groups.iter().take_while(|group| {
        left -= group.seconds;
        left >= 0.0
    });
    let mut jobs: Vec<_> = affordable.map(|group| json!({ "group": group.rank, "seconds": group.seconds })).collect();
    if jobs.is_empty() {
        return Err("no group fits in the budget".into());
    }
    if jobs.len() > MAX_MATRIX_JOBS {
        warn(&[format!("a matrix holds {MAX_MATRIX_JOBS} jobs, so it has only the best of {} groups", jobs.len())]);
        jobs.truncate(MAX_MATRIX_JOBS);
    }
    Ok(format!("{}\n", json!({ "include": jobs })))
}

fn for_people(reports: &[Report]) -> Vec<String> {
    let mut lines = Vec::new();
    for report in reports.iter().filter(|report| report.verdict.is_failure()) {
        lines.push(format!("group {}: {} {}", report.group, report.test, report.message));
        let last: Vec<&str> = report.output.lines().rev().take(5).collect();
        lines.extend(last.iter().rev().map(|line| format!("    {}", line.replace('\t', "    "))));
    }
    lines.push(tally(reports));
    lines
}

fn tally(reports: &[Report]) -> String {
    let part = |&verdict: &Verdict| {
        let count = reports.iter().filter(|report| report.verdict == verdict).count();
        (count > 0).then(|| format!("{count} {}", verdict.phrase()))
    };
    Verdict::ALL.iter().filter_map(part).collect::<Vec<_>>().join(", ")
}
