//! A file's syntax tree, flattened in preorder so that it is cheap to walk many times and needs no recursion.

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
    pub(super) file: u32,
    pub(super) text: &'a str,
    pub(super) entries: Vec<Entry>,
    /// The line and description of each syntax error.
    pub errors: Vec<(u32, String)>,
}

/// What is kept of a node.
pub(super) struct Entry {
    pub kind: &'static str,
    pub role: &'static str,
    pub bytes: (u32, u32),
    pub line: u32,
    pub parent: u32,
    /// The index just past the last descendant.
    pub end: u32,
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
pub(super) fn excerpt(code: &str) -> String {
    const LENGTH: usize = 72;
    let mut spaced = code.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let mut short: String = spaced.by_ref().take(LENGTH).map(|c| if c.is_control() { '?' } else { c }).collect();
    if spaced.next().is_some() {
        short.push('…');
    }
    short
}
