//! A node of a syntax tree, and the ways from it to others.

use std::hash::{Hash, Hasher};

use super::syntax::{Entry, Tree, excerpt};

/// A line of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    pub file: u32,
    pub line: u32,
}

/// Names a node across all files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(u32, u32);

/// A named node or an operator.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    tree: &'a Tree<'a>,
    index: u32,
}

impl<'a> Node<'a> {
    pub(super) fn root_of(tree: &'a Tree<'a>) -> Self {
        Self { tree, index: 0 }
    }

    pub fn id(self) -> NodeId {
        NodeId(self.tree.file, self.index)
    }

    /// The grammar's name for it.
    pub fn kind(self) -> &'static str {
        self.entry().kind
    }

    /// What it is to its parent, such as `condition`; empty if the grammar does not say.
    pub fn role(self) -> &'static str {
        self.entry().role
    }

    pub fn text(self) -> &'a str {
        let (start, end) = self.entry().bytes;
        self.tree.text.get(start as usize..end as usize).unwrap_or("")
    }

    /// The start of its text on one line.
    pub fn excerpt(self) -> String {
        excerpt(self.text())
    }

    pub fn line(self) -> u32 {
        self.entry().line
    }

    pub fn last_line(self) -> u32 {
        self.line() + memchr::memchr_iter(b'\n', self.text().trim_end().as_bytes()).count() as u32
    }

    /// Where it is. A call is where its name is, which tells apart the links of a chain.
    pub fn site(self) -> Site {
        let name = if self.kind() == "method_invocation" { self.child("name") } else { None };
        Site { file: self.tree.file, line: name.unwrap_or(self).line() }
    }

    pub fn file(self) -> u32 {
        self.tree.file
    }

    pub fn root(self) -> Self {
        self.at(0)
    }

    pub fn parent(self) -> Option<Self> {
        (self.index > 0).then(|| self.at(self.entry().parent))
    }

    /// Its parent, its parent's parent and so on.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let inside = move |index: u32| (index < self.entry().end).then(|| self.at(index));
        std::iter::successors(inside(self.index + 1), move |child| inside(child.entry().end))
    }

    /// Itself and everything inside it, in source order.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        (self.index..self.entry().end).map(move |index| self.at(index))
    }

    pub fn first(self) -> Option<Self> {
        self.children().next()
    }

    pub fn child(self, role: &str) -> Option<Self> {
        self.children().find(|child| child.role() == role)
    }

    pub fn children_as(self, role: &'static str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.role() == role)
    }

    pub fn children_of_kind(self, kind: &'static str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.kind() == kind)
    }

    /// The text of the child in `role`, or nothing.
    pub fn text_of(self, role: &str) -> &'a str {
        self.child(role).map_or("", Self::text)
    }

    pub fn has_modifier(self, word: &str) -> bool {
        self.children_of_kind("modifiers").any(|list| list.text().split_whitespace().any(|found| found == word))
    }

    /// The expression inside any parentheses.
    pub fn bare(self) -> Self {
        let inner = |node: &Self| node.first().filter(|_| node.kind() == "parenthesized_expression");
        std::iter::successors(Some(self), inner).last().unwrap_or(self)
    }

    /// What an assignment, `++` or `--` changes.
    pub fn assigned(self) -> Option<Self> {
        match self.kind() {
            "assignment_expression" => self.child("left").map(Self::bare),
            "update_expression" => self.first().map(Self::bare),
            _ => None,
        }
    }

    /// The arguments of a call or of `new`.
    pub fn arguments(self) -> impl Iterator<Item = Self> {
        self.child("arguments").into_iter().flat_map(Self::children)
    }

    /// The method that a call or a method reference names.
    pub fn called(self) -> Option<&'a str> {
        match self.kind() {
            "method_invocation" => Some(self.text_of("name")),
            "method_reference" => self.text().rsplit([':', '>']).next().map(str::trim),
            _ => None,
        }
    }

    fn at(self, index: u32) -> Self {
        Self { tree: self.tree, index }
    }

    fn entry(self) -> &'a Entry {
        &self.tree.entries[self.index as usize]
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Node<'_> {}

impl Hash for Node<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}
