//! Knowing a file again, whatever was done to it.

use super::super::tailer::MAX_OPEN;
use super::*;
use crate::{InputState, Source, StartAt};

#[test]
fn a_new_file_with_an_old_inode_is_read_from_its_start() {
    let logs = Logs::new("*.log");
    let mut received = Received::default();
    logs.write("a.log", lines(10..20));
    logs.catch_up(&mut received);
    // To the tailer this is a deletion, and a longer file that was given the same inode.
    logs.rename("a.log", "b.log");
    logs.write("b.log", lines(20..40));
    logs.catch_up(&mut received);
    assert_each_once(&received, 10..40);
}

#[test]
fn files_with_the_same_long_header_are_told_apart() {
    let logs = Logs::new("*.csv");
    let mut received = Received::default();
    let header = format!("case,activity,time{}\n", String::from_iter((0..20).map(|column| format!(",{column:w>400}"))));
    let file = |cases| format!("{header}{}", rows(cases).replace('\n', ",\n"));
    logs.write("empty.csv", &header);
    logs.write("monday.csv", file(0..1));
    logs.follow(&mut received, |tailing| {
        tailing.poll();
        logs.remove("monday.csv");
        tailing.settle();
        logs.write("tuesday.csv", file(1..2));
        logs.write("wednesday.csv", file(2..5));
        tailing.poll();
    });
    assert_each_once(&received, 0..5);
}

#[test]
fn two_files_that_stay_alike_are_two_files() {
    let logs = Logs::new("*.log");
    let mut received = Received::default();
    logs.write("a.log", lines(0..2));
    logs.write("b.log", lines(0..2));
    logs.catch_up(&mut received);
    logs.catch_up(&mut received);
    assert_eq!(received.numbers(), [0, 0, 1, 1]);
}

#[test]
fn a_busy_file_is_not_held_back_for_beginning_with_the_same_banner() {
    let logs = Logs::new("*.log");
    let mut received = Received::default();
    logs.write("a.log", line(0) + &lines(1..100));
    logs.follow(&mut received, |tailing| {
        tailing.poll();
        logs.write("b.log", line(0));
        for case in 100..107 {
            logs.append("b.log", line(case));
            tailing.wait(Duration::from_secs(1));
        }
    });
    assert_eq!(received.cases().len(), 108);
}

#[test]
fn a_renamed_file_is_drained_though_its_writer_reopens_late() {
    let logs = Logs::new("app.log");
    let mut received = Received::default();
    let mut writer = logs.writer("app.log");
    logs.follow(&mut received, |tailing| {
        writer.write_all(lines(0..2).as_bytes()).unwrap();
        tailing.poll();
        logs.rename("app.log", "old");
        logs.write("app.log", lines(2..4));
        tailing.settle();
        writer.write_all(lines(4..6).trim_end().as_bytes()).unwrap();
        logs.remove("old");
        tailing.settle();
        assert_eq!(tailing.received.inputs.len(), 1, "the deleted file is let go");
    });
    assert_each_once(&received, 0..6);
}

#[test]
fn a_file_renamed_while_stopped_is_found_among_its_siblings() {
    let logs = Logs::new("app.log");
    let mut received = Received::default();
    logs.write("app.log", lines(0..2));
    logs.catch_up(&mut received);
    logs.append("app.log", lines(2..4));
    logs.write("archive.gz", gzip(logs.read("app.log")));
    logs.remove("app.log");
    logs.write("app.log", lines(4..6));
    logs.write("unrelated", lines(50..60));
    received.run_once(&mut logs.source()).unwrap();
    assert_each_once(&received, 0..6);
}

#[test]
fn files_that_came_and_were_rotated_while_stopped_are_read_but_older_rotations_are_not() {
    let logs = Logs::new("app.log");
    let mut received = Received::default();
    logs.write("app.log.9", lines(50..60));
    File::open(logs.path("app.log.9")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    logs.write("app.log", "");
    logs.catch_up(&mut received);
    logs.write("app.log.2.gz", gzip(lines(0..2)));
    logs.write("app.log-20260105", lines(2..4));
    logs.write("app.log.bak", lines(60..70));
    logs.write("app.log", lines(4..6));
    logs.catch_up(&mut received);
    assert_each_once(&received, 0..6);
}

#[test]
fn copytruncate_is_finished_from_the_copy_though_the_file_has_grown_again() {
    for (pattern, copy) in [("app.log", "app.log.1"), ("app.log*", "app.log.1"), ("app.log", "saved")] {
        let logs = Logs::new(pattern);
        let mut received = Received::default();
        logs.write("app.log", lines(0..100));
        logs.follow(&mut received, |tailing| {
            tailing.poll();
            logs.append("app.log", lines(100..110));
            logs.write(copy, logs.read("app.log"));
            logs.write("app.log", lines(110..400));
            tailing.settle();
        });
        assert_each_once(&received, 0..400);
        assert_eq!(received.truncations, 1);
    }
}

#[test]
fn a_copy_that_lacks_the_last_lines_read_is_not_read_again() {
    let logs = Logs::new("app.log*");
    let mut received = Received::default();
    logs.write("app.log", lines(0..3));
    logs.follow(&mut received, |tailing| {
        tailing.poll();
        logs.write("app.log.1", lines(0..3));
        logs.append("app.log", lines(3..5));
        tailing.poll();
        logs.write("app.log", lines(5..6));
        tailing.settle();
    });
    logs.catch_up(&mut received);
    assert_eq!(received.numbers(), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_truncation_with_no_copy_is_reported_once() {
    let logs = Logs::new("app.log");
    let mut received = Received::default();
    logs.write("app.log", lines(0..3));
    logs.follow(&mut received, |tailing| {
        tailing.poll();
        logs.write("app.log", lines(3..4));
        tailing.settle();
    });
    logs.catch_up(&mut received);
    assert_eq!(received.numbers(), [0, 1, 2, 3]);
    assert!(matches!(&received.gaps[..], [gap] if gap.contains("app.log was truncated")), "{:?}", received.gaps);
}

#[test]
fn a_file_that_goes_before_it_is_opened_is_reported() {
    let logs = Logs::new("*.log");
    let mut received = Received::default();
    logs.write("a.log", line(0));
    logs.follow(&mut received, |tailing| {
        logs.remove("a.log");
        tailing.settle();
    });
    assert!(matches!(&received.gaps[..], [gap] if gap.ends_with("a.log went away before it could be read")));
}

#[test]
fn the_hole_that_a_writer_without_append_mode_leaves_is_passed_over() {
    let logs = Logs::new("app.log");
    let mut received = Received::default();
    let mut writer = logs.writer("app.log");
    logs.follow(&mut received, |tailing| {
        for round in 0..3 {
            writer.write_all(lines(round * 200..round * 200 + 100).as_bytes()).unwrap();
            tailing.poll();
            writer.write_all(lines(round * 200 + 100..round * 200 + 200).as_bytes()).unwrap();
            logs.write(&format!("app.log.{round}.gz"), gzip(logs.read("app.log")));
            logs.write("app.log", "");
            tailing.settle();
        }
        std::io::Seek::seek_relative(&mut writer, 1 << 26).unwrap();
        writer.write_all(line(600).as_bytes()).unwrap();
        tailing.poll();
    });
    assert_each_once(&received, 0..601);
}

#[test]
fn a_file_rewritten_whole_goes_on_where_it_was() {
    let logs = Logs::new("export.csv");
    let mut received = Received::default();
    logs.write("export.csv", format!("{HEADER}{}", rows(0..300)));
    logs.follow(&mut received, |tailing| {
        tailing.poll();
        logs.write("export.csv", format!("{HEADER}{}", rows(0..200)));
        tailing.poll();
        logs.append("export.csv", rows(200..400));
        tailing.poll();
        logs.write("next", format!("{HEADER}{}", rows(0..500)));
        logs.rename("next", "export.csv");
        tailing.poll();
        assert_eq!(tailing.received.cases().len(), 500);
        tailing.settle();
    });
    assert_each_once(&received, 0..500);
}

#[test]
fn many_files_need_few_handles_and_none_is_starved() {
    let logs = Logs::new("*.log");
    let mut received = Received::default();
    let count = MAX_OPEN + 50;
    (0..count).for_each(|case| logs.write(&format!("{case}.log"), ""));
    logs.follow(&mut received, |tailing| {
        tailing.settle();
        logs.append("0.log", line(0) + &lines(count..count + 20_000));
        (1..count).for_each(|case| logs.append(&format!("{case}.log"), line(case)));
        tailing.now += std::time::Duration::from_secs(5);
        assert!(tailing.step(), "the flood takes more than one turn");
        tailing.commit(usize::MAX);
        assert_eq!(tailing.received.numbers()[..count], Vec::from_iter(0..count));
        assert_eq!(tailing.tailer.files.iter().filter(|file| file.content.is_some()).count(), MAX_OPEN);

        let closed =
            tailing.tailer.files.iter().find(|file| file.content.is_none() && file.backlog_read).unwrap().name();
        logs.append(&closed, line(count + 20_000));
        logs.rename(&closed, "moved");
        tailing.settle();
        assert!(tailing.received.caught_up && tailing.received.all_inputs(|state| *state == InputState::AtEnd));
    });
    assert_each_once(&received, 0..count + 20_001);
}

#[test]
fn a_reset_to_latest_passes_over_what_is_there() {
    let logs = Logs::new("*.log");
    let mut received = Received::default();
    logs.write("a.log", lines(0..2));
    logs.catch_up(&mut received);
    logs.append("a.log", lines(50..53));
    let long_ago = logs.source().reset(&received.positions, "2001-01-01".parse().unwrap()).unwrap();
    assert_eq!((&long_ago.positions, long_ago.gaps.len()), (&received.positions, 0));

    let reset = logs.source().reset(&received.positions, StartAt::Latest).unwrap();
    assert!(matches!(&reset.gaps[..], [gap] if gap.starts_with("3 events of ")), "{:?}", reset.gaps);
    received.positions = reset.positions;
    logs.append("a.log", lines(2..4));
    logs.catch_up(&mut received);
    assert_each_once(&received, 0..4);
}
