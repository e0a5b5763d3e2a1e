//! A file's syntax tree, flattened in preorder so that it is cheap to walk many times and needs no recursion.

use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use regex::bytes::Regex;
use tree_sitter::{Language, Parser};

static JAVA: LazyLock<Language> = LazyLock::new(|| tree_sitter_java::LANGUAGE.into());
static KINDS: LazyLock<Vec<&str>> =
    LazyLock::new(|| (0..JAVA.node_kind_count()).map(|id| JAVA.node_kind_for_id(id as u16).unwrap_or("")).collect());
static ROLES: LazyLock<Vec<&str>> =
    LazyLock::new(|| (0..=JAVA.field_count()).map(|id| JAVA.field_name_for_id(id as u16).unwrap_or("")).collect());

/// Recent Java that the grammar lacks. Blanking the captured part leaves code that runs the same way.
static NEWER_SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(case\s+null\s*,)\s*default",
        r"(import\s+module\s+[\w.]+\s*;)",
        r"(?:case|instanceof)\s+((?:\w+\.)+)\w+\s*\(",
        r"(?:case|instanceof)\s+(final)\s",
        r"case\s+((?:[\w.]+\s+_\s*,\s*)+)",
    ];
    Regex::new(&format!("(?-u){}", forms.join("|"))).expect("a valid pattern")
});

/// How many closing braces a file may lack and still be read whole.
const MISSING_BRACES: usize = 3;

/// A parsed file.
pub struct Tree<'a> {
    file: u32,
    text: &'a str,
    entries: Vec<Entry>,
    /// The line and description of each syntax error.
    pub errors: Vec<(u32, String)>,
}

struct Entry {
    kind: &'static str,
    role: &'static str,
    bytes: (u32, u32),
    line: u32,
    parent: u32,
    /// The index just past the last descendant.
    end: u32,
}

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

impl<'a> Tree<'a> {
    pub fn parse(file: u32, text: &'a str) -> Self {
        let mut tree = Self { file, text, entries: Vec::new(), errors: Vec::new() };
        let mut parsed = parse(text.as_bytes());
        if parsed.root_node().has_error() {
            parsed = tree.repair();
        }
        tree.flatten(&parsed);
        tree
    }

    pub fn root(&'a self) -> Node<'a> {
        Node { tree: self, index: 0 }
    }

    /// Parses again without the syntax that the grammar lacks, and with any braces missing at the end.
    fn repair(&mut self) -> tree_sitter::Tree {
        let mut bytes = self.text.as_bytes().to_vec();
        for captures in NEWER_SYNTAX.captures_iter(self.text.as_bytes()) {
            let parts = captures.iter().skip(1).flatten().flat_map(|part| part.range());
            parts.for_each(|at| bytes[at] = if bytes[at] == b'\n' { b'\n' } else { b' ' });
        }
        let respelled = parse(&bytes);
        let count = |brace| memchr::memchr_iter(brace, self.text.as_bytes()).count();
        let missing = count(b'{').saturating_sub(count(b'}'));
        if respelled.root_node().has_error() && (1..=MISSING_BRACES).contains(&missing) {
            bytes.extend(b"\n}".repeat(missing));
            let closed = parse(&bytes);
            if !closed.root_node().has_error() {
                self.errors.push((self.text.trim_end().lines().count() as u32, "syntax error: missing `}`".into()));
                return closed;
            }
        }
        respelled
    }

    fn flatten(&mut self, parsed: &tree_sitter::Tree) {
        let broken = parsed.root_node().has_error();
        let mut cursor = parsed.walk();
        // For each node above the cursor, its entry if it has one.
        let mut open: Vec<Option<u32>> = Vec::new();
        loop {
            let node = cursor.node();
            if broken {
                self.note_error(node);
            }
            let kind = KINDS.get(usize::from(node.kind_id())).copied().unwrap_or("ERROR");
            let role = cursor.field_id().map_or("", |id| ROLES[usize::from(id.get())]);
            let index = self.entries.len() as u32;
            let kept = (node.is_named() || role == "operator") && !kind.ends_with("_comment");
            if kept {
                let offset = |at: usize| at.min(self.text.len()) as u32;
                let bytes = (offset(node.start_byte()), offset(node.end_byte()));
                let parent = open.iter().rev().flatten().next().copied().unwrap_or(0);
                let line = node.start_position().row as u32 + 1;
                self.entries.push(Entry { kind, role, bytes, line, parent, end: index + 1 });
            }
            if cursor.goto_first_child() {
                open.push(kept.then_some(index));
                continue;
            }
            while !cursor.goto_next_sibling() {
                let Some(finished) = open.pop() else { return };
                cursor.goto_parent();
                if let Some(finished) = finished {
                    self.entries[finished as usize].end = self.entries.len() as u32;
                }
            }
        }
    }

    fn note_error(&mut self, node: tree_sitter::Node<'_>) {
        let line = node.start_position().row as u32 + 1;
        if self.errors.last().is_some_and(|last| last.0 == line) {
            return;
        }
        if node.is_missing() {
            self.errors.push((line, format!("syntax error: missing `{}`", node.kind())));
        } else if node.is_error() {
            self.errors
                .push((line, format!("syntax error at `{}`", excerpt(self.text.get(node.byte_range()).unwrap_or("")))));
        }
    }
}

fn parse(bytes: &[u8]) -> tree_sitter::Tree {
    let mut parser = Parser::new();
    parser.set_language(&JAVA).expect("the grammar suits this tree-sitter");
    parser.parse(bytes, None).expect("a language is set and nothing cancels the parse")
}

/// The start of `code` on one line.
fn excerpt(code: &str) -> String {
    const LENGTH: usize = 72;
    let mut spaced = code.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let mut short: String = spaced.by_ref().take(LENGTH).map(|c| if c.is_control() { '?' } else { c }).collect();
    if spaced.next().is_some() {
        short.push('…');
    }
    short
}

impl<'a> Node<'a> {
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
