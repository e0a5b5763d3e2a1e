//! The `[rules]` section, and the files that it names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_rules::{Engine, RuleFile, Rules};

/// The rules that running cases are held to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RulesSettings {
    /// Rules files, or folders whose `.toml` files are all rules.
    pub paths: Vec<PathBuf>,
    /// The most instances that are kept. Past it, those longest idle are reported and given up.
    pub max_open: usize,
}

impl Default for RulesSettings {
    fn default() -> Self {
        Self { paths: Vec::new(), max_open: Engine::DEFAULT_MAX_OPEN }
    }
}

impl RulesSettings {
    /// Makes relative paths start from `folder`.
    pub fn anchor(&mut self, folder: &Path) {
        self.paths.iter_mut().for_each(|path| *path = folder.join(&*path));
    }

    /// Reads and compiles the rules.
    pub fn load(&self) -> Result<Rules> {
        Ok(Rules::compile(&self.read()?)?)
    }

    /// Reads their text.
    pub fn read(&self) -> Result<Vec<RuleFile>> {
        ensure!(self.max_open >= 1, "rules.max_open must be at least 1");
        self.files()?.iter().map(|path| read(path)).collect()
    }

    /// The files, with each folder replaced by those in it.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in &self.paths {
            if path.is_dir() {
                let found = rules_in(path).with_context(|| format!("cannot read {}", path.display()))?;
                ensure!(!found.is_empty(), "the folder {} holds no .toml file of rules", path.display());
                files.extend(found);
            } else {
                files.push(path.clone());
            }
        }
        Ok(files)
    }
}

fn rules_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    // Editors keep locks and backups in hidden files.
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    paths.retain(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml")) && !is_hidden(path));
    paths.sort();
    Ok(paths)
}

fn read(path: &Path) -> Result<RuleFile> {
    let name = path.display().to_string();
    let bytes = weir_sdk::read_file(path, RuleFile::MAX_BYTES).with_context(|| format!("cannot read {name}"))?;
    let text = weir_expr::text::decode(&bytes).with_context(|| format!("cannot read {name}"))?;
    Ok(RuleFile { name, text })
}
