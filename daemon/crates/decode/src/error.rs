//! Trouble with a whole input, and with one record.

use std::fmt::Display;
use std::io;

use crate::Reason;

/// A setting or a whole file that cannot be used. The text shows what was found and the flag that fixes it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct DecodeError {
    message: String,
    incomplete: bool,
}

impl DecodeError {
    /// Whether the input merely ends too soon, as it does while it is still being written.
    pub fn is_incomplete(&self) -> bool {
        self.incomplete
    }

    pub(crate) fn new(subject: impl Display, cause: impl Display) -> Self {
        Self { message: format!("{subject}: {cause}"), incomplete: false }
    }

    pub(crate) fn cut_off(subject: impl Display, cause: impl Display) -> Self {
        Self { incomplete: true, ..Self::new(subject, format_args!("the file is cut off: {cause}")) }
    }

    pub(crate) fn io(name: &str, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::cut_off(name, error),
            _ => Self::new(name, error),
        }
    }
}

/// What is wrong with a record, before its position is known.
///
/// It is one pointer wide, so that the results of the hot path stay in registers.
#[derive(Clone, Debug)]
pub(crate) struct RecordError(Box<(Reason, String)>);

impl RecordError {
    #[cold]
    pub fn new(reason: Reason, message: impl Display) -> Self {
        Self(Box::new((reason, message.to_string())))
    }

    pub fn reason(&self) -> Reason {
        self.0.0
    }

    pub fn message(&self) -> &str {
        &self.0.1
    }

    #[cold]
    pub fn malformed(message: impl Display) -> Self {
        Self::new(Reason::Malformed, message)
    }
}

/// A user's text as a message shows it: quoted, escaped and cut short.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}
