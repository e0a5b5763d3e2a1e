//! Recording reads and writes, with the locks held and with the checks that a later write relies on.

use super::place::{Hop, Place};
use super::term::{Form, Term};
use super::trace::{Access, Lock, Safety};
use super::{Eval, Machine};
use crate::java::{Method, Node, Site};

/// A lock that is held.
#[derive(Clone, PartialEq)]
pub struct Held<'a> {
    lock: Lock<'a>,
    /// Tells this holding from an earlier one of the same lock.
    since: usize,
}

/// An atomic read, which may be stale by the time that it is acted on.
pub struct Check<'a> {
    object: Term,
    field: Option<&'a str>,
    key: Option<Term>,
    value: Term,
    site: Site,
    locks: Vec<Held<'a>>,
    /// The branch conditions that used the value.
    tests: Vec<Term>,
}

impl<'a> Machine<'_, 'a> {
    pub(super) fn touch(&mut self, object: Term, hop: Hop<'a>, write: bool, safety: Safety, node: Node<'a>) {
        if self.constructing.contains(&object) {
            return;
        }
        self.work += usize::from(write && matches!(hop, Hop::Field(_)));
        let (site, home) = (node.site(), self.run.steps[0].site.file);
        let callers = self.calls.iter().rev().map(|call| call.at.site());
        let via = std::iter::once(site).chain(callers).find(|site| site.file == home).unwrap_or(site);
        let name = match hop {
            Hop::Field(field) => (self.name_of(object).filter(|_| object != self.start.task), field),
            _ => (None, self.name_of(object).unwrap_or_else(|| node.first().unwrap_or(node).text())),
        };
        let locks = self.locks.iter().map(|held| held.lock.clone()).collect();
        let place = self.place_in(object, hop);
        self.pending.push(Access { place, write, safety, locks, site, via, name });
    }

    /// Records an atomic read that gave `value`.
    pub(super) fn check(&mut self, object: Term, hop: Hop<'a>, key: Option<Term>, value: Term, node: Node<'a>) {
        self.touch(object, hop, false, Safety::Atomic, node);
        if !self.world.terms.is_fixed(value) {
            let (site, locks) = (node.site(), self.locks.clone());
            self.checks.push(Check { object, field: field(hop), key, value, site, locks, tests: Vec::new() });
        }
    }

    /// Records an atomic write of `value` that overwrites whatever is there. It is compound if it relies on a read.
    pub(super) fn act(&mut self, object: Term, hop: Hop<'a>, key: Option<Term>, value: Term, node: Node<'a>) {
        let is_collection = self.family(object).is_some_and(|family| family.is_collection());
        let terms = &self.world.terms;
        let relies_on = |check: &&Check<'a>| {
            // Raising a flag after looking at it harms nobody, but `if (x > best) best = x` does.
            let compared = |&test: &Term| {
                is_collection
                    || terms.linear(value).0.iter().any(|part| !terms.is_fixed(part.0) && terms.mentions(test, part.0))
            };
            (check.object, check.field) == (object, field(hop))
                && (check.key.is_none() || check.key == key)
                && (terms.mentions(value, check.value) || check.tests.iter().any(compared))
        };
        let Some(check) = self.checks.iter().rev().find(relies_on) else {
            return self.touch(object, hop, true, Safety::Atomic, node);
        };
        let throughout = self.locks.iter().filter(|held| check.locks.contains(held)).cloned().collect();
        let (hop, safety) = (if check.key == key { hop } else { Hop::Any }, Safety::Compound(check.site));
        let held = std::mem::replace(&mut self.locks, throughout);
        self.touch(object, hop, true, safety, node);
        self.locks = held;
    }

    pub(super) fn note_test(&mut self, condition: Term) {
        for check in self.checks.iter_mut().filter(|check| self.world.terms.mentions(condition, check.value)) {
            check.tests.push(condition);
            self.run.completion.polled = true;
        }
    }

    /// Whether the accesses since the last step go beyond reading the task's own fields.
    pub(super) fn has_shared_accesses(&self) -> bool {
        let is_own = |place: &Place<'a>| place.root == self.start.task && place.hops.len() == 1;
        let is_local = |access: &Access<'a>| {
            let root = access.place.root;
            self.heap.members.contains_key(&root) && self.is_made_here(root)
        };
        self.pending.iter().any(|access| !is_local(access) && (access.write || !is_own(&access.place)))
    }

    /// The monitor that a call of `method` takes, if it is synchronized.
    pub(super) fn lock_for(&mut self, method: Method<'a>, receiver: Term) -> Option<Term> {
        let is_static = || method.node.has_modifier("static");
        method
            .node
            .has_modifier("synchronized")
            .then(|| if is_static() { self.world.terms.make(Form::Class(method.class)) } else { receiver })
    }

    pub(super) fn holding<T>(
        &mut self,
        lock: Option<Term>,
        work: impl FnOnce(&mut Self) -> Eval<'a, T>,
    ) -> Eval<'a, T> {
        lock.into_iter().for_each(|lock| self.acquire(lock, false));
        let result = work(self);
        lock.into_iter().for_each(|lock| self.release(lock));
        result
    }

    pub(super) fn acquire(&mut self, lock: Term, shared: bool) {
        self.work += 1;
        let place = self.lock_place(lock);
        self.locks.push(Held { lock: Lock { place, shared }, since: self.work });
    }

    pub(super) fn release(&mut self, lock: Term) {
        let place = self.lock_place(lock);
        if let Some(held) = self.locks.iter().rposition(|held| held.lock.place == place) {
            self.locks.remove(held);
        }
    }

    /// Locks that come from code that is not followed are given the benefit of the doubt: they all count as one.
    fn lock_place(&mut self, lock: Term) -> Place<'a> {
        let place = self.place(lock);
        let is_obscure = matches!(self.world.terms.form(place.root), Form::Call(..));
        if is_obscure { Place { root: Term::NULL, hops: Vec::new() } } else { place }
    }

    fn name_of(&self, object: Term) -> Option<&'a str> {
        match *self.world.terms.form(object) {
            Form::Element(holder, _) => self.name_of(holder),
            Form::Field(_, name) => Some(name).filter(|name| !name.starts_with("this$")),
            Form::Class(_) => None,
            _ => self.world.names.get(&object).copied(),
        }
    }
}

fn field(hop: Hop<'_>) -> Option<&str> {
    if let Hop::Field(name) = hop { Some(name) } else { None }
}
