//! Which members an array or collection holds, where that is known, and accesses to many of them at once.

use super::Machine;
use super::library::Family;
use super::place::Hop;
use super::term::{Form, Term};
use super::trace::Safety;
use crate::java::{Node, Type};

impl<'a> Machine<'_, 'a> {
    pub(super) fn members(&self, holder: Term) -> Option<Vec<Term>> {
        Some(self.heap.members.get(&holder)?.iter().map(|member| member.1).collect())
    }

    pub(super) fn size(&mut self, holder: Term) -> Term {
        let known = self.heap.members.get(&holder).map(|members| members.len() as i64);
        let form = match (self.heap.get(holder, "length"), known, self.heap.versions.get(&holder)) {
            (Some(length), ..) => return length,
            (_, Some(count), _) => return self.world.terms.number(count),
            (.., Some(&version)) => Form::Call("size", vec![holder], version),
            _ => Form::Field(holder, "length"),
        };
        self.world.terms.make(form)
    }

    pub(super) fn element(&mut self, holder: Term, key: Term) -> Term {
        if let Some(members) = self.heap.members.get(&holder) {
            if let Some(member) = members.iter().find(|member| member.0 == key) {
                return member.1;
            }
            let is_fixed = |key| self.world.terms.is_fixed(key);
            if is_fixed(key) && members.iter().all(|member| is_fixed(member.0)) {
                return Term::NULL;
            }
        }
        let element = self.world.terms.make(Form::Element(holder, key));
        self.world.note_type(element, self.world.declared.get(&holder).copied().and_then(Type::element));
        element
    }

    pub(super) fn put(&mut self, holder: Term, key: Term, value: Term) {
        match self.heap.members.get_mut(&holder).filter(|_| self.summarising == 0) {
            Some(members) => match members.iter_mut().find(|member| member.0 == key) {
                Some(member) => member.1 = value,
                None => members.push((key, value)),
            },
            None => {
                self.escape(value);
                self.lose_track(holder);
            }
        }
    }

    pub(super) fn append(&mut self, list: Term, value: Term) {
        let end = self.size(list);
        self.put(list, end, value);
    }

    pub(super) fn append_all(&mut self, list: Term, source: Term, node: Node<'a>) {
        self.touch_all(source, false, node);
        match self.members(source) {
            Some(members) => members.into_iter().for_each(|member| self.append(list, member)),
            None => self.lose_track(list),
        }
    }

    pub(super) fn list_of(&mut self, values: &[Term], node: Node<'a>) -> Term {
        let list = self.allocate(node);
        self.world.actual.insert(list, Type::library("ArrayList"));
        self.refill(list, values);
        list
    }

    /// What the arguments of a variadic method stand for.
    pub(super) fn list_or_array(&mut self, values: &[Term], node: Node<'a>) -> Term {
        match *values {
            [array] if self.type_of(array).is_some_and(|known| known.dimensions > 0) => array,
            // What a library method gives here, as `split` and `listFiles` do, is far more often many than one.
            [result] if self.type_of(result).is_none() && matches!(self.world.terms.form(result), Form::Call(..)) => {
                result
            }
            _ => self.list_of(values, node),
        }
    }

    pub(super) fn lose_track(&mut self, holder: Term) {
        if self.heap.members.contains_key(&holder) {
            self.escape(holder);
            self.heap.members.remove(&holder);
        }
    }

    /// Records an access to the whole of an array or collection.
    pub(super) fn touch_all(&mut self, holder: Term, write: bool, node: Node<'a>) {
        let is_array = self.type_of(holder).is_some_and(|known| known.dimensions > 0);
        if let Some(safety) = is_array.then_some(Safety::Plain).or_else(|| self.family(holder).map(Family::safety)) {
            self.touch(holder, Hop::Any, write, safety, node);
        }
    }

    pub(super) fn touch_range(&mut self, array: Term, from: Term, to: Term, write: bool, node: Node<'a>) {
        let (origin, last) = (self.origin(node), self.world.terms.plus(to, -1));
        let index = self.world.terms.make(Form::Counter(origin, Some(from), Some(last)));
        let slots = self.slot(array, index);
        self.touch(array, slots, write, Safety::Plain, node);
    }

    pub(super) fn refill(&mut self, list: Term, values: &[Term]) {
        let members = (0..).zip(values).map(|(index, &value)| (self.world.terms.number(index), value)).collect();
        self.heap.members.insert(list, members);
    }
}
