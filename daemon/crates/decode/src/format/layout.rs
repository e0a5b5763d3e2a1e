//! Tells a file's format from its first bytes.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::container::Runtime;
use super::csv::Header;
use super::head_check::HeadCheck;
use super::lines::Syntax;
use super::{Cursor, DocumentFormat, LineLayout, foreign, header, json_document, otlp_file};
use crate::record::{DefaultNames, Plan, logfmt};
use crate::{DecodeError, Decoder, Preset};

/// How much of a file [`Decoder::layout`] looks at.
pub const HEAD_BYTES: usize = 1 << 20;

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
        let (header, syntax, first) = match kind {
            FileFormat::Document(format) => return Ok(Some(Layout::Document(format))),
            FileFormat::Lines(syntax) => (None, syntax, Cursor::default()),
            FileFormat::Csv => match header::find(name, head, is_complete, self.mapping())? {
                Some((header, first)) => (Some(header), Syntax::Bare, first),
                None => return Ok(None),
            },
        };
        let rows = &head[first.offset as usize..];
        // The order of day and month is settled by the first rows, so there must be some.
        if !is_complete && !rows.contains(&newline) {
            return Ok(None);
        }
        let mut layout = LineLayout { header, syntax, newline, date_order: None, first };
        let records = self.detached().read_lines(&layout, name, &mut layout.first(), rows, sealed);
        layout.date_order =
            HeadCheck { name, mapping: self.mapping(), is_complete, is_whole: sealed }.check(records)?;
        let plan = |header: &Header| Plan::new(header.columns.clone(), self.mapping(), DefaultNames::Usual);
        if layout.header.as_ref().is_some_and(|header| plan(header).lacks_cancellations()) {
            let missing = "neither DELETE_REASON_ nor ACT_INST_STATE_ is a column";
            tracing::warn!("{name}: {missing}, so a cancelled task counts as done; export every column");
        }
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
            (FileFormat::Csv, _) if self.mapping().records.is_some() => {
                Err("this is not JSON, which --records needs".into())
            }
            _ => Ok(()),
        }
    }
}

/// A file's format, whatever the settings.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileFormat {
    Lines(Syntax),
    Csv,
    Document(DocumentFormat),
}

pub(super) fn kind(name: &str, head: &[u8]) -> Result<FileFormat, DecodeError> {
    if let Some(advice) = foreign::advice(head) {
        return Err(DecodeError::new(name, advice));
    }
    Ok(match content(head) {
        _ if otlp_file::begins(head) => FileFormat::Document(DocumentFormat::Otlp),
        [b'P', b'A', b'R', b'1', 0..0x20, ..] => FileFormat::Document(DocumentFormat::Parquet),
        [b'<', ..] => FileFormat::Document(DocumentFormat::Xes),
        content if json_document::spans_lines(content) => FileFormat::Document(DocumentFormat::Json),
        content if let Some(runtime) = Runtime::of(content) => FileFormat::Lines(Syntax::Container(runtime)),
        [] | [b'{', ..] => FileFormat::Lines(Syntax::Bare),
        content if is_logfmt(content) => FileFormat::Lines(Syntax::Logfmt),
        content if has_json_name(name) || has_json_line(content) => FileFormat::Lines(Syntax::Bare),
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
    let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
    [".json", ".jsonl", ".ndjson"].iter().any(|extension| name.ends_with(extension))
}

/// Whether its first line is, or most of its first lines are. A CSV header has no `=`, but its rows may.
fn is_logfmt(content: &[u8]) -> bool {
    let lines = Vec::from_iter(content.split(|&byte| byte == b'\n').take(10).map(String::from_utf8_lossy));
    let pairs = lines.iter().filter(|line| logfmt::to_json(line).is_some()).count();
    logfmt::to_json(&lines[0]).is_some() || (2 * pairs >= lines.len() && !lines[0].contains([',', ';', '\t', '|']))
}

/// A log's first line may be damaged, or be a banner.
fn has_json_line(content: &[u8]) -> bool {
    let is_object = |line: &[u8]| line.starts_with(b"{\"") && serde_json::from_slice::<IgnoredAny>(line).is_ok();
    let mut lines = content.split(|&byte| byte == b'\n').take(10);
    // Within a quoted CSV cell the quotes of JSON would be doubled.
    lines.any(is_object)
}
