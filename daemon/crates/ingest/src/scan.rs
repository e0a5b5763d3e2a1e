//! Byte searches, eight at a time. Fields are so short that a call to a vector routine costs more than it saves.

const ONES: u64 = u64::from_ne_bytes([0x01; 8]);
const HIGH_BITS: u64 = u64::from_ne_bytes([0x80; 8]);

/// The first `wanted` byte at or after `from`.
#[inline]
pub(crate) fn find(bytes: &[u8], from: usize, wanted: u8) -> Option<usize> {
    search(bytes, from, |word| equal(word, wanted), |byte| byte == wanted)
}

/// The first quote, backslash or control character at or after `from`.
#[inline]
pub(crate) fn json_string_end(bytes: &[u8], from: usize) -> Option<usize> {
    let in_word = |word| equal(word, b'"') | equal(word, b'\\') | below(word, b' ');
    search(bytes, from, in_word, |byte| byte == b'"' || byte == b'\\' || byte < b' ')
}

/// Whether two short runs of bytes are equal.
#[inline]
pub(crate) fn same(one: &[u8], other: &[u8]) -> bool {
    match one.len() {
        length if length != other.len() => false,
        1 => one[0] == other[0],
        4..=8 => one.first_chunk::<4>() == other.first_chunk() && one.last_chunk::<4>() == other.last_chunk(),
        9..=16 => one.first_chunk::<8>() == other.first_chunk() && one.last_chunk::<8>() == other.last_chunk(),
        _ => one == other,
    }
}

#[inline]
fn search(bytes: &[u8], from: usize, in_word: impl Fn(u64) -> u64, is_match: impl Fn(u8) -> bool) -> Option<usize> {
    let mut rest = bytes.get(from..)?;
    while let Some((word, after)) = rest.split_first_chunk() {
        let marks = in_word(u64::from_le_bytes(*word));
        if marks != 0 {
            return Some(bytes.len() - rest.len() + marks.trailing_zeros() as usize / 8);
        }
        rest = after;
    }
    rest.iter().position(|&byte| is_match(byte)).map(|place| bytes.len() - rest.len() + place)
}

#[inline]
fn equal(word: u64, byte: u8) -> u64 {
    below(word ^ (ONES * u64::from(byte)), 1)
}

/// Marks the high bit of bytes under `limit`. A borrow may mark wrongly above a true mark, so only the lowest counts.
#[inline]
fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & HIGH_BITS
}
