//! Figures and lists as people read them.

use std::fmt::Debug;

use weir_expr::Period;

/// How many names a message lists.
const LISTED: usize = 10;

/// The first few names in quotes, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = impl Debug>) -> String {
    first_of(names.into_iter().map(|name| format!("{name:?}")), LISTED)
}

/// The first `limit` items, and how many more there are.
pub fn first_of(items: impl IntoIterator<Item = String>, limit: usize) -> String {
    let mut items = items.into_iter();
    let listed = items.by_ref().take(limit).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

/// `1 group` or `2 groups`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A share as a percentage that reads 100 only when nothing is missing.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", if share < 1.0 { share.min(0.999) * 100.0 } else { 100.0 })
}

/// A length of time in at most two units, such as `52m10s`.
pub fn lasting(seconds: f64) -> String {
    let step = match seconds {
        ..1.0 => 1e3,
        1.0..60.0 => return format!("{}s", (seconds * 10.0).round() / 10.0),
        60.0..3_600.0 => 1e6,
        3_600.0..86_400.0 => 60e6,
        _ => 3_600e6,
    };
    Period::from_micros(((seconds * 1e6 / step).round() * step) as i64).to_string()
}
