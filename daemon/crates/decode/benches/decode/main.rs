//! Decoding on one core, each format beside a library that only parses it: `cargo bench -p weir-decode --bench decode`.
//!
//! With `-- --weir PATH`, the absolute path of a release binary, spans are also pushed through the whole daemon.

mod spans;

use std::fmt::Write;
use std::hint::black_box;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Deserialize;
use weir_decode::{Decoder, HEAD_BYTES, Layout, Mapping};
use weir_schemas::Time;

const ROWS: usize = 500_000;
const REQUESTS: usize = 1000;
const EPOCH_MICROS: i64 = 1_767_225_600_000_000;

#[derive(Deserialize)]
#[expect(dead_code, reason = "parsing is all that is measured")]
struct Row<'a> {
    case: &'a str,
    activity: &'a str,
    start: Timestamp,
    end: Timestamp,
    resource: &'a str,
}

fn main() {
    let json = log("", |[case, activity, start, end, resource]| {
        format!(
            r#"{{"case":"{case}","activity":"{activity}","start":"{start}","end":"{end}","resource":"{resource}"}}"#
        )
    });
    let serde = || json.lines().filter(|line| black_box(serde_json::from_str::<Row<'_>>(line)).is_ok()).count();
    compare("JSON Lines", || decode_lines(&json), "serde_json and jiff", serde);

    let csv = log("case,activity,start,end,resource\n", |cells| cells.join(","));
    compare("CSV", || decode_lines(&csv), "csv and jiff", || parse_csv(&csv));

    let requests: Vec<Vec<u8>> = (0..REQUESTS).map(spans::request).collect();
    compare("OTLP protobuf", || spans::decode(&requests), "prost", || spans::parse(&requests));
    if let Some(weir) = std::env::args().skip_while(|argument| argument != "--weir").nth(1) {
        compare(
            "OTLP to a durable log and the matrix",
            || spans::push(&weir, &requests),
            "prost",
            || spans::parse(&requests),
        );
    }
}

/// The best of several turns each, in which both must read as many records.
fn compare(format: &str, weir: impl Fn() -> usize, peer_name: &str, peer: impl Fn() -> usize) {
    let mut best = [Duration::MAX; 2];
    let mut counts = [0; 2];
    for _ in 0..5 {
        for (side, run) in [&weir as &dyn Fn() -> usize, &peer].into_iter().enumerate() {
            let began = Instant::now();
            counts[side] = run();
            best[side] = best[side].min(began.elapsed());
        }
    }
    assert_eq!(counts[0], counts[1], "{format}");
    let [weir, peer] = best.map(|time| time.as_secs_f64() * 1e9 / counts[0] as f64);
    println!("{format}: weir {weir:.0} ns a record, {peer_name} {peer:.0} ns, so {:.2} times the rate", peer / weir);
}

fn log(header: &str, line: impl Fn([String; 5]) -> String) -> String {
    let time = |micros: usize| format!("{:.6}", Time(EPOCH_MICROS + micros as i64).timestamp());
    (0..ROWS).fold(header.to_owned(), |mut log, row| {
        let activity = row * 7919 % 50;
        let end = 1_000_000 + row * 2003;
        let [case, name, resource] =
            [format!("order-{}", row / 10), format!("activity-{activity}"), format!("service-{}", activity % 7)];
        _ = writeln!(log, "{}", line([case, name, time(end - row * 104_729 % 400_000), time(end), resource]));
        log
    })
}

fn decode_lines(log: &str) -> usize {
    let decoder = Decoder::new(&Mapping::default()).expect("default settings");
    let Ok(Some(Layout::Lines(layout))) = decoder.layout("log", log.as_bytes(), true) else { panic!("not lines") };
    let mut cursor = layout.first();
    let mut events = 0;
    while let rest @ [_, ..] = &log.as_bytes()[cursor.offset as usize..] {
        let piece = &rest[..rest.len().min(HEAD_BYTES)];
        events += decoder.decode_lines(&layout, "log", &mut cursor, piece, false).events.len();
    }
    events
}

fn parse_csv(log: &str) -> usize {
    let mut reader = csv::Reader::from_reader(log.as_bytes());
    let mut record = csv::StringRecord::new();
    let mut rows = 0;
    while reader.read_record(&mut record).expect("CSV") {
        black_box(record.deserialize::<Row<'_>>(None).expect("a row"));
        rows += 1;
    }
    rows
}
