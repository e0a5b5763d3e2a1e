//! The paper's Algorithm 1: which lines of `compute()` use a value that which lines define.
//!
//! These are reaching definitions over the method's own text. Variables are told apart by name, and a definition is
//! forgotten where its scope ends.

use std::collections::BTreeSet;

use crate::java::Node;

/// Code nested deeper than this is passed over.
const DEEPEST: usize = 400;

/// The variable and line of each definition that reaches a point; none where control cannot be.
type Reaching<'a> = Option<BTreeSet<(&'a str, u32)>>;

/// The (definition, use) pairs of lines in a method's body, sorted.
pub fn dependences(body: Node<'_>) -> Vec<[u32; 2]> {
    let mut walk = Walk { now: Some(BTreeSet::new()), ..Walk::default() };
    walk.visit(body);
    walk.pairs.into_iter().collect()
}

#[derive(Default)]
struct Walk<'a> {
    now: Reaching<'a>,
    locals: Vec<&'a str>,
    jumps: Vec<Jump<'a>>,
    /// Every definition met so far, in order, any of which may reach a handler.
    defined: Vec<(&'a str, u32)>,
    /// What reached each loop's head when it was last walked. Starting from there keeps nested loops cheap.
    heads: foldhash::HashMap<Node<'a>, Reaching<'a>>,
    pairs: BTreeSet<[u32; 2]>,
    depth: usize,
}

/// A `break`, `continue` or `yield` that has not landed yet.
struct Jump<'a> {
    /// The statement that it leaves or continues.
    target: Node<'a>,
    continues: bool,
    reaching: Reaching<'a>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, node: Node<'a>) {
        if self.depth == DEEPEST {
            return;
        }
        self.depth += 1;
        let scope = self.locals.len();
        self.dispatch(node);
        if is_loop(node) || matches!(node.kind(), "block" | "catch_clause" | "lambda_expression" | "switch_block") {
            for name in self.locals.split_off(scope) {
                self.forget(name);
            }
        }
        self.land(node, false);
        self.depth -= 1;
    }

    fn dispatch(&mut self, node: Node<'a>) {
        match node.kind() {
            "identifier" | "field_access" if variable(node).is_some() => self.read(node),
            "field_access" => self.part(node, "object"),
            "method_invocation" => ["object", "arguments"].into_iter().for_each(|role| self.part(node, role)),
            "method_reference" => node.first().into_iter().for_each(|receiver| self.visit(receiver)),
            "variable_declarator" | "resource" | "catch_formal_parameter" if node.child("name").is_some() => {
                self.part(node, "value");
                self.declare(node.child("name"), node.child("value").is_some() || node.kind() != "variable_declarator");
            }
            "instanceof_expression" => {
                ["left", "pattern"].into_iter().for_each(|role| self.part(node, role));
                self.declare(node.child("name"), true);
            }
            "type_pattern" | "record_pattern_component" => {
                self.declare(node.children_of_kind("identifier").last(), true)
            }
            "assignment_expression" | "update_expression" => self.assign(node),
            "if_statement" | "ternary_expression" => {
                self.part(node, "condition");
                let before = self.now.clone();
                self.part(node, "consequence");
                let taken = std::mem::replace(&mut self.now, before);
                self.part(node, "alternative");
                self.merge(taken);
            }
            "binary_expression" if matches!(node.text_of("operator"), "&&" | "||") => {
                self.part(node, "left");
                let skipped = self.now.clone();
                self.part(node, "right");
                self.merge(skipped);
            }
            "lambda_expression" => {
                let before = self.now.clone();
                self.part(node, "body");
                self.now = before;
            }
            "switch_expression" => self.switch(node),
            "try_statement" | "try_with_resources_statement" => self.attempt(node),
            "break_statement" | "continue_statement" | "yield_statement" | "return_statement" | "throw_statement" => {
                self.jump(node)
            }
            "class_body" => self.captures(node),
            "labeled_statement" => node.children().skip(1).for_each(|statement| self.visit(statement)),
            "modifiers" => {}
            _ if is_loop(node) => self.repeat(node),
            _ => node.children().for_each(|child| self.visit(child)),
        }
    }

    fn part(&mut self, node: Node<'a>, role: &'static str) {
        node.children_as(role).for_each(|child| self.visit(child));
    }

    fn read(&mut self, node: Node<'a>) {
        let name = self.key(node);
        let definitions = self.now.iter().flat_map(|now| now.range((name, 0)..=(name, u32::MAX)));
        self.pairs.extend(definitions.map(|&(_, line)| [line, node.line()]));
    }

    /// `this.x` is `x`, unless a local variable hides the field.
    fn key(&self, node: Node<'a>) -> &'a str {
        variable(node).filter(|name| node.kind() == "identifier" || !self.locals.contains(name)).unwrap_or(node.text())
    }

    fn declare(&mut self, name: Option<Node<'a>>, has_value: bool) {
        let Some(name) = name else { return };
        self.locals.push(name.text());
        self.forget(name.text());
        if has_value {
            self.define(name.text(), name.line());
        }
    }

    fn assign(&mut self, node: Node<'a>) {
        let Some(target) = node.assigned() else { return };
        if node.text_of("operator") != "=" || variable(target).is_none() {
            self.visit(target);
        }
        self.part(node, "right");
        if variable(target).is_some() {
            self.define(self.key(target), target.line());
        }
    }

    fn define(&mut self, name: &'a str, line: u32) {
        self.forget(name);
        if let Some(now) = &mut self.now {
            now.insert((name, line));
            self.defined.push((name, line));
        }
    }

    fn forget(&mut self, name: &str) {
        self.now.iter_mut().for_each(|now| now.retain(|definition| definition.0 != name));
    }

    fn merge(&mut self, other: Reaching<'a>) {
        if let Some(other) = other {
            self.now.get_or_insert_default().extend(other);
        }
    }

    fn repeat(&mut self, node: Node<'a>) {
        self.part(node, "init");
        self.part(node, "value");
        let endless = node.kind() != "enhanced_for_statement"
            && node.child("condition").is_none_or(|test| test.bare().kind() == "true");
        let earlier = self.heads.remove(&node).flatten();
        self.merge(earlier);
        loop {
            let head = self.now.clone();
            let mut exit = None;
            if node.kind() != "do_statement" {
                self.part(node, "condition");
                exit = self.now.clone();
            }
            self.declare(node.child("name"), true);
            self.part(node, "body");
            self.land(node, true);
            self.part(node, "update");
            if node.kind() == "do_statement" {
                self.part(node, "condition");
                exit = self.now.clone();
            }
            self.merge(head.clone());
            if self.now == head {
                self.heads.insert(node, head);
                self.now = exit.filter(|_| !endless);
                return;
            }
        }
    }

    fn switch(&mut self, node: Node<'a>) {
        self.part(node, "condition");
        let selected = self.now.take();
        let cases = || node.child("body").into_iter().flat_map(Node::children);
        let mut after = Vec::new();
        for case in cases() {
            self.merge(selected.clone());
            self.visit(case);
            if case.kind() == "switch_rule" {
                after.push(self.now.take());
            }
        }
        let has_default =
            cases().flat_map(|case| case.children_of_kind("switch_label")).any(|label| label.first().is_none());
        after.extend((!has_default).then_some(selected));
        after.into_iter().for_each(|reaching| self.merge(reaching));
    }

    fn attempt(&mut self, node: Node<'a>) {
        let (before, first) = (self.now.clone(), self.defined.len());
        let anywhere = |walk: &Self| {
            before.clone().map(|all| all.into_iter().chain(walk.defined[first..].iter().copied()).collect())
        };
        self.part(node, "resources");
        self.part(node, "body");
        let thrown: Reaching<'a> = anywhere(self);
        for handler in node.children_of_kind("catch_clause") {
            let others = std::mem::replace(&mut self.now, thrown.clone());
            self.visit(handler);
            self.merge(others);
        }
        for cleanup in node.children_of_kind("finally_clause") {
            let abrupt = anywhere(self);
            let normal = std::mem::replace(&mut self.now, abrupt);
            self.visit(cleanup);
            // Walking nested clauses twice at each level would take exponential time.
            if !cleanup.descendants().skip(1).any(|inner| inner.kind() == "finally_clause") {
                self.now = normal;
                self.visit(cleanup);
            }
        }
    }

    fn jump(&mut self, node: Node<'a>) {
        let label = node.first().filter(|_| matches!(node.kind(), "break_statement" | "continue_statement"));
        node.children().filter(|&child| Some(child) != label).for_each(|value| self.visit(value));
        let target = node.ancestors().find(|&above| match (label, node.kind()) {
            (Some(label), _) => above.parent().is_some_and(|named| {
                named.kind() == "labeled_statement" && named.first().is_some_and(|name| name.text() == label.text())
            }),
            (None, "continue_statement") => is_loop(above),
            (None, "break_statement") => is_loop(above) || above.kind() == "switch_expression",
            (None, kind) => kind == "yield_statement" && above.kind() == "switch_expression",
        });
        let (continues, reaching) = (node.kind() == "continue_statement", self.now.take());
        self.jumps.extend(target.map(|target| Jump { target, continues, reaching }));
    }

    /// Takes in the jumps that continue `target`, or those that leave it.
    fn land(&mut self, target: Node<'a>, continuing: bool) {
        let arrives = |jump: &mut Jump<'a>| jump.target == target && jump.continues == continuing;
        let arrived: Vec<_> = self.jumps.extract_if(.., arrives).collect();
        arrived.into_iter().for_each(|jump| self.merge(jump.reaching));
    }

    /// A class declared in the method uses the local variables that it names.
    fn captures(&mut self, body: Node<'a>) {
        let names = || body.descendants().filter(|node| node.kind() == "identifier");
        let declares =
            |node: &Node<'a>| node.role() == "name" && node.parent().is_some_and(|parent| parent.called().is_none());
        let own: BTreeSet<&str> = names().filter(declares).map(Node::text).collect();
        for name in names().filter(|node| !matches!(node.role(), "name" | "field") && !own.contains(node.text())) {
            if self.locals.contains(&name.text()) {
                self.read(name);
            }
        }
    }
}

fn is_loop(node: Node<'_>) -> bool {
    matches!(node.kind(), "for_statement" | "enhanced_for_statement" | "while_statement" | "do_statement")
}

/// The name in `x` or `this.x`.
fn variable(node: Node<'_>) -> Option<&str> {
    match node.kind() {
        "identifier" => Some(node.text()),
        "field_access" if node.text_of("object") == "this" => Some(node.text_of("field")),
        _ => None,
    }
}
