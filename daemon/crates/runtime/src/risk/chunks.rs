//! Risk history on disk. Chunks of executions are Parquet, and users see the same files under `executions/`.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, io};

use anyhow::{Context, Result};
use weir_pairing::{RowStore, Rows};
use weir_risk::{ChunkId, ExecutionStore, History};
use weir_schemas::Events;
use weir_store::{AtPath, Checkpoint, DataDir, keep_numbered_files, numbered_files, parquet};

const EXECUTIONS: &str = "executions";
/// The starts and ends that pairing keeps.
const PAIRS: &str = "pairs";

pub struct ChunkFiles {
    folder: PathBuf,
    shown: PathBuf,
    next: AtomicU64,
}

impl ChunkFiles {
    pub fn open(dir: &DataDir) -> Result<Self> {
        let folder = dir.folder("state/risk")?;
        let last = [numbered_files(&folder, EXECUTIONS)?, numbered_files(&folder, PAIRS)?].concat().into_iter().max();
        Ok(Self { folder, shown: dir.folder("executions")?, next: last.map_or(0, |last| last + 1).into() })
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint::new(self.folder.join("checkpoint"))
    }

    /// Deletes every chunk but those `needed`.
    pub fn keep_only(&self, needed: &HashSet<ChunkId>) -> Result<()> {
        let keep = |kind| keep_numbered_files(&self.folder, kind, |id| needed.contains(&id));
        Ok([EXECUTIONS, PAIRS].into_iter().try_for_each(keep)?)
    }

    /// Makes `executions/` show a saved history. A part keeps its name as it changes, so no reader sees a row twice.
    pub fn show(&self, history: &History) -> Result<()> {
        let inode = |path: &Path| fs::metadata(path).map(|file| file.ino()).ok();
        for (part, id) in history.parts() {
            let chunk = file(&self.folder, id, EXECUTIONS);
            let shown = file(&self.shown, part, "parquet");
            if inode(&chunk) != inode(&shown) {
                let link = self.folder.join("link");
                fs::remove_file(&link).ok();
                fs::hard_link(&chunk, &link).and_then(|()| fs::rename(&link, &shown)).at(&shown)?;
            }
        }
        let parts: HashSet<u64> = history.parts().map(|(part, _)| part).collect();
        Ok(keep_numbered_files(&self.shown, "parquet", |part| parts.contains(&part))?)
    }

    fn write(&self, kind: &str, write: impl FnOnce(PathBuf) -> Result<()>) -> io::Result<ChunkId> {
        let id = self.next.fetch_add(1, Ordering::Relaxed);
        write(file(&self.folder, id, kind)).map(|()| id).map_err(|error| io::Error::other(format!("{error:#}")))
    }

    fn read<T>(&self, kind: &str, id: ChunkId, read: impl FnOnce(PathBuf) -> Result<T>) -> io::Result<T> {
        let advise = |error| io::Error::other(format!("{error:#}; `weir rebuild` recomputes it from the event log"));
        read(file(&self.folder, id, kind)).map_err(advise)
    }
}

impl ExecutionStore for ChunkFiles {
    fn put(&self, executions: &Events) -> io::Result<ChunkId> {
        self.write(EXECUTIONS, |path| Ok(parquet::write(&path, &executions.to_executions_table())?))
    }

    fn get(&self, id: ChunkId) -> io::Result<Events> {
        self.read(EXECUTIONS, id, |path| Ok(Events::from_executions_table(&parquet::read(&path)?)?))
    }

    fn get_bare(&self, id: ChunkId) -> io::Result<Events> {
        self.read(EXECUTIONS, id, |path| {
            Ok(Events::from_executions_table(&parquet::read_without(&path, &["attributes"])?)?)
        })
    }
}

impl RowStore for ChunkFiles {
    fn put(&self, rows: &Rows) -> io::Result<ChunkId> {
        self.write(PAIRS, |path| Ok(Checkpoint::new(path).save(rows)?))
    }

    fn get(&self, id: ChunkId) -> io::Result<Rows> {
        self.read(PAIRS, id, |path| {
            Checkpoint::new(path.clone()).load()?.with_context(|| format!("{} is missing", path.display()))
        })
    }
}

fn file(folder: &Path, number: u64, extension: &str) -> PathBuf {
    folder.join(format!("{number:08}.{extension}"))
}
