//! The text of users' files, and the names in it.

use std::io::Read;

/// Bytes that are no text.
#[derive(Debug, thiserror::Error)]
#[error("the text is neither UTF-8 nor UTF-16; save it as UTF-8")]
pub struct NotText;

/// A file's text, from UTF-8 or from UTF-16 with a byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    let mut text = String::new();
    let mut reader = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes);
    reader.read_to_string(&mut text).map_err(|_| NotText)?;
    Ok(text)
}

/// The number, from 1, of the line that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// Says that there is no `kind` called `name`, and which of the `known` ones may be meant.
pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let likeness = known.into_iter().map(|known| (strsim::jaro(&name.to_lowercase(), &known.to_lowercase()), known));
    match likeness.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((0.8.., nearest)) => format!("there is no {kind} `{name}`; did you mean `{nearest}`?"),
        _ => format!("there is no {kind} `{name}`"),
    }
}
