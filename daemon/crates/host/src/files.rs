//! Reads the files and trees that a plugin's plan names.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};
use weir_sdk::{Input, Inputs};

/// The most that one stream or job is given, as it is all held in memory.
const LIMIT_BYTES: u64 = 1 << 30;

/// Reads those of `wanted` that are files or trees.
pub fn read(wanted: &BTreeMap<String, Input>, base: &Path) -> Result<Inputs> {
    let mut inputs = Inputs::default();
    let mut room = LIMIT_BYTES;
    for (name, input) in wanted {
        let paths = match input {
            Input::File { path } => vec![base.join(path)],
            Input::Tree { path, extensions } => walk(&base.join(path), extensions)?,
            _ => continue,
        };
        for path in paths {
            let bytes = read_within(&path, room).with_context(|| format!("cannot read {}", path.display()))?;
            room -= bytes.len() as u64;
            inputs.add_file(name, path, bytes);
        }
    }
    Ok(inputs)
}

/// Whether a plugin's name for a job or an output is safe as one part of a path or URL.
pub fn is_plain_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    (1..=200).contains(&name.len()) && !name.starts_with('.') && name.bytes().all(is_allowed)
}

fn read_within(path: &Path, room: u64) -> Result<Vec<u8>> {
    let found = path.metadata()?;
    ensure!(found.is_file(), "it is not a regular file");
    ensure!(found.len() <= room, "it takes a plugin's input files past {} GiB", LIMIT_BYTES >> 30);
    let mut bytes = Vec::new();
    File::open(path)?.take(room).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Leaves out hidden names, and follows links to files but not to folders.
fn walk(root: &Path, extensions: &[String]) -> Result<Vec<PathBuf>> {
    let is_shown = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let is_wanted = |path: &Path| {
        let extension = path.extension().unwrap_or_default();
        path == root || extensions.is_empty() || extensions.iter().any(|wanted| extension.eq_ignore_ascii_case(wanted))
    };
    let mut paths = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let path = entry.map_err(unreadable)?.into_path();
        if is_wanted(&path) && path.is_file() {
            paths.push(path);
        }
    }
    Ok(paths)
}

fn unreadable(error: walkdir::Error) -> anyhow::Error {
    match error.path().zip(error.io_error()) {
        Some((path, cause)) => anyhow::anyhow!("cannot read {}: {cause}", path.display()),
        None => error.into(),
    }
}
