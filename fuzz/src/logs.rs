//! Records on their way to becoming events.

use std::collections::HashMap;
use std::io::Read;

use serde_json::json;
use serde_json::value::RawValue;
use weir_decode::agent_protocol::{AgentRequest, Chunk, Item};
use weir_decode::{DecodeError, Decoded, Decoder, Layout, LineLayout, Mapping, Preset, Sample};
use weir_schemas::{Events, EventsBuilder};

/// A time, and on a second line its format. It is read in a zone that changes its clocks.
pub fn time(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let (time, time_format) = (text.lines().next(), text.lines().nth(1).map(String::from));
    let mapping = Mapping { time_format, timezone: Some("Europe/Paris".into()), ..Mapping::default() };
    let record = json!({ "activity": "a", "time": time }).to_string();
    Decoder::new(&mapping).is_ok_and(|decoder| is_sound(&message(&decoder, record.as_bytes())))
}

/// A log as a file, as a message, and as the sample of `weir init`.
pub fn log(bytes: &[u8], preset: Option<Preset>) -> bool {
    let mapping = Mapping { preset, ..Mapping::default() };
    let decoder = || Decoder::new(&mapping).expect("a preset alone is valid");
    is_sound(&message(&decoder(), bytes));
    Sample::of_messages(bytes.split(|&byte| byte == b'\n').map(Vec::from).collect()).guess(&mapping);

    let mut text = Vec::new();
    if weir_decode::plain(bytes).and_then(|mut file| file.read_to_end(&mut text)).is_err() {
        return false;
    }
    match decoder().layout("log", &text, true) {
        Ok(Some(Layout::Lines(layout))) => {
            let whole = follow(&decoder(), &layout, &text, 0);
            let halves = follow(&decoder(), &layout, &text, text.len() / 2);
            assert_eq!(whole.batch(), halves.batch(), "where a growing file is cut changes its events");
            is_sound(&whole)
        }
        Ok(Some(Layout::Document(format))) => {
            let mut has_events = false;
            let check = |decoded: Decoded| {
                has_events |= is_sound(&decoded.events);
                Ok::<_, DecodeError>(())
            };
            decoder().read_document(format, "log", &text[..], check).is_ok() && has_events
        }
        Ok(None) | Err(_) => false,
    }
}

/// What an agent sends.
pub fn agent_request(bytes: &[u8]) -> bool {
    let Ok(request) = serde_json::from_slice::<AgentRequest<Chunk<Item<'_>>>>(bytes) else { return false };
    let mut events = EventsBuilder::default();
    let mut items = request.chunks.iter().flat_map(|chunk| &chunk.items);
    items.all(|item| if let Item::Event(event) = item { event.add_to(&mut events).is_ok() } else { true })
        && is_sound(&events.finish())
}

fn message(decoder: &Decoder, bytes: &[u8]) -> Events {
    let mut batch = decoder.messages();
    batch.push(Some(bytes), String::new);
    batch.finish().events
}

/// The events of a file that is first seen when it has `cut` bytes.
fn follow(decoder: &Decoder, layout: &LineLayout, file: &[u8], cut: usize) -> Events {
    let mut cursor = layout.first();
    let batches = [(cut, false), (file.len(), true)].map(|(length, sealed)| {
        let bytes = file.get(cursor.offset as usize..length).unwrap_or_default();
        decoder.decode_lines(layout, "log", &mut cursor, bytes, sealed).events
    });
    Events::concat(&batches).expect("small batches")
}

/// Checks what later stages rely on, and says whether there is any event.
fn is_sound(events: &Events) -> bool {
    for event in events.iter() {
        assert!(event.start() <= Some(event.time()), "an event ends before it starts");
        if let Some(attributes) = event.attributes() {
            serde_json::from_str::<HashMap<String, &RawValue>>(attributes).expect("attributes are a JSON object");
        }
    }
    !events.is_empty()
}
