//! Measures a schema's depth before the Parquet library, which recurses once a level, can overflow the stack.
//!
//! The footer is Thrift in its compact form. It opens with a version, and then the schema's elements in preorder.

use parquet::file::reader::ChunkReader;
use prost::encoding::decode_varint;

pub(super) const MAX_DEPTH: usize = 32;
/// The field of an element that holds twice its number of children.
const CHILDREN: u8 = 5;

/// A footer that cannot be followed is left for the library to refuse.
pub(super) fn is_too_deep(file: &impl ChunkReader) -> bool {
    let footer = || {
        let end = file.len().checked_sub(8)?;
        let length = u32::from_le_bytes(*file.get_bytes(end, 4).ok()?.first_chunk()?);
        file.get_bytes(end.checked_sub(length.into())?, length as usize).ok()
    };
    footer().and_then(|footer| depth(&footer)) > Some(MAX_DEPTH)
}

/// It stops counting past the limit.
fn depth(footer: &[u8]) -> Option<usize> {
    let [0x15, _, 0x19, list, rest @ ..] = footer else { return None };
    let mut bytes = rest;
    let count = if list >> 4 == 15 { decode_varint(&mut bytes).ok()? } else { u64::from(list >> 4) };
    // For each group around the next element, how many children it still lacks.
    let mut open = Vec::new();
    let mut deepest = 0;
    for _ in 0..count {
        while open.pop_if(|lacking| *lacking == 0).is_some() {}
        open.last_mut().into_iter().for_each(|lacking| *lacking -= 1);
        open.push(children(&mut bytes)?);
        deepest = deepest.max(open.len());
        if deepest > MAX_DEPTH {
            break;
        }
    }
    Some(deepest)
}

/// Passes over one element, and gives its number of children.
fn children(bytes: &mut &[u8]) -> Option<u64> {
    let mut field = 0_u8;
    let mut children = 0;
    let mut structs = 1;
    while structs > 0 {
        let head = *bytes.split_off_first()?;
        field = field.saturating_add(if structs == 1 { head >> 4 } else { 0 });
        if head != 0 && head >> 4 == 0 {
            // A field's number is written out when it is far from the one before.
            decode_varint(bytes).ok()?;
        }
        match head & 15 {
            0 => structs -= 1,
            1 | 2 => {}
            3 => _ = bytes.split_off_first()?,
            5 if structs == 1 && field == CHILDREN => children = decode_varint(bytes).ok()? / 2,
            4..=6 => _ = decode_varint(bytes).ok()?,
            8 => {
                let length = decode_varint(bytes).ok()? as usize;
                bytes.split_off(..length)?;
            }
            12 => structs += 1,
            _ => return None,
        }
    }
    Some(children)
}
