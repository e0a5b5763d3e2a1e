//! Why a pipeline gives no answer.

/// A fault of the input, a refusal, or a fault of the analysis or of storage.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A whole input cannot be read.
    #[error(transparent)]
    Decode(#[from] weir_decode::DecodeError),
    /// So many records are bad that the rest would mislead.
    #[error("most records were rejected: {rejected} of {records}")]
    MostlyRejected {
        /// The bad ones.
        rejected: u64,
        /// All of them.
        records: u64,
    },
    /// The input holds nothing that the analysis can use. The text says why.
    #[error("{0}")]
    Unusable(String),
    /// The matrix is past a limit, or its executions could not be stored.
    #[error(transparent)]
    Risk(#[from] weir_risk::RiskError),
    /// Events could not be spilled or stored.
    #[error(transparent)]
    Storage(#[from] std::io::Error),
    /// The stream, or whatever else was given the events, failed.
    #[error("{0}")]
    Stream(#[from] weir_stream::Error),
}
