//! What the values of one field look like.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::Mapping;
use crate::record::json;
use crate::time::{DateOrder, TimeReader, TimeSettings};

/// How far into nested objects fields are sought, and how many are kept.
const MAX_DEPTH: usize = 4;
const MAX_FIELDS: usize = 500;
/// How many values are tried as times.
const TIMES_TRIED: usize = 20;

pub(super) struct SampledField {
    pub path: String,
    /// Never empty.
    values: Vec<String>,
    distinct: BTreeSet<String>,
}

/// The fields of `objects` that hold single values, in the order in which they first appear.
pub(super) fn collect(objects: &[&str]) -> Vec<SampledField> {
    let mut fields = Vec::new();
    let mut places = HashMap::default();
    for object in objects {
        visit(object, "", MAX_DEPTH, &mut |path, value| {
            if !places.contains_key(&path) && fields.len() < MAX_FIELDS {
                places.insert(path.clone(), fields.len());
                fields.push(SampledField { path: path.clone(), values: Vec::new(), distinct: BTreeSet::new() });
            }
            if let Some(&place) = places.get(&path) {
                fields[place].distinct.insert(value.to_lowercase());
                fields[place].values.push(value.to_owned());
            }
        });
    }
    fields
}

fn visit(object: &str, prefix: &str, depth: usize, found: &mut dyn FnMut(String, &str)) {
    _ = json::members(object, |key, value| match json::scalar(value) {
        Some(text) if !text.is_empty() => found(format!("{prefix}{key}"), &text),
        None if depth > 1 => visit(value, &format!("{prefix}{key}."), depth - 1, found),
        _ => {}
    });
}

impl SampledField {
    pub fn count(&self) -> usize {
        self.values.len()
    }

    pub fn distinct(&self) -> usize {
        self.distinct.len()
    }

    pub fn example(&self) -> &str {
        &self.values[0]
    }

    pub fn is_numeric(&self) -> bool {
        self.distinct.iter().all(|value| value.parse::<f64>().is_ok())
    }

    /// Those of `words` that are among its values.
    pub fn among(&self, words: &[&str]) -> Vec<String> {
        words.iter().filter(|&&word| self.distinct.contains(word)).map(|&word| word.to_owned()).collect()
    }

    /// Whether a word of its name begins with `hint`, or for a very short hint is it.
    pub fn is_named_like(&self, hint: &str) -> bool {
        let mut spaced = String::new();
        for character in self.path.chars() {
            let begins_word = character.is_uppercase() && spaced.ends_with(char::is_lowercase);
            spaced.extend(begins_word.then_some(' ').into_iter().chain([character]));
        }
        let spaced = spaced.to_lowercase();
        let mut words = spaced.split(|character: char| !character.is_alphanumeric());
        words.any(|word| word == hint || (hint.len() > 2 && word.starts_with(hint)))
    }

    pub fn holds_times(&self) -> bool {
        let tried = &self.values[..self.count().min(TIMES_TRIED)];
        2 * tried.iter().filter(|value| read_time(value, "UTC").is_some()).count() > tried.len()
    }

    pub fn is_zoneless(&self) -> bool {
        read_time(self.example(), "UTC") != read_time(self.example(), "+01:00")
    }
}

/// With the day first or the month first, whichever gives a date.
fn read_time(text: &str, zone: &str) -> Option<weir_schemas::Time> {
    let settings = TimeSettings::new(&Mapping { timezone: Some(zone.into()), ..Mapping::default() }).ok()?;
    let read = |order| TimeReader::new(settings.clone(), Some(order)).read(text).ok();
    read(DateOrder::DayFirst).or_else(|| read(DateOrder::MonthFirst))
}
