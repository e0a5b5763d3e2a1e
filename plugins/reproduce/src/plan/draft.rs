//! Chooses the recorded requests of a race, and moves those of other tests onto one entity.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::flow::{Flow, ValueId};
use crate::race::MAX_STEPS;

/// A value that more writes than this carry is a fixture of the whole suite, and those writes are other tests'.
const FIXTURE_WRITES: usize = 12;
const MAX_READS: usize = 10;

/// A recorded request, and its value of the key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occurrence {
    pub at: usize,
    pub entity: ValueId,
}

/// The exchanges to send again.
#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    pub entity: ValueId,
    pub before: Vec<usize>,
    pub together: [usize; 2],
    pub after: Vec<usize>,
    /// If the two are one request, whether the second has unique data of its own, such as another e-mail address.
    pub is_varied: bool,
    /// Values of other tests, and those that stand in for them.
    stand_ins: HashMap<ValueId, ValueId>,
    /// Exchanges of other tests whose work another does.
    replaced: HashSet<usize>,
}

/// How much of its own test comes with a request that is moved onto another entity.
#[derive(Clone, Copy, PartialEq)]
pub enum SetUp {
    /// All earlier writes.
    Whole,
    /// Only what makes its values.
    Least,
}

/// The earlier exchanges that a request builds on: those that made its values, and those that wrote to them.
pub fn set_up_of(flow: &Flow<'_>, request: Occurrence) -> BTreeSet<usize> {
    let mut steps = BTreeSet::new();
    let mut open = vec![request.at];
    // A shared user also writes to the entities of other tests.
    let is_elsewhere = |at: usize| {
        let values = || flow.uses[at].iter().map(|used| used.value).chain(flow.handed_out[at].iter().copied());
        let is_own = |value| flow.uses[request.at].iter().any(|used| used.value == value);
        let mut entities = values().filter(|&value| is_sibling(flow, value, request.entity)).peekable();
        entities.peek().is_some() && !entities.any(is_own)
    };
    while let Some(step) = open.pop().filter(|_| steps.len() <= MAX_STEPS) {
        let used = || flow.uses[step].iter().map(|used| used.value);
        let made = flow.handed_out[step].iter().copied().filter(|_| flow.exchanges[step].wrote());
        let writes = used().chain(made).flat_map(|value| writes_to(flow, value, request.entity));
        for earlier in used().filter_map(|value| maker(flow, value)).chain(writes.filter(|&at| !is_elsewhere(at))) {
            if earlier < request.at && steps.insert(earlier) {
                open.push(earlier);
            }
        }
    }
    steps
}

/// The exchange without which the value would not exist.
pub fn maker(flow: &Flow<'_>, value: ValueId) -> Option<usize> {
    let value = &flow.values[value];
    let is_created = value.names_an_entity() && flow.exchanges[value.origin].wrote();
    (value.is_handed_out || is_created).then_some(value.origin)
}

fn writes_to(flow: &Flow<'_>, value: ValueId, entity: ValueId) -> Vec<usize> {
    let writes = flow.values[value].carriers.iter().copied().filter(|&at| flow.exchanges[at].wrote());
    let is_own = flow.values[value].names_an_entity() && writes.clone().nth(FIXTURE_WRITES).is_none();
    if value == entity || is_own { writes.take(MAX_STEPS).collect() } else { Vec::new() }
}

impl Draft {
    /// Puts both requests on the entity of the one at index `host`.
    pub fn new(flow: &Flow<'_>, pair: [Occurrence; 2], host: usize, set_up: SetUp) -> Self {
        let mut draft = Self {
            entity: pair[host].entity,
            before: set_up_of(flow, pair[host]).into_iter().collect(),
            together: pair.map(|request| request.at),
            after: Vec::new(),
            is_varied: false,
            stand_ins: HashMap::new(),
            replaced: HashSet::new(),
        };
        if pair[0] != pair[1] {
            let steps = draft.move_in(flow, pair[1 - host], set_up, &draft.before.clone());
            draft.before.extend(steps);
        }
        draft
    }

    /// Adds a request that follows the two.
    pub fn add_after(&mut self, flow: &Flow<'_>, request: Occurrence) {
        let set_up = if flow.exchanges[request.at].request.is_read() { SetUp::Least } else { SetUp::Whole };
        let steps = self.move_in(flow, request, set_up, &self.steps());
        self.after.extend(steps.into_iter().chain([request.at]));
    }

    /// Adds one read from each endpoint that shows the entity or what these requests make, except `victim`'s.
    pub fn add_reads(&mut self, flow: &Flow<'_>, key: &str, victim: Option<usize>) {
        let mut endpoints = HashSet::<Vec<&str>>::from_iter(victim.map(|at| flow.endpoint(at)));
        let steps = self.steps();
        let is_read = |&at: &usize| flow.exchanges[at].request.is_read() && flow.exchanges[at].reply.is_success();
        for at in (0..flow.exchanges.len()).filter(is_read) {
            if self.after.len() == MAX_READS || endpoints.contains(&flow.endpoint(at)) {
                continue;
            }
            let uses = || flow.uses[at].iter();
            let is_made_here = |value: ValueId| {
                flow.values[value].names_an_entity() && maker(flow, value).is_some_and(|maker| steps.contains(&maker))
            };
            let entity = uses().find(|used| used.field.is_called(key) || is_sibling(flow, used.value, self.entity));
            let mut with_read = self.clone();
            if let Some(entity) = entity {
                with_read.stand_in(flow, entity.value, self.entity);
            } else if !uses().any(|used| is_made_here(self.resolve(used.value))) {
                continue;
            }
            if with_read.makers_of(flow, at, &steps).is_empty() {
                with_read.after.push(at);
                endpoints.insert(flow.endpoint(at));
                *self = with_read;
            }
        }
    }

    /// The same, with the second copy of its request varied.
    pub fn varied(&self) -> Self {
        Self { is_varied: true, ..self.clone() }
    }

    pub fn steps(&self) -> Vec<usize> {
        [&self.before[..], &self.together, &self.after].concat()
    }

    /// The value that is sent where the recording has `value`.
    pub fn resolve(&self, value: ValueId) -> ValueId {
        self.stand_ins.get(&value).copied().unwrap_or(value)
    }

    /// Moves a request onto the entity, and gives the exchanges that it needs beyond those `sent` before it.
    fn move_in(&mut self, flow: &Flow<'_>, request: Occurrence, set_up: SetUp, sent: &[usize]) -> Vec<usize> {
        self.stand_in(flow, request.entity, self.entity);
        let mut steps = BTreeSet::new();
        let mut unmatched = sent.to_vec();
        unmatched.retain(|&at| self.carries_entity(flow, at));
        for step in set_up_of(flow, request).into_iter().filter(|step| !sent.contains(step)) {
            let twin = unmatched.iter().position(|&at| flow.endpoint(at) == flow.endpoint(step));
            match twin.filter(|_| request.entity != self.entity && self.carries_entity(flow, step)) {
                Some(twin) => self.replace(flow, step, unmatched.remove(twin)),
                None if set_up == SetUp::Whole => _ = steps.insert(step),
                None => {}
            }
        }
        steps.retain(|step| !self.replaced.contains(step));
        for step in steps.clone().into_iter().chain([request.at]) {
            steps.extend(self.makers_of(flow, step, sent));
        }
        steps.into_iter().collect()
    }

    fn carries_entity(&self, flow: &Flow<'_>, at: usize) -> bool {
        flow.uses[at].iter().any(|used| self.resolve(used.value) == self.entity)
    }

    /// The exchanges that make the values of a request, and theirs in turn, unless they are `sent` anyway.
    fn makers_of(&self, flow: &Flow<'_>, at: usize, sent: &[usize]) -> BTreeSet<usize> {
        let mut makers = BTreeSet::new();
        let mut open = vec![at];
        while let Some(step) = open.pop().filter(|_| makers.len() <= MAX_STEPS) {
            let values = flow.uses[step].iter().map(|used| self.resolve(used.value));
            for maker in values.filter(|&value| value != self.entity).filter_map(|value| maker(flow, value)) {
                if maker != at && !sent.contains(&maker) && makers.insert(maker) {
                    open.push(maker);
                }
            }
        }
        makers
    }

    /// Has `ours` stand in for `theirs`. Where both were made alike, so do their owners, tokens and other belongings.
    fn stand_in(&mut self, flow: &Flow<'_>, theirs: ValueId, ours: ValueId) {
        if theirs == ours || theirs == self.entity || self.stand_ins.contains_key(&theirs) {
            return;
        }
        self.stand_ins.insert(theirs, ours);
        let Some((their_maker, our_maker)) = maker(flow, theirs).zip(maker(flow, ours)) else { return };
        if is_sibling(flow, theirs, ours) && !self.together.contains(&their_maker) {
            self.replace(flow, their_maker, our_maker);
        }
    }

    fn replace(&mut self, flow: &Flow<'_>, theirs: usize, ours: usize) {
        if theirs == ours || self.replaced.len() > MAX_STEPS || !self.replaced.insert(theirs) {
            return;
        }
        let values_of = |at: usize| {
            let sent = flow.uses[at].iter().map(|used| ((false, &used.field.place), used.value));
            let given = flow.handed_out[at].iter().map(|&value| ((true, &flow.values[value].field.place), value));
            sent.chain(given)
        };
        let our_values: HashMap<_, _> = values_of(ours).collect();
        for (place, value) in values_of(theirs) {
            let own = &flow.values[value];
            // What the race has already, such as a fixture, stays itself.
            let is_ours = self.before.contains(&own.origin);
            if let Some(&ours) = our_values.get(&place).filter(|_| (own.names_an_entity() || own.is_secret) && !is_ours)
            {
                self.stand_in(flow, value, self.resolve(ours));
            }
        }
    }
}

/// Whether two values came from the same place of the same endpoint.
fn is_sibling(flow: &Flow<'_>, one: ValueId, other: ValueId) -> bool {
    let [one, other] = [one, other].map(|value| &flow.values[value]);
    one.field.place == other.field.place
        && one.is_handed_out == other.is_handed_out
        && flow.endpoint(one.origin) == flow.endpoint(other.origin)
}
