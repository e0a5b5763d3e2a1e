//! What BPMN's elements are.

use roxmltree::Node;

use crate::read::Fault;
use crate::read::xml::{self, child, refusal, tag};

const MAX_NODES: usize = 20_000;
const MAX_NESTING: usize = 32;
const MAX_INCLUSIVE_GATEWAYS: usize = 1000;
/// A larger number of instances is not counted.
const MAX_COUNTED_INSTANCES: i64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A task, a call, or a sub-process whose content is not shown.
    Task,
    /// Of any kind, a transaction included.
    SubProcess,
    Start,
    End,
    Intermediate,
    Boundary,
    Choice,
    Parallel,
    Inclusive,
    Complex,
}

/// The kind of a flow node, or `None` for flows, data, lanes and notes.
pub(super) fn kind(node: Node<'_, '_>) -> Option<Kind> {
    Some(match tag(node) {
        _ if is_container(node) && has_content(node) => Kind::SubProcess,
        "callActivity" | "task" => Kind::Task,
        name if name.ends_with("Task") || is_container(node) => Kind::Task,
        "startEvent" => Kind::Start,
        "endEvent" => Kind::End,
        "intermediateCatchEvent" | "intermediateThrowEvent" => Kind::Intermediate,
        "boundaryEvent" => Kind::Boundary,
        "eventBasedGateway" if node.attribute("eventGatewayType") == Some("Parallel") => Kind::Parallel,
        "exclusiveGateway" | "eventBasedGateway" => Kind::Choice,
        "parallelGateway" => Kind::Parallel,
        "inclusiveGateway" => Kind::Inclusive,
        "complexGateway" => Kind::Complex,
        _ => return None,
    })
}

fn is_container(node: Node<'_, '_>) -> bool {
    matches!(tag(node), "subProcess" | "transaction" | "adHocSubProcess")
}

pub(super) fn has_content(container: Node<'_, '_>) -> bool {
    container.children().any(|node| is_container(node) || kind(node).is_some())
}

/// An activity and the flow nodes within it, without what engines add under `extensionElements`.
pub(super) fn within<'a, 'i>(activity: Node<'a, 'i>) -> impl Iterator<Item = (Node<'a, 'i>, Kind)> {
    let is_own = move |node: &Node<'_, '_>| *node == activity || node.parent().is_some_and(is_container);
    activity.descendants().filter(is_own).filter_map(|node| Some((node, kind(node)?)))
}

pub(super) fn is_event_sub_process(node: Node<'_, '_>) -> bool {
    is_container(node) && is_set(node, "triggeredByEvent")
}

/// Its name, or else its id.
pub(super) fn title(node: Node<'_, '_>) -> String {
    Some(xml::name(node)).filter(|name| !name.is_empty()).unwrap_or_else(|| xml::id(node).into())
}

/// A reference to another element, without the namespace prefix that it may carry.
pub(super) fn unprefixed(reference: &str) -> &str {
    reference.trim().rsplit(':').next().unwrap_or_default()
}

pub(super) fn is_set(node: Node<'_, '_>, attribute: &str) -> bool {
    node.attributes().any(|found| found.name() == attribute && matches!(found.value(), "true" | "1"))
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
    match (child(activity, "standardLoopCharacteristics"), instances(activity)) {
        (_, Some(instances)) if is_set(instances, "isSequential") => Repetition::InSequence,
        (_, Some(_)) => Repetition::InParallel,
        (Some(standard), None) if is_set(standard, "testBefore") => Repetition::InSequence,
        (Some(_), None) => Repetition::OnceOrMore,
        (None, None) => Repetition::Once,
    }
}

/// How many instances of a multi-instance activity run, if the model says.
pub(super) fn instance_count(activity: Node<'_, '_>) -> Option<i64> {
    let count = child(instances(activity)?, "loopCardinality")?.text()?.trim().parse().ok()?;
    ((1..=MAX_COUNTED_INSTANCES).contains(&count) && !may_end_early(activity)).then_some(count)
}

/// Whether a multi-instance activity may end before all its instances have.
pub(super) fn may_end_early(activity: Node<'_, '_>) -> bool {
    instances(activity).is_some_and(|instances| child(instances, "completionCondition").is_some())
        || activity.descendants().any(|node| is_set(node, "terminateMultiInstance"))
}

fn instances<'a, 'i>(activity: Node<'a, 'i>) -> Option<Node<'a, 'i>> {
    child(activity, "multiInstanceLoopCharacteristics")
}

/// Bounds the translation's work and recursion.
pub(super) fn check_size(process: Node<'_, '_>) -> Result<(), Fault> {
    let mut containers = vec![(process, 0)];
    let mut nodes = 0;
    let mut gateways = 0;
    while let Some((container, depth)) = containers.pop() {
        if depth > MAX_NESTING {
            return Err(refusal(container, &format!("is nested over {MAX_NESTING} deep")));
        }
        nodes += container.children().filter_map(kind).count();
        gateways += container.children().filter(|&node| kind(node) == Some(Kind::Inclusive)).count();
        containers.extend(container.children().filter(|&node| is_container(node)).map(|inner| (inner, depth + 1)));
    }
    if nodes > MAX_NODES {
        return Err(refusal(process, &format!("has over {MAX_NODES} elements")));
    }
    if gateways > MAX_INCLUSIVE_GATEWAYS {
        return Err(refusal(process, &format!("has over {MAX_INCLUSIVE_GATEWAYS} inclusive gateways")));
    }
    Ok(())
}
