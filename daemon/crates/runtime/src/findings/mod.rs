//! The store of findings, and the threads that push its changes.

mod settings;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use weir_findings::{FindingStore, Pusher};
use weir_store::DataDir;

pub use self::settings::{Address, FindingsSettings, PushKind, PushSettings};
use crate::health::Problems;

/// The findings of every stream, and their pushes.
pub struct Findings {
    store: Arc<FindingStore>,
    pushers: Vec<Pusher>,
}

impl Findings {
    /// Opens the store and starts its pushes.
    pub fn open(settings: &FindingsSettings, dir: &DataDir) -> Result<Self> {
        let advice = "cannot open the findings; make room on the disk, or move a damaged file away and `weir rebuild`";
        let path = dir.folder("state")?.join("findings.sqlite");
        let store = Arc::new(FindingStore::open(&path, settings.limit).context(advice)?);
        let start = |target| Pusher::start(store.clone(), target).map_err(|error| anyhow!(error));
        let pushers = settings.targets()?.into_iter().map(start).collect::<Result<_>>()?;
        Ok(Self { store, pushers })
    }

    /// Where findings are stored.
    pub fn store(&self) -> &Arc<FindingStore> {
        &self.store
    }

    /// One for each target.
    pub fn pushers(&self) -> &[Pusher] {
        &self.pushers
    }

    /// Waits until each target has accepted everything so far, or has failed a request.
    pub fn flush(&self) {
        for pusher in self.pushers.iter().filter(|pusher| pusher.flush().is_err()) {
            tracing::warn!("findings for {} are kept for the next run", pusher.name());
        }
    }

    /// The pushes whose last request failed.
    pub fn problems(&self) -> Problems {
        let problem = |pusher: &Pusher| Some((format!("push {}", pusher.name()), pusher.status().problem?));
        self.pushers.iter().filter_map(problem).collect()
    }
}
