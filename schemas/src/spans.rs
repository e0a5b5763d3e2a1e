//! What the OTLP preset writes into an event's attributes, for those that read it back.

/// The attributes that every span gets.
pub const OWN_ATTRIBUTES: [&str; 4] = ["service", "name", "kind", "parent"];
/// Goes before the name of a route parameter that would clash with one of those.
pub const PARAMETER_PREFIX: &str = "route.";
/// An object with the tables that a request read and then wrote, and for each the seconds in between.
pub const READ_THEN_WRITE: &str = "weir.read_then_write";

/// The parameter that a segment of a route stands for, as in `{id}`, `{id:int}`, `<int:id>`, `:id` or `[id]`.
pub fn route_parameter(segment: &str) -> Option<&str> {
    let between = |open, close| segment.strip_prefix(open)?.strip_suffix(close);
    let name = (between('{', '}').and_then(|inside| inside.split([':', '=']).next()))
        .or_else(|| between('<', '>')?.rsplit(':').next())
        .or_else(|| between('[', ']'))
        .or_else(|| segment.strip_prefix(':')?.split('(').next())?;
    let name = name.trim_matches(['*', '?', '.']);
    Some(name).filter(|name| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_parameter_is_known_in_the_spelling_of_each_framework() {
        for segment in
            ["{sku}", "{sku:int}", "{sku?}", "{*sku}", "<sku>", "<int:sku>", ":sku", ":sku?", "[sku]", "[...sku]"]
        {
            assert_eq!(super::route_parameter(segment), Some("sku"), "{segment}");
        }
        for segment in ["sku", "", "{}", "*", "{a}-{b}"] {
            assert_eq!(super::route_parameter(segment), None, "{segment}");
        }
    }
}
