//! Expressions, in Java's order of evaluation.

use super::term::{Form, Term};
use super::variables::Target;
use super::{Eval, Machine};
use crate::java::{Node, Type};

impl<'a> Machine<'_, 'a> {
    pub(super) fn evaluate(&mut self, node: Node<'a>) -> Eval<'a> {
        self.nested(node, |machine| machine.expression(node.bare()))
    }

    pub(super) fn evaluate_part(&mut self, node: Node<'a>, role: &str) -> Eval<'a> {
        match node.child(role) {
            Some(part) => self.evaluate(part),
            None => Ok(self.unknown(node)),
        }
    }

    /// Binds the variables of a pattern, and gives the condition that `subject` matches it.
    pub(super) fn bind(&mut self, subject: Term, pattern: Node<'a>) -> Term {
        let binders =
            pattern.descendants().filter(|node| matches!(node.kind(), "type_pattern" | "record_pattern_component"));
        for binder in binders {
            let name = binder.children().last().map_or("", Node::text);
            let value = if binder == pattern { subject } else { self.world.terms.make(Form::Field(subject, name)) };
            self.cast(value, binder.first());
            self.declare(name, value, None);
        }
        self.is_instance(subject, pattern.first().unwrap_or(pattern))
    }

    fn expression(&mut self, node: Node<'a>) -> Eval<'a> {
        match node.kind() {
            "identifier" | "field_access" | "array_access" => {
                let target = self.target(node)?;
                self.load(target, node)
            }
            "this" | "super" => Ok(self.frame.this),
            "true" => Ok(Term::ONE),
            "false" => Ok(Term::ZERO),
            "null_literal" => Ok(Term::NULL),
            "class_literal" => Ok(self.class_named(node.first().map_or("", Node::text), node)),
            kind if kind.ends_with("_literal") => Ok(self.literal(node)),
            "binary_expression" if !matches!(node.text_of("operator"), "&&" | "||") => self.binary(node),
            "binary_expression" => Ok(if self.test(node, None)? { Term::ONE } else { Term::ZERO }),
            "unary_expression" => {
                let operand = self.evaluate_part(node, "operand")?;
                Ok(match node.text_of("operator") {
                    "!" => self.world.terms.not(operand),
                    "+" => operand,
                    sign => self.world.terms.sum(&[(operand, -1)], -i64::from(sign == "~")),
                })
            }
            "ternary_expression" => {
                let holds = self.test_part(node, "condition", None)?;
                self.evaluate_part(node, if holds { "consequence" } else { "alternative" })
            }
            "assignment_expression" | "update_expression" => self.assign(node),
            "cast_expression" => {
                let value = self.evaluate_part(node, "value")?;
                self.cast(value, node.child("type"));
                Ok(value)
            }
            "instanceof_expression" => self.instance_test(node),
            "switch_expression" => self.switch(node, true),
            "method_invocation" => self.call(node),
            "lambda_expression" | "method_reference" => self.close_over(node),
            "object_creation_expression" => self.create(node),
            "array_creation_expression" | "array_initializer" => {
                self.create_array(node, node.child("type").map(Type::written))
            }
            "ERROR" => Ok(self.unknown(node)),
            _ => {
                self.world.problem(node.site(), format!("`{}` is not understood", node.excerpt()));
                Ok(self.unknown(node))
            }
        }
    }

    fn literal(&mut self, node: Node<'a>) -> Term {
        let (prefix, radix) = match node.kind() {
            "decimal_integer_literal" => (0, 10),
            "hex_integer_literal" => (2, 16),
            "binary_integer_literal" => (2, 2),
            "octal_integer_literal" => (1, 8),
            _ => return self.world.terms.make(Form::Literal(node.text())),
        };
        let digits = node.text().get(prefix..).unwrap_or("").replace(['_', 'l', 'L'], "");
        match i64::from_str_radix(&digits, radix) {
            Ok(value) => self.world.terms.number(value),
            Err(_) => self.world.terms.make(Form::Literal(node.text())),
        }
    }

    fn binary(&mut self, node: Node<'a>) -> Eval<'a> {
        let operator = node.text_of("operator");
        let (left, right) = (self.evaluate_part(node, "left")?, self.evaluate_part(node, "right")?);
        if !matches!(operator, "<" | "<=" | ">" | ">=" | "==" | "!=") {
            return Ok(self.world.terms.binary(operator, left, right));
        }
        // Between two integers there are real numbers, so what holds for integers does not hold for these.
        if self.is_real(left) || self.is_real(right) {
            return Ok(self.world.terms.make(Form::Operation(operator, vec![left, right])));
        }
        let condition = self.world.terms.binary(operator, left, right);
        self.world.comparisons.insert(condition, (node, left, right));
        Ok(condition)
    }

    fn is_real(&self, value: Term) -> bool {
        let terms = &self.world.terms;
        terms.linear(value).0.into_iter().any(|(part, _)| match terms.form(part) {
            Form::Literal(text) => text.starts_with(|c: char| c.is_ascii_digit() || c == '.'),
            Form::Operation(_, operands) => operands.iter().any(|&operand| self.is_real(operand)),
            _ => self.type_of(part).is_some_and(Type::is_real),
        })
    }

    fn assign(&mut self, node: Node<'a>) -> Eval<'a> {
        let Some(assigned) = node.assigned() else { return Ok(self.unknown(node)) };
        let target = self.target(assigned)?;
        let operator = node.text_of("operator");
        if operator == "=" {
            let value = self.evaluate_part(node, "right")?;
            self.store(target, value, assigned);
            return Ok(value);
        }
        let old = self.load(target, assigned)?;
        let (operator, operand) = match operator.strip_suffix('=') {
            Some(operator) => (operator, self.evaluate_part(node, "right")?),
            None => (if node.text().starts_with("++") || node.text().ends_with("++") { "+" } else { "-" }, Term::ONE),
        };
        let new = self.world.terms.binary(operator, old, operand);
        self.store(target, new, assigned);
        let is_postfix = node.kind() == "update_expression" && node.text().ends_with(['+', '-']);
        Ok(match target {
            Target::Local(_) if is_postfix => old,
            Target::Local(_) => new,
            _ if node.kind() == "assignment_expression" && self.is_own(target) => new,
            // Each task that counts a shared variable up draws a different number.
            _ => self.unknown(node),
        })
    }

    fn instance_test(&mut self, node: Node<'a>) -> Eval<'a> {
        let subject = self.evaluate_part(node, "left")?;
        if let Some(pattern) = node.child("pattern") {
            return Ok(self.bind(subject, pattern));
        }
        if let Some(name) = node.child("name") {
            self.cast(subject, node.child("right"));
            self.declare(name.text(), subject, None);
        }
        Ok(self.is_instance(subject, node.child("right").unwrap_or(node)))
    }

    fn is_instance(&mut self, subject: Term, class: Node<'a>) -> Term {
        let class = self.world.terms.make(Form::Literal(class.text()));
        self.world.terms.make(Form::Operation("instanceof", vec![subject, class]))
    }

    fn cast(&mut self, value: Term, to: Option<Node<'a>>) {
        let is_reference =
            |to: &Node<'a>| !matches!(to.kind(), "integral_type" | "floating_point_type" | "boolean_type");
        if let Some(to) = to.filter(is_reference).filter(|_| !self.world.terms.is_fixed(value)) {
            self.world.declared.insert(value, Type::written(to));
        }
    }
}
