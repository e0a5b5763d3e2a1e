//! Reading a file as it grows.

use proptest::prelude::*;

use super::*;
use crate::{Cursor, HEAD_BYTES, Layout, LineLayout, MAX_RECORD_BYTES};

const CSV_HEAD: &str = "Title\ncase,activity,time\nc,a,1767603601\n";
const JSON_HEAD: &str = "{\"case\":\"c\",\"activity\":\"a\",\"time\":1767603601}\n";

fn line_layout(head: &str) -> LineLayout {
    match decoder("").layout("log", head.as_bytes(), false) {
        Ok(Some(Layout::Lines(layout))) => layout,
        other => panic!("{other:?}"),
    }
}

/// Decodes `file` as a tailer would that finds it at each of `lengths` in turn, and stops between them.
fn follow(layout: &LineLayout, file: &[u8], lengths: &[usize]) -> (Decoded, Cursor) {
    let mut saved = serde_json::to_string(&(layout, layout.first())).expect("a position");
    let mut batches = Vec::new();
    for (length, sealed) in lengths.iter().map(|&length| (length, false)).chain([(file.len(), true)]) {
        let (layout, mut cursor): (LineLayout, Cursor) = serde_json::from_str(&saved).expect("a position");
        let bytes = &file[cursor.offset as usize..length];
        let mut framed = cursor;
        layout.advance(&mut framed, bytes, sealed);
        batches.push(decoder("").decode_lines(&layout, "log", &mut cursor, bytes, sealed));
        assert_eq!(framed.line, cursor.line);
        saved = serde_json::to_string(&(layout, cursor)).expect("a position");
    }
    (join(batches), serde_json::from_str::<(LineLayout, Cursor)>(&saved).expect("a position").1)
}

#[test]
fn the_layout_waits_until_the_first_record_is_whole() {
    for head in [CSV_HEAD, JSON_HEAD] {
        for length in 0..head.len() {
            assert_eq!(decoder("").layout("log", &head.as_bytes()[..length], false).unwrap(), None, "{length}");
        }
    }
    assert_eq!((line_layout(CSV_HEAD).first().offset, line_layout(CSV_HEAD).first().line), (25, 2));
}

#[test]
fn a_growing_file_is_not_refused_for_one_bad_record() {
    let bad = "{\"hello\":1}\n";
    assert!(decoder("").layout("log", bad.as_bytes(), false).unwrap().is_some());
    assert!(decoder("").layout("log", bad.repeat(10).as_bytes(), false).is_err());
}

#[test]
fn a_half_written_line_waits_until_the_file_is_sealed() {
    let layout = line_layout(CSV_HEAD);
    let rows = b"c,a,1767603601\nc,b,1767603602";
    let mut cursor = layout.first();
    assert_eq!(decoder("").decode_lines(&layout, "log", &mut cursor, rows, false).events.len(), 1);
    assert_eq!(cursor.offset - layout.first().offset, 15);
    assert_eq!(describe(&decoder("").decode_lines(&layout, "log", &mut cursor, &rows[15..], true).events), ["c b 2"]);
}

#[test]
fn runs_of_zeros_are_passed_over() {
    let file = [&[0; 100], JSON_HEAD.as_bytes(), &[0; 100], JSON_HEAD.as_bytes()].concat();
    let (decoded, _) = follow(&line_layout(JSON_HEAD), &file, &[50, 200]);
    assert_eq!((decoded.events.len(), decoded.rejects.len()), (2, 0));
}

#[test]
fn an_oversized_line_is_rejected_once_and_the_next_is_read() {
    let file =
        [JSON_HEAD.as_bytes(), &vec![b'x'; MAX_RECORD_BYTES + 2 * HEAD_BYTES], b"\n", JSON_HEAD.as_bytes(), b"?"]
            .concat();
    let lengths = [MAX_RECORD_BYTES + 100, MAX_RECORD_BYTES + 200];
    for decoded in [follow(&line_layout(JSON_HEAD), &file, &lengths).0, read(&file, "")] {
        assert_eq!(decoded.events.len(), 2);
        assert_eq!(rejects(&decoded), [(2, Reason::TooLarge), (4, Reason::Malformed)]);
        assert_eq!(decoded.rejects[0].record.len(), 4096);
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn where_a_file_is_cut_changes_nothing(
        is_csv: bool,
        rest in "(c,a,1767603602\n|c,\"x\ny\",1767603603\r\n|\\{\"activity\":\"b\",\"time\":1767603604\\}\n|[\",\n\r\u{0} \u{e9}]){0,30}",
        cuts in prop::collection::vec(any::<prop::sample::Index>(), 0..6),
    ) {
        let head = if is_csv { CSV_HEAD } else { JSON_HEAD };
        let layout = line_layout(head);
        let file = format!("{head}{rest}").into_bytes();
        let mut lengths: Vec<usize> = cuts.iter().map(|cut| head.len() + cut.index(rest.len() + 1)).collect();
        lengths.sort_unstable();
        let (whole, end) = follow(&layout, &file, &[]);
        let (pieces, pieces_end) = follow(&layout, &file, &lengths);
        prop_assert_eq!((pieces.events.batch(), pieces.rejects, pieces_end), (whole.events.batch(), whole.rejects, end));
        prop_assert_eq!(end.offset, file.len() as u64);
    }
}
