use std::io::Write;
use std::process::Stdio;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray, StructArray};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde_json::{Value, json};
use weir_tests::{Outcome, Sandbox};

use super::{EVENT, assert_refused, bomb, capped, nested};

const HEADER: &str = "case,activity,start,end";

#[track_caller]
fn assert_log_refused(content: impl AsRef<[u8]>, message: &str) {
    assert_refused("risk big", "big", content, message);
}

fn with_field(field: &str) -> String {
    EVENT.replace('}', &format!(",{field}}}\n"))
}

fn parquet_of(batch: &RecordBatch) -> Vec<u8> {
    let properties = WriterProperties::builder().set_compression(Compression::ZSTD(Default::default())).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).expect("a plain schema");
    writer.write(batch).and_then(|()| writer.into_inner()).expect("writing to memory")
}

#[test]
fn a_huge_record() {
    let huge = "x".repeat(17 << 20);
    assert_log_refused(with_field(&format!("\"a\":\"{huge}\"")), "over 16 MiB");
    assert_log_refused(format!("[{}]", with_field(&format!("\"a\":\"{huge}\""))), "over 16 MiB");
    assert_log_refused(format!("{HEADER}\n{huge}\n"), "over 16 MiB");
    assert_log_refused(format!("<log><event><string key=\"{huge}\"/></event></log>"), "over 16 MiB");
    assert_log_refused(format!("{HEADER}\n1,\"{0}\n{0}\",1,2\n", &huge[..600_000]), "a quote is never closed");
}

#[test]
fn a_record_of_too_many_parts() {
    assert_log_refused(format!("{HEADER}\n{}x\n", ",".repeat(15 << 20)), "over 20000 fields");
    assert_log_refused(format!("{HEADER}{}\n", ",c".repeat(30_000)), "over 20000 fields");
    assert_log_refused(with_field(&["\"k\":1"; 30_000].join(",")), "over 20000 fields");
    assert_log_refused(format!("{{\"data\":[{}{{}}]}}\n", "{},".repeat(300_000)), "over 250000 items");
    assert_log_refused(with_field(&format!("\"resource\":[{}1]", "1,".repeat(300_000))), "over 250000 items");
    assert_log_refused(format!("{HEADER},{}\n", "n".repeat(600)), "over 512 bytes");
    assert_log_refused(format!("{}{HEADER}\n", "title\n".repeat(101)), "no header comes within 100 lines");
}

#[test]
fn deep_nesting() {
    assert_log_refused(with_field(&format!("\"a\":{}", nested("[", "]"))), "nested over 100 deep");
    assert_log_refused(format!("<log>{}</log>", nested("<a>", "</a>")), "nested over 128 deep");
}

#[test]
fn an_entity_in_xes() {
    let log = r#"<!DOCTYPE log [<!ENTITY a "aa">]><log><event><string key="concept:name" value="&a;"/></event></log>"#;
    assert_log_refused(log, "not well-formed XML");
}

#[test]
fn archives() {
    let swollen = bomb(&format!("{EVENT}\n"), b'x', 8192);
    assert_log_refused(&swollen, "unpacks to over 500 times its size");
    assert_refused("run --once big.gz", "big.gz", &swollen, "unpacks to over 500 times its size");
    assert_log_refused(b"PK\x03\x04", "this is a zip archive");
}

#[test]
fn spans_that_take_far_more_memory_than_bytes() {
    let request = |service: String, spans: Vec<Value>| {
        let resource = json!({ "attributes": [{ "key": "service.name", "value": { "stringValue": service } }] });
        json!({ "resourceSpans": [{ "resource": resource, "scopeSpans": [{ "spans": spans }] }] }).to_string()
    };
    let span = json!({ "name": "a", "kind": 2, "startTimeUnixNano": 1, "endTimeUnixNano": 2 });
    let repeating = super::run("risk big --preset otlp", "big", request("s".repeat(4 << 20), vec![span; 10_000]));
    repeating.says(&["its events take over 128 MiB"]);
    let empty = request("s".into(), Vec::new()).replace("[]", &format!("[{}{{}}]", "{},".repeat(2_100_000)));
    assert_refused("risk big --preset otlp", "big", empty, "too many spans and attributes");
}

#[test]
fn a_parquet_page_that_claims_two_gibibytes() {
    let column: ArrayRef = Arc::new(StringArray::from(vec!["x".repeat(100)]));
    let mut file = parquet_of(&RecordBatch::try_from_iter([("activity", column)]).unwrap());
    // The first page's header has its type, then its unpacked size in two bytes.
    assert_eq!(file[4..9], [0x15, 0x04, 0x15, 0xd0, 0x01]);
    file.splice(7..9, [0xfe, 0xff, 0xff, 0xff, 0x0f]);
    assert_log_refused(file, "a page is over 256 MiB");
}

#[test]
fn parquet_columns_that_nest_too_deep() {
    let file = |levels: usize| {
        let text = |value: &str| -> ArrayRef { Arc::new(StringArray::from(vec![value])) };
        let wrap = |inner, _| -> ArrayRef { Arc::new(StructArray::try_from(vec![("g", inner)]).unwrap()) };
        let deep = (0..levels).fold(text("x"), wrap);
        let columns =
            [("activity", text("a")), ("start", text("1767603600")), ("g", deep), ("end", text("1767603601"))];
        // The writer recurses too.
        let write = move || parquet_of(&RecordBatch::try_from_iter(columns).unwrap());
        std::thread::Builder::new().stack_size(64 << 20).spawn(write).unwrap().join().unwrap()
    };
    super::run("risk big", "big", file(30)).exits(0);
    assert_log_refused(file(31), "nested over 32 deep");
}

#[test]
fn endless_parquet_from_a_pipe() {
    let sandbox = Sandbox::default();
    let mut weir = capped(&sandbox, &["risk", "-"]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut pipe, piece) = (weir.stdin.take().unwrap(), b"PAR1\x15".repeat(100_000));
    while pipe.write_all(&piece).is_ok() {}
    let output = weir.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into();
    Outcome { status: output.status.code(), stdout: String::new(), stderr }.exits(2).says(&["256 MiB or more"]);
}

#[test]
fn too_many_activities() {
    let rows: String = (0..20_001).map(|n| format!("{n},a{n},{0},{0}\n", 1_767_603_600 + n)).collect();
    assert_log_refused(format!("{HEADER}\n{rows}"), "--max-activities");
}

#[test]
fn the_daemon_makes_dead_letters_of_them_and_reads_on() {
    let sandbox = Sandbox::default();
    let oversized = [format!("\"a\":\"{}\"", "x".repeat(17 << 20)), format!("\"a\":{}", nested("[", "]"))];
    sandbox.write("log", format!("{EVENT}\n{}{EVENT}\n", oversized.map(|field| with_field(&field)).concat()));
    Outcome::of(&mut capped(&sandbox, &["run", "--once", "log"])).exits(0).says(&["4 new records"]);
    let letters = sandbox.read("weir-data/dead-letters/000000.jsonl");
    let reason = |letter| serde_json::from_str::<Value>(letter).unwrap()["reason"].take();
    assert_eq!(letters.lines().map(reason).collect::<Vec<_>>(), ["too-large"; 2]);
}
