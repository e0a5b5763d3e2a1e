//! What the host is told about plugins.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Map, Value};
use weir_sdk::Handle;

/// The keys of one `[plugins.NAME]`.
pub type Section = Map<String, Value>;

/// Where plugins are, and their settings.
#[derive(Clone)]
pub struct PluginConfig {
    /// Those that are part of the program.
    pub linked: Vec<Handle>,
    /// Folders to load libraries from, ahead of `lib/weir` beside the binary.
    pub path: Vec<PathBuf>,
    /// The settings of each plugin that has any, by its name.
    pub sections: BTreeMap<String, Section>,
    /// The folder that relative paths in the sections start from.
    pub base: PathBuf,
}
