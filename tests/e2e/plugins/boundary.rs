//! The function table without the daemon. Each case runs against the probe linked in, and loaded from its library.

use std::mem::ManuallyDrop;
use std::path::Path;

use serde_json::{Value, json};
use weir_probe::Tally;
use weir_schemas::{Cell, Events, EventsBuilder, NewEvent, Row, Time};
use weir_sdk::{Exit, Format, Handle, Inputs, Level, MemoryConsole, Output, State};
use weir_tests::{Sandbox, artifact};

#[allow(unsafe_code, reason = "this is the plugin boundary")]
fn load(library: &Path, symbol: &str) -> Handle {
    // SAFETY: the library is this repository's own, keeps to the header, and is never unloaded.
    unsafe {
        let library = ManuallyDrop::new(libloading::Library::new(library).expect("a library"));
        Handle::from_entry(*library.get(symbol).expect("the entry symbol")).expect("this version")
    }
}

fn linked_and_loaded() -> [Handle; 2] {
    [weir_probe::plugin(), load(artifact("libweir_probe.so"), "weir_plugin_probe")]
}

fn events(rows: &[(&str, &str)]) -> Events {
    let mut builder = EventsBuilder::default();
    rows.iter()
        .for_each(|&(case, activity)| builder.push(NewEvent { case: Some(case), activity, ..Default::default() }));
    builder.finish()
}

#[test]
fn settings_are_typed_and_described() {
    for probe in linked_and_loaded() {
        let manifest = probe.manifest().unwrap();
        assert_eq!((&*manifest.name, &*manifest.version), ("probe", "1.2.3"));
        assert_eq!(manifest.settings["properties"]["tag"]["type"], json!(["string", "null"]));
        assert_eq!(probe.plan(&json!({})).unwrap().stream, None);
        assert!(probe.plan(&json!({ "tag": "t" })).unwrap().stream.is_some());

        let refusal = |settings| probe.plan(&settings).unwrap_err().to_string();
        assert!(refusal(json!({ "tag": 3 })).starts_with("tag: invalid type: integer `3`"));
        assert!(refusal(json!({ "teg": "t" })).contains("unknown field `teg`"));
    }
}

#[test]
fn a_stream_carries_on_from_its_saved_state_and_forgets_a_reset_case() {
    for probe in linked_and_loaded() {
        let open = || probe.open_stream(&json!({ "tag": "t" }), &Inputs::default()).unwrap();
        let (mut first, mut second, mut out) = (open(), open(), Output::default());
        let both = events(&[("skipped", "x"), ("a", "x"), ("b\0é", "x")]);
        let both = Events::try_from(&both.batch().slice(1, 2)).unwrap();
        first.events(&both, &mut out).unwrap();
        second.restore(&first.save().unwrap()).unwrap();
        second.reset(None, "b\0é").unwrap();
        second.events(&both, &mut out).unwrap();
        second.advance(Time(5), &mut out).unwrap();

        let messages = Vec::from_iter(out.findings.iter().map(|finding| &finding.message));
        assert_eq!(messages, ["t a 1", "t b\0é 1", "t a 2", "t b\0é 1"]);
        assert_eq!((&*out.metrics[0].name, out.metrics[0].value), ("cases", 2.0));
        let (name, table) = second.tables().unwrap().remove(0);
        assert_eq!(
            (&*name, &Tally::from_batch(&table).unwrap()[0]),
            ("tallies", &Tally { case: "a".into(), events: 2 })
        );

        let refusal = open().restore(&State { version: 6, bytes: Vec::new() }).unwrap_err();
        assert_eq!(refusal.to_string(), "the saved state has version 6, and this build reads 7");
    }
}

#[test]
fn a_failed_call_gives_its_message_and_none_of_its_output() {
    let faults = [("error", "planted error"), ("panic", "panicked: planted panic"), ("malformed", "an id is empty")];
    for (probe, (fault, message)) in linked_and_loaded().into_iter().flat_map(|probe| faults.map(|f| (probe, f))) {
        let mut stream = probe.open_stream(&json!({ "fault": fault }), &Inputs::default()).unwrap();
        let mut out = Output::default();
        let error = stream.events(&events(&[("a", "fine"), ("a", "trap")]), &mut out).unwrap_err();
        assert!(error.to_string().ends_with(message), "{error}");
        assert_eq!(out, Output::default());
        assert!(fault == "malformed" || stream.save().is_err(), "half-changed state was saved after {fault}");
    }
}

#[test]
fn a_job_gets_tables_and_files_and_gives_them() {
    for probe in linked_and_loaded() {
        let matrix = json!({ "type": "matrix" });
        let settings = json!({ "inputs": { "cells": matrix, "notes": { "type": "file", "path": "n" } } });
        let mut inputs = Inputs::default();
        for rows in [2, 0, 1] {
            inputs.add_table("cells", Cell::to_batch(&vec![Cell::default(); rows]));
        }
        let out = probe.run_job(&settings, "survey", Time(0), inputs.add_file("notes", "a/n", "text")).unwrap();

        let expected =
            json!({ "cells": { "rows": 3, "files": [] }, "notes": { "rows": 0, "files": [["a/n", "text"]] } });
        assert_eq!(serde_json::from_slice::<Value>(&out.files[0].1).unwrap(), expected);
        assert_eq!(Tally::from_batch(&out.tables[0].1).unwrap(), [Tally { case: "job".into(), events: 1 }]);
        assert_eq!(out.metrics[0].labels, [("note".into(), "a \"quoted\" label".into())]);
        assert_eq!(out.logs, [(Level::Info, "surveyed".into())]);
    }
}

#[test]
fn a_command_reads_and_writes_through_the_host() {
    for probe in linked_and_loaded() {
        let events = vec![events(&[("a", "x")]), events(&[("a", "y")])];
        let console = MemoryConsole { events, format: Format::Csv, ..MemoryConsole::default() };
        assert_eq!(probe.run_command("tally", &["log", "--most=1"], &console).unwrap(), Exit::Findings);
        assert_eq!(Tally::from_batch(&console.tables.take()[0]).unwrap(), [Tally { case: "a".into(), events: 2 }]);
        assert_eq!(probe.run_command("tally", &["log", "--say=hi"], &console).unwrap(), Exit::Fine);
        assert_eq!(console.document.take(), b"csv: hi");

        // This panic starts inside a callback of a callback.
        let console = MemoryConsole { events: vec![self::events(&[("a", "trap")])], ..MemoryConsole::default() };
        assert_eq!(probe.run_command("tally", &["log"], &console).unwrap_err().to_string(), "panicked: planted panic");
    }
}

#[test]
fn malformed_arrow_from_c_is_refused() {
    let sandbox = Sandbox::default();
    sandbox.install_c(super::FAULTY, "faulty");
    let faulty = load(&sandbox.path("plugins/libweir_faulty.so"), "weir_plugin_faulty");
    let run = |job| faulty.run_job(&json!({}), job, Time(0), &Inputs::default());

    assert_eq!(run("sound").unwrap().tables[0].1.num_rows(), 2);
    for job in ["offsets", "encoding", "length", "columns", "type", "binary"] {
        let error = run(job).expect_err(job).to_string();
        assert!(error.starts_with("malformed output `words`: "), "{job}: {error}");
    }
    assert_eq!(run("silent").unwrap_err().to_string(), "failed without saying why");
}
