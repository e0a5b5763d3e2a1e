//! The answer of `weir lpo`: as JSON, as text, and as a table of events.

use serde::Serialize;
use weir_report::escape;
use weir_report::wording::first_of;

use crate::net::Net;
use crate::scenario::{Firing, Scenario, Verdict};

/// The most events or arcs that a line of text lists.
const MAX_LISTED: usize = 20;

/// A verdict in the user's own ids.
#[derive(Serialize)]
pub(super) struct Answer<'a> {
    executable: bool,
    minimal: bool,
    redundant: Vec<[&'a str; 2]>,
    prefix: Vec<&'a str>,
    blocked: Vec<&'a str>,
    place: Option<&'a str>,
    #[serde(flatten)]
    shortage: Option<Shortage<'a>>,
    process: Process<'a>,
}

#[derive(Serialize)]
struct Shortage<'a> {
    place_id: &'a str,
    tokens: i64,
    needed: i64,
    missing: i64,
    following: Vec<&'a str>,
    short_places: Vec<&'a str>,
    maximal: bool,
}

#[derive(Serialize)]
struct Process<'a> {
    events: Vec<ProcessEvent<'a>>,
    conditions: Vec<Condition<'a>>,
}

#[derive(Serialize)]
struct ProcessEvent<'a> {
    id: Id<'a>,
    transition: &'a str,
}

#[derive(Serialize)]
struct Condition<'a> {
    place: &'a str,
    from: Option<Id<'a>>,
    to: Option<Id<'a>>,
    tokens: i64,
}

/// A silent step that the scenario leaves out has a number, which no event's id can be mistaken for.
#[derive(Serialize)]
#[serde(untagged)]
enum Id<'a> {
    Event(&'a str),
    Silent(usize),
}

impl<'a> Answer<'a> {
    pub fn new(net: &'a Net, scenario: &'a Scenario, verdict: &Verdict) -> Self {
        let places = net.place_names();
        let id = |event: usize| scenario.events[event].id.as_str();
        let ids = |events: &[usize]| events.iter().copied().map(id).collect();
        let blockage = verdict.blockage.as_ref();
        let shortage = blockage.map(|blockage| Shortage {
            place_id: &net.places[blockage.place].id,
            tokens: blockage.tokens,
            needed: blockage.needed,
            missing: blockage.needed - blockage.tokens,
            following: ids(&blockage.following),
            short_places: blockage.short_places.iter().map(|&place| places[place]).collect(),
            maximal: blockage.is_maximal,
        });
        let firings = &verdict.process.firings;
        let firing = |i: usize| firings[i].event.map_or(Id::Silent(i), |event| Id::Event(id(event)));
        let event =
            |(i, f): (usize, &Firing)| ProcessEvent { id: firing(i), transition: &net.transitions[f.transition].id };
        let conditions = verdict.process.conditions.iter().map(|condition| Condition {
            place: places[condition.place],
            from: condition.from.map(firing),
            to: condition.to.map(firing),
            tokens: condition.tokens,
        });
        Self {
            executable: verdict.is_executable(),
            minimal: verdict.is_minimal(),
            redundant: verdict.redundant.iter().map(|&(from, to)| [id(from), id(to)]).collect(),
            prefix: ids(&verdict.prefix),
            blocked: blockage.map(|blockage| ids(&blockage.blocked)).unwrap_or_default(),
            place: blockage.map(|blockage| places[blockage.place]),
            shortage,
            process: Process {
                events: firings.iter().enumerate().map(event).collect(),
                conditions: conditions.collect(),
            },
        }
    }
}

/// The verdict for people. Its first line stands alone.
pub(super) fn text(net: &Net, scenario: &Scenario, verdict: &Verdict) -> String {
    let event = |&event: &usize| match &scenario.events[event] {
        event if event.id == event.label => event.id.clone(),
        event => format!("{} ({})", event.label, event.id),
    };
    let mut lines = Vec::new();
    if let Some(blockage) = &verdict.blockage {
        let (places, tokens, needed) = (net.place_names(), blockage.tokens, blockage.needed);
        let place = places[blockage.place];
        lines.push(format!(
            "not executable: the blocked events need {needed} from place `{place}`, which holds {tokens}"
        ));
        lines.extend(row("prefix", &verdict.prefix, event));
        lines.extend(row("blocked", &blockage.blocked, event));
        lines.extend(row("also next", &blockage.following, event));
        let others: Vec<usize> =
            blockage.short_places.iter().copied().filter(|&other| other != blockage.place).collect();
        lines.extend(row("also short", &others, |&other| places[other].to_owned()));
        lines.extend(
            (!blockage.is_maximal).then(|| "  there are so many faults that the prefix may not be maximal".into()),
        );
    } else if verdict.is_minimal() {
        lines.push("executable, and minimal: the net needs every arc".to_owned());
    } else {
        lines.push("executable, but not minimal: the net can do without any one of the redundant arcs".to_owned());
        lines.extend(row("redundant", &verdict.redundant, |(from, to)| format!("{} -> {}", event(from), event(to))));
    }
    escape::lines(lines)
}

fn row<T>(heading: &str, items: &[T], show: impl Fn(&T) -> String) -> Option<String> {
    (!items.is_empty()).then(|| format!("  {heading:<11}{}", first_of(items.iter().map(show), MAX_LISTED)))
}

weir_schemas::table! {
    /// An event's part in the verdict.
    pub(super) struct EventRow {
        id: String,
        label: String,
        state: String,
        place: Option<String>,
        redundant_after: Vec<String>,
    }
}

pub(super) fn rows(net: &Net, scenario: &Scenario, verdict: &Verdict) -> Vec<EventRow> {
    let row = |event: &crate::scenario::Event| EventRow {
        id: event.id.clone(),
        label: event.label.clone(),
        state: "later".into(),
        place: None,
        redundant_after: Vec::new(),
    };
    let mut rows: Vec<EventRow> = scenario.events.iter().map(row).collect();
    verdict.prefix.iter().for_each(|&event| rows[event].state = "executable".into());
    verdict.redundant.iter().for_each(|&(from, to)| rows[to].redundant_after.push(scenario.events[from].id.clone()));
    if let Some(blockage) = &verdict.blockage {
        let place = net.place_names()[blockage.place];
        blockage.following.iter().for_each(|&event| rows[event].state = "following".into());
        for &event in &blockage.blocked {
            (rows[event].state, rows[event].place) = ("blocked".into(), Some(place.into()));
        }
    }
    rows
}
