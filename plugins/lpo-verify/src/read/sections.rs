//! The text formats of the ILPN tools: a `.type` line, then sections with one item a line.

use super::Fault;

/// A line of a section.
pub(super) struct Item<'a> {
    pub line: usize,
    pub text: &'a str,
}

impl<'a> Item<'a> {
    /// Its first word and the rest.
    pub fn head_and_rest(&self) -> (&'a str, &'a str) {
        self.text.split_once(char::is_whitespace).map_or((self.text, ""), |(head, rest)| (head, rest.trim_start()))
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::at(self.line, message)
    }
}

/// The items of each of `sections`, in a file whose type is one of `types`. `formats` lists what the caller reads.
pub(super) fn split<'a, const N: usize>(
    text: &'a str,
    types: &[&str],
    sections: [&str; N],
    formats: &str,
) -> Result<[Vec<Item<'a>>; N], Fault> {
    let lines = text.lines().flat_map(|line| line.split('\r')).zip(1..);
    let mut lines = lines.map(|(text, line)| Item { line, text: text.trim() }).filter(|item| !item.text.is_empty());
    let header = lines.next().ok_or_else(|| Fault::new("it is empty"))?;
    let (key, kind) = header.head_and_rest();
    if !key.eq_ignore_ascii_case(".type") || !types.iter().any(|known| known.eq_ignore_ascii_case(kind)) {
        return Err(header.fault(format!("expected {formats}, or text that begins with `.type {}`", types[0])));
    }
    let (mut items, mut current) = (sections.map(|_| Vec::new()), None);
    for item in lines {
        match (sections.iter().position(|section| section.eq_ignore_ascii_case(item.text)), current) {
            (Some(section), _) => current = Some(section),
            (None, Some(section)) if !item.text.starts_with('.') => items[section].push(item),
            (None, _) => {
                return Err(item.fault(format!("expected one of {}, not `{}`", sections.join(", "), item.text)));
            }
        }
    }
    Ok(items)
}
