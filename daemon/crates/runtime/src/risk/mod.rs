//! The daemon's matrices: the consumer that counts them from the event log, and what it publishes.

mod consumer;
mod live;
mod settings;
mod shelf;

use weir_report::wording::counted;
use weir_risk::{Coverage, Scope};

pub use self::consumer::{RiskConsumer, RiskContext};
pub use self::live::{LiveRisk, RiskProgress};
pub use self::settings::RiskSettings;

/// Why there is no execution to count.
pub fn why_no_executions(coverage: Coverage) -> String {
    match coverage {
        Coverage { too_long: count @ 1.., .. } => {
            format!("every execution ({count} in all) is longer than --max-duration")
        }
        Coverage { instants: count @ 1.., .. } => format!(
            "the events have no start times ({} with no start), so nothing is known to overlap; name the two times with \
             --start and --end, or the field that says start or complete with --lifecycle",
            counted(count, "end")
        ),
        Coverage { unfinished: count @ 1.., .. } => {
            format!("the events have {} and no end; check --end, --lifecycle and --instance", counted(count, "start"))
        }
        _ => "there is no event that starts or ends an execution".into(),
    }
}

/// Why the matrix of `scope` is empty, given the overlapping pairs that wider scopes find.
pub fn why_no_overlaps(scope: Scope, wider: impl IntoIterator<Item = (Scope, i64)>) -> String {
    let mut why = match scope {
        Scope::All => "no two executions overlap",
        Scope::CrossCase => "no executions of different cases overlap",
        Scope::SameResource => "no overlapping executions of different cases share a resource that one of them writes",
    }
    .to_owned();
    for (scope, pairs) in wider.into_iter().filter(|&(_, pairs)| pairs > 0) {
        why += &format!("; --scope {scope} finds {}", counted(pairs, "overlapping pair"));
    }
    why
}
