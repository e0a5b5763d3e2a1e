//! The commands' files, with errors that name them.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use weir_report::graph::Graph;
use weir_sdk::Result;

use crate::live::Model;
use crate::read::MAX_FILE_BYTES;

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    Ok(weir_sdk::read_file(path, MAX_FILE_BYTES).map_err(|error| format!("cannot read {}: {error}", path.display()))?)
}

/// The file `root`, or those in and below it that have one of the `extensions` and are not hidden.
pub(super) fn list(root: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    if !root.is_dir() {
        return Ok(vec![root.into()]);
    }
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut paths = Vec::new();
    for entry in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let entry = entry?;
        let extension = entry.path().extension().unwrap_or_default();
        if entry.file_type().is_file() && extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
            paths.push(entry.into_path());
        }
    }
    Ok(paths)
}

/// The models of `root`, whose `files` have been read: those for `process`, or else all.
pub(super) fn models(
    root: &Path,
    files: &[(&Path, &[u8])],
    process: Option<&str>,
    ignore: &[String],
) -> Result<Vec<Model>> {
    if let [(path, bytes)] = files
        && path.file_name() == root.file_name()
    {
        return Ok(Model::read(path, bytes, process, ignore)?);
    }
    let mut models = Model::read_folder(files.iter().copied(), ignore)?;
    if let Some(process) = process {
        models.retain(|model| model.net.id == process || model.net.name == process);
        models.iter_mut().for_each(|model| model.process = Some(process.into()));
    }
    if models.is_empty() {
        let wanted = process.map(|process| format!(" of the process `{process}`")).unwrap_or_default();
        return Err(format!("{} holds no BPMN, PNML or .pn file{wanted}", root.display()).into());
    }
    Ok(models)
}

/// Writes `NAME.svg` and `NAME.dot` in a folder.
pub(super) fn write_picture(folder: &Path, name: &str, graph: &Graph) -> Result<()> {
    weir_sdk::write_side_file(&folder.join(format!("{name}.svg")), graph.svg())?;
    weir_sdk::write_side_file(&folder.join(format!("{name}.dot")), graph.dot())
}

pub(super) fn title(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}
