//! Tests of decoding, through the crate's public face.

mod containers;
mod csv;
mod datasets;
mod documents;
mod engines;
mod fields;
mod framing;
mod guess;
mod json;
mod logs;
mod nested;
mod outcomes;
mod schemas;
mod spans;
mod tables;
mod times;
mod zeebe;

use std::fmt::Write;

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use weir_schemas::{Event, Events, Lifecycle, Status};

use crate::{DecodeError, Decoded, Decoder, Mapping, Reason};

/// 2026-01-05T09:00:00Z, from which [`describe`] counts seconds.
const NINE: i64 = 1_767_603_600_000_000;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// A decoder for settings written as `key=value key=value`.
fn decoder(settings: &str) -> Decoder {
    let pairs = settings.split_whitespace().filter_map(|pair| pair.split_once('='));
    let value =
        |key: &str, value: &str| if key.ends_with("_words") { value.split(',').collect() } else { Value::from(value) };
    let pairs = pairs.map(|(key, text)| (key, value(key, text)));
    let mapping: Mapping = serde_json::from_value(pairs.collect()).expect("known settings");
    Decoder::new(&mapping).expect("valid settings")
}

/// Reads `content` as a file whose name gives no hint of its format.
fn try_read(content: impl AsRef<[u8]>, settings: &str) -> Result<Decoded, DecodeError> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = folder.path().join("log");
    std::fs::write(&path, content).expect("a temporary file");
    read_path(&path, &decoder(settings))
}

fn read_path(path: &std::path::Path, decoder: &Decoder) -> Result<Decoded, DecodeError> {
    let mut batches = Vec::new();
    let keep = |batch| {
        batches.push(batch);
        Ok::<_, DecodeError>(())
    };
    decoder.read_logs(&[path.to_string_lossy().into()], |_, _| {}, keep)?;
    Ok(join(batches))
}

fn read(content: impl AsRef<[u8]>, settings: &str) -> Decoded {
    try_read(content, settings).expect("a readable log")
}

fn refusal(content: impl AsRef<[u8]>, settings: &str) -> String {
    try_read(content, settings).expect_err("an unreadable log").to_string()
}

/// Decodes each of `payloads` as a message, at positions 0, 1 and so on.
fn messages<P: AsRef<[u8]>>(payloads: impl IntoIterator<Item = P>, settings: &str) -> Decoded {
    let mut batch = decoder(settings).messages();
    for (offset, payload) in payloads.into_iter().enumerate() {
        batch.push(Some(payload.as_ref()), || format!("topic:{offset}"));
    }
    batch.finish()
}

fn join(batches: Vec<Decoded>) -> Decoded {
    Decoded {
        events: Events::concat(batches.iter().map(|batch| &batch.events)).expect("small batches"),
        skipped: batches.iter().map(|batch| batch.skipped).sum(),
        rejects: batches.into_iter().flat_map(|batch| batch.rejects).collect(),
    }
}

/// Each event as `case label times`, then whatever is not the default. Attributes are left out.
fn describe(events: &Events) -> Vec<String> {
    let line = |event: Event<'_>| {
        let seconds = |time: weir_schemas::Time| (time.0 - NINE) as f64 / 1e6;
        let start = event.start().map(|start| format!("{}..", seconds(start))).unwrap_or_default();
        let mut line = format!("{} {} {start}{}", event.case().unwrap_or("-"), event.label(), seconds(event.time()));
        let notes = [
            (event.lifecycle() != Lifecycle::End).then_some(event.lifecycle().as_str()),
            (event.status() != Status::Ok).then_some(event.status().as_str()),
            event.verify_only().then_some("verify-only"),
        ];
        notes.into_iter().flatten().for_each(|note| _ = write!(line, " {note}"));
        event.resources().for_each(|resource| _ = write!(line, " @{resource}"));
        event.reads().for_each(|resource| _ = write!(line, " reads:{resource}"));
        line
    };
    events.iter().map(line).collect()
}

/// The line and reason of each reject.
fn rejects(decoded: &Decoded) -> Vec<(u64, Reason)> {
    let line = |position: &str| position.rsplit(':').next().and_then(|line| line.parse().ok()).expect("name:line");
    decoded.rejects.iter().map(|reject| (line(&reject.position), reject.reason)).collect()
}

fn attributes(decoded: &Decoded, row: usize) -> serde_json::Value {
    serde_json::from_str(decoded.events.get(row).attributes().unwrap_or("null")).expect("attributes are JSON")
}

#[track_caller]
fn assert_mentions(message: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(message.contains(part), "{part:?} is not in {message:?}"));
}

/// The time so many `seconds` after nine.
fn at(seconds: i64) -> String {
    weir_schemas::Time(NINE + seconds * 1_000_000).to_string()
}
