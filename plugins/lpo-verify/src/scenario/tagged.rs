//! Markings whose tokens know which events may take them.

use smallvec::SmallVec;

use crate::net::Marking;

/// A set of events. A token's tag holds the events that come after all its causes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Tag(SmallVec<[u64; 2]>);

impl Tag {
    pub fn none(events: usize) -> Self {
        Self(SmallVec::from_elem(0, events.div_ceil(64)))
    }

    pub fn all(events: usize) -> Self {
        Self(SmallVec::from_elem(u64::MAX, events.div_ceil(64)))
    }

    pub fn has(&self, event: usize) -> bool {
        self.0[event / 64] & 1 << (event % 64) != 0
    }

    pub fn set(&mut self, event: usize, is_in: bool) {
        self.0[event / 64] = self.0[event / 64] & !(1 << (event % 64)) | u64::from(is_in) << (event % 64);
    }

    pub fn unite(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(word, other)| word & !other == 0)
    }

    fn intersect(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= other);
    }
}

/// Places, tags and numbers of tokens, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Tagged(Vec<(usize, Tag, i64)>);

impl Tagged {
    /// Its size in words, as a measure of work.
    pub fn size(&self) -> usize {
        8 + self.0.iter().map(|(_, tag, _)| 3 + tag.0.len()).sum::<usize>()
    }

    /// The tokens that `event` may take, or the place that has too many.
    pub fn open_to(&self, event: usize) -> Result<Marking, usize> {
        let mut marking = Marking::default();
        for (place, _, tokens) in self.0.iter().filter(|(_, tag, _)| tag.has(event)) {
            marking.add(*place, *tokens).map_err(|_| *place)?;
        }
        Ok(marking)
    }

    /// Every way to take `demand` from tokens open to `event`, which cover it: what is left, and what the tags taken
    /// have in common with `all`. `None` if that would pass the `budget`, from which the work is taken.
    pub fn takings(&self, demand: &Marking, event: usize, all: &Tag, budget: &mut usize) -> Option<Vec<(Self, Tag)>> {
        let mut ways = vec![(self.clone(), all.clone(), 0)];
        for (place, needed) in demand.iter() {
            let heaps = || self.0.iter().enumerate().filter(|(_, (at, tag, _))| *at == place && tag.has(event));
            let mut further: i64 = heaps().map(|(_, heap)| heap.2).sum();
            ways.iter_mut().for_each(|way| way.2 = needed);
            for (heap, (_, tag, tokens)) in heaps() {
                further -= tokens;
                for (left, common, needed) in std::mem::take(&mut ways) {
                    for taken in (needed - further).max(0)..=needed.min(*tokens) {
                        *budget = budget.checked_sub(self.size())?;
                        let (mut left, mut common) = (left.clone(), common.clone());
                        left.0[heap].2 -= taken;
                        if taken > 0 {
                            common.intersect(tag);
                        }
                        ways.push((left, common, needed - taken));
                    }
                }
            }
        }
        Some(ways.into_iter().map(|(left, common, _)| (left, common)).collect())
    }

    /// Adds tokens. Tags forget the event that has just fired, if any, so that states with the same future are equal.
    #[must_use]
    pub fn give(mut self, supply: &Marking, tag: &Tag, fired: Option<usize>) -> Self {
        self.0.retain(|&(_, _, tokens)| tokens > 0);
        self.0.extend(supply.iter().map(|(place, tokens)| (place, tag.clone(), tokens)));
        if let Some(event) = fired {
            self.0.iter_mut().for_each(|(_, tag, _)| tag.set(event, false));
        }
        self.0.sort_unstable();
        self.0.dedup_by(|next, kept| {
            let is_same = (next.0, &next.1) == (kept.0, &kept.1);
            kept.2 = kept.2.saturating_add(if is_same { next.2 } else { 0 });
            is_same
        });
        self
    }
}
