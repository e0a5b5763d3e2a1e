//! Tells a file's format from its first bytes.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::head_check::HeadCheck;
use super::{Cursor, DocumentFormat, LineLayout, header, json_document, otlp_file};
use crate::{DecodeError, Decoder, Preset};

/// How much of a file [`Decoder::layout`] looks at.
pub const HEAD_BYTES: usize = 1 << 20;

/// What other kinds of file begin with, and what to do about each.
const FOREIGN: [(&[u8], &str); 6] = [
    (b"PK\x03\x04", "this is a zip archive or a workbook; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "this is a workbook; save the sheet as CSV"),
    (b"\x28\xb5\x2f\xfd", "this is compressed with zstd; pipe it in with zstdcat"),
    (b"\xfd7zXZ", "this is compressed with xz; pipe it in with xzcat"),
    (b"BZh91AY", "this is compressed with bzip2; pipe it in with bzcat"),
    (b"Obj\x01", "this is Avro; convert it to JSON Lines or Parquet"),
];

/// How a file is to be read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// A record at a time, with [`Decoder::decode_lines`].
    Lines(LineLayout),
    /// From its beginning only, with [`Decoder::read_document`].
    Document(DocumentFormat),
}

impl Decoder {
    /// The layout of the file that begins with `head`, or `None` if it must grow before that is clear.
    ///
    /// `head` comes from [`plain`](crate::plain), and is the whole file if `sealed`. It fails if the head shows that
    /// the file cannot be read with these settings.
    pub fn layout(&self, name: &str, head: &[u8], sealed: bool) -> Result<Option<Layout>, DecodeError> {
        let sealed = sealed && head.len() <= HEAD_BYTES;
        let head = &head[..head.len().min(HEAD_BYTES)];
        let is_complete = sealed || head.len() == HEAD_BYTES;
        let kind = kind(name, head)?;
        let newline = newline(head);
        if !is_complete && !matches!(kind, FileFormat::Document(_)) && !content(head).contains(&newline) {
            return Ok(None);
        }
        self.check_preset(kind).map_err(|cause| DecodeError::new(name, cause))?;
        let (header, first) = match kind {
            FileFormat::Document(format) => return Ok(Some(Layout::Document(format))),
            FileFormat::JsonLines => (None, Cursor::default()),
            FileFormat::Csv => match header::find(name, head, is_complete, self.mapping())? {
                Some((header, first)) => (Some(header), first),
                None => return Ok(None),
            },
        };
        let rows = &head[first.offset as usize..];
        // The order of day and month is settled by the first rows, so there must be some.
        if !is_complete && !rows.contains(&newline) {
            return Ok(None);
        }
        let mut layout = LineLayout { header, newline, date_order: None, first };
        let records = self.detached().read_lines(&layout, name, &mut layout.first(), rows, sealed);
        layout.date_order =
            HeadCheck { name, mapping: self.mapping(), is_complete, is_whole: sealed }.check(records)?;
        Ok(Some(Layout::Lines(layout)))
    }

    fn check_preset(&self, kind: FileFormat) -> Result<(), String> {
        match (kind, self.mapping().preset) {
            (FileFormat::Document(DocumentFormat::Otlp), preset) if preset != Some(Preset::Otlp) => {
                Err(Preset::Otlp.suggestion())
            }
            (FileFormat::Csv | FileFormat::Document(DocumentFormat::Xes), Some(preset)) if !preset.has_plain_rows() => {
                Err(format!("this is not JSON, which --preset {preset} reads"))
            }
            _ => Ok(()),
        }
    }
}

/// A file's format, whatever the settings.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileFormat {
    JsonLines,
    Csv,
    Document(DocumentFormat),
}

pub(super) fn kind(name: &str, head: &[u8]) -> Result<FileFormat, DecodeError> {
    if let Some((_, advice)) = FOREIGN.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Err(DecodeError::new(name, advice));
    }
    Ok(match content(head) {
        _ if otlp_file::begins(head) => FileFormat::Document(DocumentFormat::Otlp),
        [b'P', b'A', b'R', b'1', 0..0x20, ..] => FileFormat::Document(DocumentFormat::Parquet),
        [b'<', ..] => FileFormat::Document(DocumentFormat::Xes),
        content if json_document::spans_lines(content) => FileFormat::Document(DocumentFormat::Json),
        [] | [b'{', ..] => FileFormat::JsonLines,
        content if has_json_name(name) || has_json_line(content) => FileFormat::JsonLines,
        _ => FileFormat::Csv,
    })
}

/// The byte that ends lines: a carriage return only where there is no line feed, as from an old Mac.
pub(super) fn newline(head: &[u8]) -> u8 {
    // One at the very end may be half of a CRLF.
    if !head.contains(&b'\n') && head.trim_ascii().contains(&b'\r') { b'\r' } else { b'\n' }
}

fn content(head: &[u8]) -> &[u8] {
    &head[head.iter().take_while(|&&byte| byte == 0 || byte.is_ascii_whitespace()).count()..]
}

fn has_json_name(name: &str) -> bool {
    let name = name.to_lowercase();
    [".json", ".jsonl", ".ndjson"].iter().any(|extension| name.trim_end_matches(".gz").ends_with(extension))
}

/// A log's first line may be damaged, or be a banner.
fn has_json_line(content: &[u8]) -> bool {
    let is_object = |line: &[u8]| line.starts_with(b"{\"") && serde_json::from_slice::<IgnoredAny>(line).is_ok();
    let mut lines = content.split(|&byte| byte == b'\n').take(10);
    // Within a quoted CSV cell the quotes of JSON would be doubled.
    lines.any(is_object)
}
