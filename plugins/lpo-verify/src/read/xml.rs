//! What the XML formats share. Tools differ in their namespaces, so only local names count.

use roxmltree::{Document, Node, ParsingOptions};

use super::Fault;
use crate::net::tidy;

pub(super) fn parse(text: &str) -> Result<Document<'_>, Fault> {
    // Some editors write a DOCTYPE, and the parser fetches nothing. But entities can multiply a file's size.
    if let Some(at) = text.find("<!ENTITY") {
        return Err(Fault::at(weir_expr::text::line_at(text, at), "it declares an entity; write out its text instead"));
    }
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    Document::parse_with_options(text.trim_start(), options)
        .map_err(|error| Fault::new(format!("it is not well-formed XML: {error}")))
}

/// The label in `<?xml ... encoding="label"?>`. ProM and PIPE declare ISO-8859-1.
pub(super) fn declared_encoding(bytes: &[u8]) -> Option<&[u8]> {
    let declaration = bytes.strip_prefix(b"<?xml")?.split(|&byte| byte == b'>').next()?;
    let mut parts = declaration.split(|byte| b"\"'".contains(byte));
    parts.find(|part| part.trim_ascii_start().starts_with(b"encoding"))?;
    parts.next()
}

pub(super) fn fault(node: Node<'_, '_>, message: impl Into<String>) -> Fault {
    Fault::at(node.document().text_pos_at(node.range().start).row as usize, message)
}

/// A fault that begins with the element's kind and name.
pub(super) fn refusal(node: Node<'_, '_>, complaint: &str) -> Fault {
    let (kind, id, name) = (tag(node), id(node), name(node));
    let called = match (name.is_empty() || name == id, id.is_empty()) {
        (true, true) => String::new(),
        (true, false) => format!(" `{id}`"),
        (false, true) => format!(" `{name}`"),
        (false, false) => format!(" `{name}` ({id})"),
    };
    fault(node, format!("{kind}{called} {complaint}"))
}

pub(super) fn tag<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

pub(super) fn id<'a>(node: Node<'a, '_>) -> &'a str {
    node.attribute("id").unwrap_or_default()
}

/// An element's name on one line, or nothing.
pub(super) fn name(node: Node<'_, '_>) -> String {
    tidy(annotation(node, "name").unwrap_or_default())
}

pub(super) fn children<'a, 'i>(node: Node<'a, 'i>, name: &'static str) -> impl Iterator<Item = Node<'a, 'i>> {
    node.children().filter(move |&child| tag(child) == name)
}

pub(super) fn child<'a, 'i>(node: Node<'a, 'i>, name: &'static str) -> Option<Node<'a, 'i>> {
    children(node, name).next()
}

/// The text of a PNML annotation, in any of the forms that tools use: an attribute, or a child with [`content`].
pub(super) fn annotation<'a>(node: Node<'a, '_>, name: &'static str) -> Option<&'a str> {
    node.attribute(name).map(str::trim).or_else(|| child(node, name).and_then(content)).filter(|text| !text.is_empty())
}

/// The text in `<text>`, in `<value>`, in the attribute `value` or in the element itself.
pub(super) fn content<'a>(node: Node<'a, '_>) -> Option<&'a str> {
    let holder = child(node, "text").or_else(|| child(node, "value")).unwrap_or(node);
    let text = || holder.children().filter(Node::is_text).filter_map(|n| n.text()).find(|t| !t.trim().is_empty());
    holder.attribute("value").or_else(text).map(str::trim)
}
