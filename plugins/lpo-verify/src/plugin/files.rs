//! The commands' files, with errors that name them.

use std::io::Read;
use std::path::Path;

use weir_report::graph::Graph;
use weir_sdk::Result;

use crate::read::MAX_FILE_BYTES;

/// Reads no more than the readers need in order to refuse a file that is too large.
pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(bytes)
}

/// Writes `NAME.svg` and `NAME.dot` in a folder.
pub(super) fn write_picture(folder: &Path, name: &str, graph: &Graph) -> Result<()> {
    weir_sdk::write_side_file(&folder.join(format!("{name}.svg")), graph.svg())?;
    weir_sdk::write_side_file(&folder.join(format!("{name}.dot")), graph.dot())
}

pub(super) fn title(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}
