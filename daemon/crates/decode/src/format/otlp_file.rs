//! Files of OTLP protobuf: requests one after another, bare or each after its length as the Collector writes them.

use std::io::{self, BufRead, Read};

use super::document::Document;
use crate::preset::otlp::is_protobuf;
use crate::{DecodeError, MAX_RECORD_BYTES};

/// The tag of a request's one field. Each occurrence of that field is a valid request by itself.
const RESOURCE_SPANS: u8 = 0x0a;
const LENGTH_BYTES: usize = 4;

pub(super) fn begins(head: &[u8]) -> bool {
    is_protobuf(head) || (head.first() == Some(&0) && head.get(LENGTH_BYTES..).is_some_and(is_protobuf))
}

pub(super) struct OtlpFile<'a, R> {
    name: &'a str,
    reader: R,
    count: u64,
}

impl<'a, R: BufRead> OtlpFile<'a, R> {
    pub fn new(name: &'a str, reader: R) -> Self {
        Self { name, reader, count: 0 }
    }

    fn read(&mut self, out: &mut Vec<u8>) -> io::Result<bool> {
        let length = match self.reader.fill_buf()?.first() {
            None => return Ok(false),
            Some(&RESOURCE_SPANS) => self.copy_tag_and_length(out)?,
            Some(_) => u32::from_be_bytes(self.bytes::<LENGTH_BYTES>()?) as usize,
        };
        if length > MAX_RECORD_BYTES {
            return Err(io::Error::other(format!("a request is damaged or over {} MiB", MAX_RECORD_BYTES >> 20)));
        }
        if self.reader.by_ref().take(length as u64).read_to_end(out)? < length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(true)
    }

    fn copy_tag_and_length(&mut self, out: &mut Vec<u8>) -> io::Result<usize> {
        out.extend(self.bytes::<1>()?);
        let start = out.len();
        while out[start..].last().is_none_or(|&byte| byte >= 0x80) && out.len() - start < 10 {
            out.extend(self.bytes::<1>()?);
        }
        prost::decode_length_delimiter(&out[start..]).map_err(io::Error::other)
    }

    fn bytes<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.reader.read_exact(&mut bytes).map(|()| bytes)
    }
}

impl<R: BufRead> Document for OtlpFile<'_, R> {
    fn next_record(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>, DecodeError> {
        self.count += 1;
        let found =
            self.read(out).map_err(|error| DecodeError::io(&format!("{}:{}", self.name, self.count), &error))?;
        Ok(found.then_some(self.count))
    }
}
