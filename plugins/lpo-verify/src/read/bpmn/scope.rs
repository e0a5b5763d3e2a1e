//! How a process or sub-process ends: when its last token has gone, or by an interruption that removes them all.
//!
//! A net cannot test for an empty place, but it can test for a full one. So a scope gets a place of *room*, which
//! loses a token for each one inside. The scope is empty when all its room is free.

use std::ops::Range;

use foldhash::HashSet;
use roxmltree::Node;

use super::elements::{interrupts, reference, title};
use super::flow::Body;
use super::{Builder, Use};
use crate::net::{Marking, Role, Transition};
use crate::read::Fault;
use crate::read::xml::child;

/// Room for tokens beyond those that firing every split once makes.
const SPARE_ROOM: i64 = 64;

/// An event that throws, with the place of its token and where that goes if nothing is interrupted.
pub(super) struct Throw<'a, 'i> {
    pub event: Node<'a, 'i>,
    pub thrown: Thrown<'a>,
    pub place: usize,
    pub onwards: usize,
}

/// What an event throws or catches. A catch without a code takes any.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Thrown<'a> {
    Termination,
    Error(Option<&'a str>),
    Escalation(Option<&'a str>),
}

impl<'a> Thrown<'a> {
    pub fn by(event: Node<'a, '_>) -> Option<Self> {
        let code_of = |definition, attribute| child(event, definition).map(|node| code(node, attribute));
        (child(event, "terminateEventDefinition").map(|_| Self::Termination))
            .or_else(|| code_of("errorEventDefinition", ["errorRef", "errorCode"]).map(Self::Error))
            .or_else(|| code_of("escalationEventDefinition", ["escalationRef", "escalationCode"]).map(Self::Escalation))
    }

    fn without_code(self) -> Self {
        match self {
            Self::Termination => self,
            Self::Error(_) => Self::Error(None),
            Self::Escalation(_) => Self::Escalation(None),
        }
    }
}

/// The code of the error or escalation that a definition refers to, or failing that its id.
fn code<'a>(definition: Node<'a, '_>, [refers, code]: [&str; 2]) -> Option<&'a str> {
    let id = reference(definition, refers)?;
    let declared = definition.document().root_element().children().find(|node| node.attribute("id") == Some(id));
    Some(declared.and_then(|node| node.attribute(code)).filter(|code| !code.is_empty()).unwrap_or(id))
}

/// A way to interrupt a scope: by a token on `trigger` or, without one, at any time.
struct Interruption<'a, 'i> {
    event: Node<'a, 'i>,
    trigger: Option<usize>,
    exit: usize,
}

/// The first place and transition that belong to a scope.
#[derive(Clone, Copy)]
struct Extent {
    place: usize,
    transition: usize,
}

/// The place that counts what is missing from the places `inside`.
pub(super) struct Room {
    place: usize,
    inside: Range<usize>,
    first_transition: usize,
}

impl Room {
    /// How many tokens a transition adds inside.
    fn taken_by(&self, transition: &Transition, uses: &[Use]) -> i64 {
        let is_inside = |&(place, _): &(usize, i64)| self.inside.contains(&place) && uses[place] != Use::Counter;
        let count = |side: &Marking| side.iter().filter(is_inside).map(|(_, tokens)| tokens).sum::<i64>();
        count(&transition.postset) - count(&transition.preset)
    }
}

impl Builder {
    pub(super) fn process(&mut self, process: Node<'_, '_>, start: usize, end: usize) -> Result<(), Fault> {
        let extent = self.extent();
        let body = self.body(process)?;
        let mut interruptions = Vec::new();
        for &Throw { event, thrown, place, onwards } in &body.throws {
            match thrown {
                Thrown::Escalation(_) => _ = self.silent(event, &[place], &[onwards]),
                _ => interruptions.push(Interruption { event, trigger: Some(place), exit: end }),
            }
        }
        // Tokens may reach the end of a process one by one, so splits alone need no room.
        self.enclose(process, extent, &Body { splits: false, ..body }, (start, end), &interruptions);
        self.account_for_room();
        Ok(())
    }

    /// Returns what it throws and none of its `boundaries` catches.
    pub(super) fn sub_process<'a, 'i>(
        &mut self,
        node: Node<'a, 'i>,
        ready: usize,
        done: usize,
        boundaries: &[(Node<'a, 'i>, usize)],
    ) -> Result<Vec<Throw<'a, 'i>>, Fault> {
        let extent = self.extent();
        let mut body = self.body(node)?;
        let (mut interruptions, mut uncaught) = (Vec::new(), Vec::new());
        for throw in std::mem::take(&mut body.throws) {
            let (event, trigger) = (throw.event, Some(throw.place));
            let catch = |thrown| boundaries.iter().find(|&&(boundary, _)| Thrown::by(boundary) == Some(thrown));
            match catch(throw.thrown).or_else(|| catch(throw.thrown.without_code())) {
                Some(&(boundary, exit)) if interrupts(boundary) => {
                    interruptions.push(Interruption { event, trigger, exit })
                }
                Some(_) => _ = self.silent(event, &[throw.place], &[throw.onwards]),
                None if throw.thrown == Thrown::Termination => {
                    interruptions.push(Interruption { event, trigger, exit: done })
                }
                None => uncaught.push(throw),
            }
        }
        for &(event, exit) in boundaries.iter().filter(|&&(boundary, _)| interrupts(boundary)) {
            if interruptions.iter().all(|interruption| interruption.exit != exit) {
                interruptions.push(Interruption { event, trigger: None, exit });
            }
        }
        interruptions.sort_by_key(|interruption| interruption.exit);
        self.enclose(node, extent, &body, (ready, done), &interruptions);
        Ok(uncaught)
    }

    fn extent(&self) -> Extent {
        Extent { place: self.net.places.len(), transition: self.net.transitions.len() }
    }

    /// Puts a body between two places.
    fn enclose(
        &mut self,
        node: Node<'_, '_>,
        extent: Extent,
        body: &Body<'_, '_>,
        (ready, done): (usize, usize),
        interruptions: &[Interruption<'_, '_>],
    ) {
        if !body.splits && interruptions.is_empty() {
            self.silent(node, &[ready], &[body.begin]);
            self.silent(node, &[body.ended], &[done]);
            return;
        }
        if !interruptions.is_empty() {
            self.allow_cutting_short(node, extent);
        }
        let inside = extent.place..self.net.places.len();
        let active = self.place(format!("during {}", title(node)));
        self.silent(node, &[ready], &[active, body.begin]);
        self.silent(node, &[body.ended], &[]);
        let mut endings = vec![(node, active, done)];
        for same_exit in interruptions.chunk_by(|a, b| a.exit == b.exit) {
            let stopping = self.add_stopping(node, same_exit, active, inside.clone());
            endings.push((same_exit[0].event, stopping, same_exit[0].exit));
        }
        let (room, size) = self.add_room(node, extent, inside);
        for (element, from, to) in endings {
            let ending = self.silent(element, &[from], &[to]);
            ending.preset.set(room, size);
            ending.postset.set(room, size);
        }
    }

    /// The place that is marked from an interruption until the tokens `inside` have been removed.
    fn add_stopping(
        &mut self,
        node: Node<'_, '_>,
        interruptions: &[Interruption<'_, '_>],
        active: usize,
        inside: Range<usize>,
    ) -> usize {
        let stopping = self.place(format!("{} is being stopped", title(node)));
        for Interruption { event, trigger, .. } in interruptions {
            self.silent(*event, &trigger.iter().copied().chain([active]).collect::<Vec<_>>(), &[stopping]);
        }
        for place in inside {
            if self.uses[place] == Use::Flow {
                self.silent(node, &[stopping, place], &[stopping]).hidden = true;
            }
        }
        stopping
    }

    /// A task that is running when its scope is interrupted leaves a token that only the interruption removes.
    fn allow_cutting_short(&mut self, node: Node<'_, '_>, extent: Extent) {
        let cut = Marking::of(self.place(format!("cut short in {}", title(node))), 1);
        let mut seen = HashSet::default();
        let tasks = self.net.transitions[extent.transition..].iter().filter(|task| {
            task.role == Role::Step && task.preset.places().all(|p| self.uses[p] == Use::Flow && seen.insert(p))
        });
        let cut_short = |task: &Transition| Transition { role: Role::CutShort, postset: cut.clone(), ..task.clone() };
        let variants: Vec<_> = tasks.map(cut_short).collect();
        self.net.transitions.extend(variants);
    }

    /// Returns the room's place and size.
    fn add_room(&mut self, node: Node<'_, '_>, extent: Extent, inside: Range<usize>) -> (usize, i64) {
        let place = self.place_for(Use::Counter, format!("the end of all in {}", title(node)));
        self.net.places[place].hidden = true;
        let room = Room { place, inside, first_transition: extent.transition };
        let made = self.net.transitions[extent.transition..].iter().map(|t| room.taken_by(t, &self.uses).max(0));
        let size = SPARE_ROOM + made.sum::<i64>();
        self.net.initial.set(place, size);
        self.rooms.push(room);
        (place, size)
    }

    /// Done last, as an outer scope's interruption also removes tokens from the scopes within it.
    fn account_for_room(&mut self) {
        for room in &self.rooms {
            for transition in &mut self.net.transitions[room.first_transition..] {
                match room.taken_by(transition, &self.uses) {
                    0 => {}
                    taken @ 1.. => transition.preset.set(room.place, taken),
                    taken => transition.postset.set(room.place, -taken),
                }
            }
        }
    }
}
