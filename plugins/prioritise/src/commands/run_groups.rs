//! `weir run-groups`.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use serde_json::json;
use weir_expr::Period;
use weir_report::junit;
use weir_report::wording::{counted, some_of};
use weir_schemas::Row;
use weir_sdk::{Console, Exit, Format, Result};

use super::events::EventSource;
use super::{fetch, read, say, warn, write_lines};
use crate::catalogue::{Catalogue, Invocation, Test, Times};
use crate::ranking::{RankedGroup, Ranking};
use crate::run::{GroupReport, Limits, Member, Report, Runner, Template, Verdict};

/// The most jobs that GitHub Actions makes of one matrix.
const MAX_MATRIX_JOBS: usize = 256;

const EXAMPLES: &str = "Examples:
  weir run-groups ranking.json --repeat 5 --junit races.xml
  weir run-groups http://127.0.0.1:9347 --command-template 'pytest {id}' --budget 2h
  weir run-groups ranking.json --repeat 5 --events http://127.0.0.1:9347
  weir run-groups ranking.json --github-matrix";

/// Run each group of a ranking so that its pairs meet, and tell races from tests that are just broken
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A file from `weir rank --format json`, or a daemon's URL
    ranking: String,
    /// A catalogue whose commands come before the template and a ranking file's own
    #[arg(long, value_name = "FILE")]
    tests: Option<PathBuf>,
    /// A line of shell that runs one test, with any of {id}, {activities}, {entity}, {group}, {member} and {repeat}
    #[arg(long, value_name = "COMMAND")]
    command_template: Option<Template>,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    source: EventSource,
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

    args.source.check()?;

    let mut runner = Runner::new(args.limits);
    let mut all_runs = Vec::new();
    for group in groups {
        let runs = runner.run(group, &group.tests.iter().map(|id| &members[id.as_str()]).collect::<Vec<_>>());
        let reports = runner.report(&runs, None).tests;
        if reports.iter().any(|report| report.verdict != Verdict::Skipped) {
            say(&format!("group {}: {}", group.rank, tally(&reports.iter().collect::<Vec<_>>())));
        }
        all_runs.push(runs);
    }
    // The verdicts are written even if the events cannot be read.
    let executions = args.source.executions(&all_runs, console);
    let seen = executions.as_ref().ok().and_then(Option::as_ref);
    let groups = Vec::from_iter(all_runs.iter().map(|runs| runner.report(runs, seen)));
    args.write_junit(&groups)?;
    let lines = for_people(&groups);
    let reports = Vec::from_iter(groups.into_iter().flat_map(|group| group.tests));
    match console.format() {
        Format::Table => write_lines(console, &lines)?,
        _ => console.write_table(&Report::to_batch(&reports))?,
    }
    if executions?.is_none() {
        say("whether the pairs met is unknown; --events tells");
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
            let mut test = Test { id: id.into(), ..given.or(ranked).copied().cloned().unwrap_or_default() };
            // A catalogue of commands leaves the ranking's learned times in force.
            if let Some(ranked) = ranked.filter(|_| test.steps.is_empty()) {
                test.steps.clone_from(&ranked.steps);
                test.traced_seconds = ranked.traced_seconds;
            }
            let invocation = match (given.and_then(|test| test.command.clone()), &self.command_template) {
                (None, Some(template)) => Some(Invocation::Script(template.script(id, &test.activities.join(","))?)),
                (own, _) => own.or_else(|| ranked?.command.clone()),
            };
            match invocation {
                Some(invocation) => members.extend([(id, Member { test, invocation })]),
                None => missing.push(id),
            }
        }
        if !missing.is_empty() {
            let advice = "give --command-template, or --tests with a `command` for each";
            return Err(format!("there is no command for {}; {advice}", some_of(missing)).into());
        }
        Ok(members)
    }

    fn write_junit(&self, groups: &[GroupReport]) -> Result<()> {
        let suites = Vec::from_iter(groups.iter().map(GroupReport::suite));
        self.junit.as_deref().map_or(Ok(()), |path| weir_sdk::write_side_file(path, junit::document(&suites)))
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

fn for_people(groups: &[GroupReport]) -> Vec<String> {
    let mut lines = Vec::new();
    for group in groups {
        lines.extend(group.pairs.iter().map(|pair| format!("group {}: {pair}", group.rank)));
        for report in group.tests.iter().filter(|report| report.verdict.is_failure()) {
            lines.push(format!("group {}: {} {}", group.rank, report.test, report.message));
            let last: Vec<&str> = report.output.lines().rev().take(5).collect();
            lines.extend(last.iter().rev().map(|line| format!("    {}", line.replace('\t', "    "))));
        }
    }
    lines.push(tally(&groups.iter().flat_map(|group| &group.tests).collect::<Vec<_>>()));
    let pairs = Vec::from_iter(groups.iter().flat_map(|group| &group.pairs));
    if !pairs.is_empty() {
        let covered = pairs.iter().filter(|pair| pair.is_covered).count();
        lines.push(format!("{covered} of {} met on one entity; only those are covered", counted(pairs.len(), "pair")));
    }
    lines
}

fn tally(reports: &[&Report]) -> String {
    let part = |&verdict: &Verdict| {
        let count = reports.iter().filter(|report| report.verdict == verdict).count();
        (count > 0).then(|| format!("{count} {}", verdict.phrase()))
    };
    Verdict::ALL.iter().filter_map(part).collect::<Vec<_>>().join(", ")
}
