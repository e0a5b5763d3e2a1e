//! Half-written, compressed, encoded and unreadable files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use weir_decode::{MAX_RECORD_BYTES, Reason};

use super::*;
use crate::InputState;
use crate::testing::Running;

fn array(cases: Range<usize>) -> String {
    format!("[\n{}]\n", cases.map(line).collect::<Vec<_>>().join(","))
}

#[test]
fn a_half_written_line_waits_across_a_restart_and_shows_as_lag() {
    let logs = Logs::new("a.csv");
    let mut received = Received::default();
    logs.write("a.csv", "activity,time,case\na,2026-01-05T09:00:00Z,11\na,2026-01-05T09:00:00Z,1");
    logs.catch_up(&mut received);
    assert_eq!(received.cases(), ["11"]);
    assert_eq!(received.inputs.values().collect::<Vec<_>>(), [&(InputState::AtEnd, 24)]);
    logs.append("a.csv", "2\n");
    logs.catch_up(&mut received);
    assert_each_once(&received, 11..13);
}

#[test]
fn a_last_line_with_no_newline_counts_in_a_single_run_and_only_once() {
    let logs = Logs::new("a.log");
    let mut received = Received::default();
    logs.write("a.log", lines(0..2).trim_end());
    received.run_once(&mut logs.source()).unwrap();
    assert_each_once(&received, 0..2);
    logs.append("a.log", format!("\n{}", line(2)));
    received.run_once(&mut logs.source()).unwrap();
    assert_each_once(&received, 0..3);
}

#[test]
fn empty_files_wait_and_a_tiny_one_is_read_at_once() {
    let logs = Logs::new("*");
    let mut received = Received::default();
    logs.write("a", "");
    logs.write("b", "");
    logs.write(".on-its-way", line(7));
    fs::write(logs.directory.path().join(OsStr::from_bytes(b"\xff")), "").unwrap();
    logs.follow(&mut received, |tailing| {
        tailing.poll();
        assert!(tailing.received.caught_up && tailing.received.all_inputs(|state| *state == InputState::AtEnd));
        logs.append("a", line(0));
        logs.append("b", line(1));
        tailing.poll();
    });
    assert_each_once(&received, 0..2);
}

#[test]
fn only_what_a_file_held_when_first_seen_is_backfill() {
    let logs = Logs::new("a.log");
    let mut received = Received::default();
    logs.write("a.log", lines(0..3));
    logs.follow(&mut received, |tailing| {
        tailing.poll();
        logs.append("a.log", lines(3..9));
        tailing.poll();
    });
    assert_eq!((received.backfilled, received.cases().len()), (3, 9));
}

#[test]
fn a_rejected_line_is_passed_for_good_and_lines_keep_their_numbers() {
    let logs = Logs::new("a.log");
    let mut received = Received::default();
    logs.write("a.log", line(0) + "{oops\n");
    logs.catch_up(&mut received);
    logs.append("a.log", line(1) + "{again\n");
    logs.catch_up(&mut received);
    let lines: Vec<_> = received.rejects.iter().map(|reject| reject.position.rsplit('/').next().unwrap()).collect();
    assert_eq!((received.numbers(), lines), (vec![0, 1], vec!["a.log:2", "a.log:4"]));
}

#[test]
fn an_oversized_line_is_one_reject() {
    let logs = Logs::new("a.log");
    let mut received = Received::default();
    logs.write("a.log", line(0) + &"x".repeat(MAX_RECORD_BYTES + 9));
    logs.follow(&mut received, |tailing| tailing.poll());
    logs.append("a.log", format!("more of it\n{}", line(1)));
    logs.follow(&mut received, |tailing| tailing.poll());
    assert_eq!(received.numbers(), [0, 1]);
    assert_eq!(received.rejects.iter().map(|reject| reject.reason).collect::<Vec<_>>(), [Reason::TooLarge]);
}

#[test]
fn a_quoted_newline_and_the_dialect_survive_a_restart() {
    let logs = Logs::new("a.csv");
    let mut received = Received::default();
    logs.write("a.csv", "\u{feff}case;time;activity\r\n0;2026-01-05T09:00:00Z;a\r\n1;2026-01-05T09:00:00Z;\"two\r\n");
    logs.catch_up(&mut received);
    logs.append("a.csv", "lines\"\r\n");
    logs.catch_up(&mut received);
    assert_each_once(&received, 0..2);
    assert_eq!(received.batches.iter().flat_map(|batch| batch.iter()).last().unwrap().activity(), "two\r\nlines");
}

#[test]
fn a_utf16_file_is_followed_from_the_middle_of_a_character() {
    let logs = Logs::new("a.csv");
    let mut received = Received::default();
    let bytes: Vec<_> = format!("\u{feff}{HEADER}{}", rows(0..9)).encode_utf16().flat_map(u16::to_le_bytes).collect();
    logs.follow(&mut received, |tailing| {
        for chunk in bytes.chunks(77) {
            logs.append("a.csv", chunk);
            tailing.settle();
        }
    });
    assert_each_once(&received, 0..9);
}

#[test]
fn an_archive_is_read_through_all_its_members_as_they_are_written() {
    let logs = Logs::new("*.gz");
    let mut received = Received::default();
    let bytes = [gzip(lines(0..3000)), gzip(lines(3000..6000).trim_end())].concat();
    for chunk in bytes.chunks(bytes.len() / 5 + 1) {
        logs.append("a.gz", chunk);
        logs.follow(&mut received, |tailing| tailing.poll());
    }
    logs.catch_up(&mut received);
    assert_each_once(&received, 0..6000);
}

#[test]
fn a_rotated_file_is_not_read_again_when_it_is_compressed() {
    let logs = Logs::new("app.log*");
    let mut received = Received::default();
    logs.write("app.log.1", lines(0..3000));
    let archive = gzip(lines(0..3000));
    logs.follow(&mut received, |tailing| {
        tailing.poll();
        for half in archive.chunks(archive.len() / 2 + 1) {
            logs.append("app.log.1.gz", half);
            tailing.wait(Duration::from_secs(2));
        }
        logs.remove("app.log.1");
        tailing.settle();
    });
    logs.catch_up(&mut received);
    assert_each_once(&received, 0..3000);
}

#[test]
fn a_document_is_read_once_however_it_arrives_and_grows() {
    let logs = Logs::new("*.json*");
    let mut received = Received::default();
    let text = array(0..200);
    logs.write("a.json", &text[..text.len() / 2]);
    logs.follow(&mut received, |tailing| tailing.wait(Duration::from_secs(1)));
    assert!(!received.caught_up);
    logs.write("a.json", &text);
    logs.catch_up(&mut received);
    assert_each_once(&received, 0..200);

    logs.write("a.json", array(0..300));
    logs.catch_up(&mut received);
    logs.remove("a.json");
    logs.write("a.json.gz", gzip(array(0..300)));
    logs.write("b.json", array(300..301));
    logs.catch_up(&mut received);
    assert_each_once(&received, 0..301);
}

#[test]
fn an_xes_file_dropped_into_a_glob_is_read() {
    let logs = Logs::new("*");
    let mut received = Received::default();
    let event = r#"<event><string key="concept:name" value="a"/><date key="time:timestamp" value="2026-01-05T09:00:00Z"/></event>"#;
    let traces: String =
        (0..3).map(|case| format!(r#"<trace><string key="concept:name" value="{case}"/>{event}</trace>"#)).collect();
    logs.follow(&mut received, |tailing| {
        tailing.poll();
        logs.write("a.xes.gz", gzip(format!("<log>{traces}</log>")));
        tailing.settle();
    });
    logs.catch_up(&mut received);
    assert_each_once(&received, 0..3);
}

#[test]
fn an_undecodable_file_stops_nothing_and_is_read_once_mended() {
    let logs = Logs::new("*");
    let mut received = Received::default();
    logs.write("a.zip", "PK\x03\x04");
    logs.write("b.log", line(0));
    logs.follow(&mut received, |tailing| {
        tailing.settle();
        assert!(tailing.received.caught_up && tailing.received.all_inputs(|state| *state == InputState::AtEnd));
        logs.write("a.zip", line(1));
        tailing.settle();
    });
    assert_eq!(received.numbers(), [0, 1]);
    assert!(matches!(&received.rejects[..], [reject] if reject.message.contains("a.zip: this is a zip archive")));
}

#[test]
fn a_single_run_fails_on_a_file_that_is_missing_or_cut_off() {
    let logs = Logs::new("a.gz");
    let failure = || Received::default().run_once(&mut logs.source()).unwrap_err().to_string();
    assert!(failure().starts_with("no file matches"));
    logs.write("a.gz", &gzip(lines(0..500))[..300]);
    assert!(failure().contains("a.gz: the archive is cut off"), "{}", failure());
}

#[test]
fn a_named_pipe_is_read_as_it_is_written() {
    let logs = Logs::new("pipe");
    assert!(std::process::Command::new("mkfifo").arg(logs.path("pipe")).status().unwrap().success());
    let mut running = Running::start(logs.source(), Received::default());
    let mut writer = logs.writer("pipe");
    writer.write_all(format!("{HEADER}{}", rows(0..2)).as_bytes()).unwrap();
    running.until(|received| {
        received.cases().len() == 2 && received.caught_up && received.all_inputs(|state| *state == InputState::AtEnd)
    });
    writer.write_all(rows(2..4).trim_end().as_bytes()).unwrap();
    drop(writer);
    running.until(|received| received.cases().len() == 4);
    assert_each_once(&running.stop(), 0..4);
}
