//! Text made safe for the place where it is going.

use std::borrow::Cow;

/// Text for XML or HTML, as content or as a quoted attribute value.
///
/// XML cannot hold most control characters even as references, so they are shown by their pictures (`␛`).
pub fn xml(text: &str) -> Cow<'_, str> {
    replace(text, |c| match c {
        '&' => Some("&amp;".into()),
        '<' => Some("&lt;".into()),
        '>' => Some("&gt;".into()),
        '"' => Some("&quot;".into()),
        // A parser would turn raw white space in an attribute into plain spaces.
        '\'' | '\t' | '\n' | '\r' => Some(format!("&#{};", u32::from(c)).into()),
        _ => picture(c),
    })
}

/// A Graphviz string, quotes included, that reads as `text` when it is a label.
pub fn dot(text: &str) -> String {
    let escaped = replace(text, |c| match c {
        '"' => Some("\\\"".into()),
        '\\' => Some("\\\\".into()),
        '\n' => Some("\\n".into()),
        // Graphviz expands entities even in plain labels.
        '&' => Some("&amp;".into()),
        _ => picture(c),
    });
    format!("\"{escaped}\"")
}

/// A spreadsheet cell that stays text: an apostrophe goes before whatever would start a formula.
///
/// Plain numbers such as `-1.5` are left alone. Quoting is the CSV writer's job.
pub fn cell(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && !text.parse().is_ok_and(f64::is_finite) { format!("'{text}").into() } else { text.into() }
}

/// One line for a terminal: line breaks and escape sequences are shown rather than obeyed.
pub fn terminal(text: &str) -> Cow<'_, str> {
    replace(text, picture)
}

/// Lines for a terminal, each [made safe](terminal) and ended.
pub fn lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| terminal(line.as_ref()).into_owned() + "\n").collect()
}

/// A visible stand-in for a control character or a non-character.
fn picture(c: char) -> Option<Cow<'static, str>> {
    let shown = match c {
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(c))?,
        '\x7f' => '␡',
        '\u{80}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ => return None,
    };
    Some(shown.to_string().into())
}

fn replace(text: &str, replacement: impl Fn(char) -> Option<Cow<'static, str>>) -> Cow<'_, str> {
    if text.chars().all(|c| replacement(c).is_none()) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        match replacement(c) {
            Some(escaped) => out.push_str(&escaped),
            None => out.push(c),
        }
    }
    out.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parser_reads_back_what_was_escaped() {
        let text = "<a href='x'>\"&amp;\"\t]]>\r\né";
        let page = format!("<p title='{0}'>{0}</p>", xml(text));
        let page = roxmltree::Document::parse(&page).unwrap();
        assert_eq!(page.root_element().attribute("title"), Some(text));
        assert_eq!(page.root_element().text(), Some(text));
    }

    #[test]
    fn no_character_makes_xml_ill_formed() {
        let text: String = ('\0'..='\u{ff}').chain('\u{fff0}'..='\u{10001}').collect();
        assert!(roxmltree::Document::parse(&format!("<p>{}</p>", xml(&text))).is_ok());
        assert_eq!(xml("\x1b[0m\0"), "␛[0m␀");
    }

    #[test]
    fn a_dot_string_cannot_be_closed_early() {
        assert_eq!(dot("a\\\"]; b\n&lt;"), r#""a\\\"]; b\n&amp;lt;""#);
    }

    #[test]
    fn formulas_stay_text_and_numbers_stay_numbers() {
        for formula in ["=1+1", "+A1", "-1+1", "@SUM(A1)", " =1", "\tx", "-inf"] {
            assert_eq!(cell(formula), format!("'{formula}"));
        }
        for plain in ["-1.5", "+3", "a=b", ""] {
            assert_eq!(cell(plain), plain);
        }
    }

    #[test]
    fn a_terminal_gets_no_control_characters() {
        assert_eq!(terminal("a\x1b[2J\nb\u{9b}"), "a␛[2J␊b\u{fffd}");
    }
}
