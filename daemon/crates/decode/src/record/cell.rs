//! The type of a value that is written without one, as in a CSV cell.

use super::json::{number_length, write_string};

/// Appends a number or boolean where `cell` plainly spells one, and otherwise a string.
///
/// What may be an id (`007`, `12e4`, or more digits than an integer holds) stays text, and so does `1,200`, whose comma
/// may mark thousands or decimals. With `decimal_comma`, `12,5` is a number and not a list, and `1.200` is as unclear.
pub(crate) fn write_cell(out: &mut String, cell: &str, decimal_comma: bool) {
    let is_unclear = || cell.split_once('.').is_some_and(|(whole, rest)| may_be_thousands(whole, rest));
    if is_number(cell) && !(decimal_comma && is_unclear()) {
        out.push_str(cell);
    } else if let Some(word) = ["true", "false"].into_iter().find(|word| cell.eq_ignore_ascii_case(word)) {
        out.push_str(word);
    } else if let Some(number) = without_commas(cell, decimal_comma) {
        out.push_str(&number);
    } else {
        write_string(out, cell);
    }
}

fn is_number(cell: &str) -> bool {
    number_length(cell.as_bytes()) == Some(cell.len())
        && match cell.split_once(['e', 'E']) {
            // A spreadsheet gives its exponent a sign.
            Some((_, exponent)) => exponent.starts_with(['+', '-']) && exponent.len() <= 3 && cell.len() < 40,
            None => cell.len() < 19 || (cell.contains('.') && cell.len() < 40),
        }
}

/// `1,200.75`, `1.200,75`, `1 200,75` or `1200,75` as JSON writes it.
fn without_commas(cell: &str, decimal_comma: bool) -> Option<String> {
    if !cell.starts_with(|first: char| first.is_ascii_digit() || first == '-') || cell.len() >= 40 {
        return None;
    }
    let comma = cell.rfind(',')?;
    let (whole, fraction, separator) = match cell.rfind('.') {
        Some(point) if point > comma => (&cell[..point], &cell[point + 1..], ','),
        _ if decimal_comma => {
            let whole = &cell[..comma];
            (whole, &cell[comma + 1..], whole.chars().find(|mark| mark.is_whitespace()).unwrap_or('.'))
        }
        _ => return None,
    };
    let mut groups = whole.trim_start_matches('-').split(separator);
    let first = groups.next()?;
    let is_clear = if whole.contains(separator) {
        groups.all(|group| may_be_thousands(first, group))
    } else {
        !may_be_thousands(first, fraction)
    };
    Some(format!("{}.{fraction}", whole.replace(separator, ""))).filter(|number| is_clear && is_number(number))
}

/// Whether a mark between `first` and a later `group` of digits may separate thousands.
fn may_be_thousands(first: &str, group: &str) -> bool {
    let first = first.trim_start_matches('-');
    first.len() <= 3 && !first.starts_with('0') && group.len() == 3
}
