//! A YAML configuration file, and the line of each of its keys.
//!
//! `config` keeps no lines, recurses once a level and copies what an alias names. So the parser's events are gone
//! through first, to note the lines and to refuse a file that would overflow the stack or fill the memory.

use std::collections::HashMap;

use config::{FileFormat, Format, Map, Value, ValueKind};
use serde_path_to_error::Segment;
use weir_expr::text::MAX_TOML_BYTES;
use yaml_rust2::parser::Parser;
use yaml_rust2::{Event, ScanError};

use super::load::Mistake;

const MAX_DEPTH: usize = 64;
/// What a node counts for besides its text.
const NODE_BYTES: usize = 4;

/// A fault in the file. It quotes no value, since that may be a password.
pub struct YamlError {
    pub line: usize,
    pub message: String,
}

/// Where a node begins, and where those within it do, by key or index.
#[derive(Default)]
pub struct Lines {
    line: usize,
    within: HashMap<String, Lines>,
}

/// The file's sections, and their lines. A key with no value counts as absent.
pub fn parse(text: &str) -> Result<(Map<String, Value>, Lines), YamlError> {
    let lines = Outline::of(text)?;
    if lines.within.is_empty() {
        return Ok((Map::new(), lines));
    }
    let mut sections = FileFormat::Yaml.parse(None, text).map_err(|error| match error.downcast::<ScanError>() {
        Ok(error) => YamlError::from(*error),
        Err(other) => YamlError { line: lines.line, message: other.to_string() },
    })?;
    drop_nulls(&mut sections);
    Ok((sections, lines))
}

impl Lines {
    /// The line of the innermost key that `mistake` can be traced to. Within a source, serde's path stops short of an
    /// `unknown_key`.
    pub fn of(&self, mistake: &Mistake, unknown_key: Option<&str>) -> usize {
        let key = |segment: &Segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        };
        let path = mistake.path().iter().map(key).chain(unknown_key.map(String::from));
        let mut node = self;
        for key in path {
            let Some(inner) = node.within.get(&key) else { break };
            node = inner;
        }
        node.line
    }
}

impl From<ScanError> for YamlError {
    fn from(error: ScanError) -> Self {
        Self { line: error.marker().line(), message: error.info().into() }
    }
}

/// Walks the parser's events.
struct Outline<'a> {
    parser: Parser<std::str::Chars<'a>>,
    /// The size of each node that has an anchor.
    anchors: HashMap<usize, Size>,
    /// The bytes so far, with every copy that anchors and aliases make.
    total_bytes: usize,
}

#[derive(Clone, Copy, Default)]
struct Size {
    bytes: usize,
    levels: usize,
}

impl Outline<'_> {
    fn of(text: &str) -> Result<Lines, YamlError> {
        let mut outline = Outline { parser: Parser::new_from_str(text), anchors: HashMap::new(), total_bytes: 0 };
        let mut root = None;
        loop {
            let (event, line) = outline.next_event()?;
            match event {
                Event::StreamEnd => return Ok(root.unwrap_or_default()),
                Event::StreamStart | Event::DocumentStart | Event::DocumentEnd => {}
                _ if root.is_some() => return Err(refusal(line, "a second document begins here")),
                Event::MappingStart(..) => root = Some(outline.node(event, line, 0)?.0),
                Event::Scalar(text, ..) if text.is_empty() => root = Some(Lines::default()),
                _ => return Err(refusal(line, "expected settings, each written as `key: value`")),
            }
        }
    }

    fn next_event(&mut self) -> Result<(Event, usize), YamlError> {
        let (event, marker) = self.parser.next_token()?;
        Ok((event, marker.line()))
    }

    /// Reads the node that begins with `first`.
    fn node(&mut self, first: Event, line: usize, depth: usize) -> Result<(Lines, Size), YamlError> {
        let mut lines = Lines { line, within: HashMap::new() };
        let mut size = Size { bytes: NODE_BYTES, levels: 0 };
        let mut anchor = 0;
        match &first {
            Event::Alias(id) => size = self.anchors.get(id).copied().unwrap_or(size),
            Event::Scalar(text, _, id, _) => {
                size.bytes += text.len();
                anchor = *id;
            }
            Event::MappingStart(id, _) | Event::SequenceStart(id, _) => {
                size.levels = 1;
                anchor = *id;
            }
            _ => {}
        }
        if depth + size.levels > MAX_DEPTH {
            return Err(refusal(line, &format!("it is nested over {MAX_DEPTH} deep")));
        }
        self.count(size.bytes, line)?;

        if matches!(first, Event::MappingStart(..) | Event::SequenceStart(..)) {
            let is_mapping = matches!(first, Event::MappingStart(..));
            self.members(is_mapping, depth + 1, &mut lines, &mut size)?;
        }
        if anchor > 0 {
            self.count(size.bytes, line)?;
            self.anchors.insert(anchor, size);
        }
        Ok((lines, size))
    }

    /// Reads the members of a mapping or a sequence into its `lines` and `size`.
    fn members(&mut self, is_mapping: bool, depth: usize, lines: &mut Lines, size: &mut Size) -> Result<(), YamlError> {
        loop {
            let (event, line) = self.next_event()?;
            let (key, first) = match event {
                Event::MappingEnd | Event::SequenceEnd => return Ok(()),
                item if !is_mapping => (lines.within.len().to_string(), item),
                Event::Scalar(ref key, ..) => {
                    size.bytes += self.node(event.clone(), line, depth)?.1.bytes;
                    (key.clone(), self.next_event()?.0)
                }
                _ => return Err(refusal(line, "a key must be plain text; quote a value that begins with `{`")),
            };
            let (member_lines, member_size) = self.node(first, line, depth)?;
            size.bytes += member_size.bytes;
            size.levels = size.levels.max(member_size.levels + 1);
            if lines.within.contains_key(&key) {
                return Err(refusal(line, &format!("duplicate key `{key}`")));
            }
            lines.within.insert(key, member_lines);
        }
    }

    fn count(&mut self, bytes: usize, line: usize) -> Result<(), YamlError> {
        self.total_bytes += bytes;
        if self.total_bytes > MAX_TOML_BYTES {
            let limit = MAX_TOML_BYTES >> 20;
            return Err(refusal(line, &format!("with its aliases written out, it is over the limit of {limit} MiB")));
        }
        Ok(())
    }
}

fn refusal(line: usize, message: &str) -> YamlError {
    YamlError { line, message: message.into() }
}

/// A section whose keys are all commented out is null.
fn drop_nulls(table: &mut Map<String, Value>) {
    table.retain(|_, value| !matches!(value.kind, ValueKind::Nil));
    for value in table.values_mut() {
        if let ValueKind::Table(inner) = &mut value.kind {
            drop_nulls(inner);
        }
    }
}
