//! Place/transition nets in PNML, as ProM, pm4py, WoPeD, PIPE, Yasper, ePNK, TAPAAL and VipTool write it.

use foldhash::{HashMap, HashSet};
use roxmltree::Node;

use super::Fault;
use super::draft::{Draft, Element, role_by_name, tokens};
use super::xml::{self, annotation, child, children, id, refusal, tag};
use crate::net::{Final, Marking, Net, Role, tidy};

pub(super) fn read(root: Node<'_, '_>) -> Result<Net, Fault> {
    let elements = elements(root);
    let tagged = |name| elements.iter().copied().filter(move |&node| tag(node) == name);
    elements.iter().try_for_each(|&node| unsupported(node).map_or(Ok(()), |why| Err(refusal(node, &why))))?;
    // WoPeD draws a sub-process as a transition, and its content as a page with the same id.
    let pages: HashSet<&str> = tagged("page").filter(|&page| child(page, "net").is_some()).map(id).collect();

    let mut draft = Draft::default();
    for node in tagged("place") {
        let repeats_outer_place = !pages.is_empty() && node.parent() != Some(root) && draft.find(id(node)).is_some();
        if !repeats_outer_place {
            add_place(&mut draft, node).map_err(|complaint| refusal(node, &complaint))?;
        }
    }
    let has_log_events = tagged("transition").any(|node| tool_data(node, "logevent").is_some());
    for node in tagged("transition").filter(|&node| !pages.contains(id(node))) {
        let (name, role) = label(node, has_log_events);
        draft.transition(id(node), name, role).map_err(|complaint| refusal(node, &complaint))?;
    }
    add_references(&mut draft, tagged("referencePlace").chain(tagged("referenceTransition")).collect())?;
    for node in tagged("arc") {
        let [source, target] = ["source", "target"].map(|end| node.attribute(end).unwrap_or_default());
        if !pages.contains(source) && !pages.contains(target) {
            let weight = annotation(node, "inscription").or_else(|| node.attribute("weight")).map_or(Ok(1), uncoloured);
            weight.and_then(|weight| draft.arc(source, target, weight)).map_err(|why| refusal(node, &why))?;
        }
    }
    let finals = tagged("finalmarkings").flat_map(|node| children(node, "marking"));
    let finals = finals.map(|node| final_marking(&draft, node)).collect::<Result<Vec<_>, _>>()?;

    let mut net = draft.finish().map_err(|complaint| refusal(root, &complaint))?;
    (net.id, net.name) = (id(root).into(), xml::name(root));
    // Nets from ProM 5 may have several sources and no marking.
    let sources = Some(net.sources()).filter(|sources| sources.len() == 1 || has_log_events).unwrap_or_default();
    if tagged("place").all(|node| annotation(node, "initialMarking").is_none()) {
        net.initial = sources.into_iter().map(|source| (source, 1)).collect();
    }
    // ProM writes a final marking of zeros when it has none.
    let inferred = finals.iter().all(Marking::is_empty).then(|| net.inferred_final()).flatten();
    net.finals = inferred.map_or_else(|| finals.into_iter().map(Final::exactly).collect(), |end| vec![end]);
    drop_complete_suffixes(&mut net);
    Ok(net)
}

/// The children of the net and of all its pages, outer ones first.
fn elements<'a, 'i>(net: Node<'a, 'i>) -> Vec<Node<'a, 'i>> {
    let mut elements: Vec<_> = net.children().filter(Node::is_element).collect();
    let mut next = 0;
    while let Some(&node) = elements.get(next) {
        if matches!(tag(node), "page" | "net") {
            elements.extend(node.children().filter(Node::is_element));
        }
        next += 1;
    }
    elements
}

/// Why an element has a meaning that a place/transition net lacks.
fn unsupported(node: Node<'_, '_>) -> Option<String> {
    let has = |name| child(node, name).is_some();
    let other_than = |name, plain: &[&str]| {
        annotation(node, name).filter(|text| !plain.iter().any(|plain| plain.eq_ignore_ascii_case(text)))
    };
    let feature = match tag(node) {
        "place" | "arc" if has("hlinitialMarking") || has("hlinscription") => "has coloured tokens".to_owned(),
        "place" => (other_than("capacity", &["0"]).map(|limit| format!("has the capacity {limit}")))
            .or_else(|| other_than("type", &["channel"]).map(|kind| format!("has the type `{kind}`")))?,
        "transition" if has("condition") => "has a guard".to_owned(),
        "transition" => (other_than("guard", &["true"]).map(|_| "has a guard".to_owned()))
            .or_else(|| other_than("priority", &["0", "1"]).map(|rank| format!("has the priority {rank}")))
            .or_else(|| other_than("type", &["and"]).map(|kind| format!("has the type `{kind}`")))?,
        "arc" => {
            let kind = other_than("arctype", &["normal"]).or_else(|| other_than("type", &["normal"]))?;
            format!("has the type `{kind}`")
        }
        "inhibitorArc" | "transportArc" | "inputArc" | "outputArc" => "is an arc of a timed net".to_owned(),
        _ => return None,
    };
    Some(format!("{feature}, which a place/transition net cannot express"))
}

fn add_place<'a>(draft: &mut Draft<'a>, node: Node<'a, '_>) -> Result<(), String> {
    let marking = annotation(node, "initialMarking").map_or(Ok(0), uncoloured)?;
    let name =
        if child(node, "name").is_some() || node.has_attribute("name") { xml::name(node) } else { id(node).into() };
    draft.place(id(node), &name, marking)
}

/// A number, or PIPE's list of colours and numbers with tokens of the default colour only.
fn uncoloured(text: &str) -> Result<i64, String> {
    let parts: Vec<&str> = text.split(',').map(str::trim).collect();
    if !parts.len().is_multiple_of(2) || parts[0].starts_with(|c: char| c.is_ascii_digit()) {
        return tokens(text);
    }
    let mut plain = 0;
    for pair in parts.chunks(2) {
        match (pair[0], tokens(pair[1])?) {
            ("Default", count) => plain = count,
            (_, 0) => {}
            (colour, _) => {
                return Err(format!("has coloured tokens (`{colour}`), which a place/transition net cannot express"));
            }
        }
    }
    Ok(plain)
}

fn tool_data<'a, 'i>(node: Node<'a, 'i>, name: &'static str) -> Option<Node<'a, 'i>> {
    children(node, "toolspecific").find_map(|tool| child(tool, name))
}

/// ProM 5 labels a transition by its log event, and leaves silent ones without. ProM 6 gives an activity.
fn label(node: Node<'_, '_>, has_log_events: bool) -> (String, Role) {
    if let Some(name) = tool_data(node, "logevent").and_then(|event| annotation(event, "name")) {
        return (tidy(&name.replace("\\n", " ")), Role::Step);
    }
    let name = xml::name(node);
    let role = match children(node, "toolspecific").find_map(|tool| tool.attribute("activity")) {
        _ if has_log_events || node.attribute("invisible") == Some("true") => Role::Silent,
        Some(activity) if activity.contains("$invisible$") => Role::Silent,
        Some(_) => Role::Step,
        None => role_by_name(&name),
    };
    (name, role)
}

/// A reference is another id for what it refers to, which may be a reference.
fn add_references<'a>(draft: &mut Draft<'a>, references: Vec<Node<'a, '_>>) -> Result<(), Fault> {
    let mut waiting: HashMap<&str, Vec<Node<'a, '_>>> = HashMap::default();
    let target = |node: Node<'a, '_>| node.attribute("ref").unwrap_or_default();
    references.iter().for_each(|&node| waiting.entry(target(node)).or_default().push(node));
    let mut known: Vec<_> = references.iter().filter_map(|&n| Some((target(n), draft.find(target(n))?))).collect();
    while let Some((known_id, element)) = known.pop() {
        for node in waiting.remove(known_id).unwrap_or_default() {
            draft.define(id(node), element).map_err(|complaint| refusal(node, &complaint))?;
            known.push((id(node), element));
        }
    }
    let lost = references.into_iter().find(|&node| waiting.contains_key(target(node)));
    lost.map_or(Ok(()), |node| Err(refusal(node, &format!("refers to `{}`, which leads nowhere", target(node)))))
}

fn final_marking(draft: &Draft<'_>, node: Node<'_, '_>) -> Result<Marking, Fault> {
    let mut marking = Marking::default();
    for entry in children(node, "place") {
        let name = entry.attribute("idref").unwrap_or_default();
        let fault = |complaint: String| xml::fault(entry, format!("the final marking of `{name}` {complaint}"));
        let Some(Element::Place(place)) = draft.find(name) else { return Err(fault("names no place".into())) };
        marking.set(place, xml::content(entry).map_or(Ok(1), tokens).map_err(fault)?);
    }
    Ok(marking)
}

/// ProM's default classifier calls the transition of `pay` `pay+complete`.
fn drop_complete_suffixes(net: &mut Net) {
    const SUFFIX: &str = "+complete";
    let is_visible = |role: Role| !role.is_silent();
    if net.transitions.iter().filter(|t| is_visible(t.role)).all(|t| t.name.to_ascii_lowercase().ends_with(SUFFIX)) {
        for transition in net.transitions.iter_mut().filter(|t| is_visible(t.role)) {
            transition.name.truncate(transition.name.len() - SUFFIX.len());
        }
    }
}
