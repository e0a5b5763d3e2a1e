//! Steps that start at one instant, and that the log orders only in part or not at all.
//!
//! They fall into *chains*: those that the engine has counted in one thread, or else those that are alike.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::quality::FixedState;
use smallvec::SmallVec;

use super::automaton::{Automaton, State};
use super::history::{Halt, Mark, STRANGER};
use super::search::Stop;

/// Once an order that fits is known, no more than this many parts of others are tried.
const ENOUGH_TRIED: usize = 2000;

/// How many marks of each chain have been taken, the state after them, and the last of them.
type Partial = (SmallVec<[u32; 8]>, State, Option<Mark>);

/// The state after `marks` in any order. They are sorted, and a halt's index counts from the first.
pub(super) fn run(automaton: &mut Automaton, from: State, marks: &[Mark]) -> Result<State, Halt> {
    let is_chained = |a: &Mark, b: &Mark| a.order.precedes(b.order) || (a.order == b.order && a.effect() == b.effect());
    let chains = Vec::from_iter(marks.chunk_by(is_chained));
    if let [chain] = chains[..] {
        return run_in_order(automaton, from, chain);
    }
    let effects = chains.iter().flat_map(|chain| chain.iter().map(Mark::effect).enumerate());
    let key = (from, effects.fold(0, |hash, effect| FixedState::default().hash_one((hash, effect))));
    if let Some(&state) = automaton.ties.get(&key) {
        return Ok(state);
    }
    let mut pending: Vec<Partial> = vec![(SmallVec::from_elem(0, chains.len()), from, None)];
    let mut seen = HashSet::default();
    let mut furthest = (0, pending[0].clone());
    let mut ends = Vec::new();
    while let Some(partial) = pending.pop().filter(|_| ends.is_empty() || seen.len() < ENOUGH_TRIED) {
        let (taken, state, _) = &partial;
        let count = taken.iter().sum::<u32>() as usize;
        ends.extend((count == marks.len()).then_some(*state));
        if count > furthest.0 {
            furthest = (count, partial.clone());
        }
        if seen.len() > automaton.budget + marks.len() * chains.len() {
            return Err(halt(&chains, furthest.1, Stop::Budget));
        }
        for chain in (0..chains.len()).rev().filter(|&chain| (taken[chain] as usize) < chains[chain].len()) {
            let mark = chains[chain][taken[chain] as usize];
            match mark.step(automaton, *state, 0) {
                Ok(next) => {
                    let mut taken = taken.clone();
                    taken[chain] += 1;
                    pending.extend(seen.insert((taken.clone(), next)).then_some((taken, next, Some(mark))));
                }
                Err(Stop::Impossible) => {}
                Err(stop) => return Err(halt(&chains, furthest.1, stop)),
            }
        }
    }
    match automaton.union(ends.into_iter()) {
        Ok(state) => Ok(*automaton.ties.entry(key).or_insert(state)),
        Err(stop) => Err(halt(&chains, furthest.1, stop)),
    }
}

fn run_in_order(automaton: &mut Automaton, from: State, marks: &[Mark]) -> Result<State, Halt> {
    marks.iter().enumerate().try_fold(from, |state, (index, mark)| {
        let last = index.checked_sub(1).map(|last| marks[last]);
        mark.step(automaton, state, 0).map_err(|stop| Halt { index, state, last, stop })
    })
}

/// Blames a mark that the furthest order has left over.
fn halt(chains: &[&[Mark]], (taken, state, last): Partial, stop: Stop) -> Halt {
    let next = |chain: usize| chains[chain].get(taken[chain] as usize).map(|mark| (mark.activity != STRANGER, chain));
    let (_, chain) = (0..chains.len()).filter_map(next).min().unwrap_or_default();
    let before = chains[..chain].iter().map(|marks| marks.len()).sum::<usize>();
    Halt { index: before + (taken[chain] as usize).min(chains[chain].len() - 1), state, last, stop }
}
