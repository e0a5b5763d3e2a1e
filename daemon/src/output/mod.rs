//! Writes a command's result to stdout or a file.

mod heat_map;
mod tables;
mod top_pairs;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use arrow_schema::SchemaRef;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use crossbeam_channel::Sender;
use weir_schemas::RecordBatch;
use weir_sdk::Format;

pub use self::heat_map::heat_map;
pub use self::tables::{aligned, json_rows};
pub use self::top_pairs::top_pairs;

#[derive(Clone, Default, clap::Args)]
pub struct OutputFlags {
    /// The form of the result; a table for people by default
    #[arg(long, value_parser = format_parser())]
    format: Option<Format>,
    /// Write the result to this file, in the form that its extension names: .csv, .json, .parquet or .txt
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Takes the result as a table, in place of stdout. The first batch is empty.
    #[arg(skip)]
    receiver: Option<Sender<RecordBatch>>,
}

impl OutputFlags {
    /// Has a result that goes to no file sent to `receiver`, if there is one.
    pub fn sending_to(self, receiver: Option<Sender<RecordBatch>>) -> Self {
        Self { receiver: receiver.filter(|_| self.output.is_none()), ..self }
    }

    pub fn has_extension(&self, extension: &str) -> bool {
        self.output
            .as_ref()
            .and_then(|path| path.extension())
            .is_some_and(|found| found.eq_ignore_ascii_case(extension))
    }

    /// The format that the extension of `-o` names, or else that of `--format`.
    pub fn format(&self) -> Result<Format> {
        let named = Format::ALL.iter().copied().find(|format| self.has_extension(format.as_str()));
        match (self.receiver.as_ref().map(|_| Format::Parquet).or(named).or(self.format), &self.output) {
            (Some(format), _) => Ok(format),
            (None, Some(path)) if path.extension().is_some() && !self.has_extension("txt") => {
                bail!(
                    "-o {}: the extension names no format; use .csv, .json, .parquet or .txt, or add --format",
                    path.display()
                )
            }
            (None, _) => Ok(Format::Table),
        }
    }

    /// Refuses to write over one of the command's `inputs`.
    pub fn ensure_not_an_input(&self, inputs: &[impl AsRef<std::path::Path>]) -> Result<()> {
        let Some(output) = self.output.as_ref().and_then(|path| fs::canonicalize(path).ok()) else { return Ok(()) };
        for input in inputs.iter().map(AsRef::as_ref) {
            let matches = glob::glob(&input.to_string_lossy()).into_iter().flatten().flatten();
            let is_output =
                matches.chain([input.into()]).any(|path| fs::canonicalize(path).is_ok_and(|path| path == output));
            ensure!(!is_output, "-o {} is also an input, and would be lost", output.display());
        }
        Ok(())
    }

    /// Writes `batches`, which have the given schema, in [`Self::format`].
    pub fn write_table(&self, schema: SchemaRef, batches: impl IntoIterator<Item = RecordBatch>) -> Result<()> {
        if let Some(receiver) = &self.receiver {
            let mut batches = [RecordBatch::new_empty(schema)].into_iter().chain(batches);
            return Ok(batches.try_for_each(|batch| receiver.send(batch))?);
        }
        let format = self.format()?;
        self.write(|out| match format {
            Format::Table => tables::write_text(out, &schema, batches),
            Format::Csv => tables::write_csv(out, &schema, batches),
            Format::Json => tables::write_json(out, batches),
            Format::Parquet => weir_store::parquet::encode(out, schema, batches),
        })
    }

    pub fn write_document(&self, bytes: &[u8]) -> Result<()> {
        self.write(|out| out.write_all(bytes))
    }

    fn write(&self, fill: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>) -> Result<()> {
        let to = |out: Box<dyn Write + Send>| {
            let mut out = BufWriter::with_capacity(1 << 16, out);
            fill(&mut out).and_then(|()| out.flush())
        };
        let Some(path) = &self.output else {
            return match to(Box::new(io::stdout())) {
                // A reader such as `head` has seen all that it wants. The command still ends with its own status.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                outcome => outcome.context("cannot write the result"),
            };
        };
        let file = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(path));
        file.and_then(|file| to(Box::new(file))).with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Writes to stdout. Unlike `print!`, this does not panic when the reader has gone.
pub fn print(bytes: &[u8]) -> Result<()> {
    OutputFlags::default().write_document(bytes)
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(["table", "csv", "json"]).try_map(|word| Format::from_word(&word).ok_or("no such format"))
}
