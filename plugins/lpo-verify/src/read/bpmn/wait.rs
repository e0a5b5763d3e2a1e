//! Events that are waited for. Some logs have them and some do not, so a token may pass one unseen until the log has
//! shown that it would tell.

use roxmltree::Node;

use super::{Builder, PLENTY};
use crate::net::Role;

impl Builder {
    /// `race` is the event-based gateway before it, if there is one.
    pub(super) fn wait(&mut self, event: Node<'_, '_>, race: Option<Node<'_, '_>>, entry: usize, exit: usize) {
        // Camunda logs the gateway while it waits, and of its events only the winner.
        let [unlogged, logged] = match race.filter(|_| !self.is_shared) {
            Some(gateway) => self.logging_of_race(gateway),
            None => self.logging_of(event),
        };
        self.arming(event, [unlogged, logged]);
        self.silent(event, &[entry, unlogged], &[exit, unlogged]);
        if self.is_shared {
            // Here an end alone shows it too. Otherwise each step could be that of any instance further back.
            self.transition(event, Role::Catch, &[entry], &[exit, logged]).preset.set(unlogged, PLENTY);
            self.transition(event, Role::Catch, &[entry, logged], &[exit, logged]);
        } else {
            self.transition(event, Role::Catch, &[entry], &[exit]);
        }
    }

    fn logging_of_race(&mut self, gateway: Node<'_, '_>) -> [usize; 2] {
        if let Some(&places) = self.races.get(&gateway.id()) {
            return places;
        }
        let places = self.logging_of(gateway);
        self.arming(gateway, places);
        *self.races.entry(gateway.id()).or_insert(places)
    }

    fn arming(&mut self, element: Node<'_, '_>, [unlogged, logged]: [usize; 2]) {
        for (state, tokens) in [(unlogged, PLENTY), (logged, 1)] {
            let arming = self.transition(element, Role::Arming, &[], &[logged]);
            arming.preset.set(state, tokens);
            arming.name = format!("the wait at {}", arming.id);
            arming.hidden = true;
        }
    }
}
