//! Counts and lists as people read them.

use std::fmt::{Debug, Display};

/// How many names [`some_of`] lists.
const LISTED: usize = 10;

/// `1 group`, `2 groups` or `3 activities`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    match noun.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])) {
        _ if count == "1" => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ies"),
        None => format!("{count} {noun}s"),
    }
}

/// The first `limit` items and, if that is not all, one such as `3 more`.
pub fn abridged(items: impl IntoIterator<Item = impl Display>, limit: usize) -> Vec<String> {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(limit).map(|item| item.to_string()).collect();
    if let more @ 1.. = items.count() {
        shown.push(format!("{more} more"));
    }
    shown
}

/// `a, b or c`, for the conjunction `or`.
pub fn joined(items: &[String], conjunction: &str) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => format!("{} {conjunction} {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// `a, b`, or past `limit` items `a, b and 3 more`.
pub fn first_of(items: impl IntoIterator<Item = impl Display>, limit: usize) -> String {
    let shown = abridged(items, limit);
    if shown.len() > limit { joined(&shown, "and") } else { shown.join(", ") }
}

/// The first few names in quotes, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = impl Debug>) -> String {
    first_of(names.into_iter().map(|name| format!("{name:?}")), LISTED)
}

/// The first `limit` characters of `text`, and an ellipsis if it has more.
pub fn shortened(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or_else(|| text.into(), |(cut, _)| format!("{}…", &text[..cut]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nouns_agree_with_their_counts() {
        let phrases = [counted(0, "case"), counted(1, "activity"), counted(2, "activity"), counted(11, "day")];
        assert_eq!(phrases, ["0 cases", "1 activity", "2 activities", "11 days"]);
    }

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(["éé", "ééé"].map(|text| shortened(text, 2)), ["éé", "éé…"]);
    }

    #[test]
    fn only_a_list_past_its_limit_says_how_many_more() {
        assert_eq!([0, 1, 2, 5].map(|length| first_of(1..=length, 2)), ["", "1", "1, 2", "1, 2 and 3 more"]);
        assert_eq!(joined(&abridged(1..=3, 3), "or"), "1, 2 or 3");
    }
}
