//! What events throw and catch.

use roxmltree::Node;

use super::elements::{is_set, unprefixed};
use crate::read::xml::{child, children, id, tag};

/// A timer that may fire more often than this is taken to fire any number of times.
const MAX_COUNTED_FIRINGS: i64 = 100;

/// What an event throws or catches. A catch without a code takes any.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Thrown<'a> {
    /// It ends its own scope.
    Termination,
    /// It ends the whole process, as Flowable's `terminateAll` does.
    Abortion,
    Cancellation,
    Error(Option<&'a str>),
    Escalation(Option<&'a str>),
}

impl<'a> Thrown<'a> {
    pub fn by(event: Node<'a, '_>) -> Option<Self> {
        let definition = definition(event)?;
        Some(match tag(definition) {
            "terminateEventDefinition" if is_set(definition, "terminateAll") => Self::Abortion,
            "terminateEventDefinition" => Self::Termination,
            "cancelEventDefinition" => Self::Cancellation,
            "errorEventDefinition" => Self::Error(code(definition, "errorRef", "errorCode")),
            "escalationEventDefinition" => Self::Escalation(code(definition, "escalationRef", "escalationCode")),
            _ => return None,
        })
    }

    pub fn without_code(self) -> Self {
        match self {
            Self::Error(_) => Self::Error(None),
            Self::Escalation(_) => Self::Escalation(None),
            _ => self,
        }
    }
}

/// Whether a boundary event, or the start of an event sub-process, ends what it is on.
pub(super) fn interrupts(event: Node<'_, '_>) -> bool {
    let is_unset = |attribute| matches!(event.attribute(attribute), Some("false" | "0"));
    matches!(Thrown::by(event), Some(Thrown::Error(_) | Thrown::Cancellation))
        || !(is_unset("cancelActivity") || is_unset("isInterrupting"))
}

/// How often an event that does not interrupt can fire, if that is a small number.
pub(super) fn firings(event: Node<'_, '_>) -> Option<i64> {
    let timer = defined_as(event, "timerEventDefinition")?;
    let Some(cycle) = child(timer, "timeCycle") else {
        return child(timer, "timeDuration").or_else(|| child(timer, "timeDate")).map(|_| 1);
    };
    let (count, _) = cycle.text()?.trim().strip_prefix('R')?.split_once('/')?;
    count.parse().ok().filter(|count| (1..=MAX_COUNTED_FIRINGS).contains(count))
}

pub(super) fn link<'a>(event: Node<'a, '_>) -> Option<&'a str> {
    let name = defined_as(event, "linkEventDefinition")?.attribute("name").filter(|name| !name.is_empty());
    Some(name.or_else(|| event.attribute("name")).unwrap_or_default())
}

pub(super) fn is_compensation(event: Node<'_, '_>) -> bool {
    defined_as(event, "compensateEventDefinition").is_some()
}

fn defined_as<'a, 'i>(event: Node<'a, 'i>, name: &str) -> Option<Node<'a, 'i>> {
    definition(event).filter(|&definition| tag(definition) == name)
}

/// Its one definition, in place or referred to. A *multiple* event has several, and is taken as a plain one.
fn definition<'a, 'i>(event: Node<'a, 'i>) -> Option<Node<'a, 'i>> {
    let in_place = event.children().filter(|&node| tag(node).ends_with("EventDefinition"));
    let referred = children(event, "eventDefinitionRef").filter_map(|node| declared(event, node.text()?));
    crate::net::sole(in_place.chain(referred))
}

/// The code of the error or escalation that a definition refers to, or failing that its id.
fn code<'a>(definition: Node<'a, '_>, refers: &str, code: &str) -> Option<&'a str> {
    let reference = definition.attribute(refers)?;
    match declared(definition, reference) {
        Some(declaration) => declaration.attribute(code).filter(|code| !code.is_empty()),
        None => Some(reference),
    }
}

/// The element at the top of the file that `reference` names.
fn declared<'a, 'i>(anywhere: Node<'a, 'i>, reference: &str) -> Option<Node<'a, 'i>> {
    anywhere.document().root_element().children().find(|&node| node.is_element() && id(node) == unprefixed(reference))
}
