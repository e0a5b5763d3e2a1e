//! A group under construction, which knows what any further member would add.

use super::weights::Weights;
use crate::coverage::Presence;
use crate::problem::Problem;

/// A group and the open weight that it covers. A change of members costs one row of weights for each activity that
/// comes or goes; after that, weighing a test costs one addition for each of its activities.
pub(super) struct Draft<'a> {
    problem: &'a Problem<'a>,
    weights: &'a Weights,
    members: Vec<usize>,
    presence: Presence,
    /// For each activity, the weight of its pairs with all that the group runs.
    reach: Vec<u64>,
    /// For each activity, the weight gained if a further member ran it alone.
    gains: Vec<u64>,
    value: u64,
}

impl<'a> Draft<'a> {
    pub fn new(problem: &'a Problem<'a>, weights: &'a Weights) -> Self {
        let (presence, zeros) = (Presence::new(problem.tested()), vec![0; problem.tested()]);
        Self { problem, weights, members: Vec::new(), presence, reach: zeros.clone(), gains: zeros, value: 0 }
    }

    pub fn members(&self) -> &[usize] {
        &self.members
    }

    /// The open weight that the group covers.
    pub fn value(&self) -> u64 {
        self.value
    }

    /// No less than [`Self::gain`], and much quicker to find.
    pub fn gain_at_most(&self, test: usize) -> u64 {
        self.problem.runs[test].iter().map(|&activity| self.gains[activity as usize]).sum()
    }

    /// What the test would add to the value.
    pub fn gain(&self, test: usize) -> u64 {
        // Two activities that one member alone runs count their pair from both ends.
        let soles: Vec<_> = self.activities(test).filter_map(|u| Some((u, self.presence.sole(u)?))).collect();
        let mut twice = 0;
        for (position, &(u, owner)) in soles.iter().enumerate() {
            let row = self.weights.row(u);
            let siblings = soles[..position].iter().filter(|other| other.1 == owner);
            twice += siblings.map(|&(v, _)| u64::from(row[v])).sum::<u64>();
        }
        self.gain_at_most(test) - twice
    }

    pub fn insert(&mut self, position: usize, test: usize) {
        self.value += self.gain(test);
        self.members.insert(position, test);
        for activity in self.activities(test) {
            if self.presence.join(test, activity) {
                let row = self.weights.row(activity);
                self.reach.iter_mut().zip(row).for_each(|(reach, &weight)| *reach += u64::from(weight));
            }
        }
        self.refresh_gains();
    }

    pub fn remove(&mut self, position: usize) -> usize {
        let test = self.members.remove(position);
        for activity in self.activities(test) {
            if self.presence.leave(test, activity) {
                let row = self.weights.row(activity);
                self.reach.iter_mut().zip(row).for_each(|(reach, &weight)| *reach -= u64::from(weight));
            }
        }
        self.refresh_gains();
        self.value -= self.gain(test);
        test
    }

    /// An absent activity would meet all that are present. One that a single member runs has yet to meet itself and
    /// whatever else only that member runs. Any other has met them all.
    fn refresh_gains(&mut self) {
        for (activity, (gain, &reach)) in self.gains.iter_mut().zip(&self.reach).enumerate() {
            *gain = if self.presence.has(activity) { 0 } else { reach };
        }
        let mut own = Vec::new();
        for &member in &self.members {
            own.clear();
            own.extend(self.activities(member).filter(|&activity| self.presence.sole(activity).is_some()));
            for &u in &own {
                let row = self.weights.row(u);
                self.gains[u] = own.iter().map(|&v| u64::from(row[v])).sum();
            }
        }
    }

    fn activities(&self, test: usize) -> impl Iterator<Item = usize> + use<'a> {
        self.problem.runs[test].iter().map(|&activity| activity as usize)
    }
}
