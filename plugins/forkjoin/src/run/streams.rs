//! Streams. As in Java they are lazy: at the terminal operation each element passes all stages before the next does.

use super::calls::Call;
use super::loops::{Items, Round};
use super::term::{Form, Term};
use super::{Eval, Machine};
use crate::java::Node;

/// The collectors that keep every element.
const COLLECTORS: [&str; 4] = ["toList", "toSet", "toCollection", "toUnmodifiable"];

#[derive(Clone)]
pub struct Stream<'a> {
    items: Items,
    stages: Vec<Stage<'a>>,
    parallel: bool,
}

#[derive(Clone, Copy)]
struct Stage<'a> {
    name: &'a str,
    function: Term,
    node: Node<'a>,
}

impl<'w, 'a> Machine<'w, 'a> {
    pub(super) fn stream_call(&mut self, call: Call<'_, 'a>) -> Eval<'a, Option<Term>> {
        let Call { receiver, name, arguments, node } = call;
        let Some(mut stream) = self.heap.streams.get(&receiver).cloned() else { return self.open_stream(call) };
        match (name, arguments) {
            ("parallel" | "sequential", []) => stream.parallel = name == "parallel",
            ("boxed" | "unordered" | "distinct" | "limit" | "asLongStream" | "asDoubleStream", _) => {}
            ("sorted" | "skip", _) => {
                stream = Stream { items: self.gather(&stream, call)?, stages: Vec::new(), ..stream };
            }
            (_, &[function])
                if name.starts_with("map") || name.starts_with("flatMap") || is_filter(name) || name == "peek" =>
            {
                stream.stages.push(Stage { name, function, node });
            }
            _ => return self.drain(&stream, call).map(Some),
        }
        Ok(Some(self.keep(stream, node)))
    }

    fn open_stream(&mut self, call: Call<'_, 'a>) -> Eval<'a, Option<Term>> {
        let class = if let Form::External(class) = *self.world.terms.form(call.receiver) { class } else { "" };
        let items = match (call.name, call.arguments) {
            ("stream" | "parallelStream", []) => Items::Of(call.receiver),
            ("stream", &[array]) if class == "Arrays" => Items::Of(array),
            ("stream", &[array, from, to]) if class == "Arrays" => {
                self.touch_range(array, from, to, false, call.node);
                Items::Of(self.unknown(call.node))
            }
            ("range", &[from, to]) if class.ends_with("Stream") => Items::Range(from, to),
            ("rangeClosed", &[from, to]) => Items::Range(from, self.world.terms.plus(to, 1)),
            ("of", members) if class.ends_with("Stream") => Items::Of(self.list_or_array(members, call.node)),
            ("forEach", &[_]) => {
                let stream = Stream { items: Items::Of(call.receiver), stages: Vec::new(), parallel: false };
                return self.drain(&stream, call).map(Some);
            }
            _ => return Ok(None),
        };
        Ok(Some(self.keep(Stream { items, stages: Vec::new(), parallel: call.name == "parallelStream" }, call.node)))
    }

    /// Drains a stream at `sorted` or `skip`, and gives what goes on from there.
    fn gather(&mut self, stream: &Stream<'a>, call: Call<'_, 'a>) -> Eval<'a, Items> {
        let all = self.drain(stream, Call { name: "toList", arguments: &[], ..call })?;
        let Some(members) = self.members(all) else { return Ok(Items::Of(all)) };
        let skipped = call.arguments.first().and_then(|&count| usize::try_from(self.world.terms.constant(count)?).ok());
        let rest = members.get(skipped.unwrap_or(0)..).unwrap_or_default();
        Ok(Items::Of(self.list_of(rest, call.node)))
    }

    fn keep(&mut self, stream: Stream<'a>, node: Node<'a>) -> Term {
        let handle = self.allocate(node);
        self.heap.streams.insert(handle, stream);
        handle
    }

    /// Runs a terminal operation.
    fn drain(&mut self, stream: &Stream<'a>, terminal: Call<'_, 'a>) -> Eval<'a> {
        let Call { name, arguments, node, .. } = terminal;
        let functions = stream.stages.iter().map(|stage| stage.function).chain(arguments.iter().copied());
        let closures: Vec<_> =
            functions.filter_map(|function| self.heap.closures.get(&function)).map(|closure| closure.node).collect();
        let unrolled = closures.into_iter().any(|code| self.handles_tasks(code));
        let is_collector = |collector: &&str| node.text_of("arguments").contains(collector);
        let collects = matches!(name, "toList" | "toArray" | "iterator")
            || (name == "collect" && COLLECTORS.iter().any(is_collector));
        let result = if collects { self.list_of(&[], node) } else { self.unknown(node) };
        let function = arguments.iter().rev().copied().find(|argument| self.heap.closures.contains_key(argument));
        let outer = self.passage;
        let outcome = self.each(stream.items, unrolled, node, &mut |machine, item| {
            machine.work += 1;
            machine.passage = (!stream.parallel && !stream.stages.is_empty()).then(|| machine.unknown(node));
            machine.pass(&stream.stages, item, &mut |machine, value| {
                match function.filter(|_| !collects) {
                    Some(function) => machine.consume(function, value, node)?,
                    None if collects => machine.append(result, value),
                    None if name == "count" => {}
                    None => _ = machine.escape(value),
                }
                Ok(true)
            })
        });
        self.passage = outer;
        outcome.map(|_| result)
    }

    /// Gives an element to a function that may also take a key or a running total first.
    fn consume(&mut self, function: Term, value: Term, node: Node<'a>) -> Eval<'a, ()> {
        let parameters = self.heap.closures.get(&function).and_then(|closure| closure.node.child("parameters"));
        let takes_two = parameters.map_or(node.called() == Some("reduce"), |list| list.children().count() == 2);
        let arguments = [self.unknown(node), value];
        self.apply(function, &arguments[usize::from(!takes_two)..], node).map(drop)
    }

    /// Takes one element through the stages and hands what comes out to `sink`.
    fn pass(&mut self, stages: &[Stage<'a>], mut value: Term, sink: Round<'_, 'w, 'a>) -> Eval<'a, bool> {
        for (position, stage) in stages.iter().enumerate() {
            let result = self.apply(stage.function, &[value], stage.node)?;
            if is_filter(stage.name) && !self.decide(result, stage.node.arguments().next().unwrap_or(stage.node), None)
            {
                return Ok(true);
            }
            if stage.name.starts_with("flatMap") {
                let unknown = Stream { items: Items::Of(result), stages: Vec::new(), parallel: false };
                let inner = self.heap.streams.get(&result).cloned().unwrap_or(unknown);
                let rest = [&inner.stages, &stages[position + 1..]].concat();
                let unrolled = self.summarising == 0;
                let flatten = |machine: &mut Self| {
                    machine
                        .each(inner.items, unrolled, stage.node, &mut |machine, item| machine.pass(&rest, item, sink))
                };
                return self.nested(stage.node, flatten);
            }
            if stage.name.starts_with("map") {
                value = result;
            }
        }
        sink(self, value)
    }
}

fn is_filter(name: &str) -> bool {
    matches!(name, "filter" | "takeWhile" | "dropWhile")
}
