use std::io::Write as _;

use proptest::prelude::*;

use super::*;

const CLEAN: &str = "case,activity,start,end,resource\nc,café,1767603601,1767603602,r\nd,b,1767603603,1767603604,\n";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory")
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let (header, rows) = CLEAN.split_at(CLEAN.find('\n').unwrap() + 1);
    let variants: [Vec<u8>; 17] = [
        CLEAN.replace(',', ";").into(),
        CLEAN.replace(',', "\t").into(),
        CLEAN.replace(',', "|").into(),
        CLEAN.replace(',', " , ").into(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('\n', ",,\n").into(),
        CLEAN.replace(",\n", "\n").into(),
        format!("\"{}", CLEAN.replace(',', "\",\"").replace('\n', "\"\r\n\"").strip_suffix('"').unwrap()).into(),
        format!("sep=,\nOrders of \"May,,,\n\n{}{rows}", header.to_uppercase()).into(),
        format!("{header}\n,,,,\n{header}{rows}\n").into(),
        format!("\u{feff}{CLEAN}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        gzip(&utf16(u16::to_le_bytes)),
        [gzip(header.as_bytes()), gzip(rows.as_bytes())].concat(),
        CLEAN.trim_end().into(),
    ];
    for variant in variants {
        let decoded = read(&variant, "");
        let shown = String::from_utf8_lossy(&variant);
        assert_eq!(describe(&decoded.events), ["c café 1..2 @r", "d b 3..4"], "{shown}");
        assert_eq!(rejects(&decoded), [], "{shown}");
    }
}

#[test]
fn a_posted_table_whose_column_names_would_swell_it_is_refused() {
    let names = String::from_iter((0..100).map(|column| format!(",{column:0>500}")));
    let table = |rows| format!("activity,time{names}\n{}", format!("a,1767603601{}\n", ",1".repeat(100)).repeat(rows));
    let decode = |rows| Decoder::new(&Mapping::default()).unwrap().decode_table("request", table(rows).as_bytes());
    assert_eq!(decode(10).unwrap().events.len(), 10);
    assert!(decode(3000).unwrap_err().to_string().contains("over 128 MiB"));
}

#[test]
fn a_cell_is_a_number_only_where_that_is_clear() {
    for (delimiter, cell, expected) in [
        (';', "12,5", "12.5"),
        (';', "-1.200,75", "-1200.75"),
        (';', "1\u{a0}200,75", "1200.75"),
        (';', "0,125", "0.125"),
        (';', "1,200", "\"1,200\""),
        (';', "-1.200", "\"-1.200\""),
        (';', "0.125", "0.125"),
        (';', "12.5", "12.5"),
        (',', "1.200", "1.200"),
        (';', "1,2,3", "\"1,2,3\""),
        (';', "10.0.0.1,5", "\"10.0.0.1,5\""),
        (',', "1,200.75", "1200.75"),
        (',', "12,5", "\"12,5\""),
        (',', "1.25E+01", "1.25E+01"),
        (',', "12e4", "\"12e4\""),
    ] {
        let events =
            read("activity,time,n\na,1767603601,\"X\"".replace(',', &delimiter.to_string()).replace('X', cell), "")
                .events;
        assert_eq!(events.get(0).attributes(), Some(&*format!("{{\"n\":{expected}}}")));
    }
}

#[test]
fn a_gzip_may_begin_with_a_hole_of_any_size() {
    let archive = [gzip(&[0; 1 << 20]).repeat(80), gzip(b"x")].concat();
    let unpacked = std::io::copy(&mut crate::plain(&archive[..]).unwrap(), &mut std::io::sink());
    assert_eq!(unpacked.unwrap(), (80 << 20) + 1);
}

#[test]
fn a_gzip_that_is_cut_off_is_an_error() {
    let archive = gzip(CLEAN.as_bytes());
    assert!(try_read(&archive[..archive.len() - 12], "").unwrap_err().is_incomplete());
}

#[test]
fn an_unclosed_quote_costs_one_row() {
    let log = "case,activity,time\nc,\"open,1767603601\nc,5\" pipe,1767603602\nc,\"two\nlines\",1767603603\nc,\"last,1767603604\nc,z,1767603605\n";
    let decoded = read(log, "");
    assert_eq!(describe(&decoded.events), ["c 5\" pipe 2", "c two\nlines 3", "c z 5"]);
    assert_eq!(rejects(&decoded), [(2, Reason::Malformed), (6, Reason::Malformed)]);
}

#[test]
fn rows_that_are_too_short_too_long_or_cut_off_are_rejected() {
    let decoded =
        read(format!("{CLEAN}e,a,1767603601\ne,a,1767603601,1767603602,r,extra\ne,a,1767603601,1767603602"), "");
    assert_eq!(rejects(&decoded), [4, 5, 6].map(|line| (line, Reason::Malformed)));
    assert_mentions(&decoded.rejects[0].message, &["3 cells", "header 5"]);
}

#[test]
fn other_kinds_of_file_are_named() {
    assert_mentions(&refusal(b"PK\x03\x04rest", ""), &["workbook", "CSV"]);
    assert_mentions(&refusal(b"\xff\x00\xfe\x01", ""), &["not JSON, CSV"]);
    assert!(read("", "").events.is_empty() && read("case,activity,time\n", "").events.is_empty());
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn whatever_the_csv_crate_writes_is_read_back(
        rows in prop::collection::vec(["[a-c\",;\n\u{e9}]{1,20}", "[a-c\",;\n\u{e9}]{1,20}"], 1..8),
        delimiter in prop::sample::select(b",;\t|".to_vec()),
        quote_all: bool,
    ) {
        let style = if quote_all { ::csv::QuoteStyle::Always } else { ::csv::QuoteStyle::Necessary };
        let mut writer = ::csv::WriterBuilder::new().delimiter(delimiter).quote_style(style).from_writer(Vec::new());
        writer.write_record(["case", "time", "activity"]).unwrap();
        for [case, activity] in &rows {
            writer.write_record([case, "1767603600", activity]).unwrap();
        }
        let events = read(writer.into_inner().unwrap(), "").events;
        let found: Vec<_> = events.iter().map(|event| [event.case().unwrap(), event.activity()].map(String::from)).collect();
        prop_assert_eq!(found, rows);
    }
}
