//! Proposes a mapping from a sample of records, for `weir init`. Decoding itself never guesses.

mod field;

use std::cmp::Reverse;

use self::field::SampledField;
use crate::error::quoted;
use crate::mapping::Role;
use crate::preset::otlp;
use crate::record::{DefaultNames, Plan, json, simplified};
use crate::{Mapping, Preset, Sample};

/// Parts of names that suggest a role, best first.
const CASE_HINTS: &[&str] = &[
    "case",
    "correlation",
    "trace",
    "workflow",
    "instance",
    "order",
    "ticket",
    "request",
    "session",
    "run",
    "id",
    "key",
];
const ACTIVITY_HINTS: &[&str] = &["activity", "task", "step", "operation", "action", "stage", "event", "name", "type"];
const RESOURCE_HINTS: &[&str] = &["resource", "worker", "assignee", "employee", "machine", "host", "agent"];
const START_HINTS: &[&str] = &["start", "begin", "began", "from", "open"];
const END_HINTS: &[&str] = &["end", "finish", "complet", "stop", "done", "close", "until"];
const TIME_HINTS: &[&str] = &["time", "date", "stamp", "when", "at", "ts"];
const START_WORDS: &[&str] = &["start", "started", "begin", "began", "running", "enter"];
const END_WORDS: &[&str] =
    &["complete", "completed", "end", "ended", "finish", "finished", "done", "succeeded", "success", "exit"];
const FAILED_WORDS: &[&str] = &["failed", "abort", "ate_abort", "aborted", "fail", "failure", "error"];

/// What a sample suggests.
#[derive(Debug, Default)]
pub struct Guess {
    /// The settings given, with what they left open filled in as far as the sample allows.
    pub mapping: Mapping,
    /// The fields that were chosen.
    pub choices: Vec<Choice>,
    /// The fields that have no role, and so become attributes.
    pub attributes: Vec<String>,
    /// Whether times are written with no zone.
    pub is_zoneless: bool,
}

/// The field that has one role.
#[derive(Debug)]
pub struct Choice {
    /// The key of the setting, such as `case`.
    pub key: &'static str,
    /// The field.
    pub field: String,
    /// One of its values, quoted and cut short.
    pub example: String,
    /// Whether it rests on how the field looks, as opposed to a flag or a usual name.
    pub is_guessed: bool,
}

impl Sample {
    /// The likeliest mapping that agrees with `given`.
    pub fn guess(&self, given: &Mapping) -> Guess {
        let texts = self.records.iter().filter_map(|record| str::from_utf8(record).ok());
        let objects: Vec<&str> = texts.flat_map(unwrapped).collect();
        let is_protobuf = self.records.first().is_some_and(|record| otlp::is_protobuf(record));
        let engine = || objects.iter().find_map(|object| Plan::new(keys(object), given, self.names).suspected_preset);
        let preset = given.preset.or(is_protobuf.then_some(Preset::Otlp)).or_else(engine);
        let mut guess = Guess { mapping: Mapping { preset, ..given.clone() }, ..Guess::default() };
        if preset.is_none() {
            Chooser { fields: field::collect(&objects), records: objects.len(), guess: &mut guess }.choose(self.names);
        }
        guess
    }
}

fn keys(object: &str) -> Vec<String> {
    let mut keys = Vec::new();
    _ = json::members(object, |key, _| keys.push(key.into_owned()));
    keys
}

/// The records that `record` wraps, if it is only a wrapper; otherwise itself.
fn unwrapped(record: &str) -> Vec<&str> {
    let names: Vec<String> = keys(record).iter().map(|key| simplified(key)).collect();
    let may_wrap =
        Preset::recognise(&names).is_none() && !field::collect(&[record]).iter().any(SampledField::holds_times);
    may_wrap.then(|| json::wrapped_list(record)).flatten().unwrap_or_else(|| vec![record])
}

struct Chooser<'a> {
    /// Those not yet chosen.
    fields: Vec<SampledField>,
    records: usize,
    guess: &'a mut Guess,
}

impl Chooser<'_> {
    fn choose(mut self, names: DefaultNames) {
        let paths = self.fields.iter().map(|field| field.path.clone()).collect();
        let plan = Plan::new(paths, &self.guess.mapping, names);
        for &role in Role::ALL {
            // An `id` or a `status` needs no setting: decoding finds it by name, and a wrong match does no harm.
            let is_needed = !matches!(role, Role::Id | Role::Status) || self.guess.mapping.field(role).is_some();
            let place = self.fields.iter().position(|field| Some(field.path.as_str()) == plan.name(role));
            self.take(role, place.filter(|_| is_needed), false);
        }
        self.choose_times();
        if !self.has(Role::Start) {
            let is_lifecycle =
                |field: &SampledField| !field.among(START_WORDS).is_empty() && !field.among(END_WORDS).is_empty();
            self.take(Role::Lifecycle, self.fields.iter().position(is_lifecycle), true);
        }
        let repeats = |field: &SampledField| field.distinct() < field.count() || field.count() < 4;
        let names_steps = |field: &SampledField| repeats(field) && !field.is_numeric() && !field.holds_times();
        let unhinted = self.fields.iter().position(|field| names_steps(field) && field.distinct() > 1);
        self.take(Role::Activity, self.hinted(ACTIVITY_HINTS, names_steps).or(unhinted), true);
        self.take(Role::Case, self.hinted(CASE_HINTS, |field| repeats(field) && !field.holds_times()), true);
        self.take(Role::Resource, self.hinted(RESOURCE_HINTS, repeats), true);
        self.guess.attributes = self.fields.into_iter().map(|field| field.path).collect();
    }

    fn choose_times(&mut self) {
        let pair = [START_HINTS, END_HINTS].map(|hints| self.hinted(hints, SampledField::holds_times));
        let has_end = self.has(Role::End) || self.has(Role::Time);
        if pair[0].is_some() && (has_end || (pair[1].is_some() && pair[1] != pair[0])) && !self.has(Role::Lifecycle) {
            self.take(Role::Start, pair[0], true);
        }
        if !has_end {
            let (role, hints) = if self.has(Role::Start) { (Role::End, END_HINTS) } else { (Role::Time, TIME_HINTS) };
            // A number of ten digits may as well be an id, unless its name says otherwise.
            let any = self.fields.iter().position(|field| field.holds_times() && !field.is_numeric());
            self.take(role, self.hinted(hints, SampledField::holds_times).or(any), true);
        }
    }

    /// The field that most records have, that `suits`, and whose name has the best hint; then the most varied.
    fn hinted(&self, hints: &[&str], suits: impl Fn(&SampledField) -> bool) -> Option<usize> {
        let ranked = self.fields.iter().enumerate().filter_map(|(place, field)| {
            let rank = hints.iter().position(|hint| field.is_named_like(hint))?;
            let is_constant = field.distinct() == 1;
            (2 * field.count() >= self.records && suits(field))
                .then(|| (is_constant, rank, Reverse(field.distinct()), place))
        });
        ranked.min().map(|(.., place)| place)
    }

    fn has(&self, role: Role) -> bool {
        self.guess.mapping.field(role).is_some()
    }

    fn take(&mut self, role: Role, place: Option<usize>, is_guessed: bool) {
        let Some(place) = place.filter(|_| !(is_guessed && self.has(role))) else { return };
        let field = self.fields.remove(place);
        let mapping = &mut self.guess.mapping;
        let path = mapping.field_mut(role).get_or_insert_with(|| field.path.clone()).clone();
        if role == Role::Lifecycle {
            let own = [&mut mapping.start_words, &mut mapping.end_words, &mut mapping.failed_words];
            for (own, words) in own.into_iter().zip([&START_WORDS[1..], &END_WORDS[1..], &FAILED_WORDS[3..]]) {
                if own.is_empty() {
                    *own = field.among(words);
                }
            }
        }
        self.guess.is_zoneless |= matches!(role, Role::Start | Role::End | Role::Time) && field.is_zoneless();
        self.guess.choices.push(Choice {
            key: role.as_str(),
            field: path,
            example: quoted(field.example()),
            is_guessed,
        });
    }
}
