//! Which pairs a group covers, and which are still open after a series of groups.

use crate::problem::Problem;

/// Who in a group runs each activity.
#[derive(Clone, Debug)]
pub struct Presence {
    /// How many members run each activity.
    counts: Vec<u32>,
    /// The exclusive or of those members' tests, which is the test itself where there is one.
    owners: Vec<usize>,
}

impl Presence {
    /// An empty group.
    pub fn new(activities: usize) -> Self {
        Self { counts: vec![0; activities], owners: vec![0; activities] }
    }

    /// Records a member that runs the activity, and says whether it is the first.
    pub fn join(&mut self, test: usize, activity: usize) -> bool {
        self.counts[activity] += 1;
        self.owners[activity] ^= test;
        self.counts[activity] == 1
    }

    /// Undoes [`Self::join`], and says whether that member was the last.
    pub fn leave(&mut self, test: usize, activity: usize) -> bool {
        self.counts[activity] -= 1;
        self.owners[activity] ^= test;
        self.counts[activity] == 0
    }

    /// Whether any member runs the activity.
    pub fn has(&self, activity: usize) -> bool {
        self.counts[activity] > 0
    }

    /// The member that runs the activity, if just one does.
    pub fn sole(&self, activity: usize) -> Option<usize> {
        (self.counts[activity] == 1).then(|| self.owners[activity])
    }

    /// Whether one member runs `u` and another runs `v`.
    pub fn covers(&self, u: usize, v: usize) -> bool {
        self.has(u) && self.has(v) && (self.sole(u).is_none() || self.sole(u) != self.sole(v))
    }
}

/// The coverable pairs that no group so far has covered.
#[derive(Clone, Debug)]
pub struct Coverage<'a> {
    problem: &'a Problem<'a>,
    /// For each activity, its open pairs with activities no lower: the other activity, and the pair's index.
    open: Vec<Vec<(u32, u32)>>,
}

impl<'a> Coverage<'a> {
    /// Nothing is covered yet.
    pub fn new(problem: &'a Problem<'a>) -> Self {
        let mut open = vec![Vec::new(); problem.tested()];
        for (index, pair) in problem.pairs.iter().enumerate().filter(|(_, pair)| problem.is_coverable(pair)) {
            open[pair.u].push((pair.v as u32, index as u32));
        }
        Self { problem, open }
    }

    /// Whether every pair that can be covered is.
    pub fn is_complete(&self) -> bool {
        self.open.iter().all(Vec::is_empty)
    }

    /// Adds a group, and gives the indices of the pairs that it is first to cover, in ascending order.
    pub fn add(&mut self, members: &[usize]) -> Vec<usize> {
        let (presence, activities) = presence_of(self.problem, members);
        let mut added = Vec::new();
        for u in activities {
            let covered = self.open[u].extract_if(.., |&mut (v, _)| presence.covers(u, v as usize));
            added.extend(covered.map(|(_, pair)| pair as usize));
        }
        added.sort_unstable();
        added
    }
}

/// Who in the group runs what, and each activity that the group runs.
pub fn presence_of(problem: &Problem<'_>, members: &[usize]) -> (Presence, Vec<usize>) {
    let mut presence = Presence::new(problem.tested());
    let runs = members.iter().flat_map(|&test| problem.runs[test].iter().map(move |&run| (test, run as usize)));
    let activities = runs.filter(|&(test, activity)| presence.join(test, activity)).map(|(_, run)| run).collect();
    (presence, activities)
}
