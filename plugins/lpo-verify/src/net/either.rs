//! A net that allows what either of two does.

use super::{Diagram, Final, Marking, Net, Place, Transition};

impl Net {
    /// Adds the runs of `other`, with which it then shares its start and its end. Both must be from BPMN.
    pub(crate) fn or(mut self, other: Self) -> Option<Self> {
        let (own, theirs) = (self.diagram.as_mut()?, other.diagram?);
        let [own_end, their_end] = [&*own, &theirs].map(|diagram| diagram.logged_final.least.places().next());
        let (own_start, own_end, offset) = (own.start, own_end?, self.places.len());
        let moved = |place: usize| match place {
            _ if place == theirs.start => own_start,
            _ if Some(place) == their_end => own_end,
            _ => place + offset,
        };
        let shifted =
            |marking: &Marking| Marking::from_iter(marking.iter().map(|(place, tokens)| (moved(place), tokens)));
        let overlay =
            |own: &mut Marking, theirs: &Marking| shifted(theirs).iter().for_each(|(p, tokens)| own.set(p, tokens));

        overlay(&mut self.initial, &other.initial);
        overlay(&mut own.logged_final.most, &theirs.logged_final.most);
        for (Final { most, .. }, theirs) in self.finals.iter_mut().zip(&other.finals) {
            overlay(most, &theirs.most);
        }
        self.places.extend(other.places.into_iter().map(|place| {
            let room_of = place.room_of.map(|inside| inside.into_iter().map(moved).collect());
            Place { room_of, ..place }
        }));
        self.transitions.extend(other.transitions.into_iter().map(|transition| Transition {
            preset: shifted(&transition.preset),
            postset: shifted(&transition.postset),
            during: transition.during.map(moved),
            ..transition
        }));
        own.unlogged.extend(theirs.unlogged.iter().map(|places| places.map(moved)));
        let Diagram { sources, deployed, scenery, notes, .. } = theirs;
        own.sources.extend(sources);
        own.deployed &= deployed;
        own.scenery.extend(scenery);
        own.notes.extend(notes.into_iter().filter(|note| !own.notes.contains(note)).collect::<Vec<_>>());
        Some(self)
    }
}
