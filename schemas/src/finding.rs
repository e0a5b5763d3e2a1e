//! What rules and stream plugins report.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::Time;

crate::table! {
    /// Something wrong with one instance of a rule or model.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    pub struct Finding {
        /// From [`Finding::stable_id`]: the same on every replay.
        pub id: String,
        /// When it became true; for a deadline, when it fell due.
        pub time: Time,
        /// The rule, model or assertion.
        pub rule: String,
        /// The case, or the value that correlates the instance.
        pub case: String,
        /// The step concerned.
        pub step: String,
        /// What went wrong.
        pub kind: FindingKind,
        /// How much it matters.
        pub severity: Severity,
        /// Whether it still holds.
        pub status: FindingStatus,
        /// What happened and what was expected.
        pub message: String,
        /// The case's process, if it has one.
        pub process: Option<String>,
    }
}

impl Finding {
    /// The id of the finding about the given `occurrence` of a step in an instance.
    pub fn stable_id(rule: &str, instance: &str, step: &str, occurrence: u64, kind: FindingKind) -> String {
        let mut hash = Xxh3::new();
        for part in [rule, instance, step, kind.as_str()] {
            hash.update(&(part.len() as u64).to_le_bytes());
            hash.update(part.as_bytes());
        }
        hash.update(&occurrence.to_le_bytes());
        format!("{:032x}", hash.digest128())
    }
}

crate::words! {
    /// What went wrong.
    pub enum FindingKind {
        /// A step did not happen in time.
        Deadline = "deadline",
        /// A deadline is near.
        Warning = "warning",
        /// A step happened before the steps it follows.
        Order = "order",
        /// A step happened before its time.
        TooEarly = "too-early",
        /// A check or assertion failed.
        Check = "check",
        /// The model does not allow the step.
        Model = "model",
        /// A step happened that must not, or more often than it may.
        Forbidden = "forbidden",
    }
}

crate::words! {
    /// Whether a finding still holds.
    pub enum FindingStatus {
        /// It holds.
        Open = "open",
        /// It was true, but the step came later.
        Resolved = "resolved",
        /// A late event showed that it was never true.
        Withdrawn = "withdrawn",
    }
}

crate::words! {
    /// How much a finding matters.
    #[derive(JsonSchema)]
    pub enum Severity {
        /// Worth knowing.
        Info = "info",
        /// Worth a look.
        Warning = "warning",
        /// Someone should act.
        Error = "error",
        /// Someone should act now.
        Critical = "critical",
    }
}
