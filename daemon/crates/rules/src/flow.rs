//! The graph of a rule's steps: which may come next, and which no longer will.
//!
//! A rule says only what each step follows, so the rest is worked out here. Links that close a cycle lead *back* and
//! begin a new round of a loop; the others form an acyclic graph. Two links out of one step are parallel if their
//! branches meet in an `after`, and *rivals*, the options of a choice, if not.
//!
//! Prohibitions that no final step follows lie *aside*, with the steps that only lead to them. They are no options of a
//! choice, and nothing waits for them.
//!
//! An instance's place in the graph is the set of steps *done* in the current round.

use foldhash::{HashSet, HashSetExt};

use crate::bits::Bits;

/// What a step follows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Predecessors {
    pub all: Bits,
    pub any: Bits,
}

impl Predecessors {
    pub fn either(self) -> Bits {
        self.all | self.any
    }

    fn is_met(self, done: Bits) -> bool {
        (self.all - done).is_empty() && (self.any.is_empty() || self.any.meets(done))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub from: usize,
    pub to: usize,
    /// Whether it is one of an `after_any`.
    pub any: bool,
    pub back: bool,
    /// The steps that are taken instead of this link.
    rivals: Bits,
}

/// The graph, analysed.
#[derive(Debug)]
pub struct Flow {
    pub start: usize,
    pub finals: Bits,
    /// Each step comes after those that it follows by a forward link.
    pub order: Vec<usize>,
    pub links: Vec<Link>,
    nodes: Vec<Node>,
    aside: Bits,
    /// The steps that nothing waits for.
    pub unawaited: Bits,
    /// Steps from which the only way on is back.
    returning: Bits,
    has_choices: bool,
}

#[derive(Clone, Debug, Default)]
struct Node {
    rank: usize,
    /// Its incoming links, which are adjacent in [`Flow::links`].
    links: std::ops::Range<usize>,
    back_from: Bits,
    /// The step and everything that follows it by forward links.
    onward: Bits,
}

/// Steps that make a graph unusable.
#[derive(Debug, PartialEq)]
pub enum FlowError {
    Unreachable(Bits),
    NoWayToFinal(Bits),
}

/// What the steps done so far mean for the others.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reachability {
    /// Steps on branches that were not taken in this round.
    pub skipped: Bits,
    /// The first steps of loops that may go round again.
    pub heads: Bits,
    /// Steps that may come in a later round.
    pub recurring: Bits,
}

impl Flow {
    /// The `optional` steps need never happen, and the `timed` ones have deadlines.
    pub fn new(
        follows: &[Predecessors],
        start: usize,
        finals: Bits,
        optional: Bits,
        timed: Bits,
    ) -> Result<Self, FlowError> {
        let steps: Bits = (0..follows.len()).collect();
        let order = sort(follows, start).map_err(|placed| FlowError::Unreachable(steps - placed))?;
        let aside = steps - leading_to(follows, finals, steps);
        let stranded = aside - (leading_to(follows, optional, steps) - timed);
        let unawaited = aside | (optional - leading_to(follows, finals - optional, steps));
        if !stranded.is_empty() {
            return Err(FlowError::NoWayToFinal(stranded));
        }
        let nodes = vec![Node::default(); follows.len()];
        let mut flow = Self {
            start,
            finals,
            order,
            links: Vec::new(),
            nodes,
            aside,
            unawaited,
            returning: Bits::NONE,
            has_choices: false,
        };
        flow.connect(follows);
        flow.find_rivals();
        Ok(flow)
    }

    pub fn rank(&self, step: usize) -> usize {
        self.nodes[step].rank
    }

    /// The step and everything that follows it within a round.
    pub fn onward(&self, step: usize) -> Bits {
        self.nodes[step].onward
    }

    /// Whether `later` follows `earlier` within a round.
    pub fn precedes(&self, earlier: usize, later: usize) -> bool {
        earlier != later && self.onward(earlier).has(later)
    }

    /// The links into `step`, with their places in [`Self::links`].
    pub fn links_into(&self, step: usize) -> impl Iterator<Item = (usize, &Link)> {
        self.nodes[step].links.clone().map(|index| (index, &self.links[index]))
    }

    /// The first step of the innermost loop by which `to` can come in the round after `from`.
    pub fn loop_between(&self, from: usize, to: usize) -> Option<usize> {
        let leads = |link: &&Link| link.back && self.onward(from).has(link.from) && self.onward(link.to).has(to);
        self.links.iter().filter(leads).map(|link| link.to).max_by_key(|&head| self.rank(head))
    }

    /// Whether `step` would begin a new round.
    pub fn begins_round(&self, step: usize, done: Bits) -> bool {
        self.nodes[step].back_from.meets(done)
    }

    /// Whether `step` would begin a new round or commit the instance to one.
    pub fn loops(&self, step: usize, done: Bits) -> bool {
        self.returning.has(step) || self.begins_round(step, done)
    }

    /// Whether `step` would be more than a repetition.
    pub fn is_new(&self, step: usize, done: Bits) -> bool {
        !done.has(step) || self.begins_round(step, done)
    }

    /// What `step` still waits for. A loop's way out is closed once the instance has turned back.
    pub fn missing(&self, step: usize, done: Bits) -> Predecessors {
        let mut missing = Predecessors::default();
        let mut any_open = false;
        let closing = if self.returning.has(step) { Bits::NONE } else { done & self.returning };
        for (_, link) in self.links_into(step) {
            let open = done.has(link.from) && (link.back || !link.rivals.meets(closing));
            any_open |= link.any && open;
            if link.any { missing.any.set(link.from, true) } else { missing.all.set(link.from, !open) }
        }
        Predecessors { any: if any_open { Bits::NONE } else { missing.any }, ..missing }
    }

    pub fn is_enabled(&self, step: usize, done: Bits) -> bool {
        self.missing(step, done).either().is_empty()
    }

    /// The steps that are expected next.
    pub fn expected(&self, done: Bits) -> impl Iterator<Item = usize> {
        let reachability = self.reachability(done);
        let is_due = move |step: usize| match done.has(step) {
            true => reachability.heads.has(step) && self.begins_round(step, done),
            false => !reachability.skipped.has(step),
        };
        let awaited = self.order.iter().copied().filter(|&step| !self.unawaited.has(step));
        awaited.filter(move |&step| is_due(step) && self.is_enabled(step, done))
    }

    pub fn reachability(&self, done: Bits) -> Reachability {
        let mut reachability = Reachability::default();
        if !self.has_choices {
            return reachability;
        }
        let is_dead = |link: &Link, skipped: Bits| skipped.has(link.from) || link.rivals.meets(done);
        for &step in self.order.iter().filter(|&&step| !done.has(step)) {
            let mut cut_off = false;
            let mut options = 0;
            let mut live_options = 0;
            for (_, link) in self.links_into(step).filter(|(_, link)| !link.back) {
                let dead = is_dead(link, reachability.skipped);
                cut_off |= dead && !link.any;
                options += usize::from(link.any);
                live_options += usize::from(link.any && !dead);
            }
            reachability.skipped.set(step, cut_off || (options > 0 && live_options == 0));
        }
        for link in self.links.iter().filter(|link| link.back && !is_dead(link, reachability.skipped)) {
            reachability.heads.set(link.to, true);
            reachability.recurring |= self.onward(link.to);
        }
        reachability
    }

    fn connect(&mut self, follows: &[Predecessors]) {
        for (rank, &step) in self.order.iter().enumerate() {
            self.nodes[step].rank = rank;
        }
        for (to, follows) in follows.iter().enumerate() {
            let first = self.links.len();
            for from in follows.either().iter() {
                let back = self.rank(from) >= self.rank(to);
                self.nodes[to].back_from.set(from, back);
                self.links.push(Link { from, to, any: follows.any.has(from), back, rivals: Bits::NONE });
            }
            self.nodes[to].links = first..self.links.len();
        }
        for &step in self.order.iter().rev() {
            let onward =
                self.forward_from(step).fold(Bits::one(step), |all, next| all | self.onward(self.links[next].to));
            self.nodes[step].onward = onward;
            self.returning.set(step, !onward.meets(self.finals) && !self.aside.has(step));
        }
    }

    fn forward_from(&self, step: usize) -> impl Iterator<Item = usize> {
        (0..self.links.len()).filter(move |&index| self.links[index].from == step && !self.links[index].back)
    }

    fn find_rivals(&mut self) {
        let leaving: Vec<Vec<usize>> = (0..self.nodes.len()).map(|step| self.forward_from(step).collect()).collect();
        let mut apart = HashSet::new();
        for index in 0..self.links.len() {
            let link = self.links[index];
            let is_option = |link: usize| !self.aside.has(self.links[link].to);
            let others = leaving[link.from]
                .iter()
                .copied()
                .filter(|&other| other != index && is_option(other) && is_option(index));
            let rivals = others.filter(|&other| link.back || !self.join(index, other, &leaving, &mut apart));
            let rivals: Bits = rivals.map(|other| self.links[other].to).collect();
            self.links[index].rivals = rivals;
            self.has_choices |= link.back || !rivals.is_empty();
        }
    }

    /// Whether separate paths go on from two links to a step that needs both. `apart` holds pairs known not to.
    fn join(&self, a: usize, b: usize, leaving: &[Vec<usize>], apart: &mut HashSet<(usize, usize)>) -> bool {
        // Moving the one that is behind keeps the paths from crossing unnoticed.
        let (behind, ahead) = if self.rank(self.links[a].to) < self.rank(self.links[b].to) { (a, b) } else { (b, a) };
        let at = self.links[behind].to;
        if at == self.links[ahead].to {
            return !(self.links[a].any && self.links[b].any);
        }
        if apart.contains(&(at, ahead)) {
            return false;
        }
        let joins = leaving[at].iter().any(|&next| self.join(next, ahead, leaving, apart));
        if !joins {
            apart.insert((at, ahead));
        }
        joins
    }
}

/// The steps in an order in which they can happen, or the set of those that can.
fn sort(follows: &[Predecessors], start: usize) -> Result<Vec<usize>, Bits> {
    let mut order = vec![start];
    let mut placed = Bits::one(start);
    while order.len() < follows.len() {
        let left = (0..follows.len()).collect::<Bits>() - placed;
        let waits_for = |step: usize| follows[step].either() - placed;
        let heads_loop =
            |step: usize| waits_for(step).iter().all(|p| leading_to(follows, Bits::one(p), left).has(step));
        let ready = left.iter().filter(|&step| follows[step].is_met(placed));
        let next = ready.min_by_key(|&step| (!waits_for(step).is_empty(), !heads_loop(step))).ok_or(placed)?;
        order.push(next);
        placed.set(next, true);
    }
    Ok(order)
}

/// `goals`, and the steps from which a path through `within` leads to one.
fn leading_to(follows: &[Predecessors], mut goals: Bits, within: Bits) -> Bits {
    loop {
        let grown = goals.iter().fold(goals, |all, step| all | (follows[step].either() & within));
        if grown == goals {
            return goals;
        }
        goals = grown;
    }
}
