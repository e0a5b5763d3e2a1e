//! Records that arrive one message at a time, from Kafka or over HTTP.

use crate::error::RecordError;
use crate::format::Document;
use crate::format::json_document::{self, JsonDocument};
use crate::limits::{check_count, check_event_bytes, check_size};
use crate::preset::otlp;
use crate::record::{DefaultNames, Position, RecordDecoder, json};
use crate::{DecodeError, Decoded, Decoder, Layout, Preset, registry_id};

/// A batch of messages in the making.
pub struct Messages {
    decoder: Decoder,
    records: RecordDecoder,
}

impl Decoder {
    /// An empty batch.
    pub fn messages(&self) -> Messages {
        Messages { decoder: self.clone(), records: RecordDecoder::new(self, DefaultNames::Usual, None) }
    }

    /// Decodes a message that is a whole CSV file, header included.
    pub fn decode_table(&self, name: &str, body: &[u8]) -> Result<Decoded, DecodeError> {
        let body = weir_expr::text::decode(body).map_err(|error| DecodeError::new(name, error))?.into_bytes();
        let Some(Layout::Lines(layout)) = self.layout(name, &body, true)? else {
            return Err(DecodeError::new(name, "this is not CSV"));
        };
        let mut cursor = layout.first();
        let rows = &body[cursor.offset as usize..];
        let mut end = cursor;
        layout.advance(&mut end, rows, true);
        // Each event repeats the names of the header.
        let count = (end.line - cursor.line) as usize;
        let header_bytes = cursor.offset as usize;
        let checked = check_count(count).and_then(|()| check_event_bytes(count * header_bytes));
        checked.map_err(|fault| DecodeError::new(name, fault.message()))?;
        Ok(self.decode_lines(&layout, name, &mut cursor, rows, true))
    }
}

impl Messages {
    /// Adds a message that holds a record, an array of them or several lines. A tombstone counts as skipped.
    ///
    /// `position` is called only for a reject.
    pub fn push(&mut self, payload: Option<&[u8]>, position: impl Fn() -> String) {
        let payload = payload.unwrap_or_default();
        if let Err(fault) = self.read(payload, &position) {
            self.records.output.reject(fault, payload, &position);
        }
    }

    /// Adds a message that a [`Schema`](crate::Schema) has made into JSON, or rejects the `payload` that it could not.
    pub fn push_decoded(&mut self, json: Result<&str, String>, payload: &[u8], position: impl Fn() -> String) {
        match json.map_err(RecordError::malformed).and_then(|json| check_size(json.as_bytes()).map(|()| json)) {
            Ok(json) => self.records.push_json(json.trim_ascii(), &position),
            Err(fault) => self.records.output.reject(fault, payload, &position),
        }
    }

    /// Sets the fields that the records of the next messages get beside their own: each a name and a JSON value.
    pub fn set_fields(&mut self, fields: impl IntoIterator<Item = (impl AsRef<str>, serde_json::Value)>) {
        let added = &mut self.records.added_fields;
        added.clear();
        for (name, value) in fields {
            json::write_key(added, name.as_ref());
            added.push_str(&value.to_string());
        }
    }

    /// The number of records so far: events, rejects and skipped ones.
    pub fn len(&self) -> usize {
        let output = &self.records.output;
        output.events.len() + output.rejects.len() + output.skipped as usize
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The batch. This is empty again.
    pub fn finish(&mut self) -> Decoded {
        self.records.output.finish()
    }

    fn read(&mut self, payload: &[u8], position: Position<'_>) -> Result<(), RecordError> {
        check_size(payload)?;
        if otlp::is_protobuf(payload) {
            if self.decoder.mapping().preset != Some(Preset::Otlp) {
                return Err(RecordError::malformed(Preset::Otlp.suggestion()));
            }
            self.records.push_bytes(payload, position);
            return Ok(());
        }
        let framed = registry_id(payload).map(|(_, body)| body).filter(|body| !body.is_empty());
        let is_framed = framed.is_some();
        let body = framed.unwrap_or(payload);
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
        if is_framed && !matches!(body, [b'{', .., b'}'] | [b'[', .., b']']) {
            return Err(RecordError::malformed(
                "what follows the schema id is not JSON; for Avro or Protobuf, give a Kafka source its `registry`",
            ));
        }
        if body.is_empty() {
            self.records.output.skipped += 1;
        } else if json_document::spans_lines(body) {
            self.read_document(body, position)?;
        } else if memchr::memchr(b'\n', body).is_none() || !body.starts_with(b"{") {
            self.records.push_bytes(body, position);
        } else {
            check_count(memchr::memchr_iter(b'\n', body).count())?;
            let lines = body.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
            lines.filter(|line| !line.is_empty()).for_each(|line| self.records.push_bytes(line, position));
        }
        Ok(())
    }

    /// A message that is cut off is rejected whole, so that sending it again counts nothing twice.
    fn read_document(&mut self, body: &[u8], position: Position<'_>) -> Result<(), RecordError> {
        let mut document = JsonDocument::new("", body, self.decoder.mapping());
        let mut json = Vec::new();
        let mut ends = vec![0];
        while document.next_record(&mut json).map_err(|_| RecordError::malformed("the JSON is cut off"))?.is_some() {
            check_count(ends.len())?;
            ends.push(json.len());
        }
        ends.windows(2).for_each(|record| self.records.push_bytes(&json[record[0]..record[1]], position));
        Ok(())
    }
}
