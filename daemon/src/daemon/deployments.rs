//! Notices the models that sources fetch from their engines, for which the plugins must be opened again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::settings::Settings;

/// The models as they were last seen. A file is only ever added.
#[derive(Clone)]
pub struct Deployments {
    folder: PathBuf,
    files: BTreeSet<PathBuf>,
}

impl Deployments {
    /// None if no source fetches models.
    pub fn now(settings: &Settings) -> Option<Self> {
        let folder = settings.models_folder();
        settings.has_deployed_models().then(|| Self { files: list(&folder), folder })
    }

    /// Looks again.
    pub fn have_changed(&mut self) -> bool {
        let before = std::mem::replace(&mut self.files, list(&self.folder));
        before != self.files
    }
}

fn list(folder: &Path) -> BTreeSet<PathBuf> {
    let pattern = format!("{}/*/*.bpmn", glob::Pattern::escape(&folder.to_string_lossy()));
    glob::glob(&pattern).into_iter().flatten().flatten().collect()
}
