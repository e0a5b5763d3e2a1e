//! The tailer against real files, on a simulated clock.

mod formats;
mod model;
mod rotation;

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::TempDir;

use super::listing::Patterns;
use super::tailer::Tailer;
use super::{FileSettings, FileSource, GRACE};
use crate::testing::{Received, Reports, decoder, line};

const HEADER: &str = "case,activity,time\n";

fn lines(cases: Range<usize>) -> String {
    cases.map(line).collect()
}

fn rows(cases: Range<usize>) -> String {
    cases.map(|case| format!("{case},a,2026-01-05T09:00:00Z\n")).collect()
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).and_then(|()| encoder.finish()).expect("writing to memory")
}

/// A directory of logs, and the pattern that is followed in it.
struct Logs {
    directory: TempDir,
    pattern: &'static str,
}

impl Logs {
    fn new(pattern: &'static str) -> Self {
        Self { directory: tempfile::tempdir().expect("a temporary directory"), pattern }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn paths(&self) -> Vec<String> {
        vec![self.path(self.pattern).to_string_lossy().into_owned()]
    }

    fn source(&self) -> FileSource {
        FileSource::new(FileSettings { paths: self.paths() }, decoder())
    }

    /// Replaces what a file holds, keeping its inode.
    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).expect("writing a log");
    }

    fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let file = OpenOptions::new().create(true).append(true).open(self.path(name));
        file.and_then(|mut file| file.write_all(bytes.as_ref())).expect("appending to a log");
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).expect("reading a log")
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).expect("renaming a log");
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).expect("removing a log");
    }

    fn writer(&self, name: &str) -> File {
        File::create(self.path(name)).expect("creating a log")
    }

    /// Runs a tailer for as long as `test` takes, and keeps what it reported if `test` had it committed.
    fn follow(&self, received: &mut Received, test: impl FnOnce(&mut Tailing)) {
        // File times come from a coarser clock, so a rotation made at once could seem older than the source.
        received.positions.entry("since".into()).or_insert("2000-01-01T00:00:00Z".into());
        let (link, reports, _running) = received.link(false);
        let patterns = Patterns::new(&self.paths());
        let decoder = decoder();
        let now = Instant::now();
        let tailer = Tailer::restore(&patterns, &decoder, &link, now).expect("positions that a tailer saved");
        test(&mut Tailing { tailer, reports, received, now });
    }

    /// Runs a tailer until nothing more happens.
    fn catch_up(&self, received: &mut Received) {
        self.follow(received, |tailing| tailing.settle());
    }
}

struct Tailing<'a> {
    tailer: Tailer<'a>,
    reports: Reports,
    received: &'a mut Received,
    now: Instant,
}

impl Tailing<'_> {
    /// One scan and one round, with nothing committed.
    fn step(&mut self) -> bool {
        self.now += Duration::from_millis(1);
        self.tailer.scan(self.now);
        self.tailer.round(self.now).expect("the tailer goes on")
    }

    fn commit(&mut self, most: usize) {
        self.reports.try_iter().take(most).for_each(|(_, report)| self.received.take(report));
    }

    /// Reads what can be read without waiting.
    fn poll(&mut self) {
        while self.step() {}
        self.commit(usize::MAX);
    }

    fn wait(&mut self, time: Duration) {
        self.now += time;
        self.poll();
    }

    /// Lets every grace period run out.
    fn settle(&mut self) {
        self.poll();
        (0..3).for_each(|_| self.wait(GRACE));
    }
}

#[track_caller]
fn assert_each_once(received: &Received, cases: Range<usize>) {
    assert_eq!(received.numbers(), cases.collect::<Vec<_>>());
    assert_eq!((&received.rejects[..], &received.gaps[..]), (&[][..], &[][..]));
}
