//! An order whose every event is one known transition.

use foldhash::HashSet;

use super::flow::{Method, Shortage};
use super::network::Network;
use super::order::Order;
use super::region::{Regions, Touch};
use super::{Firing, Process, ScenarioError, Verdict};
use crate::net::{MAX_TOKENS, Net, Transition};

pub(super) struct Lpo<'a> {
    pub net: &'a Net,
    pub order: &'a Order,
    transitions: &'a [usize],
    /// By place, in the order of events.
    pub touches: Vec<Vec<Touch>>,
    regions: Regions<'a>,
    /// The sizes of the networks settled so far.
    pub work: usize,
}

impl<'a> Lpo<'a> {
    pub fn new(net: &'a Net, order: &'a Order, transitions: &'a [usize]) -> Result<Self, ScenarioError> {
        let mut touches = vec![Vec::new(); net.places.len()];
        for (event, &transition) in transitions.iter().enumerate() {
            let Transition { preset, postset, .. } = &net.transitions[transition];
            for place in preset.places().chain(postset.places().filter(|&place| preset.tokens(place) == 0)) {
                touches[place].push(Touch { event, takes: preset.tokens(place), gives: postset.tokens(place) });
            }
        }
        for (place, touches) in touches.iter().enumerate() {
            let given = touches.iter().fold(net.initial.tokens(place), |sum, touch| sum.saturating_add(touch.gives));
            let taken = touches.iter().fold(0, |sum: i64, touch| sum.saturating_add(touch.takes));
            if given.max(taken) > MAX_TOKENS {
                return Err(ScenarioError::Overflow(net.place_names()[place].into()));
            }
        }
        Ok(Self { net, order, transitions, touches, regions: Regions::new(order), work: 0 })
    }

    pub fn transition(&self, event: usize) -> &'a Transition {
        &self.net.transitions[self.transitions[event]]
    }

    /// The verdict, without the parts that the order alone gives.
    pub fn verdict(mut self) -> Verdict {
        let (mut conditions, mut needed, mut shortages) = (Vec::new(), HashSet::default(), Vec::new());
        let mut max_flows = 0;
        for place in 0..self.net.places.len() {
            let settled = self.settle(place, |_| true);
            max_flows += usize::from(!matches!(settled, Ok((_, Method::Firing))));
            match settled {
                Ok((mut network, _)) if shortages.is_empty() => {
                    conditions.extend(network.conditions(place));
                    needed.extend(network.needed_arcs());
                }
                Ok(_) => {}
                Err(shortage) => shortages.push((place, shortage)),
            }
        }
        if let Some((prefix, blockage)) = self.explain(shortages) {
            return Verdict {
                process: self.process(&prefix),
                prefix,
                blockage: Some(blockage),
                max_flows,
                ..Verdict::default()
            };
        }
        let prefix: Vec<usize> = (0..self.order.len()).collect();
        let redundant = self.order.arcs().filter(|arc| !needed.contains(arc)).collect();
        let process = Process { firings: self.firings(&prefix), conditions };
        Verdict { prefix, process, redundant, max_flows, ..Verdict::default() }
    }

    /// Settles one place for the events of a prefix.
    pub fn settle(&mut self, place: usize, is_in: impl Fn(usize) -> bool) -> Result<(Network, Method), Shortage> {
        let touches: Vec<Touch> = self.touches[place].iter().copied().filter(|touch| is_in(touch.event)).collect();
        let mut network = Network::new(self.regions.around(&touches), self.net.initial.tokens(place), &touches);
        self.work += network.size() + self.touches[place].len();
        network.settle().map(|method| (network, method))
    }

    fn process(&mut self, prefix: &[usize]) -> Process {
        let mut firing_of = vec![None; self.order.len()];
        prefix.iter().enumerate().for_each(|(firing, &event)| firing_of[event] = Some(firing));
        let mut conditions = Vec::new();
        for place in 0..self.net.places.len() {
            let (network, _) =
                self.settle(place, |event| firing_of[event].is_some()).ok().expect("the prefix is executable");
            conditions.extend(network.conditions(place));
        }
        for end in conditions.iter_mut().flat_map(|condition| [&mut condition.from, &mut condition.to]) {
            *end = end.and_then(|event| firing_of[event]);
        }
        Process { firings: self.firings(prefix), conditions }
    }

    fn firings(&self, events: &[usize]) -> Vec<Firing> {
        events.iter().map(|&event| Firing { transition: self.transitions[event], event: Some(event) }).collect()
    }
}
