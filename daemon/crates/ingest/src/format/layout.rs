//! Tells a file's format from its first bytes.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::survey::Survey;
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
        let is_all = sealed || head.len() == HEAD_BYTES;
        if let Some((_, advice)) = FOREIGN.iter().find(|(magic, _)| head.starts_with(magic)) {
            return Err(DecodeError::new(name, advice));
        }
        let preset = self.mapping().preset;
        if otlp_file::begins(head) {
            return match preset {
                Some(Preset::Otlp) => Ok(Some(Layout::Document(DocumentFormat::Otlp))),
                _ => Err(DecodeError::new(name, Preset::Otlp.suggestion())),
            };
        }
        let content = &head[head.iter().take_while(|&&byte| byte == 0 || byte.is_ascii_whitespace()).count()..];
        let is_json = has_json_name(name) || content.starts_with(b"{") || has_json_line(content);
        let document = match content {
            [b'P', b'A', b'R', b'1', 0..0x20, ..] => Some(DocumentFormat::Parquet),
            [b'<', ..] => Some(DocumentFormat::Xes),
            _ => json_document::spans_lines(content).then_some(DocumentFormat::Json),
        };
        if let Some(format) = document {
            return Ok(Some(Layout::Document(format)));
        }
        // A lone carriage return at the very end may be half of a CRLF.
        let is_old_mac = !head.contains(&b'\n') && content.trim_ascii_end().contains(&b'\r');
        let newline = if is_old_mac { b'\r' } else { b'\n' };
        if !is_all && !content.contains(&newline) {
            return Ok(None);
        }
        let mut layout = LineLayout { header: None, newline, date_order: None, first: Cursor::default() };
        if !is_json && !content.is_empty() {
            if let Some(preset) = preset.filter(|preset| !preset.has_plain_rows()) {
                return Err(DecodeError::new(name, format_args!("this is not JSON, which --preset {preset} reads")));
            }
            let Some((header, first)) = header::find(name, head, newline, is_all, self.mapping())? else {
                return Ok(None);
            };
            (layout.header, layout.first) = (Some(header), first);
        }
        let rows = &head[layout.first.offset as usize..];
        // The order of day and month is settled by the first rows, so there must be some.
        if !is_all && !rows.contains(&newline) {
            return Ok(None);
        }
        let records = self.detached().read_lines(&layout, name, &mut layout.first(), rows, sealed);
        layout.date_order = Survey { name, mapping: self.mapping(), is_all }.judge(records)?;
        Ok(Some(Layout::Lines(layout)))
    }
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
