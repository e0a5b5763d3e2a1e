//! The files of a data directory. Checksums are mended, or next to no mutation would get past them.

use std::fs;

use weir_schemas::{Status, Time};
use weir_store::{Checkpoint, FORMAT_VERSION, Log};

/// A frame's header: its magic, kind, length and checksum.
const HEADER: usize = 16;
/// The kinds of frame whose payload is Arrow's to read, and not weir's.
const ARROW_KINDS: [u32; 2] = [1, 2];

/// A segment of the event log, which is recovered and then read.
pub fn segment(bytes: &[u8]) -> bool {
    let mut bytes = bytes.to_vec();
    let mut rest = &mut bytes[..];
    while let Some((header, after)) = rest.split_first_chunk_mut::<HEADER>() {
        let [kind, length] = [4, 8].map(|at| u32::from_le_bytes(std::array::from_fn(|byte| header[at + byte])));
        let Some((payload, after)) = after.split_at_mut_checked(length as usize) else { break };
        if !ARROW_KINDS.contains(&kind) {
            let checksum = crc32fast::hash(&[&header[4..12], &*payload].concat());
            header[12..].copy_from_slice(&checksum.to_le_bytes());
        }
        rest = after;
    }
    let folder = tempfile::tempdir().expect("a temporary folder");
    fs::write(folder.path().join(format!("{:020}.log", 0)), bytes).expect("a temporary file");
    let Ok(log) = Log::open(folder.path().into(), u64::MAX) else { return false };
    let view = log.view();
    !view.read_from(view.start()).collect::<Result<Vec<_>, _>>().expect("what was recovered can be read").is_empty()
}

/// The body of a checkpoint.
pub fn checkpoint(body: &[u8]) -> bool {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let (path, header) = (folder.path().join("checkpoint"), [FORMAT_VERSION, crc32fast::hash(body)]);
    let file = [b"weir", header.map(u32::to_le_bytes).as_flattened(), body].concat();
    fs::write(&path, file).expect("a temporary file");
    Checkpoint::new(path).load::<(String, Vec<(Time, Status)>)>().is_ok()
}
