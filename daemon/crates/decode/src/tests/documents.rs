//! XES and Parquet.

use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::types::Int8Type;
use arrow_array::{
    ArrayRef, DictionaryArray, Float64Array, Int64Array, RecordBatch, StructArray, TimestampMillisecondArray,
    TimestampNanosecondArray,
};
use serde_json::json;

use super::*;

pub const XES: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<log xmlns="http://www.xes-standard.org/">
  <global scope="event"><string key="concept:name" value="UNKNOWN"/></global>
  <string key="concept:name" value="the log"/>
  <trace>
    <string key="concept:name" value="c1"/><int key="amount" value="20"/>
    <event>
      <string key="activity" value="not this"/>
      <string key="concept:name" value="R&amp;D caf&#233;"><string key="concept:name" value="nested"/></string>
      <list key="parts"><values><string key="org:resource" value="nested"/></values></list>
      <date key="time:timestamp" value="2026-01-05T10:00:01.000+01:00"/>
      <string key="lifecycle:transition" value="START"/><float key="cost" value="1.5E2"/>
    </event>
    <event><string key="concept:name" value="no time"/></event>
  </trace>
  <trace>
    <event><string key="concept:name" value="b"/><date key="time:timestamp" value="2026-01-05T09:00:02Z"/></event>
    <string key="concept:name" value="named last"/><int key="amount" value="30"/>
  </trace>
</log>"#;

#[test]
fn xes_events_take_their_own_attributes_and_their_traces() {
    let decoded = read(XES, "");
    assert_eq!(describe(&decoded.events), ["c1 R&D café 1 start", "named last b 2"]);
    assert_eq!(attributes(&decoded, 0), json!({"case:amount": 20, "activity": "not this", "cost": 150.0}));
    assert_eq!(rejects(&decoded), [(14, Reason::MissingField)]);
    assert_eq!(read(XES, "case=amount").events.get(0).case(), Some("20"));
}

#[test]
fn xes_traces_without_names_are_still_distinct_cases() {
    let unnamed = XES
        .replace(r#"concept:name" value="c1"#, r#"x" value=""#)
        .replace(r#"concept:name" value="named"#, r#"x" value=""#);
    let events = read(unnamed, "").events;
    assert!(events.get(0).case().unwrap().ends_with("log#1") && events.get(1).case().unwrap().ends_with("log#2"));
}

#[test]
fn xes_is_read_in_the_encoding_that_it_declares() {
    let text = |encoding| XES.replace("UTF-8", encoding).replace("&#233;", "é");
    let latin: Vec<u8> = text("ISO-8859-1").chars().map(|character| character as u8).collect();
    let wide: Vec<u8> = format!("\u{feff}{}", text("UTF-16")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [latin, wide] {
        assert_eq!(read(bytes, "").events.get(0).activity(), "R&D café");
    }
}

#[test]
fn broken_xes_is_an_error_with_its_line() {
    for cut in [XES.len() - 6, XES.len() - 3, 400] {
        assert!(try_read(&XES[..cut], "").unwrap_err().is_incomplete(), "{cut}");
    }
    assert_mentions(&refusal(XES.replacen("</event>", "</evnt>", 1), ""), &["log:13", "well-formed"]);
    assert_mentions(&refusal("<pnml/>", ""), &["not XES", "pnml"]);
    assert_mentions(&refusal(format!("<log>{}", "<a>".repeat(200)), ""), &["nested"]);
}

pub fn parquet() -> Vec<u8> {
    let mut resources = ListBuilder::new(StringBuilder::new());
    resources.extend([Some(vec![Some("db"), Some("queue")]), None, None]);
    let order =
        RecordBatch::try_from_iter([("total", Arc::new(Float64Array::from(vec![1.5, f64::NAN, 3.0])) as ArrayRef)]);
    let millis = |seconds: i64| NINE / 1000 + seconds * 1000;
    let columns: [(&str, ArrayRef); 6] = [
        ("case", Arc::new(Int64Array::from(vec![9_007_199_254_740_993, 2, 3]))),
        ("activity", Arc::new([Some("a\""), Some("b"), None].into_iter().collect::<DictionaryArray<Int8Type>>())),
        ("start", Arc::new(TimestampMillisecondArray::from(vec![Some(millis(3601)), None, None]))),
        (
            "end",
            Arc::new(TimestampNanosecondArray::from(vec![millis(2) * 1_000_000 + 999; 3]).with_timezone("Asia/Tokyo")),
        ),
        ("resource", Arc::new(resources.finish())),
        ("order", Arc::new(StructArray::from(order.expect("one column")))),
    ];
    let batch = RecordBatch::try_from_iter(columns).expect("columns of one length");
    let mut writer = ::parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).expect("plain types");
    writer.write(&batch).and_then(|()| writer.into_inner()).expect("writing to memory")
}

#[test]
fn parquet_columns_keep_their_types_and_only_zoneless_times_take_the_zone() {
    let decoded = read(parquet(), "timezone=Europe/Paris");
    assert_eq!(describe(&decoded.events), ["9007199254740993 a\" 1..2 @db @queue", "2 b 2"]);
    assert_eq!(attributes(&decoded, 0), json!({"order": {"total": 1.5}}));
    assert_eq!(attributes(&decoded, 1), json!({"order": {"total": null}}));
    assert_eq!(rejects(&decoded), [(3, Reason::MissingField)]);
}

#[test]
fn parquet_without_its_footer_is_incomplete() {
    assert!(try_read(&parquet()[..200], "").unwrap_err().is_incomplete());
}
