//! The sorts that counting spends much of its time in.

use std::cmp::Reverse;

use rayon::slice::ParallelSliceMut;

use crate::span::Span;

/// By end, and at equal ends the later start first, so that no span comes before one that it lies inside.
pub fn sort_by_end(spans: &mut [Span]) {
    if !spans.is_sorted_by_key(|span| span.end) {
        spans.par_sort_by_key(|span| span.end);
    }
    for tied in spans.chunk_by_mut(|a, b| a.end == b.end).filter(|tied| tied.len() > 1) {
        tied.sort_unstable_by_key(|span| Reverse(span.start));
    }
}

/// The indices of `keys` in order of key, and of index among equal keys.
///
/// Key and index are packed into one word, which sorts twice as fast as a pair.
pub fn by_key(keys: &[i64]) -> Vec<u32> {
    let (min, max) = keys.iter().fold((i64::MAX, i64::MIN), |(min, max), &key| (min.min(key), max.max(key)));
    let index_bits = usize::BITS - keys.len().leading_zeros();
    let lost_bits = index_bits.saturating_sub(max.abs_diff(min).leading_zeros());
    let pack = |(key, index): (&i64, u64)| key.abs_diff(min) >> lost_bits << index_bits | index;
    let index = |word: u64| (word & ((1 << index_bits) - 1)) as u32;

    let mut words: Vec<u64> = keys.iter().zip(0..).map(pack).collect();
    words.sort_unstable();
    if lost_bits > 0 {
        for close in words.chunk_by_mut(|a, b| a >> index_bits == b >> index_bits) {
            close.sort_by_key(|&word| keys[index(word) as usize]);
        }
    }
    words.into_iter().map(index).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_too_wide_to_pack_still_sort_exactly() {
        assert_eq!(super::by_key(&[3, i64::MAX, 1, 2, i64::MIN, 1]), [4, 2, 5, 3, 0, 1]);
    }
}
