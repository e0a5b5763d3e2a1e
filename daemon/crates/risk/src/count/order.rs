//! The sorts that counting spends much of its time in.

use std::cmp::Reverse;

use rayon::slice::ParallelSliceMut;

use crate::span::Span;

/// A bucket with more words than this is too many for insertion sort.
const CROWDED: u32 = 16;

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

    let mut words = bucket_sorted(&Vec::from_iter(keys.iter().zip(0..).map(pack)));
    if lost_bits > 0 {
        for close in words.chunk_by_mut(|a, b| a >> index_bits == b >> index_bits) {
            close.sort_by_key(|&word| keys[index(word) as usize]);
        }
    }
    words.into_iter().map(index).collect()
}

/// Times in a slice are spread quite evenly, so dealing them into as many buckets leaves little to sort.
fn bucket_sorted(words: &[u64]) -> Vec<u64> {
    let max = words.iter().copied().max().unwrap_or(0);
    let bucket_bits = usize::BITS - words.len().leading_zeros();
    let shift = (u64::BITS - max.leading_zeros()).saturating_sub(bucket_bits);
    let bucket = |word: u64| (word >> shift) as usize;

    let mut places = vec![0u32; bucket(max) + 1];
    words.iter().for_each(|&word| places[bucket(word)] += 1);
    let mut crowded = Vec::new();
    let mut first = 0;
    for place in &mut places {
        let count = std::mem::replace(place, first);
        if count > CROWDED {
            crowded.push(first as usize..(first + count) as usize);
        }
        first += count;
    }
    let mut sorted = vec![0; words.len()];
    for &word in words {
        let place = &mut places[bucket(word)];
        sorted[*place as usize] = word;
        *place += 1;
    }
    crowded.into_iter().for_each(|bucket| sorted[bucket].sort_unstable());
    insertion_sort(&mut sorted);
    sorted
}

fn insertion_sort(words: &mut [u64]) {
    for next in 1..words.len() {
        let word = words[next];
        let mut place = next;
        while place > 0 && words[place - 1] > word {
            words[place] = words[place - 1];
            place -= 1;
        }
        words[place] = word;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_too_wide_to_pack_still_sort_exactly() {
        assert_eq!(super::by_key(&[3, i64::MAX, 1, 2, i64::MIN, 1]), [4, 2, 5, 3, 0, 1]);
    }

    #[test]
    fn keys_that_crowd_into_few_buckets_sort_as_spread_ones_do() {
        for outlier in [0, 1 << 40] {
            let keys = Vec::from_iter((0..500).map(|i| i * 7919 % 211).chain([outlier]));
            let mut expected = Vec::from_iter(0..keys.len() as u32);
            expected.sort_by_key(|&index| keys[index as usize]);
            assert_eq!(super::by_key(&keys), expected);
        }
    }
}
