//! What an agent keeps on disk: the chunks that the daemon has not acknowledged, and its sources' positions.

use std::path::Path;

use anyhow::{Result, ensure};
use rusqlite::Connection;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use weir_decode::agent_protocol::{Chunk, Item};
use weir_decode::{Decoded, Reason, Reject, Rereading};
use weir_sources::Positions;

const FORMAT_VERSION: i64 = 1;
const CHUNK_BYTES: usize = 1 << 20;
/// These two keep every request within the daemon's limit.
const REQUEST_BYTES: usize = 4 << 20;
const MAX_ITEM_BYTES: usize = 12 << 20;

/// Changes become durable together, at [`Self::commit`].
pub struct Buffer {
    database: Connection,
    /// Names this run of the agent. Later runs sort later.
    run: String,
    chunks_made: u64,
    open: Vec<Box<RawValue>>,
    open_bytes: usize,
    /// That of the open chunk.
    rereading: Option<Rereading>,
    bytes: u64,
}

/// The oldest chunks.
pub struct Batch {
    pub chunks: Vec<Box<RawValue>>,
    last_row: i64,
    pub bytes: u64,
}

impl Buffer {
    pub fn open(path: &Path, run: String) -> Result<Self> {
        let database = Connection::open(path)?;
        let version: i64 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(version <= FORMAT_VERSION, "it was written by a newer weir");
        database.execute_batch(&format!(
            "pragma auto_vacuum = full; pragma journal_mode = wal; pragma synchronous = full;
             create table if not exists parcels (row integer primary key autoincrement, json text not null);
             create table if not exists positions (source text, key text, json text, primary key (source, key));
             pragma user_version = {FORMAT_VERSION};
             begin"
        ))?;
        let bytes: i64 =
            database
                .query_row("select coalesce(sum(length(cast(json as blob))), 0) from parcels", [], |row| row.get(0))?;
        Ok(Self {
            database,
            run,
            chunks_made: 0,
            open: Vec::new(),
            open_bytes: 0,
            rereading: None,
            bytes: bytes.unsigned_abs(),
        })
    }

    /// The size of the chunks.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn positions(&self, source: &str) -> Result<Positions> {
        let mut select = self.database.prepare("select key, json from positions where source = ?1")?;
        let rows = select
            .query_and_then([source], |row| Ok((row.get(0)?, serde_json::from_str(&row.get::<_, String>(1)?)?)))?;
        rows.collect()
    }

    pub fn set_position(&self, source: &str, key: &str, position: Option<Value>) -> Result<()> {
        match position {
            Some(position) => self.database.prepare_cached("replace into positions values (?1, ?2, ?3)")?.execute([
                source,
                key,
                &position.to_string(),
            ])?,
            None => self
                .database
                .prepare_cached("delete from positions where source = ?1 and key = ?2")?
                .execute([source, key])?,
        };
        Ok(())
    }

    /// Says whether the records that follow may have been added before.
    pub fn set_rereading(&mut self, rereading: Option<Rereading>) -> Result<()> {
        if rereading != self.rereading {
            self.close_chunk()?;
            self.rereading = rereading;
        }
        Ok(())
    }

    pub fn add_records(&mut self, input: &str, Decoded { events, rejects, skipped }: Decoded) -> Result<()> {
        for event in events.iter() {
            let item = to_raw_value(&Item::from(event))?;
            if item.get().len() <= MAX_ITEM_BYTES {
                self.add_raw(item)?;
            } else {
                let position = input.into();
                let message = "the event is over 12 MiB, the most that an agent sends".into();
                self.add(&Reject { position, reason: Reason::TooLarge, message, record: item.get().into() }.into())?;
            }
        }
        let skipped = (skipped > 0).then_some(Item::Skipped(skipped));
        rejects.into_iter().map(Item::from).chain(skipped).try_for_each(|item| self.add(&item))
    }

    pub fn add(&mut self, item: &Item<'_>) -> Result<()> {
        self.add_raw(to_raw_value(item)?)
    }

    pub fn commit(&mut self) -> Result<()> {
        self.close_chunk()?;
        Ok(self.database.execute_batch("commit; begin")?)
    }

    /// As many as go in one request.
    pub fn oldest(&self) -> Result<Batch> {
        let mut batch = Batch { chunks: Vec::new(), last_row: 0, bytes: 0 };
        let mut select = self.database.prepare_cached("select row, json from parcels order by row")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let json: String = row.get(1)?;
            if batch.bytes > 0 && batch.bytes as usize + json.len() > REQUEST_BYTES {
                break;
            }
            batch.last_row = row.get(0)?;
            batch.bytes += json.len() as u64;
            batch.chunks.push(RawValue::from_string(json)?);
        }
        Ok(batch)
    }

    /// Drops what the daemon has acknowledged.
    pub fn remove(&mut self, batch: &Batch) -> Result<()> {
        self.database.execute("delete from parcels where row <= ?1", [batch.last_row])?;
        self.bytes -= batch.bytes;
        self.commit()
    }

    fn add_raw(&mut self, item: Box<RawValue>) -> Result<()> {
        if self.open_bytes + item.get().len() > CHUNK_BYTES {
            self.close_chunk()?;
        }
        self.open_bytes += item.get().len();
        self.open.push(item);
        Ok(())
    }

    fn close_chunk(&mut self) -> Result<()> {
        if self.open.is_empty() {
            return Ok(());
        }
        self.chunks_made += 1;
        self.open_bytes = 0;
        let items = std::mem::take(&mut self.open);
        let chunk = Chunk { run: self.run.clone(), number: self.chunks_made, items, rereading: self.rereading.clone() };
        let json = serde_json::to_string(&chunk)?;
        self.bytes += json.len() as u64;
        self.database.prepare_cached("insert into parcels (json) values (?1)")?.execute([json])?;
        Ok(())
    }
}
