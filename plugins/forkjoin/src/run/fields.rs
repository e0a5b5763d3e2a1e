//! The values that fields hold.

use super::heap::Stored;
use super::library::Family;
use super::term::{Form, Term};
use super::{Eval, Frame, Machine};
use crate::java::{Node, Type, Variable};

impl<'a> Machine<'_, 'a> {
    pub(super) fn field(&mut self, object: Term, name: &'a str, variable: Option<Variable<'a>>) -> Eval<'a> {
        if let Some(value) = self.heap.get(object, name) {
            return Ok(value);
        }
        if let Some(variable) = variable
            && let Some(value) = self.fixed_value(object, variable)?
        {
            return Ok(value);
        }
        let value = self.world.terms.make(Form::Field(object, name));
        let class = match variable {
            Some(variable) => {
                self.world.note_type(value, Type::declared(variable.declarator));
                self.world.lookup.made_for(variable).or_else(|| self.world.known.get(variable.declarator))
            }
            None => {
                (*self.world.terms.form(object) == Form::External("System")).then_some(Type::library("PrintStream"))
            }
        };
        self.world.actual.extend(class.map(|class| (value, class)));
        Ok(value)
    }

    pub(super) fn set_field(
        &mut self,
        object: Term,
        name: &'a str,
        variable: Option<Variable<'a>>,
        value: Term,
        node: Node<'a>,
    ) {
        let accumulates =
            self.summarising > 0 && !self.constructing.contains(&object) && !self.world.terms.is_new(value);
        let value = if accumulates { self.unknown(node) } else { value };
        if let Some(variable) = variable {
            self.world.note_type(value, Type::declared(variable.declarator));
            let is_concurrent = |declared: &Type<'a>| Family::of(declared.name) == Some(Family::Concurrent);
            if let Some(class) = self.world.actual.get(&value).copied().or(self.type_of(value).filter(is_concurrent)) {
                self.world.learned.learn(variable.declarator, class);
            }
        }
        if object != self.start.task && !self.is_made_here(object) {
            self.escape(value);
        }
        let stable = variable.is_some_and(|variable| self.world.lookup.is_stable(variable));
        self.heap.fields.insert((object, name), Stored { value, stable });
    }

    /// The value of a constant, or of a field that is one side of a read-write lock.
    fn fixed_value(&mut self, object: Term, variable: Variable<'a>) -> Eval<'a, Option<Term>> {
        let declarator = variable.declarator;
        if declarator.kind() == "enum_constant" {
            let constant = self.world.terms.make(Form::Literal(declarator.text_of("name")));
            self.world.actual.insert(constant, Type::of(variable.class));
            return Ok(Some(constant));
        }
        let Some(value) = declarator.child("value") else { return Ok(None) };
        let frame = Frame { this: object, class: variable.class, locals: Vec::new(), shown: false };
        if matches!(value.called(), Some("readLock" | "writeLock")) {
            return self.inside(frame, |machine| machine.evaluate(value)).map(Some);
        }
        if let Some(&known) = self.world.constants.get(&declarator) {
            return Ok(known);
        }
        self.world.constants.insert(declarator, None);
        let is_private = declarator.parent().is_some_and(|field| field.has_modifier("private"));
        let keeps_value =
            variable.is_final || (variable.is_static && is_private && self.world.lookup.is_stable(variable));
        let is_arithmetic = |node: Node<'a>| {
            matches!(
                node.kind(),
                "identifier" | "field_access" | "true" | "false" | "binary_expression" | "unary_expression"
            ) || node.kind().ends_with("_literal")
                || node.kind() == "parenthesized_expression"
                || (node.role() == "operator" && !matches!(node.text(), "&&" | "||"))
        };
        if !keeps_value || !value.descendants().all(is_arithmetic) {
            return Ok(None);
        }
        let value = self.inside(frame, |machine| machine.evaluate(value))?;
        let constant = self.world.terms.is_fixed(value).then_some(value);
        self.world.constants.insert(declarator, constant);
        Ok(constant)
    }
}
