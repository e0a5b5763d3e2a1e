//! What commands read and write beside their logs and their result.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use crate::Result;

thread_local! {
    static NOTES: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Writes a note for the user to stderr, where names cannot drive the terminal. A closed stderr is no reason to stop.
pub fn say(line: &str) {
    NOTES.with_borrow_mut(|notes| match notes {
        Some(notes) => notes.push(line.into()),
        None => _ = writeln!(io::stderr(), "{}", weir_report::escape::terminal(line)),
    });
}

/// For a host that is no terminal: what linked plugins [`say`] on this thread during `work`.
pub fn gather_notes<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    NOTES.set(Some(Vec::new()));
    (work(), NOTES.take().unwrap_or_default())
}

/// Reads a file of at most `limit` bytes, a whole number of MiB. The error does not name the file.
pub fn read_file(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is over the limit of {} MiB", limit >> 20),
        ));
    }
    Ok(bytes)
}

/// Writes a file that one of a command's flags names, such as a JUnit report, and the folders that lead to it.
///
/// A file that the command line names twice is refused, since it is then also an input or another output.
pub fn write_side_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    if let Ok(existing) = fs::canonicalize(path)
        && existing.is_file()
    {
        let names_it = |argument: &std::ffi::OsString| {
            let joined = argument.to_str().and_then(|flag| Some(flag.strip_prefix("--")?.split_once('=')?.1));
            fs::canonicalize(joined.map_or(Path::new(argument), Path::new)).is_ok_and(|named| named == existing)
        };
        if std::env::args_os().filter(names_it).count() > 1 {
            return Err(format!("{} is given twice, and writing to it would lose what it holds", path.display()).into());
        }
    }
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, contents));
    Ok(written.map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}
