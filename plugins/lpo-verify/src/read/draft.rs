//! A net being put together from ids. Its errors are complaints, to which the reader adds the element or line.

use foldhash::HashMap;

use crate::net::{MAX_TOKENS, Net, Place, Role, Transition};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Element {
    Place(usize),
    Transition(usize),
}

#[derive(Default)]
pub(super) struct Draft<'a> {
    pub net: Net,
    elements: HashMap<&'a str, Element>,
}

impl<'a> Draft<'a> {
    pub fn find(&self, id: &str) -> Option<Element> {
        self.elements.get(id).copied()
    }

    pub fn place(&mut self, id: &'a str, name: &str, tokens: i64) -> Result<(), String> {
        let place = self.net.places.len();
        self.define(id, Element::Place(place))?;
        self.net.places.push(Place { id: id.into(), name: name.into(), ..Place::default() });
        self.net.initial.set(place, tokens);
        Ok(())
    }

    pub fn transition(&mut self, id: &'a str, name: String, role: Role) -> Result<(), String> {
        self.define(id, Element::Transition(self.net.transitions.len()))?;
        self.net.transitions.push(Transition { id: id.into(), name, role, ..Transition::default() });
        Ok(())
    }

    pub fn define(&mut self, id: &'a str, element: Element) -> Result<(), String> {
        if id.is_empty() {
            return Err("has no id".into());
        }
        self.elements.insert(id, element).map_or(Ok(()), |_| Err(format!("repeats the id `{id}`")))
    }

    /// Parallel arcs add up.
    pub fn arc(&mut self, source: &str, target: &str, weight: i64) -> Result<(), String> {
        let complaint = |what: String| format!("from `{source}` to `{target}` {what}");
        let end =
            |id| self.find(id).ok_or_else(|| complaint(format!("dangles: there is no place or transition `{id}`")));
        let (side, place) = match (end(source)?, end(target)?) {
            (Element::Place(place), Element::Transition(t)) => (&mut self.net.transitions[t].preset, place),
            (Element::Transition(t), Element::Place(place)) => (&mut self.net.transitions[t].postset, place),
            (Element::Place(_), _) => return Err(complaint("joins two places".into())),
            (Element::Transition(_), _) => return Err(complaint("joins two transitions".into())),
        };
        side.add(place, weight).map_err(|_| complaint(format!("overflows: its weights add up to over {MAX_TOKENS}")))
    }

    /// A transition without a name is silent, unless none has one: then they go by their ids.
    pub fn finish(mut self) -> Result<Net, String> {
        if self.net.transitions.is_empty() {
            return Err("has no transitions".into());
        }
        let some_named = self.net.transitions.iter().any(|t| !t.name.is_empty() && !t.role.is_silent());
        for transition in self.net.transitions.iter_mut().filter(|transition| transition.name.is_empty()) {
            transition.name.clone_from(&transition.id);
            if some_named {
                transition.role = Role::Silent;
            }
        }
        Ok(self.net)
    }
}

/// Mining tools mark silent transitions by these names.
pub(super) fn role_by_name(name: &str) -> Role {
    let first_word = name.split([' ', '_']).next().unwrap_or_default();
    if matches!(first_word, "tau" | "τ" | "$invisible$") { Role::Silent } else { Role::Step }
}

/// A marking or weight.
pub(super) fn tokens(text: &str) -> Result<i64, String> {
    let digits = text.trim();
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(format!("has `{text}` where a whole number of tokens belongs"));
    }
    let count = digits.parse().ok().filter(|&count| count <= MAX_TOKENS);
    count.ok_or_else(|| format!("overflows: {digits} tokens are over the limit of {MAX_TOKENS}"))
}
