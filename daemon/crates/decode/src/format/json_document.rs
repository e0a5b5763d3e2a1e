//! Cuts JSON arrays, and runs of objects that span lines, into records without holding them whole.
//!
//! It only matches brackets and quotes, so a record with a fault inside costs just that record.

use std::io::BufRead;

use serde::de::IgnoredAny;

use super::document::Document;
use super::line_counter::LineCounter;
use crate::{DecodeError, MAX_RECORD_BYTES, Mapping, Preset};

/// Whether `content` begins with an array, or with an object that goes on past its first line.
pub(crate) fn spans_lines(content: &[u8]) -> bool {
    match content {
        [b'[', rest @ ..] => matches!(rest.trim_ascii_start().first(), None | Some(b'{' | b'[' | b']')),
        [b'{', ..] => memchr::memchr(b'\n', content).is_some_and(|first_line| {
            let mut values = serde_json::Deserializer::from_slice(content).into_iter::<IgnoredAny>();
            match values.next() {
                Some(Ok(_)) => values.byte_offset() > first_line,
                // If it does not parse, its opening decides between an indented object and a damaged line of a log.
                _ => content[1..first_line].trim_ascii().is_empty() || content[first_line + 1..].starts_with(b" "),
            }
        }),
        _ => false,
    }
}

pub(crate) struct JsonDocument<'a, R> {
    name: &'a str,
    reader: LineCounter<R>,
    in_array: bool,
    /// A Temporal history may be a bare array of events, which must be read together as one record.
    splits_arrays: bool,
}

impl<'a, R: BufRead> JsonDocument<'a, R> {
    pub fn new(name: &'a str, reader: R, mapping: &Mapping) -> Self {
        let splits_arrays = mapping.preset != Some(Preset::Temporal);
        Self { name, reader: LineCounter::new(reader), in_array: false, splits_arrays }
    }

    fn buffer(&mut self) -> Result<&[u8], DecodeError> {
        // An oversized record is passed over here, and need not end the file.
        self.reader.taken = 0;
        self.reader.fill_buf().map_err(|error| DecodeError::io(self.name, &error))
    }

    /// Moves to the first byte of a record, if there is one.
    fn find_record(&mut self) -> Result<bool, DecodeError> {
        loop {
            let in_array = self.in_array;
            let splits_arrays = self.splits_arrays;
            let buffer = self.buffer()?;
            let mut between =
                buffer.iter().take_while(|&&byte| byte.is_ascii_whitespace() || byte == b',' || byte == 0).count();
            match buffer.get(between) {
                None if between == 0 && in_array => return Err(self.cut_off("the array is never closed")),
                None if between == 0 => return Ok(false),
                None => {}
                Some(&bracket) if splits_arrays && bracket == if in_array { b']' } else { b'[' } => {
                    self.in_array = !in_array;
                    between += 1;
                }
                Some(_) => {
                    self.reader.consume(between);
                    return Ok(true);
                }
            }
            self.reader.consume(between);
        }
    }

    fn cut_off(&self, cause: &str) -> DecodeError {
        DecodeError::cut_off(format_args!("{}:{}", self.name, self.reader.line), cause)
    }
}

impl<R: BufRead> Document for JsonDocument<'_, R> {
    fn next_record(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>, DecodeError> {
        if !self.find_record()? {
            return Ok(None);
        }
        let line = self.reader.line;
        let limit = out.len() + MAX_RECORD_BYTES + 1;
        let mut nesting = Nesting::default();
        loop {
            let buffer = self.buffer()?;
            if buffer.is_empty() {
                return if nesting.depth == 0 { Ok(Some(line)) } else { Err(self.cut_off("a record is never closed")) };
            }
            let end = nesting.find_end(buffer);
            let length = end.unwrap_or(buffer.len());
            out.extend_from_slice(&buffer[..length.min(limit - out.len())]);
            self.reader.consume(length);
            if end.is_some() {
                return Ok(Some(line));
            }
        }
    }
}

#[derive(Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
    escaped: bool,
    begun: bool,
}

impl Nesting {
    /// Follows the record through `bytes`, and returns its end if it is among them.
    fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        for (place, &byte) in bytes.iter().enumerate() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                // No string holds a line break, so a lost quote does harm only up to the next one.
                b'"' | b'\n' if self.in_string => self.in_string = false,
                _ if self.in_string => {}
                b'"' => self.in_string = true,
                b',' | b']' | b'\n' if self.depth == 0 && self.begun => return Some(place),
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth <= 1 => return Some(place + 1),
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
            self.begun = true;
        }
        None
    }
}
