//! XML elements that cannot hold unescaped text.

use std::fmt::{self, Display};

use crate::escape;

/// An XML element, which [`Display`] writes out.
///
/// Names come from the program. Every value and text is escaped on its way in, and there is no way round that.
#[derive(Clone, Debug)]
#[must_use]
pub struct Element {
    name: &'static str,
    attributes: Vec<(&'static str, String)>,
    content: String,
}

impl Element {
    /// An empty element.
    pub fn new(name: &'static str) -> Self {
        Self { name, attributes: Vec::new(), content: String::new() }
    }

    /// Sets an attribute, in place of any earlier value.
    pub fn attr(mut self, name: &'static str, value: impl Display) -> Self {
        self.attributes.retain(|(earlier, _)| *earlier != name);
        self.attributes.push((name, escape::xml(&value.to_string()).into_owned()));
        self
    }

    /// Appends text.
    pub fn text(mut self, text: impl Display) -> Self {
        for line in text.to_string().split_inclusive('\n') {
            // Line breaks in content need no reference, and long output reads better without.
            let (line, end) = line.strip_suffix('\n').map_or((line, ""), |line| (line, "\n"));
            self.content.push_str(&escape::xml(line));
            self.content.push_str(end);
        }
        self
    }

    /// Appends an element.
    pub fn child(mut self, child: Self) -> Self {
        self.push(child);
        self
    }

    /// Appends elements.
    pub fn children(self, children: impl IntoIterator<Item = Self>) -> Self {
        children.into_iter().fold(self, Self::child)
    }

    /// Appends an element in place.
    pub fn push(&mut self, child: Self) {
        self.content.push_str(&child.to_string());
        // White space inside an SVG text would be drawn.
        if !matches!(self.name, "text" | "tspan") {
            self.content.push('\n');
        }
    }
}

impl Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}", self.name)?;
        for (name, value) in &self.attributes {
            write!(f, " {name}=\"{value}\"")?;
        }
        if self.content.is_empty() { f.write_str("/>") } else { write!(f, ">{}</{}>", self.content, self.name) }
    }
}
