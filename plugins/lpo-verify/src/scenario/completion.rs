//! Scenarios that leave choices open: which of several transitions an event is, and which silent ones fire.
//!
//! That problem is NP-hard, so this is a search with a budget. It fires the events in one fixed sequence and keeps
//! every marking that can result. Tags on the tokens hold it to the scenario's order rather than to that sequence. The
//! run that it finds is an LPO without choices, from which the token flows give the process or the blockage.

use foldhash::HashSet;

use super::labels::Labels;
use super::lpo::Lpo;
use super::order::Order;
use super::tagged::{Tag, Tagged};
use super::{ScenarioError, Verdict};
use crate::net::{MAX_TOKENS, Marking, Net, Reduction, Stubborn};

const MAX_EVENTS: usize = 5_000;
/// In words of markings made.
const BUDGET: usize = 20_000_000;

/// A firing, and the run that it continues.
struct Step {
    previous: Option<usize>,
    transition: usize,
    event: Option<usize>,
    /// The tag of what it gives.
    tag: Tag,
}

/// A marking, and the last step of a run that reaches it.
type State = (Tagged, Option<usize>);

/// The nearest that an event came to firing: the tokens missing, the run so far, and its transition.
type Miss = (i64, Option<usize>, usize);

pub(super) struct Completion<'a> {
    net: &'a Net,
    order: &'a Order,
    labels: &'a Labels,
    stubborn: Stubborn,
    futures: Vec<Tag>,
    /// The events yet to fire.
    unfired: Tag,
    steps: Vec<Step>,
    budget: usize,
}

impl<'a> Completion<'a> {
    pub fn new(net: &'a Net, order: &'a Order, labels: &'a Labels) -> Result<Self, ScenarioError> {
        if order.len() > MAX_EVENTS {
            return Err(ScenarioError::Undecided);
        }
        let mut futures = vec![Tag::none(order.len()); order.len()];
        for event in (0..order.len()).rev() {
            for &next in &order.later[event] {
                let beyond = futures[next].clone();
                futures[event].unite(&beyond);
                futures[event].set(next, true);
            }
        }
        let (stubborn, unfired) = (Stubborn::new(net, Reduction::Origins), Tag::all(order.len()));
        Ok(Self { net, order, labels, stubborn, futures, unfired, steps: Vec::new(), budget: BUDGET })
    }

    /// The verdict, without the parts that the order alone gives.
    pub fn verdict(mut self) -> Result<Verdict, ScenarioError> {
        let mut layers = vec![vec![(Tagged::default().give(&self.net.initial, &self.unfired, None), None)]];
        let (mut has_fired, mut first_failed) = (vec![false; self.order.len()], None);
        for event in 0..self.order.len() {
            if self.order.follows(event, &has_fired) {
                match self.fire(&layers[layers.len() - 1], event)? {
                    Ok(layer) => layers.push(layer),
                    Err(_) => first_failed = first_failed.or(Some(event)),
                }
                has_fired[event] = !self.unfired.has(event);
            }
        }
        let last = &layers[layers.len() - 1];
        let Some(event) = first_failed else {
            let verdict = self.judge(last[0].1)?;
            return Ok(Verdict { redundant: self.redundant(&layers)?, ..verdict });
        };
        // Tags make the sequence immaterial, so the failure can be put last, after all that does not depend on it.
        let (_, previous, transition) = self.fire(last, event)?.err().ok_or(ScenarioError::Undecided)?;
        self.steps.push(Step { previous, transition, event: Some(event), tag: self.futures[event].clone() });
        let verdict = self.judge(Some(self.steps.len() - 1))?;
        if verdict.is_executable() { Err(ScenarioError::Undecided) } else { Ok(verdict) }
    }

    /// The states after `event` and the silent steps that it needs, or its nearest miss if there are none.
    fn fire(&mut self, layer: &[State], event: usize) -> Result<Result<Vec<State>, Miss>, ScenarioError> {
        let (mut next, mut reached, mut nearest) = (Vec::new(), HashSet::default(), None::<Miss>);
        for &transition in self.labels.of(event) {
            let preset = &self.net.transitions[transition].preset;
            let mut seen: HashSet<Tagged> = layer.iter().map(|(marking, _)| marking.clone()).collect();
            let mut queue: std::collections::VecDeque<State> = layer.iter().cloned().collect();
            while let Some(state) = queue.pop_front() {
                let open =
                    state.0.open_to(event).map_err(|p| ScenarioError::Overflow(self.net.place_names()[p].into()))?;
                match missing(&open, preset) {
                    0 => next.extend(self.successors(&state, transition, event, true, &mut reached)?),
                    tokens if nearest.is_none_or(|miss| tokens < miss.0) => {
                        nearest = Some((tokens, state.1, transition))
                    }
                    _ => {}
                }
                if self.labels.omits_silent {
                    for silent in self.stubborn.towards_taking(self.net, &open, preset) {
                        queue.extend(self.successors(&state, silent, event, false, &mut seen)?);
                    }
                }
            }
        }
        self.unfired.set(event, next.is_empty());
        Ok(if next.is_empty() { Err(nearest.ok_or(ScenarioError::Undecided)?) } else { Ok(next) })
    }

    /// The unseen states after an enabled transition, which is `event` itself or a silent step before it.
    fn successors(
        &mut self,
        (marking, previous): &State,
        transition: usize,
        event: usize,
        is_event: bool,
        seen: &mut HashSet<Tagged>,
    ) -> Result<Vec<State>, ScenarioError> {
        let (preset, postset) = (&self.net.transitions[transition].preset, &self.net.transitions[transition].postset);
        self.budget = self.budget.checked_sub(marking.size()).ok_or(ScenarioError::Undecided)?;
        let ways = marking.takings(preset, event, &self.unfired, &mut self.budget).ok_or(ScenarioError::Undecided)?;
        let mut states = Vec::new();
        for (left, common) in ways {
            let (event, tag) = if is_event { (Some(event), self.futures[event].clone()) } else { (None, common) };
            let marking = left.give(postset, &tag, event);
            if seen.insert(marking.clone()) {
                states.push((marking, Some(self.steps.len())));
                self.steps.push(Step { previous: *previous, transition, event, tag });
            }
        }
        Ok(states)
    }

    /// The verdict on the run that ends in the step `last`, in terms of the scenario's events.
    fn judge(&self, last: Option<usize>) -> Result<Verdict, ScenarioError> {
        let mut run: Vec<&Step> =
            std::iter::successors(last, |&i| self.steps[i].previous).map(|i| &self.steps[i]).collect();
        run.reverse();
        let transitions: Vec<usize> = run.iter().map(|step| step.transition).collect();
        let order = Order::of_rising(run.len(), self.causes(&run).into_iter());
        let mut verdict = Lpo::new(self.net, &order, &transitions)?.verdict();

        let to_events = |steps: &mut Vec<usize>| {
            *steps = steps.iter().filter_map(|&step| run[step].event).collect();
            steps.sort_unstable();
        };
        to_events(&mut verdict.prefix);
        verdict.process.firings.iter_mut().for_each(|firing| firing.event = firing.event.and_then(|i| run[i].event));
        if let Some(blockage) = &mut verdict.blockage {
            to_events(&mut blockage.blocked);
        }
        Ok(verdict)
    }

    /// The scenario's arcs between the steps of a run, and an arc wherever a silent step may give or get tokens.
    fn causes(&self, run: &[&Step]) -> Vec<(usize, usize)> {
        let (mut arcs, mut step_of) = (Vec::new(), vec![0; self.order.len()]);
        let mut givers: Vec<Vec<usize>> = vec![Vec::new(); self.net.places.len()];
        for (i, step) in run.iter().enumerate() {
            let transition = &self.net.transitions[step.transition];
            let may_precede = |&&giver: &&usize| match step.event {
                Some(event) => run[giver].event.is_none() && run[giver].tag.has(event),
                None => step.tag.is_within(&run[giver].tag),
            };
            arcs.extend(
                transition.preset.places().flat_map(|p| &givers[p]).filter(may_precede).map(|&giver| (giver, i)),
            );
            transition.postset.places().for_each(|place| givers[place].push(i));
            if let Some(event) = step.event {
                step_of[event] = i;
                arcs.extend(self.order.earlier[event].iter().map(|&earlier| (step_of[earlier], i)));
            }
        }
        arcs
    }

    /// Searches again without each arc, from the layer before its earlier event.
    fn redundant(&mut self, layers: &[Vec<State>]) -> Result<Vec<(usize, usize)>, ScenarioError> {
        let mut redundant = Vec::new();
        for (from, to) in self.order.arcs() {
            let steps = self.steps.len();
            self.futures[from].set(to, false);
            (0..self.order.len()).for_each(|event| self.unfired.set(event, event >= from));
            if self.reaches_the_end(layers, from, to)? {
                redundant.push((from, to));
            }
            self.futures[from].set(to, true);
            self.steps.truncate(steps);
        }
        Ok(redundant)
    }

    fn reaches_the_end(&mut self, layers: &[Vec<State>], from: usize, to: usize) -> Result<bool, ScenarioError> {
        let mut layer = layers[from].clone();
        for event in from..self.order.len() {
            let Ok(next) = self.fire(&layer, event)? else { return Ok(false) };
            // Once `to` has fired nothing differs from the first search, all of whose states together reach the end.
            if event >= to && next.len() == layers[event + 1].len() {
                let first: HashSet<&Tagged> = layers[event + 1].iter().map(|(marking, _)| marking).collect();
                if next.iter().all(|(marking, _)| first.contains(marking)) {
                    break;
                }
            }
            layer = next;
        }
        Ok(true)
    }
}

fn missing(marking: &Marking, demand: &Marking) -> i64 {
    demand.iter().fold(0, |sum, (place, tokens)| (sum + (tokens - marking.tokens(place)).max(0)).min(MAX_TOKENS))
}
