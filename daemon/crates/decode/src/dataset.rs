//! A table that is stored as a folder of files, as Spark, Hive and DuckDB write it.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use walkdir::{DirEntry, WalkDir};

use crate::DecodeError;

/// The value of a partition's column that stands for null.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// The files of the dataset in `folder`, by name. Those whose names begin with `_` or `.` are not data.
pub fn dataset_files(folder: &Path) -> Result<Vec<PathBuf>, DecodeError> {
    let refuse = |cause: &dyn std::fmt::Display| DecodeError::new(folder.display(), cause);
    // Their folders keep the files of earlier versions, which only their own readers can tell apart.
    for (marker, format) in
        [("_delta_log", "a Delta Lake"), ("metadata/version-hint.text", "an Iceberg"), (".hoodie", "a Hudi")]
    {
        if folder.join(marker).exists() {
            return Err(refuse(&format_args!("this is {format} table; export it as plain Parquet")));
        }
    }
    let is_data = |entry: &DirEntry| !entry.file_name().to_string_lossy().starts_with(['_', '.']);
    let is_partition = |entry: &DirEntry| entry.file_name().to_string_lossy().contains('=');
    let entries = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in entries.filter_entry(|entry| is_data(entry) && (entry.file_type().is_file() || is_partition(entry))) {
        let entry = entry.map_err(|error| refuse(&error))?;
        let name = entry.file_name().to_string_lossy();
        if entry.file_type().is_file() && (name.ends_with(".parquet") || name.starts_with("part-")) {
            files.push(entry.into_path());
        }
    }
    if files.is_empty() {
        let glob = folder.join("*.jsonl");
        return Err(refuse(&format_args!("this is a directory with no Parquet; give files or a glob like {glob:?}")));
    }
    Ok(files)
}

/// The columns that the file `name` has from the folders around it, such as `day=2026-01-05`.
pub(crate) fn partition_columns(name: &str) -> Vec<(String, Option<String>)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let partitions = name.rsplit('/').skip(1).map_while(|folder| folder.split_once('='));
    partitions.map(|(column, value)| (decoded(column), (value != NO_VALUE).then(|| decoded(value)))).collect()
}
