//! The daemon's `suspects` job.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_collisions::{Analysis, KeyChoice, SuspectRow, Verdict};
use weir_expr::Period;
use weir_report::escape;
use weir_sdk::{Input, Inputs, Job, Level, Output, Result};

const SCHEDULE: &str = "*/5 * * * *";
/// How many suspects get series of their own.
const IN_METRICS: usize = 20;

/// The keys of `[plugins.suspects]`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The attributes that name entities, or `resource`. With none, weir finds them itself.
    keys: Vec<String>,
    /// Only executions that end this close to the newest; by default "7d".
    window: Period,
}

/// Where suspects were looked for.
#[derive(Serialize)]
struct Searched<'a> {
    #[serde(flatten)]
    keys: &'a KeyChoice,
    window: Period,
}

impl Default for Settings {
    fn default() -> Self {
        Self { keys: Vec::new(), window: Period::from_secs(7 * 24 * 3600) }
    }
}

pub fn plan(settings: &Settings) -> Job {
    Job::new("suspects")
        .schedule(SCHEDULE)
        .input("executions", Input::Executions { window_micros: Some(settings.window.micros()) })
        .input("previous", Input::Previous { output: "suspects".into() })
}

/// Makes the table `suspects`, three files and the metrics.
pub fn run(settings: &Settings, inputs: &Inputs, out: &mut Output) -> Result<()> {
    let analysis = Analysis::of(&inputs.events("executions")?, &settings.keys);
    // It may only be that the activities which carry it have not run yet.
    if let Some(unknown) = analysis.keys.unknown_message() {
        out.log(Level::Warning, unknown);
    }
    let previous: Vec<SuspectRow> = inputs.rows("previous").unwrap_or_default();
    for suspect in analysis.proven().filter(|suspect| !previous.iter().any(|row| labels(row) == labels(&suspect.row))) {
        out.log(Level::Warning, format!("a new suspect: {}", suspect.sentence()));
    }
    measure(&analysis, out);
    out.table("suspects", crate::table(&analysis));
    out.file("suspects.json", crate::json(&analysis.suspects)?);
    out.file("suspects.txt", escape::lines(analysis.lines(usize::MAX)));
    out.file("keys.json", crate::json(&Searched { keys: &analysis.keys, window: settings.window })?);
    Ok(())
}

fn measure(analysis: &Analysis, out: &mut Output) {
    for &verdict in Verdict::ALL {
        let count = analysis.suspects.iter().filter(|suspect| suspect.row.verdict == verdict).count();
        out.gauge("found", "Suspects in the window.", &[("verdict", verdict.as_str())], count as f64);
    }
    for row in analysis.proven().take(IN_METRICS).map(|suspect| &suspect.row) {
        let labels = labels(row);
        out.gauge("failures", "Failures in or next after a suspect's collisions.", &labels, row.failures as f64);
        out.gauge("lift_low", "The lower end of a suspect's lift.", &labels, row.lift_low.unwrap_or_default());
        out.gauge("last_seen_timestamp_seconds", "A suspect's last failure.", &labels, row.last_seen.seconds());
    }
}

/// What names a suspect. A key's values are too many for labels, and may be personal.
fn labels(row: &SuspectRow) -> [(&'static str, &str); 5] {
    [
        ("activity", &row.activity),
        ("other", &row.other),
        ("key", &row.key),
        ("victim", row.victim.as_deref().unwrap_or_default()),
        ("verdict", row.verdict.as_str()),
    ]
}
