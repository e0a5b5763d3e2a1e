//! The models that an engine has deployed, kept as files for the model checker and for people.

use std::fs;
use std::path::PathBuf;

/// A folder with a file `PROCESS.VERSION.bpmn` for each model. The default keeps none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeployedModels(pub Option<PathBuf>);

impl DeployedModels {
    /// Keeps what `fetch` gives, unless that version is there already.
    pub(crate) fn keep(
        &self,
        process: &str,
        version: &str,
        fetch: impl FnOnce() -> Result<Vec<u8>, String>,
    ) -> Result<(), String> {
        let name = format!("{process}.{version}.bpmn");
        // The names come from the engine. No valid BPMN id is like these.
        let is_plain = !name.starts_with('.') && !name.contains(['/', '\0']) && name.len() < 250;
        let Some(folder) = self.0.as_ref().filter(|folder| is_plain && !folder.join(&name).exists()) else {
            return Ok(());
        };
        let model = fetch()?;
        let hidden = folder.join(".partial");
        let write = || {
            fs::create_dir_all(folder)?;
            fs::write(&hidden, model)?;
            fs::File::open(&hidden)?.sync_all()?;
            fs::rename(&hidden, folder.join(&name))
        };
        write().map_err(|error| format!("cannot write {}: {error}", folder.join(&name).display()))
    }
}

/// Each tenant counts its own versions.
pub(crate) fn version(number: &serde_json::Value, tenant: Option<&str>) -> String {
    match tenant.filter(|tenant| !["", "<default>"].contains(tenant)) {
        Some(tenant) => format!("{number}@{}", crate::web::encode(tenant)),
        None => number.to_string(),
    }
}

pub(crate) fn by_default() -> bool {
    true
}
