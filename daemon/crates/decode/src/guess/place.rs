//! Finds where in a sample the records are, and whose they are.

use super::choose::{has_activity, timing_merit};
use super::field;
use super::tools::{ENVELOPES, TOOLS, Tool};
use crate::record::nested::{self, Level};
use crate::record::{DefaultNames, Plan, json, path_steps, simplified};
use crate::{Mapping, Preset};

/// How many objects of each level are looked at.
const TRIED: usize = 200;

/// Where the records are.
#[derive(Default)]
pub(super) struct Place {
    pub path: Vec<String>,
    pub preset: Option<Preset>,
    pub tool: Option<&'static Tool>,
}

pub(super) fn find(wrappers: &[&str], given: &Mapping, names: DefaultNames) -> Place {
    let levels = nested::levels(wrappers, TRIED);
    let plan = |object: &String| Plan::new(json::keys(object), given, names);
    let are_events = |level: &Level| level.objects.iter().any(|object| plan(object).problem.is_none());
    // A record that is an event by itself may hold anything.
    let top = levels.first().filter(|top| are_events(top) && names_activity(top, given));
    let searched = if top.is_some() { &levels[..1] } else { &levels[..] };
    let recognised = || (given.activity.is_none() && names != DefaultNames::Xes).then(|| recognise(searched)).flatten();
    recognised().unwrap_or_else(|| Place { path: likeliest(searched, given), ..Place::default() })
}

/// Whether some object has the activity that the user named, if they named one.
fn names_activity(level: &Level, given: &Mapping) -> bool {
    let Some(path) = given.activity.as_deref().map(path_steps) else { return true };
    level.objects.iter().any(|object| json::at_path(object, &path).is_some())
}

fn recognise(levels: &[Level]) -> Option<Place> {
    let keys = |level: &Level| Vec::from_iter(level.objects.iter().map(|object| simple_keys(object)));
    let keyed = Vec::from_iter(levels.iter().map(|level| (level, keys(level))));
    let engine = keyed.iter().find_map(|(level, objects)| {
        let is_otlp =
            objects.iter().any(|keys| has_all(keys, "scopespans") || has_all(keys, "instrumentationlibraryspans"));
        let preset = objects.iter().find_map(|keys| Preset::recognise(keys)).or(is_otlp.then_some(Preset::Otlp))?;
        // A history is one record, and so are the spans of all resources.
        let path = match preset {
            Preset::Temporal => &[],
            _ if is_otlp => &level.path[..level.path.len().saturating_sub(1)],
            _ => &level.path[..],
        };
        Some(Place { path: path.to_vec(), preset: Some(preset), tool: None })
    });
    engine.or_else(|| {
        TOOLS.iter().find_map(|tool| {
            let own = keyed.iter().filter(|(_, objects)| objects.iter().any(|keys| has_all(keys, tool.keys)));
            let (level, _) = own.rev().max_by_key(|(_, objects)| objects.len())?;
            Some(Place { path: level.path.clone(), preset: None, tool: Some(tool) })
        })
    })
}

/// The path to the records that say most about time, and of those to the outermost that name an activity.
fn likeliest(levels: &[Level], given: &Mapping) -> Vec<String> {
    let rate = |level: &Level| {
        let level = opened(level, levels);
        let objects = Vec::from_iter(level.objects.iter().map(String::as_str));
        let fields = field::collect(&objects);
        let has_named = names_activity(level, given);
        let merit = timing_merit(&fields);
        ((has_named, merit > 0 && objects.len() > 1, merit, has_activity(&fields)), level.path.clone())
    };
    let rated = levels.iter().filter(|level| level.holds_records).map(rate);
    rated.rev().max_by_key(|(rating, _)| *rating).map(|(_, path)| path).unwrap_or_default()
}

/// The level inside `level` if that is only an envelope, and otherwise itself.
fn opened<'a>(level: &'a Level, levels: &'a [Level]) -> &'a Level {
    let is_envelope = |keys: &str| level.objects.iter().any(|object| has_all(&simple_keys(object), keys));
    let inner = ENVELOPES.iter().find(|(keys, _)| is_envelope(keys)).and_then(|(_, key)| {
        levels
            .iter()
            .find(|inner| inner.path.split_last().is_some_and(|(last, path)| last == key && path == level.path))
    });
    inner.map_or(level, |inner| opened(inner, levels))
}

fn simple_keys(object: &str) -> Vec<String> {
    json::keys(object).iter().map(|key| simplified(key)).collect()
}

fn has_all(keys: &[String], wanted: &str) -> bool {
    wanted.split(' ').all(|wanted| keys.iter().any(|key| key == wanted))
}
