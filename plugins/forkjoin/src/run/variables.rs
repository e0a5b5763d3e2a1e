//! Local variables, fields and array elements: finding, reading and writing them.

use super::heap::OUTER;
use super::place::Hop;
use super::term::{Form, Term};
use super::trace::Safety;
use super::{Eval, Frame, Local, Machine};
use crate::java::{Class, Node, Type, Variable};

/// What a name or an access expression stands for.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Local(usize),
    /// An object's field, with its declaration if that is among the files.
    Field(Term, &'a str, Option<Variable<'a>>),
    Element(Term, Term),
    /// Something that cannot be assigned, such as a class.
    Value(Term),
}

impl<'a> Machine<'_, 'a> {
    pub(super) fn declare(&mut self, name: &'a str, value: Term, declared: Option<Type<'a>>) {
        self.world.note_type(value, declared);
        self.world.names.entry(value).or_insert(name);
        self.frame.locals.push(Local { name, value });
    }

    pub(super) fn local(&self, name: &str) -> Option<usize> {
        self.frame.locals.iter().rposition(|local| local.name == name)
    }

    pub(super) fn target(&mut self, node: Node<'a>) -> Eval<'a, Target<'a>> {
        Ok(match node.kind() {
            "identifier" => self.named(node),
            "array_access" => Target::Element(self.evaluate_part(node, "array")?, self.evaluate_part(node, "index")?),
            "field_access" if node.text_of("field") == "this" => {
                let outer =
                    self.enclosing().into_iter().find(|(class, _)| class.0.text_of("name") == node.text_of("object"));
                Target::Value(outer.map_or(self.frame.this, |(_, object)| object))
            }
            "field_access" => {
                let object = self.evaluate_part(node, "object")?;
                let lexical = matches!(node.text_of("object"), "this" | "super").then_some(self.frame.class);
                self.member(object, node.text_of("field"), lexical, node)
            }
            _ => Target::Value(self.evaluate(node)?),
        })
    }

    pub(super) fn load(&mut self, target: Target<'a>, node: Node<'a>) -> Eval<'a> {
        Ok(match target {
            Target::Local(local) => self.frame.locals[local].value,
            Target::Value(value) => value,
            Target::Element(array, index) => {
                let slot = self.slot(array, index);
                self.touch(array, slot, false, Safety::Plain, node);
                self.element(array, index)
            }
            Target::Field(object, name, variable) => {
                let value = self.field(object, name, variable)?;
                self.world.names.insert(value, name);
                if variable.is_some_and(|variable| variable.is_volatile) {
                    self.check(object, Hop::Field(name), None, value, node);
                } else if !variable.map_or(name == "length", |variable| variable.is_final) {
                    self.touch(object, Hop::Field(name), false, Safety::Plain, node);
                }
                value
            }
        })
    }

    pub(super) fn store(&mut self, target: Target<'a>, value: Term, node: Node<'a>) {
        match target {
            Target::Local(local) => {
                let Local { name, value: old } = self.frame.locals[local];
                self.world.note_type(value, self.type_of(old).map(|old| Type { exact: false, ..old }));
                self.world.names.entry(value).or_insert(name);
                self.frame.locals[local].value = value;
            }
            Target::Value(_) => {}
            Target::Element(array, index) => {
                let slot = self.slot(array, index);
                self.touch(array, slot, true, Safety::Plain, node);
                self.put(array, index, value);
            }
            Target::Field(object, name, variable) if variable.is_some_and(|variable| variable.is_volatile) => {
                self.act(object, Hop::Field(name), None, value, node);
                if self.world.terms.is_new(value) || self.constructing.contains(&object) {
                    self.set_field(object, name, variable, value, node);
                }
            }
            Target::Field(object, name, variable) => {
                self.touch(object, Hop::Field(name), true, Safety::Plain, node);
                self.set_field(object, name, variable, value, node);
            }
        }
    }

    /// Whether it is a field of the running task.
    pub(super) fn is_own(&self, target: Target<'a>) -> bool {
        matches!(target, Target::Field(object, ..) if object == self.start.task)
    }

    /// The classes around the running code, innermost first, each with its object.
    pub(super) fn enclosing(&mut self) -> Vec<(Class<'a>, Term)> {
        let mut chain = vec![(self.frame.class, self.frame.this)];
        while let Some(&(class, object)) = chain.last()
            && let Some(outer) = class.outer()
        {
            let mut object = self.outer_of(object);
            if class.is_local() {
                object = self.outer_of(object);
            }
            chain.push((outer, object));
        }
        chain
    }

    pub(super) fn outer_of(&mut self, object: Term) -> Term {
        self.heap.get(object, OUTER).unwrap_or_else(|| self.world.terms.make(Form::Field(object, OUTER)))
    }

    pub(super) fn class_named(&mut self, path: &'a str, at: Node<'a>) -> Term {
        let class = self.world.lookup.class(path, at).filter(|class| !class.is_in_library());
        self.world.terms.make(class.map_or(Form::External(path.rsplit('.').next().unwrap_or(path)), Form::Class))
    }

    /// Does `work` in the code of `class`, as a call does.
    pub(super) fn inside<T>(&mut self, frame: Frame<'a>, work: impl FnOnce(&mut Self) -> Eval<'a, T>) -> Eval<'a, T> {
        let caller = std::mem::replace(&mut self.frame, frame);
        let result = work(self);
        self.frame = caller;
        result
    }

    fn named(&mut self, node: Node<'a>) -> Target<'a> {
        let (name, lookup) = (node.text(), self.world.lookup.clone());
        if let Some(local) = self.local(name) {
            return Target::Local(local);
        }
        if let Some(variable) = lookup.field(self.frame.class, name) {
            return self.declared_field(self.frame.this, name, variable);
        }
        for (class, object) in self.enclosing() {
            if let Some(variable) = lookup.field(class, name) {
                return self.declared_field(object, name, variable);
            }
            if class.is_local() {
                let (scope, variable) = (self.outer_of(object), class.captured(name));
                if variable.is_some() || self.heap.get(scope, name).is_some() {
                    return Target::Field(scope, name, variable);
                }
            }
        }
        match lookup.static_imports(name, node).find_map(|class| lookup.field(class, name)) {
            Some(variable) => self.declared_field(Term::NULL, name, variable),
            None => Target::Value(self.class_named(name, node)),
        }
    }

    fn member(&mut self, object: Term, name: &'a str, lexical: Option<Class<'a>>, node: Node<'a>) -> Target<'a> {
        let (class, is_name) = match *self.world.terms.form(object) {
            Form::Class(class) => (Some(class), true),
            Form::External(_) => (None, true),
            _ => (lexical.or_else(|| self.world.class_of(object)), false),
        };
        if let Some(variable) = class.and_then(|class| self.world.lookup.field(class, name)) {
            return self.declared_field(object, name, variable);
        }
        let in_package =
            matches!(self.world.terms.form(object), Form::External(first) if first.starts_with(char::is_lowercase));
        if is_name && (class.is_some() || in_package) {
            return Target::Value(self.class_named(node.text(), node));
        }
        Target::Field(object, name, None)
    }

    fn declared_field(&mut self, object: Term, name: &'a str, variable: Variable<'a>) -> Target<'a> {
        let holder = if variable.is_static { self.world.terms.make(Form::Class(variable.class)) } else { object };
        Target::Field(holder, name, Some(variable))
    }
}
