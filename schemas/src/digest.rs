//! Stable hashes of several fields.

use xxhash_rust::xxh3::xxh3_128_with_seed;

/// Extends `digest` (0 to begin with) by `parts`, without joining them: `["ab", "c"]` differs from `["a", "bc"]`.
///
/// Digests are stored, so the function is part of the data directory's format.
#[inline]
pub fn digest<P: AsRef<[u8]>>(digest: u128, parts: impl IntoIterator<Item = P>) -> u128 {
    parts
        .into_iter()
        .fold(digest, |digest, part| xxh3_128_with_seed(part.as_ref(), digest as u64) ^ digest.rotate_left(64))
}
