//! Nets in the `.pn` text format.

use super::draft::{Draft, role_by_name, tokens};
use super::{Fault, sections};
use crate::net::{Net, tidy};

pub(super) fn read(text: &str) -> Result<Net, Fault> {
    let [transitions, places, arcs] =
        sections::split(text, &["pn"], [".transitions", ".places", ".arcs"], "PNML, BPMN")?;
    let mut draft = Draft::default();
    for item in transitions {
        let (id, label) = item.head_and_rest();
        let added = draft.transition(id, tidy(label), role_by_name(label));
        added.map_err(|complaint| item.fault(format!("transition `{id}` {complaint}")))?;
    }
    for item in places {
        let (id, marking) = item.head_and_rest();
        let marking = if marking.is_empty() { Ok(0) } else { tokens(marking) };
        let added = marking.and_then(|marking| draft.place(id, id, marking));
        added.map_err(|complaint| item.fault(format!("place `{id}` {complaint}")))?;
    }
    for item in arcs {
        let added = match item.text.split_whitespace().collect::<Vec<_>>()[..] {
            [source, target] => draft.arc(source, target, 1),
            [source, target, weight] => tokens(weight)
                .map_err(|complaint| format!("from `{source}` to `{target}` {complaint}"))
                .and_then(|weight| draft.arc(source, target, weight)),
            _ => Err(format!("`{}` should be a source, a target and perhaps a weight", item.text)),
        };
        added.map_err(|complaint| item.fault(format!("arc {complaint}")))?;
    }
    let mut net = draft.finish().map_err(|complaint| Fault::new(format!("the net {complaint}")))?;
    net.finals.extend(net.inferred_final());
    Ok(net)
}
