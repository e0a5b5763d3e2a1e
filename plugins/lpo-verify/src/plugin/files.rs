//! The commands' files, with errors that name them.

use std::path::Path;

use weir_report::graph::Graph;
use weir_sdk::Result;

use crate::read::MAX_FILE_BYTES;

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    Ok(weir_sdk::read_file(path, MAX_FILE_BYTES).map_err(|error| format!("cannot read {}: {error}", path.display()))?)
}

/// Writes `NAME.svg` and `NAME.dot` in a folder.
pub(super) fn write_picture(folder: &Path, name: &str, graph: &Graph) -> Result<()> {
    weir_sdk::write_side_file(&folder.join(format!("{name}.svg")), graph.svg())?;
    weir_sdk::write_side_file(&folder.join(format!("{name}.dot")), graph.dot())
}

pub(super) fn title(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}
