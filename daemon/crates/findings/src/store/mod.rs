//! The findings of every stream, in one SQLite file.

mod groups;
mod read;
mod row;
mod write;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use groups::Group;
use groups::GroupSizes;
pub use read::{Query, Reader, Sort};
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_order::Instance;
use weir_schemas::{Finding, FindingKind, FindingStatus, Time};
pub use write::FindingsUpdate;
use write::Writer;

/// The `user_version` that `schema.sql` sets.
const FORMAT_VERSION: u32 = 1;

/// The store could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FindingStoreError {
    path: PathBuf,
    cause: String,
}

/// What the store holds, without reading it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FindingCounts {
    /// Findings by rule, kind and status.
    pub stored: BTreeMap<(String, FindingKind, FindingStatus), i64>,
    /// New findings since the store was opened, by rule and kind.
    pub raised: BTreeMap<(String, FindingKind), u64>,
    /// Findings dropped for want of room since it was opened.
    pub evicted: u64,
    /// The number of the last change of status.
    pub last_change: i64,
    /// Grows whenever anything is written.
    pub revision: u64,
}

/// How far a stream has come. It outlasts the stream's checkpoints.
#[derive(Clone, Copy, Debug)]
pub struct Reported<N> {
    /// The findings of the entries of the event log before this one have been stored.
    pub position: u64,
    /// What tells the stream which findings of later entries are news.
    pub news: N,
}

/// A durable, bounded store of findings. Past its limit it drops those that changed longest ago.
#[derive(Debug)]
pub struct FindingStore {
    path: PathBuf,
    limit: i64,
    connection: Mutex<Connection>,
    /// Apart from the connection, so that a scrape does not wait for a write.
    counts: Mutex<FindingCounts>,
    /// Apart from the counts, which every write copies.
    groups: Mutex<GroupSizes>,
    written: Condvar,
}

impl FindingStore {
    /// Opens or creates the store at `path`, to hold up to `limit` findings.
    pub fn open(path: &Path, limit: u64) -> Result<Self, FindingStoreError> {
        let (connection, version) = create(path).at(path)?;
        if version != FORMAT_VERSION {
            return Err(format!("it has format {version}, and this weir reads format {FORMAT_VERSION}")).at(path);
        }
        let groups = GroupSizes::read(&connection).at(path)?;
        let counts = Mutex::new(count(&connection, &groups).at(path)?);
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        Ok(Self {
            path: path.into(),
            limit,
            connection: Mutex::new(connection),
            counts,
            groups: Mutex::new(groups),
            written: Condvar::new(),
        })
    }

    /// A connection for reading, which never holds up a write.
    pub fn reader(&self) -> Result<Reader, FindingStoreError> {
        Reader::open(&self.path)
    }

    /// What it holds.
    pub fn counts(&self) -> FindingCounts {
        lock(&self.counts).clone()
    }

    /// Each group that has findings, and how many.
    pub fn groups(&self) -> Vec<(Group, i64)> {
        lock(&self.groups).0.iter().map(|(group, &size)| (group.clone(), size)).collect()
    }

    /// A page of the findings that match, and how many match in all.
    pub fn list(&self, query: &Query) -> Result<(Vec<Finding>, i64), FindingStoreError> {
        if !query.selects_whole_groups() {
            return self.reader()?.list(query);
        }
        let total = lock(&self.groups).0.iter().filter(|(group, _)| query.selects(group)).map(|(_, size)| size).sum();
        let page = if total == 0 { Vec::new() } else { self.reader()?.page(query)? };
        Ok((page, total))
    }

    /// Stores a stream's updates, all or none. Storing updates again, as recovery does, leaves findings as they were.
    pub fn record(&self, stream: &str, updates: &[FindingsUpdate], now: Time) -> Result<(), FindingStoreError> {
        self.write(|writer| updates.iter().try_for_each(|update| writer.record(stream, update, now)))
    }

    /// How far `stream` has come, if it has ever run.
    pub fn reported<N: DeserializeOwned>(&self, stream: &str) -> Result<Option<Reported<N>>, FindingStoreError> {
        let sql = "SELECT position, news FROM streams WHERE name = ?";
        let row = lock(&self.connection).query_row(sql, [stream], |row| <(i64, String)>::try_from(row));
        let Some((position, news)) = row.optional().at(&self.path)? else { return Ok(None) };
        Ok(Some(Reported { position: position.cast_unsigned(), news: serde_json::from_str(&news).at(&self.path)? }))
    }

    /// Notes how far `stream` has come, unless it has been further.
    pub fn set_reported(&self, stream: &str, reported: &Reported<impl Serialize>) -> Result<(), FindingStoreError> {
        let sql = "INSERT INTO streams VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET position = ?2, news = ?3 WHERE position < ?2";
        let news = serde_json::to_string(&reported.news).at(&self.path)?;
        lock(&self.connection)
            .execute(sql, params![stream, reported.position.cast_signed(), news])
            .map(drop)
            .at(&self.path)
    }

    /// The instances that have a standing finding of `stream`.
    pub fn instances(&self, stream: &str) -> Result<Vec<Instance>, FindingStoreError> {
        let sql = r#"SELECT DISTINCT process, "case" FROM findings WHERE stream = ? AND status != 'withdrawn'"#;
        let connection = lock(&self.connection);
        let mut select = connection.prepare(sql).at(&self.path)?;
        let rows = select.query_map([stream], |row| Ok(Instance { process: row.get(0)?, case: row.get(1)? }));
        rows.and_then(Iterator::collect).at(&self.path)
    }

    /// Has no recomputation withdraw the findings up to `until` of `instances`, whose first events history has dropped.
    pub fn exempt_from_recompute(
        &self,
        stream: &str,
        instances: &[Instance],
        until: Time,
    ) -> Result<(), FindingStoreError> {
        self.write(|writer| instances.iter().try_for_each(|instance| writer.exempt(stream, instance, until)))
    }

    /// Prepares for a stream that starts again from the beginning of history. Until [`Self::end_recompute`], what it
    /// finds again is not pushed again.
    pub fn begin_recompute(&self, stream: &str) -> Result<(), FindingStoreError> {
        self.write(|writer| writer.mark_unconfirmed(stream))
    }

    /// Withdraws the stream's findings from `since` on that the recomputation, now at `position`, did not find again.
    /// Those whose status it has changed are pushed.
    pub fn end_recompute(&self, stream: &str, since: Time, position: u64) -> Result<(), FindingStoreError> {
        self.write(|writer| {
            writer.withdraw_unconfirmed(stream, since, position)?;
            writer.announce_recomputed(stream)
        })
    }

    /// The last change that `target` has accepted. A new target starts with the next change.
    pub(crate) fn delivered(&self, target: &str) -> Result<i64, FindingStoreError> {
        let connection = lock(&self.connection);
        let last_change = lock(&self.counts).last_change;
        connection
            .execute("INSERT OR IGNORE INTO targets VALUES (?, ?)", params![target, last_change])
            .at(&self.path)?;
        connection.query_row("SELECT delivered FROM targets WHERE name = ?", [target], |row| row.get(0)).at(&self.path)
    }

    pub(crate) fn set_delivered(&self, target: &str, change: i64) -> Result<(), FindingStoreError> {
        let sql = "UPDATE targets SET delivered = ? WHERE name = ?";
        lock(&self.connection).execute(sql, params![change, target]).map(drop).at(&self.path)
    }

    /// Waits up to `timeout` for a change after `seen`, and gives the number of the last one.
    pub(crate) fn wait_for_change(&self, seen: i64, timeout: Duration) -> i64 {
        let waited = self.written.wait_timeout_while(lock(&self.counts), timeout, |counts| counts.last_change <= seen);
        waited.unwrap_or_else(PoisonError::into_inner).0.last_change
    }

    fn write(&self, change: impl FnOnce(&mut Writer<'_>) -> rusqlite::Result<()>) -> Result<(), FindingStoreError> {
        let mut connection = lock(&self.connection);
        let mut counts = self.counts();
        let transaction = connection.transaction().at(&self.path)?;
        let mut growth = GroupSizes::default();
        let mut writer = Writer { connection: &transaction, counts: &mut counts, growth: &mut growth };
        change(&mut writer).and_then(|()| writer.evict_past(self.limit)).at(&self.path)?;
        transaction.commit().at(&self.path)?;
        let mut groups = lock(&self.groups);
        growth.0.into_iter().for_each(|(group, count)| groups.add(group, count));
        *lock(&self.counts) = counts;
        self.written.notify_all();
        Ok(())
    }
}

/// Names the file that an error is about.
trait At<T> {
    fn at(self, path: &Path) -> Result<T, FindingStoreError>;
}

impl<T, E: ToString> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T, FindingStoreError> {
        self.map_err(|cause| FindingStoreError { path: path.into(), cause: cause.to_string() })
    }
}

/// No lock here guards a value that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn create(path: &Path) -> rusqlite::Result<(Connection, u32)> {
    let connection = Connection::open(path)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         PRAGMA cache_size = -32768; PRAGMA journal_size_limit = 33554432",
    )?;
    let version = || connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0));
    if version()? == 0 {
        connection.execute_batch(&format!("BEGIN; {} COMMIT", include_str!("schema.sql")))?;
    }
    let version = version()?;
    if version == FORMAT_VERSION {
        connection.execute_batch(include_str!("streams.sql"))?;
    }
    Ok((connection, version))
}

fn count(connection: &Connection, groups: &GroupSizes) -> rusqlite::Result<FindingCounts> {
    let mut stored = BTreeMap::new();
    for (group, size) in &groups.0 {
        *stored.entry((group.rule.clone(), group.kind, group.status)).or_default() += size;
    }
    let last_change =
        "SELECT max(ifnull((SELECT max(change) FROM findings), 0), ifnull(max(delivered), 0)) FROM targets";
    Ok(FindingCounts {
        stored,
        last_change: connection.query_row(last_change, [], |found| found.get(0))?,
        ..FindingCounts::default()
    })
}
