//! New values that pass where a recorded one did.

use std::sync::LazyLock;

use rand::prelude::*;
use regex::Regex;

use crate::names::{is_number, pattern};

/// How many random characters make a value that has not been used.
const RANDOM_CHARACTERS: usize = 8;
const DIGITS: &[u8] = b"0123456789";
const HEX: &[u8] = b"0123456789abcdef";
const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyz";

/// A random value of the same form as `sample`: a number, a UUID, an e-mail address or a name.
pub fn like(sample: &str, rng: &mut impl Rng) -> String {
    static UUID: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"));
    static RANDOM_RUN: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9a-f]{6,}|[0-9A-F]{6,}|[0-9]+$"));
    if is_number(sample) {
        // With nine digits and a leading 1, it fits any integer column.
        return format!("1{}", draw(DIGITS, sample.len().max(RANDOM_CHARACTERS + 1) - 1, rng));
    }
    let end = sample.find('@').unwrap_or(sample.len());
    let mut runs = RANDOM_RUN.find_iter(&sample[..end]);
    let (span, random) = if let Some(uuid) = UUID.find(sample) {
        // The last group holds neither the version nor the variant.
        (uuid.end() - 12..uuid.end(), draw(HEX, 12, rng))
    } else if let Some(run) = runs.find(|run| run.as_str().contains(|c: char| c.is_ascii_digit())) {
        let alphabet = if is_number(run.as_str()) { DIGITS } else { HEX };
        let length = if run.len() < 6 { RANDOM_CHARACTERS } else { run.len() };
        (run.range(), draw(alphabet, length, rng))
    } else {
        (end..end, draw(LETTERS, RANDOM_CHARACTERS, rng))
    };
    let is_upper_case = sample.contains(char::is_uppercase) && !sample.contains(char::is_lowercase);
    let random = if is_upper_case { random.to_uppercase() } else { random };
    [&sample[..span.start], &random, &sample[span.end..]].concat()
}

fn draw(alphabet: &[u8], length: usize, rng: &mut impl Rng) -> String {
    (0..length).map(|_| char::from(alphabet[rng.random_range(..alphabet.len())])).collect()
}
