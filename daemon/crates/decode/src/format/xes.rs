//! XES, streamed: each event with the attributes of its trace, whose keys get `case:` before them.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{BufRead, BufReader};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::document::Document;
use super::line_counter::LineCounter;
use crate::error::quoted;
use crate::record::{json, write_cell};
use crate::{DecodeError, MAX_RECORD_BYTES};

const MAX_DEPTH: usize = 128;
const TRACE_NAME: &str = "case:concept:name";

type Utf8<R> = BufReader<DecodeReaderBytes<R, Vec<u8>>>;

pub(super) struct XesEvents<'a, R> {
    name: &'a str,
    reader: Reader<LineCounter<Utf8<R>>>,
    buffer: Vec<u8>,
    log: Log,
}

/// Where the reader stands. `trace` and `event` hold JSON objects that are not yet closed.
#[derive(Default)]
struct Log {
    open: Vec<Element>,
    has_ended: bool,
    trace: String,
    trace_is_named: bool,
    traces: u64,
    event: String,
    event_line: u64,
    /// Finished events and their lines. They wait while their trace's name, which some writers put last, is unknown.
    waiting: VecDeque<(String, u64)>,
    waiting_bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Element {
    Log,
    Trace,
    Event,
    Other,
}

impl<'a, R: BufRead> XesEvents<'a, R> {
    pub fn new(name: &'a str, mut reader: R) -> Result<Self, DecodeError> {
        let encoding = declared_encoding(reader.fill_buf().map_err(|error| DecodeError::io(name, &error))?);
        let text = DecodeReaderBytesBuilder::new().encoding(encoding).build(reader);
        let reader = Reader::from_reader(LineCounter::new(BufReader::with_capacity(1 << 16, text)));
        Ok(Self { name, reader, buffer: Vec::new(), log: Log::default() })
    }

    /// Reads one tag. Returns whether there was one.
    fn step(&mut self) -> Result<bool, DecodeError> {
        self.buffer.clear();
        if !self.log.open.contains(&Element::Event) {
            self.reader.get_mut().taken = 0;
        }
        let name = self.name;
        let line = self.reader.get_mut().line;
        let place = format_args!("{name}:{line}");
        let result = match self.reader.read_event_into(&mut self.buffer) {
            Ok(Event::Start(tag)) => self.log.enter(&tag, line),
            Ok(Event::Empty(tag)) => self.log.enter(&tag, line).map(|()| self.log.leave(name)),
            Ok(Event::End(_)) => {
                self.log.leave(name);
                Ok(())
            }
            Ok(Event::Eof) if self.log.has_ended && self.log.open.is_empty() => return Ok(false),
            Ok(Event::Eof) | Err(quick_xml::Error::Syntax(_)) => {
                return Err(DecodeError::cut_off(place, "<log> is never closed"));
            }
            Ok(_) => Ok(()),
            Err(quick_xml::Error::Io(error)) => return Err(DecodeError::io(&place.to_string(), &error)),
            Err(error) => Err(not_xml(error)),
        };
        result.map(|()| true).map_err(|cause| DecodeError::new(place, cause))
    }
}

impl<R: BufRead> Document for XesEvents<'_, R> {
    fn next_record(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>, DecodeError> {
        loop {
            if let Some(line) = self.log.release(out) {
                return Ok(Some(line));
            }
            if !self.step()? {
                return Ok(None);
            }
        }
    }
}

impl Log {
    fn enter(&mut self, tag: &BytesStart<'_>, line: u64) -> Result<(), String> {
        let element = match (self.open.last(), tag.local_name().into_inner()) {
            (None, "log") => Element::Log,
            (None, other) => {
                return Err(format!("this is XML but not XES: its root is {}, not \"log\"", quoted(other)));
            }
            (Some(Element::Log), "trace") => {
                self.trace_is_named = false;
                self.traces += 1;
                self.trace.clear();
                Element::Trace
            }
            (Some(parent @ (Element::Log | Element::Trace)), "event") => {
                if *parent == Element::Log {
                    self.trace.clear();
                    self.trace_is_named = true;
                }
                self.event.clear();
                self.event_line = line;
                Element::Event
            }
            (Some(Element::Trace), _) => {
                self.trace_is_named |= write_attribute(tag, "case:", &mut self.trace)?;
                Element::Other
            }
            (Some(Element::Event), _) => write_attribute(tag, "", &mut self.event).map(|_| Element::Other)?,
            _ => Element::Other,
        };
        self.open.push(element);
        if self.open.len() > MAX_DEPTH {
            return Err(format!("elements are nested over {MAX_DEPTH} deep"));
        }
        if self.trace.len() + self.waiting_bytes > MAX_RECORD_BYTES {
            return Err(format!(
                "a trace has over {} MiB of attributes, or of events before its name",
                MAX_RECORD_BYTES >> 20
            ));
        }
        Ok(())
    }

    fn leave(&mut self, file: &str) {
        match self.open.pop() {
            Some(Element::Log) => self.has_ended = true,
            Some(Element::Trace) if !self.trace_is_named => {
                json::write_key(&mut self.trace, TRACE_NAME);
                json::write_string(&mut self.trace, &format!("{file}#{}", self.traces));
                self.trace_is_named = true;
            }
            Some(Element::Event) => {
                self.waiting_bytes += self.event.len() + size_of::<(String, u64)>();
                self.waiting.push_back((self.event.clone(), self.event_line));
            }
            _ => {}
        }
    }

    /// Appends the next event whose trace is known, and returns its line.
    fn release(&mut self, out: &mut Vec<u8>) -> Option<u64> {
        let (event, line) = self.waiting.pop_front_if(|_| self.trace_is_named)?;
        self.waiting_bytes = 0;
        let [trace, event] = [&self.trace, &event].map(|object| object.strip_prefix('{').unwrap_or(""));
        let comma = if trace.is_empty() || event.is_empty() { "" } else { "," };
        ["{", trace, comma, event, "}"].iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
        Some(line)
    }
}

/// Adds an attribute to `object`, and returns whether it is a `concept:name`. Lists and containers have no value.
fn write_attribute(tag: &BytesStart<'_>, prefix: &str, object: &mut String) -> Result<bool, String> {
    let mut key = None;
    let mut value = None;
    for attribute in tag.attributes().with_checks(false) {
        let attribute = attribute.map_err(not_xml)?;
        let slot = match attribute.key.0 {
            "key" => &mut key,
            "value" => &mut value,
            _ => continue,
        };
        *slot = Some(attribute.normalized_value(XmlVersion::Implicit1_0).map_err(not_xml)?);
    }
    let (Some(key), Some(value)) = (key, value) else { return Ok(false) };
    if prefix.is_empty() {
        json::write_key(object, &key);
    } else {
        json::write_key(object, &format!("{prefix}{key}"));
    }
    match tag.local_name().into_inner() {
        "float" if json::number_length(value.as_bytes()) == Some(value.len()) => object.push_str(&value),
        "int" | "boolean" => write_cell(object, &value, false),
        _ => json::write_string(object, &value),
    }
    Ok(key == "concept:name")
}

/// The encoding that the XML declaration names, unless the text is UTF-8 by now.
fn declared_encoding(head: &[u8]) -> Option<&'static Encoding> {
    let Ok(Event::Decl(declaration)) = Reader::from_reader(head).read_event() else { return None };
    let encoding = Encoding::for_label(declaration.encoding()?.ok()?.as_bytes())?.output_encoding();
    (encoding != UTF_8).then_some(encoding)
}

fn not_xml(error: impl Display) -> String {
    format!("not well-formed XML: {error}")
}
