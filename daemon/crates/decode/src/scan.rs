//! Byte searches, sixteen at a time and inlined. Fields are so short that a call to `memchr` costs more than it saves.

use wide::u8x16;

/// The first `wanted` byte at or after `from`.
#[inline(always)]
pub(crate) fn find(bytes: &[u8], from: usize, wanted: u8) -> Option<usize> {
    search(bytes, from, |block| block.simd_eq(u8x16::splat(wanted)))
}

/// The first quote, backslash or control character at or after `from`.
#[inline(always)]
pub(crate) fn json_string_end(bytes: &[u8], from: usize) -> Option<usize> {
    search(bytes, from, |block| {
        let is_control = block.min(u8x16::splat(0x1f)).simd_eq(block);
        block.simd_eq(u8x16::splat(b'"')) | block.simd_eq(u8x16::splat(b'\\')) | is_control
    })
}

/// Whether two short runs of bytes are equal.
#[inline(always)]
pub(crate) fn same(one: &[u8], other: &[u8]) -> bool {
    match one.len() {
        length if length != other.len() => false,
        1 => one[0] == other[0],
        4..=8 => one.first_chunk::<4>() == other.first_chunk() && one.last_chunk::<4>() == other.last_chunk(),
        9..=16 => one.first_chunk::<8>() == other.first_chunk() && one.last_chunk::<8>() == other.last_chunk(),
        _ => one == other,
    }
}

#[inline(always)]
fn search(bytes: &[u8], from: usize, matches: impl Fn(u8x16) -> u8x16) -> Option<usize> {
    let marks = |block: &[u8; 16]| matches(u8x16::from_array(*block)).to_bitmask();
    let mut rest = bytes.get(from..)?;
    while let Some((block, after)) = rest.split_first_chunk() {
        let marks = marks(block);
        if marks != 0 {
            return Some(bytes.len() - rest.len() + marks.trailing_zeros() as usize);
        }
        rest = after;
    }
    // The last block overlaps bytes already passed, whose marks are shifted out.
    let marks = bytes.last_chunk().map_or_else(|| marks(&padded(bytes)), marks) >> (16 - rest.len());
    (marks != 0).then(|| bytes.len() - rest.len() + marks.trailing_zeros() as usize)
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; 16] {
    let mut block = [0; 16];
    block[16 - bytes.len()..].copy_from_slice(bytes);
    block
}
