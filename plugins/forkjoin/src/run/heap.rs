//! What a run knows of objects.

use std::rc::Rc;

use foldhash::HashMap;

use super::Frame;
use super::streams::Stream;
use super::term::{Term, Terms};
use crate::java::Node;

/// The field through which an inner class reaches its outer object, and a local class its captured variables.
pub const OUTER: &str = "this$0";
/// The field in which an adapted task keeps its lambda.
pub const BODY: &str = "this$body";
/// The field in which a `CountedCompleter` keeps its completer.
pub const COMPLETER: &str = "this$completer";

#[derive(Clone, Default)]
pub struct Heap<'a> {
    pub fields: HashMap<(Term, &'a str), Stored>,
    /// The members of each array and collection whose members are all known, with their indices or keys.
    pub members: HashMap<Term, Vec<(Term, Term)>>,
    pub closures: HashMap<Term, Rc<Closure<'a>>>,
    pub streams: HashMap<Term, Stream<'a>>,
    /// How often each library object has been changed.
    pub versions: HashMap<Term, u32>,
}

#[derive(Clone, Copy)]
pub struct Stored {
    pub value: Term,
    /// Whether no code changes the field after construction.
    pub stable: bool,
}

/// A lambda or method reference, with the variables around it.
pub struct Closure<'a> {
    pub node: Node<'a>,
    pub frame: Frame<'a>,
    /// What stands before the `::` of a method reference.
    pub receiver: Option<Term>,
}

impl<'a> Heap<'a> {
    pub fn set(&mut self, object: Term, field: &'a str, value: Term) {
        self.fields.insert((object, field), Stored { value, stable: true });
    }

    pub fn get(&self, object: Term, field: &'a str) -> Option<Term> {
        self.fields.get(&(object, field)).map(|stored| stored.value)
    }

    /// The fields of `object`, by name.
    pub fn fields_of(&self, object: Term) -> Vec<(&'a str, Term)> {
        let own = self.fields.iter().filter(|(key, _)| key.0 == object);
        let mut fields: Vec<_> = own.map(|(key, stored)| (key.1, stored.value)).collect();
        fields.sort_unstable();
        fields
    }

    /// Forgets the initial values, such as `false`, that another task may have replaced in objects other than `own`.
    pub fn forget_initial_values(&mut self, terms: &Terms<'_>, own: Term) {
        self.fields.retain(|key, stored| key.0 == own || stored.stable || !terms.is_fixed(stored.value));
    }

    /// The objects and values that can be reached from `start`, itself included, in a fixed order.
    pub fn reachable(&self, start: Term) -> Vec<Term> {
        let mut all = indexmap::IndexSet::<Term, foldhash::fast::RandomState>::from_iter([start]);
        let mut next = 0;
        while let Some(&object) = all.get_index(next) {
            all.extend(self.fields_of(object).into_iter().map(|field| field.1));
            all.extend(self.members.get(&object).into_iter().flatten().map(|member| member.1));
            if let Some(closure) = self.closures.get(&object) {
                all.extend(closure.frame.locals.iter().map(|local| local.value).chain(closure.receiver));
            }
            next += 1;
        }
        all.into_iter().collect()
    }
}
