//! When to start the second request, in milliseconds after the first.

/// The sweep has an offset for each millisecond of the overlap, within these bounds.
const FEWEST_OFFSETS: usize = 40;
pub const MOST_OFFSETS: usize = 240;
/// One offset in this many is zero, which a window of microseconds needs.
const ZERO_EVERY: usize = 5;
/// Multiples of this fall evenly between 0 and 1, however many are taken.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
/// A hit may lie at the edge of its window, so a check tries both sides of it too.
pub const NUDGES_MS: [f64; 4] = [0.0, 1.0, 0.0, -1.0];

/// Those `seen` before, and then the whole overlap of two requests that take `millis`.
pub fn of(seen: &[f64], millis: [f64; 2], most: usize) -> impl Iterator<Item = f64> {
    let [first, second] = millis;
    // In production the requests may have been slower than here.
    let seen = seen.iter().filter(|offset| offset.is_finite()).map(move |offset| offset.max(-second).min(first));
    let across = move |number: usize| match number % ZERO_EVERY {
        0 => 0.0,
        _ => ((number - number / ZERO_EVERY) as f64 * GOLDEN_RATIO).fract() * (first + second) - second,
    };
    let count = ((first + second) as usize).max(FEWEST_OFFSETS);
    seen.chain((0..count).map(across)).take(most)
}
