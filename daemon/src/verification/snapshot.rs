//! Verification's files in a snapshot.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use weir_schemas::{Finding, Row};
use weir_store::{AtPath, parquet};

use super::Verification;
use crate::output::batches;

impl Verification {
    /// Changes whenever findings do, or a stream is given events.
    pub fn version(&self) -> u64 {
        self.context.ledger.tally().revision
            + self.statuses().values().map(|status| status.counts.verified).sum::<u64>()
    }

    /// Writes `findings.parquet`, and `STREAM-TABLE.parquet` for each table of each stream that can answer.
    pub fn write_snapshot(&self, folder: &Path) -> Result<()> {
        let path = folder.join("findings.parquet");
        let file = File::create(&path).at(&path)?;
        let encode =
            |all: &mut dyn Iterator<Item = Finding>| parquet::encode(file, Finding::schema().into(), batches(all));
        self.context.ledger.reader()?.all(encode)?.at(&path)?;

        for stream in self.handles().into_keys() {
            let tables =
                self.tables(&stream).inspect_err(|why| tracing::warn!("a snapshot lacks stream {stream}: {why}"));
            for (name, table) in tables.unwrap_or_default() {
                // A plugin chose the name.
                let name = name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
                parquet::write(&folder.join(format!("{stream}-{name}.parquet")), &table)?;
            }
        }
        Ok(())
    }
}
