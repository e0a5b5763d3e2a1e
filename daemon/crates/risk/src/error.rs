//! Why counting cannot go on.

/// A refusal, or a fault in stored history.
#[derive(Debug, thiserror::Error)]
pub enum RiskError {
    /// There are more activities than allowed.
    #[error(
        "there are more than {limit} activities, such as {example:?}; if their names hold ids, merge them with \
         --rename, or else raise --max-activities"
    )]
    TooManyActivities {
        /// The limit.
        limit: usize,
        /// The name that passed it.
        example: String,
    },
    /// There are more non-zero cells than allowed.
    #[error(
        "the matrix has more than {0} non-zero cells; if activity names hold ids, merge them with --rename, or else \
         narrow the log with --include or raise --max-cells"
    )]
    TooManyCells(usize),
    /// Stored or spilled executions could not be written or read.
    #[error(transparent)]
    Storage(#[from] std::io::Error),
}
