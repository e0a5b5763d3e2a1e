//! The matrix of stored logs.

use anyhow::{Result, bail, ensure};
use weir_expr::Period;
use weir_report::wording::counted;
use weir_risk::{Counting, Coverage, Executions, Matrix, Scope, Survey};
use weir_runtime::risk::{why_no_executions, why_no_overlaps};

use crate::settings::Settings;

/// The matrix of the settings' first scope. What was left out, and why a matrix is empty, go to the log.
pub fn of_logs(logs: &[String], settings: &Settings, window: Option<Period>) -> Result<Matrix> {
    let scope = settings.risk.scope();
    let counting = Counting { scopes: [scope].into(), ..settings.risk.counting(&settings.filter) };
    let mut survey = Survey::new(counting, settings.risk.limits());
    let reading = crate::logs::read(logs, settings, |events| Ok(survey.add(events)?))?;
    ensure!(
        reading.events > 0 || reading.skipped == 0,
        "every record ({} in all) was skipped by filters or the preset",
        reading.skipped
    );

    let mut executions = survey.finish()?;
    report(executions.coverage())?;
    if let Some(window) = window {
        executions.keep_window(window.micros());
    }
    let matrix = executions.matrix(scope)?.weighted(settings.risk.weights);
    if matrix.is_empty() {
        tracing::warn!("the matrix is empty: {}", why_empty(scope, &mut executions));
    }
    Ok(matrix)
}

fn report(coverage: Coverage) -> Result<()> {
    if coverage.executions == 0 {
        bail!(why_no_executions(coverage));
    }
    let left_out = [
        (coverage.instants, "end", "with no start"),
        (coverage.unfinished, "start", "with no end"),
        (coverage.too_long, "execution", "over --max-duration"),
    ];
    let describe = |(count, noun, why)| (count > 0).then(|| format!("{} {why}", counted(count, noun)));
    let left_out = Vec::from_iter(left_out.into_iter().filter_map(describe));
    if !left_out.is_empty() {
        tracing::info!("{}; not counted: {}", counted(coverage.executions, "execution"), left_out.join(", "));
    }
    Ok(())
}

fn why_empty(scope: Scope, executions: &mut Executions) -> String {
    let wider = match scope {
        Scope::SameResource => &[Scope::CrossCase, Scope::All][..],
        Scope::CrossCase => &[Scope::All],
        Scope::All => &[],
    };
    let mut why = String::new();
    if scope == Scope::SameResource && !executions.has_resources() {
        why += "no execution names a resource (see --resource and risk.resources), so ";
    }
    why + &why_no_overlaps(
        scope,
        wider.iter().filter_map(|&wider| Some((wider, executions.matrix(wider).ok()?.overlapping_pairs()))),
    )
}
