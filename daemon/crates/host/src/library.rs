//! Loads one shared library.

use std::fs;
use std::mem::ManuallyDrop;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use libloading::Library;
use weir_sdk::Handle;
use weir_sdk::abi::Entry;
use xxhash_rust::xxh3::xxh3_64;

/// The plugin that a file would hold, by its name: `lpo-verify` for `libweir_lpo_verify.so` or `liblpo_verify.so`.
pub fn plugin_name(path: &Path) -> Option<String> {
    let stem = path.file_name()?.to_str()?.strip_suffix(std::env::consts::DLL_SUFFIX)?;
    let stem = stem.strip_prefix("lib").unwrap_or(stem);
    (!stem.starts_with('.')).then(|| stem.strip_prefix("weir_").unwrap_or(stem).replace('_', "-"))
}

/// Loads the plugin `name` for good, and gives the hash of its file.
///
/// It loads a private copy, since overwriting a loaded file crashes the process.
pub fn load(path: &Path, name: &str) -> Result<(Handle, u64)> {
    let bytes = fs::read(path)?;
    ensure!(!is_cut_short(&bytes), "the file is cut short");
    let hash = xxh3_64(&bytes);
    let folder = tempfile::tempdir().context("cannot make a folder for its private copy; set TMPDIR")?;
    let copy = folder.path().join(format!("{name}-{hash:016x}{}", std::env::consts::DLL_SUFFIX));
    fs::write(&copy, bytes).context("cannot write its private copy; set TMPDIR")?;

    // SAFETY: a library runs code of its own choosing; the operator trusts it by putting it on the plugin path.
    let library = unsafe { Library::new(&copy) }.map_err(|error| {
        let cause = anyhow::Error::from(error).root_cause().to_string();
        anyhow!("not a library that can be loaded: {}", cause.trim_start_matches(&format!("{}: ", copy.display())))
    })?;
    // Thread-local destructors and Arrow's release callbacks may point into it at any later time.
    let library = ManuallyDrop::new(library);

    let symbol = format!("weir_plugin_{}", name.replace('-', "_"));
    // SAFETY: the header gives the symbol of this name this type.
    let entry = unsafe { library.get::<Entry>(symbol.as_str()) };
    let entry = *entry.map_err(|_| anyhow!("not a weir plugin, or renamed: it does not export `{symbol}`"))?;
    // SAFETY: the library is trusted, and is never unloaded.
    Ok((unsafe { Handle::from_entry(entry) }.map_err(anyhow::Error::from_boxed)?, hash))
}

/// Whether a 64-bit ELF file ends before its section headers do, as one does while it is being copied.
///
/// The system's loader does not check, and dies of SIGBUS on the missing pages.
fn is_cut_short(bytes: &[u8]) -> bool {
    let Some(header) = bytes.first_chunk::<64>().filter(|header| header.starts_with(b"\x7fELF\x02\x01")) else {
        return false;
    };
    let number = |at: usize, size| header[at..][..size].iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let offset = number(0x28, 8);
    let entry_size = number(0x3a, 2);
    let entries = number(0x3c, 2);
    offset.saturating_add(entry_size * entries) > bytes.len() as u64
}
