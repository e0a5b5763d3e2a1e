//! Whole logs by name.

use std::cell::Cell;

use proptest::prelude::*;

use super::*;
use crate::{DocumentFormat, Layout};

fn long_csv(rows: std::ops::Range<usize>) -> String {
    let row = |n| format!("{n},a,1767603600,\"{}\n\"\n", "x".repeat(2000));
    format!("case,activity,time,note\n{}", rows.map(row).collect::<String>())
}

#[test]
fn files_and_globs_give_their_events_in_order_and_once() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_string_lossy().into_owned();
    std::fs::write(path("b.csv"), long_csv(1500..3000) + "bad\n").unwrap();
    std::fs::write(path("a.csv"), long_csv(0..1500)).unwrap();
    std::fs::write(path(".partial.csv"), long_csv(0..1)).unwrap();

    let mut batches = Vec::new();
    let progress = Cell::new((0, 0));
    let keep = |batch| {
        batches.push(batch);
        Ok::<_, DecodeError>(())
    };
    decoder("").read_logs(&[path("*.csv"), path("a.csv")], |done, all| progress.set((done, all)), keep).unwrap();
    assert!(batches.len() > 4 && progress.get().0 > 6_000_000 && progress.get().0 == progress.get().1);
    let decoded = join(batches);
    assert!(decoded.events.iter().map(|event| event.case().unwrap().parse::<usize>().unwrap()).eq(0..3000));
    assert_eq!(rejects(&decoded), [(3002, Reason::Malformed)]);

    let missing = decoder("").read_logs(&[path("*.xes")], |_, _| {}, |_| Ok::<_, DecodeError>(()));
    assert_mentions(&missing.unwrap_err().to_string(), &["*.xes", "no such file"]);
}

#[test]
fn an_error_of_the_sink_ends_the_reading() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, long_csv(0..2000)).unwrap();
    let mut calls = 0;
    let refuse = |_| {
        calls += 1;
        Err::<(), Box<dyn std::error::Error>>("full".into())
    };
    let error = decoder("").read_logs(&[file.path().to_string_lossy().into()], |_, _| {}, refuse).unwrap_err();
    assert_eq!((error.to_string().as_str(), calls), ("full", 1));
}

fn samples() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("", "Title\ncase;activity;time\nc;\"a\nb\";5 Jan 2026 9:00\nc;é;1767603600.5\n".into()),
        ("resource=r.0", r#"[{"activity":"é","time":"2026-01-05T09:00:00+01:00","r":["a"]},{"data":[{}]}]"#.into()),
        ("", documents::XES.into()),
        ("", documents::parquet()),
        ("preset=zeebe", zeebe::RECORDS.lines().take(6).collect::<Vec<_>>().join("\n").into()),
        ("preset=temporal", engines::temporal_history().to_string().into()),
        ("preset=otlp", spans::PYTHON_PROTOBUF.into()),
    ]
}

proptest! {
    #![proptest_config(seeded(800))]

    #[test]
    fn damaged_input_never_panics_and_attributes_stay_json(
        (settings, mut bytes) in prop::sample::select(samples()),
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>(), any::<bool>()), 1..4),
    ) {
        for (place, byte, inserts) in damage {
            let place = place.index(bytes.len());
            if inserts { bytes.insert(place, byte) } else { bytes[place] = byte }
        }
        let decoder = decoder(settings);
        let mut batches = vec![messages([&bytes], settings)];
        let mut read_document = |format: DocumentFormat| decoder.read_document(format, "log", &bytes[..], |batch| {
            batches.push(batch);
            Ok::<_, DecodeError>(())
        });
        match decoder.layout("log", &bytes, true) {
            Ok(Some(Layout::Document(format))) => _ = read_document(format),
            Ok(Some(Layout::Lines(layout))) => {
                let rows = &bytes[layout.first().offset as usize..];
                batches.push(decoder.decode_lines(&layout, "log", &mut layout.first(), rows, true));
            }
            Ok(None) | Err(_) => {}
        }
        for attributes in join(batches).events.iter().filter_map(Event::attributes) {
            prop_assert!(serde_json::from_str::<serde::de::IgnoredAny>(attributes).is_ok(), "{}", attributes);
        }
    }
}
