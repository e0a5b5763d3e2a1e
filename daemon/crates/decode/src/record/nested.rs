//! Records that lie within a reply: in lists, in maps, or as text in a field.

use std::borrow::Cow;
use std::collections::{BTreeSet, VecDeque};

use foldhash::HashMap;

use super::{json, logfmt};
use crate::error::RecordError;
use crate::limits::{check_count, check_event_bytes};

/// What comes before the name of a field that a record has from those around it.
pub(crate) const OUTER: &str = "outer.";
/// The step of a path that goes to every value of a map.
const EVERY_VALUE: &str = "*";
/// How many lists, objects and texts may lie around a record.
const MAX_DEPTH: usize = 64;
/// How far and how widely [`levels`] looks.
const SEARCH_DEPTH: usize = 6;
const SEARCH_LEVELS: usize = 200;

/// A field of an object around a record.
type Inherited<'a> = (Cow<'a, str>, &'a str);

/// Gathers the records at a path. Lists need no step.
pub(crate) struct Gatherer<'a> {
    /// Whether a field around the records goes with them, given its name and its value.
    inherits: &'a dyn Fn(&str, &str) -> bool,
    /// How many records are enough.
    limit: usize,
    pub records: Vec<String>,
    /// The texts at the path that are no records.
    pub skipped: u64,
    bytes: usize,
}

impl<'g> Gatherer<'g> {
    pub fn new(inherits: &'g dyn Fn(&str, &str) -> bool, limit: usize) -> Self {
        Self { inherits, limit, records: Vec::new(), skipped: 0, bytes: 0 }
    }

    pub fn gather(&mut self, wrapper: &str, path: &[String]) -> Result<(), RecordError> {
        self.walk(wrapper, path, &[], 0)
    }

    fn walk<'a>(
        &mut self,
        value: &'a str,
        path: &[String],
        outer: &[Inherited<'a>],
        depth: usize,
    ) -> Result<(), RecordError> {
        if depth > MAX_DEPTH {
            return Err(RecordError::malformed(format_args!("the records lie over {MAX_DEPTH} deep")));
        }
        match value.as_bytes().first() {
            _ if self.records.len() >= self.limit => Ok(()),
            Some(b'[') => {
                let items = json::items(value).ok_or_else(|| RecordError::malformed("not a JSON array"))?;
                check_count(items.len())?;
                items.into_iter().try_for_each(|item| self.walk(item, path, outer, depth + 1))
            }
            Some(b'{') if path.is_empty() => self.add(value, outer),
            Some(b'{') => self.enter(value, path, outer, depth),
            Some(b'"') => match json::scalar(value).as_deref().and_then(record_in_text) {
                Some(record) => self.walk(&record, path, outer, depth + 1),
                None => {
                    self.skipped += 1;
                    Ok(())
                }
            },
            _ if depth == 0 => Err(RecordError::malformed("not a JSON object")),
            _ => Ok(()),
        }
    }

    fn enter<'a>(
        &mut self,
        object: &'a str,
        path: &[String],
        outer: &[Inherited<'a>],
        depth: usize,
    ) -> Result<(), RecordError> {
        let mut members = Vec::new();
        json::members(object, |key, value| members.push((key, value)))
            .map_err(|error| RecordError::malformed(format_args!("not a JSON object: {error}")))?;
        check_count(members.len())?;
        if path[0] == EVERY_VALUE {
            return members.into_iter().try_for_each(|(key, value)| {
                let mut quoted = String::new();
                json::write_string(&mut quoted, &key);
                self.walk(value, &path[1..], &self.inherit(outer, &[("key".into(), &quoted)]), depth + 1)
            });
        }
        // A key may itself hold dots.
        let steps = |key: &str| key.split('.').count();
        let leads_on = |key: &str| path.get(..steps(key)).is_some_and(|taken| key.split('.').eq(taken));
        let Some(place) = members.iter().position(|(key, _)| leads_on(key)) else { return Ok(()) };
        let (key, value) = members.remove(place);
        self.walk(value, &path[steps(&key)..], &self.inherit(outer, &members), depth + 1)
    }

    /// Of two fields with one name, the `nearer` one counts.
    fn inherit<'a>(&self, further: &[Inherited<'a>], nearer: &[Inherited<'a>]) -> Vec<Inherited<'a>> {
        let nearer = nearer.iter().filter(|(key, value)| *value != "null" && (self.inherits)(key, value));
        let mut seen = BTreeSet::new();
        nearer.chain(further).filter(|(key, _)| seen.insert(key)).cloned().collect()
    }

    fn add(&mut self, record: &str, outer: &[Inherited<'_>]) -> Result<(), RecordError> {
        let mut members = String::new();
        for (key, value) in outer {
            json::write_key(&mut members, &[OUTER, key].concat());
            members.push_str(value);
        }
        self.bytes += record.len() + members.len();
        self.records.push(json::extended(record, &members));
        check_count(self.records.len()).and_then(|()| check_event_bytes(self.bytes))
    }
}

/// The JSON object that a line of text is, or stands for in logfmt.
fn record_in_text(text: &str) -> Option<String> {
    let text = text.trim_ascii();
    let is_json = text.strip_prefix('{').is_some_and(|rest| rest.trim_ascii_start().starts_with('"'));
    if is_json { Some(text.into()) } else { logfmt::to_json(text) }
}

/// Some of the objects at one path.
pub(crate) struct Level {
    pub path: Vec<String>,
    pub objects: Vec<String>,
    /// Whether they stand on their own, in a list, a map or a text, and are not just a part of the object above.
    pub holds_records: bool,
}

/// Every path that leads to objects in `wrappers`, the shortest first, each with up to `limit` of them.
pub(crate) fn levels(wrappers: &[&str], limit: usize) -> Vec<Level> {
    let level = |path: Vec<String>, values: &[&str]| {
        let mut gatherer = Gatherer::new(&|_, _| false, limit);
        values.iter().for_each(|value| _ = gatherer.gather(value, &[]));
        let is_part = path.last().is_some_and(|step| step != EVERY_VALUE);
        let holds_records = !is_part || values.iter().any(|value| value.starts_with(['[', '"']));
        Some(Level { path, objects: gatherer.records, holds_records }).filter(|level| !level.objects.is_empty())
    };
    let mut open = VecDeque::from_iter(level(Vec::new(), wrappers));
    let mut levels = Vec::new();
    while let Some(above) = open.pop_front() {
        let room = if above.path.len() < SEARCH_DEPTH { SEARCH_LEVELS - levels.len() - open.len() - 1 } else { 0 };
        let below = |(step, values): (String, Vec<&str>)| level([&above.path[..], &[step]].concat(), &values);
        open.extend(values_by_step(&above.objects).into_iter().filter_map(below).take(room));
        levels.push(above);
    }
    levels
}

/// The members of `objects` by key, in the order in which they first appear, or all together if those are maps.
fn values_by_step(objects: &[String]) -> Vec<(String, Vec<&str>)> {
    let mut steps: Vec<(String, Vec<&str>)> = Vec::new();
    let mut places = HashMap::default();
    for object in objects {
        _ = json::members(object, |key, value| {
            let place = *places.entry(key.clone()).or_insert(steps.len());
            if place == steps.len() {
                steps.push((key.into_owned(), Vec::new()));
            }
            steps[place].1.push(value);
        });
    }
    if is_map(&steps) { vec![(EVERY_VALUE.into(), steps.into_iter().flat_map(|step| step.1).collect())] } else { steps }
}

/// Whether the keys are data: the values are alike, or the only key looks like an id.
fn is_map(steps: &[(String, Vec<&str>)]) -> bool {
    let keys = |value: &str| match json::items(value) {
        Some(items) => items.first().map(|first| json::keys(first)).unwrap_or_default(),
        None => json::keys(value),
    };
    let hold_objects = steps
        .iter()
        .flat_map(|step| &step.1)
        .all(|value| value.trim_start_matches('[').trim_ascii_start().starts_with('{'));
    match steps {
        _ if !hold_objects => false,
        [(key, _)] => key.contains(|character: char| character.is_ascii_digit() || "-.".contains(character)),
        [(_, first), (_, second), ..] => {
            let first = keys(first[0]);
            let second = BTreeSet::from_iter(keys(second[0]));
            let shared = first.iter().filter(|key| second.contains(*key)).count();
            shared >= 2 && 2 * shared >= first.len().min(second.len())
        }
        [] => false,
    }
}
