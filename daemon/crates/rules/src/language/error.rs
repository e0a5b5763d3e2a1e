//! What is wrong with a rules file.

use std::fmt;

/// One mistake, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct RuleError {
    /// The file's name.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The cause and, where there is one, the fix.
    pub message: String,
}

/// Every mistake found, in order of file and line. It is shown one to a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleErrors(pub Vec<RuleError>);

impl RuleErrors {
    /// `value` if there is no error. One that each set of parameters repeats is kept once.
    pub(super) fn or<T>(mut errors: Vec<RuleError>, value: T) -> Result<T, Self> {
        errors.sort();
        errors.dedup();
        if errors.is_empty() { Ok(value) } else { Err(Self(errors)) }
    }
}

impl fmt::Display for RuleErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(RuleError::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for RuleErrors {}
