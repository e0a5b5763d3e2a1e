//! Formats that are read from their beginning only.
//!
//! A record of XES or Parquet means what it would as a JSON object. So fields mean the same in every format, and a
//! reject can be read and sent again whatever it came from.

use std::fs::File;
use std::io::{BufReader, Read};
use std::sync::Arc;

use bytes::Bytes;
use parquet::file::reader::ChunkReader;
use serde::{Deserialize, Serialize};

use super::json_document::JsonDocument;
use super::otlp_file::OtlpFile;
use super::parquet::{ParquetFile, guarded};
use super::survey::Survey;
use super::xes::XesEvents;
use crate::record::{Names, Records};
use crate::time::DateOrder;
use crate::{DecodeError, Decoded, Decoder, HEAD_BYTES};

/// Parquet is read from its end, so from a pipe or an archive it is held in memory, up to this size.
const MAX_PIPED_PARQUET_BYTES: u64 = 256 << 20;

/// A format that is not a record a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DocumentFormat {
    /// Arrays, or objects that span lines.
    Json,
    /// IEEE 1849 event logs.
    Xes,
    /// Apache Parquet.
    Parquet,
    /// OpenTelemetry traces in protobuf.
    Otlp,
}

pub(crate) trait Document {
    /// Appends the next record to `out`, and returns its line or row number.
    fn next_record(&mut self, out: &mut Vec<u8>) -> Result<Option<u64>, DecodeError>;
}

/// The decoding of some records, which may run on any thread.
pub(crate) type Job = Box<dyn FnOnce() -> Result<Decoded, DecodeError> + Send>;

impl Decoder {
    /// Reads a document from the output of [`plain`](crate::plain). The same bytes always give the same batches.
    ///
    /// One that is cut off gives its full batches and then an error that [says so](DecodeError::is_incomplete).
    pub fn read_document<E: From<DecodeError>>(
        &self,
        format: DocumentFormat,
        name: &str,
        reader: impl Read,
        mut sink: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        self.document_jobs(format, name, reader, |job| sink(job()?))
    }

    /// Reads a Parquet file without holding it in memory.
    pub fn read_parquet<E: From<DecodeError>>(
        &self,
        name: &str,
        file: File,
        mut sink: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        self.parquet_jobs(name, file, |job| sink(job()?))
    }

    pub(crate) fn document_jobs<E: From<DecodeError>>(
        &self,
        format: DocumentFormat,
        name: &str,
        reader: impl Read,
        run: impl FnMut(Job) -> Result<(), E>,
    ) -> Result<(), E> {
        let reader = BufReader::with_capacity(1 << 16, reader);
        match format {
            DocumentFormat::Json => self.jobs(name, Names::Usual, JsonDocument::new(name, reader, self.mapping()), run),
            DocumentFormat::Otlp => self.jobs(name, Names::Usual, OtlpFile::new(name, reader), run),
            DocumentFormat::Xes => self.jobs(name, Names::Xes, XesEvents::new(name, reader)?, run),
            DocumentFormat::Parquet => self.parquet_jobs(name, hold(name, reader)?, run),
        }
    }

    pub(crate) fn parquet_jobs<E: From<DecodeError>>(
        &self,
        name: &str,
        file: impl ChunkReader + 'static,
        mut run: impl FnMut(Job) -> Result<(), E>,
    ) -> Result<(), E> {
        let file = ParquetFile::open(name, file)?;
        let order = self.survey(name, Names::Usual, &Extract::take(&mut file.rows())?)?;
        let name: Arc<str> = name.into();
        let mut tables = file.tables();
        let mut rows_before = 0;
        while let Some(table) = tables.next_table()? {
            let records = Records::new(self, Names::Usual, order);
            let name = name.clone();
            let first_row = rows_before + 1;
            rows_before += table.num_rows();
            run(Box::new(move || {
                guarded(&name, || records.read_table(&table, |row| format!("{name}:{}", first_row + row)))
            }))?;
        }
        Ok(())
    }

    fn jobs<E: From<DecodeError>>(
        &self,
        name: &str,
        names: Names,
        mut document: impl Document,
        mut run: impl FnMut(Job) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut extract = Extract::take(&mut document)?;
        let order = self.survey(name, names, &extract)?;
        let name: Arc<str> = name.into();
        while !extract.records.is_empty() {
            let decoder = self.clone();
            let name = name.clone();
            run(Box::new(move || Ok(extract.read(&decoder, &name, names, order).output.finish())))?;
            extract = Extract::take(&mut document)?;
        }
        Ok(())
    }

    /// Judges a document by its first records, and gives the order of day and month if they show one.
    fn survey(&self, name: &str, names: Names, head: &Extract) -> Result<Option<DateOrder>, DecodeError> {
        let survey = Survey { name, mapping: self.mapping(), is_all: true, is_whole: head.bytes.len() < HEAD_BYTES };
        survey.judge(head.read(&self.detached(), name, names, None))
    }
}

/// A batch's worth of a document's records.
#[derive(Default)]
struct Extract {
    bytes: Vec<u8>,
    /// Where each ends in `bytes`, and its line or row number.
    records: Vec<(usize, u64)>,
}

impl Extract {
    fn take(document: &mut impl Document) -> Result<Self, DecodeError> {
        let mut extract = Self::default();
        while extract.bytes.len().max(extract.records.len()) < HEAD_BYTES
            && let Some(number) = document.next_record(&mut extract.bytes)?
        {
            extract.records.push((extract.bytes.len(), number));
        }
        Ok(extract)
    }

    fn read(&self, decoder: &Decoder, name: &str, names: Names, order: Option<DateOrder>) -> Records {
        let mut records = Records::new(decoder, names, order);
        let mut start = 0;
        for &(end, number) in &self.records {
            records.push_bytes(&self.bytes[start..end], &|| format!("{name}:{number}"));
            start = end;
        }
        records
    }
}

pub(super) fn hold(name: &str, reader: impl Read) -> Result<Bytes, DecodeError> {
    let mut bytes = Vec::new();
    reader.take(MAX_PIPED_PARQUET_BYTES).read_to_end(&mut bytes).map_err(|error| DecodeError::io(name, &error))?;
    if bytes.len() as u64 == MAX_PIPED_PARQUET_BYTES {
        return Err(DecodeError::new(name, "Parquet of 256 MiB or more must be a plain file, not piped or gzipped"));
    }
    Ok(bytes.into())
}
