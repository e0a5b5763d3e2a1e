//! The Java library as far as sharing goes: which classes are thread-safe, locks, atomics and static helpers.

use super::calls::Call;
use super::place::Hop;
use super::term::{Form, Term};
use super::trace::Safety;
use super::{Eval, Machine};
use crate::java::{TaskKind, Type};

/// How a library class stands up to several threads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// Not at all.
    Plain,
    /// An interface that both kinds of collection implement.
    Undeclared,
    /// Each method is atomic.
    Concurrent,
    Atomic,
    /// Thread-safe output, whose order shows.
    Output,
}

impl Family {
    pub fn of(class: &str) -> Option<Self> {
        Some(match class {
            "ArrayList" | "LinkedList" | "ArrayDeque" | "PriorityQueue" | "HashSet" | "LinkedHashSet" | "TreeSet"
            | "EnumSet" | "HashMap" | "LinkedHashMap" | "TreeMap" | "EnumMap" | "IdentityHashMap" | "WeakHashMap"
            | "BitSet" | "StringBuilder" | "StringJoiner" | "SimpleDateFormat" | "DecimalFormat"
            | "SplittableRandom" => Self::Plain,
            "Collection" | "List" | "Queue" | "Deque" | "Set" | "SortedSet" | "NavigableSet" | "Map" | "SortedMap"
            | "NavigableMap" => Self::Undeclared,
            "Vector" | "Stack" | "Hashtable" | "Properties" | "KeySetView" | "StringBuffer" => Self::Concurrent,
            "PrintStream" | "PrintWriter" => Self::Output,
            "LongAdder" | "DoubleAdder" | "LongAccumulator" | "DoubleAccumulator" => Self::Atomic,
            _ if class.starts_with("Atomic") => Self::Atomic,
            _ if ["Concurrent", "CopyOnWrite", "Blocking", "TransferQueue"].iter().any(|part| class.contains(part)) => {
                Self::Concurrent
            }
            _ => return None,
        })
    }

    pub fn is_collection(self) -> bool {
        matches!(self, Self::Plain | Self::Undeclared | Self::Concurrent)
    }

    pub fn safety(self) -> Safety {
        match self {
            Self::Plain => Safety::Plain,
            Self::Undeclared => Safety::Undeclared,
            _ => Safety::Atomic,
        }
    }
}

impl<'a> Machine<'_, 'a> {
    /// The library class that an object is of, or that its class extends.
    pub(super) fn library_class(&self, object: Term) -> Option<&'a str> {
        let known = self.type_of(object).filter(|known| known.dimensions == 0)?;
        match self.world.class_of(object).filter(|class| !class.is_in_library()) {
            Some(class) => self.world.lookup.base(class).map(|base| base.name),
            None => Some(known.name),
        }
    }

    pub(super) fn family(&self, object: Term) -> Option<Family> {
        Family::of(self.library_class(object)?)
    }

    pub(super) fn library_call(&mut self, call: Call<'_, 'a>) -> Eval<'a> {
        self.work += usize::from(call.name != "add");
        let modelled = match *self.world.terms.form(call.receiver) {
            Form::External(class) => self.static_call(class, call),
            _ => self.lock_call(call),
        };
        match (modelled, self.family(call.receiver)) {
            (Some(result), _) => Ok(result),
            (_, Some(Family::Atomic)) => Ok(self.atomic_call(call)),
            (_, Some(Family::Output)) => {
                self.touch(call.receiver, Hop::Any, true, Safety::Atomic, call.node);
                Ok(call.receiver)
            }
            (_, Some(family)) => self.collection_call(call, family),
            _ if self.heap.members.contains_key(&call.receiver) => self.collection_call(call, Family::Plain),
            _ => self.opaque_call(call),
        }
    }

    /// A call of which nothing is known. It is taken to run its lambdas once and to touch nothing shared.
    pub(super) fn opaque_call(&mut self, call: Call<'_, 'a>) -> Eval<'a> {
        let Call { receiver, name, arguments, node } = call;
        if matches!((name, arguments), ("size" | "length", [])) {
            return Ok(self.size(receiver));
        }
        if let Some(part) = self.heap.get(receiver, name).filter(|_| matches!(name, "getKey" | "getValue")) {
            return Ok(part);
        }
        for &argument in arguments {
            let closure = self.heap.closures.get(&argument).map(|closure| closure.node);
            let is_lost = self.escape(argument) && self.task_kind(self.start.task) != Some(TaskKind::Completer);
            if is_lost || closure.is_some_and(|code| self.world.lookup.is_concurrent(code)) {
                self.world.problem(node.site(), format!("tasks are handed to `{name}`, which is not followed"));
            }
            self.hand_over(argument);
            if closure.is_some() {
                let given = self.unknown(node);
                self.apply(argument, &[given], node)?;
            }
        }
        let advances =
            ["next", "poll", "try", "read", "take", "pop", "random", "nano", "current", "new", "create", "make"];
        let version = self.heap.versions.entry(receiver).or_default();
        *version += u32::from(advances.iter().any(|verb| name.starts_with(verb)));
        // The task is part of the result, since another task that makes the same call may get another object.
        let operands = [&[receiver], arguments, &[self.start.task]].concat();
        Ok(self.world.terms.make(Form::Call(name, operands, *version)))
    }

    /// Notes that code which is not followed may do anything with `value`.
    pub(super) fn hand_over(&mut self, value: Term) {
        self.run.completion.settled |= value == self.start.task;
        self.escape(value);
        self.lose_track(value);
    }

    fn static_call(&mut self, class: &str, call: Call<'_, 'a>) -> Option<Term> {
        let Call { name, arguments, node, .. } = call;
        if let Some(made) =
            Type::from_factory(name).or_else(|| self.type_of(*arguments.first().filter(|_| name == "newSetFromMap")?))
        {
            let collection = self.allocate(node);
            self.world.actual.insert(collection, made);
            return Some(collection);
        }
        match (class, name, arguments) {
            ("Math" | "Integer" | "Long", "min" | "max", &[left, right]) => {
                return Some(self.world.terms.binary(name, left, right));
            }
            (_, "requireNonNull" | "checkNotNull", &[value, ..]) | ("Collections", "unmodifiableList", &[value]) => {
                return Some(value);
            }
            ("List" | "Set", "of", _) | ("Arrays", "asList", _) | ("Collections", "singletonList", _) => {
                return Some(self.list_or_array(arguments, node));
            }
            ("Collections", "addAll", &[list, ref values @ ..]) => {
                let values = self.list_or_array(values, node);
                self.touch_all(list, true, node);
                self.append_all(list, values, node);
            }
            ("System", "arraycopy", &[source, from, target, to, length]) => {
                for (array, start, write) in [(source, from, false), (target, to, true)] {
                    let end = self.world.terms.binary("+", start, length);
                    self.touch_range(array, start, end, write, node);
                }
                self.lose_track(target);
            }
            ("Arrays", "sort" | "parallelSort" | "fill" | "copyOfRange" | "binarySearch", &[array, from, to, ..]) => {
                self.touch_range(array, from, to, !matches!(name, "copyOfRange" | "binarySearch"), node);
            }
            ("Arrays", "copyOf", &[array, length]) => self.touch_range(array, Term::ZERO, length, false, node),
            ("Arrays" | "Collections", "sort" | "parallelSort" | "fill" | "reverse" | "shuffle", &[all, ..]) => {
                self.touch_all(all, true, node)
            }
            ("Collections", "rotate" | "replaceAll" | "copy", &[all, ..]) => self.touch_all(all, true, node),
            ("Arrays" | "Collections", "toString" | "binarySearch" | "max" | "min", &[all, ..]) => {
                self.touch_all(all, false, node)
            }
            _ => return None,
        }
        Some(self.unknown(node))
    }

    fn lock_call(&mut self, call: Call<'_, 'a>) -> Option<Term> {
        let (lock, shared) = match self.world.terms.form(call.receiver) {
            Form::Operation(side @ ("readLock" | "writeLock"), whole) => (whole[0], *side == "readLock"),
            _ => (call.receiver, call.name == "readLock"),
        };
        let class = self.library_class(lock).unwrap_or("");
        match call.name {
            "readLock" | "writeLock" if class != "StampedLock" => {
                return Some(self.world.terms.make(Form::Operation(call.name, vec![lock])));
            }
            "lock" | "lockInterruptibly" | "readLock" | "writeLock" => self.acquire(lock, shared),
            "acquire" | "acquireUninterruptibly" if class == "Semaphore" => self.acquire(lock, false),
            "tryLock" | "tryAcquire" => return Some(self.try_acquire(lock, shared, call)),
            "unlock" | "unlockRead" | "unlockWrite" | "release" => self.release(lock),
            _ => return None,
        }
        Some(self.unknown(call.node))
    }

    fn try_acquire(&mut self, lock: Term, shared: bool, call: Call<'_, 'a>) -> Term {
        let acquired = self.unknown(call.node);
        if self.decide(acquired, call.node, None) {
            self.acquire(lock, shared);
        }
        acquired
    }

    fn atomic_call(&mut self, call: Call<'_, 'a>) -> Term {
        let Call { receiver, name, mut arguments, node } = call;
        let (mut key, mut hop) = (None, Hop::Any);
        if self.library_class(receiver).is_some_and(|class| class.ends_with("Array"))
            && let Some((&index, rest)) = arguments.split_first()
        {
            (key, hop, arguments) = (Some(index), self.slot(receiver, index), rest);
        }
        let result = self.unknown(node);
        match (name, arguments) {
            ("length", []) => return self.size(receiver),
            ("get" | "sum" | "intValue" | "longValue" | "doubleValue" | "getAcquire" | "getOpaque", []) => {
                self.check(receiver, hop, key, result, node)
            }
            ("set" | "lazySet", &[value]) => {
                self.act(receiver, hop, key, value, node);
                self.release(receiver);
            }
            _ => self.touch(receiver, hop, true, Safety::Atomic, node),
        }
        // Only one task wins the swap of a flag, so what it does next is as good as locked.
        match (name, arguments) {
            ("compareAndSet", &[expected, _]) if self.world.terms.is_fixed(expected) => {
                self.try_acquire(receiver, false, call)
            }
            _ => result,
        }
    }
}
