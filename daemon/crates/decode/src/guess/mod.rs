//! Proposes a mapping from a sample of records, for `weir init`. Decoding itself never guesses.

mod choose;
mod field;
mod place;
mod tools;

use serde_json::{Map, Value};

use self::choose::Chooser;
use self::place::Place;
use self::tools::Tool;
use crate::mapping::Role;
use crate::preset::otlp;
use crate::record::nested::Gatherer;
use crate::record::{json, path_steps};
use crate::{Mapping, Preset, Sample};

/// A larger list or object around the records is not searched for fields.
const MAX_INHERITED_BYTES: usize = 1 << 16;

/// What a sample suggests.
#[derive(Debug, Default)]
pub struct Guess {
    /// The settings given, with what they left open filled in as far as the sample allows.
    pub mapping: Mapping,
    /// What the records are called, if they are a known tool's.
    pub origin: Option<&'static str>,
    /// A condition for `where`, if only some of the records are work.
    pub work: Option<&'static str>,
    /// A `rename`, if the activities' names hold more than the step.
    pub rename: Option<&'static str>,
    /// The fields that were chosen.
    pub choices: Vec<Choice>,
    /// What may well be wrong, a sentence each.
    pub doubts: Vec<String>,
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
    /// Whether a flag named it.
    is_given: bool,
}

impl Sample {
    /// The likeliest mapping that agrees with `given`.
    pub fn guess(&self, given: &Mapping) -> Guess {
        let texts = self.records.iter().filter_map(|record| str::from_utf8(record).ok());
        let wrappers = Vec::from_iter(texts.map(|text| text.trim_start_matches('\u{feff}').trim_ascii()));
        let Place { path, preset, tool } = match (&given.records, given.preset) {
            (None, None) => place::find(&wrappers, given, self.names),
            (records, _) => Place { path: records.as_deref().map(path_steps).unwrap_or_default(), ..Place::default() },
        };
        let is_protobuf = self.records.first().is_some_and(|record| otlp::is_protobuf(record));
        let preset = given.preset.or(is_protobuf.then_some(Preset::Otlp)).or(preset);
        let mapping = Mapping { preset, records: (!path.is_empty()).then(|| path.join(".")), ..given.clone() };
        if let Some(preset) = preset {
            return Guess { mapping, origin: Some(preset.records()), ..Guess::default() };
        }

        let mut gatherer = Gatherer::new(&|_, value| value.len() <= MAX_INHERITED_BYTES, Self::RECORDS);
        wrappers.iter().for_each(|wrapper| _ = gatherer.gather(wrapper, &path));
        let objects = Vec::from_iter(gatherer.records.iter().map(String::as_str));
        let mut guess = Guess {
            mapping: mapping.or(tool.map(|tool| tool.mapping(&objects)).unwrap_or_default()),
            origin: tool.map(|tool| tool.name),
            work: tool.and_then(|tool| tool.work),
            rename: tool.filter(|tool| tool.has_tags).map(|_| r"\s*\(.*\)$="),
            ..Guess::default()
        };
        Chooser::new(&objects, self, &mut guess).choose(self.names);
        guess
    }
}

impl Tool {
    /// Its settings, less the fields that no record has.
    fn mapping(&self, objects: &[&str]) -> Mapping {
        let values = |field: &str| {
            let path = path_steps(field);
            Vec::from_iter(objects.iter().filter_map(|object| json::at_path(object, &path)))
        };
        let count = |field: &str| values(field).len();
        let mut settings = Map::new();
        for (key, value) in self.settings.split_whitespace().filter_map(|setting| setting.split_once('=')) {
            let value = if key.ends_with('?') {
                values(value).windows(2).any(|pair| pair[0] != pair[1]).then(|| value.into())
            } else if key.ends_with("_words") {
                Some(Value::from_iter(value.split(',')))
            } else if Role::ALL.iter().any(|role| role.as_str() == key) {
                let commonest = value.rsplit('|').max_by_key(|field| count(field));
                commonest.filter(|field| count(field) > 0).map(Value::from)
            } else {
                Some(value.into())
            };
            settings.extend(value.map(|value| (key.trim_end_matches('?').to_owned(), value)));
        }
        let mut mapping: Mapping = serde_json::from_value(settings.into()).expect("a tool's settings are a mapping's");
        if mapping.start.is_some() && mapping.end.is_some() {
            mapping.duration = None;
        }
        if mapping.status.is_none() && mapping.lifecycle.is_none() {
            mapping.end_words.clear();
            mapping.failed_words.clear();
        }
        mapping
    }
}
