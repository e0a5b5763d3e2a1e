//! Formats that weir does not read, so that a message can name them.

use memchr::memmem;

const OCEL: &str = "this is an object-centric event log (OCEL), which weir does not read; flatten it on one object \
                    type, and save that as XES or CSV";

/// What other kinds of file begin with, and what to do about each.
const BEGINNINGS: [(&[u8], &str); 14] = [
    (b"PK\x03\x04", "this is a zip archive or a workbook; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "this is a workbook; save the sheet as CSV"),
    (b"\xfd7zXZ", "this is compressed with xz; pipe it in with xzcat"),
    (b"BZh91AY", "this is compressed with bzip2; pipe it in with bzcat"),
    (b"\x04\x22\x4d\x18", "this is compressed with LZ4; pipe it in with lz4cat"),
    (b"Obj\x01", "this is an Avro file; convert it to JSON Lines or Parquet"),
    (b"ORC\n", "this is ORC; convert it to Parquet"),
    (b"ORC\x11", "this is ORC; convert it to Parquet"),
    (b"ARROW1", "this is an Arrow or Feather file; convert it to Parquet"),
    (b"SQLite format 3\0", "this is an SQLite database; export a table as CSV, or follow it as a database source"),
    (b"%PDF-", "this is a PDF document, and no log"),
    (b"apiVersion: ", "this is YAML; ask for JSON, as with `kubectl get -o json`"),
    (b"---\n", "this is YAML; convert it to JSON"),
    (b"version https://git-lfs", "this is only Git LFS's pointer to a file; fetch that with `git lfs pull`"),
];

/// What is to be said of the file that begins with `head`, if it is in such a format.
pub(super) fn advice(head: &[u8]) -> Option<&'static str> {
    let has = |text: &str| memmem::find(head, text.as_bytes()).is_some();
    let is_ocel = match head.trim_ascii_start().first() {
        Some(b'<') => has("<object-types") || has("<event-types") || (has("<events>") && has("key=\"omap\"")),
        Some(b'{') => has("\"ocel:events\"") || (has("\"objectTypes\"") && has("\"eventTypes\"")),
        _ => false,
    };
    if is_ocel {
        return Some(OCEL);
    }
    if head.get(257..263).is_some_and(|magic| matches!(magic, b"ustar\0" | b"ustar ")) {
        return Some("this is a tar archive; unpack it");
    }
    BEGINNINGS.iter().find(|(magic, _)| head.starts_with(magic)).map(|&(_, advice)| advice)
}
