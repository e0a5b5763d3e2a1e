//! Reads models and scenarios from the bytes of their files. The content tells the format, not the name.

mod bpmn;
mod draft;
mod pn;
mod pnml;
mod scenario;
mod sections;
mod xml;

use std::io::Read;
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use weir_expr::text::{TextError, check_bulk, composed, is_composed};

use crate::net::{Net, sole};
use crate::scenario::Scenario;

/// The largest model or scenario file.
pub const MAX_FILE_BYTES: usize = 256 << 20;
const MAX_PARTS: usize = 8_000_000;

/// Why a file cannot be used, a line for each obstacle.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct ReadError(Vec<String>);

impl ReadError {
    /// One error that says what each of `errors` does, if there are any.
    pub fn of_all(errors: Vec<Self>) -> Option<Self> {
        (!errors.is_empty()).then(|| Self(errors.into_iter().flat_map(|error| error.0).collect()))
    }
}

/// Whether a file of a folder is meant as a model. Other XML often lies beside them.
pub fn may_be_model(path: &Path, bytes: &[u8]) -> bool {
    let is_xml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"));
    !is_xml || text(bytes).is_ok_and(|text| text.contains("BPMN/20100524/MODEL") || text.contains("<pnml"))
}

/// The nets of a PNML, `.pn` or BPMN file: at least one, and in BPMN one for each process.
pub fn nets(path: &Path, bytes: &[u8]) -> Result<Vec<Net>, ReadError> {
    read_nets(bytes, None).map_err(|fault| fault.in_file(path))
}

/// A file's only net, or else the one called `process`.
pub fn net(path: &Path, bytes: &[u8], process: Option<&str>) -> Result<Net, ReadError> {
    let nets = read_nets(bytes, process).map_err(|fault| fault.in_file(path))?;
    let choice = choose_among(nets.iter().map(|net| net.id.as_str()));
    sole(nets).ok_or_else(|| Fault::new(format!("it holds several processes; {choice}")).in_file(path))
}

/// The scenario in a JSON, VipTool XML or `.run` file.
pub fn scenario(path: &Path, bytes: &[u8]) -> Result<Scenario, ReadError> {
    text(bytes).and_then(|text| scenario::read(&text)).map_err(|fault| fault.in_file(path))
}

/// Where a file has several, only the net called `process` is read, so that the others cannot get it refused.
fn read_nets(bytes: &[u8], process: Option<&str>) -> Result<Vec<Net>, Fault> {
    let text = text(bytes)?;
    if !text.trim_start().starts_with('<') {
        return Ok(vec![pn::read(&text)?]);
    }
    let document = xml::parse(&text)?;
    let root = document.root_element();
    let (mut candidates, is_bpmn) = match root.tag_name().name() {
        "pnml" => (xml::children(root, "net").collect(), false),
        "definitions" => (bpmn::processes(root), true),
        other => return Err(xml::fault(root, format!("<{other}> begins neither PNML nor BPMN"))),
    };
    if let Some(process) = process.filter(|_| candidates.len() > 1) {
        let process = composed(process);
        let choice = choose_among(candidates.iter().map(|&node| xml::id(node)));
        candidates.retain(|&node| xml::id(node) == process || xml::name(node) == process);
        if candidates.is_empty() {
            return Err(Fault::new(format!("it has no process `{process}`; {choice}")));
        }
    }
    if candidates.is_empty() {
        return Err(xml::fault(root, "it holds no net or process"));
    }
    if is_bpmn {
        bpmn::read(&candidates, &text.trim_start().into())
    } else {
        candidates.into_iter().map(pnml::read).collect()
    }
}

fn choose_among<'a>(ids: impl Iterator<Item = &'a str>) -> String {
    format!("set `process` to one of `{}`", ids.collect::<Vec<_>>().join("`, `"))
}

/// A byte-order mark decides the encoding, and else XML's declaration; the rest is UTF-8.
fn text(bytes: &[u8]) -> Result<String, Fault> {
    check_bulk(bytes, MAX_FILE_BYTES, MAX_PARTS).map_err(|error| Fault::new(error.to_string()))?;
    let declared = xml::declared_encoding(bytes).and_then(Encoding::for_label).map(Encoding::output_encoding);
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(declared.filter(|&encoding| encoding != encoding_rs::UTF_8)).bom_override(true).strip_bom(true);
    let mut text = String::new();
    let read = decoder.build(bytes).read_to_string(&mut text);
    read.map_err(|_| Fault::new(TextError::NotText.to_string()))?;
    Ok(if is_composed(&text) { text } else { composed(&text).into() })
}

/// A [`ReadError`] that does not know its file yet: messages, each with its line if it has one.
#[derive(Debug, Default)]
struct Fault(Vec<(Option<usize>, String)>);

impl Fault {
    fn new(message: impl Into<String>) -> Self {
        Self(vec![(None, message.into())])
    }

    fn at(line: usize, message: impl Into<String>) -> Self {
        Self(vec![(Some(line), message.into())])
    }

    fn in_file(mut self, path: &Path) -> ReadError {
        self.0.sort_by_key(|&(line, _)| line);
        let describe = |(line, message): (Option<usize>, String)| match line {
            Some(line) => format!("{}:{line}: {message}", path.display()),
            None => format!("{}: {message}", path.display()),
        };
        ReadError(self.0.into_iter().map(describe).collect())
    }
}
