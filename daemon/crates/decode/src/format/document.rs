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

use super::head_check::HeadCheck;
use super::json_document::JsonDocument;
use super::otlp_file::OtlpFile;
use super::parquet::ParquetFile;
use super::tables::{Tables, guarded};
use super::xes::XesEvents;
use crate::record::{DefaultNames, RecordDecoder};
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
pub(crate) type DecodeTask = Box<dyn FnOnce() -> Result<Decoded, DecodeError> + Send>;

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
        self.document_tasks(format, name, reader, |task| sink(task()?))
    }

    /// Reads a Parquet file without holding it in memory.
    pub fn read_parquet<E: From<DecodeError>>(
        &self,
        name: &str,
        file: File,
        mut sink: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        self.parquet_tasks(name, file, |task| sink(task()?))
    }

    pub(crate) fn document_tasks<E: From<DecodeError>>(
        &self,
        format: DocumentFormat,
        name: &str,
        reader: impl Read,
        run: impl FnMut(DecodeTask) -> Result<(), E>,
    ) -> Result<(), E> {
        let reader = BufReader::with_capacity(1 << 16, reader);
        match format {
            DocumentFormat::Json => {
                self.tasks(name, DefaultNames::Usual, JsonDocument::new(name, reader, self.mapping()), run)
            }
            DocumentFormat::Otlp => self.tasks(name, DefaultNames::Usual, OtlpFile::new(name, reader), run),
            DocumentFormat::Xes => self.tasks(name, DefaultNames::Xes, XesEvents::new(name, reader)?, run),
            DocumentFormat::Parquet => self.parquet_tasks(name, hold(name, reader)?, run),
        }
    }

    pub(crate) fn parquet_tasks<E: From<DecodeError>>(
        &self,
        name: &str,
        file: impl ChunkReader + 'static,
        run: impl FnMut(DecodeTask) -> Result<(), E>,
    ) -> Result<(), E> {
        let file = ParquetFile::open(name, file)?;
        self.table_tasks(name, file.tables(), file.tables(), run)
    }

    /// The settings are checked on the first rows of `head`.
    pub(crate) fn table_tasks<E: From<DecodeError>>(
        &self,
        name: &str,
        head: Tables<'_>,
        mut tables: Tables<'_>,
        mut run: impl FnMut(DecodeTask) -> Result<(), E>,
    ) -> Result<(), E> {
        let head = RecordBuffer::take(&mut head.rows())?;
        let (decoder, order) = self.fit(name, |decoder| decoder.check_head(name, DefaultNames::Usual, &head))?;
        let name: Arc<str> = name.into();
        let mut rows_before = 0;
        while let Some(table) = tables.next_table()? {
            let records = RecordDecoder::new(&decoder, DefaultNames::Usual, order);
            let name = name.clone();
            let first_row = rows_before + 1;
            rows_before += table.num_rows();
            run(Box::new(move || {
                guarded(&name, || records.read_table(&table, |row| format!("{name}:{}", first_row + row)))
            }))?;
        }
        Ok(())
    }

    fn tasks<E: From<DecodeError>>(
        &self,
        name: &str,
        names: DefaultNames,
        mut document: impl Document,
        mut run: impl FnMut(DecodeTask) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut buffer = RecordBuffer::take(&mut document)?;
        let (decoder, order) = self.fit(name, |decoder| decoder.check_head(name, names, &buffer))?;
        let name: Arc<str> = name.into();
        while !buffer.records.is_empty() {
            let decoder = decoder.clone();
            let name = name.clone();
            run(Box::new(move || Ok(buffer.read(&decoder, &name, names, order).output.finish())))?;
            buffer = RecordBuffer::take(&mut document)?;
        }
        Ok(())
    }

    /// Checks a document by its first records, and gives the order of day and month if they show one.
    fn check_head(
        &self,
        name: &str,
        names: DefaultNames,
        head: &RecordBuffer,
    ) -> Result<Option<DateOrder>, DecodeError> {
        let head_check =
            HeadCheck { name, mapping: self.mapping(), is_complete: true, is_whole: head.bytes.len() < HEAD_BYTES };
        head_check.check(head.read(&self.detached(), name, names, None))
    }
}

/// A batch's worth of a document's records.
#[derive(Default)]
struct RecordBuffer {
    bytes: Vec<u8>,
    /// Where each ends in `bytes`, and its line or row number.
    records: Vec<(usize, u64)>,
}

impl RecordBuffer {
    fn take(document: &mut impl Document) -> Result<Self, DecodeError> {
        let mut buffer = Self::default();
        while buffer.bytes.len().max(buffer.records.len()) < HEAD_BYTES
            && let Some(number) = document.next_record(&mut buffer.bytes)?
        {
            buffer.records.push((buffer.bytes.len(), number));
        }
        Ok(buffer)
    }

    fn read(&self, decoder: &Decoder, name: &str, names: DefaultNames, order: Option<DateOrder>) -> RecordDecoder {
        let mut records = RecordDecoder::new(decoder, names, order);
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
        return Err(DecodeError::new(name, "Parquet of 256 MiB or more must be a plain file, not piped or compressed"));
    }
    Ok(bytes.into())
}
