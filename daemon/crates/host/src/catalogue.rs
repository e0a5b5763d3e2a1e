//! The plugins that are installed: linked in, or found on the plugin path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

use anyhow::{Context, Error, Result, ensure};
use weir_sdk::{Handle, Manifest};

use crate::config::PluginConfig;
use crate::{library, overdue};

/// A plugin that can be called.
pub struct Installed {
    /// What it says of itself.
    pub manifest: Manifest,
    /// Where its code is from.
    pub origin: Origin,
    /// The way to call it.
    pub handle: Handle,
}

/// Where a plugin's code is from.
#[derive(Debug, PartialEq)]
pub enum Origin {
    /// The program itself.
    Linked,
    /// A shared library.
    Library {
        /// Its file.
        path: PathBuf,
        /// A hash of that file.
        hash: u64,
    },
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Linked => f.write_str("linked"),
            Self::Library { path, .. } => path.display().fmt(f),
        }
    }
}

/// Every plugin, by name.
#[derive(Default)]
pub struct Catalogue {
    /// Those that were loaded.
    pub plugins: BTreeMap<String, Arc<Installed>>,
    /// Why libraries could not be loaded.
    pub refused: BTreeMap<String, String>,
}

impl Catalogue {
    /// Loads the libraries on the plugin path, those in `lib/weir`, and the linked plugins. The first of a name wins.
    ///
    /// A library that `earlier` loaded is kept as it is, even if its file has changed: an upgrade takes a restart.
    pub fn discover(config: &PluginConfig, earlier: &Self) -> Result<Self> {
        let mut catalogue = Self::default();
        for folder in config.path.iter().chain(&packaged_folders()) {
            let files = files_in(folder).with_context(|| format!("plugin_path: cannot read {}", folder.display()))?;
            for path in files {
                catalogue.add_library(&path, earlier);
            }
        }
        for &handle in &config.linked {
            let manifest = handle.manifest().map_err(Error::from_boxed)?;
            let entry = catalogue.plugins.entry(manifest.name.clone());
            entry.or_insert_with(|| Arc::new(Installed { manifest, origin: Origin::Linked, handle }));
        }
        Ok(catalogue)
    }

    fn add_library(&mut self, path: &Path, earlier: &Self) {
        let Some(name) = library::plugin_name(path).filter(|name| !self.plugins.contains_key(name)) else { return };
        let loaded = earlier.plugins.get(&name).filter(|plugin| matches!(plugin.origin, Origin::Library { .. }));
        match loaded.map_or_else(
            || overdue::log_if_overdue(&name, || install(path, &name)).map(Arc::new),
            |plugin| Ok(plugin.clone()),
        ) {
            Ok(plugin) => _ = self.plugins.insert(name, plugin),
            Err(error) => _ = self.refused.insert(name, format!("{}: {error:#}", path.display())),
        }
    }
}

fn install(path: &Path, name: &str) -> Result<Installed> {
    ensure!(name != "rules", "that is the name of the daemon's own stream");
    let (handle, hash) = library::load(path, name)?;
    let manifest = handle.manifest().map_err(Error::from_boxed)?;
    ensure!(manifest.name == name, "it calls itself `{}`, which is not its file's name", manifest.name);
    Ok(Installed { manifest, origin: Origin::Library { path: path.into(), hash }, handle })
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

/// `lib/weir` beside the binary, or beside the `bin` that holds it.
fn packaged_folders() -> Vec<PathBuf> {
    let Ok(binary) = std::env::current_exe() else { return Vec::new() };
    // Look one folder up only from a `bin`: above a binary in /tmp/x, anybody may have put a library.
    let above_bin = binary.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
    let roots = binary.parent().into_iter().chain(above_bin);
    roots.map(|root| root.join("lib/weir")).filter(|folder| folder.is_dir()).collect()
}
