//! Scenarios in JSON, VipTool's XML and the `.run` text format.

use foldhash::HashMap;
use serde::Deserialize;

use super::{Fault, sections, xml};
use crate::scenario::{Event, Expectation, Scenario};

pub(super) fn read(text: &str) -> Result<Scenario, Fault> {
    match text.trim_start().chars().next() {
        Some('{' | '[') => json(text),
        Some('<') => viptool(text),
        _ => run(text),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `events` and `order`")]
struct JsonScenario {
    events: Vec<JsonEvent>,
    #[serde(default)]
    order: Vec<(Word, Word)>,
    expect: Option<Expectation>,
    #[serde(rename = "name")]
    _name: Option<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `id` and `label`")]
struct JsonEvent {
    id: Word,
    label: Word,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text or a whole number")]
enum Word {
    Text(String),
    Number(i64),
}

impl From<Word> for String {
    fn from(word: Word) -> Self {
        match word {
            Word::Text(text) => text,
            Word::Number(number) => number.to_string(),
        }
    }
}

fn json(text: &str) -> Result<Scenario, Fault> {
    let file: JsonScenario = serde_json::from_str(text).map_err(|error| Fault::new(error.to_string()))?;
    let events = file.events.into_iter().map(|event| Event { id: event.id.into(), label: event.label.into() });
    let order: Vec<(String, String)> = file.order.into_iter().map(|(a, b)| (a.into(), b.into())).collect();
    let arcs = order.iter().map(|(a, b)| (a.as_str(), b.as_str()));
    let scenario = link(events.collect(), arcs, |_, message| Fault::new(message))?;
    Ok(Scenario { expect: file.expect, ..scenario })
}

fn viptool(text: &str) -> Result<Scenario, Fault> {
    let document = xml::parse(text)?;
    let root = document.root_element();
    let lpo = crate::net::sole(root.descendants().filter(|&node| xml::tag(node) == "lpo"));
    let lpo = lpo.ok_or_else(|| xml::fault(root, "a scenario in XML has exactly one <lpo>"))?;
    let events = xml::children(lpo, "event").map(|node| Event { id: xml::id(node).into(), label: xml::name(node) });
    let nodes: Vec<_> = lpo.children().filter(|&node| matches!(xml::tag(node), "lpoArc" | "arc")).collect();
    let arcs = nodes.iter().map(|node| ["source", "target"].map(|end| node.attribute(end).unwrap_or_default()).into());
    link(events.collect(), arcs, |arc, message| xml::fault(nodes[arc], message))
}

fn run(text: &str) -> Result<Scenario, Fault> {
    let [events, items] = sections::split(text, &["run", "log", "po"], [".events", ".arcs"], "JSON, VipTool XML")?;
    let events = events.iter().map(|item| {
        let (id, label) = item.head_and_rest();
        Event { id: id.into(), label: if label.is_empty() { id } else { label }.into() }
    });
    link(events.collect(), items.iter().map(sections::Item::head_and_rest), |arc, message| items[arc].fault(message))
}

/// `fault` places a message about the arc with that index.
fn link<'a>(
    events: Vec<Event>,
    arcs: impl Iterator<Item = (&'a str, &'a str)>,
    fault: impl Fn(usize, String) -> Fault,
) -> Result<Scenario, Fault> {
    let mut index = HashMap::default();
    if let Some((_, event)) = events.iter().enumerate().find(|(i, event)| index.insert(event.id.as_str(), *i).is_some())
    {
        return Err(Fault::new(format!("two events have the id `{}`", event.id)));
    }
    let resolve = |(arc, (from, to)): (usize, (&str, &str))| {
        let dangling = |id| fault(arc, format!("the arc from `{from}` to `{to}` dangles: there is no event `{id}`"));
        let end = |id| index.get(id).copied().ok_or_else(|| dangling(id));
        Ok((end(from)?, end(to)?))
    };
    let order = arcs.enumerate().map(resolve).collect::<Result<_, Fault>>()?;
    Ok(Scenario { events, order, expect: None })
}
