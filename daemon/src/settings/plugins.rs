//! `plugin_path`, `[plugins]` and the linked plugins.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer};
use weir_host::config::{PluginConfig, Section};
use weir_sdk::Handle;

use super::Settings;

impl Settings {
    /// What the plugin host needs to know.
    pub fn plugin_config(&self) -> PluginConfig {
        let mut sections = self.plugins.clone();
        let models = std::path::absolute(self.models_folder()).ok();
        if let Some(folder) = models.filter(|folder| self.has_deployed_models() && folder.is_dir()) {
            sections.entry("lpo-verify".into()).or_default().insert("deployed".into(), folder.to_string_lossy().into());
        }
        PluginConfig { linked: linked(), path: self.plugin_path.clone(), sections, base: self.folder.clone() }
    }
}

/// The only place where the daemon names a plugin's crate.
fn linked() -> Vec<Handle> {
    cfg_select! {
        feature = "linked-plugins" => {
            vec![
                weir_forkjoin::plugin(),
                weir_lpo_verify::plugin(),
                weir_prioritise::plugin(),
                weir_reproduce::plugin(),
                weir_scenarios::plugin(),
                weir_suspects::plugin(),
            ]
        }
        _ => { Vec::new() }
    }
}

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
