//! What the methods of the library's collections read, write and give back.

use super::calls::Call;
use super::library::Family;
use super::place::Hop;
use super::term::Term;
use super::{Eval, Machine};
use crate::java::Node;

/// How the names of the methods that change a collection, builder or the like begin.
const CHANGES: &[&str] = &[
    "add", "and", "append", "clear", "compute", "delete", "drain", "flip", "format", "insert", "merge", "next",
    "offer", "or", "parse", "poll", "pop", "push", "put", "remove", "replace", "retain", "reverse", "set", "sort",
    "take", "write", "xor",
];
/// The methods that begin like one of those, and change nothing.
const ONLY_READS: &[&str] = &["nextClearBit", "nextSetBit", "reversed"];

impl<'a> Machine<'_, 'a> {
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
        let has_tasks = |members: Vec<Term>| members.iter().chain(arguments).any(|&value| self.is_task(value));
        if family == Family::Concurrent && !self.members(receiver).is_some_and(has_tasks) {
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
            ("values" | "reversed", []) | ("append", _) => return Ok(receiver),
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
}
