//! Arrays and collections: which members they hold, where that is known, and what their methods read and write.

use super::calls::Call;
use super::library::Family;
use super::place::Hop;
use super::term::{Form, Term};
use super::trace::Safety;
use super::{Eval, Machine};
use crate::java::{Node, Type};

/// How the names of the methods that change a collection, builder or the like begin.
const CHANGES: &[&str] = &[
    "add", "and", "append", "clear", "compute", "delete", "drain", "flip", "format", "insert", "merge", "next",
    "offer", "or", "parse", "poll", "pop", "push", "put", "remove", "replace", "retain", "reverse", "set", "sort",
    "take", "write", "xor",
];
/// The methods that begin like one of those, and change nothing.
const ONLY_READS: &[&str] = &["nextClearBit", "nextSetBit", "reversed"];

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

    pub(super) fn collection_call(&mut self, call: Call<'_, 'a>, family: Family) -> Eval<'a> {
        let Call { receiver, name, arguments, node } = call;
        let writes = CHANGES.iter().any(|verb| name.starts_with(verb)) && !ONLY_READS.contains(&name);
        let is_list = self.library_class(receiver).is_some_and(|class| class.ends_with("List") || class == "Vector");
        let key = arguments.first().copied().filter(|_| !name.ends_with("All"));
        let hop = match key {
            Some(index) if is_list && matches!(name, "get" | "set") => self.slot(receiver, index),
            Some(key) if family == Family::Concurrent && !is_list => self.entry(receiver, key),
            // A list's size does not depend on what its slots hold.
            _ if is_list && matches!(name, "size" | "isEmpty" | "subList") => Hop::Slots(None, None),
            _ => Hop::Any,
        };
        let result = self.collection_result(call, family, writes)?;
        let ignores_result = node.parent().is_some_and(|parent| parent.kind() == "expression_statement");
        let blindly = match name {
            "add" | "offer" | "push" | "put" | "set" => ignores_result,
            "remove" | "pop" | "removeFirst" | "removeLast" => ignores_result || arguments.is_empty(),
            _ => false,
        };
        match family {
            Family::Concurrent if !writes => self.check(receiver, hop, key, result, node),
            Family::Concurrent if blindly => {
                self.act(receiver, hop, key, arguments.last().copied().unwrap_or(Term::NULL), node)
            }
            _ => self.touch(receiver, hop, writes, family.safety(), node),
        }
        if writes && hop == Hop::Any {
            *self.heap.versions.entry(receiver).or_default() += 1;
        }
        Ok(result)
    }

    fn collection_result(&mut self, call: Call<'_, 'a>, family: Family, writes: bool) -> Eval<'a> {
        let Call { receiver, name, arguments, node } = call;
        if family == Family::Concurrent
            && !self
                .members(receiver)
                .is_some_and(|members| members.iter().chain(arguments).any(|&value| self.is_task(value)))
        {
            self.lose_track(receiver);
        }
        match (name, arguments) {
            ("size", []) => return Ok(self.size(receiver)),
            ("isEmpty" | "empty" | "hasNext", []) => {
                let size = self.size(receiver);
                let empty = self.world.terms.not(size);
                return Ok(if name == "hasNext" { self.world.terms.not(empty) } else { empty });
            }
            ("get" | "getOrDefault", &[key, ..]) => return Ok(self.element(receiver, key)),
            ("values" | "reversed", []) => return Ok(receiver),
            ("append", _) => return Ok(receiver),
            ("put" | "set", &[key, value]) => self.put(receiver, key, value),
            ("addAll", &[source]) => self.append_all(receiver, source, node),
            ("add" | "addLast" | "offer" | "offerLast", &[value]) => self.append(receiver, value),
            ("computeIfAbsent" | "computeIfPresent" | "compute" | "merge", &[key, .., function]) => {
                self.lose_track(receiver);
                let (entry, lock) = (self.element(receiver, key), (family == Family::Concurrent).then_some(receiver));
                let given = if name == "merge" { [entry, arguments[1]] } else { [key, entry] };
                let made = self.holding(lock, |machine| machine.apply(function, &given, node))?;
                if let Some(&class) = self.world.actual.get(&made) {
                    self.world.actual.insert(entry, class);
                }
                self.escape(made);
                return Ok(entry);
            }
            _ => {
                if let Some(result) = self.members(receiver).and_then(|members| self.rearrange(call, members)) {
                    return Ok(result);
                }
                if writes {
                    self.lose_track(receiver);
                } else if !name.starts_with("contains") {
                    self.escape(receiver);
                }
                return self.opaque_call(call);
            }
        }
        Ok(self.unknown(node))
    }

    /// The methods that are followed exactly when all members are known.
    fn rearrange(&mut self, call: Call<'_, 'a>, mut members: Vec<Term>) -> Option<Term> {
        let index = |position: usize| usize::try_from(self.world.terms.constant(*call.arguments.get(position)?)?).ok();
        let is_stack = self.library_class(call.receiver) == Some("Stack");
        let from_end = call.name.ends_with("Last") || is_stack;
        let end = if from_end { members.len().saturating_sub(1) } else { 0 };
        let result = match (call.name, call.arguments) {
            ("iterator" | "listIterator" | "descendingIterator" | "toArray", _) => {
                return Some(self.list_of(&members, call.node));
            }
            ("keySet" | "entrySet", []) => {
                let entries = self.heap.members.get(&call.receiver)?.clone();
                let view =
                    |(key, value)| if call.name == "keySet" { key } else { self.map_entry(key, value, call.node) };
                let views: Vec<Term> = entries.into_iter().map(view).collect();
                return Some(self.list_of(&views, call.node));
            }
            ("subList", _) => {
                let part = members.get(index(0)?..index(1)?)?;
                return Some(self.list_of(part, call.node));
            }
            ("peek" | "peekFirst" | "peekLast" | "getFirst" | "getLast", []) => {
                return Some(members.get(end).copied().unwrap_or(Term::NULL));
            }
            _ if self.summarising > 0 => return None,
            ("push" | "addFirst" | "offerFirst", &[value]) => {
                members.insert(if is_stack { members.len() } else { 0 }, value);
                value
            }
            ("clear", []) => {
                members.clear();
                Term::NULL
            }
            ("next" | "pop" | "poll" | "pollFirst" | "pollLast" | "remove" | "removeFirst" | "removeLast", []) => {
                if members.is_empty() {
                    Term::NULL
                } else {
                    members.remove(end)
                }
            }
            ("remove", [_]) => members.remove(index(0).filter(|&index| index < members.len())?),
            _ => return None,
        };
        self.refill(call.receiver, &members);
        Some(result)
    }

    /// An entry keeps its key and value under the names of the methods that give them.
    fn map_entry(&mut self, key: Term, value: Term, node: Node<'a>) -> Term {
        let entry = self.allocate(node);
        self.heap.set(entry, "getKey", key);
        self.heap.set(entry, "getValue", value);
        entry
    }

    fn refill(&mut self, list: Term, values: &[Term]) {
        let members = (0..).zip(values).map(|(index, &value)| (self.world.terms.number(index), value)).collect();
        self.heap.members.insert(list, members);
    }
}
