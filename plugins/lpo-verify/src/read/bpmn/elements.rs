//! What BPMN's elements are, and which of them no net can express.

use roxmltree::Node;

use crate::read::Fault;
use crate::read::xml::{self, child, children, refusal, tag};

const MAX_NODES: usize = 20_000;
const MAX_NESTING: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A task, a call, or a sub-process whose content is not shown.
    Task,
    SubProcess,
    Start,
    End,
    Intermediate,
    Boundary,
    Choice,
    Parallel,
}

/// The kind of a flow node, or `None` for flows, data, lanes and notes.
pub(super) fn kind(node: Node<'_, '_>) -> Option<Kind> {
    Some(match tag(node) {
        "subProcess" if has_content(node) => Kind::SubProcess,
        "subProcess" | "callActivity" | "task" => Kind::Task,
        name if name.ends_with("Task") => Kind::Task,
        "startEvent" => Kind::Start,
        "endEvent" => Kind::End,
        "intermediateCatchEvent" | "intermediateThrowEvent" => Kind::Intermediate,
        "boundaryEvent" => Kind::Boundary,
        "exclusiveGateway" | "eventBasedGateway" => Kind::Choice,
        "parallelGateway" => Kind::Parallel,
        _ => return None,
    })
}

pub(super) fn has_content(container: Node<'_, '_>) -> bool {
    container.children().any(|node| tag(node) == "subProcess" || kind(node).is_some() || unsupported(node).is_some())
}

/// Its name, or else its id.
pub(super) fn title(node: Node<'_, '_>) -> String {
    Some(xml::name(node)).filter(|name| !name.is_empty()).unwrap_or_else(|| xml::id(node).into())
}

/// A reference to another element, which may carry a namespace prefix.
pub(super) fn reference<'a>(node: Node<'a, '_>, attribute: &str) -> Option<&'a str> {
    node.attribute(attribute).and_then(|name| name.rsplit(':').next())
}

pub(super) fn interrupts(boundary: Node<'_, '_>) -> bool {
    !matches!(boundary.attribute("cancelActivity"), Some("false" | "0"))
}

/// How often a boundary event that does not interrupt can fire, if that is a small number.
pub(super) fn firings(boundary: Node<'_, '_>) -> Option<i64> {
    let timer = child(boundary, "timerEventDefinition")?;
    if child(timer, "timeDuration").or_else(|| child(timer, "timeDate")).is_some() {
        return Some(1);
    }
    let (count, _) = child(timer, "timeCycle")?.text()?.trim().strip_prefix('R')?.split_once('/')?;
    count.parse().ok().filter(|count| (1..=100).contains(count))
}

/// How an activity repeats.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Repetition {
    Once,
    OnceOrMore,
    /// Any number of times, one after another.
    InSequence,
    /// Any number of times, side by side.
    InParallel,
}

pub(super) fn repetition(activity: Node<'_, '_>) -> Repetition {
    match (child(activity, "standardLoopCharacteristics"), child(activity, "multiInstanceLoopCharacteristics")) {
        (Some(standard), _) if is_set(standard, "testBefore") => Repetition::InSequence,
        (Some(_), _) => Repetition::OnceOrMore,
        (_, Some(instances)) if is_set(instances, "isSequential") => Repetition::InSequence,
        (_, Some(_)) => Repetition::InParallel,
        (None, None) => Repetition::Once,
    }
}

/// Refuses a process with an element that would be misread, and bounds the translation's work and recursion.
pub(super) fn check(process: Node<'_, '_>) -> Result<(), Fault> {
    let (mut containers, mut nodes) = (vec![(process, 0)], 0);
    while let Some((container, depth)) = containers.pop() {
        if depth > MAX_NESTING {
            return Err(refusal(container, &format!("is nested over {MAX_NESTING} deep")));
        }
        for node in container.children().filter(Node::is_element) {
            if let Some(feature) = unsupported(node) {
                return Err(refusal(node, &format!("is not supported: {feature}")));
            }
            nodes += usize::from(kind(node).is_some());
        }
        containers.extend(children(container, "subProcess").map(|inner| (inner, depth + 1)));
    }
    if nodes > MAX_NODES { Err(refusal(process, &format!("has over {MAX_NODES} elements"))) } else { Ok(()) }
}

fn unsupported(node: Node<'_, '_>) -> Option<&'static str> {
    let has = |name| child(node, name).is_some();
    let is_plural = |name| node.attribute(name).is_some_and(|quantity| quantity.trim() != "1");
    Some(match tag(node) {
        "inclusiveGateway" | "complexGateway" => "model it with exclusive and parallel gateways",
        "eventBasedGateway" if node.attribute("eventGatewayType") == Some("Parallel") => "it waits for all its events",
        "transaction" | "adHocSubProcess" => "model it as a plain sub-process",
        "subProcess" if is_set(node, "triggeredByEvent") => "it is an event sub-process; use a boundary event",
        "subProcess" if repetition(node) == Repetition::InParallel && has_content(node) => {
            "a net cannot tell its parallel instances apart"
        }
        _ if has("compensateEventDefinition") || is_set(node, "isForCompensation") => "it takes part in compensation",
        _ if has("cancelEventDefinition") => "it cancels a transaction",
        _ if has("eventDefinitionRef") => "its event is defined elsewhere; define it in place",
        _ if is_plural("startQuantity") || is_plural("completionQuantity") => "it takes or gives several tokens",
        _ => return None,
    })
}

fn is_set(node: Node<'_, '_>, attribute: &str) -> bool {
    matches!(node.attribute(attribute), Some("true" | "1"))
}
