//! OpenTelemetry spans. Each is an event; those that serve a request, consume a message or query a database are work.

mod semantics;
pub mod wire;

use std::fmt::Write;

use prost::Message;
use weir_schemas::{NewEvent, Status, Time};

use self::semantics::SpanSemantics;
use self::wire::{AnyValue, ExportTraceServiceRequest, KINDS, KeyValue, STATUS_ERROR, Span};
use super::Preset;
use super::sink::{Sink, parse};
use crate::Reason;
use crate::error::RecordError;
use crate::limits::check_count;
use crate::record::json;

/// An empty span takes two bytes on the wire and nearly 200 in memory, so size alone is no limit.
const MAX_PARTS: usize = 2_000_000;
/// The tags of fields 1, 2 and 9, which are all that repeat.
const REPEATED_TAGS: [u8; 3] = [0x0a, 0x12, 0x4a];

/// Whether `bytes` begin like a request in protobuf, whose first tag is also a line break.
pub(crate) fn is_protobuf(bytes: &[u8]) -> bool {
    // Its second tag soon follows, and is a byte that text does not hold.
    bytes.first() == Some(&b'\n') && bytes.iter().take(1024).any(|&byte| byte == 0x12)
}

pub(crate) fn is_json(bytes: &[u8]) -> bool {
    matches!(bytes.trim_ascii_start(), [b'{' | b'[', ..]) && !is_protobuf(bytes)
}

pub(super) fn read_json(text: &str, sink: &mut Sink<'_>) -> Result<(), RecordError> {
    check_parts(text.as_bytes(), b"{[")?;
    read(&parse(Preset::Otlp, text)?, sink)
}

pub(crate) fn read_protobuf(bytes: &[u8], sink: &mut Sink<'_>) -> Result<(), RecordError> {
    check_parts(bytes, &REPEATED_TAGS)?;
    let request = ExportTraceServiceRequest::decode(bytes);
    read(&request.map_err(|error| RecordError::malformed(format_args!("not OTLP traces: {error}")))?, sink)
}

/// Refuses a request before it is parsed if too many of its bytes could each open a part of it.
fn check_parts(bytes: &[u8], openers: &[u8]) -> Result<(), RecordError> {
    let parts = || openers.iter().map(|&opener| memchr::memchr_iter(opener, bytes).count()).sum::<usize>();
    if bytes.len() > MAX_PARTS && parts() > MAX_PARTS {
        return Err(RecordError::new(
            Reason::TooLarge,
            "the request has too many spans and attributes; send smaller batches",
        ));
    }
    Ok(())
}

fn read(request: &ExportTraceServiceRequest, sink: &mut Sink<'_>) -> Result<(), RecordError> {
    check_count(
        request.resource_spans.iter().flat_map(|group| &group.scope_spans).map(|scope| scope.spans.len()).sum(),
    )?;
    let mut text = SpanText::default();
    for group in &request.resource_spans {
        let name =
            group.resource.iter().flat_map(|resource| &resource.attributes).find(|pair| pair.key == "service.name");
        let service = name.and_then(KeyValue::text).unwrap_or("unknown_service");
        for span in group.scope_spans.iter().flat_map(|scope| &scope.spans) {
            text.push(service, span, sink);
            sink.check_room()?;
        }
    }
    Ok(())
}

/// Buffers that serve one span after another.
#[derive(Default)]
struct SpanText {
    trace: String,
    span: String,
    activity: String,
    resource: String,
    attributes: String,
}

impl SpanText {
    fn push(&mut self, service: &str, span: &Span, sink: &mut Sink<'_>) {
        for text in [&mut self.trace, &mut self.span, &mut self.activity, &mut self.resource, &mut self.attributes] {
            text.clear();
        }
        write_hex(&mut self.trace, &span.trace_id);
        write_hex(&mut self.span, &span.span_id);
        let semantics = SpanSemantics::of(span);
        semantics.write_activity(service, &mut self.activity);
        semantics.write_resource(service, &mut self.resource);
        write_attributes(&mut self.attributes, service, span);

        let time = |nanos: u64| Time((nanos / 1000).cast_signed());
        let span_id = Some(self.span.as_str()).filter(|id| !id.is_empty());
        let has_failed = span.status.as_ref().is_some_and(|status| status.code == STATUS_ERROR);
        let event = NewEvent {
            case: Some(self.trace.as_str()).filter(|id| !id.is_empty()),
            activity: &self.activity,
            start: Some(time(span.start_time_unix_nano)),
            time: time(span.end_time_unix_nano),
            instance: span_id,
            status: if has_failed { Status::Failed } else { Status::Ok },
            id: span_id,
            attributes: json::close_object(&mut self.attributes),
            verify_only: !semantics.is_work(),
            ..NewEvent::default()
        };
        let resource = Some(self.resource.as_str()).filter(|name| !name.is_empty());
        if span.start_time_unix_nano == 0 || span.end_time_unix_nano == 0 {
            sink.reject(
                RecordError::new(Reason::MissingField, "the span has no start or no end in whole nanoseconds"),
                event,
            );
        } else if semantics.only_reads() {
            sink.push(event, &[], resource.as_slice());
        } else {
            sink.push(event, resource.as_slice(), &[]);
        }
    }
}

impl KeyValue {
    fn text(&self) -> Option<&str> {
        self.value.as_ref()?.string_value.as_deref().filter(|text| !text.is_empty())
    }
}

fn write_attributes(out: &mut String, service: &str, span: &Span) {
    out.push_str("{\"service\":");
    json::write_string(out, service);
    out.push_str(",\"name\":");
    json::write_string(out, &span.name);
    out.extend([",\"kind\":\"", KINDS.get(span.kind as usize).unwrap_or(&KINDS[0]), "\",\"parent\":\""]);
    write_hex(out, &span.parent_span_id);
    out.push('"');
    for pair in &span.attributes {
        out.push(',');
        write_pair(out, pair);
    }
}

fn write_pair(out: &mut String, pair: &KeyValue) {
    json::write_string(out, &pair.key);
    out.push(':');
    write_value(out, pair.value.as_ref());
}

/// Both decoders bound how deep values nest.
fn write_value(out: &mut String, value: Option<&AnyValue>) {
    match value {
        Some(AnyValue { string_value: Some(text), .. }) => json::write_string(out, text),
        Some(AnyValue { int_value: Some(number), .. }) => _ = write!(out, "{number}"),
        Some(AnyValue { bool_value: Some(truth), .. }) => _ = write!(out, "{truth}"),
        Some(AnyValue { double_value: Some(number), .. }) if number.is_finite() => _ = write!(out, "{number:?}"),
        Some(AnyValue { array_value: Some(array), .. }) => {
            write_list(out, ['[', ']'], &array.values, |out, item| write_value(out, Some(item)));
        }
        Some(AnyValue { kvlist_value: Some(list), .. }) => write_list(out, ['{', '}'], &list.values, write_pair),
        _ => out.push_str("null"),
    }
}

fn write_list<T>(out: &mut String, [open, close]: [char; 2], items: &[T], write_item: fn(&mut String, &T)) {
    out.push(open);
    for (place, item) in items.iter().enumerate() {
        out.extend((place > 0).then_some(','));
        write_item(out, item);
    }
    out.push(close);
}

fn write_hex(out: &mut String, bytes: &[u8]) {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)] & 0x7f);
    out.reserve(2 * bytes.len());
    for byte in bytes {
        out.push(digit(byte >> 4));
        out.push(digit(byte & 15));
    }
}
