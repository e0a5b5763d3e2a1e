//! Gives each role the field whose name and values suit it best.

use std::cmp::Reverse;

use super::field::{self, SampledField};
use super::{Choice, Guess};
use crate::error::quoted;
use crate::mapping::Role;
use crate::record::words::{Lifecycles, Outcome, Statuses};
use crate::record::{DefaultNames, Plan, words_of};
use crate::{DurationUnit, Mapping, Sample};

/// Beginnings of words that suggest a role, best first. After `=` comes a whole name.
const CASE_HINTS: &str = "case correlation trace saga workflow process pipeline run execution build order ticket \
                          incident application transaction request session job instance subject key id";
const ACTIVITY_HINTS: &str =
    "activity task step operation action =name stage element job span event name route method type";
const RESOURCE_HINTS: &str = "resource worker assignee employee operator machine host agent";
const STATUS_HINTS: &str = "conclusion result outcome state status phase";
const START_HINTS: &str = "start begin began launch from open enter submit creat";
const END_HINTS: &str = "end finish complet stop done close until exit resolv";
const TIME_HINTS: &str = "time date stamp when at ts";
const DURATION_HINTS: &str = "duration dur elapsed latency took runtime";
/// The last words of names that describe a case or a step, and do not name it.
const DESCRIBES: &str = "status state result url link href version attempt count level host description message msg";

const START_WORDS: &str = "start started starting begin began running enter entered activating";
const END_WORDS: &str = "complete completed end ended finish finished done succeeded success exit exited stop stopped";
const FAILED_WORDS: &str = "failed abort aborted fail failure error errored timeout";
const CANCELLED_WORDS: &str = "cancel cancelled canceled terminated";

/// With fewer values than this, it means nothing that none is repeated.
const FEW: usize = 4;
/// With fewer records than this, they may all be of one run.
const ONE_RUN: usize = 50;

/// 2 if the fields can say when something began and ended, 1 if they hold only some time.
pub(super) fn timing_merit(fields: &[SampledField]) -> u8 {
    let has = |hints, suits: fn(&SampledField) -> bool| {
        fields.iter().any(|field| field.rank(hints).is_some() && suits(field))
    };
    let has_end = has(END_HINTS, SampledField::holds_times);
    let has_time = has_end || has(START_HINTS, SampledField::holds_times) || fields.iter().any(is_time);
    let has_both = (has_end && has(START_HINTS, SampledField::holds_times))
        || has(DURATION_HINTS, SampledField::holds_durations)
        || fields.iter().any(is_lifecycle);
    u8::from(has_time) + u8::from(has_time && has_both)
}

pub(super) fn has_activity(fields: &[SampledField]) -> bool {
    fields.iter().any(|field| field.rank(ACTIVITY_HINTS).is_some() && field.holds_names())
}

pub(super) struct Chooser<'a> {
    /// Those not yet chosen.
    fields: Vec<SampledField>,
    /// How many records a field must be in.
    quorum: usize,
    activity: Option<SampledField>,
    guess: &'a mut Guess,
}

impl<'a> Chooser<'a> {
    pub fn new(objects: &[&str], sample: &Sample, guess: &'a mut Guess) -> Self {
        let quorum = if sample.has_other_lines { objects.len() / 20 } else { objects.len().div_ceil(2) };
        Self { fields: field::collect(objects), quorum, activity: None, guess }
    }

    pub fn choose(mut self, names: DefaultNames) {
        self.take_named(names);
        if self.guess.origin.is_none() {
            self.choose_times();
            if !self.has(Role::Start) && !self.has(Role::Duration) {
                self.take(Role::Lifecycle, self.fields.iter().position(is_lifecycle), true);
            }
            self.choose_status();
            self.choose_activity();
            self.choose_case();
            let is_resource = |field: &SampledField| repeats(field) && !field.ends_with(DESCRIBES) && !field.is_outer();
            self.take(Role::Resource, self.hinted(RESOURCE_HINTS, is_resource), true);
        }
        if self.fields.iter().any(|field| field.path.starts_with("ocel:type:")) {
            self.doubt(
                "this is an object-centric event log (OCEL); flatten it on one object type, so that it has cases",
            );
        }
        self.guess.attributes = self.fields.into_iter().map(|field| field.path).collect();
    }

    /// Takes the fields that a setting or a usual name gives a role.
    fn take_named(&mut self, names: DefaultNames) {
        let paths = self.fields.iter().map(|field| field.path.clone()).collect();
        let plan = Plan::new(paths, &self.guess.mapping, names);
        for &role in Role::ALL {
            let is_named = self.guess.mapping.field(role).is_some();
            let suits = |field: &SampledField| match role {
                _ if is_named => true,
                // Decoding finds these by name, and a wrong match does no harm.
                Role::Id | Role::Status => false,
                // An end may yet be found.
                Role::Duration => false,
                _ if self.guess.origin.is_some() => false,
                Role::Start | Role::End | Role::Time => field.holds_times() || self.guess.mapping.time_format.is_some(),
                _ => true,
            };
            let place =
                self.fields.iter().position(|field| Some(field.path.as_str()) == plan.name(role) && suits(field));
            self.take(role, place, false);
        }
    }

    fn choose_times(&mut self) {
        let is_own_time = |field: &SampledField| field.holds_times() && !field.is_outer();
        let start = self.hinted(START_HINTS, |field| is_own_time(field) && !field.is_named_like(END_HINTS));
        let has_end = self.has(Role::End) || self.hinted(END_HINTS, is_own_time).is_some();
        let duration =
            |chooser: &Self| chooser.hinted(DURATION_HINTS, |field| field.holds_durations() && !field.is_outer());
        let is_clear_start = start.is_some_and(|start| self.fields[start].is_named_like("start begin began"));
        let has_lifecycle = self.has(Role::Lifecycle) || (!has_end && self.fields.iter().any(is_lifecycle));
        if !has_lifecycle && (has_end || duration(self).is_some() || (is_clear_start && self.has(Role::Time))) {
            self.take(Role::Start, start, true);
        }
        if self.has(Role::Start) {
            self.take(Role::End, self.hinted(END_HINTS, is_own_time), true);
        }
        if self.has(Role::Start) && (self.has(Role::End) || duration(self).is_some()) {
            self.drop_unless_given(Role::Time);
        } else if !self.has(Role::End) {
            let hinted = self.hinted(TIME_HINTS, SampledField::holds_times);
            self.take(Role::Time, hinted.or(self.fields.iter().position(is_time)), true);
        }
        if !(has_lifecycle || self.has(Role::Start) && self.has(Role::End)) {
            self.take(Role::Duration, duration(self), true);
        }
        if self.has(Role::Duration) && self.has(Role::Time) {
            self.doubt("the time is taken for the end of the duration; if it is its start, name it as `start`");
        }
    }

    fn choose_status(&mut self) {
        let mapping = self.guess.mapping.clone();
        let outcomes = |field: &SampledField| {
            let mut statuses = Statuses::new(&mapping, true);
            field.distinct_values().map(|word| statuses.read(word)).collect::<Option<Vec<_>>>()
        };
        let is_status = |field: &SampledField| {
            let has_ended =
                |outcomes: Vec<Outcome>| outcomes.iter().any(|outcome| matches!(outcome, Outcome::Ended(_)));
            !field.is_outer() && outcomes(field).is_some_and(has_ended)
        };
        // Without a start or an end, each row may be just a change of state.
        if self.has(Role::Start) || self.has(Role::Duration) || self.has(Role::Lifecycle) {
            self.take(Role::Status, self.hinted(STATUS_HINTS, is_status), true);
        }
    }

    fn choose_activity(&mut self) {
        let names_steps = |field: &SampledField| {
            let is_id = field.ends_with("id key") && !field.is_named_like("activity task step element");
            field.holds_names() && !field.ends_with(DESCRIBES) && !field.is_outer() && !is_id
        };
        let hinted = self.hinted(ACTIVITY_HINTS, |field| names_steps(field) && repeats(field));
        let is_clear = |field: &SampledField| field.is_named_like("activity task step operation =name");
        let varies = |&place: &usize| self.fields[place].distinct() > 1;
        // One run of a pipeline has each name once.
        let unique = self.hinted(ACTIVITY_HINTS, |field| names_steps(field) && is_clear(field)).filter(varies);
        let map_key = self.fields.iter().position(|field| field.path == "outer.key" && field.holds_names());
        let clear = hinted.filter(|place| is_clear(&self.fields[*place]) && varies(place));
        let is_few = self.fields.iter().all(|field| field.count() < ONE_RUN);
        let hinted = clear.or(unique.filter(|_| is_few)).or(map_key).or(hinted.filter(varies)).or(unique).or(hinted);
        let is_common = |field: &SampledField| field.count() >= self.quorum && field.holds_names() && repeats(field);
        let unhinted =
            self.fields.iter().position(|field| is_common(field) && field.distinct() > 1 && !field.ends_with("level"));
        if !self.has(Role::Activity) && hinted.is_none() && unhinted.is_some() {
            self.doubt(
                "no field has a name that suggests the activity, so the first that repeats a few texts is taken",
            );
        }
        self.take(Role::Activity, hinted.or(unhinted), true);
    }

    fn choose_case(&mut self) {
        let names_cases = |field: &SampledField| {
            let goes_with_activity = self.activity.as_ref().is_some_and(|activity| field.goes_with(activity));
            // The id of some object in the record, such as `runner.id`, is that object's.
            let is_repeated_own_id = field.distinct() < field.count() && field.depth() == 0;
            let is_id = field.ends_with("id key uid uuid no nr number ref");
            let is_label = field.ends_with("type kind name") && !field.is_outer();
            !field.holds_times()
                && !field.ends_with(DESCRIBES)
                && !field.is_named_like(DURATION_HINTS)
                && (is_id
                    || (!is_label && field.ends_with(CASE_HINTS) && (field.distinct() > 1 || field.count() < FEW)))
                && !(goes_with_activity && field.count() >= FEW && field.distinct() < field.count())
                && (!is_only_an_id(field) || field.is_outer() || field.path == "kafka.key" || is_repeated_own_id)
        };
        let repeated = self.hinted(CASE_HINTS, |field| names_cases(field) && field.distinct() < field.count());
        let place =
            repeated.filter(|&place| self.fields[place].distinct() > 1).or(self.hinted(CASE_HINTS, names_cases));
        let vague = place.map(|place| &self.fields[place]).filter(|field| is_only_an_id(field) && !field.is_outer());
        if let Some(path) = vague.filter(|_| !self.has(Role::Case)).map(|field| quoted(&field.path)) {
            self.doubt(format!("no field has a name that suggests the case, so {path} is taken"));
        }
        self.take(Role::Case, place, true);
    }

    /// The field that enough records have, that `suits`, and whose name has the best hint; then the most varied.
    fn hinted(&self, hints: &'static str, suits: impl Fn(&SampledField) -> bool) -> Option<usize> {
        let ranked = self.fields.iter().enumerate().filter_map(|(place, field)| {
            let rank = field.rank(hints)?;
            let is_constant = field.distinct() == 1;
            (field.count() >= self.quorum && suits(field)).then(|| {
                (field.path.starts_with("kafka."), is_constant, rank, field.depth(), Reverse(field.distinct()), place)
            })
        });
        ranked.min().map(|(.., place)| place)
    }

    fn has(&self, role: Role) -> bool {
        self.guess.mapping.field(role).is_some()
    }

    /// Takes back a choice that rests on a usual name alone.
    fn drop_unless_given(&mut self, role: Role) {
        if self.guess.choices.extract_if(.., |choice| choice.key == role.as_str() && !choice.is_given).count() > 0 {
            *self.guess.mapping.field_mut(role) = None;
        }
    }

    fn doubt(&mut self, doubt: impl Into<String>) {
        self.guess.doubts.push(doubt.into());
    }

    fn take(&mut self, role: Role, place: Option<usize>, is_guessed: bool) {
        let is_given = self.has(role);
        let Some(place) = place.filter(|_| !(is_guessed && is_given)) else { return };
        let field = self.fields.remove(place);
        let path = self.guess.mapping.field_mut(role).get_or_insert_with(|| field.path.clone()).clone();
        let example = quoted(field.example());
        match role {
            Role::Lifecycle => add_words(&mut self.guess.mapping, &field),
            Role::Duration if field.is_numeric() => self.choose_unit(&field),
            Role::Start | Role::End | Role::Time => self.guess.is_zoneless |= field.is_zoneless(),
            Role::Activity => self.activity = Some(field),
            _ => {}
        }
        self.guess.choices.push(Choice { key: role.as_str(), field: path, example, is_guessed, is_given });
    }

    fn choose_unit(&mut self, field: &SampledField) {
        if self.guess.mapping.duration_unit.or(DurationUnit::in_name(&field.path)).is_none() {
            let has_fractions = field.distinct_values().any(|value| value.contains('.'));
            let unit = if has_fractions { DurationUnit::S } else { DurationUnit::Ms };
            self.guess.mapping.duration_unit = Some(unit);
            self.doubt(format!("nothing gives the unit of {}, so `duration_unit` is a guess", quoted(&field.path)));
        }
    }
}

/// Adds the values of a lifecycle field that are not known, by the word that each ends with.
fn add_words(mapping: &mut Mapping, field: &SampledField) {
    let mut lifecycles = Lifecycles::new(mapping);
    let mut is_unknown = |value: &&str| matches!(lifecycles.read(value).0, weir_schemas::Lifecycle::Other(_));
    let unknown = Vec::from_iter(field.distinct_values().filter(&mut is_unknown));
    let lists = [
        (&mut mapping.start_words, START_WORDS),
        (&mut mapping.end_words, END_WORDS),
        (&mut mapping.failed_words, FAILED_WORDS),
        (&mut mapping.cancelled_words, CANCELLED_WORDS),
    ];
    for (own, words) in lists.into_iter().filter(|(own, _)| own.is_empty()) {
        own.extend(unknown.iter().filter(|value| says(value, words)).map(|value| value.to_lowercase()));
    }
}

fn says(value: &str, words: &str) -> bool {
    words_of(value).last().is_some_and(|last| words.split(' ').any(|word| word == last))
}

fn is_lifecycle(field: &SampledField) -> bool {
    let has = |words| field.distinct_values().any(|value| says(value, words));
    field.distinct() <= 30 && has(START_WORDS) && (has(END_WORDS) || has(FAILED_WORDS))
}

/// A number of ten digits may as well be an id, unless its name says otherwise.
fn is_time(field: &SampledField) -> bool {
    field.holds_times() && (!field.is_numeric() || field.is_named_like(TIME_HINTS))
}

fn is_only_an_id(field: &SampledField) -> bool {
    field.rank(CASE_HINTS).is_some_and(|rank| rank.hint == "id" || rank.hint == "key")
}

fn repeats(field: &SampledField) -> bool {
    field.distinct() < field.count() || field.count() < FEW
}
