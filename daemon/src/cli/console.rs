//! Reads logs and writes results for a plugin's command, under the standard flags.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{ArgMatches, FromArgMatches};
use crossbeam_channel::Sender;
use tempfile::TempDir;
use tracing::subscriber::NoSubscriber;
use weir_pipeline::Stretch;
use weir_schemas::{Cell, Events, RecordBatch, Row};
use weir_sdk::{Console, Format, Order, StandardFlags};

use super::flags::{LogFlags, MatrixFlags, StretchFlags};
use crate::logs::{Files, Logs, Reader};
use crate::output::OutputFlags;
use crate::settings::Settings;

/// Where a command's logs come from, and where its result goes.
pub struct Caller<'a> {
    pub reader: &'a dyn Reader,
    /// Takes the result in place of stdout.
    pub receiver: Option<Sender<RecordBatch>>,
}

impl Caller<'_> {
    pub const TERMINAL: Self = Self { reader: &Files, receiver: None };
}

pub struct HostConsole<'a> {
    reader: &'a dyn Reader,
    settings: Settings,
    stretch: Stretch,
    output: OutputFlags,
    format: Format,
    /// Whether the command may want both the matrix and the events of a log, which a pipe gives only once.
    may_read_twice: bool,
    spools: RefCell<Vec<TempDir>>,
    /// The logs that have been read, and what to read for each.
    read: RefCell<BTreeMap<PathBuf, String>>,
}

impl<'a> HostConsole<'a> {
    /// `values` are the command's own arguments, any of which may name an input.
    pub fn new(
        uses: &[StandardFlags],
        matches: &ArgMatches,
        mut settings: Settings,
        values: &[&OsStr],
        Caller { reader, receiver }: Caller<'a>,
    ) -> Result<Self> {
        let stretch = apply_flags(uses, matches, &mut settings)?;
        let output = uses.contains(&StandardFlags::Results).then(|| OutputFlags::from_arg_matches(matches));
        let output = output.transpose()?.unwrap_or_default().sending_to(receiver);
        output.ensure_not_an_input(values)?;
        let format = output.format()?;
        let may_read_twice = uses.contains(&StandardFlags::Matrix);
        Ok(Self {
            reader,
            settings,
            stretch,
            output,
            format,
            may_read_twice,
            spools: RefCell::default(),
            read: RefCell::default(),
        })
    }

    /// Has `analyse` read the logs at `paths`. What is wrong with their rows is said only the first time.
    fn read<T>(&self, paths: &[PathBuf], analyse: impl FnOnce(Logs<'_>) -> Result<T>) -> weir_sdk::Result<T> {
        let is_again = paths.iter().all(|path| self.read.borrow().contains_key(path));
        let names = paths.iter().map(|path| self.readable(path)).collect::<Result<Vec<_>>>()?;
        let logs = Logs { reader: self.reader, names: &names, settings: &self.settings };
        Ok(if is_again {
            tracing::subscriber::with_default(NoSubscriber::new(), || analyse(logs))
        } else {
            analyse(logs)
        }?)
    }

    fn readable(&self, log: &Path) -> Result<String> {
        if let Some(known) = self.read.borrow().get(log) {
            return Ok(known.clone());
        }
        let is_pipe = log == "-" || log.metadata().is_ok_and(|found| found.file_type().is_fifo());
        let path = if is_pipe && self.may_read_twice { self.spool(log)? } else { log.into() };
        Ok(self.read.borrow_mut().entry(log.into()).or_insert(path.to_string_lossy().into()).clone())
    }

    /// Copies a pipe to a file of the same name.
    fn spool(&self, log: &Path) -> Result<PathBuf> {
        let (name, mut pipe): (_, Box<dyn io::Read>) = match log.file_name() {
            Some(name) if log != "-" => (name, Box::new(File::open(log)?)),
            _ => ("stdin".as_ref(), Box::new(io::stdin())),
        };
        let folder = TempDir::new()?;
        let path = folder.path().join(name);
        self.spools.borrow_mut().push(folder);
        io::copy(&mut pipe, &mut File::create(&path)?).with_context(|| format!("cannot copy to {}", path.display()))?;
        Ok(path)
    }
}

impl Console for HostConsole<'_> {
    fn events(
        &self,
        logs: &[PathBuf],
        order: Order,
        each: &mut dyn FnMut(&Events) -> weir_sdk::Result<()>,
    ) -> weir_sdk::Result<()> {
        self.read(logs, |logs| match order {
            Order::EventTime => logs.events(each),
            Order::Steps => logs.steps(each),
            Order::Executions => {
                let latest = logs.executions(self.stretch)?;
                latest.batches.iter().try_for_each(each).map_err(anyhow::Error::from_boxed)
            }
            Order::Input => logs.read(|pipeline, logs, reading| pipeline.rows(logs, reading, each)),
        })
    }

    fn matrix(&self, logs: &[PathBuf]) -> weir_sdk::Result<RecordBatch> {
        let matrix = self.read(logs, |logs| logs.risk(self.stretch, None))?.matrix;
        Ok(Cell::to_batch(&Vec::from_iter(matrix.cells())))
    }

    fn format(&self) -> Format {
        self.format
    }

    fn write_table(&self, table: &RecordBatch) -> weir_sdk::Result<()> {
        Ok(self.output.write_table(table.schema(), [table.clone()])?)
    }

    fn write_document(&self, bytes: &[u8]) -> weir_sdk::Result<()> {
        Ok(self.output.write_document(bytes)?)
    }
}

/// Lays the flags that a command `uses` over `settings`, and gives its stretch of time.
pub fn apply_flags(uses: &[StandardFlags], matches: &ArgMatches, settings: &mut Settings) -> Result<Stretch> {
    if uses.contains(&StandardFlags::Logs) {
        LogFlags::from_arg_matches(matches)?.apply(settings);
    }
    if uses.contains(&StandardFlags::Matrix) {
        MatrixFlags::from_arg_matches(matches)?.apply_for_one(settings)?;
    }
    let stretch = takes_stretch(uses).then(|| StretchFlags::from_arg_matches(matches)?.stretch(settings));
    let stretch = stretch.transpose()?.unwrap_or_default();
    settings.validate().map(|()| stretch)
}

/// Whether a command that `uses` these flags has `--since`, `--until` and `--window`.
pub fn takes_stretch(uses: &[StandardFlags]) -> bool {
    uses.contains(&StandardFlags::Stretch) || uses.contains(&StandardFlags::Matrix)
}
