//! The first records of a log as they stand, for when no mapping is known yet.

use std::io::{self, BufRead, BufReader, Read};

use super::container::LINE_FIELD;
use super::document::Document;
use super::json_document::JsonDocument;
use super::layout::{FileFormat, kind};
use super::lines::Syntax;
use super::otlp_file::OtlpFile;
use super::parquet::ParquetFile;
use super::xes::XesEvents;
use super::{DocumentFormat, HEAD_BYTES, csv, document, header, plain};
use crate::logs::{self, is_bare_parquet};
use crate::record::nested::Gatherer;
use crate::record::{DefaultNames, Row, json, logfmt};
use crate::{DecodeError, MAX_RECORD_BYTES, Mapping};

/// The first records of a log, each as a JSON object where it is text.
pub struct Sample {
    pub(crate) records: Vec<Vec<u8>>,
    pub(crate) names: DefaultNames,
    /// Whether it is from a program's log, in which only some lines are events.
    pub(crate) has_other_lines: bool,
}

impl Sample {
    /// How many records are enough.
    pub const RECORDS: usize = 2000;

    /// The sample that these messages make.
    pub fn of_messages(records: Vec<Vec<u8>>) -> Self {
        Self { records, names: DefaultNames::Usual, has_other_lines: false }
    }

    /// Reads from the first file that `patterns` name.
    pub fn of_logs(patterns: &[String]) -> Result<Self, DecodeError> {
        let path = logs::expand(patterns)?.into_iter().next().unwrap_or_default();
        let name = &path.to_string_lossy();
        let failed = |error| DecodeError::io(name, &error);
        let open = || std::fs::File::open(&path).map_err(failed);
        let mut content = plain(open()?).map_err(failed)?;
        let mut head = Vec::new();
        content.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head).map_err(failed)?;
        let reader = BufReader::new(head.as_slice().chain(content));
        let kind = kind(name, &head)?;
        let records = match kind {
            FileFormat::Document(DocumentFormat::Xes) => first(XesEvents::new(name, reader)?),
            FileFormat::Document(DocumentFormat::Otlp) => first(OtlpFile::new(name, reader)),
            FileFormat::Document(DocumentFormat::Parquet) if is_bare_parquet(&path) => {
                first(ParquetFile::open(name, open()?)?.tables().rows())
            }
            FileFormat::Document(DocumentFormat::Parquet) => {
                first(ParquetFile::open(name, document::hold(name, reader)?)?.tables().rows())
            }
            FileFormat::Document(DocumentFormat::Json) => first(JsonDocument::new(name, reader, &Mapping::default())),
            FileFormat::Lines(syntax) => lines(syntax, reader).map_err(failed),
            FileFormat::Csv => Ok(rows(&head)),
        }?;
        Ok(Self {
            records,
            has_other_lines: matches!(kind, FileFormat::Lines(Syntax::Logfmt | Syntax::Container(_))),
            names: if kind == FileFormat::Document(DocumentFormat::Xes) {
                DefaultNames::Xes
            } else {
                DefaultNames::Usual
            },
        })
    }
}

fn first(mut document: impl Document) -> Result<Vec<Vec<u8>>, DecodeError> {
    let mut records = Vec::new();
    let mut bytes = 0;
    while records.len() < Sample::RECORDS && bytes < 4 * HEAD_BYTES {
        let mut record = Vec::new();
        if document.next_record(&mut record)?.is_none() {
            break;
        }
        bytes += record.len();
        records.push(record);
    }
    Ok(records)
}

fn lines(syntax: Syntax, mut reader: impl BufRead) -> io::Result<Vec<Vec<u8>>> {
    let mut bytes = Vec::new();
    reader.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut bytes)?;
    reader.take(MAX_RECORD_BYTES as u64).read_until(b'\n', &mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let records = match syntax {
        Syntax::Bare => text.lines().map(String::from).take(Sample::RECORDS).collect(),
        Syntax::Logfmt => text.lines().filter_map(logfmt::to_json).take(Sample::RECORDS).collect(),
        Syntax::Container(runtime) => {
            let mut gatherer = Gatherer::new(&|_, _| true, Sample::RECORDS);
            runtime.join(&text).iter().for_each(|envelope| _ = gatherer.gather(envelope, &[LINE_FIELD.into()]));
            gatherer.records
        }
    };
    Ok(records.into_iter().map(String::into_bytes).collect())
}

/// Rows that span lines are left out, which a sample can afford.
fn rows(head: &[u8]) -> Vec<Vec<u8>> {
    let Some((header, first)) = header::likeliest(head) else { return Vec::new() };
    let mut row = Row::default();
    let object = |line: &str| {
        csv::split(line, header.delimiter, &mut row).ok().filter(|()| row.len() == header.columns.len())?;
        let mut object = String::new();
        for (column, name) in header.columns.iter().enumerate() {
            json::write_key(&mut object, name);
            json::write_string(&mut object, row.get(column, line).1);
        }
        json::close_object(&mut object).map(Vec::from)
    };
    let text = String::from_utf8_lossy(&head[first.offset as usize..]);
    text.split(['\r', '\n']).filter_map(object).take(Sample::RECORDS).collect()
}
