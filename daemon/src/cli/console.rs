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
use tempfile::TempDir;
use tracing::subscriber::NoSubscriber;
use weir_pipeline::Stretch;
use weir_schemas::{Cell, Events, RecordBatch, Row};
use weir_sdk::{Console, Format, Order, StandardFlags};

use super::flags::{LogFlags, MatrixFlags, StretchFlags};
use crate::output::OutputFlags;
use crate::settings::Settings;

pub struct HostConsole {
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

impl HostConsole {
    /// `values` are the command's own arguments, any of which may name an input.
    pub fn new(
        uses: &[StandardFlags],
        matches: &ArgMatches,
        mut settings: Settings,
        values: &[&OsStr],
    ) -> Result<Self> {
        let mut stretch = Stretch::default();
        let mut output = OutputFlags::default();
        if uses.contains(&StandardFlags::Logs) {
            LogFlags::from_arg_matches(matches)?.apply(&mut settings);
        }
        if uses.contains(&StandardFlags::Matrix) {
            MatrixFlags::from_arg_matches(matches)?.apply_for_one(&mut settings)?;
        }
        if takes_stretch(uses) {
            stretch = StretchFlags::from_arg_matches(matches)?.stretch(&settings)?;
        }
        if uses.contains(&StandardFlags::Results) {
            output = OutputFlags::from_arg_matches(matches)?;
        }
        settings.validate()?;
        output.ensure_not_an_input(values)?;
        let format = output.format()?;
        let may_read_twice = uses.contains(&StandardFlags::Matrix);
        Ok(Self {
            settings,
            stretch,
            output,
            format,
            may_read_twice,
            spools: RefCell::default(),
            read: RefCell::default(),
        })
    }

    /// Has `reader` read `logs`. What is wrong with their rows is said only the first time.
    fn read<T>(&self, logs: &[PathBuf], reader: impl FnOnce(&[String]) -> Result<T>) -> weir_sdk::Result<T> {
        let is_again = logs.iter().all(|log| self.read.borrow().contains_key(log));
        let outcome =
            logs.iter().map(|log| self.readable(log)).collect::<Result<Vec<_>>>().and_then(|logs| match is_again {
                true => tracing::subscriber::with_default(NoSubscriber::new(), || reader(&logs)),
                false => reader(&logs),
            });
        Ok(outcome?)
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

impl Console for HostConsole {
    fn events(
        &self,
        logs: &[PathBuf],
        order: Order,
        each: &mut dyn FnMut(&Events) -> weir_sdk::Result<()>,
    ) -> weir_sdk::Result<()> {
        self.read(logs, |logs| match order {
            Order::EventTime => crate::logs::events(logs, &self.settings, each),
            Order::Steps => crate::logs::steps(logs, &self.settings, each),
            Order::Executions => {
                let latest = crate::logs::executions(logs, &self.settings, self.stretch)?;
                latest.batches.iter().try_for_each(each).map_err(anyhow::Error::from_boxed)
            }
            Order::Input => {
                crate::logs::read(logs, &self.settings, |pipeline, logs, reading| pipeline.rows(logs, reading, each))
            }
        })
    }

    fn matrix(&self, logs: &[PathBuf]) -> weir_sdk::Result<RecordBatch> {
        let matrix = self.read(logs, |logs| crate::logs::risk(logs, &self.settings, self.stretch, None))?.matrix;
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

/// Whether a command that `uses` these flags has `--since`, `--until` and `--window`.
pub fn takes_stretch(uses: &[StandardFlags]) -> bool {
    uses.contains(&StandardFlags::Stretch) || uses.contains(&StandardFlags::Matrix)
}
