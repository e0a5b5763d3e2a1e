//! The text of users' files, and the names in it.

use std::borrow::Cow;
use std::io::Read;

use serde::de::DeserializeOwned;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

/// Parsing TOML can take a hundred times its size in memory.
pub const MAX_TOML_BYTES: usize = 4 << 20;
/// Comparing two names takes the product of their lengths.
const LONGEST_COMPARED: usize = 256;
/// Characters that pass for TOML's own when they are pasted from a document.
const LOOKALIKES: [(&str, &str); 2] = [("\u{a0}\u{202f}\u{3000}", "a non-ASCII space"), ("“”„‘’", "curly quotes")];

/// Why a file's bytes are not parsed.
#[derive(Debug, thiserror::Error)]
pub enum TextError {
    /// They are in some other encoding.
    #[error("the text is neither UTF-8 nor UTF-16; save it as UTF-8")]
    NotText,
    /// There are more than this many.
    #[error("it is over the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
    /// They hold more than this many parts.
    #[error("it has over {0} lines, elements and list items")]
    TooManyParts(usize),
}

/// A fault in a TOML file. It quotes no value and no line, since either may hold a password.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct TomlError {
    /// Where it is, from 1.
    pub line: usize,
    /// The cause.
    pub message: String,
}

/// A file's text, from UTF-8 or from UTF-16 with a byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<String, TextError> {
    let mut text = String::new();
    let mut reader = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes);
    reader.read_to_string(&mut text).map_err(|_| TextError::NotText)?;
    Ok(text)
}

/// Refuses a file that is too much to parse. A part costs far more memory than it has bytes, so size alone is no limit.
pub fn check_bulk(bytes: &[u8], max_bytes: usize, max_parts: usize) -> Result<(), TextError> {
    if bytes.len() > max_bytes {
        return Err(TextError::TooLarge(max_bytes));
    }
    let mut parts = bytes.iter().filter(|byte| matches!(byte, b'\n' | b'\r' | b',' | b';' | b'|' | b'\t' | b'<'));
    parts.nth(max_parts).map_or(Ok(()), |_| Err(TextError::TooManyParts(max_parts)))
}

/// Parses a TOML file.
pub fn toml<T: DeserializeOwned>(text: &str) -> Result<T, TomlError> {
    if text.len() > MAX_TOML_BYTES {
        return Err(TomlError { line: 1, message: format!("{} for TOML", TextError::TooLarge(MAX_TOML_BYTES)) });
    }
    toml::from_str(text).map_err(|error| {
        let line = line_at(text, error.span().map_or(0, |span| span.start));
        let mut message = without_value(error.message());
        let written = text.lines().nth(line - 1).unwrap_or_default();
        if let Some((_, what)) = LOOKALIKES.iter().find(|(all, _)| written.contains(|one| all.contains(one))) {
            message += &format!("; the line has {what}");
        }
        TomlError { line, message }
    })
}

/// serde's `invalid type: string "hunter2", expected a table`, less the value.
pub fn without_value(message: &str) -> String {
    let found = ["invalid type: ", "invalid value: "].iter().find_map(|lead| {
        let (found, expected) = message.strip_prefix(lead)?.rsplit_once(", expected ")?;
        Some(format!("{lead}{}, expected {expected}", found.split(['"', '`']).next()?.trim_end()))
    });
    found.unwrap_or_else(|| message.into())
}

/// The number, from 1, of the line that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// A name as weir compares it: in Unicode's form NFC, where `é` is one character even if macOS saved it as two.
pub fn composed(name: &str) -> Cow<'_, str> {
    if is_composed(name) { name.into() } else { name.nfc().collect::<String>().into() }
}

/// Whether [`composed`] surely changes nothing in `text` or in any part of it.
pub fn is_composed(text: &str) -> bool {
    // No character before U+0300, whose first byte this is, ever changes.
    text.bytes().fold(0, u8::max) < 0xcc || is_nfc_quick(text.chars()) == IsNormalized::Yes
}

/// Says that there is no `kind` called `name`, and which of the `known` ones may be meant.
pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    match nearest(name, known) {
        Some(nearest) => format!("there is no {kind} `{name}`; did you mean `{nearest}`?"),
        None => format!("there is no {kind} `{name}`"),
    }
}

/// The one of the `known` names that `name` is likely a misspelling of.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let comparable = known.into_iter().filter(|known| known.len().max(name.len()) <= LONGEST_COMPARED);
    let likeness = comparable.map(|known| (strsim::jaro(&name.to_lowercase(), &known.to_lowercase()), known));
    let (likeness, nearest) = likeness.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness >= 0.8).then_some(nearest)
}
