//! One record to its events, whatever format it came in.

mod accents;
mod cell;
mod event;
pub(crate) mod json;
pub(crate) mod logfmt;
mod names;
pub(crate) mod nested;
mod plan;
mod row;
mod shapes;
pub(crate) mod table;
pub(crate) mod words;
mod wrappers;

use weir_schemas::EventsBuilder;

pub use self::accents::compose_names;
pub(crate) use self::cell::write_cell;
use self::event::EventWriter;
pub(crate) use self::event::check_order;
pub use self::json::JsonPath;
pub(crate) use self::names::{DefaultNames, simplified, words_of};
pub(crate) use self::plan::{NO_TIME_FIELD, Plan, path_steps};
pub(crate) use self::row::{Kind, Row};
use self::shapes::Shapes;
use crate::error::RecordError;
use crate::limits::check_size;
use crate::mapping::Role;
use crate::preset::{Sink, otlp};
use crate::time::{DateOrder, OrderEvidence, TimeReader};
use crate::{Decoded, Decoder, Preset, Reason, Reject};

/// How much of an oversized record its reject keeps.
const OVERSIZED_SAMPLE_BYTES: usize = 4096;

/// Turns records into a batch. Its buffers are reused, so a plain record costs no allocation.
pub(crate) struct RecordDecoder {
    decoder: Decoder,
    /// The preset, if it reads records itself.
    engine: Option<Preset>,
    /// Where the records are within what it is given.
    path: Option<Vec<String>>,
    /// Fields that each record gets, as a JSON object that is not closed.
    pub added_fields: String,
    /// Whether it reads a program's log, in which a record with no activity is just another line.
    pub skips_other_lines: bool,
    /// The first record or wrapper that gave no event, and why.
    pub first_miss: Option<Reject>,
    /// How many records were skipped for that reason.
    misses: u64,
    shapes: Shapes,
    /// The fields of the record in hand.
    pub row: Row,
    writer: EventWriter,
    pub output: DecodedBuilder,
}

/// A batch in the making.
#[derive(Default)]
pub(crate) struct DecodedBuilder {
    pub events: EventsBuilder,
    pub rejects: Vec<Reject>,
    pub skipped: u64,
}

/// Says where a record stood. It is called only for a reject.
pub(crate) type Position<'a> = &'a dyn Fn() -> String;

impl RecordDecoder {
    pub fn new(decoder: &Decoder, names: DefaultNames, order: Option<DateOrder>) -> Self {
        Self {
            decoder: decoder.clone(),
            engine: decoder.mapping().preset.filter(|preset| !preset.has_plain_rows()),
            path: decoder.mapping().records.as_deref().map(path_steps),
            added_fields: String::new(),
            skips_other_lines: false,
            first_miss: None,
            misses: 0,
            shapes: Shapes::new(names),
            row: Row::default(),
            writer: EventWriter::new(decoder.mapping(), TimeReader::new(decoder.time_settings().clone(), order)),
            output: DecodedBuilder::default(),
        }
    }

    /// Adds a record of JSON or OTLP protobuf that has not been checked for size or encoding.
    pub fn push_bytes(&mut self, record: &[u8], position: Position<'_>) {
        let pushed = if self.engine == Some(Preset::Otlp) && !otlp::is_json(record) {
            check_size(record).and_then(|()| {
                let (mut sink, decoder) = self.sink(position);
                otlp::read_protobuf(record, &decoder.memory().spans, &mut sink)
            })
        } else {
            as_text(record).map(|text| self.push_json(text, position))
        };
        if let Err(fault) = pushed {
            self.output.reject(fault, record, position);
        }
    }

    /// Adds a JSON object, or each record that it wraps.
    #[inline]
    pub fn push_json(&mut self, record: &str, position: Position<'_>) {
        if self.path.is_some() {
            self.push_nested(record, position);
        } else if !self.added_fields.is_empty() {
            self.push_extended(record, position);
        } else if let Err(fault) = self.read_json(record, position) {
            self.unwrap_or_reject(fault, record, position);
        }
    }

    /// Adds the record whose fields are in [`Self::row`].
    #[inline]
    pub fn push_row(&mut self, plan: &Plan, record: &str) -> Result<(), RecordError> {
        self.writer.write(plan, &mut self.row, record, &mut self.output)
    }

    pub fn order_evidence(&self) -> &OrderEvidence {
        &self.writer.times.evidence
    }

    /// The roles whose named field no record has had.
    pub fn unseen(&self) -> &[Role] {
        &self.writer.unseen
    }

    /// The plan of the last plain JSON record.
    pub fn last_plan(&self) -> Option<&Plan> {
        self.shapes.last_plan()
    }

    #[inline]
    fn read_json(&mut self, record: &str, position: Position<'_>) -> Result<(), RecordError> {
        if let Some(engine) = self.engine {
            let (mut sink, decoder) = self.sink(position);
            return engine.read(record, decoder.memory(), &mut sink);
        }
        let plan = self.shapes.split(record, &mut self.row, self.decoder.mapping())?;
        self.writer.write(plan, &mut self.row, record, &mut self.output)
    }

    fn sink<'a>(&'a mut self, position: Position<'a>) -> (Sink<'a>, &'a Decoder) {
        let EventWriter { times, unseen, .. } = &mut self.writer;
        let overrides = self.decoder.overrides();
        (Sink { output: &mut self.output, times, overrides, unseen, position, bytes: 0 }, &self.decoder)
    }
}

impl DecodedBuilder {
    #[cold]
    pub fn reject(&mut self, fault: RecordError, record: &[u8], position: Position<'_>) {
        let kept = if fault.reason() == Reason::TooLarge { OVERSIZED_SAMPLE_BYTES } else { usize::MAX };
        let record = record[..record.len().min(kept)].to_vec();
        self.rejects.push(Reject {
            position: position(),
            reason: fault.reason(),
            message: fault.message().into(),
            record,
        });
    }

    /// The batch so far, which leaves this empty.
    pub fn finish(&mut self) -> Decoded {
        let rejects = std::mem::take(&mut self.rejects);
        let skipped = std::mem::take(&mut self.skipped);
        Decoded { events: compose_names(self.events.finish()), rejects, skipped }
    }
}

/// A record's text, if it is within the size limit and UTF-8.
pub(crate) fn as_text(record: &[u8]) -> Result<&str, RecordError> {
    check_size(record)?;
    simdutf8::basic::from_utf8(record).map_err(|_| RecordError::malformed("the text is not UTF-8; save it as UTF-8"))
}
