//! Reads `plugin_path` and `[plugins]`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer};

use crate::plugins::Section;

/// Reads the sections, taking `_` in a name for the `-` that a variable's name cannot hold.
pub fn sections<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, Section>, D::Error> {
    let mut sections = BTreeMap::<String, Section>::new();
    for (name, keys) in BTreeMap::<String, Section>::deserialize(deserializer)? {
        sections.entry(name.replace('_', "-")).or_default().extend(keys);
    }
    Ok(sections)
}

/// Reads a list of folders, or one text with `:` between them as in `PATH`.
pub fn folders<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a folder or a list of folders")]
    enum Folders {
        Listed(Vec<PathBuf>),
        Joined(String),
    }
    let mut folders = match Folders::deserialize(deserializer)? {
        Folders::Listed(folders) => folders,
        Folders::Joined(text) => std::env::split_paths(&text).collect(),
    };
    // An empty entry must not mean the working directory, as code would be loaded from there.
    folders.retain(|folder| !folder.as_os_str().is_empty());
    Ok(folders)
}
