//! Why counting cannot go on.

use crate::IdPattern;

/// A refusal, or a fault in stored history.
#[derive(Debug, thiserror::Error)]
pub enum RiskError {
    /// There are more activities than allowed.
    #[error("there are more than {limit} activities, such as {example:?}; {}; or else raise --max-activities", cure(.ids))]
    TooManyActivities {
        /// The limit.
        limit: usize,
        /// The name that passed it.
        example: String,
        /// What many of the names have in common.
        ids: Option<Box<IdPattern>>,
    },
    /// There are more non-zero cells than allowed.
    #[error(
        "the matrix has more than {limit} non-zero cells; {}; or else narrow the log with --include or raise --max-cells",
        cure(.ids)
    )]
    TooManyCells {
        /// The limit.
        limit: usize,
        /// What many of the activities' names have in common.
        ids: Option<Box<IdPattern>>,
    },
    /// Stored or spilled executions could not be written or read.
    #[error(transparent)]
    Storage(#[from] std::io::Error),
}

#[expect(clippy::ref_option, reason = "that is how `thiserror` passes a field")]
fn cure(ids: &Option<Box<IdPattern>>) -> String {
    ids.as_ref().map_or("if activity names hold ids, merge them with --rename".into(), ToString::to_string)
}
