//! `weir test`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use weir_schemas::Row;
use weir_sdk::{Console, Exit, Format, Result};

use crate::drive::{self, sources};
use crate::instance::Instance;
use crate::judge::{Crowd, judge};
use crate::report;
use crate::roadmap::{self, FeatureResult, Standing, Trial};
use crate::suite::{MAX_FILE_BYTES, Suite, Test};

/// Run scenario tests on a workflow engine, or their assertions on a recorded log
#[derive(clap::Args)]
pub struct Args {
    /// The suite, in TOML
    suite: PathBuf,
    /// Judge the cases of these logs, and start no engine
    #[arg(long, value_name = "LOG", num_args = 1.., conflicts_with_all = ["driver", "record"])]
    log: Vec<PathBuf>,
    /// A line for `sh` that starts the driver, in place of the suite's own. It runs in the suite's folder
    #[arg(long, value_name = "COMMAND")]
    driver: Option<String>,
    /// Write the verdicts as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a page with the feature graph and each case's timeline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write what was observed as JSON Lines, which --log and other commands read
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

pub fn run(args: Args, console: &dyn Console) -> Result<Exit> {
    let mut suite = Suite::load(&args.suite, |path| Ok(weir_sdk::read_file(path, MAX_FILE_BYTES)?))?;
    let recorded = if args.log.is_empty() { None } else { Some(sources::from_logs(console, &args.log, |_| true)?) };
    match &recorded {
        Some(cases) if cases.is_empty() => {
            return Err("the log has no event with a case; name that field with --case".into());
        }
        Some(cases) => {
            let runs = cases.iter().flat_map(|case| &case.runs);
            suite.assume_activities(&runs.map(|run| run.activity.clone()).collect())?;
        }
        None => prepare_to_drive(&mut suite, args.driver)?,
    }

    // Names are new on every run, since an engine's own log may still hold the last run's cases.
    let (run, mut number) = (jiff::Timestamp::now().as_millisecond() & 0xff_ffff, 0);
    let results = roadmap::follow(&suite, |test| {
        let began = Instant::now();
        number += 1;
        let trial = match &recorded {
            Some(cases) => judge_recorded(test, cases),
            None => drive::run(&suite, test, &format!("{run:06x}-{number}-"), console),
        };
        (trial, began.elapsed().as_secs_f64())
    });

    match console.format() {
        Format::Table => console.write_document(report::summary(&results).as_bytes())?,
        _ => console.write_table(&report::VerdictRow::to_batch(&report::rows(&results)))?,
    }
    write(args.junit.as_deref(), || report::junit(&suite, &results))?;
    write(args.html.as_deref(), || report::page(&suite, &results))?;
    write(args.record.as_deref(), || recording(&results))?;
    Ok(if results.iter().all(|feature| feature.standing <= Standing::Pass) { Exit::Fine } else { Exit::Findings })
}

fn prepare_to_drive(suite: &mut Suite, command: Option<String>) -> Result<()> {
    if let Some(command) = command {
        suite.driver = vec!["sh".into(), "-c".into(), command];
    }
    if suite.driver.is_empty() {
        let advice = "give it one, or judge a recorded log with --log";
        return Err(format!("{} names no `driver`; {advice}", suite.path.display()).into());
    }
    suite.require_activities()
}

fn judge_recorded(test: &Test, cases: &[Instance]) -> Trial {
    let is_finished = |case: &Instance| {
        test.ends
            .as_ref()
            .is_none_or(|ends| case.runs.iter().any(|run| run.end.is_some() && ends.matches(&run.activity)))
    };
    let crowd = Crowd::new(cases.iter().filter(|case| test.judges(case) && is_finished(case)).cloned().collect());
    if crowd.instances().is_empty() {
        return Trial::inconclusive("the log has no finished case for this test");
    }
    Trial { objections: judge(test, &crowd), crowd, stderr: String::new() }
}

fn recording(results: &[FeatureResult<'_>]) -> String {
    let trials = results.iter().flat_map(|feature| &feature.tests).filter_map(|test| test.trial.as_ref());
    trials
        .flat_map(|trial| trial.crowd.instances())
        .flat_map(Instance::records)
        .map(|record| format!("{record}\n"))
        .collect()
}

fn write(path: Option<&Path>, text: impl FnOnce() -> String) -> Result<()> {
    path.map_or(Ok(()), |path| weir_sdk::write_side_file(path, text()))
}
