//! Random rules, and a slow evaluator for them.
//!
//! The evaluator shares no code with the engine. It is told which branches are choices by the generator, where the
//! engine has to work that out, and it has no timers: at every second it reads a case's history from the beginning.

use std::collections::BTreeSet;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

#[derive(Clone, Default)]
pub struct Step {
    all: Vec<usize>,
    any: Vec<usize>,
    /// For the first step of a loop, the step that leads back to it.
    redo: Option<usize>,
    /// The first steps of the other branches of its choice.
    rivals: Vec<usize>,
    within: Vec<(usize, i64)>,
    not_before: Option<(usize, i64)>,
    warn: Option<i64>,
}

/// A rule as it was put together.
enum Block {
    Step(usize),
    Sequence(Vec<Block>),
    Parallel(Vec<Block>),
    Choice(Vec<Block>),
    Loop(Box<Block>, usize),
}

pub struct Model {
    steps: Vec<Step>,
    tree: Block,
}

/// A step and its second.
pub type Happening = (usize, i64);

struct Finding {
    time: i64,
    step: usize,
    kind: &'static str,
    waiting: bool,
}

impl Model {
    pub fn random(random: &mut ChaCha8Rng) -> Self {
        let mut model = Self { steps: vec![Step::default()], tree: Block::Step(0) };
        let blocks = (0..random.random_range(1..=2)).map(|_| model.block(random, 2, true));
        model.tree = Block::Sequence([Block::Step(0)].into_iter().chain(blocks).collect());
        for step in &mut model.steps[1..] {
            let direct: Vec<usize> = step.all.iter().chain(&step.any).chain(&step.redo).copied().collect();
            for anchor in direct.iter().copied().chain([0]).collect::<BTreeSet<_>>() {
                let seconds = random.random_range(0..if anchor == 0 { 40 } else { 8 });
                step.within.extend(random.random_bool(0.3).then_some((anchor, seconds)));
            }
            step.warn = (!step.within.is_empty() && random.random_bool(0.3)).then(|| random.random_range(1..4));
            step.not_before = (direct.len() == 1 && random.random_bool(0.2)).then(|| (direct[0], 2));
        }
        model
    }

    /// Adds a block after the newest step. Its own last step is then the newest.
    fn block(&mut self, random: &mut ChaCha8Rng, depth: usize, may_loop: bool) -> Block {
        let before = self.steps.len() - 1;
        let shape = if depth == 0 { 0 } else { random.random_range(0..if may_loop { 4 } else { 3 }) };
        if shape == 0 {
            return Block::Step(self.add(vec![before], vec![]));
        }
        if shape == 3 {
            let head = self.add(vec![], vec![before]);
            let body = Block::Sequence(vec![Block::Step(head), self.block(random, depth - 1, false)]);
            let test = self.steps.len() - 1;
            let redo = self.add(vec![test], vec![]);
            let exit = self.add(vec![test], vec![]);
            self.steps[head].redo = Some(redo);
            self.steps[redo].rivals = vec![exit];
            self.steps[exit].rivals = vec![redo];
            return Block::Sequence(vec![Block::Loop(body.into(), redo), Block::Step(exit)]);
        }
        let mut firsts = Vec::new();
        let mut lasts = Vec::new();
        let mut branches = Vec::new();
        for _ in 0..2 {
            let first = self.add(vec![before], vec![]);
            let rest = random.random_bool(0.6).then(|| self.block(random, depth - 1, may_loop));
            branches.push(Block::Sequence([Block::Step(first)].into_iter().chain(rest).collect()));
            firsts.push(first);
            lasts.push(self.steps.len() - 1);
        }
        if shape == 1 {
            return Block::Sequence(vec![Block::Parallel(branches), Block::Step(self.add(lasts, vec![]))]);
        }
        self.steps[firsts[0]].rivals = vec![firsts[1]];
        self.steps[firsts[1]].rivals = vec![firsts[0]];
        Block::Sequence(vec![Block::Choice(branches), Block::Step(self.add(vec![], lasts))])
    }

    fn add(&mut self, all: Vec<usize>, any: Vec<usize>) -> usize {
        self.steps.push(Step { all, any, ..Step::default() });
        self.steps.len() - 1
    }

    fn last(&self) -> usize {
        self.steps.len() - 1
    }

    /// A table for each step, to be put in any order.
    pub fn tables(&self) -> Vec<String> {
        let names = |steps: Vec<usize>| format!("{:?}", steps.iter().map(|n| format!("s{n}")).collect::<Vec<_>>());
        let times =
            |times: &[(usize, i64)]| times.iter().map(|(n, s)| format!("s{n} = '{s}s'")).collect::<Vec<_>>().join(", ");
        let table = |(n, step): (usize, &Step)| {
            format!(
                "[steps.s{n}]\nafter = {}\nafter_any = {}\nwithin = {{{}}}\nnot_before = {{{}}}\nfinal = {}\n{}",
                names(step.all.clone()),
                names(step.any.iter().chain(&step.redo).copied().collect()),
                times(&step.within),
                times(step.not_before.as_slice()),
                n == self.last(),
                step.warn.map_or(String::new(), |seconds| format!("warn = '{seconds}s'\n")),
            )
        };
        self.steps.iter().enumerate().map(table).collect()
    }

    /// The steps of a case that keeps to the order.
    pub fn walk(&self, random: &mut ChaCha8Rng) -> Vec<usize> {
        self.tree.walk(random)
    }

    /// The findings of one case before the second `end`, each as its time and `step kind status`.
    pub fn evaluate(&self, trace: &[Happening], end: i64) -> Vec<(i64, String)> {
        let mut history = Vec::new();
        let mut findings = Vec::new();
        for now in trace[0].1..end {
            for &happening in trace.iter().filter(|happening| happening.1 == now) {
                self.happen(happening, &mut history, &mut findings);
            }
            self.watch(now, &history, &mut findings);
        }
        let line = |f: &Finding| {
            let resolved = !f.waiting && ["deadline", "warning"].contains(&f.kind);
            (f.time, format!("s{} {} {}", f.step, f.kind, if resolved { "resolved" } else { "open" }))
        };
        findings.iter().map(line).collect()
    }

    fn happen(&self, (step, now): Happening, history: &mut Vec<Happening>, findings: &mut Vec<Finding>) {
        let done = self.done(history);
        let spec = &self.steps[step];
        let started = done.contains(&0);
        let ended = done.contains(&0) && done.contains(&self.last());
        let again = started && !ended && spec.redo.is_some_and(|redo| done.contains(&redo));
        let is_forgotten = ended && !findings.iter().any(|f| f.waiting || f.kind == "order");
        if (done.contains(&step) && !again) || is_forgotten {
            return;
        }
        let mut found: Vec<(i64, usize, &str)> = Vec::new();
        if step == 0 {
            found.extend(history.iter().map(|&(early, time)| (time, early, "order")));
        } else if started {
            let turned_back = spec.rivals.iter().any(|rival| done.contains(rival) && self.is_redo(*rival));
            let has_any = spec.any.is_empty() || spec.any.iter().chain(&spec.redo).any(|p| done.contains(p));
            if turned_back || !has_any || !spec.all.iter().all(|p| done.contains(p)) {
                found.push((now, step, "order"));
            }
            let too_early =
                |(anchor, seconds)| history.iter().rfind(|h| h.0 == anchor).is_some_and(|h| now < h.1 + seconds);
            found.extend(spec.not_before.is_some_and(too_early).then_some((now, step, "too-early")));
        }
        history.push((step, now));
        let done = self.done(history);
        findings.extend(found.into_iter().map(|(time, step, kind)| Finding { time, step, kind, waiting: false }));
        for finding in findings {
            let is_past = done.contains(&finding.step) || self.is_skipped(finding.step, &done);
            let is_over = match done.contains(&self.last()) {
                true => is_past || self.is_redo(finding.step),
                false => is_past && !self.may_recur(finding.step, &done),
            };
            finding.waiting &= finding.step != step && (ended || !is_over);
        }
    }

    /// Reports the limits that run out with the second `now`.
    fn watch(&self, now: i64, history: &[Happening], findings: &mut Vec<Finding>) {
        let done = self.done(history);
        if !done.contains(&0) || done.contains(&self.last()) {
            return;
        }
        let opened = history.iter().position(|h| h.0 == 0).unwrap_or(0);
        for (step, spec) in self.steps.iter().enumerate() {
            let mut alarms = Vec::new();
            for &(anchor, seconds) in &spec.within {
                let Some(at) = history.iter().rposition(|h| h.0 == anchor) else { continue };
                let from = history[at].1;
                let since = at.max(opened);
                let has_come = history[since + 1..].iter().any(|h| h.0 == step);
                if !has_come
                    && (since..history.len()).all(|n| self.still_counts(anchor, step, &history[..=n], n > since))
                {
                    alarms.extend(spec.warn.map(|warn| ((from + seconds - warn).max(from), "warning")));
                    alarms.push((from + seconds, "deadline"));
                }
            }
            alarms.sort();
            for (time, kind) in alarms.into_iter().filter(|alarm| alarm.0 <= now) {
                if !findings.iter().any(|f| (f.step, f.kind) == (step, kind) && f.waiting) {
                    findings.push(Finding { time, step, kind, waiting: true });
                }
            }
        }
    }

    /// Whether a limit survives the last happening of `history`.
    fn still_counts(&self, anchor: usize, step: usize, history: &[Happening], is_later: bool) -> bool {
        let done = self.done(history);
        if self.steps[step].redo == Some(anchor) {
            return done.contains(&step) || !self.is_skipped(step, &done) || self.may_recur(step, &done);
        }
        let is_cleared = is_later && !done.contains(&anchor);
        let is_put_off = self.may_recur(step, &done) && !self.may_recur(anchor, &done);
        !is_cleared && !done.contains(&step) && (!self.is_skipped(step, &done) || is_put_off)
    }

    /// The steps done in the current round.
    fn done(&self, history: &[Happening]) -> BTreeSet<usize> {
        let mut done = BTreeSet::new();
        for &(step, _) in history {
            let is_running = done.contains(&0) && !done.contains(&self.last());
            if is_running && self.steps[step].redo.is_some_and(|redo| done.contains(&redo)) {
                done.retain(|&other| !self.is_downstream(step, other));
            }
            done.insert(step);
        }
        done
    }

    fn is_redo(&self, step: usize) -> bool {
        self.steps.iter().any(|head| head.redo == Some(step))
    }

    fn is_downstream(&self, from: usize, step: usize) -> bool {
        let spec = &self.steps[step];
        step == from || (step > from && spec.all.iter().chain(&spec.any).any(|&p| self.is_downstream(from, p)))
    }

    fn is_skipped(&self, step: usize, done: &BTreeSet<usize>) -> bool {
        let spec = &self.steps[step];
        let skipped = |p: &usize| self.is_skipped(*p, done);
        !done.contains(&step)
            && (spec.rivals.iter().any(|rival| done.contains(rival))
                || spec.all.iter().any(skipped)
                || (!spec.any.is_empty() && spec.any.iter().all(skipped)))
    }

    fn may_recur(&self, step: usize, done: &BTreeSet<usize>) -> bool {
        let goes_round = |head: usize| self.steps[head].redo.is_some_and(|redo| !self.is_skipped(redo, done));
        (0..=step).any(|head| goes_round(head) && self.is_downstream(head, step))
    }
}

impl Block {
    fn walk(&self, random: &mut ChaCha8Rng) -> Vec<usize> {
        match self {
            Self::Step(step) => vec![*step],
            Self::Sequence(blocks) => blocks.iter().flat_map(|block| block.walk(random)).collect(),
            Self::Choice(blocks) => blocks[random.random_range(0..blocks.len())].walk(random),
            Self::Parallel(blocks) => {
                let mut branches: Vec<Vec<usize>> = blocks.iter().map(|block| block.walk(random)).collect();
                let mut steps = Vec::new();
                while !branches.is_empty() {
                    let branch = random.random_range(0..branches.len());
                    steps.push(branches[branch].remove(0));
                    branches.retain(|branch| !branch.is_empty());
                }
                steps
            }
            Self::Loop(body, redo) => {
                let mut steps = body.walk(random);
                for _ in 0..random.random_range(0..3) {
                    steps.push(*redo);
                    steps.extend(body.walk(random));
                }
                steps
            }
        }
    }
}
