//! The tables and files that the host gathers for a stream or job.

use std::path::PathBuf;

use weir_schemas::{Events, RecordBatch, Row};

use crate::Result;

/// Tables and files, under the names that the [`Plan`](crate::Plan) gave them. A name may have none or several.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub(crate) tables: Vec<(String, RecordBatch)>,
    pub(crate) files: Vec<(String, File)>,
}

/// A file that the host has read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Where it is, for messages and to tell its format.
    pub path: PathBuf,
    /// What it holds.
    pub bytes: Vec<u8>,
}

impl Inputs {
    /// Adds a table, or a further batch of one.
    pub fn add_table(&mut self, name: &str, table: RecordBatch) -> &mut Self {
        self.tables.push((name.into(), table));
        self
    }

    /// Adds a file.
    pub fn add_file(&mut self, name: &str, path: impl Into<PathBuf>, bytes: impl Into<Vec<u8>>) -> &mut Self {
        self.files.push((name.into(), File { path: path.into(), bytes: bytes.into() }));
        self
    }

    /// The batches of a table.
    pub fn batches(&self, name: &str) -> impl Iterator<Item = &RecordBatch> {
        self.tables.iter().filter(move |(given, _)| given == name).map(|(_, table)| table)
    }

    /// The rows of a table. Columns that `R` lacks are ignored, so tables can gain columns.
    pub fn rows<R: Row>(&self, name: &str) -> Result<Vec<R>> {
        let mut rows = Vec::new();
        for batch in self.batches(name) {
            rows.extend(R::from_batch(batch).map_err(|error| format!("input `{name}`: {error}"))?);
        }
        Ok(rows)
    }

    /// The batches of a table of events.
    pub fn events(&self, name: &str) -> Result<Vec<Events>> {
        let view = |batch| Events::try_from(batch).map_err(|error| format!("input `{name}`: {error}").into());
        self.batches(name).map(view).collect()
    }

    /// The files of a tree, in the order of their paths.
    pub fn files(&self, name: &str) -> impl Iterator<Item = &File> {
        self.files.iter().filter(move |(given, _)| given == name).map(|(_, file)| file)
    }

    /// A single file, if it was given.
    pub fn file(&self, name: &str) -> Option<&File> {
        self.files(name).next()
    }
}
