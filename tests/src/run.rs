//! Runs `weir` in a folder of the test's own.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use weir_schemas::Row;

use crate::{Daemon, artifact};

/// A temporary working directory. The daemon's data is in `weir-data` inside it.
pub struct Sandbox(TempDir);

/// What a finished command did.
#[derive(Debug)]
pub struct Outcome {
    /// The exit status, or `None` if a signal ended it.
    pub status: Option<i32>,
    /// Its results.
    pub stdout: String,
    /// Its log.
    pub stderr: String,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder"))
    }
}

impl Sandbox {
    /// The absolute path of `relative`.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(relative)
    }

    /// Writes a file, and the folders that lead to it.
    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(relative);
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, contents)).expect("write");
    }

    /// Adds to a file, as a program that logs does.
    pub fn append(&self, relative: &str, contents: impl AsRef<[u8]>) {
        let file = File::options().create(true).append(true).open(self.path(relative));
        file.and_then(|mut file| file.write_all(contents.as_ref())).expect("append");
    }

    /// The text of a file.
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    /// The rows of a Parquet file.
    pub fn table<R: Row>(&self, relative: &str) -> Vec<R> {
        R::from_batch(&weir_store::parquet::read(&self.path(relative)).expect("a Parquet file")).expect("its columns")
    }

    /// `weir` with these arguments, to be run here, free of the caller's `WEIR_*` variables.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(artifact("weir"));
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("WEIR_")) {
            command.env_remove(name);
        }
        command.args(args).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    /// Runs `weir` to its end.
    pub fn weir(&self, args: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(args))
    }

    /// Starts `weir run` with these arguments on a free port, and waits until it listens.
    pub fn daemon(&self, args: &[&str]) -> Daemon {
        Daemon::start(self.command(&[&["run"], args].concat()))
    }
}

impl Outcome {
    /// Runs `command` to its end.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the program starts");
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Checks the exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Checks that the log has each of `phrases`.
    #[track_caller]
    pub fn says(self, phrases: &[&str]) -> Self {
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "{phrase:?} is not in:\n{}", self.stderr);
        }
        self
    }

    /// The result as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}
