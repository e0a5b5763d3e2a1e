//! Follows the data through a recording: where each value came from, and which requests carry it.

use std::collections::HashMap;

use crate::fields::{self, Field, Part};
use crate::message::Exchange;
use crate::names::{self, is_number, looks_generated};

/// Of the values with one text, only the latest are considered.
const CANDIDATES: usize = 64;

/// An index into [`Flow::values`].
pub type ValueId = usize;

/// One id, token or other datum. Two that are the same text by chance are two values.
#[derive(Debug)]
pub struct Value {
    /// Where it first came.
    pub field: Field,
    /// The exchange in which it first came.
    pub origin: usize,
    /// Whether that was in the reply. If not, the client chose it.
    pub is_handed_out: bool,
    pub is_secret: bool,
    /// Whether the same request took it more than once, so that it need not be unique.
    pub is_reused: bool,
    /// The exchanges whose requests have it.
    pub carriers: Vec<usize>,
    subject: Option<String>,
    is_in_a_path: bool,
}

/// A value in a request.
#[derive(Debug)]
pub struct Use {
    pub field: Field,
    pub value: ValueId,
    /// Whether it is a small number that may equal that id by chance.
    pub is_guess: bool,
}

#[derive(Debug)]
pub struct Flow<'a> {
    pub exchanges: Vec<&'a Exchange>,
    pub values: Vec<Value>,
    /// For each exchange.
    pub uses: Vec<Vec<Use>>,
    /// For each exchange, what its reply was first to give.
    pub handed_out: Vec<Vec<ValueId>>,
    by_text: HashMap<String, Vec<ValueId>>,
}

impl Value {
    /// Whether a second run probably needs another.
    pub fn is_likely_unique(&self) -> bool {
        let Field { name, value, .. } = &self.field;
        let is_named_so = !self.field.is_segment() && (names::is_often_unique(name) || self.is_in_a_path);
        !self.is_reused && (looks_generated(value) || is_named_so)
    }

    /// Whether it stands for something that requests work on.
    pub fn names_an_entity(&self) -> bool {
        let Field { name, value, .. } = &self.field;
        let is_id = if self.field.is_segment() { is_number(value) } else { names::is_identifier(name) };
        !self.is_secret && (self.is_handed_out || is_id || self.is_likely_unique())
    }
}

impl<'a> Flow<'a> {
    /// Fields called `key` count as ids.
    pub fn new(exchanges: Vec<&'a Exchange>, key: &str) -> Self {
        let mut flow =
            Self { exchanges, values: Vec::new(), uses: Vec::new(), handed_out: Vec::new(), by_text: HashMap::new() };
        for at in 0..flow.exchanges.len() {
            let Exchange { request, reply, .. } = flow.exchanges[at];
            let uses = fields::of_request(request).into_iter().map(|field| flow.follow(field, at, key)).collect();
            flow.uses.push(uses);
            let given = if reply.is_success() { fields::of_reply(reply) } else { Vec::new() };
            let handed_out = given.into_iter().filter_map(|field| flow.hand_out(field, at, key)).collect();
            flow.handed_out.push(handed_out);
        }
        flow
    }

    /// The method and the path without its ids: alike for two requests to one endpoint.
    pub fn endpoint(&self, at: usize) -> Vec<&str> {
        let word = |used: &'_ Use| !self.values[used.value].names_an_entity();
        let segments = self.uses[at].iter().filter(|used| used.field.is_segment());
        let segments = segments.map(|used| if word(used) { used.field.value.as_str() } else { "" });
        [self.exchanges[at].request.method.as_str()].into_iter().chain(segments).collect()
    }

    fn follow(&mut self, field: Field, at: usize, key: &str) -> Use {
        let (value, is_guess) = match self.earlier(&field, key) {
            Some((earlier, _)) if self.is_chosen_again(earlier, &field, at) => {
                let again = self.add(field.clone(), at, field.subject());
                self.values[earlier].is_reused = true;
                self.values[again].is_reused = true;
                (again, false)
            }
            Some(found) => found,
            None => (self.add(field.clone(), at, field.subject()), false),
        };
        let known = &mut self.values[value];
        known.is_secret |= field.is_secret() && !field.is_called(key);
        known.is_in_a_path |= field.is_segment();
        if known.carriers.last() != Some(&at) {
            known.carriers.push(at);
        }
        Use { field, value, is_guess }
    }

    /// The value that a request's field repeats, and whether that is a guess.
    fn earlier(&self, field: &Field, key: &str) -> Option<(ValueId, bool)> {
        let candidates = || self.by_text.get(&field.value).into_iter().flatten().rev().take(CANDIDATES).copied();
        if looks_generated(&field.value) || !is_number(&field.value) {
            return candidates().next().map(|value| (value, false));
        }
        let subject = field.subject();
        let of_its_kind = candidates().find(|&value| subject.is_some() && self.values[value].subject == subject);
        let may_refer = field.is_segment() || field.is_called(key) || names::is_reference(&field.name);
        let any_id = || candidates().find(|&value| may_refer && self.values[value].names_an_entity());
        of_its_kind.map(|value| (value, false)).or_else(|| Some((any_id()?, true)))
    }

    /// Whether a request succeeded as an earlier one did with this value, as when each test makes its own "alice".
    fn is_chosen_again(&self, earlier: ValueId, field: &Field, at: usize) -> bool {
        let earlier = &self.values[earlier];
        let [then, now] = [earlier.origin, at].map(|at| self.exchanges[at]);
        let is_datum = field.part == Part::Body && !field.is_secret() && !earlier.is_handed_out;
        let is_same_request = now.request.method == "POST" && then.request.path() == now.request.path();
        is_datum && is_same_request && earlier.origin != at && earlier.field.place == field.place && now.wrote()
    }

    /// The new value in a reply's field, if it is one that a client could send back.
    fn hand_out(&mut self, field: Field, at: usize, key: &str) -> Option<ValueId> {
        let known = self.by_text.get(&field.value).map_or(&[][..], Vec::as_slice);
        let is_id = names::is_identifier(&field.name) || field.is_called(key) || field.is_segment();
        let mut subject = field.subject();
        if field.is_cookie() {
            return self.hand_out_cookie(field, at);
        } else if looks_generated(&field.value) || !is_number(&field.value) {
            // The words of a redirect's path are no ids, and neither is a whole reply of "ok".
            let is_word = field.is_segment() || field.place == "text";
            let is_wanted = looks_generated(&field.value) || ((is_id || field.is_secret()) && !is_word);
            if !is_wanted || !known.is_empty() {
                return None;
            }
        } else {
            let is_word = |used: &&Use| used.field.is_segment() && !self.values[used.value].names_an_entity();
            let words = self.uses[at].iter().filter(is_word);
            let subjects = Vec::from_iter(words.map(|used| names::subject(&used.field.value)));
            subject = subject.or_else(|| subjects.last()?.clone());
            let is_alike = |value: &ValueId| self.values[*value].subject == subject;
            let is_echo = self.uses[at].iter().any(|used| used.field.value == field.value && is_alike(&used.value));
            // Where each test has an empty database, each makes its own number 1.
            let is_created = self.exchanges[at].wrote() && subjects.contains(&subject);
            let seen = known.iter().rev().take(CANDIDATES).find(|value| is_alike(value));
            if !is_id || is_echo || seen.is_some_and(|&seen| !is_created || self.values[seen].origin == at) {
                return None;
            }
        }
        let value = self.add(field, at, subject);
        self.values[value].is_handed_out = true;
        self.values[value].is_secret &= !self.values[value].field.is_called(key);
        Some(value)
    }

    /// A cookie that is only renewed stays one value, or else every request would need all those before it.
    fn hand_out_cookie(&mut self, field: Field, at: usize) -> Option<ValueId> {
        let uses = &self.uses[at];
        let is_login = uses.iter().any(|used| used.field.part == Part::Body && used.field.is_secret());
        let renewed = uses.iter().find(|used| used.field.place == field.place && !is_login).map(|used| used.value);
        if let Some(renewed) = renewed {
            self.by_text.entry(field.value).or_default().push(renewed);
            return None;
        }
        let value = self.add(field, at, None);
        self.values[value].is_handed_out = true;
        Some(value)
    }

    fn add(&mut self, field: Field, origin: usize, subject: Option<String>) -> ValueId {
        self.by_text.entry(field.value.clone()).or_default().push(self.values.len());
        self.values.push(Value {
            is_secret: field.is_secret(),
            field,
            origin,
            is_handed_out: false,
            is_reused: false,
            carriers: Vec::new(),
            subject,
            is_in_a_path: false,
        });
        self.values.len() - 1
    }
}
