//! What the name and the values of one field look like.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::Mapping;
use crate::record::nested::OUTER;
use crate::record::{json, words_of};
use crate::time::{DateOrder, TimeReader, TimeSettings, spelled_duration};

/// How far into nested objects fields are sought, and how many are kept.
const MAX_DEPTH: usize = 4;
const MAX_FIELDS: usize = 500;
/// How many values are tried as times.
const TIMES_TRIED: usize = 20;
/// A longer text is a description.
const MAX_NAME_BYTES: usize = 200;
/// What stands in for a value that a record lacks.
const BLANKS: [&str; 7] = ["", "-", "NA", "NULL", "None", "Unknown", "NaT"];

pub(super) struct SampledField {
    pub path: String,
    words: Vec<String>,
    /// How many of those are in the last step of the path.
    leaf_words: usize,
    /// Each with the place of its record. Never empty.
    values: Vec<(usize, String)>,
    distinct: BTreeSet<String>,
    holds_times: OnceCell<bool>,
}

/// How well a name fits some hints. The least is best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    /// Whether the hint is only in the name of an object around the field, and the field is not its name or id.
    is_remote: bool,
    place: usize,
    pub hint: &'static str,
    pub is_in_leaf: bool,
}

/// The fields of `objects` that hold single values, in the order in which they first appear.
pub(super) fn collect(objects: &[&str]) -> Vec<SampledField> {
    let mut fields = Vec::new();
    let mut places = HashMap::default();
    for (record, object) in objects.iter().enumerate() {
        visit(object, "", MAX_DEPTH, &mut |path, value| {
            if !places.contains_key(&path) && fields.len() < MAX_FIELDS {
                places.insert(path.clone(), fields.len());
                fields.push(SampledField::new(path.clone()));
            }
            if let Some(&place) = places.get(&path) {
                fields[place].distinct.insert(value.into());
                fields[place].values.push((record, value.into()));
            }
        });
    }
    fields
}

fn visit(object: &str, prefix: &str, depth: usize, found: &mut dyn FnMut(String, &str)) {
    _ = json::members(object, |key, value| match json::scalar(value) {
        Some(text) if !BLANKS.contains(&&*text) => found(format!("{prefix}{key}"), &text),
        None if depth > 1 => visit(value, &format!("{prefix}{key}."), depth - 1, found),
        _ => {}
    });
}

impl SampledField {
    fn new(path: String) -> Self {
        Self {
            words: words_of(&path),
            leaf_words: words_of(path.rsplit('.').next().unwrap_or_default()).len(),
            path,
            values: Vec::new(),
            distinct: BTreeSet::new(),
            holds_times: OnceCell::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.values.len()
    }

    pub fn distinct(&self) -> usize {
        self.distinct.len()
    }

    pub fn distinct_values(&self) -> impl Iterator<Item = &str> {
        self.distinct.iter().map(String::as_str)
    }

    pub fn example(&self) -> &str {
        &self.values[0].1
    }

    pub fn depth(&self) -> usize {
        self.path.matches('.').count()
    }

    /// Whether it belongs to something around the record.
    pub fn is_outer(&self) -> bool {
        self.path.starts_with(OUTER)
    }

    /// The best of `hints` that a word of its name begins with. A very short hint must be the whole word.
    pub fn rank(&self, hints: &'static str) -> Option<Rank> {
        let leaf = self.words.len() - self.leaf_words;
        let is_bare = self.leaf_words == 1 && self.ends_with("id key uid name");
        let ranks = hints.split_whitespace().enumerate().filter_map(|(place, hint)| {
            let fits = |word: &String| word == hint || ((hint.len() > 3 || hint == "end") && word.starts_with(hint));
            let is_whole = hint.strip_prefix('=').is_some_and(|name| self.words == [name]);
            let word = self.words.iter().rposition(|word| is_whole || fits(word))?;
            let is_in_leaf = word >= leaf;
            Some(Rank { is_remote: !(is_in_leaf || (is_bare && word + 1 == leaf)), place, hint, is_in_leaf })
        });
        ranks.min()
    }

    pub fn is_named_like(&self, hints: &'static str) -> bool {
        self.rank(hints).is_some_and(|rank| rank.is_in_leaf)
    }

    /// Whether the last word of its name is one of `words`.
    pub fn ends_with(&self, words: &str) -> bool {
        let is = |last: &String, word: &str| last == word || (word == "id" && last.len() > 4 && last.ends_with("id"));
        self.words.last().is_some_and(|last| words.split_whitespace().any(|word| is(last, word)))
    }

    pub fn is_numeric(&self) -> bool {
        self.distinct.iter().all(|value| value.parse::<f64>().is_ok())
    }

    pub fn holds_times(&self) -> bool {
        *self.holds_times.get_or_init(|| {
            let tried = Vec::from_iter(self.values.iter().filter(|(_, value)| value != "0").take(TIMES_TRIED));
            2 * tried.iter().filter(|(_, value)| read_time(value, "UTC").is_some()).count() > tried.len()
        })
    }

    pub fn holds_durations(&self) -> bool {
        let is_duration = |value: &String| value.parse::<f64>().is_ok() || spelled_duration(value).is_some();
        self.distinct.iter().take(TIMES_TRIED).all(is_duration)
    }

    /// Whether its values read like names, and not like numbers, times, flags or generated ids.
    pub fn holds_names(&self) -> bool {
        let is_id =
            |value: &str| value.len() >= 12 && value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        let is_name =
            |value: &&str| value.len() <= MAX_NAME_BYTES && !is_id(value) && !matches!(*value, "true" | "false");
        2 * self.distinct_values().filter(is_name).count() > self.distinct()
            && !self.is_numeric()
            && !self.holds_times()
    }

    /// Whether each of its values stands beside one value of `other` only, and each of those beside one of its.
    pub fn goes_with(&self, other: &Self) -> bool {
        let theirs = HashMap::from_iter(other.values.iter().map(|(record, value)| (record, value)));
        let pairs =
            BTreeSet::from_iter(self.values.iter().filter_map(|(record, value)| Some((value, theirs.get(record)?))));
        self.distinct() > 1 && pairs.len() == self.distinct() && pairs.len() == other.distinct()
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
