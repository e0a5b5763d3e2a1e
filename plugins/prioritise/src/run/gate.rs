//! A named pipe that a test may read when its start-up is done. The read ends when the test is to begin.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use rustix::fs::{CWD, Mode, OFlags};
use tempfile::TempDir;

pub(super) struct Gate {
    folder: TempDir,
    /// Open while the test is kept waiting.
    writer: Option<File>,
    pub has_arrived: bool,
}

impl Gate {
    pub fn new() -> io::Result<Self> {
        let gate = Self { folder: tempfile::tempdir()?, writer: None, has_arrived: false };
        rustix::fs::mkfifoat(CWD, gate.path(), Mode::RUSR | Mode::WUSR)?;
        Ok(gate)
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("gate")
    }

    /// Notices a test that waits, and lets it through if the gate `is_open`.
    pub fn poll(&mut self, is_open: bool) {
        if self.writer.is_none() {
            // This fails unless the pipe has a reader.
            let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            self.writer = rustix::fs::open(self.path(), flags, Mode::empty()).ok().map(File::from);
            self.has_arrived |= self.writer.is_some();
        }
        if let Some(mut writer) = self.writer.take_if(|_| is_open) {
            // A reader that has gone needs no line.
            let _ = writer.write_all(b"\n");
        }
    }
}
