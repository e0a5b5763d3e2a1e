//! OpenTelemetry spans. Each is an event; the work is the request or message, with the tables of its queries.

mod accesses;
mod database;
mod semantics;
mod sql;
pub mod wire;

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::{Mutex, PoisonError};

use prost::Message;
use weir_schemas::spans::{OWN_ATTRIBUTES, PARAMETER_PREFIX, READ_THEN_WRITE};
use weir_schemas::{NewEvent, Status, Time};

pub(crate) use self::accesses::Waiting;
use self::accesses::{Access, Node};
use self::semantics::SpanSemantics;
use self::wire::{AnyValue, ExportTraceServiceRequest, KINDS, KeyValue, ResourceSpans, STATUS_ERROR, Span};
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
/// Every span repeats them, so further ones are left out.
const MAX_RESOURCE_ATTRIBUTES: usize = 128;
/// Attributes of a resource that are not kept, as they often hold a password.
const COMMAND_LINES: [&str; 2] = ["process.command_line", "process.command_args"];

/// Whether `bytes` begin like a request in protobuf, whose first tag is also a line break.
pub(crate) fn is_protobuf(bytes: &[u8]) -> bool {
    // Its second tag soon follows, and is a byte that text does not hold.
    bytes.first() == Some(&b'\n') && bytes.iter().take(1024).any(|&byte| byte == 0x12)
}

pub(crate) fn is_json(bytes: &[u8]) -> bool {
    matches!(bytes.trim_ascii_start(), [b'{' | b'[', ..]) && !is_protobuf(bytes)
}

pub(super) fn read_json(text: &str, waiting: &Mutex<Waiting>, sink: &mut Sink<'_>) -> Result<(), RecordError> {
    check_parts(text.as_bytes(), b"{[")?;
    read(&parse(Preset::Otlp, text)?, waiting, sink)
}

pub(crate) fn read_protobuf(bytes: &[u8], waiting: &Mutex<Waiting>, sink: &mut Sink<'_>) -> Result<(), RecordError> {
    check_parts(bytes, &REPEATED_TAGS)?;
    let request = ExportTraceServiceRequest::decode(bytes);
    read(&request.map_err(|error| RecordError::malformed(format_args!("not OTLP traces: {error}")))?, waiting, sink)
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

fn read(request: &ExportTraceServiceRequest, waiting: &Mutex<Waiting>, sink: &mut Sink<'_>) -> Result<(), RecordError> {
    let spans = || request.resource_spans.iter().flat_map(ResourceSpans::spans);
    check_count(spans().count())?;
    let semantics = Vec::from_iter(spans().map(SpanSemantics::of));
    let mut nodes = Vec::from_iter(spans().zip(&semantics).map(|(span, semantics)| Node {
        span,
        is_unit: semantics.is_request() || span.parent_span_id.is_empty(),
        accesses: semantics.query.as_ref().map(|query| query.accesses(span)).unwrap_or_default(),
    }));
    waiting.lock().unwrap_or_else(PoisonError::into_inner).settle(&mut nodes);

    let mut text = SpanText::default();
    let mut in_order = nodes.iter().zip(&semantics);
    for group in &request.resource_spans {
        let origin = Origin::of(group);
        for (node, semantics) in in_order.by_ref().take(group.spans().count()) {
            text.push(&origin, node, semantics, sink);
            sink.check_room()?;
        }
    }
    Ok(())
}

/// What the spans of one resource share.
struct Origin<'a> {
    service: &'a str,
    environment: Option<&'a str>,
    /// Each name, and its member of a JSON object.
    attributes: Vec<(&'a str, String)>,
}

impl<'a> Origin<'a> {
    fn of(group: &'a ResourceSpans) -> Self {
        let pairs = group.resource.as_ref().map_or(&[][..], |resource| &resource.attributes);
        let text = |key: &str| pairs.iter().find(|pair| pair.key == key).and_then(KeyValue::text);
        let member = |pair: &'a KeyValue| {
            let mut member = String::from(",");
            write_pair(&mut member, pair);
            (pair.key.as_str(), member)
        };
        let kept =
            pairs.iter().filter(|pair| !COMMAND_LINES.contains(&pair.key.as_str())).take(MAX_RESOURCE_ATTRIBUTES);
        let attributes = kept.map(member).collect();
        Self {
            service: text("service.name").unwrap_or("unknown_service"),
            environment: text("deployment.environment.name").or_else(|| text("deployment.environment")),
            attributes,
        }
    }
}

/// Buffers that serve one span after another.
#[derive(Default)]
struct SpanText {
    trace: String,
    span: String,
    activity: String,
    attributes: String,
}

impl SpanText {
    fn push<'a>(&mut self, origin: &Origin<'a>, node: &Node<'_>, semantics: &SpanSemantics<'a>, sink: &mut Sink<'_>) {
        let Node { span, is_unit, accesses } = node;
        for text in [&mut self.trace, &mut self.span, &mut self.activity, &mut self.attributes] {
            text.clear();
        }
        write_hex(&mut self.trace, &span.trace_id);
        write_hex(&mut self.span, &span.span_id);
        semantics.write_activity(origin.service, &mut self.activity);
        write_attributes(&mut self.attributes, origin, span);
        write_parameters(&mut self.attributes, &semantics.parameters(&self.activity[origin.service.len()..]), span);
        write_gaps(&mut self.attributes, accesses);

        let time = |nanos: u64| Time((nanos / 1000).cast_signed());
        let span_id = Some(self.span.as_str()).filter(|id| !id.is_empty());
        let has_failed = span.status.as_ref().is_some_and(|status| status.code == STATUS_ERROR);
        let own_resource = semantics.own_resource(origin.service);
        // A job or a query that no request encloses is work by itself. A stream is not.
        let is_job = *is_unit && own_resource.is_none() && !accesses.is_empty();
        let event = NewEvent {
            case: Some(self.trace.as_str()).filter(|id| !id.is_empty()),
            activity: &self.activity,
            start: Some(time(span.start_time_unix_nano)),
            time: time(span.end_time_unix_nano),
            instance: span_id,
            status: if has_failed { Status::Failed } else { Status::Ok },
            id: span_id,
            attributes: json::close_object(&mut self.attributes),
            verify_only: !(semantics.is_request() || is_job),
            environment: origin.environment,
            ..NewEvent::default()
        };
        if span.start_time_unix_nano == 0 || span.end_time_unix_nano == 0 {
            let fault = RecordError::new(Reason::MissingField, "the span has no start or no end in whole nanoseconds");
            return sink.reject(fault, event);
        }
        if sink.lacks_chosen_resource(event) {
            return sink.push(event, &[], &[]);
        }
        let resources = |is_written: bool| {
            let accesses = accesses.iter().filter(|access| access.written.is_some() == is_written);
            Vec::from_iter(accesses.map(|access| access.resource.as_str()))
        };
        let mut written = resources(true);
        let mut read = resources(false);
        if written.is_empty() && !semantics.is_safe() {
            written.extend(own_resource.as_deref());
        } else if accesses.is_empty() {
            read.extend(own_resource.as_deref());
        }
        sink.push(event, &written, &read);
    }
}

impl ResourceSpans {
    fn spans(&self) -> impl Iterator<Item = &Span> {
        self.scope_spans.iter().flat_map(|scope| &scope.spans)
    }
}

impl KeyValue {
    fn text(&self) -> Option<&str> {
        self.value.as_ref()?.string_value.as_deref().filter(|text| !text.is_empty())
    }
}

fn write_attributes(out: &mut String, origin: &Origin<'_>, span: &Span) {
    out.push_str("{\"service\":");
    json::write_string(out, origin.service);
    out.push_str(",\"name\":");
    json::write_string(out, &span.name);
    out.extend([",\"kind\":\"", KINDS.get(span.kind as usize).unwrap_or(&KINDS[0]), "\",\"parent\":\""]);
    write_hex(out, &span.parent_span_id);
    out.push('"');
    let inherited = origin.attributes.iter().filter(|(name, _)| span.attributes.iter().all(|pair| pair.key != *name));
    out.extend(inherited.map(|(_, member)| member.as_str()));
    for pair in &span.attributes {
        out.push(',');
        write_pair(out, pair);
    }
}

/// An attribute that the span sets itself wins, and of several parameters of one name the first.
fn write_parameters(out: &mut String, parameters: &[(&str, Cow<'_, str>)], span: &Span) {
    for (place, (name, value)) in parameters.iter().enumerate() {
        let earlier = parameters[..place].iter().map(|&(name, _)| name);
        if !earlier.chain(span.attributes.iter().map(|pair| pair.key.as_str())).any(|taken| taken == *name) {
            let prefix = if OWN_ATTRIBUTES.contains(name) { PARAMETER_PREFIX } else { "" };
            json::write_key(out, &[prefix, name].concat());
            json::write_string(out, value);
        }
    }
}

fn write_gaps(out: &mut String, accesses: &[Access]) {
    let gaps = Vec::from_iter(accesses.iter().filter_map(|access| Some((&access.table, access.gap_seconds()?))));
    if !gaps.is_empty() {
        json::write_key(out, READ_THEN_WRITE);
        write_list(out, ['{', '}'], &gaps, |out, (table, seconds)| {
            json::write_string(out, table);
            _ = write!(out, ":{seconds:.6}");
        });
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
